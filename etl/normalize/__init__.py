"""Clean and standardise text, personal names, identifiers and dates."""
