"""Remove taken-down data from the tables and parsed dumps that a lake has already stored."""
