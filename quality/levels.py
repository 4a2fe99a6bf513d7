"""The `Gate` type, and the reference levels that keep small monthly losses from adding up unnoticed.

A gate's *reference level* is the highest value that it has had since an operator last accepted its failure. A snapshot
does not store the level itself. It stores the share of the level that it *retained*, and the next build divides the
parent's count by that share. Unlike a count, a share stays valid when takedowns or other sources change what is
counted.

For example, a source falls from 1,000 records to 985, and so retains 0.985. The next build compares its count with
985 / 0.985 = 1,000, and with a limit of 2% it refuses a further fall to 970.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from oag.graph.lake.layout import Json

TOLERATED_ROWS = 10
"""A change of this many rows fails no gate, unless those rows are most of the graph."""


@dataclass(frozen=True)
class Gate:
    """A named number, and the bounds within which it must lie for the snapshot to be published."""

    name: str
    claim: str
    """The bounds in words. It completes the sentence "Expected that ..."."""
    value: float
    minimum: float | None = None
    maximum: float | None = None
    level: float | None = None
    """The reference level, if the gate has one."""
    samples: Sequence[Json] = ()
    """Rows that explain a failure, if the query for the value found them too."""

    @property
    def is_too_low(self) -> bool:
        return self.value < (self.minimum or 0)


def minimum_after_loss(level: float, max_loss: float, tolerated: float = TOLERATED_ROWS) -> int:
    """Return what is left of `level` after losing the share `max_loss` or `tolerated` rows, whichever is more."""
    return max(0, ceil(round(level - max(max_loss * level, tolerated), 6)))


def level_gate(
    name: str,
    claim: str,
    value: int,
    before: float,
    retained: Mapping[str, float],
    max_loss: float,
    tolerated: float = TOLERATED_ROWS,
) -> Gate:
    """Return a gate that fails if `value` is too far below its *reference level*, the highest count it has had.

    `before` is the parent's count, minus any rows that are allowed to go. `claim` is a format string with the fields
    `minimum` and `level`.
    """
    before = max(0, before)
    level = before / retained.get(name, 1)
    if before < minimum_after_loss(level, max_loss, tolerated):
        level = before  # The parent passed under a looser limit, which resets the level.
    minimum = minimum_after_loss(level, max_loss, tolerated)
    return Gate(name, claim.format(minimum=f"{minimum:,}", level=f"{level:,.0f}"), value, minimum, level=level)


def with_monthly_limit(gate: Gate, monthly: Gate) -> Gate:
    """Choose which of two limits on one count to report: `gate`, unless only the month-on-month limit fails."""
    return monthly if monthly.is_too_low and not gate.is_too_low else gate


def retained_shares(gates: Iterable[Gate], accepted: Collection[str]) -> dict[str, float]:
    """Return value / level for each gate that is below its highest earlier value (`level`), for the next build.

    An `accepted` gate is left out, which resets its level.
    """
    return {
        gate.name: gate.value / gate.level
        for gate in gates
        if gate.level and 0 < gate.value < gate.level and gate.name not in accepted
    }
