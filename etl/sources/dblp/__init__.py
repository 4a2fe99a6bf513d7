"""The reader for DBLP's XML dump."""
