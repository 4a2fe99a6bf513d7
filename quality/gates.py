"""The gates between a snapshot and its parent. Each is one named number with a bound.

A source that the parent lacked is not judged. Rows that are gone are the loss gates' business, and excuse as much of
a fall elsewhere as they could have caused, so that one fault gets one reason.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor

from graph.lake import Json
from quality.profile import linked_papers
from quality.settings import CheckSettings

FEW = 10
"""So few rows are never a mass loss or a burst, unless a loss is of most of the graph."""
GIANT = {"paper": 20, "author": 200}
"""No cluster up to this size is a giant."""
NEW_ROWS_FILL = 0.5
"""New records are often sparser, so they are expected to be only this full, beside the old ones."""


@dataclass(frozen=True)
class Gate:
    name: str
    claim: str
    value: float
    least: float | None = None
    most: float | None = None


@dataclass(frozen=True)
class Month:
    """A snapshot's profile, and the results of its link and merge stages."""

    profile: Json
    link: Json
    merge: Json

    @property
    def sources(self) -> Json:
        return dict(self.profile["sources"])

    @property
    def records(self) -> int:
        return sum(one["records"] for one in self.sources.values())

    @property
    def organizations(self) -> int | None:
        """How many its registries listed. None for a snapshot of the first release, which could read none."""
        count: int | None = self.link["kinds"]["affiliation"].get("organizations")
        return count


def gates(old: Month, new: Month, moves: Json, bereft: dict[str, int], settings: CheckSettings) -> Iterator[Gate]:
    """`moves` is what became of each source's records, and `bereft` counts its shared papers that lost one."""
    common = sorted(old.sources.keys() & new.sources.keys())
    yield from _losses(old, new, settings)
    for source in common:
        if "fill" in old.sources[source]:
            yield from _fills(old.sources[source]["fill"], new.sources[source]["fill"], source, 0, settings)
    gone = sum(one["gone"] for one in moves.values())
    if old.sources.keys() == new.sources.keys():
        yield from _fills(old.profile["fill"], new.profile["fill"], None, gone, settings)
        yield from _audits(old.link["audit"], new.link["audit"], settings)
    yield from _links(old, new, common, bereft, settings)
    yield from _ids(old, new, common, moves, settings)
    yield from _clusters(old, new, common, settings)


def _losses(old: Month, new: Month, settings: CheckSettings) -> Iterator[Gate]:
    taken_down = max(0, new.merge["removed_records"] - old.merge["removed_records"])

    def kept(what: str, source: str | None, before: int, now: int) -> Gate:
        due = before if what == "citations" else max(0, before - taken_down)
        few = min(FEW, due / 2) if source is None and what != "citations" else FEW
        least = max(0, ceil(due - max(settings.max_loss * due, few)))
        claim = f"{source or 'the graph'} keeps at least {least:,} of its {before:,} {what} (check.max_loss)"
        return Gate(_name("loss", what, source), claim, now, least)

    for what in ("records", "citations"):
        for source, before in old.sources.items():
            yield kept(what, source, before[what], new.sources.get(source, {}).get(what, 0))
    yield kept("records", None, old.records, new.records)
    for what in ("papers", "citations"):
        yield kept(what, None, old.profile[what], new.profile[what])
    if before := old.organizations:
        least = ceil(before * (1 - settings.max_loss))
        claim = f"the registries, such as ROR, keep at least {least:,} of their {before:,} organisations"
        yield Gate("loss.organizations", f"{claim} (check.max_loss)", new.organizations or 0, least)


def _fills(old: Json, new: Json, source: str | None, excused: int, settings: CheckSettings) -> Iterator[Gate]:
    grown, rows = new["rows"] - old["rows"], f"{source} records" if source else "papers"
    for column, before in old["filled"].items():
        due = before * (1 + NEW_ROWS_FILL * max(0, grown) / max(1, old["rows"])) - max(0, -grown, excused)
        if (least := _less(due, settings.max_fill_fall)) and column in new["filled"]:
            was = f"{before / old['rows']:.0%} did before"
            claim = f"at least {least:,} of {new['rows']:,} {rows} have {column}, as {was} (check.max_fill_fall)"
            yield Gate(_name("fill", column, source), claim, new["filled"][column], least)


