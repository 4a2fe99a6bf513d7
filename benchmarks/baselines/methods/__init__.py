"""One module for each family of methods."""
