"""Resolve affiliation strings to the organisations of a registry, such as ROR.

`organizations` loads the registry, and `names` lists each organisation's names. `matcher` is the entry point. It splits
a string into `tokens`, looks up candidates in `index` and `partial_names`, and scores them with their `context`.
"""
