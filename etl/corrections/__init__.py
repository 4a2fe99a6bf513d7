"""Corrections: what people have decided, and every later run obeys."""
