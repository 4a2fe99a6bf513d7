"""Tables that Spark spreads and shuffles, and that its tasks work on in columns. See docs/architecture.md."""
