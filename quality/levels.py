"""Gates that hold a count to its highest accepted level, so that small losses cannot add up month after month.

A snapshot stores, for each gate that fell short, the share of the level that it *retained*. The next build divides the
parent's count by that share to get the level back. A share stays valid when takedowns or other sources change what is
counted.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from oag.graph.lake.layout import Json

FEW = 10
"""So few rows are never a mass loss or a burst, unless a loss is of most of the graph."""


@dataclass(frozen=True)
class Gate:
    name: str
    claim: str
    value: float
    least: float | None = None
    most: float | None = None
    level: float | None = None
    """The highest accepted level, if the value is held to one."""
    samples: Sequence[Json] = ()
    """Rows that show why it fails, if they were found along with the value."""


def least_of(level: float, share: float, few: float = FEW) -> int:
    """What is left of a level when this `share` of it is gone, or else a `few` rows."""
    return max(0, ceil(round(level - max(share * level, few), 6)))


def held_to_level(
    name: str, claim: str, value: int, before: float, retained: Mapping[str, float], share: float, few: float = FEW
) -> Gate:
    """`before` is the parent's count, less what is excused. The `claim` has fields for `least` and `level`."""
    before = max(0, before)
    level = before / retained.get(name, 1)
    if before < least_of(level, share, few):  # The parent passed under a looser limit, which accepts its level.
        level = before
    least = least_of(level, share, few)
    return Gate(name, claim.format(least=f"{least:,}", level=f"{level:,.0f}"), value, least, level=level)


def with_monthly_limit(held: Gate, monthly: Gate) -> Gate:
    """Two checks under one name: a count that is `held` to its level, and a limit on this month's change alone."""
    return monthly if held.value >= (held.least or 0) and monthly.value < (monthly.least or 0) else held


def retained_shares(gates: Iterable[Gate], accepted: Collection[str]) -> dict[str, float]:
    """For the next build. A gate whose failure was `accepted` starts again from its present value."""
    return {
        gate.name: gate.value / gate.level
        for gate in gates
        if gate.level and 0 < gate.value < gate.level and gate.name not in accepted
    }
