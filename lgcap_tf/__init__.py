"""Capsule networks guided by language."""

__version__ = "0.1.0"
