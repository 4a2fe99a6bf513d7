"""`oag match`: find the papers of a user's list of references in a snapshot, with DuckDB alone.

`files` reads the list into `references`. For each, `matching` fetches candidate papers and chooses among them, using
`features` and `scoring`.
"""
