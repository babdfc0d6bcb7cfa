"""Recipes, training, evaluation and the run folder."""
