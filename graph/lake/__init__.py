"""The lake: its storage, folder layout, snapshots, locks and rollback."""
