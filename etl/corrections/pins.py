"""Keep a correction on the person that it was written for, when a source later shifts the positions in a byline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.reading import LAST_POSITION
from oag.etl.mentions import SIGNED, tagged_mentions
from oag.etl.records import Records
from oag.graph.lake.layout import Snapshot, read_manifest


@dataclass(frozen=True)
class Pinned:
    corrections: list[Correction]
    """With each mention at the position that it has now, or past the end of every byline if its name is gone."""
    pins: dict[str, str]
    """For each mention in each line, its lasting name."""
    doubts: list[str]


def pin_name(line: Correction, side: Side) -> str:
    return f"{side} in {line.action} {' '.join(sorted(str(one.folded) for one in line.sides))}"


def pinned(records: Records, corrections: Sequence[Correction], parent: Snapshot | None) -> Pinned:
    """A new line means whoever stands at its position. An old one means whoever stood there when it was new."""
    named = {str(side.record) for line in corrections for side in line.sides if side.position}
    if not named:
        return Pinned(list(corrections), {}, [])
    signed = records.select(*SIGNED).sql(
        "FROM piece WHERE source || ':' || source_id IN (FROM named)", named=pa.table({"name": sorted(named)})
    )
    bylines = signed.collect()
    member_at, turned_at = _members(bylines), _members(_with_turned_names(bylines))
    place_of = {member: side for members in (turned_at, member_at) for side, member in members.items()}
    before = ((parent and read_manifest(parent.pins)) or {}).get("pins", {})
    pins: dict[str, str] = {}
    doubts: list[str] = []

    def now(line: Correction, side: Side) -> Side:
        name = pin_name(line, side)
        member = before.get(name) or member_at.get(side)
        if member is None:
            return side
        pins[name] = member
        if member in place_of or side not in member_at:
            return place_of.get(member, side)
        if line.action != "remove":
            doubts.append(f"the name that {side} stood for has left that byline, so `{line}` has no effect")
        return replace(side, position=LAST_POSITION + 1)

    moved = [
        replace(line, left=now(line, line.left), right=line.right and now(line, line.right)) for line in corrections
    ]
    return Pinned(moved, pins, doubts)


def _members(bylines: pa.Table) -> dict[Side, str]:
    rows = tagged_mentions(bylines).to_pylist()
    return {Side(row["source"], row["source_id"], row["position"]): row["member"] for row in rows}


def _with_turned_names(bylines: pa.Table) -> pa.Table:
    """A source may have begun to print surnames first."""
    rows = bylines.to_pylist()
    for author in (author for row in rows for author in row["authors"] or ()):
        first, _, rest = author["name"].partition(" ")
        author["name"] = f"{rest} {first}"
    return pa.Table.from_pylist(rows, bylines.schema)
