"""The lake, which is the folder where oag keeps all that it builds: storage, layout, locks, checksums and rollback."""
