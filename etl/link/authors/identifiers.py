"""The sources' author ids, sorted by their worth.

A bare DBLP name is a person, unless DBLP also numbers that name: then it holds whoever is not yet sorted out.
"""

import pyarrow as pa

from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORTED
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import attached, commonest, listed, query, with_columns
from oag.graph.schema.tables import HOMONYM_NUMBER

_LISTS = {
    "person_ids": "IF(is_person, token, NULL)",
    "name_ids": "IF(source = 'dblp', token, NULL)",
    "other_ids": "IF(source != 'dblp', token, NULL)",
    "id_sources": f"IF(source IN ('dblp', '{ORCID}'), NULL, source)",
    "homes": "home",
}


def sorted_ids(slots: Flow, frequencies: Frequencies) -> Flow:
    """A row for each useful id of each slot, with the block in which it mostly stands, and any mark it gives."""
    borne = slots.sql(f"""
        SELECT id, block, one.source, one.id AS written, one.is_person, key_of((one.source, one.id)) AS holder,
            IF(one.source = 'dblp', regexp_replace(one.id, '{HOMONYM_NUMBER}', ''), one.id) AS bare
        FROM (SELECT id, block, unnest(source_ids) AS one FROM piece)
        WHERE one.source IN {["dblp", EXPORTED, ORCID, *frequencies.split_rates]}
    """)
    return borne.by("bare").sql(f"""
        WITH ids AS (
            SELECT holder, source, written, bare, bool_or(is_person) AS is_person,
                bool_or(written != bare) OVER (PARTITION BY source, bare) AS is_bin
            FROM piece GROUP BY holder, source, written, bare
        ),
        useful AS MATERIALIZED (
            SELECT holder, source, is_person, xxh64(written, xxh64(source)) AS token, block AS home,
                CASE
                    WHEN written != bare THEN 'DBLP numbers them as different people|' || bare
                    WHEN source = '{EXPORTED}' THEN 'an export holds them as different people'
                END AS label,
                IF(label IS NULL, NULL, written) AS value
            FROM ids JOIN ({commonest("piece", "holder", "block")}) USING (holder)
            WHERE source != 'dblp' OR is_person OR NOT is_bin
        )
        SELECT id, useful.* EXCLUDE (holder) FROM piece JOIN useful USING (holder)
    """)


def with_ids(slots: pa.Table, ids: pa.Table) -> pa.Table:
    """From their rows of `sorted_ids`, the slots' bags of ids, their `homes` and more `marks`."""
    columns = with_columns(ids, **_LISTS)
    lists = [listed(columns, "id", name, name) for name in _LISTS]
    lists.append(listed(query("FROM ids WHERE label IS NOT NULL", ids=ids), "id", "numbers", "label", "value"))
    for one in lists:
        slots = attached(slots, one, "id", outer=True)
    slots = with_columns(
        slots,
        earlier_ids="IF(earlier IS NULL, [], [earlier])",
        marks="list_concat(marks, numbers)",
    )
    return slots.drop_columns(["numbers", "earlier"])
