"""The checks that a snapshot must pass before it is published, and the report on them."""
