"""Estimators of the covariance of asset returns."""
