"""Resolve affiliation strings to the organisations of a registry, such as ROR. The entry point is in `matcher`."""
