"""The index that pages are served from: one DuckDB file for each snapshot, which is built when it is first served.

Each of its tables is sorted by the id or the word that a page looks up, so a lookup reads a few small row groups
however large the graph is. Rankings of neighbours, such as a person's top co-authors, are computed in advance.
"""
