"""Autoencoders of returns alone."""
