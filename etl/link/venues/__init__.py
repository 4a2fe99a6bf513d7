"""Link the raw names of journals and conferences into venues.

`parsing` takes a name apart, `issns` decides which ISSNs to trust, and `item_builder` builds the items that
`linker` compares. `stage` runs these steps on Spark. The merge then uses `canonical_name` and `parents`.
"""
