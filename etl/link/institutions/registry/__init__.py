"""Resolve affiliation strings to the organisations of a registry, such as ROR. Nothing here needs Spark."""
