"""Decide which records, bylines, venues and affiliations are the same thing: block, score, cluster."""
