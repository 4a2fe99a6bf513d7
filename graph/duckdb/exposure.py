"""Which held-out families repeat a text that a model may have read. The queries are for DuckDB.

A reprint, a copy that linking missed and a record that its source renumbered are families of their own, each with its
own split. So texts are compared, with those of this snapshot and with those of all earlier ones.
"""

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, SPLITS

EARLIER_TEXTS = Table(
    "texts",
    "The titles and abstracts that were in `train` or `valid` in any earlier snapshot. It is part of the registry.",
    ("digest",),
    (
        Column("digest", LONG, "A hash of the text's letters and digits, in lower case and without accents."),
        Column("exposure", INT, "1 if it was ever in `train`, or else 2."),
    ),
)


def digests(papers: str) -> str:
    """A query for `family_id, digest, exposure` of each title and abstract. Exposure counts from 1, for `train`.

    Registries store the digests, so the way in which they are computed must not change.
    """
    return rf"""
        SELECT family_id, ('0x' || left(md5(bare), 15))::BIGINT AS digest,
            list_position({list(SPLITS)}, split)::INT AS exposure
        FROM (
            SELECT family_id, split, regexp_replace(lower(strip_accents(text)), '[^\pL\pN]', '', 'g') AS bare
            FROM (SELECT family_id, split, unnest([title, abstract]) AS text FROM {papers})
        ) WHERE bare != ''"""


def repeats(current: str, earlier: str) -> str:
    """A query for each `family_id` that has a text of a more exposed split, with that `exposure`, once for each text.

    `current` has the rows of `digests`, and `earlier` those of `EARLIER_TEXTS`.
    """
    return f"""
        SELECT family_id, least AS exposure FROM {current} JOIN (
            SELECT digest, min(exposure) AS least
            FROM (SELECT digest, exposure FROM {current} UNION ALL SELECT digest, exposure FROM {earlier}) GROUP BY 1
        ) USING (digest) WHERE least < exposure"""
