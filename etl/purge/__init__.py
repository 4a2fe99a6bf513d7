"""Purging: remove the subjects of takedowns from the snapshots and parsed dumps that a lake already stores.

`oag gc` runs this. For a snapshot, `plan` lists the rows that go or change, and `tables` carries that plan out.
`parsed` purges a parsed dump. Both rewrite Parquet files in place, with `rewriting`. `purged_ids` records which
rows of a snapshot changed.
"""
