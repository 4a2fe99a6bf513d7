"""The exams built from a snapshot, and their scorers."""
