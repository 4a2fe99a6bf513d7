"""Find corrections that contradict each other."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from oag.etl.corrections.lines import Correction, KindAndSide, Problem, covering_lines, problem_at, sides_of

SameGraph = dict[KindAndSide, list[tuple[KindAndSide, Correction]]]
"""For each side, the sides that a `same` line joins it to, each with that line."""


def contradictions(corrections: Sequence[Correction]) -> Iterator[Problem]:
    """Yield a problem for each line that cannot be applied together with the others.

    That is a pair whose sides are equal, a new `same` line that names something dropped, or a `different` line whose
    sides a chain of `same` lines joins.
    """
    new_joins = [line for line in corrections if line.new and line.action == "same"]
    drops = covering_lines(sides_of(new_joins), (line for line in corrections if line.action == "drop"))
    graph: SameGraph = defaultdict(list)
    for line in corrections:
        if line.right and len(set(line.side_keys)) == 1:
            yield problem_at(line, f"both sides are {line.left}")
        elif line.action == "same":
            left, right = line.side_keys
            graph[left].append((right, line))
            graph[right].append((left, line))
            for side in line.sides if line.new else ():
                for drop in drops.get((line.kind, side), ()):
                    yield problem_at(line, f"`same` names {drop.left}, which is dropped by {_describe_lines([drop])}")
    # Label each connected component of `same` lines by one of its sides.
    roots: dict[KindAndSide, KindAndSide] = {}
    for start in graph:
        if start not in roots:
            roots |= dict.fromkeys(_breadth_first(start, graph), start)
    for line in corrections:
        if line.action == "different" and len(set(line.side_keys)) == 2:
            left, right = line.side_keys
            if roots.get(left, left) == roots.get(right, right):
                yield _chain_problem(line, _shortest_chain(left, right, graph))


def _chain_problem(line: Correction, chain: list[Correction]) -> Problem:
    """Describe the conflict between a `different` line and the `chain` of `same` lines that connects its sides.

    The problem is located at a new line if there is one, because the user can edit only those.
    """
    earlier = "" if line.new else " (an earlier line)"
    verb = "makes" if len(chain) == 1 else "make"
    text = f"{line.left} and {line.right} are different{earlier}, but {_describe_lines(chain)} {verb} them the same"
    advice = "" if all(other.new for other in (line, *chain)) else ": `revoke` an earlier line"
    return problem_at(next((other for other in (line, *chain) if other.new), line), text + advice)


def _describe_lines(lines: Sequence[Correction]) -> str:
    """Name new lines by their numbers, and quote earlier lines in full."""
    numbers = sorted(line.line for line in lines if line.new)
    parts = [f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"] if numbers else []
    return " and ".join([*parts, *(f"the earlier `{line}`" for line in lines if not line.new)])


def _shortest_chain(start: KindAndSide, end: KindAndSide, graph: SameGraph) -> list[Correction]:
    """Return the fewest `same` lines that join two sides."""
    steps, lines = _breadth_first(start, graph), []
    while step := steps[end]:
        end, line = step
        lines.append(line)
    return lines


def _breadth_first(start: KindAndSide, graph: SameGraph) -> dict[KindAndSide, tuple[KindAndSide, Correction] | None]:
    """Map each side that is connected to `start` to the previous side on its path, and the line that joins them."""
    steps: dict[KindAndSide, tuple[KindAndSide, Correction] | None] = {start: None}
    queue = deque([start])
    while queue:
        side = queue.popleft()
        for other, correction in graph[side]:
            if other not in steps:
                steps[other] = side, correction
                queue.append(other)
    return steps
