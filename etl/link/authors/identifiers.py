"""Decide how far each of the sources' author ids can be trusted, and add the useful ones to the slots as bags.

DBLP's id for an author is a name. A plain name is usually one person. But if DBLP also has numbered forms of it, such
as `Wei Wang 0001`, the plain name collects everyone who has not been disambiguated yet, and is ignored.
"""

import pyarrow as pa

from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORT_SOURCE
from oag.graph.arrow_sql import collect_list, commonest, join_tables, query, with_columns
from oag.graph.flows.flow import Flow
from oag.graph.schema.tables import HOMONYM_NUMBER

_LIST_COLUMNS = {
    "person_ids": "IF(is_person, token, NULL)",  # Ids that are certain to be one person's.
    "name_ids": "IF(source = 'dblp', token, NULL)",  # DBLP's ids, which are names.
    "other_ids": "IF(source != 'dblp', token, NULL)",
    "id_sources": f"IF(source IN ('dblp', '{ORCID}'), NULL, source)",  # Sources in which it has an ordinary id.
    "home_blocks": "home_block",
}
"""The list columns that `attach_ids` adds to a slot, each with the SQL for one of its elements."""


def trusted_ids(slots: Flow, frequencies: Frequencies) -> Flow:
    """Select the sources' author ids that help to identify a person.

    Return a row for each such id of each slot (a position in a paper's merged author list), with these columns:

    - `id`: the id of the slot;
    - `source` and `token`: the source of the author id, and a hash of that id;
    - `is_person`: whether the author id is certain to be one person's;
    - `home_block`: the block that has most of the slots with this author id. The slot is compared there too;
    - `label` and `value`: a mark that keeps the slot apart from those with other ids, or null.
    """
    slot_ids = slots.sql(f"""
        SELECT id, block, author.source, author.id AS raw_id, author.is_person,
            key_of((author.source, author.id)) AS id_key,
            IF(author.source = 'dblp', regexp_replace(author.id, '{HOMONYM_NUMBER}', ''), author.id) AS unnumbered
        FROM (SELECT id, block, unnest(source_ids) AS author FROM piece)
        WHERE author.source IN {["dblp", EXPORT_SOURCE, ORCID, *frequencies.split_rates]}
    """)
    return slot_ids.repartition("unnumbered").sql(f"""
        WITH ids AS (
            SELECT id_key, source, raw_id, unnumbered, bool_or(is_person) AS is_person,
                bool_or(raw_id != unnumbered) OVER (PARTITION BY source, unnumbered) AS has_numbered_forms
            FROM piece GROUP BY id_key, source, raw_id, unnumbered
        ),
        useful AS MATERIALIZED (
            SELECT id_key, source, is_person, xxh64(raw_id, xxh64(source)) AS token, block AS home_block,
                CASE
                    WHEN raw_id != unnumbered THEN 'DBLP numbers them as different people|' || unnumbered
                    WHEN source = '{EXPORT_SOURCE}' THEN 'an export holds them as different people'
                END AS label,
                IF(label IS NULL, NULL, raw_id) AS value
            FROM ids JOIN ({commonest("piece", "id_key", "block")}) USING (id_key)
            WHERE source != 'dblp' OR is_person OR NOT has_numbered_forms
        )
        SELECT id, useful.* EXCLUDE (id_key) FROM piece JOIN useful USING (id_key)
    """)


def attach_ids(slots: pa.Table, ids: pa.Table) -> pa.Table:
    """Add to each author row (slot) its lists of author ids, from its rows of `trusted_ids`.

    The author id from the parent snapshot becomes a bag too, `earlier_ids`.

    The row also gets `home_blocks`, the blocks in which its ids are mostly found, and more `marks`: the (label, value)
    pairs that keep it apart from rows with, for example, another ORCID.
    """
    elements = with_columns(ids, **_LIST_COLUMNS)
    lists = [collect_list(elements, "id", name, name) for name in _LIST_COLUMNS]
    lists.append(collect_list(query("FROM ids WHERE label IS NOT NULL", ids=ids), "id", "id_marks", "label", "value"))
    for table in lists:
        slots = join_tables(slots, table, "id", outer=True)
    slots = with_columns(slots, earlier_ids="IF(earlier IS NULL, [], [earlier])", marks="list_concat(marks, id_marks)")
    return slots.drop_columns(["id_marks", "earlier"])
