"""Corrections that contradict each other."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from oag.etl.corrections.lines import Correction, Problem, Subject, problem

Joins = dict[Subject, list[tuple[Subject, Correction]]]


def contradictions(corrections: Sequence[Correction]) -> Iterator[Problem]:
    drops = [line for line in corrections if line.action == "drop"]
    joins: Joins = defaultdict(list)
    for line in corrections:
        if line.right and len(set(line.subjects)) == 1:
            yield problem(line, f"both sides are {line.left}")
        elif line.action == "same":
            left, right = line.subjects
            joins[left].append((right, line))
            joins[right].append((left, line))
            for drop in drops if line.new else ():
                if any(drop.covers(line.kind, side) for side in line.sides):
                    yield problem(line, f"`same` names {drop.left}, which is dropped by {_lines([drop])}")
    roots: dict[Subject, Subject] = {}
    for subject in joins:
        if subject not in roots:
            roots |= dict.fromkeys(_reach(subject, joins), subject)
    for line in corrections:
        if line.action == "different" and len(set(line.subjects)) == 2:
            left, right = line.subjects
            if roots.get(left, left) == roots.get(right, right):
                yield _joined_anyway(line, _chain(left, right, joins))


def _joined_anyway(line: Correction, chain: list[Correction]) -> Problem:
    """The problem is reported at a new line, since that is the one that the user can edit."""
    earlier = " (an earlier line)" * (not line.new)
    verb = "makes" if len(chain) == 1 else "make"
    text = f"{line.left} and {line.right} are different{earlier}, but {_lines(chain)} {verb} them the same"
    advice = ": `revoke` an earlier line" * any(not one.new for one in (line, *chain))
    return problem(next((one for one in (line, *chain) if one.new), line), text + advice)


def _lines(lines: Sequence[Correction]) -> str:
    numbers = sorted(line.line for line in lines if line.new)
    parts = [f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"] * bool(numbers)
    return " and ".join([*parts, *(f"the earlier `{line}`" for line in lines if not line.new)])


def _chain(start: Subject, end: Subject, joins: Joins) -> list[Correction]:
    steps, lines = _reach(start, joins), []
    while step := steps[end]:
        end = step[0]
        lines.append(step[1])
    return lines


def _reach(start: Subject, joins: Joins) -> dict[Subject, tuple[Subject, Correction] | None]:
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
