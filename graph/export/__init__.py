"""A snapshot, or a part of one, in the formats of other tools."""
