"""The gates between a snapshot and its parent. Each is one named number with a bound.

They judge the sources that the parent had. Rows that are gone are the loss gates' business, and excuse as much of a
fall elsewhere as they could have caused, so that one fault gets one reason.
"""

from collections.abc import Iterator
from math import floor

from oag.graph.lake.layout import Json
from oag.quality.comparison import REGISTRY_COLUMNS, Fill, expected_fill
from oag.quality.levels import FEW, Gate, held_to_level, least_of, with_monthly_limit
from oag.quality.losses import losses
from oag.quality.months import Change
from oag.quality.settings import CheckSettings

GIANT = {"paper": 20, "author": 200}
"""No cluster up to this size is a giant."""
NEW_ROWS_FILL = 0.5
"""New records are often sparser, so they are expected to be only this full, beside the old ones."""
NEW_ROWS_MARGIN = 2
"""That is an estimate, so a count that includes them may fall short by this many times `check.max_fill_fall`."""


def gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    yield from losses(change, settings)
    for gate in (*_source_fills(change, settings), *_merged_fills(change, settings), *_links(change, settings)):
        if gate.least:
            yield gate
    yield from _audits(change, settings)
    yield from _ids(change, settings)
    yield from _clusters(change, settings)


def _source_fills(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    for source in change.common:
        old, new = (one.sources[source].get("fill") for one in (change.old, change.new))
        if not old or not new or change.is_only_purged(source):
            continue
        grown = new["rows"] - old["rows"]
        for column, before in old["filled"].items():
            now, expected = new["filled"][column], expected_fill(before, old["rows"], max(0, grown))
            fill = Fill(before=before - max(0, -grown), expected=expected, kept=now, now=now)
            yield _fill(f"fill.{column}.{source}", f"{source} records have {column}", fill, change, settings)


def _merged_fills(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    listed, now = change.old.organizations or 0, change.new.organizations or 0
    # The first release guessed countries, and a registry that is lost has a gate of its own.
    skipped = REGISTRY_COLUMNS if change.is_upgrade or now < least_of(listed, settings.max_loss, few=0) else ()
    for column, fill in change.rows.fill.items():
        if column not in skipped:
            yield _fill(f"fill.{column}", f"papers of the earlier sources have {column}", fill, change, settings)


def _fill(name: str, what: str, fill: Fill, change: Change, settings: CheckSettings) -> Gate:
    """What new records lack was never there, so it does not add up over months as a loss does."""
    claim = f"at least {{least}} {what}, where {{level}} did (check.max_fill_fall)"
    held = held_to_level(name, claim, fill.kept, fill.before, change.old.retained, settings.max_fill_fall)
    due = fill.before + NEW_ROWS_FILL * fill.expected
    least = least_of(due, NEW_ROWS_MARGIN * settings.max_fill_fall)
    claim = f"at least {least:,} {what}, where {due:,.0f} are expected with the new ones (check.max_fill_fall)"
    return with_monthly_limit(held, Gate(name, claim, fill.now, least))


def _links(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Nothing is expected of new records, since a source that has closed cannot have them."""
    for source, (before, now) in sorted(change.rows.links.items()):
        claim = f"{source} shares at least {{least}} papers with other sources, of {{level}} (check.max_link_fall)"
        yield held_to_level(f"links.{source}", claim, now, before, change.old.retained, settings.max_link_fall)


def _audits(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """The audit is of a sample, so a fall counts only where its interval does not meet that of the best audit."""
    old, new = change.old.link["audit"], change.new.link.get("earlier_audit", change.new.link["audit"])

    def least(audited: Json, best: Json) -> float:
        return 0 if audited["high"] >= best["low"] else round(float(best["value"]) - settings.max_audit_fall, 4)

    for measure in ("precision", "recall"):
        if old and new and None not in (old[measure]["value"], new[measure]["value"]):
            name, before, now = f"audit.{measure}", old[measure], new[measure]
            best = {key: value / change.old.retained.get(name, 1) for key, value in before.items()}
            if before["value"] < least(before, best):  # The parent passed under a looser limit.
                best = before
            claim = f"the audit's {measure} for the earlier sources stays near {best['value']:.4g}"
            yield Gate(name, f"{claim} (check.max_audit_fall)", now["value"], least(now, best), level=best["value"])


def _ids(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    old, new, moves = change.old, change.new, change.moves
    turnover = sum(abs(one["after"] - one["before"]) for one in moves.values()) / max(1, old.records)

    def few(name: str, what: str, changed: int, before: int, excusable: int) -> Gate:
        most = floor(max(FEW, settings.max_id_change * before + min(excusable, turnover * before)))
        return Gate(name, f"at most {most:,} of {before:,} {what} (check.max_id_change)", changed, most=most)

    # A first registry joins twins in bulk, and so does an upgrade from the first release. Their ids still resolve.
    has_first_registry = bool(new.organizations and not old.organizations)
    for source in change.common:
        one = moves[source]
        changed = (0 if change.is_upgrade else one["moved"]) + min(one["added"], change.lost(source))
        # Other sources' news may move its records, but only its own news explains that they are replaced.
        excusable = one["moved"] + abs(one["after"] - one["before"])
        what = f"{source} records change their id or paper"
        yield few(f"ids.records.{source}", what, changed, one["before"], excusable)
    for kind in ("paper", "author", "venue", "affiliation"):
        ids, before = new.merge["ids"][kind], old.merge["rows"][f"{kind}s"]
        may_merge = change.is_upgrade or (kind == "affiliation" and has_first_registry)
        # An id that takedowns left without a member is `deleted`, unless they named it.
        unnamed = max(0, new.link.get("taken_down", {}).get(f"{kind}s", 0) - ids["removed"])
        # Much of a small dump may be about people and places that the rest never names.
        replaced = min(max(0, ids["deleted"] - unnamed), ids["new"] + ids["regained"])
        changed = (0 if may_merge else ids["merged"]) + replaced
        yield few(f"ids.{kind}s", f"{kind} ids are replaced", changed, before, changed)


def _clusters(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    for source in change.common:
        before, now = change.old.sources[source], change.new.sources[source]
        growth = settings.max_cluster_growth * max(1, now["records"] / before["records"])
        for kind, members in (("paper", "records"), ("author", "mentions")):
            largest = before[f"largest_{kind}"]
            most = floor(max(GIANT[kind], growth * largest))
            claim = f"no {kind} has over {most:,} {source} {members}, as the most was {largest:,}"
            name = f"cluster.{kind}s.{source}"
            yield Gate(name, f"{claim} (check.max_cluster_growth)", now[f"largest_{kind}"], most=most)
