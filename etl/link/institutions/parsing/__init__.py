"""Extract institution names and addresses from a raw affiliation string."""
