"""NumPy and Arrow helpers that process a whole column at a time. They do not use Spark."""
