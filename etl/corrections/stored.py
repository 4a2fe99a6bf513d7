"""Load and save the corrections that a snapshot applies.

`corrections.json` has the lines, with what builds have found out about each. `corrections.csv` is a copy for people to
read. A snapshot of release 8b17508 has only the CSV file.
"""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import (
    HEADER,
    Correction,
    KindAndSide,
    Side,
    covering_lines,
    raise_problems,
    removals_of,
    sides_of,
    takedowns_of,
)
from oag.etl.corrections.reading import parse_corrections
from oag.etl.corrections.values import Value
from oag.graph.lake.layout import CORRECTIONS, CORRECTIONS_STATE, Json, Lake, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location, replace_text
from oag.graph.lake.losses import check_files_present
from oag.graph.lake.rollback import recently_withdrawn

_LISTS = ("parts", "members")
"""The fields of a `Side` that contain other sides."""


def load_corrections(folder: Location) -> list[Correction]:
    """Return the corrections that are stored in a folder, if any. None of them is `new`."""
    file = folder / CORRECTIONS
    if state := read_manifest(folder / CORRECTIONS_STATE):
        return [line_from_json(stored, number, str(file)) for number, stored in enumerate(state["lines"], 2)]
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
    return list({line.key: line for line in lines}.values())


def current_corrections(lake: Lake) -> list[Correction]:
    """Return the corrections that the lake's next build would inherit."""
    current = lake.snapshot(name) if (name := lake.current()) else None
    return inherited_corrections(current, recently_withdrawn(lake))


def save_corrections(folder: Location, corrections: Sequence[Correction]) -> None:
    """Write `corrections.json` and `corrections.csv`, without the names and values of anything that was removed."""
    lines = anonymise(corrections, takedowns_of(corrections))
    write_manifest(folder / CORRECTIONS_STATE, {"lines": list(map(line_as_json, lines))})
    replace_text(folder / CORRECTIONS, as_csv([HEADER, *(line.cells for line in lines)]))


def as_csv(rows: Iterable[Sequence[str | None]]) -> str:
    """Return the rows as lines of a corrections file."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def anonymise(corrections: Sequence[Correction], takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the lines with digests in place of removed authors' names and ORCIDs, and of removed subjects' values."""
    personal, erased = masked_sides(corrections, takedowns), erased_values(corrections, takedowns)

    def mask(line: Correction, side: Side) -> Side:
        """Replace a removed author's DBLP name or ORCID by a digest, also among those that a graph id stands for."""
        if side.parts:
            return Side.listing(mask(line, part) for part in side.parts)
        if side.members:
            return replace(side, members=tuple(mask(line, member) for member in side.members))
        return side.masked(line.kind) if (line.kind, side) in personal else side

    lines = (
        replace(line, value=replace(line.value, text=None)) if line.value and line in erased else line
        for line in corrections
    )
    return [line.map_sides(mask) for line in lines]


def erased_values(
    corrections: Sequence[Correction], takedowns: Sequence[Correction]
) -> dict[Correction, list[Correction]]:
    """Return the `set` lines whose values `anonymise` erases, each with the takedowns that remove its entity."""
    lines = [line for line in corrections if line.value and line.value.text]
    covering = covering_lines(sides_of(lines), removals_of(takedowns))
    return {line: covering[line.kind, line.left] for line in lines if (line.kind, line.left) in covering}


def masked_sides(
    corrections: Sequence[Correction], takedowns: Sequence[Correction]
) -> dict[KindAndSide, list[Correction]]:
    """Return the DBLP names and ORCIDs that `anonymise` hides, each with the takedowns that remove that author."""
    parts = ((line.kind, part) for line in corrections for side in line.sides for part in side.expanded)
    removals = (line for line in takedowns if (line.action, line.kind) == ("remove", "author"))
    return covering_lines(((kind, side) for kind, side in parts if side.masked(kind) != side), removals)


def line_as_json(line: Correction) -> Json:
    sides, fingerprint = list(map(_side_as_json, line.sides)), line.fingerprint and line.fingerprint.as_json()
    stored = {"action": line.action, "kind": line.kind, "sides": sides, "since": line.since, "fingerprint": fingerprint}
    optional = {"value": line.value and asdict(line.value), "decision": line.decision}
    return stored | {name: value for name, value in optional.items() if value}


def line_from_json(stored: Json, number: int, file: str) -> Correction:
    """Rebuild a stored correction, which is never `new`. `number` is its line number in `file`."""
    left, *right = map(_side_from_json, stored["sides"])
    line = Correction(stored["action"], stored["kind"], left, right[0] if right else None, number, new=False)
    fingerprint = Fingerprint.from_json(stored["fingerprint"]) if stored["fingerprint"] else None
    line = replace(line, value=Value(**stored["value"]) if "value" in stored else None, decision=stored.get("decision"))
    return replace(line, file=file, since=stored["since"], fingerprint=fingerprint)


def _side_as_json(side: Side) -> Json:
    values = {name: getattr(side, name) for name in ("source", "source_id", "position", "text", "id")}
    lists = {name: list(map(_side_as_json, sides)) for name in _LISTS if (sides := getattr(side, name))}
    return {name: value for name, value in values.items() if value is not None} | lists


def _side_from_json(stored: Json) -> Side:
    lists: Json = {name: tuple(map(_side_from_json, stored.get(name, ()))) for name in _LISTS}
    return Side(**stored | lists)
