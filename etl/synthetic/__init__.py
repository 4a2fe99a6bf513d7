"""Generate synthetic dumps in the formats of MAG, AMiner and DBLP, with the true links for scoring the linker."""
