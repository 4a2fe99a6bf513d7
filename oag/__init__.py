"""Open Academic Graph."""
