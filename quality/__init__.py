"""The gates that a snapshot must pass before it is published, and its report."""
