"""Turn a user's `same` and `different` lines into links that must be made and marks that must stay apart."""

from collections.abc import Sequence

import pyarrow as pa

from oag.etl.corrections.lines import PAIR_ACTIONS, Correction, Side, problem, refuse
from oag.etl.link.linker import FORCED
from oag.etl.normalize.folding import fold
from oag.graph.flows.files import Stored, keep, scan
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import listed
from oag.graph.lake.locations import Location
from oag.progress import note

PARTED = "of the corrections|"
"""In the label of the mark that a `different` line gives to both of its sides."""


def member_name(side: Side) -> str:
    """A side as items list it among their `members`. Printed strings match whatever their case and accents."""
    return str(side) if side.text is None else f"text:{fold(side.text)}"


def obey(items: Flow, corrections: Sequence[Correction], scratch: Location) -> tuple[Flow, Flow | None]:
    """The items with a mark for each `different` line, and the links that the `same` lines force."""
    lines = _pairs(corrections)
    if not lines:
        return items, None
    items = keep(items, scratch / "uncorrected")
    sides = [
        {"member": member_name(side), "number": number, "action": line.action, "side": which, "line": line.line}
        for number, line in enumerate(lines)
        for which, side in (("left", line.left), ("right", line.right))
        if side is not None
    ]
    found = items.select("id", "members").sql(
        "FROM (SELECT id, unnest(members) AS member FROM piece) JOIN sides USING (member)",
        sides=pa.Table.from_pylist(sides),
    )
    named = keep(found, scratch / "named")
    _check(lines, named)

    parted = named.sql(f"""
        SELECT id, 'line ' || line || ' {PARTED}' || number AS label, side AS value FROM piece
        WHERE action = 'different'
    """)
    marks = parted.by("id").map(lambda piece: listed(piece, "id", "more", "label", "value"))
    marked = items.looked_up(marks, "id", outer=True).with_columns(marks="list_concat(marks, more)")
    forced = named.by("number").sql(f"""
        SELECT id AS "left", min(id) OVER (PARTITION BY number) AS "right", {FORCED} AS score, NULL::TEXT AS veto
        FROM piece WHERE action = 'same'
    """)
    return marked.drop("more"), forced


def check_parted(corrections: Sequence[Correction], resolved: Stored, scratch: Location) -> None:
    """After `obey` and clustering: `same` lines may have joined, under other names, what a `different` line parts."""
    lines = _pairs(corrections)
    if len({line.action for line in lines}) < 2:
        return
    named = scan(resolved.spark, None, scratch / "named").joined(resolved.select("id", "cluster"), "id")
    joined = _with_both_sides(named, "cluster")
    why = "{0.left} and {0.right} are different, but `same` lines join them under other names"
    _refuse(lines, {number: why.format(lines[number]) for number in joined}, any(line.new for line in lines))


def _pairs(corrections: Sequence[Correction]) -> list[Correction]:
    return [line for line in corrections if line.action in PAIR_ACTIONS]


def _with_both_sides(named: Flow, holder: str) -> list[int]:
    """The numbers of the `different` lines of which one `holder` has both sides."""
    both = named.by("number").sql(f"""
        SELECT DISTINCT number FROM piece WHERE action = 'different'
        GROUP BY number, {holder} HAVING count(DISTINCT side) > 1
    """)
    return list(both.collect()["number"].to_pylist())


def _check(lines: Sequence[Correction], named: Flow) -> None:
    """Refuse a new line that names nothing, or that parts what is one. An old line may outlive its records."""
    found = set(named.sql("SELECT DISTINCT member FROM piece").collect()["member"].to_pylist())
    problems = {
        number: f"no {line.kind} is called {side}"
        for number, line in enumerate(lines)
        for side in (line.right, line.left)
        if side is not None and member_name(side) not in found
    }
    for number in _with_both_sides(named, "id"):
        line = lines[number]
        problems[number] = f"{line.left} and {line.right} cannot be parted: they stand for the very same entry"
    _refuse(lines, problems)


def _refuse(lines: Sequence[Correction], problems: dict[int, str], even_old: bool = False) -> None:
    refuse(problem(lines[number], text) for number, text in problems.items() if lines[number].new or even_old)
    for number, text in sorted(problems.items()):
        if not lines[number].is_derived:
            note(f"  `{lines[number]}` has no effect: {text}")
