"""Apply the `set` lines of the corrections, which replace the values that the merge stage chose from the sources.

A line with a graph id follows that id through its redirects, so it needs no members.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.records import ORCID
from oag.graph.lake.layout import Json
from oag.graph.schema.entities import ENTITY_KINDS
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark.groups import union_all
from oag.graph.spark.schemas import to_frame

_SIDES = pa.schema([("kind", TEXT), ("side", TEXT)])
_DEPENDENT_COLUMNS = {
    "year": ("date", "year(date) <=> year"),
    "retracted": ("retraction_date", "retracted <=> true"),
}
"""For a column of `papers`, another column that is cleared unless the condition shows it to agree with the value."""


@dataclass(frozen=True)
class SetValues:
    """The `set` lines that take effect in a snapshot."""

    lines: Mapping[tuple[str, str], Mapping[int, Correction]] = field(default_factory=dict)
    """For each kind and column, the line that gives each entity its value, from the oldest line."""
    unmatched: Sequence[Correction] = ()
    """The lines that name no entity of the snapshot, or several."""

    def apply(self, kind: str, rows: DataFrame) -> DataFrame:
        """Put the values into the rows of a kind's table. Columns that the rows lack are skipped."""
        key, names = ENTITY_KINDS[kind].id_column, rows.columns
        for column in (column for other, column in self.lines if other == kind and column in names):
            rows = rows.join(self._frame(rows.sparkSession, kind, column), key, "left")
            rows = rows.withColumn(column, F.expr(f"IF(is_set, set_value, {column})"))
            if kind == "paper" and column in _DEPENDENT_COLUMNS:
                dependent, agrees = _DEPENDENT_COLUMNS[column]
                rows = rows.withColumn(dependent, F.expr(f"IF(is_set AND NOT ({agrees}), NULL, {dependent})"))
            rows = rows.select(names)
        return rows

    def apply_to_orcids(self, orcids: DataFrame) -> DataFrame:
        """Change `author_id, orcid, uses` so that an ORCID that was set is its author's only one, and theirs alone.

        If two lines give one ORCID to two authors, the later line wins.
        """
        if not (lines := self.lines.get(("author", ORCID))):
            return orcids
        owners = {line.value.text: author for author, line in lines.items() if line.value and line.value.text}
        columns = {"author_id": pa.array(owners.values(), LONG), "orcid": pa.array(owners, TEXT)}
        given = to_frame(orcids.sparkSession, pa.table(columns)).withColumn("uses", F.lit(1).cast("long"))
        others = orcids.join(self._frame(orcids.sparkSession, "author", ORCID), "author_id", "left_anti")
        return others.join(given, "orcid", "left_anti").unionByName(given)

    def with_names(self, kind: str, names: DataFrame) -> DataFrame:
        """Add the names that were set to the table `KIND_names`."""
        if (kind, "name") not in self.lines:
            return names
        added = self._frame(names.sparkSession, kind, "name").selectExpr(f"{kind}_id", "set_value AS name")
        return names.unionByName(added).distinct()

    def as_json(self) -> Json:
        """Return, for `oag explain` and the gates, the line that set each column of each entity, without the values."""
        entities: Json = defaultdict(dict)
        for (_, column), lines in self.lines.items():
            for entity_id, line in lines.items():
                entities[str(entity_id)][column] = {"since": line.since, "decision": line.decision}
        return {"entities": entities}

    def without_provenance(self, provenance: DataFrame) -> DataFrame:
        """Remove the columns that were set from `PROVENANCE`, since no record gave their values."""
        for column in (column for kind, column in self.lines if kind == "paper"):
            flagged = provenance.join(self._frame(provenance.sparkSession, "paper", column), "paper_id", "left")
            remaining = F.expr(f"IF(is_set, array_remove(columns, '{column}'), columns)")
            provenance = flagged.withColumn("columns", remaining).where("size(columns) > 0").select(provenance.columns)
        return provenance

    def _frame(self, spark: SparkSession, kind: str, column: str) -> DataFrame:
        """Return `KIND_id, set_value, is_set` for each entity whose column is set."""
        lines, column_type = self.lines[kind, column], ENTITY_KINDS[kind].table.arrow.field(column).type
        values = pa.array([line.value and line.value.typed(kind) for line in lines.values()], column_type)
        rows = pa.table({f"{kind}_id": pa.array(lines, LONG), "set_value": values, "is_set": [True] * len(lines)})
        return to_frame(spark, rows)


NO_VALUES = SetValues()


def resolve_values(
    corrections: Sequence[Correction], source_ids: Mapping[str, DataFrame], entities: DataFrame, redirects: DataFrame
) -> SetValues:
    """Find the entity that each `set` line names in this build. Of two lines for one value, the later one wins.

    `source_ids` has, for each kind, the `cluster` of each `side` such as `mag:1234`. `entities` has each cluster's id.
    """
    if not (lines := [line for line in corrections if line.value and line.value.text is not None]):
        return NO_VALUES
    candidates = [
        entities.selectExpr("kind", "string(id) AS side", "id"),
        redirects.where("new_id IS NOT NULL").selectExpr("kind", "string(old_id) AS side", "new_id AS id"),
    ]
    for kind in sorted({line.kind for line in lines if line.left.id is None}):
        candidates.append(
            source_ids[kind].join(entities.where(f"kind = '{kind}'"), "cluster").select("kind", "side", "id")
        )
    wanted = pa.Table.from_pylist([{"kind": line.kind, "side": str(line.left)} for line in lines], _SIDES)
    found = union_all(candidates).join(to_frame(entities.sparkSession, wanted), _SIDES.names, "left_semi")
    unique = found.groupBy(*_SIDES.names).agg(F.min("id").alias("id"), F.max("id").alias("last")).where("id = last")
    ids = {(row.kind, row.side): row.id for row in unique.collect()}

    by_column: dict[tuple[str, str], dict[int, Correction]] = defaultdict(dict)
    for line in lines:
        if line.value and (entity_id := ids.get((line.kind, str(line.left)))):
            by_column[line.kind, line.value.column].pop(entity_id, None)
            by_column[line.kind, line.value.column][entity_id] = line
    return SetValues(dict(by_column), [line for line in lines if (line.kind, str(line.left)) not in ids])


def clusters_by_source_id(
    records: DataFrame, mentions: DataFrame, items: Mapping[str, DataFrame]
) -> dict[str, DataFrame]:
    """Return, for each kind, the `cluster` of every source id by which a `set` line can name an entity (`side`)."""
    author_ids = f"array(source || ':' || author_source_id, '{ORCID}:' || coalesce(orcid, inferred_orcid))"
    return {
        "paper": records.selectExpr("source || ':' || source_id AS side", "paper AS cluster"),
        "author": mentions.selectExpr(f"explode({author_ids}) AS side", "author AS cluster"),
        **{kind: rows.selectExpr("member AS side", "cluster") for kind, rows in items.items()},
    }
