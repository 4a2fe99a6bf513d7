"""Declarations of the graph's tables and entity kinds."""
