"""The reader for AMiner's dumps."""
