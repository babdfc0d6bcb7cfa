"""Figures and questions like those of FigureQA."""
