"""Author name disambiguation: decide which mentions belong to the same person.

The item that is linked is a *slot*: one position in a paper's merged author list. A *profile* is a group of slots that
are taken to be one person. `stage` runs these steps:

1. `mentions` and `bylines` align the author lists of a paper's records. `slots` builds an item for each position, with
   `bags` of hashed tokens for its co-authors, institutions, venues and topics.
2. `counting` measures the `frequencies` of names and tokens, and `subjects` learns a vector for each slot's topics.
3. `identifiers` and `orcids` decide which author ids can be trusted.
4. Slots are blocked by surname and first initial. `variants` also puts a name into the blocks of its variants.
5. `linker` joins profiles in rounds. In each round, `profiles` lists the candidate pairs and `features` compares them,
   using `block_names` for the names and `tokens` for the bags. `pruning` skips the pairs that cannot match.

A *byline* is one record's author list. In this package, `given` always means a person's given names.
"""
