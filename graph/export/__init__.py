"""Export a snapshot, or a subset of one, in the formats of other tools."""
