"""Fit the linker's models: `python -m tools.fit KIND --data DIR --work DIR`. See docs/development/refitting.md."""
