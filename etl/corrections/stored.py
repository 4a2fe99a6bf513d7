"""Load and save the corrections that a snapshot applies.

`corrections.json` has the lines, with what builds have found out about each. `corrections.csv` is a copy for people to
read. A snapshot of release 8b17508 has only the CSV file.
"""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import (
    HEADER,
    Correction,
    KindAndSide,
    Side,
    covering_lines,
    raise_problems,
    takedowns_of,
)
from oag.etl.corrections.reading import parse_corrections
from oag.graph.lake.layout import CORRECTIONS, CORRECTIONS_STATE, Json, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location, replace_text
from oag.graph.lake.losses import check_files_present


def load_corrections(folder: Location) -> list[Correction]:
    """Return the corrections that are stored in a folder, if any. None of them is `new`."""
    file = folder / CORRECTIONS
    if state := read_manifest(folder / CORRECTIONS_STATE):
        return [_from_json(stored, number, str(file)) for number, stored in enumerate(state["lines"], 2)]
    check_files_present(folder, CORRECTIONS, CORRECTIONS_STATE)
    lines, problems = parse_corrections(file, file.read_text(encoding="utf-8")) if file.is_file() else ([], [])
    raise_problems(problems)
    return [replace(line, new=False) for line in lines]


def inherited_corrections(parent: Snapshot | None, withdrawn: Sequence[Snapshot] = ()) -> list[Correction]:
    """Return the corrections that a build on `parent` starts with.

    A rollback by release 8b17508 did not copy takedowns to its target, so those are read from the `withdrawn`
    snapshots. They are recognised by having no fingerprint.
    """
    takedowns = [line for snapshot in withdrawn for line in takedowns_of(load_corrections(snapshot.path))]
    lines = [line for line in takedowns if not line.fingerprint] + (load_corrections(parent.path) if parent else [])
    return list({str(line): line for line in lines}.values())


def save_corrections(folder: Location, corrections: Sequence[Correction]) -> None:
    """Write `corrections.json` and `corrections.csv`, without the name or ORCID of anyone who was removed."""
    lines = anonymise(corrections, takedowns_of(corrections))
    write_manifest(folder / CORRECTIONS_STATE, {"lines": list(map(_as_json, lines))})
    text = io.StringIO()
    rows = [(line.action, line.kind, line.left, line.right) for line in lines]
    csv.writer(text, lineterminator="\n").writerows([HEADER, *rows])
    replace_text(folder / CORRECTIONS, text.getvalue())


def anonymise(corrections: Sequence[Correction], takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the lines with a digest in place of the name or ORCID of each author whom the takedowns remove."""
    personal = masked_sides(corrections, takedowns)

    def mask(line: Correction, side: Side) -> Side:
        """Replace a removed author's DBLP name or ORCID by a digest, also among those that a graph id stands for."""
        if side.members:
            return replace(side, members=tuple(mask(line, member) for member in side.members))
        return side.masked(line.kind) if (line.kind, side) in personal else side

    return [line.map_sides(mask) for line in corrections]


def masked_sides(
    corrections: Sequence[Correction], takedowns: Sequence[Correction]
) -> dict[KindAndSide, list[Correction]]:
    """Return the DBLP names and ORCIDs that `anonymise` hides, each with the takedowns that remove that author."""
    parts = ((line.kind, part) for line in corrections for side in line.sides for part in (side, *side.members))
    removals = (line for line in takedowns if (line.action, line.kind) == ("remove", "author"))
    return covering_lines(((kind, side) for kind, side in parts if side.masked(kind) != side), removals)


def _as_json(line: Correction) -> Json:
    sides, fingerprint = list(map(_side_as_json, line.sides)), line.fingerprint and line.fingerprint.as_json()
    return {"action": line.action, "kind": line.kind, "sides": sides, "since": line.since, "fingerprint": fingerprint}


def _from_json(stored: Json, number: int, file: str) -> Correction:
    """Rebuild a stored correction, which is never `new`. `number` is its line number in `file`."""
    left, *right = map(_side_from_json, stored["sides"])
    line = Correction(stored["action"], stored["kind"], left, right[0] if right else None, number, new=False)
    fingerprint = Fingerprint.from_json(stored["fingerprint"]) if stored["fingerprint"] else None
    return replace(line, file=file, since=stored["since"], fingerprint=fingerprint)


def _side_as_json(side: Side) -> Json:
    values = {name: getattr(side, name) for name in ("source", "source_id", "position", "text", "id")}
    members = {"members": list(map(_side_as_json, side.members))} if side.members else {}
    return {name: value for name, value in values.items() if value is not None} | members


def _side_from_json(stored: Json) -> Side:
    return replace(Side(**stored), members=tuple(map(_side_from_json, stored.get("members", ()))))
