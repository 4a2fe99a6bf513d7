"""Spark jobs that turn dumps into one graph."""
