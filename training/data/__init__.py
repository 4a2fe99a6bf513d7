"""Turn shards into masked batches of tokens."""
