"""The gates on rows that are gone. What was taken down or merged is not lost."""

from collections.abc import Iterator

from oag.quality.comparison import Counts
from oag.quality.levels import FEW, Gate, held_to_level, least_of, with_monthly_limit
from oag.quality.months import Change
from oag.quality.settings import CheckSettings

OWN_LISTS = "csv"
"""The ids of this source's rows may follow from their content, so an edited row looks like one gone and one new."""


def losses(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    old, new = change.old, change.new
    taken_down = new.link.get("taken_down", {})

    def kept(what: str, source: str | None, counts: Counts, excused: int = 0, is_whole_graph: bool = False) -> Gate:
        name, before = f"loss.{what}" + (f".{source}" if source else ""), counts.before - excused
        claim = f"{source or 'the graph'} keeps at least {{least}} of its {{level}} {what} (check.max_loss)"
        few = min(FEW, before / 2) if is_whole_graph else FEW
        return held_to_level(name, claim, counts.now, before, old.retained, settings.max_loss, few)

    for source in old.sources:
        records = Counts(old.sources[source]["records"], change.moves[source]["after"])
        net = kept("records", source, records, change.excused(source))
        yield net if source == OWN_LISTS else with_monthly_limit(net, _still_held(net.name, change, source, settings))
    # A record that goes takes citations along, at both ends. So those are lost only if the records are.
    citations = change.rows.intact_citations if _keeps_its_records(change, settings) else change.rows.citations
    for source in old.sources:
        yield kept("citations", source, citations.get(source, Counts()))
    yield kept("records", None, Counts(old.records, new.records), sum(map(change.excused, old.sources)), True)
    papers = Counts(old.profile["papers"], new.profile["papers"])
    yield kept("papers", None, papers, taken_down.get("papers", 0) + new.merge["ids"]["paper"]["merged"], True)
    yield kept("citations", None, citations[None])
    for source in change.common:
        yield kept("mentions", source, *_mentions(change, source))
    by_people = max(0, taken_down.get("authorships", 0) - change.rows.removed_authorships)
    yield kept("authorships", None, change.rows.authorships, by_people)
    if before := old.organizations:
        claim = "the registries, such as ROR, keep at least {least} of their {level} organisations (check.max_loss)"
        now = new.organizations or 0
        yield held_to_level("loss.organizations", claim, now, before, old.retained, settings.max_loss, few=0)


def _still_held(name: str, change: Change, source: str, settings: CheckSettings) -> Gate:
    """New records make up for no old ones. This does not add up over months, as every source removes a few in each."""
    before = max(0, change.old.sources[source]["records"] - change.excused(source))
    gone = max(0, change.lost(source) - change.rows.replaced.get(source, 0))
    least = least_of(before, settings.max_loss)
    claim = f"{source} keeps at least {least:,} of its {before:,} records, new ones aside (check.max_loss)"
    return Gate(name, claim, before - gone, least)


def _keeps_its_records(change: Change, settings: CheckSettings) -> bool:
    """Whether no source lost or replaced more of them than the limit allows."""
    sizes = {source: one["records"] for source, one in change.old.sources.items()}
    return all(size - change.lost(source) >= least_of(size, settings.max_loss) for source, size in sizes.items())


def _mentions(change: Change, source: str) -> tuple[Counts, int]:
    """Those of the records that stayed, or all of them if the source renumbered, and how many are excused."""
    moves, rows, taken_down = change.moves[source], change.rows, change.taken_down(source, "mentions")
    if min(moves["added"], change.lost(source)) > max(FEW, moves["before"] / 2):
        return rows.mentions.get(source, Counts()), taken_down
    return rows.kept_mentions.get(source, Counts()), max(0, taken_down - rows.removed_mentions.get(source, 0))
