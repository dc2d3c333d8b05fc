"""Factor rankers."""
