"""The command line: one module for each group of commands.

Each module has a `register` function that adds its commands to the parser, and a *handler* for each command, named
`run` or `run_COMMAND`. Handlers import their heavy libraries only when they run, so that `oag --help` and `oag sql`
start quickly and need no extras.
"""
