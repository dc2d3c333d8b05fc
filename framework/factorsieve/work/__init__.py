"""Fits and forecasts as tasks that are shared, cached and handed to workers."""

from factorsieve.work.calls import Caller
from factorsieve.work.dispatch import shared, submitter
from factorsieve.work.keys import Identity, digest

__all__ = ["Caller", "Identity", "digest", "shared", "submitter"]
