"""The reader for OpenAlex."""
