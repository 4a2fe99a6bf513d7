"""Commands for contributors: fit the linker's models, measure them, and generate the reference pages. Not installed."""
