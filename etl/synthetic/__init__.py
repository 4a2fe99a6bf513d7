"""Synthetic dumps in the three sources' own formats, with the truth beside them."""
