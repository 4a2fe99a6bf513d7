"""What each page shows, read from a snapshot's index. Nothing here knows of HTTP or HTML."""
