"""Thin scikit-learn classes over the models of ``_learn``."""
