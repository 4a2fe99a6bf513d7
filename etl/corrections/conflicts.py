"""Find corrections that contradict each other."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from oag.etl.corrections.lines import Correction, Problem, Subject, problem_at

SameGraph = dict[Subject, list[tuple[Subject, Correction]]]
"""For each subject, the subjects that a `same` line joins it to, each with that line."""


def contradictions(corrections: Sequence[Correction]) -> Iterator[Problem]:
    """Yield a problem for each line that cannot be applied together with the others.

    That is a pair whose sides are equal, a new `same` line that names something dropped, or a `different` line whose
    sides a chain of `same` lines joins.
    """
    drops = [line for line in corrections if line.action == "drop"]
    graph: SameGraph = defaultdict(list)
    for line in corrections:
        if line.right and len(set(line.subjects)) == 1:
            yield problem_at(line, f"both sides are {line.left}")
        elif line.action == "same":
            left, right = line.subjects
            graph[left].append((right, line))
            graph[right].append((left, line))
            for drop in drops if line.new else ():
                if any(drop.covers(line.kind, side) for side in line.sides):
                    yield problem_at(line, f"`same` names {drop.left}, which is dropped by {_describe_lines([drop])}")
    # Label each connected component of `same` lines by one of its subjects.
    roots: dict[Subject, Subject] = {}
    for subject in graph:
        if subject not in roots:
            roots |= dict.fromkeys(_breadth_first(subject, graph), subject)
    for line in corrections:
        if line.action == "different" and len(set(line.subjects)) == 2:
            left, right = line.subjects
            if roots.get(left, left) == roots.get(right, right):
                yield _chain_problem(line, _shortest_chain(left, right, graph))


def _chain_problem(line: Correction, chain: list[Correction]) -> Problem:
    """Describe a `different` line that a chain contradicts. It is reported at a new line, which the user can edit."""
    earlier = " (an earlier line)" * (not line.new)
    verb = "makes" if len(chain) == 1 else "make"
    text = f"{line.left} and {line.right} are different{earlier}, but {_describe_lines(chain)} {verb} them the same"
    advice = ": `revoke` an earlier line" * any(not other.new for other in (line, *chain))
    return problem_at(next((other for other in (line, *chain) if other.new), line), text + advice)


def _describe_lines(lines: Sequence[Correction]) -> str:
    """Name new lines by their numbers, and quote earlier lines in full."""
    numbers = sorted(line.line for line in lines if line.new)
    parts = [f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"] * bool(numbers)
    return " and ".join([*parts, *(f"the earlier `{line}`" for line in lines if not line.new)])


def _shortest_chain(start: Subject, end: Subject, graph: SameGraph) -> list[Correction]:
    """Return the fewest `same` lines that join two subjects."""
    steps, lines = _breadth_first(start, graph), []
    while step := steps[end]:
        end, line = step
        lines.append(line)
    return lines


def _breadth_first(start: Subject, graph: SameGraph) -> dict[Subject, tuple[Subject, Correction] | None]:
    """Map each subject that `start` is joined to, to the subject and the line through which it was reached."""
    steps: dict[Subject, tuple[Subject, Correction] | None] = {start: None}
    queue = deque([start])
    while queue:
        subject = queue.popleft()
        for other, correction in graph[subject]:
            if other not in steps:
                steps[other] = subject, correction
                queue.append(other)
    return steps
