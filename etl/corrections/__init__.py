"""Corrections: the lines with which a curator overrides the linker, and which every later run applies."""
