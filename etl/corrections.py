"""The corrections file: what people have decided, and every later run obeys."""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from etl.link.text import fold
from graph.errors import InputError
from graph.lake import Snapshot, replace_text
from graph.locations import Location
from graph.progress import note

HEADER = ("action", "kind", "left", "right")
PAIR_ACTIONS = ("same", "different")
ACTIONS = (*PAIR_ACTIONS, "remove", "restore")
FORMS = {
    "paper": "source:source_id",
    "author": "source:source_id or source:source_id#position",
    "venue": "source:source_id or text:name",
    "affiliation": "source:source_id or text:name",
}
LAST_POSITION = 65_535
LONGEST_HEADER = 10_000


@dataclass(frozen=True)
class Side:
    """A source's id, one name in a record's byline, or a printed string."""

    source: str | None = None
    source_id: str | None = None
    position: int | None = None
    text: str | None = None

    def __str__(self) -> str:
        if self.text is not None:
            return f"text:{self.text}"
        return f"{self.source}:{self.source_id}" + ("" if self.position is None else f"#{self.position}")


Subject = tuple[str, Side]
"""A kind and a side, equal for all spellings of one thing."""


@dataclass(frozen=True)
class Correction:
    action: str
    kind: str
    left: Side
    right: Side | None
    line: int
    new: bool = True
    """False where the parent snapshot obeyed it already, so that its record may since have left the dumps."""
    file: str = field(default="corrections", compare=False, repr=False)

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def subjects(self) -> list[Subject]:
        sides = (side for side in (self.left, self.right) if side)
        return [(self.kind, Side(text=fold(side.text)) if side.text else side) for side in sides]

    @property
    def meaning(self) -> tuple[str, frozenset[Subject]]:
        return self.action, frozenset(self.subjects)


def read_corrections(path: Location) -> list[Correction]:
    """The file's corrections, each once. Any mistake or contradiction is an InputError with its line."""
    corrections: dict[object, Correction] = {}
    for line, cells in _rows(path):
        try:
            correction = Correction(*_parse(*cells), line, file=str(path))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        corrections.setdefault(correction.meaning, correction)
    _refuse_contradictions(list(corrections.values()))
    return list(corrections.values())


def in_force(given: Location | None, parent: Snapshot | None, withdrawn: Sequence[Snapshot] = ()) -> list[Correction]:
    """What this run obeys. A given file replaces the parent's lines, but a takedown ends only by `restore`.

    Not even a rollback ends it: the takedowns of `withdrawn` snapshots hold too.
    """
    stored = read_corrections(parent.corrections) if parent and parent.corrections.is_file() else []
    stored += [line for one in withdrawn for line in read_corrections(one.corrections) if line.action == "remove"]
    inherited = {old.meaning: replace(old, new=False) for old in stored}
    if given is None:
        return list(inherited.values())
    stated = {one.meaning: replace(one, new=one.meaning not in inherited) for one in read_corrections(given)}
    for (action, subjects), one in stated.items():
        if action == "restore" and inherited.pop(("remove", subjects), None) is None:
            note(f"  {one.where}: nothing to restore, since {one.kind} {one.left} is not removed")
    unstated = [old for meaning, old in inherited.items() if meaning not in stated]
    takedowns = [old for old in unstated if old.action == "remove"]
    if dropped := len(unstated) - len(takedowns):
        note(f"  {given} drops {dropped} of the earlier `same` and `different` lines")
    corrections = [one for one in stated.values() if one.action != "restore"] + takedowns
    _refuse_contradictions(corrections)
    removed = _removed(corrections)
    # What is removed is already apart from everything, and the linker would not find it.
    return [one for one in corrections if one.action != "different" or not _takedown_against(one, removed)]


def write_corrections(path: Location, corrections: Iterable[Correction]) -> None:
    text = io.StringIO()
    rows = [(one.action, one.kind, one.left, one.right) for one in corrections]
    csv.writer(text, lineterminator="\n").writerows([HEADER, *rows])
    replace_text(path, text.getvalue())


