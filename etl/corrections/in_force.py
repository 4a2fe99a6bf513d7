"""Work out which corrections a run applies: those that it inherits, as changed by the file that it was given."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from oag.errors import InputError
from oag.etl.corrections.conflicts import contradictions
from oag.etl.corrections.lines import (
    Correction,
    Problem,
    covering_lines,
    problem_at,
    raise_problems,
    sides_of,
)
from oag.etl.corrections.lookup import Lookup, prefetch_until_found
from oag.etl.corrections.reading import parse_corrections
from oag.etl.corrections.resolving import with_members
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile
from oag.etl.kernels.hashing import stable_hash
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.progress import info

UNDO_ACTIONS = ("revoke", "restore")


def corrections_in_force(
    file: Location | None, earlier: Sequence[Correction], snapshots: Sequence[Snapshot], spent: Collection[str] = ()
) -> list[Correction]:
    """Return the `earlier` corrections that `file` does not undo, followed by its new ones.

    The graph's ids are looked up in `snapshots`, which are the parent and its kept ancestors, newest first. If the file
    has mistakes, one `InputError` lists them all. Lines of curators' decisions can be undone, but are not checked here.
    A `revoke` or `restore` line whose `undo_key` is `spent` undoes no decision.
    """
    if file is None:
        return list(earlier)
    file_lines, problems = read_corrections(file)
    related = _related_lines(file_lines, earlier)
    lines, remarks = _without_undone(earlier, file_lines, related, spent)
    lookups = list(map(Lookup, snapshots))
    new_sides = sides_of(line for line in file_lines if line.action not in UNDO_ACTIONS and str(line) not in lines)
    prefetch_until_found(lookups, ((kind, side) for kind, side in new_sides if side.id is not None))
    for parent in lookups[:1]:
        parent.prefetch(sides_of(line for line in file_lines if line.action == "set" and str(line) not in lines))
    stored = {str(line): line for line in earlier}  # Only the stored form of a line has a fingerprint.
    undo_lines = [line for line in file_lines if line.action in UNDO_ACTIONS]
    for line in file_lines:
        below = (other for other in undo_lines if other.line > line.line)
        if undoing := next((other for other in below if other.undoes(stored.get(str(line), line))), None):
            message = f"this undoes line {line.line} of the same file: keep only one of them"
            problems.append(problem_at(undoing, message))
        elif line.action not in UNDO_ACTIONS and _is_missing(line, lines, related[line]):
            try:
                lines[str(line)] = with_members(line, lookups, related[line])
            except ValueError as error:
                problems.append(problem_at(line, str(error)))
    corrections = list(lines.values())
    problems += contradictions([line for line in corrections if not line.decision])
    if problems and lookups:
        # The run stops before it reads the dumps. So that the user sees mistyped ids now, look for them in the parent.
        problems += _unknown_sides(corrections, lookups[0])
    raise_problems(problems)
    for remark in remarks:
        info(f"  {file}, {remark}")
    return corrections


def read_corrections(path: Location) -> tuple[list[Correction], list[Problem]]:
    """Parse a corrections file in whatever encoding it has, or raise `InputError` if it is missing.

    Of the lines that set one column of one entity, only the last is returned.
    """
    if not path.is_file():
        raise InputError(f"{path}: cannot read the corrections: there is no such file")
    file = DumpFile(path, path.name)
    lines, problems = parse_corrections(path, TextDecoder.detect(file).read_all(file))
    last = {(*line.side_keys, line.value.column): line for line in lines if line.action == "set" and line.value}
    latest = set(last.values())
    return [line for line in lines if line.action != "set" or line in latest], problems


def undo_key(line: Correction) -> str:
    """Return the digest by which a snapshot remembers a `revoke` or `restore` line without quoting it."""
    return f"{stable_hash(str(line)) % 2**64:016x}"


def _is_missing(line: Correction, lines: Mapping[str, Correction], related: Sequence[Correction]) -> bool:
    """Whether the `lines` in force lack a line of the file, or lack its value since a takedown that has been undone."""
    if not (stored := lines.get(str(line))):
        return True
    is_erased = stored.value and line.value and stored.value.text is None and line.value.text is not None
    return bool(is_erased) and not any(old.action == "remove" and old.key in lines for old in related)


def _related_lines(lines: Sequence[Correction], earlier: Sequence[Correction]) -> dict[Correction, list[Correction]]:
    """Map each line to the `earlier` pairs and `set` lines with the same sides, and the takedowns that cover one."""
    pairs = defaultdict(list)
    for old in (old for old in earlier if old.right or old.value):
        pairs[frozenset(old.side_keys)].append(old)
    covering = covering_lines(sides_of(lines), earlier)
    return {
        line: pairs[frozenset(line.side_keys)] + [old for side in sides_of([line]) for old in covering.get(side, ())]
        for line in lines
    }


def _without_undone(
    earlier: Sequence[Correction],
    file_lines: Sequence[Correction],
    related: Mapping[Correction, list[Correction]],
    spent: Collection[str],
) -> tuple[dict[str, Correction], list[str]]:
    """Return the earlier lines that the file leaves in force, keyed by their text, and remarks for the user.

    A line that the file undoes and then gives again stays as it is, so that the same file can be used every month.
    """
    lines, remarks = {line.key: line for line in earlier}, []
    last_index = {str(line): index for index, line in enumerate(file_lines)}
    for index, line in enumerate(file_lines):
        is_undo = line.action in UNDO_ACTIONS
        given_again = [old for old in related[line] if is_undo and last_index.get(str(old), -1) > index]
        undone = [old for old in related[line] if line.undoes(old) and old not in given_again]
        # A curator's later decision stays, however often the file is given again.
        if line.action == "set" or (is_undo and undo_key(line) in spent):
            undone = [old for old in undone if not old.decision]
        for old in undone:
            lines.pop(old.key, None)
            remarks.append(f"line {line.line} undoes `{old}`")
        if is_undo and not undone and (kept := [old for old in related[line] if old.decision and line.undoes(old)]):
            remarks.append(f"line {line.line} is older than decision {kept[0].decision}, which stays in force")
        elif is_undo and not undone:
            remarks.append(f"line {line.line}: there is nothing to {line.action} (see `oag corrections`)")
    return lines, remarks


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
