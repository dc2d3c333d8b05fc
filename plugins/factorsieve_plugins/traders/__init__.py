"""Traders."""
