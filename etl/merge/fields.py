"""Build the tables of fields of study.

Fields need no linker. All uses of one source id are one *item*, as are all uses of one name without an id. Items with
the same *folded* name, which ignores case, accents and dashes, are one field. The exception is OpenAlex's hierarchy of
topics, in which each id is a field of its own, because it repeats names at different places and levels.
"""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.merge.spelling import is_mixed_case
from oag.etl.records import Records
from oag.graph.arrow_sql import is_best, query, with_columns
from oag.graph.schema.tables import FIELDS, INT, LONG, TEXT
from oag.graph.spark.kernels import map_batches, map_groups

# Dashes and some punctuation become spaces. Other symbols stay, because C, C++ and C# are three fields.
_FOLDED_NAME = r"trim(regexp_replace(plain(name), '[\s\p{Pd}_,/()''’]+', ' ', 'g'), ' ')"
_SOURCE_MEMBER = "source || ':' || source_id"
_MEMBER = f"coalesce({_SOURCE_MEMBER}, 'text:' || {_FOLDED_NAME})"
"""DuckDB's SQL for an item's member name in the id registry. It is part of the registry's format."""
_USE = pa.schema(
    [("record", LONG), ("member", TEXT), ("name", TEXT), ("score", pa.float64()), ("is_primary", pa.bool_())]
)
_ITEM = pa.schema(
    [("member", TEXT), ("name", TEXT), ("level", INT), ("topic_level", TEXT), ("uses", LONG), ("cluster", LONG)]
)


def field_uses(records: Records) -> DataFrame:
    """Return `record, member, name, score, is_primary` for each field of study that a record lists.

    `member` is the field's stable key: `source:source_id`, or `text:` and its folded name.
    """
    return map_batches(records.select("record", "source", "fields").where("size(fields) > 0"), _list_uses, _USE)


def _list_uses(records: pa.Table) -> pa.Table:
    """Return a `_USE` row for each field of each record."""
    statement = f"""
        SELECT record, {_MEMBER} AS member, name, score, is_primary
        FROM (SELECT record, source, unnest(fields, max_depth := 2) FROM records)
    """
    return query(statement, records=records)


def field_items(uses: DataFrame, source_fields: DataFrame) -> DataFrame:
    """Return an `_ITEM` row for each source id or id-less name (`member`) of a field of study.

    A source id takes its name from the source's hierarchy of fields (`source_fields`), or else its most used name.
    """
    used = uses.selectExpr(
        "member", "name", "false AS is_listed", "int(NULL) AS level", "string(NULL) AS topic_level", "1 AS n"
    )
    listed = source_fields.where("name IS NOT NULL").selectExpr(
        f"{_SOURCE_MEMBER} AS member", "name", "true AS is_listed", "level", "topic_level", "0 AS n"
    )
    by_spelling = used.unionByName(listed).groupBy("member", "name", "is_listed", "topic_level")
    spellings = by_spelling.agg(F.min("level").alias("min_level"), F.sum("n").alias("n"))
    return map_groups(spellings, "member", _describe_items, _ITEM)


def _describe_items(spellings: pa.Table) -> pa.Table:
    """Return an `_ITEM` row for each member, from the distinct spellings of its name. Each has `n` uses."""
    statement = f"""
        SELECT
            member, name, topic_level, min(min_level) OVER (PARTITION BY member) AS level,
            (sum(n) OVER (PARTITION BY member))::BIGINT AS uses
        FROM spellings QUALIFY {is_best("member", "is_listed", is_mixed_case("name"), "n", "name")}
    """
    return with_columns(
        query(statement, spellings=spellings), cluster=f"xxh64(IF(topic_level IS NULL, {_FOLDED_NAME}, member))"
    )


def field_table(items: DataFrame) -> DataFrame:
    """Return the `fields` table, choosing each field's name and level among the sources' rows with its `field_id`."""
    statement = f"""
        SELECT field_id, name, min(items.level) OVER (PARTITION BY field_id) AS level, topic_level FROM items
        QUALIFY {is_best("field_id", "items.level IS NOT NULL", is_mixed_case("name"), "uses", "name")}
    """
    candidates = items.select("field_id", "name", "level", "topic_level", "uses")
    return map_groups(candidates, "field_id", lambda batch: query(statement, items=batch), FIELDS.arrow)


def field_parent_table(source_fields: DataFrame, items: DataFrame) -> DataFrame:
    """Return the sources' hierarchies of fields, under the graph's ids."""
    unnested = source_fields.selectExpr("source", "source_id", "explode(parents) AS parent")
    edges = unnested.selectExpr(f"{_SOURCE_MEMBER} AS member", "source || ':' || parent AS parent")
    parent_ids = items.selectExpr("member AS parent", "field_id AS parent_id")
    with_ids = edges.join(items.select("member", "field_id"), "member").join(parent_ids, "parent")
    return with_ids.where("field_id != parent_id").select("field_id", "parent_id").distinct()


def paper_field_table(uses: DataFrame, record_ids: DataFrame, items: DataFrame) -> DataFrame:
    """Return each paper's fields, with the highest score that any of its records gives."""
    with_fields = uses.join(items.select("member", "field_id"), "member")
    with_papers = with_fields.join(record_ids.select("record", "paper_id"), "record")
    is_primary = F.expr("coalesce(max(is_primary), false) AS is_primary")
    return with_papers.groupBy("paper_id", "field_id").agg(F.max("score").alias("score"), is_primary)
