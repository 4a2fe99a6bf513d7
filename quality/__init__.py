"""The check stage: the checks that a snapshot must pass before it is published, and the report on them.

`stage.check_snapshot` takes a snapshot through these steps:

1. `profile` computes its statistics, and `review` lists clusters for a curator to look at.
2. If it has a parent, `comparison` counts the rows of both. `gates` and `losses` turn those counts into *gates*: named
   values with bounds, declared in `levels`. `minimums` adds the gates for whatever has no earlier value.
3. `suites` makes a Great Expectations *check* of each gate, and of each constraint in the tables' declarations.
   `validation` runs the checks.
4. `samples` finds rows that explain each failed gate, and `report` writes `report.html`.

Every query goes through an `Engine`, which is DuckDB or, for a large snapshot, Spark.

An operator can accept a failed gate with `oag accept`, but not a failed check of a table. A column's *fill* is the
number of its rows that have a value. The *audit* is the link stage's estimate of its precision and recall on papers.
"""
