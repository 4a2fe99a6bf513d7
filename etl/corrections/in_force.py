"""Which corrections a run obeys: the earlier ones, and those of the file that it was given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from oag.errors import InputError
from oag.etl.corrections.conflicts import contradictions
from oag.etl.corrections.lines import PAIR_ACTIONS, Correction, Problem, Side, problem, refuse, takedowns_of
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.reading import parse_corrections
from oag.etl.corrections.stored import load_corrections
from oag.etl.io.decoding import Text
from oag.etl.io.files import DumpFile
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.progress import note


def inherited(parent: Snapshot | None, withdrawn: Sequence[Snapshot] = ()) -> list[Correction]:
    """The parent's lines. A rollback by the first release left its takedowns in the `withdrawn` snapshots alone."""
    stranded = [line for one in withdrawn for line in takedowns_of(load_corrections(one.path)) if not line.fingerprint]
    own = load_corrections(parent.path) if parent else []
    return list({str(line): line for line in (*stranded, *own)}.values())


def in_force(given: Location | None, earlier: Sequence[Correction], snapshots: Sequence[Snapshot]) -> list[Correction]:
    """The `earlier` lines, less those that the file ends, and its own. `snapshots` are the kept ones, newest first."""
    if given is None:
        return list(earlier)
    stated, problems = parse_corrections(given, _text(given))
    lines = {str(line): line for line in earlier}
    remarks = []
    endings = [line for line in stated if line.action in ("revoke", "restore")]
    for at, line in enumerate(stated):
        restated = set(map(str, stated[at + 1 :])) if line in endings else set()
        ended = [old for old in earlier if _ends(line, old) and str(old) not in restated]
        for old in ended:
            lines.pop(str(old), None)
            remarks.append(f"line {line.line} ends `{old}`")
        if line in endings and not ended:
            remarks.append(f"line {line.line}: there is nothing to {line.action} (see `oag corrections`)")
    lookups = list(map(Lookup, snapshots))
    for line in stated:
        below = (one for one in endings if one.line > line.line)
        if undone := next((one for one in below if _ends(one, _as_known(line, earlier))), None):
            problems.append(problem(undone, f"this ends line {line.line} of the same file: keep one of them"))
        elif line not in endings and str(line) not in lines:
            try:
                lines[str(line)] = _with_members(line, lookups, earlier)
            except ValueError as error:
                problems.append(problem(line, str(error)))
    problems += contradictions(list(lines.values()))
    if problems and lookups:  # The dumps are not read after a refusal, and this is the nearest to their answer.
        problems += _unknown(list(lines.values()), lookups[0])
    refuse(problems)
    for remark in remarks:
        note(f"  {given}, {remark}")
    return list(lines.values())


def _text(path: Location) -> str:
    if not path.is_file():
        raise InputError(f"{path}: cannot read the corrections: there is no such file")
    file = DumpFile(path, path.name)
    return Text.of(file).whole(file)


def _ends(line: Correction, old: Correction) -> bool:
    if line.action == "restore":
        return line.kind == old.kind and old.covers(line.kind, line.left)
    return old.action in PAIR_ACTIONS and line.action != old.action and set(line.subjects) == set(old.subjects)


def _as_known(line: Correction, earlier: Sequence[Correction]) -> Correction:
    return next((old for old in earlier if str(old) == str(line)), line)


def _with_members(line: Correction, lookups: Sequence[Lookup], earlier: Sequence[Correction]) -> Correction:
    """Our ids mean nothing to the linker, so a pair keeps what each stands for today, or in the line that it ends."""

    reversed_sides = {side: side for old in earlier if old.right and _ends(line, old) for side in old.sides}

    def resolved(side: Side) -> Side:
        if side in reversed_sides:
            return reversed_sides[side]
        if side.id is None or any(old.covers(line.kind, side) for old in earlier):
            return side
        searched = lookups[:1] if line.right else lookups
        if not (ids := next(filter(None, (lookup.ids(line.kind, side) for lookup in searched)), None)):
            place = f"snapshot {lookups[0].snapshot.name}" if lookups else "a lake without a snapshot"
            raise ValueError(f"{place} has no {line.kind} {side}; a source's id is written as in mag:{side}")
        if not line.right:
            return side
        if not (members := lookups[0].members(line.kind, ids[0])):
            raise ValueError(f"{line.kind} {side} has no id or name of its own: write it as text:name")
        return replace(side, members=tuple(members))

    left, right = resolved(line.left), line.right and resolved(line.right)
    if line.action == "different" and right and set(left.members) & set(right.members):
        raise ValueError(
            f"{left} and {right} are now one {line.kind}: name two of the records that `oag explain` lists"
        )
    return replace(line, left=left, right=right)


def _unknown(lines: Sequence[Correction], parent: Lookup) -> Iterator[Problem]:
    for line in (line for line in lines if line.new):
        for side in line.sides:
            is_removed = any(old.covers(line.kind, side) for old in lines if not old.new)
            if side.source not in (None, "ror") and not is_removed and not parent.ids(line.kind, side):
                yield problem(line, f"no {line.kind} is called {side}, unless it is new since {parent.snapshot.name}")
