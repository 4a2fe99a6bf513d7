"""Turn corrections into constraints: a `same` line is a must-link, and a `different` line a cannot-link.

A must-link becomes a link with `MUST_LINK_SCORE`, which overrides every veto. A cannot-link becomes a mark on the items
of both sides, with one label for the line and a different value for each side. A `split` line is a cannot-link that
also links the items within each side, with `SPLIT_SCORE`.

Here `named` has a row for each item that a side of a line names: the item's `id`, the `member` name that matched, the
line's `action`, its `number` among the lines as they were given and its `line` in the file, and the `side`, which is
`left` or `right`. The pairs into which a line was expanded have that line's number.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.items import member_name
from oag.etl.corrections.lines import Correction, problem_at, raise_problems
from oag.etl.corrections.splits import Named, released_items
from oag.etl.link.linker import MUST_LINK_SCORE, SPLIT_SCORE
from oag.etl.link.rows import Row
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import NAME_LINKED_KINDS
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark.files import checkpoint, read_parquet, write_parquet
from oag.graph.spark.schemas import to_frame
from oag.progress import info

CANNOT_LINK_LABEL = "of the corrections|"
"""The text that identifies the mark of a `different` line, whose whole label is like `line 3 of the corrections|0`."""
SPLIT_OFF = "split off"
"""The value of the mark on the part that a `split` line takes out of its entity."""
_RELEASED = pa.schema([("id", LONG), ("number", LONG), ("side", TEXT), ("is_dropped", pa.bool_())])


def link_groups(rows: DataFrame, group: str, score: float, centre: str = "min(id)") -> DataFrame:
    """Return links, as `LINK`, that join all rows with the same `group`: one from each `id` to the group's `centre`."""
    centres = rows.groupBy(group).agg(F.expr(centre).alias("right"))
    return rows.join(centres, group).selectExpr(
        "id AS left", "right", f"double({score}) AS score", "string(NULL) AS veto"
    )


def apply_constraints(
    items: DataFrame, corrections: Sequence[Correction], scratch: Location
) -> tuple[DataFrame, DataFrame | None]:
    """Turn corrections into constraints. Return the items, and the links of the `same` and `split` lines or None.

    Each `different` or `split` line adds to its items' `marks` a label with one value for each side, which keeps them
    apart.
    """
    if not (lines := _given_lines(corrections)):
        return items, None
    items = checkpoint(items, scratch / "uncorrected")
    members = items.select("id", F.posexplode("members").alias("index", "member"))
    sides = to_frame(items.sparkSession, pa.Table.from_pylist(list(_side_rows(corrections, lines))))
    named = members.join(sides, "member").where("index = 0 OR NOT by_first_name")
    # An item that both of two groups now have, as when two papers have merged, would cancel the whole cannot-link.
    is_on_both = F.expr("min(side) OVER (PARTITION BY number, id) != max(side) OVER (PARTITION BY number, id)")
    named = named.withColumn("is_on_both", is_on_both).where("action = 'same' OR NOT (is_on_both AND is_expanded)")
    named = write_parquet(_without_released(lines, named, scratch), scratch / "named")
    _check_sides(lines, named)

    reason = "IF(is_decided, 'a curator kept them apart|', concat('line ', line, ' '))"
    label = f"concat({reason}, '{CANNOT_LINK_LABEL}', number)"
    mark = f"named_struct('label', {label}, 'value', IF(action = 'split' AND side = 'right', '{SPLIT_OFF}', side))"
    marks = named.where("action != 'same'").groupBy("id").agg(F.expr(f"sort_array(collect_set({mark})) AS added"))
    all_marks = F.expr("flatten(array_compact(array(marks, added)))")
    marked = items.join(marks, "id", "left").withColumn("marks", all_marks).select(items.columns)
    links = link_groups(named.where("action = 'same'"), "number", MUST_LINK_SCORE)
    if any(line.action == "split" for line in lines):
        parts = named.where("action = 'split' AND is_linked").selectExpr("id", "concat(side, number) AS part")
        links = links.unionByName(link_groups(parts, "part", SPLIT_SCORE))
    return marked, links


def _given_lines(corrections: Sequence[Correction]) -> list[Correction]:
    """Return the pairs as they were given, before any was expanded."""
    return list({id(line.origin or line): line.origin or line for line in corrections if line.right}.values())


