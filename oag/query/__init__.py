"""Look things up in a published snapshot: `oag show`, `oag explain` and `oag match`."""
