"""The reader for the Microsoft Academic Graph."""
