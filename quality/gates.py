"""The gates that compare a snapshot with its parent. docs/concepts/gates.md describes each one.

They apply to the sources that the parent had. Only the loss gates judge rows that are gone. The other gates allow for
any fall that those rows could have caused, so that one fault fails one kind of gate.
"""

from collections.abc import Iterator
from math import floor

from oag.graph.lake.layout import Json
from oag.graph.schema.entities import LINKED_KINDS, SIZE_LIMITED_KINDS, TABLE_OF
from oag.quality.builds import Change
from oag.quality.comparison import REGISTRY_COLUMNS, Fill, expected_fill
from oag.quality.levels import TOLERATED_ROWS, Gate, level_gate, minimum_after_loss, with_monthly_limit
from oag.quality.losses import loss_gates
from oag.quality.settings import CheckSettings

AUDIT_METRICS = ("precision", "recall")
NEW_ROWS_FILL = 0.5
"""New records are often sparser than old ones, so they are expected to reach only this share of the old fill rate."""
NEW_ROWS_MARGIN = 2
"""That expectation is an estimate, so a count with new records may miss it by this many times `max_fill_fall`."""


def comparison_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield every gate that compares the snapshot with its parent."""
    yield from loss_gates(change, settings)
    for make_gates in (_source_fill_gates, _merged_fill_gates, _link_gates):
        yield from (gate for gate in make_gates(change, settings) if gate.minimum)  # A minimum of 0 cannot fail.
    yield from _audit_gates(change, settings)
    yield from _id_gates(change, settings)
    yield from _cluster_gates(change, settings)


def _source_fill_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield the gates `fill.COLUMN.SOURCE`, which fail if too few of a source's records still have the column.

    They count in the parsed records, where no other source can hide a gap.
    """
    for source in change.common_sources:
        old, new = change.old.sources[source].get("fill"), change.new.sources[source].get("fill")
        if not old or not new or change.is_only_purged(source):
            continue
        growth = new["rows"] - old["rows"]
        for column, before in old["filled"].items():
            now, expected = new["filled"][column], expected_fill(before, old["rows"], max(0, growth))
            fill = Fill(before=before - max(0, -growth), expected=expected, kept=now, now=now)
            yield _fill_gate(f"fill.{column}.{source}", f"{source} records have {column}", fill, change, settings)


def _merged_fill_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield the gates `fill.COLUMN`, which fail if too few of the merged papers still have a value in the column."""
    before, now = change.old.organizations or 0, change.new.organizations or 0
    has_lost_registry = now < minimum_after_loss(before, settings.max_loss, tolerated=0)
    # Release 8b17508 guessed countries, and a lost registry already fails `loss.organizations`.
    skipped = REGISTRY_COLUMNS if change.is_upgrade or has_lost_registry else ()
    for column, fill in change.rows.fill.items():
        if column not in skipped:
            yield _fill_gate(f"fill.{column}", f"papers of the earlier sources have {column}", fill, change, settings)


def _fill_gate(name: str, counted: str, fill: Fill, change: Change, settings: CheckSettings) -> Gate:
    """Return a gate that fails if old rows lost too many values of a column, or if new rows have too few.

    Losses are measured from the highest earlier count, and the new rows against the parent's rate. `counted` describes
    the rows in the gate's message, as in "mag records have year".
    """
    claim = f"at least {{minimum}} {counted}, compared with {{level}} before (check.max_fill_fall)"
    gate = level_gate(name, claim, fill.kept, fill.before, change.old.retained, settings.max_fill_fall)
    expected = fill.before + NEW_ROWS_FILL * fill.expected
    minimum = minimum_after_loss(expected, NEW_ROWS_MARGIN * settings.max_fill_fall)
    claim = f"at least {minimum:,} {counted}, of {expected:,.0f} predicted with the new records (check.max_fill_fall)"
    return with_monthly_limit(gate, Gate(name, claim, fill.now, minimum))


def _link_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield the gates `links.SOURCE`, which fail if a source shares too few papers with others, compared with before.

    New records need not link, because the other sources may have stopped publishing.
    """
    for source, (before, now) in sorted(change.rows.links.items()):
        claim = f"{source} shares at least {{minimum}} of {{level}} papers with other sources (check.max_link_fall)"
        yield level_gate(f"links.{source}", claim, now, before, change.old.retained, settings.max_link_fall)


