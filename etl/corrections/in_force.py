"""Work out which corrections a run applies: those that it inherits, as changed by the file that it was given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from oag.errors import InputError
from oag.etl.corrections.conflicts import contradictions
from oag.etl.corrections.lines import PAIR_ACTIONS, Correction, Problem, Side, is_covered, problem_at, raise_problems
from oag.etl.corrections.lookup import Lookup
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
    lines, remarks = _without_undone(earlier, file_lines)
    lookups = list(map(Lookup, snapshots))
    for line in file_lines:
        if undoing := _undoing_line(line, file_lines, earlier):
            message = f"this undoes line {line.line} of the same file: keep only one of them"
            problems.append(problem_at(undoing, message))
        elif line.action not in UNDO_ACTIONS and str(line) not in lines:
            try:
                lines[str(line)] = _with_members(line, lookups, earlier)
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


def _without_undone(
    earlier: Sequence[Correction], file_lines: Sequence[Correction]
) -> tuple[dict[str, Correction], list[str]]:
    """Return the earlier lines that the file leaves in force, keyed by their text, and remarks for the user.

    A line that the file undoes and then gives again stays as it is, so that the same file can be used every month.
    """
    lines, remarks = {str(line): line for line in earlier}, []
    for index, line in enumerate(file_lines):
        is_undo = line.action in UNDO_ACTIONS
        given_again = set(map(str, file_lines[index + 1 :])) if is_undo else set()
        undone = [old for old in earlier if _undoes(line, old) and str(old) not in given_again]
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


def _undoing_line(line: Correction, lines: Sequence[Correction], earlier: Sequence[Correction]) -> Correction | None:
    """Return the first `revoke` or `restore` line further down in the file that undoes `line`, if there is one."""
    stored = next((old for old in earlier if str(old) == str(line)), line)  # Only the stored form has a fingerprint.
    below = (other for other in lines if other.action in UNDO_ACTIONS and other.line > line.line)
    return next((other for other in below if _undoes(other, stored)), None)


def _with_members(line: Correction, lookups: Sequence[Lookup], earlier: Sequence[Correction]) -> Correction:
    """Check the graph ids in a correction and, in a `same` or `different` line, attach what each id consists of today.

    These members are source ids, mentions or names, such as `mag:1234`, which the linker uses in place of ids. A line
    that reverses an earlier one takes that line's members instead. Raise `ValueError` if an id cannot be used.
    """
    reversed_sides = {side: side for old in earlier if old.right and _undoes(line, old) for side in old.sides}

    def resolve_side(side: Side) -> Side:
        """Check that a side's graph id exists and, in a pair, attach its current source ids, mentions or names."""
        if side in reversed_sides:
            return reversed_sides[side]  # Equal to `side`, but with members.
        if side.id is None or is_covered(line.kind, side, earlier):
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
    earlier = [line for line in lines if not line.new]
    for line in (line for line in lines if line.new):
        for side in line.sides:
            is_source_id = side.source not in (None, "ror")
            if is_source_id and not is_covered(line.kind, side, earlier) and not parent.ids(line.kind, side):
                message = f"no {line.kind} matches {side} in snapshot {parent.snapshot.name} (it may be newer)"
                yield problem_at(line, message)
