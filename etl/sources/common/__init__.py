"""The interface that every source implements, and the helpers that the readers share."""
