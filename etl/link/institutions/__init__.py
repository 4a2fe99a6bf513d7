"""Link raw affiliation strings into institutions.

`stage` runs these steps on Spark:

1. `parsing` extracts names and addresses from a string.
2. `registry` *resolves* the string: it finds the organisations that the string names in a registry, such as ROR.
3. `readings` combines the two results into one row, a *reading*, for each institution that the string names.
4. `items` groups equal readings into items.
5. `linker` compares a candidate pair of items.

An *organisation* is always an entry of a registry. Corrections and tables call this kind of entity `affiliation`.
"""
