"""Factor generators."""
