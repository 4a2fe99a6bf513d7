"""One module for each source that can be fetched, with its addresses and the layout of its files."""
