"""Folds, metrics and reports."""