def _rows(path: Location) -> Iterator[tuple[int, list[str]]]:
    """The line and the four cells of each row below the header."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: cannot read the corrections: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as CSV UTF-8") from None
    line, delimiter, names = _header(path, lines)
    header_line = line
    reader = csv.reader((f"{text}\n" for text in lines[line:]), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            first, line = line + 1, header_line + reader.line_num
            cells = [" ".join(cell.split()) for cell in row]
            if any(re.search(rf"\n.*\b({'|'.join(FORMS)})\b.*\w:\S", cell, re.IGNORECASE) for cell in row):
                raise InputError(f"{path}, line {first}: a quotation mark is not closed")
            named = dict(zip(names, cells, strict=False))
            if not any(cells) or set(HEADER) <= {cell.lower() for cell in cells}:
                continue
            if cells[0].startswith("#"):
                if named.get("action", "").lower() in ACTIONS:
                    raise InputError(
                        f"{path}, line {first}: a comment or a correction? Drop the `#`, or put one before the action"
                    )
                continue
            if any(cells[len(names) :]):
                raise InputError(
                    f"{path}, line {first}: a cell has no heading; quote any text with {delimiter!r} in it"
                )
            if any(wanted := [named.get(name, "") for name in HEADER]):
                yield first, wanted
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: {error}") from None


def _header(path: Location, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line, its delimiter and its names. Only a title may stand above it."""
    for line, text in enumerate(lines, 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([text[:LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if set(HEADER) <= set(names):
                if any(names.count(name) > 1 for name in HEADER):
                    raise InputError(f"{path}, line {line}: the header needs each of {', '.join(HEADER)} once")
                while not names[-1]:
                    names.pop()
                return line, delimiter, names
            if set(names) & set(ACTIONS) and set(names) & set(FORMS) and not text.startswith("#"):
                raise InputError(f"{path}, line {line}: the header {','.join(HEADER)} must come before this line")
    raise InputError(f"{path}, line 1: no header {','.join(HEADER)}; the file must be CSV in UTF-8")


def _parse(action: str, kind: str, left: str, right: str) -> tuple[str, str, Side, Side | None]:
    action, kind = action.lower(), kind.lower()
    if action not in ACTIONS:
        raise ValueError(f"the action is {action!r}, and must be one of {', '.join(ACTIONS)}")
    if kind not in FORMS:
        raise ValueError(f"the kind is {kind!r}, and must be one of {', '.join(FORMS)}")
    if action not in PAIR_ACTIONS:
        if right:
            raise ValueError(f"`{action}` takes one side: leave `right` empty, and give {right!r} its own line")
        return action, kind, _side("left", left, kind), None
    return action, kind, _side("left", left, kind), _side("right", right, kind)


def _side(column: str, cell: str, kind: str) -> Side:
    wrong = ValueError(f"`{column}` is {repr(cell) if cell else 'empty'}, and for this kind it must be {FORMS[kind]}")
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9_-]*) ?: ?(.+)", cell)
    if not parts or parts[2].startswith("//"):
        raise wrong
    source, rest = parts[1].lower(), parts[2]
    if source == "text":
        if kind not in ("venue", "affiliation") or not fold(rest):
            raise wrong
        return Side(text=rest)
    if "#" not in rest or rest.endswith(";2-#"):  # The check character of a SICI DOI.
        return Side(source, rest)
    mention = re.fullmatch(r"([^#]+?(?:;2-#)?) ?# ?([0-9]{1,5})", rest)
    if not mention or kind != "author":
        raise wrong
    if not 1 <= int(mention[2]) <= LAST_POSITION:
        raise ValueError(f"`{column}` is {cell!r}, and positions run from 1 to {LAST_POSITION}")
    return Side(source, mention[1], int(mention[2]))


def _removed(corrections: Sequence[Correction]) -> dict[Subject, Correction]:
    return {one.subjects[0]: one for one in corrections if one.action == "remove"}


def _takedown_against(one: Correction, removed: dict[Subject, Correction]) -> Correction | None:
    """The takedown of one of its sides, or of the record in which a side is a mention."""
    records = [("paper", replace(side, position=None)) for _, side in one.subjects if side.position]
    return next((removed[subject] for subject in one.subjects + records if subject in removed), None)


def _refuse_contradictions(corrections: Sequence[Correction]) -> None:
    removed = _removed(corrections)
    joins: dict[Subject, list[tuple[Subject, Correction]]] = defaultdict(list)
    for one in corrections:
        if one.action in PAIR_ACTIONS and len(set(one.subjects)) == 1:
            raise InputError(f"{one.where}: both sides are {one.left}")
        if one.action == "restore" and (takedown := removed.get(one.subjects[0])):
            raise InputError(f"{one.where}: restores {one.left}, which line {takedown.line} removes; keep one of them")
        if one.action == "same":
            if takedown := _takedown_against(one, removed):
                raise InputError(f"{one.where}: `same` names {takedown.left}, which is removed by {takedown.where}")
            left, right = one.subjects
            joins[left].append((right, one))
            joins[right].append((left, one))
    roots: dict[Subject, Subject] = {}
    for subject in joins:
        if subject not in roots:
            roots |= dict.fromkeys(_reach(subject, joins), subject)
    for one in corrections:
        if one.action == "different" and len({roots.get(subject, subject) for subject in one.subjects}) == 1:
            at, steps, lines = one.subjects[1], _reach(one.subjects[0], joins), []
            while step := steps[at]:
                at = step[0]
                lines.append(step[1].line)
            chain = f"line {lines[0]} makes" if len(lines) == 1 else f"lines {', '.join(map(str, sorted(lines)))} make"
            raise InputError(f"{one.where}: {one.left} and {one.right} are different, but {chain} them the same")


def _reach(
    start: Subject, joins: dict[Subject, list[tuple[Subject, Correction]]]
) -> dict[Subject, tuple[Subject, Correction] | None]:
    """All that `same` lines join to `start`, each with the last step of a shortest way there."""
    steps: dict[Subject, tuple[Subject, Correction] | None] = {start: None}
    queue = deque([start])
    while queue:
        subject = queue.popleft()
        for other, correction in joins[subject]:
            if other not in steps:
                steps[other] = subject, correction
                queue.append(other)
    return steps
