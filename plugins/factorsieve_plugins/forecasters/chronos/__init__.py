"""Pretrained Chronos models as a forecaster."""
