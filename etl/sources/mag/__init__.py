"""The reader for the Microsoft Academic Graph (MAG).

`layouts` splits a table's file into rows, `tables` and `cells` convert them to columns, and `joins` combines the tables
into one entry for each paper. `source` ties these together.
"""
