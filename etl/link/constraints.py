"""Turn corrections into constraints: a `same` line is a must-link, and a `different` line a cannot-link.

A must-link becomes a link with `MUST_LINK_SCORE`, which overrides every veto. A cannot-link becomes a mark on the items
of both sides, with one label for the line and a different value for each side.

Here `named` has a row for each item that a side of a line names: the item's `id`, the `member` name that matched, the
line's `action`, its `number` in the list and its `line` in the file, and the `side`, which is `left` or `right`.
"""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.lines import PAIR_ACTIONS, Correction, Side, problem_at, raise_problems
from oag.etl.link.linker import MUST_LINK_SCORE
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint, read_parquet, write_parquet
from oag.graph.spark.schemas import to_frame
from oag.progress import info

CANNOT_LINK_LABEL = "of the corrections|"
"""The text that identifies the mark of a `different` line, whose whole label is like `line 3 of the corrections|0`."""


def member_name(side: Side) -> str:
    """Return the name under which the linker finds one side of a correction: `mag:1234`, or `text:` and folded text."""
    return str(side) if side.text is None else f"text:{fold(side.text)}"


def link_groups(rows: DataFrame, group: str, score: float) -> DataFrame:
    """Return links, as `LINK`, that join all rows with the same `group`: one from each `id` to the group's lowest."""
    lowest = rows.groupBy(group).agg(F.min("id").alias("right"))
    return rows.join(lowest, group).selectExpr(
        "id AS left", "right", f"double({score}) AS score", "string(NULL) AS veto"
    )


def apply_constraints(
    items: DataFrame, corrections: Sequence[Correction], scratch: Location
) -> tuple[DataFrame, DataFrame | None]:
    """Turn corrections into constraints. Return the items, and the must-links of the `same` lines or None.

    Each `different` line adds to its items' `marks` a label with one value for each side, which keeps them apart.
    """
    lines = [line for line in corrections if line.action in PAIR_ACTIONS]
    if not lines:
        return items, None
    items = checkpoint(items, scratch / "uncorrected")
    sides = [
        {"member": member_name(side), "number": number, "action": line.action, "side": side_name, "line": line.line}
        for number, line in enumerate(lines)
        for side_name, side in (("left", line.left), ("right", line.right))
        if side is not None
    ]
    members = items.select("id", F.explode("members").alias("member"))
    named = members.join(to_frame(items.sparkSession, pa.Table.from_pylist(sides)), "member")
    named = write_parquet(named, scratch / "named")
    _check_sides(lines, named)

    mark = f"named_struct('label', concat('line ', line, ' {CANNOT_LINK_LABEL}', number), 'value', side)"
    marks = named.where("action = 'different'").groupBy("id").agg(F.expr(f"sort_array(collect_set({mark})) AS added"))
    all_marks = F.expr("flatten(array_compact(array(marks, added)))")
    marked = items.join(marks, "id", "left").withColumn("marks", all_marks).select(items.columns)
    return marked, link_groups(named.where("action = 'same'"), "number", MUST_LINK_SCORE)


def check_cannot_links(corrections: Sequence[Correction], clustered: DataFrame, scratch: Location) -> None:
    """Check after clustering that `same` lines have not joined the two sides of a `different` line.

    That can happen when the lines name the same items in different ways. `scratch` is that of `apply_constraints`.
    """
    lines = [line for line in corrections if line.action in PAIR_ACTIONS]
    if len({line.action for line in lines}) < 2:
        return
    named = read_parquet(clustered.sparkSession, scratch / "named").join(clustered.select("id", "cluster"), "id")
    message = "{0.left} and {0.right} are different, but `same` lines join them under other names"
    problems = {number: message.format(lines[number]) for number in _violated_lines(named, "cluster")}
    _report(lines, problems, strict=any(line.new for line in lines))


def _violated_lines(named: DataFrame, column: str) -> list[int]:
    """Return the indexes of the `different` corrections whose two sides have the same `column`: `id` or `cluster`."""
    groups = named.where("action = 'different'").groupBy("number", column).agg(F.count_distinct("side").alias("sides"))
    return sorted(row.number for row in groups.where("sides > 1").select("number").distinct().collect())


def _check_sides(lines: Sequence[Correction], named: DataFrame) -> None:
    """Report the corrections that name nothing in the data, and the `different` ones that name one item twice."""
    members = {row.member for row in named.select("member").distinct().collect()}
    problems = {
        number: f"no {line.kind} matches {side}"
        for number, line in enumerate(lines)
        for side in (line.right, line.left)
        if side is not None and member_name(side) not in members
    }
    for number in _violated_lines(named, "id"):
        line = lines[number]
        problems[number] = f"{line.left} and {line.right} cannot be separated: they are two names for the same entry"
    _report(lines, problems)


def _report(lines: Sequence[Correction], problems: dict[int, str], strict: bool = False) -> None:
    """Raise an error for the problems in new lines or, if `strict`, in any line. Otherwise only print them.

    A line that the parent snapshot already applied is forgiven, because its records may have left the dumps since.
    """
    raise_problems(problem_at(lines[number], text) for number, text in problems.items() if lines[number].new or strict)
    for number, text in sorted(problems.items()):
        if not lines[number].is_derived:
            info(f"  `{lines[number]}` has no effect: {text}")
