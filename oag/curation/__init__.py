"""Curation: turn what a curator decides about a snapshot into corrections, which the next build applies."""
