from random import Random

import pytest

from oag.graph.schema.tables import TABLES
from oag.quality.levels import level_gate, retained_shares
from tests.frames import write_rows
from tests.quality.snapshots import (
    AUTHORS,
    GOOD,
    INSTITUTION,
    VENUE,
    Months,
    audited,
    changed,
    records,
    tables,
    without,
)

BASE = records("aminer", range(1_000)) + records("mag", range(400, 1_400), abstract=None)
"""The sources share the papers from 400 to 999."""
ONE_ROW = records("csv", [5_000])
BAD = (0.9, 0.88, 0.92)
AUDITS = {"audit.precision", "audit.recall"}


def unlinked(rows, numbers, **values):
    """Make MAG's records of these numbers into papers of their own."""
    return changed(rows, "mag", numbers, paper=lambda row: row.paper + 10_000, **values)


@pytest.fixture
def first(tmp_path):
    """An empty series, to which a test adds the first snapshot."""
    return Months(tmp_path)


@pytest.fixture
def months(first):
    """A series whose first snapshot is `BASE`."""
    assert first.add(BASE) == set()
    return first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "more", "settings", "names"),
    [
        (without(BASE, "mag", range(400, 430)), {}, {"max_loss": 0.1}, "loss.records.mag loss.citations.mag"),
        (BASE[:1_000], {}, {"max_loss": 1},
         "loss.records.mag loss.citations.mag loss.records loss.papers loss.citations"),
        (BASE, {"edit": lambda content: {"citations": [row for row in content["citations"] if row["cited_id"] > 50]}},
         {"max_loss": 0.1}, "loss.citations.aminer loss.citations"),
        (changed(BASE, "mag", range(400, 450), authors=1), {}, {"max_loss": 0.1}, "loss.mentions.mag"),
        (changed(BASE, "aminer", range(50), authors=1), {}, {"max_loss": 0.1}, "loss.mentions.aminer loss.authorships"),
        (changed(BASE, "aminer", range(80), abstract=None), {}, {"max_fill_fall": 0.1},
         "fill.abstract.aminer fill.abstract"),
        (BASE, {"edit": lambda _: {"affiliations": [{"affiliation_id": INSTITUTION}]}}, {"max_fill_fall": 1},
         "fill.country"),
        (unlinked(BASE, range(400, 440)), {}, {"max_link_fall": 0.1}, "links.aminer links.mag"),
        (BASE, {"merged_ids": {"author": 60}}, {"max_id_change": 0.1}, "ids.authors"),
        (BASE, {"audit": BAD}, {"max_audit_fall": 0.1}, "audit.precision audit.recall"),
        (BASE, {"edit": lambda content: {"mentions": [row | {"author_id": 1} for row in content["mentions"]]}},
         {"max_cluster_growth": 3_000}, "cluster.authors.aminer cluster.authors.mag"),
    ],
)  # fmt: skip
def test_each_fault_fails_its_own_gates_until_its_limit_is_raised(months, rows, more, settings, names):
    assert months.add(rows, **more) == set(names.split())
    assert months.add(rows, settings=settings, **more) == set()


def test_a_new_source_does_not_switch_off_the_fill_and_audit_gates(months):
    def no_venues(content):
        return {"papers": [row | {"venue_id": None} if row["paper_id"] < 200 else row for row in content["papers"]]}

    for added in (ONE_ROW, records("csv", range(2_000, 4_000))):
        failed = months.add(BASE + added, edit=no_venues, link={"earlier_audit": audited(BAD)})
        assert failed == {"fill.venue_id", *AUDITS}


def test_a_dropped_source_switches_off_no_gate(first):
    first.add(BASE + records("csv", [500]))
    damaged = changed(BASE, "aminer", range(80), abstract=None)
    assert first.add(damaged, audit=BAD) == {"fill.abstract", "fill.abstract.aminer", *AUDITS}


def test_a_dropped_source_excuses_no_link_between_the_others(first):
    first.add(BASE + records("dblp", range(1_400)))
    assert {"links.aminer", "links.mag"} < first.add(unlinked(BASE, range(400, 440)))


def test_adding_a_sparse_source_is_no_fault(months):
    rows = BASE + records("dblp", range(900, 4_000), abstract=None)
    assert months.add(rows, merged_ids={"author": 300}, audit=BAD, link={"earlier_audit": audited(GOOD)}) == set()


def test_a_sparse_source_may_grow_beside_a_full_one_that_has_closed(months):
    assert months.add(BASE + records("mag", range(1_400, 3_000), abstract=None)) == set()
    grown = (
        BASE
        + records("mag", range(1_400, 3_000), abstract=None)
        + records("aminer", range(3_000, 3_300), abstract=None)
    )
    assert months.add(grown) == {"fill.abstract", "fill.abstract.aminer"}


def test_new_records_without_a_value_are_no_loss_month_after_month(first):
    rows = records("dblp", range(1_000))
    first.add(rows)
    for start, end in ((1_000, 1_220), (1_220, 1_480)):
        rows += records("dblp", range(start, end), abstract=None)
        assert first.add(rows) == set()


