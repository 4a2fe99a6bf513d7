"""Takedowns: recognising what `remove` and `drop` lines name, and taking it out of new builds and stored files."""
