"""Keep a correction on the person that it was written for, when a source later shifts the positions in a byline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from etl.corrections import Correction, Side
from etl.merge.mentions import SIGNED, tagged_mentions
from etl.records import Records
from graph.errors import InputError
from graph.lake import Snapshot, read_manifest, write_manifest
from graph.locations import Location

FILE = "pins.json"


@dataclass(frozen=True)
class Pinned:
    corrections: list[Correction]
    """With each mention at the position that it has now."""
    pins: dict[str, str]
    """For each mention in each line, its lasting name."""
    doubts: list[str]

    def save(self, folder: Location) -> None:
        """The link stage leaves this for the merge, which then need not read every byline again."""
        positions = [[line.left.position, line.right and line.right.position] for line in self.corrections]
        write_manifest(folder / FILE, {"positions": positions, "pins": self.pins})

    @classmethod
    def load(cls, folder: Location, corrections: Sequence[Correction]) -> "Pinned":
        """What was saved for these same corrections."""
        if (saved := read_manifest(folder / FILE)) is None:
            raise InputError(f"{folder / FILE} is missing: delete {folder} and run again")
        moved = [
            replace(
                line, left=replace(line.left, position=left), right=line.right and replace(line.right, position=right)
            )
            for line, (left, right) in zip(corrections, saved["positions"], strict=True)
        ]
        return cls(moved, saved["pins"], [])


def pinned(records: Records, corrections: Sequence[Correction], parent: Snapshot | None) -> Pinned:
    """A new line means whoever stands at its position. An old one means whoever stood there when it was new."""
    named = {str(replace(side, position=None)) for line in corrections for _, side in line.subjects if side.position}
    if not named:
        return Pinned(list(corrections), {}, [])
    signed = records.select(*SIGNED).sql(
        "FROM piece WHERE source || ':' || source_id IN (FROM named)", named=pa.table({"name": sorted(named)})
    )
    found = tagged_mentions(signed.collect()).to_pylist()
    member_at = {Side(row["source"], row["source_id"], row["position"]): row["member"] for row in found}
    place_of = {member: side for side, member in member_at.items()}
    before = ((parent and read_manifest(parent.pins)) or {}).get("pins", {})
    pins: dict[str, str] = {}
    doubts: list[str] = []

    def now(line: Correction, side: Side) -> Side:
        name = f"{side} in {line.action} {' '.join(sorted(str(one) for _, one in line.subjects))}"
        member = before.get(name) or member_at.get(side)
        if member is None:
            return side
        pins[name] = member
        if member not in place_of and side in member_at:
            doubts.append(f"{line.where}: the name that {side} stood for is gone, so the one there now is meant")
        return place_of.get(member, side)

    moved = [
        replace(line, left=now(line, line.left), right=line.right and now(line, line.right)) for line in corrections
    ]
    return Pinned(moved, pins, doubts)
