"""What is particular to linking people."""
