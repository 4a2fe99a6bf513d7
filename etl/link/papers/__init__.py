"""What is particular to linking papers."""
