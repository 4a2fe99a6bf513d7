"""Commands for those who work on oag: fitting its models and measuring it. They are not installed with it."""