def _side_rows(corrections: Sequence[Correction], lines: Sequence[Correction]) -> Iterator[Row]:
    """Yield a row for each distinct `member` name on each side of each of the given `lines`."""
    numbers, seen = {id(line): number for number, line in enumerate(lines)}, set()
    for pair in (pair for pair in corrections if pair.right):
        line = pair.origin or pair
        given, number = dict(zip(("left", "right"), line.sides, strict=True)), numbers[id(line)]
        for name, side in zip(given, pair.sides[:: -1 if line.action == "split" else 1], strict=True):
            if (number, name, side) not in seen:
                seen.add((number, name, side))
                yield {
                    "member": member_name(side),
                    "number": number,
                    "action": line.action,
                    "side": name,
                    "line": line.line,
                    "is_decided": bool(line.decision),
                    "is_expanded": bool(pair.origin),
                    "by_first_name": line.kind in NAME_LINKED_KINDS and line.is_group(given[name]),
                }


def _without_released(lines: Sequence[Correction], named: DataFrame, scratch: Location) -> DataFrame:
    """Drop the rows that a later `split` line cancels, and add `is_linked`, which is false if only the mark remains."""
    if not any(line.action == "split" for line in lines):
        return named.withColumn("is_linked", F.lit(True))
    named = checkpoint(named, scratch / "named_before_splits")
    split_off = named.join(named.where("action = 'split' AND side = 'right'").select("id"), "id", "left_semi")
    unlinked, dropped = released_items(lines, (Named(*row) for row in split_off.select(*Named._fields).collect()))
    rows = pa.Table.from_pylist([row._asdict() | {"is_dropped": row in dropped} for row in unlinked], _RELEASED)
    flagged = named.join(to_frame(named.sparkSession, rows), list(Named._fields), "left")
    return flagged.where("is_dropped IS NOT true").withColumn("is_linked", F.expr("is_dropped IS NULL"))


def check_cannot_links(corrections: Sequence[Correction], clustered: DataFrame, scratch: Location) -> None:
    """Check after clustering that `same` lines have not joined the two sides of a `different` or `split` line.

    That can happen when the lines name the same items in different ways. It stops the build only if the file has new
    lines and no curator's decision is involved. `scratch` is that of `apply_constraints`.
    """
    lines = _given_lines(corrections)
    if len({line.action == "same" for line in lines}) < 2:
        return
    named = read_parquet(clustered.sparkSession, scratch / "named").join(clustered.select("id", "cluster"), "id")
    message = "{0.left} and {0.right} are different, but `same` lines join them under other names"
    problems = {number: message.format(lines[number]) for number in _violated_lines(named, "cluster")}
    if problems and any(line.new and not line.decision for line in lines):
        undecided = named.join(named.where("is_decided").select("cluster"), "cluster", "left_anti")
        raise_problems(problem_at(lines[number], problems[number]) for number in _violated_lines(undecided, "cluster"))
    _print_problems(lines, problems)


def _violated_lines(named: DataFrame, column: str) -> list[int]:
    """Return the numbers of the cannot-links whose two sides have the same `column`: `id` or `cluster`."""
    groups = named.where("action != 'same'").groupBy("number", column).agg(F.count_distinct("side").alias("sides"))
    return sorted(row.number for row in groups.where("sides > 1").select("number").distinct().collect())


def _check_sides(lines: Sequence[Correction], named: DataFrame) -> None:
    """Report the corrections that name nothing in the data, and the `different` ones that name one item twice.

    Only a new line of the file stops the build. The records of another line may have left the dumps since it was given.
    """
    members = {row.member for row in named.where("NOT is_expanded").select("member").distinct().collect()}
    problems = {
        number: f"no {line.kind} matches {side}"
        for number, line in enumerate(lines)
        if all(side.id is None for side in line.sides)
        for side in reversed(line.sides)
        if member_name(side) not in members
    }
    for number in _violated_lines(named, "id"):
        line = lines[number]
        problems[number] = f"{line.left} and {line.right} cannot be separated: they are two names for the same entry"
    mistakes = (number for number in problems if lines[number].new and not lines[number].decision)
    raise_problems(problem_at(lines[number], problems[number]) for number in mistakes)
    _print_problems(lines, problems)


def _print_problems(lines: Sequence[Correction], problems: dict[int, str]) -> None:
    for number, text in sorted(problems.items()):
        info(f"  `{lines[number]}` has no effect: {text}")
