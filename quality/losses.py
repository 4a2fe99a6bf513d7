"""The `loss.*` gates, which limit how many rows may disappear. Rows that were taken down or merged are not lost."""

from collections.abc import Iterator

from oag.quality.builds import Change
from oag.quality.comparison import Counts
from oag.quality.levels import TOLERATED_ROWS, Gate, level_gate, minimum_after_loss, with_monthly_limit
from oag.quality.settings import CheckSettings

USER_LISTS = "csv"
"""The ids of this source's rows may be derived from their content, so an edited row looks like one lost and one new."""


def loss_gates(change: Change, settings: CheckSettings) -> Iterator[Gate]:
    """Yield the gates on lost records, citations, papers, mentions, authorships and organisations."""
    old, new = change.old, change.new
    taken_down = new.link.get("taken_down", {})

    def loss_gate(unit: str, source: str | None, counts: Counts, excused: int = 0, is_total: bool = False) -> Gate:
        """Return the gate `loss.UNIT[.SOURCE]`, which fails if a count falls too far, apart from `excused` rows.

        `unit` is what is counted, such as `records`. A total of the whole graph (`is_total`) may never halve, however
        few rows that takes.
        """
        name, before = f"loss.{unit}" + (f".{source}" if source else ""), counts.before - excused
        claim = f"{source or 'the graph'} keeps at least {{minimum}} of its {{level}} {unit} (check.max_loss)"
        tolerated = min(TOLERATED_ROWS, before / 2) if is_total else TOLERATED_ROWS
        return level_gate(name, claim, counts.now, before, old.retained, settings.max_loss, tolerated)

    for source in old.sources:
        records = Counts(old.sources[source]["records"], change.record_counts[source]["after"])
        net = loss_gate("records", source, records, change.excused_records(source))
        yield net if source == USER_LISTS else with_monthly_limit(net, _gross_loss_gate(change, source, settings))
    # A lost record takes the citations from and to it along. Those count as lost only if too many records were lost.
    citations = change.rows.intact_citations if _keeps_enough_records(change, settings) else change.rows.citations
    for source in old.sources:
        yield loss_gate("citations", source, citations.get(source, Counts()))
    excused = sum(map(change.excused_records, old.sources))
    yield loss_gate("records", None, Counts(old.records, new.records), excused, is_total=True)
    excused = taken_down.get("papers", 0) + new.merge["ids"]["paper"]["merged"]
    yield loss_gate("papers", None, Counts(old.profile["papers"], new.profile["papers"]), excused, is_total=True)
    yield loss_gate("citations", None, citations[None])
    for source in change.common_sources:
        yield loss_gate("mentions", source, *_mention_counts(change, source))
    of_removed_people = max(0, taken_down.get("authorships", 0) - change.rows.removed_authorships)
    yield loss_gate("authorships", None, change.rows.authorships, of_removed_people)
    if before := old.organizations:
        claim = "the registries, such as ROR, keep at least {minimum} of their {level} organisations (check.max_loss)"
        now = new.organizations or 0
        yield level_gate("loss.organizations", claim, now, before, old.retained, settings.max_loss, tolerated=0)


def _gross_loss_gate(change: Change, source: str, settings: CheckSettings) -> Gate:
    """Return a limit on a source's lost records, in which new records do not make up for lost ones.

    It compares with the previous month only, because every source removes a few records in each release.
    """
    before = max(0, change.old.sources[source]["records"] - change.excused_records(source))
    lost = max(0, change.lost_records(source) - change.rows.replaced.get(source, 0))
    minimum = minimum_after_loss(before, settings.max_loss)
    claim = f"{source} keeps at least {minimum:,} of its {before:,} records, not counting new ones (check.max_loss)"
    return Gate(f"loss.records.{source}", claim, before - lost, minimum)


def _keeps_enough_records(change: Change, settings: CheckSettings) -> bool:
    """Whether no source has lost or renumbered more records than `max_loss` allows."""
    return all(
        profile["records"] - change.lost_records(source) >= minimum_after_loss(profile["records"], settings.max_loss)
        for source, profile in change.old.sources.items()
    )


def _mention_counts(change: Change, source: str) -> tuple[Counts, int]:
    """Count the names in a source's author lists. Return (counts before and now, how many takedowns removed).

    Only the records that are in both snapshots count, unless the source has renumbered most of its records.
    """
    records, rows, taken_down = change.record_counts[source], change.rows, change.taken_down(source, "mentions")
    if min(records["added"], change.lost_records(source)) > max(TOLERATED_ROWS, records["before"] / 2):
        return rows.mentions.get(source, Counts()), taken_down
    return rows.kept_mentions.get(source, Counts()), max(0, taken_down - rows.removed_mentions.get(source, 0))
