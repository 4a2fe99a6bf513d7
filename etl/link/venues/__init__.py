"""What is particular to linking venues."""