def _audit_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield `audit.precision` and `audit.recall`, which fail if the estimated quality of the paper links has fallen.

    The estimate uses a sample, so a fall counts only if its confidence interval is wholly below the best earlier one.
    """
    old, new = change.old.link["audit"], change.new.comparable_audit

    def minimum(audit: Json, best: Json) -> float:
        """Return the lowest value that passes: any if the intervals overlap, and otherwise one near the best."""
        return 0 if audit["high"] >= best["low"] else round(float(best["value"]) - settings.max_audit_fall, 4)

    for metric in AUDIT_METRICS:
        if old and new and None not in (old[metric]["value"], new[metric]["value"]):
            name, before, now = f"audit.{metric}", old[metric], new[metric]
            best = {key: value / change.old.retained.get(name, 1) for key, value in before.items()}
            if before["value"] < minimum(before, best):
                best = before  # The parent passed under a looser limit, which resets the level.
            claim = f"the audit's {metric} for the earlier sources stays near {best['value']:.4g}"
            yield Gate(name, f"{claim} (check.max_audit_fall)", now["value"], minimum(now, best), level=best["value"])


def _id_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield `ids.records.SOURCE` and `ids.TABLE`, which limit how many ids are replaced."""
    old, new = change.old, change.new
    size_changes = {source: abs(counts["after"] - counts["before"]) for source, counts in change.record_counts.items()}
    turnover = sum(size_changes.values()) / max(1, old.records)

    def id_gate(name: str, counted: str, changed: int, before: int, excusable: int) -> Gate:
        """Return a gate that fails if too many of the parent's ids (`before`) have `changed`.

        The limit rises by the share by which the dumps changed in size, but by no more than `excusable` ids.
        """
        maximum = floor(max(TOLERATED_ROWS, settings.max_id_change * before + min(excusable, turnover * before)))
        claim = f"at most {maximum:,} of {before:,} {counted} (check.max_id_change)"
        return Gate(name, claim, changed, maximum=maximum)

    # Merges in bulk are expected after an upgrade from release 8b17508, and for institutions when a registry is first
    # used. The old ids still resolve.
    has_first_registry = bool(new.organizations and not old.organizations)
    for source in change.common_sources:
        counts = change.record_counts[source]
        renumbered = min(counts["added"], change.lost_records(source))
        changed = (0 if change.is_upgrade else counts["moved"]) + renumbered
        # A change in any source can move a record to another paper. Only its own source's growth excuses renumbering.
        excusable = counts["moved"] + size_changes[source]
        counted = f"{source} records change their id or paper"
        yield id_gate(f"ids.records.{source}", counted, changed, counts["before"], excusable)
    for kind in LINKED_KINDS:
        table, ids = TABLE_OF[kind], new.merge["ids"][kind]
        may_merge = change.is_upgrade or (kind == "affiliation" and has_first_registry)
        # An id that takedowns left without a member is `deleted`, unless a takedown named it.
        emptied = max(0, new.link.get("taken_down", {}).get(table, 0) - ids["removed"])
        # A deleted id counts only if a new one could have replaced it, since its entity may simply have left the dumps.
        replaced = min(max(0, ids["deleted"] - emptied), ids["new"] + ids["regained"])
        changed = (0 if may_merge else ids["merged"]) + replaced
        yield id_gate(f"ids.{table}", f"{kind} ids are replaced", changed, old.merge["rows"][table], changed)


def _cluster_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield the gates `cluster.TABLE.SOURCE`, which detect over-merging.

    Each limits the growth of the most records that one paper, or mentions that one author, has from the source.
    """
    for source in change.common_sources:
        old, new = change.old.sources[source], change.new.sources[source]
        growth = settings.max_cluster_growth * max(1, new["records"] / old["records"])
        for kind in SIZE_LIMITED_KINDS:
            before, now = old[f"largest_{kind.name}"], new[f"largest_{kind.name}"]
            maximum = floor(max(kind.max_cluster_size, growth * before))
            claim = f"no {kind.name} has over {maximum:,} {source} {kind.members}, compared with {before:,} before"
            name = f"cluster.{kind.table.name}.{source}"
            yield Gate(name, f"{claim} (check.max_cluster_growth)", now, maximum=maximum)
