"""Turn a user's `same` and `different` lines into links that must be made and marks that must stay apart."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from etl.corrections import PAIR_ACTIONS, Correction, Side
from etl.link.linker import FORCED
from etl.link.text import fold
from graph.errors import InputError
from graph.locations import Location
from graph.progress import note
from graph.spark import keep, pattern

PARTED = "of the corrections|"
"""In the label of the mark that a `different` line gives to both of its sides."""


def member_name(side: Side) -> str:
    """A side as items list it among their `members`. Printed strings match whatever their case and accents."""
    return str(side) if side.text is None else f"text:{fold(side.text)}"


def obey(items: DataFrame, corrections: Sequence[Correction], scratch: Location) -> tuple[DataFrame, DataFrame | None]:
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
    wanted = F.broadcast(items.sparkSession.createDataFrame(pa.Table.from_pylist(sides)))
    named = keep(items.select("id", F.explode("members").alias("member")).join(wanted, "member"), scratch / "named")
    _check(lines, named)

    mark = F.struct(
        F.format_string(f"line %d {PARTED}%d", "line", "number").alias("label"), F.col("side").alias("value")
    )
    marks = (
        named.where(F.col("action") == "different").groupBy("id").agg(F.sort_array(F.collect_set(mark)).alias("more"))
    )
    marked = items.join(marks, "id", "left").withColumn("marks", F.flatten(F.array_compact(F.array("marks", "more"))))
    forced = named.where(F.col("action") == "same").select(
        F.col("id").alias("left"),
        F.min("id").over(Window.partitionBy("number")).alias("right"),
        F.lit(FORCED).alias("score"),
        F.lit(None).cast("string").alias("veto"),
    )
    return marked.drop("more"), forced


def check_parted(corrections: Sequence[Correction], resolved: DataFrame, scratch: Location) -> None:
    """After `obey` and clustering: `same` lines may have joined, under other names, what a `different` line parts."""
    lines = _pairs(corrections)
    if len({line.action for line in lines}) < 2:
        return
    named = resolved.sparkSession.read.parquet(pattern(scratch / "named")).where(F.col("action") == "different")
    sides = named.join(resolved, "id").groupBy("number", "cluster").agg(F.count_distinct("side").alias("n"))
    joined = [row.number for row in sides.where(F.col("n") > 1).select("number").distinct().collect()]
    why = "{0.left} and {0.right} are different, but `same` lines join them under other names"
    _refuse(lines, {number: why.format(lines[number]) for number in joined}, any(line.new for line in lines))


def _pairs(corrections: Sequence[Correction]) -> list[Correction]:
    return [line for line in corrections if line.action in PAIR_ACTIONS]


def _check(lines: Sequence[Correction], named: DataFrame) -> None:
    """Refuse a new line that names nothing, or that parts what is one. An old line may outlive its records."""
    found = {row.member for row in named.select("member").distinct().collect()}
    problems = {
        number: f"no {line.kind} is called {side}"
        for number, line in enumerate(lines)
        for side in (line.right, line.left)
        if side is not None and member_name(side) not in found
    }
    both = named.where(F.col("action") == "different").groupBy("number", "id").agg(F.count_distinct("side").alias("n"))
    for row in both.where(F.col("n") > 1).select("number").distinct().collect():
        line = lines[row.number]
        problems[row.number] = f"{line.left} and {line.right} cannot be parted: they stand for the very same entry"
    _refuse(lines, problems)


def _refuse(lines: Sequence[Correction], problems: dict[int, str], even_old: bool = False) -> None:
    for number, problem in sorted(problems.items()):
        message = f"corrections, line {lines[number].line}: {problem}"
        if lines[number].new or even_old:
            raise InputError(message)
        note(f"  {message}")
