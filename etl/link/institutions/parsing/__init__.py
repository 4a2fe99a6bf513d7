"""Extract institution names and addresses from a raw affiliation string. The entry point is in `extract`."""
