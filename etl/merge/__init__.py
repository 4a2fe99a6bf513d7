"""Turn clusters into the tables of a snapshot, under ids that last."""
