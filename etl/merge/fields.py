"""Fields of study. They need no linker: one source id is one field, and so is one name."""

from oag.etl.merge.text import is_cased
from oag.etl.records import Records
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import is_best

# Symbols stay: C, C++ and C# are three fields.
_NORMALISED = r"trim(regexp_replace(plain(name), '[\s\p{Pd}_,/()''’]+', ' ', 'g'), ' ')"
_MEMBER = f"coalesce(source || ':' || source_id, 'text:' || {_NORMALISED})"


def field_uses(records: Records) -> Flow:
    """`record, member, name, score`."""
    return records.select("record", "source", "fields").sql(f"""
        SELECT record, {_MEMBER} AS member, name, score
        FROM (SELECT record, source, unnest(fields, max_depth := 2) FROM piece)
    """)


def field_items(uses: Flow, source_fields: Flow) -> Flow:
    """`member, name, level, uses, cluster`. A source id goes by the name in its hierarchy, or else its commonest."""
    used = uses.sql(
        "SELECT member, name, NULL::INT AS level, count(*) AS uses, false AS listed FROM piece GROUP BY ALL"
    )
    listed = source_fields.sql(
        f"SELECT {_MEMBER} AS member, name, level, 0 AS uses, true AS listed FROM piece WHERE name IS NOT NULL"
    )
    items = (used + listed).by("member").sql(f"""
        SELECT
            member, name, min(lowest) OVER (PARTITION BY member) AS level,
            (sum(n) OVER (PARTITION BY member))::BIGINT AS uses
        FROM (SELECT member, name, listed, min(level) AS lowest, sum(uses) AS n FROM piece GROUP BY 1, 2, 3)
        QUALIFY {is_best("member", "listed", is_cased("name"), "n", "name")}
    """)  # fmt: skip
    return items.with_columns(cluster=f"xxh64({_NORMALISED})")


def fields(items: Flow) -> Flow:
    """From items that have their `field_id`."""
    return items.by("field_id").sql(f"""
        SELECT field_id, name, min(piece.level) OVER (PARTITION BY field_id) AS level FROM piece
        QUALIFY {is_best("field_id", "piece.level IS NOT NULL", is_cased("name"), "uses", "name")}
    """)


def field_parents(source_fields: Flow, items: Flow) -> Flow:
    ids = items.select("member", "field_id")
    edges = source_fields.sql(
        "SELECT source || ':' || source_id AS child, source || ':' || unnest(parents) AS member FROM piece"
    )
    edges = edges.joined(ids, "member").sql("SELECT child AS member, field_id AS parent_id FROM piece")
    named = edges.joined(ids, "member").by("field_id")
    return named.sql("SELECT DISTINCT field_id, parent_id FROM piece WHERE field_id != parent_id")


def paper_fields(uses: Flow, paper_ids: Flow, items: Flow) -> Flow:
    named = uses.select("record", "member", "score").looked_up(items.select("member", "field_id"), "member")
    placed = named.drop("member").joined(paper_ids, "record").drop("record").by("paper_id")
    return placed.sql("SELECT paper_id, field_id, max(score) AS score FROM piece GROUP BY ALL")
