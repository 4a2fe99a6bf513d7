"""Takedowns: recognise the subjects of `remove` and `drop` lines in records, and take them out.

The *subject* of a takedown is the paper, person, venue or institution that it removes. A *look-alike* resembles the
subject, but stays in the graph. One `remove` line takes this path, at the start of the link stage:

1. `resolving` finds its subject in a snapshot (read through `published`), and describes it by a *fingerprint*: digests
   of its ids, titles and names, as `oag.etl.corrections.fingerprint` explains.
2. `search` looks for that fingerprint in all the parsed records. `matcher` selects the records to compare, and applies
   the rules in `papers`, `people` and `exact`.
3. `remaining` gives the link and merge stages the records without the subject, and `rejects` redacts it from rejects.
4. `summary` reports what was removed.

This keeps the subject out of new snapshots. `oag.etl.purge` removes it from those that already exist.
"""
