"""DuckDB queries that find held-out families whose title or abstract a model may have read elsewhere.

A reprint, a duplicate that linking missed, or a record that its source renumbered is a separate family with its own
split. So texts are compared, both within this snapshot and with those of all earlier snapshots.

The *exposure* of a text says how much a model has seen of it: 1 for `train`, 2 for `valid` and 3 for `holdout`. A lower
number means more exposed.
"""

from oag.graph.duckdb.text import alphanumeric
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, SPLITS

EARLIER_TEXTS = Table(
    "texts",
    "The titles and abstracts that were in `train` or `valid` in any earlier snapshot. It is part of the id registry.",
    ("digest",),
    (
        Column("digest", LONG, "A hash of the text's letters and digits, in lower case and without accents."),
        Column("exposure", INT, "1 if the text was ever in `train`, and otherwise 2."),
    ),
)


def text_digests_sql(papers: str) -> str:
    """Return a query for `family_id, digest, exposure`, with a row for each title and abstract in the table `papers`.

    The digest is the first 60 bits of the MD5 of the normalised text. Id registries store these digests, so the way in
    which they are computed must not change.
    """
    return f"""
        SELECT family_id, ('0x' || left(md5(normalized), 15))::BIGINT AS digest,
            list_position({list(SPLITS)}, split)::INT AS exposure
        FROM (
            SELECT family_id, split, {alphanumeric("text")} AS normalized
            FROM (SELECT family_id, split, unnest([title, abstract]) AS text FROM {papers})
        ) WHERE normalized != ''"""


def exposed_texts_sql(current: str, earlier: str) -> str:
    """Return a query for `family_id, exposure`, with a row for each text that is also in a split that models see more.

    `exposure` is the lowest among the text's copies: 1 for `train`, 2 for `valid`. `current` names a table of this
    snapshot's hashed titles and abstracts, and `earlier` one with the columns of `EARLIER_TEXTS`.
    """
    return f"""
        SELECT family_id, min_exposure AS exposure FROM {current} JOIN (
            SELECT digest, min(exposure) AS min_exposure
            FROM (SELECT digest, exposure FROM {current} UNION ALL SELECT digest, exposure FROM {earlier}) GROUP BY 1
        ) USING (digest) WHERE min_exposure < exposure"""
