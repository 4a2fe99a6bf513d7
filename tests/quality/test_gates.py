from collections import Counter
from random import Random

import pytest

from quality.gates import Month, gates
from quality.settings import CheckSettings


def month(overlap=None, filled=1.0, cited=5, largest=2, audit=(0.99, 0.98, 1.0), merged=0, removed=0, listed=0):
    """`overlap` has the papers of each set of sources. The other values are of AMiner, or of the whole."""
    overlap = overlap or {"aminer mag": 600, "mag": 400, "aminer": 400}
    records = sum((Counter(dict.fromkeys(names.split(), count)) for names, count in overlap.items()), Counter())
    sources = {
        source: {
            "records": count,
            "citations": count * (cited if source == "aminer" else 5),
            "largest_paper": largest if source == "aminer" else 2,
            "largest_author": 150 * (largest if source == "aminer" else 2),
            "fill": {"rows": count, "filled": {"doi": round(count * (filled if source == "aminer" else 1))}},
        }
        for source, count in records.items()
    }
    papers, share = sum(overlap.values()), dict(zip(("value", "low", "high"), audit, strict=True))
    profile = {
        "papers": papers,
        "citations": 5 * papers,
        "fill": {"rows": papers, "filled": {"doi": papers}},
        "sources": sources,
        "overlap": [{"sources": names.split(), "papers": count} for names, count in overlap.items()],
    }
    kinds = ("paper", "author", "venue", "affiliation")
    ids = {kind: {"merged": merged * (kind == "author"), "deleted": 0, "new": 0, "regained": 0} for kind in kinds}
    merge = {"removed_records": removed, "rows": {f"{kind}s": 1_000 for kind in kinds}, "ids": ids}
    link = {"audit": {"precision": share, "recall": share}, "kinds": {"affiliation": {"organizations": listed}}}
    return Month(profile, link, merge)


def failures(new, old=None, rekeyed=0, **settings):
    old, moves = old or month(), {}
    for source in old.sources | new.sources:
        before, after = (one.sources.get(source, {"records": 0})["records"] for one in (old, new))
        swapped = rekeyed * (source == "aminer")
        added, gone = max(0, after - before) + swapped, max(0, before - after) + swapped
        moves[source] = {"before": before, "after": after, "added": added, "gone": gone, "moved": 0}
    bereft = dict.fromkeys(moves, sum(one["gone"] for one in moves.values()))
    found = gates(old, new, moves, bereft, CheckSettings(**settings))
    return {one.name for one in found if not (one.least or 0) <= one.value <= (1e18 if one.most is None else one.most)}


@pytest.mark.parametrize(
    ("changed", "setting", "names"),
    [
        ({"overlap": {"aminer mag": 450, "mag": 550, "aminer": 400}}, "max_loss=1",
         "loss.records.aminer loss.citations.aminer"),
        ({"overlap": {"mag": 1000}}, "max_loss=1",
         "loss.records.aminer loss.citations.aminer loss.records loss.papers loss.citations"),
        ({"cited": 4}, "max_loss=0.3", "loss.citations.aminer"),
        ({"filled": 0.8}, "max_fill_fall=0.3", "fill.doi.aminer"),
        ({"overlap": {"aminer mag": 400, "mag": 600, "aminer": 600}}, "max_link_fall=0.4", "links.aminer links.mag"),
        ({"merged": 60}, "max_id_change=0.1", "ids.authors"),
        ({"largest": 30}, "max_cluster_growth=15", "cluster.papers.aminer cluster.authors.aminer"),
        ({"audit": (0.9, 0.88, 0.92)}, "max_audit_fall=0.1", "audit.precision audit.recall"),
    ],
)  # fmt: skip
def test_each_fault_fails_its_own_gates_until_its_limit_is_raised(changed, setting, names):
    key, value = setting.split("=")
    assert (failures(month(**changed)), failures(month(**changed), **{key: float(value)})) == (
        set(names.split()),
        set(),
    )


def test_a_source_that_changes_all_its_ids_is_a_burst():
    assert failures(month(), rekeyed=1_000) == {"ids.records.aminer"}
    with_more = month({"aminer mag": 600, "mag": 400, "aminer": 400, "dblp": 9_000})
    assert failures(with_more, rekeyed=1_000) == {"ids.records.aminer"}


def test_a_registry_that_is_dropped_or_cut_short_is_a_loss():
    for listed in (0, 800):
        assert failures(month(listed=listed), month(listed=1_000)) == {"loss.organizations"}
    assert failures(month(listed=950), month(listed=1_000)) == set()


@pytest.mark.parametrize(
    ("before", "now", "names"),
    [
        (None, 0, ""),
        (0, 1_000, "ids.papers ids.venues"),
        (0, 0, "ids.papers ids.venues ids.affiliations"),
        (1_000, 1_001, "ids.papers ids.venues ids.affiliations"),
    ],
)
def test_only_an_upgrade_or_a_first_registry_may_merge_ids_in_bulk(before, now, names):
    new = month(listed=now)
    for kind in ("paper", "venue", "affiliation"):
        new.merge["ids"][kind]["merged"] = 300
    assert failures(new, month(listed=before)) == set(names.split())


def test_an_audit_of_few_papers_may_waver():
    assert failures(month(audit=(0.9, 0.7, 0.99))) == set()


def test_adding_a_source_is_no_fault():
    overlap = {"aminer mag": 100, "aminer dblp mag": 500, "mag": 400, "aminer": 400, "dblp": 9_000}
    assert failures(month(overlap, merged=300, audit=(0.9, 0.89, 0.91))) == set()


def test_a_takedown_is_no_loss_of_records():
    smaller = month({"aminer mag": 600, "mag": 400, "aminer": 100}, removed=300)
    assert {name for name in failures(smaller) if "citations" not in name} == set()


def test_growth_alone_fails_nothing():
    random = Random(0)
    for _ in range(200):
        before = {names: random.choice((1, 5, 1_000)) for names in ("aminer mag", "mag", "aminer")}
        after = {names: count + random.choice((0, 1, 50, 10_000)) for names, count in before.items()}
        assert failures(month(after), month(before)) == set()
