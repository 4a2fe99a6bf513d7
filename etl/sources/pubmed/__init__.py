"""The reader for PubMed's XML.

`source.read` is the entry point, and `grants` reads the funders of a citation.
"""
