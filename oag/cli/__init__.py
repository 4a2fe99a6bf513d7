"""One module for each family of commands. Each imports its heavy libraries only when it runs."""
