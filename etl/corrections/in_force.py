"""Work out which corrections a run applies: those that it inherits, as changed by the file that it was given."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from oag.errors import InputError
from oag.etl.corrections.conflicts import contradictions
from oag.etl.corrections.lines import (
    PAIR_ACTIONS,
    Correction,
    Problem,
    Side,
    covering_lines,
    problem_at,
    raise_problems,
    sides_of,
)
from oag.etl.corrections.lookup import Lookup, prefetch_until_found
from oag.etl.corrections.reading import parse_corrections
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.progress import info

UNDO_ACTIONS = ("revoke", "restore")


def corrections_in_force(
    file: Location | None, earlier: Sequence[Correction], snapshots: Sequence[Snapshot]
) -> list[Correction]:
    """Return the `earlier` corrections that `file` does not undo, followed by its new ones.

    The graph's ids are looked up in `snapshots`, which are the parent and its kept ancestors, newest first. If the file
    has mistakes, one `InputError` lists them all.
    """
    if file is None:
        return list(earlier)
    file_lines, problems = parse_corrections(file, _read_text(file))
    related = _related_lines(file_lines, earlier)
    lines, remarks = _without_undone(earlier, file_lines, related)
    lookups = list(map(Lookup, snapshots))
    new_sides = sides_of(line for line in file_lines if line.action not in UNDO_ACTIONS and str(line) not in lines)
    prefetch_until_found(lookups, ((kind, side) for kind, side in new_sides if side.id is not None))
    stored = {str(line): line for line in earlier}  # Only the stored form of a line has a fingerprint.
    undo_lines = [line for line in file_lines if line.action in UNDO_ACTIONS]
    for line in file_lines:
        below = (other for other in undo_lines if other.line > line.line)
        if undoing := next((other for other in below if _undoes(other, stored.get(str(line), line))), None):
            message = f"this undoes line {line.line} of the same file: keep only one of them"
            problems.append(problem_at(undoing, message))
        elif line.action not in UNDO_ACTIONS and str(line) not in lines:
            try:
                lines[str(line)] = _with_members(line, lookups, related[line])
            except ValueError as error:
                problems.append(problem_at(line, str(error)))
    corrections = list(lines.values())
    problems += contradictions(corrections)
    if problems and lookups:
        # The run stops before it reads the dumps. So that the user sees mistyped ids now, look for them in the parent.
        problems += _unknown_sides(corrections, lookups[0])
    raise_problems(problems)
    for remark in remarks:
        info(f"  {file}, {remark}")
    return corrections


def _read_text(path: Location) -> str:
    """Read a corrections file in whatever encoding it has, or raise `InputError` if it is missing."""
    if not path.is_file():
        raise InputError(f"{path}: cannot read the corrections: there is no such file")
    file = DumpFile(path, path.name)
    return TextDecoder.detect(file).read_all(file)


def _related_lines(lines: Sequence[Correction], earlier: Sequence[Correction]) -> dict[Correction, list[Correction]]:
    """Map each line to the `earlier` pairs that have the same sides, and the takedowns that cover one of its sides."""
    pairs = defaultdict(list)
    for old in (old for old in earlier if old.action in PAIR_ACTIONS):
        pairs[frozenset(old.side_keys)].append(old)
    covering = covering_lines(sides_of(lines), earlier)
    return {
        line: pairs[frozenset(line.side_keys)] + [old for side in sides_of([line]) for old in covering.get(side, ())]
        for line in lines
    }


def _without_undone(
    earlier: Sequence[Correction], file_lines: Sequence[Correction], related: Mapping[Correction, list[Correction]]
) -> tuple[dict[str, Correction], list[str]]:
    """Return the earlier lines that the file leaves in force, keyed by their text, and remarks for the user.

    A line that the file undoes and then gives again stays as it is, so that the same file can be used every month.
    """
    lines, remarks = {str(line): line for line in earlier}, []
    last_index = {str(line): index for index, line in enumerate(file_lines)}
    for index, line in enumerate(file_lines):
        is_undo = line.action in UNDO_ACTIONS
        given_again = [old for old in related[line] if is_undo and last_index.get(str(old), -1) > index]
        undone = [old for old in related[line] if _undoes(line, old) and old not in given_again]
        for old in undone:
            lines.pop(str(old), None)
            remarks.append(f"line {line.line} undoes `{old}`")
        if is_undo and not undone:
            remarks.append(f"line {line.line}: there is nothing to {line.action} (see `oag corrections`)")
    return lines, remarks


def _undoes(line: Correction, old: Correction) -> bool:
    """Whether `line` restores what `old` takes down, or revokes or reverses the pair in `old`."""
    if line.action == "restore":
        return line.kind == old.kind and old.covers(line.kind, line.left)
    return old.action in PAIR_ACTIONS and line.action != old.action and set(line.side_keys) == set(old.side_keys)


def _with_members(line: Correction, lookups: Sequence[Lookup], related: Sequence[Correction]) -> Correction:
    """Check the graph ids in a correction and, in a `same` or `different` line, attach what each id consists of today.

    These members are source ids, mentions or names, such as `mag:1234`, which the linker uses in place of ids. A line
    that reverses one of the `related` earlier lines takes that line's members instead. Raise `ValueError` if an id
    cannot be used.
    """
    reversed_sides = {side: side for old in related if old.right and _undoes(line, old) for side in old.sides}

    def resolve_side(side: Side) -> Side:
        """Check that a side's graph id exists and, in a pair, attach its current source ids, mentions or names."""
        if side in reversed_sides:
            return reversed_sides[side]  # Equal to `side`, but with members.
        if side.id is None or any(old.covers(line.kind, side) for old in related):
            return side
        searched = lookups[:1] if line.right else lookups  # A takedown may name what only an older snapshot has.
        if not (ids := next(filter(None, (lookup.ids(line.kind, side) for lookup in searched)), None)):
            where = f"snapshot {lookups[0].snapshot.name}" if lookups else "a lake without a snapshot"
            raise ValueError(f"{where} has no {line.kind} {side}; a source's id is written as in mag:{side}")
        if not line.right:
            return side
        if not (members := lookups[0].members(line.kind, ids[0])):
            raise ValueError(f"{line.kind} {side} has no source id or name of its own: write it as text:name")
        return replace(side, members=tuple(members))

    left, right = resolve_side(line.left), line.right and resolve_side(line.right)
    if line.action == "different" and right and set(left.members) & set(right.members):
        advice = "name two of the records that `oag explain` lists"
        raise ValueError(f"{left} and {right} are now one {line.kind}: {advice}")
    return replace(line, left=left, right=right)


def _unknown_sides(lines: Sequence[Correction], parent: Lookup) -> Iterator[Problem]:
    """Report each source id in a new line that the parent does not have, and that no earlier takedown explains."""
    new_lines = [line for line in lines if line.new]
    source_ids = {(kind, side) for kind, side in sides_of(new_lines) if side.source not in (None, "ror")}
    unexplained = source_ids.difference(covering_lines(source_ids, (line for line in lines if not line.new)))
    parent.prefetch(unexplained)
    for line in new_lines:
        for side in line.sides:
            if (line.kind, side) in unexplained and not parent.ids(line.kind, side):
                message = f"no {line.kind} matches {side} in snapshot {parent.snapshot.name} (it may be newer)"
                yield problem_at(line, message)
