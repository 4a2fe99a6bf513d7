"""Training data written from a snapshot: ego-network shards, and pairs of related papers."""