def test_new_records_hide_no_lost_values(first):
    first.add(records("dblp", range(1_000)))
    assert first.add(changed(records("dblp", range(1_200)), "dblp", range(80), abstract=None)) == {"fill.abstract"}


@pytest.mark.parametrize(("lost", "gained"), [(80, 120), (300, 600), (600, 2_000)])
def test_new_records_hide_no_lost_ones(first, lost, gained):
    first.add(records("dblp", range(1_000)))
    rows = records("dblp", range(lost, 1_000 + gained))
    assert first.add(rows, accept=["loss.records.dblp"]) == {"loss.records.dblp"}
    assert first.add(rows) == set()


def test_a_growing_source_may_remove_a_few_records_every_month(first):
    for month in range(4):
        assert first.add(records("dblp", range(15 * month, 1_000 + 30 * month))) == set()


@pytest.mark.parametrize(
    ("source", "edits"),
    [
        ("dblp", {"title": "Corrected"}),
        ("dblp", {"paper": lambda row: row.paper + 9_000}),
        ("csv", {"title": "Corrected", "paper": lambda row: row.paper + 9_000}),
    ],
)
def test_a_record_with_a_new_id_is_not_lost(first, source, edits):
    rows = records(source, range(1_000))
    first.add(rows)
    assert first.add(changed(rows, source, range(40), number=lambda row: row.number + 9_000, **edits)) == set()


def test_new_records_need_not_have_what_few_old_ones_have(first):
    rows = records("dblp", range(50)) + records("dblp", range(50, 2_000), abstract=None)
    assert first.add(rows[:600]) == first.add(rows) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("eroded", "gate"),
    [
        (lambda month: without(BASE, "mag", range(1_400 - 15 * month, 1_400)), "loss.records.mag"),
        (lambda month: changed(BASE, "mag", range(400, 400 + 45 * month), authors=2), "loss.mentions.mag"),
        (lambda month: changed(BASE, "aminer", range(40 * month), abstract=None), "fill.abstract"),
        (lambda month: unlinked(BASE, range(400, 400 + 20 * month)), "links.mag"),
    ],
)
def test_small_losses_do_not_add_up_and_an_accepted_level_is_a_new_start(months, eroded, gate):
    assert months.add(eroded(1)) == set()
    failed = months.add(eroded(2))
    assert gate in failed
    months.add(eroded(2), accept=failed)
    assert gate not in months.add(eroded(3))


def test_the_audit_is_compared_with_its_best_value(months):
    assert months.add(BASE, audit=(0.975, 0.97, 0.979)) == set()
    assert months.add(BASE, audit=(0.96, 0.955, 0.965)) == AUDITS


def test_an_audit_of_few_papers_may_fluctuate(months):
    assert months.add(BASE, audit=(0.9, 0.7, 0.99)) == set()


def test_a_loss_that_a_looser_limit_let_pass_is_not_refused_later(months):
    assert months.add(BASE[:-200], settings={"max_loss": 0.5}) == months.add(BASE[:-200]) == set()


def test_a_count_passes_exactly_while_it_is_near_its_highest_accepted_level():
    random = Random(0)
    for _ in range(200):
        before = highest = random.choice((5, 50, 1_000, 10**9))
        retained = {}
        for _ in range(30):
            now = max(1, round(before * random.uniform(0.97, 1.02)) - random.randrange(3))
            gate = level_gate("loss", "", now, before, retained, 0.02)
            passes = now >= gate.minimum
            assert passes == (highest - now <= max(10, highest / 50))
            if passes or random.random() < 0.3:
                retained = retained_shares([gate], () if passes else ["loss"])
                before, highest = now, max(highest, now) if passes else now


def test_a_small_graph_may_lose_a_few_papers_with_all_their_authors_and_citations(first):
    rows = changed(records("mag", range(60)), "mag", [7], authors=500)
    first.add(rows)
    assert first.add(without(rows, "mag", range(0, 60, 7))) == set()
    assert "loss.papers" in first.add(rows[:20])


def test_a_source_that_changes_all_its_ids_fails_the_id_gate_and_hides_no_lost_authors(months):
    renumbered = changed(BASE, "mag", range(1_400), number=lambda row: row.number + 9_000)
    assert months.add(renumbered) == months.add(renumbered + ONE_ROW) == {"ids.records.mag"}
    assert "loss.mentions.mag" in months.add(changed(renumbered, "mag", range(20_000), authors=2))


def test_merged_papers_are_not_lost(months):
    twins = {number + 1: number for number in range(1, 80, 2)}
    rows = changed(BASE, "aminer", range(80), paper=lambda row: twins.get(row.paper, row.paper))
    assert months.add(rows, merged=twins) == set()


def test_records_that_their_source_merged_are_not_lost(months):
    rows = without(BASE, "mag", range(1_360, 1_400))
    stating = changed(rows, "mag", range(1_300, 1_340), same_as=lambda row: (f"mag:{row.number + 60}",))
    assert months.add(stating, merged={number + 61: number + 1 for number in range(1_300, 1_340)}) == set()


