"""Helpers that several benchmark tasks share."""
