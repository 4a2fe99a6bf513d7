"""The exams of OAG-Bench: their sets, builders, official files and scorers."""
