"""Distributed tables whose partitions are Arrow tables. See docs/development/architecture.md."""
