"""Keep a correction on the author that it was written for, when a source shifts the positions in an author list.

A correction names a mention by its position, as in `mag:1234#2`. When the line is new, the mention is *pinned*: the
snapshot stores its member name, which does not depend on the position. Later builds look that name up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.reading import MAX_POSITION
from oag.etl.mentions import BYLINE_COLUMNS, named_mentions
from oag.etl.records import Records
from oag.graph.duckdb.connection import fetch_dicts, open_parquet
from oag.graph.lake.layout import Snapshot, read_manifest
from oag.graph.spark.schemas import to_frame


@dataclass(frozen=True)
class ResolvedMentions:
    """The corrections with each mention (`mag:1234#2`) moved to where its author now is in the author list."""

    corrections: list[Correction]
    """The lines with each mention at its current position, or beyond `MAX_POSITION` if the author is gone."""
    pins: dict[str, str]
    """The member name of each mention in each line, keyed by `pin_name`."""
    warnings: list[str]


def pin_name(line: Correction, side: Side) -> str:
    """Return the key under which a snapshot remembers which author a mention, such as `mag:1234#2`, meant in a line."""
    return f"{side} in {line.action} {' '.join(sorted(str(other.folded) for other in line.sides))}"


def resolve_mentions(records: Records, corrections: Sequence[Correction], parent: Snapshot | None) -> ResolvedMentions:
    """Move each mention in the corrections, such as `mag:1234#2`, to its author's current position in the record.

    A new line refers to whoever is at its position now. An old line refers to whoever was there when it was new. A
    new decision or `split` line was checked against the parent, so it refers to whoever was there in that snapshot.
    """
    wanted = {str(side.record) for line in corrections for side in line.sides if side.position}
    if not wanted:
        return ResolvedMentions(list(corrections), {}, [])
    bylines = _collect_bylines(records, wanted)
    member_at, swapped_member_at = _member_names(bylines), _member_names(_with_first_word_last(bylines))
    side_by_member = {member: side for members in (swapped_member_at, member_at) for side, member in members.items()}
    old_pins = ((parent and read_manifest(parent.resolved_mentions_file)) or {}).get("pins", {})
    checked = {side.record for line in corrections if _refers_to_parent(line) for side in line.sides if side.position}
    member_in_parent = _member_names(_parent_bylines(parent, checked, bylines.schema)) if parent and checked else {}
    pins: dict[str, str] = {}
    warnings: list[str] = []

    def current_side(line: Correction, side: Side) -> Side:
        """Move a mention to its author's current position, and note that author in `pins`. Leave other sides alone."""
        name = pin_name(line, side)
        member = member_in_parent.get(side) if _refers_to_parent(line) else old_pins.get(name)
        member = member or member_at.get(side)
        if member is None:
            return side
        pins[name] = member
        if member in side_by_member or side not in member_at:  # The author was found, or the position no longer exists.
            return side_by_member.get(member, side)
        if line.action != "remove":
            warnings.append(f"the author at {side} is no longer in that author list, so `{line}` has no effect")
        return replace(side, position=MAX_POSITION + 1)

    return ResolvedMentions([line.map_sides(current_side) for line in corrections], pins, warnings)


def _refers_to_parent(line: Correction) -> bool:
    return line.since is None and bool(line.decision or (line.origin and line.origin.action == "split"))


def _parent_bylines(parent: Snapshot, records: set[Side], schema: pa.Schema) -> pa.Table:
    """Return the `BYLINE_COLUMNS` of these records as the parent had them, with only the authors' names."""
    query = """
        SELECT source, source_id, list({'position': position, 'name': raw_name} ORDER BY position) AS authors
        FROM mentions SEMI JOIN wanted ON source || ':' || source_id = record_id GROUP BY ALL
    """
    with open_parquet(parent) as db:
        db.register("wanted", pa.table({"record_id": list(map(str, records))}))
        return pa.Table.from_pylist([row | {"record": 0} for row in fetch_dicts(db.execute(query))], schema)


def _collect_bylines(records: Records, record_ids: set[str]) -> pa.Table:
    """Collect the `BYLINE_COLUMNS` of the records with these ids, such as `mag:1234`."""
    bylines = records.select(*BYLINE_COLUMNS).withColumn("record_id", F.concat_ws(":", "source", "source_id"))
    wanted = to_frame(bylines.sparkSession, pa.table({"record_id": sorted(record_ids)}))
    return bylines.join(wanted, "record_id", "left_semi").select(*BYLINE_COLUMNS).toArrow()


def _member_names(bylines: pa.Table) -> dict[Side, str]:
    """Map each mention, such as `mag:1234#2`, to its key in the id registry, which does not depend on its position."""
    rows = named_mentions(bylines).to_pylist()
    return {Side(row["source"], row["source_id"], row["position"]): row["member"] for row in rows}


def _with_first_word_last(bylines: pa.Table) -> pa.Table:
    """Move the first word of each name to its end, in case the source has begun to put surnames first."""
    rows = bylines.to_pylist()
    for author in (author for row in rows for author in row["authors"] or ()):
        first, _, rest = author["name"].partition(" ")
        author["name"] = f"{rest} {first}"
    return pa.Table.from_pylist(rows, bylines.schema)
