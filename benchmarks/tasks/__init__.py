"""One module for each kind of exam."""
