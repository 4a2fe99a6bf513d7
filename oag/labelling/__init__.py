"""Labelling by people: draw items from a snapshot, collect answers, and export them as benchmark sets."""
