"""Quantile forecasters."""
