"""The corrections that a snapshot obeys, as it stores them.

`corrections.csv` has the lines. `corrections.json` has what builds have found out about each, and is absent from a
snapshot of the first release.
"""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

from etl.corrections.lines import HEADER, Correction, Side, refuse, takedowns_of
from etl.corrections.reading import parse_corrections
from etl.takedowns.fingerprint import Fingerprint
from graph.errors import InputError
from graph.lake import CORRECTIONS, CORRECTIONS_STATE, Json, read_manifest, write_manifest
from graph.locations import Location, replace_text


def load_corrections(folder: Location) -> list[Correction]:
    state, file = read_manifest(folder / CORRECTIONS_STATE), folder / CORRECTIONS
    if not file.is_file():
        if state and state["lines"]:
            raise InputError(f"{file} is missing: restore it, or its takedowns would end")
        return []
    lines, problems = parse_corrections(file, file.read_text(encoding="utf-8"))
    refuse(problems)
    return [_with_state(line, state["lines"].get(str(line), {}) if state else {}) for line in lines]


def save_corrections(folder: Location, corrections: Sequence[Correction]) -> None:
    lines = anonymised(corrections, takedowns_of(corrections))
    write_manifest(folder / CORRECTIONS_STATE, {"lines": {str(line): _state(line) for line in lines}})
    text = io.StringIO()
    rows = [(line.action, line.kind, line.left, line.right) for line in lines]
    csv.writer(text, lineterminator="\n").writerows([HEADER, *rows])
    replace_text(folder / CORRECTIONS, text.getvalue())


def anonymised(corrections: Sequence[Correction], takedowns: Sequence[Correction]) -> list[Correction]:
    """The lines, without the name or the ORCID of anyone whom a `remove` line takes down."""
    removals = [line for line in takedowns if (line.action, line.kind) == ("remove", "author")]

    def safe(kind: str, side: Side) -> Side:
        if side.members:
            return replace(side, members=tuple(safe(kind, member) for member in side.members))
        is_personal = side.masked(kind) != side
        return side.masked(kind) if is_personal and any(one.covers(kind, side) for one in removals) else side

    return [
        replace(line, left=safe(line.kind, line.left), right=line.right and safe(line.kind, line.right))
        for line in corrections
    ]


def _state(line: Correction) -> Json:
    members = {
        str(side): [[one.source, one.source_id, one.position] for one in side.members]
        for side in line.sides
        if side.members
    }
    return {"since": line.since, "members": members, "fingerprint": line.fingerprint and line.fingerprint.as_json()}


def _with_state(line: Correction, state: Json) -> Correction:
    def with_members(side: Side) -> Side:
        return replace(side, members=tuple(Side(*one) for one in state.get("members", {}).get(str(side), ())))

    return replace(
        line,
        left=with_members(line.left),
        right=line.right and with_members(line.right),
        new=False,
        since=state.get("since"),
        fingerprint=Fingerprint.from_json(state["fingerprint"]) if state.get("fingerprint") else None,
    )
