"""The command line: one module for each group of commands.

Each module has a `register` function that adds its commands to the parser. Handlers import their heavy libraries only
when they run, so that `oag --help` and `oag sql` start quickly and need no extras.
"""