def test_takedowns_are_excused_exactly_and_once(months):
    people = [AUTHORS * position + paper for position in (1, 2, 3) for paper in range(1, 101)]
    totals = {"aminer": {"records": 300, "mentions": 1_200}, "mag": {"records": 300, "mentions": 900}}
    in_force = {"removed": {*range(501, 801), *people, VENUE, INSTITUTION}, "link": {"removed": totals}}
    new = in_force | {"link": in_force["link"] | {"taken_down": {"papers": 300, "authorships": 1_200}}}
    grown = BASE + records("aminer", range(2_000, 2_300))
    damaged = changed(without(grown, "mag", range(1_370, 1_400)), "aminer", range(200, 270), authors=2)
    expected = {"loss.records.mag", "loss.citations.mag", "loss.mentions.aminer", "loss.authorships"}
    assert months.add(damaged, **new) == expected
    assert months.add(grown, **new) == set()
    assert expected <= months.add(changed(damaged, "aminer", range(270, 300), authors=2), **in_force)


def test_takedowns_that_were_purged_from_the_parent_are_no_loss(months):
    rest = [row for row in BASE if row.paper not in range(501, 801)]
    for name, rows in tables(rest, []).items():
        write_rows(months.parent.table(name), TABLES[name], rows)
    totals = {source: {"records": 300, "mentions": 900} for source in ("aminer", "mag")}
    taken = {"removed": range(501, 801), "link": {"removed": totals, "taken_down": {"papers": 300}}}
    assert "loss.records.mag" in months.add(without(BASE, "mag", range(1_370, 1_400)), **taken)
    assert months.add(BASE, **taken) == set()


def test_the_takedowns_of_the_first_release_excuse_nothing_later(first):
    removed = range(1_301, 1_401)
    first.add(BASE, removed=removed, listed=None)
    link = {"removed": {"mag": {"records": 100, "mentions": 300}}}
    assert "loss.records.mag" in first.add(without(BASE, "mag", range(400, 450)), removed=removed, link=link)


def test_a_registry_that_is_dropped_or_cut_short_is_a_loss(first):
    first.add(BASE, listed=1_000)
    for listed in (0, 950):
        assert first.add(BASE, listed=listed, edit=lambda _: {"affiliations": []}) == {"loss.organizations"}
    assert first.add(BASE, listed=990) == set()


@pytest.mark.parametrize(
    ("before", "now", "names"),
    [
        (None, 0, ""),
        (0, 1_000, "ids.papers ids.venues"),
        (0, 0, "ids.papers ids.venues ids.affiliations"),
        (1_000, 1_001, "ids.papers ids.venues ids.affiliations"),
    ],
)
def test_only_an_upgrade_or_a_first_registry_may_merge_ids_in_bulk(first, before, now, names):
    first.add(ONE_ROW, listed=before)
    merged = dict.fromkeys(("paper", "venue", "affiliation"), 300)
    assert first.add(ONE_ROW, listed=now, merged_ids=merged) == set(names.split())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_growth_alone_fails_nothing(first, seed):
    random, rows = Random(seed), []
    for month in range(3):
        for source in ("aminer", "mag"):
            numbers = range(1_000 * month, 1_000 * month + random.choice((1, 5, 300)))
            rows += records(source, numbers, abstract="Text" if source == "aminer" else None)
        assert first.add(rows) == set()


def test_an_audit_with_none_before_it_has_a_minimum(first):
    assert first.add(ONE_ROW, audit=(0.7, 0.65, 0.75)) == AUDITS
    assert first.add(ONE_ROW, audit=None) == set()
    assert first.add(ONE_ROW, audit=(0.7, 0.65, 0.75)) == AUDITS
    assert first.add(ONE_ROW, audit=(0.7, 0.5, 0.85)) == set()


def test_the_audit_with_a_new_source_has_a_minimum(months):
    failed = months.add(BASE + ONE_ROW, audit=(0.7, 0.65, 0.75), link={"earlier_audit": audited(GOOD)})
    assert failed == {"audit.precision.all", "audit.recall.all"}


def test_sources_with_the_same_papers_must_link_even_without_dois(first):
    paged = records("aminer", range(100), page="7") + records("mag", range(100), page="7")
    for damaged in (unlinked(paged, range(100), authors=0), unlinked(paged, range(100), title="Mangled")):
        assert first.add(damaged, audit=None) == {"overlap.aminer", "overlap.mag"}
    assert first.add(paged[:100], audit=None) == set()
    assert first.add(unlinked(paged, range(100)), audit=None) == {"overlap.mag"}
    assert first.add(paged[:100] + records("mag", range(100, 200), page="7"), audit=None) == set()


def test_a_first_snapshot_may_have_no_oversized_cluster(first):
    assert first.add(changed(BASE, "aminer", range(250), paper=1)) == {
        "cluster.papers.aminer",
        "cluster.authors.aminer",
    }
    assert first.add(changed(BASE, "aminer", range(100), paper=1, title="The same paper")) == set()
