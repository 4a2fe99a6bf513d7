"""Link the raw names of journals and conferences into venues.

A venue is a whole *series*: a journal, or a conference in all its years. `stage` runs these steps on Spark:

1. `parsing` takes a raw name apart. It removes the year and ordinal (`editions`), recognises workshops and side tracks
   (`tracks`), splits off subtitles and translations (`titles`, `translations`), and normalises the `words`.
2. `issns` decides which ISSNs to trust, and adds aliases from a registry and from `known_names`.
3. `items` builds the items, with their blocking keys, their marks and their `peers` in other sources.
4. `linker` compares a candidate pair, using `comparison` and `prefixes` for the names.

The merge stage then uses `canonical_name` and `parents`.
"""
