"""Selectors of κ."""
