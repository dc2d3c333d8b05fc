"""What is refused: numbers in the wrong unit, and the future."""