def _links(
    old: Month, new: Month, common: list[str], bereft: dict[str, int], settings: CheckSettings
) -> Iterator[Gate]:
    """Nothing is expected of new records, since a source that has closed cannot have them."""
    for source in common:
        before, now = (linked_papers(one.profile, source, set(common)) for one in (old, new))
        if least := _less(before - bereft.get(source, 0), settings.max_link_fall):
            claim = f"{source} shares at least {least:,} papers with other sources, of {before:,} (check.max_link_fall)"
            yield Gate(_name("links", source), claim, now, least)


def _ids(old: Month, new: Month, common: list[str], moves: Json, settings: CheckSettings) -> Iterator[Gate]:
    turnover = sum(abs(one["after"] - one["before"]) for one in moves.values()) / max(1, old.records)

    def few(name: str, what: str, changed: int, before: int, excusable: int) -> Gate:
        most = floor(max(FEW, settings.max_id_change * before + min(excusable, turnover * before)))
        return Gate(name, f"at most {most:,} of {before:,} {what} (check.max_id_change)", changed, most=most)

    # A first registry joins twins in bulk, and so does an upgrade from the first release. Their ids still resolve.
    is_upgrade, has_first_registry = old.organizations is None, bool(new.organizations and not old.organizations)
    for source in common:
        one = moves[source]
        changed = (0 if is_upgrade else one["moved"]) + min(one["added"], one["gone"])
        # Other sources' news may move its records, but only its own news explains that they are replaced.
        excusable = one["moved"] + abs(one["after"] - one["before"])
        what = f"{source} records change their id or paper"
        yield few(_name("ids", "records", source), what, changed, one["before"], excusable)
    for kind in ("paper", "author", "venue", "affiliation"):
        ids = new.merge["ids"][kind]
        may_merge = is_upgrade or (kind == "affiliation" and has_first_registry)
        # Much of a small dump may be about people and places that the rest never names.
        changed = (0 if may_merge else ids["merged"]) + min(ids["deleted"], ids["new"] + ids["regained"])
        yield few(_name("ids", f"{kind}s"), f"{kind} ids are replaced", changed, old.merge["rows"][f"{kind}s"], changed)


def _clusters(old: Month, new: Month, common: list[str], settings: CheckSettings) -> Iterator[Gate]:
    for source in common:
        before, now = old.sources[source], new.sources[source]
        growth = settings.max_cluster_growth * max(1, now["records"] / before["records"])
        for kind, members in (("paper", "records"), ("author", "mentions")):
            largest = before[f"largest_{kind}"]
            most = floor(max(GIANT[kind], growth * largest))
            claim = f"no {kind} has over {most:,} {source} {members}, as the most was {largest:,}"
            name = _name("cluster", f"{kind}s", source)
            yield Gate(name, f"{claim} (check.max_cluster_growth)", now[f"largest_{kind}"], most=most)


def _audits(old: Json | None, new: Json | None, settings: CheckSettings) -> Iterator[Gate]:
    """The audit is of a sample, so a fall counts only where the two intervals do not meet."""
    for measure in ("precision", "recall"):
        if old and new and None not in (old[measure]["value"], new[measure]["value"]):
            before, now = old[measure], new[measure]
            least = 0 if now["high"] >= before["low"] else round(before["value"] - settings.max_audit_fall, 4)
            claim = f"the audit's {measure} stays near {before['value']} (check.max_audit_fall)"
            yield Gate(_name("audit", measure), claim, now["value"], least)


def _less(due: float, share: float) -> int:
    return max(0, ceil(due - max(share * due, FEW)))


def _name(*parts: str | None) -> str:
    return ".".join(filter(None, parts))
