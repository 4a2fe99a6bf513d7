"""Takedowns: recognise the subjects of `remove` and `drop` lines in records, and take them out.

The *subject* of a takedown is the paper, person, venue or institution that it removes. A *look-alike* resembles the
subject, but stays in the graph.
"""
