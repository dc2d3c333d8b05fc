"""Ensemble combiners."""
