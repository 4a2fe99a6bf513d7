"""Finding the papers of a user's own list in a snapshot, with DuckDB alone."""
