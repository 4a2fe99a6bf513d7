"""Build the tables of fields of study.

Fields need no linker. All uses of one source id are one *item*, as are all uses of one name without an id. Items with
the same *folded* name, which ignores case, accents and dashes, are one field.
"""

from oag.etl.merge.spelling import is_mixed_case
from oag.etl.records import Records
from oag.graph.arrow_sql import is_best
from oag.graph.flows.flow import Flow

# Dashes and some punctuation become spaces. Other symbols stay, because C, C++ and C# are three fields.
_FOLDED_NAME = r"trim(regexp_replace(plain(name), '[\s\p{Pd}_,/()''’]+', ' ', 'g'), ' ')"
_MEMBER = f"coalesce(source || ':' || source_id, 'text:' || {_FOLDED_NAME})"
"""SQL for an item's member name in the id registry. It is part of the registry's format."""


def field_uses(records: Records) -> Flow:
    """Return `record, member, name, score` for each field of study that a record lists.

    `member` is the field's stable key: `source:source_id`, or `text:` and its folded name.
    """
    return records.select("record", "source", "fields").sql(f"""
        SELECT record, {_MEMBER} AS member, name, score
        FROM (SELECT record, source, unnest(fields, max_depth := 2) FROM piece)
    """)


def field_items(uses: Flow, source_fields: Flow) -> Flow:
    """Return `member, name, level, uses, cluster` for each source id or id-less name (`member`) of a field of study.

    A source id takes its name from the source's hierarchy of fields (`source_fields`), or else its most used name.
    """
    used = uses.sql(
        "SELECT member, name, NULL::INT AS level, count(*) AS uses, false AS is_listed FROM piece GROUP BY ALL"
    )
    listed = source_fields.sql(
        f"SELECT {_MEMBER} AS member, name, level, 0 AS uses, true AS is_listed FROM piece WHERE name IS NOT NULL"
    )
    items = (used + listed).repartition("member").sql(f"""
        SELECT
            member, name, min(min_level) OVER (PARTITION BY member) AS level,
            (sum(n) OVER (PARTITION BY member))::BIGINT AS uses
        FROM (SELECT member, name, is_listed, min(level) AS min_level, sum(uses) AS n FROM piece GROUP BY 1, 2, 3)
        QUALIFY {is_best("member", "is_listed", is_mixed_case("name"), "n", "name")}
    """)  # fmt: skip
    return items.with_columns(cluster=f"xxh64({_FOLDED_NAME})")


def field_table(items: Flow) -> Flow:
    """Return the `fields` table, choosing each field's name and level among the sources' rows with its `field_id`."""
    return items.repartition("field_id").sql(f"""
        SELECT field_id, name, min(piece.level) OVER (PARTITION BY field_id) AS level FROM piece
        QUALIFY {is_best("field_id", "piece.level IS NOT NULL", is_mixed_case("name"), "uses", "name")}
    """)


def field_parent_table(source_fields: Flow, items: Flow) -> Flow:
    """Return the sources' hierarchies of fields, under the graph's ids."""
    ids = items.select("member", "field_id")
    edges = source_fields.sql(
        "SELECT source || ':' || source_id AS child, source || ':' || unnest(parents) AS member FROM piece"
    )
    edges = edges.joined(ids, "member").sql("SELECT child AS member, field_id AS parent_id FROM piece")
    with_ids = edges.joined(ids, "member").repartition("field_id")
    return with_ids.sql("SELECT DISTINCT field_id, parent_id FROM piece WHERE field_id != parent_id")


def paper_field_table(uses: Flow, record_ids: Flow, items: Flow) -> Flow:
    """Return each paper's fields, with the highest score that any of its records gives."""
    with_ids = uses.select("record", "member", "score").broadcast_join(items.select("member", "field_id"), "member")
    scores = with_ids.drop("member").joined(record_ids.select("record", "paper_id"), "record").drop("record")
    return scores.repartition("paper_id").sql("SELECT paper_id, field_id, max(score) AS score FROM piece GROUP BY ALL")
