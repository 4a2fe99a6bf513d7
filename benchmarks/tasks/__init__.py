"""The tasks of OAG-Bench, with one module for each task or group of variants."""
