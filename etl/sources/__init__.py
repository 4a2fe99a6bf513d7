"""One reader for each source, all to one record schema."""
