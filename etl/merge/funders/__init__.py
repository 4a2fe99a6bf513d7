"""Link the funders that the records name, and build their tables.

Funders need no fitted model. `identifiers` groups them by ROR id, funder DOI and source id. `names` then attaches what
no identifier connects, such as PubMed's funders, to the group that has the same name. `tables` is the entry point.

A *spelling* is one distinct way in which the records or a registry describe a funder: its ids, name and country.
"""
