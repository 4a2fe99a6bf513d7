"""Purging: remove the subjects of takedowns from the snapshots and parsed dumps that a lake already stores."""
