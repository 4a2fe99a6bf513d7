"""Training data written from a snapshot: ego-network shards, and pairs of related papers.

`oag.pipeline.sharding` calls `ego_networks.write_ego_networks`, which reads the snapshot's tables and writes at most
one row for each family. A record reaches that row only through its paper, whose values the merge stage chose.
"""
