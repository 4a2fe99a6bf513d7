"""Archives, file splitting, and streaming readers for CSV, JSON and XML. Nothing here is specific to papers."""
