"""The ingest stage: find a dump's files, check that they are complete, and parse them into records."""
