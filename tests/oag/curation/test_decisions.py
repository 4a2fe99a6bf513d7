"""Recording decisions and planning builds with them, on the released lake. tests/acceptance has the real builds."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from oag.curation import actions
from oag.curation.decisions import Conflict, DecisionLog
from oag.errors import InputError
from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.items import items_of_entity, side_of_member
from oag.etl.corrections.journal import scrubbed_entries
from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.stored import line_as_json, save_corrections
from oag.graph.duckdb.connection import open_parquet
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import Lake, write_manifest
from oag.pipeline.decisions import plan_corrections
from oag.pipeline.runs import open_run
from oag.pipeline.settings import load_settings
from tests.releases import unpack_release


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def people(home):
    """Three authors who have no paper in common, each with their id, papers and members."""
    lookup, found = Lookup(Lake.at(home / "lake").published()), []
    query = "SELECT author_id, list(paper_id ORDER BY paper_id) FROM authorships GROUP BY 1 ORDER BY count(*) DESC, 1"
    for author_id, papers in open_parquet(lookup.snapshot).execute(query).fetchall():
        if len(found) < 3 and not any(set(papers) & set(other) for _, other, _ in found):
            found.append(
                (author_id, papers, [item.members[0] for item in items_of_entity(lookup, "author", author_id)])
            )
    return found


@pytest.fixture
def lake(home, tmp_path):
    shutil.copytree(home / "lake/snapshots", tmp_path / "lake/snapshots")
    shutil.copy(home / "lake/CURRENT", tmp_path / "lake")
    return Lake.at(tmp_path / "lake")


def decide(lake, action, *arguments, why=""):
    return DecisionLog(lake).record(action(lake.published(), *arguments), "curator", why)


def plan(lake, *lines):
    file = lake.root.parent / "fixes.csv"
    file.write_text("\n".join(("action,kind,left,right", *lines)))
    return plan_corrections(lake, None, file, None)


def store(lake, planned, name="june"):
    """Store a plan in the current snapshot, as the next build would in its own."""
    save_corrections(lake.published().path, [replace(line, since=line.since or name) for line in planned.lines])
    planned.outcomes.save(lake.published().registry)


def statuses(lake):
    return [decision.status for decision in reversed(DecisionLog(lake).decisions(lake.published()))]


def test_a_mistake_is_refused_in_one_sentence(lake, people):
    (first, papers, members), (second, _, others), _ = people
    for message, action, *arguments in (
        ("both are author", actions.merge, "author", first, first),
        (f"has no venue {first}", actions.take_down, "venue", first),
        ("the kind is 'field'", actions.take_down, "field", first),
        ("is not a member of", actions.split, "author", first, others[:1]),
        ("nothing would remain", actions.split, "author", first, members),
        ("is not an author of", actions.move_paper, papers[0], second, first),
        ("name cannot be empty", actions.set_value, "author", first, "name", " "),
    ):
        with pytest.raises(InputError, match=message):
            action(lake.published(), *arguments)


def test_a_split_lists_the_smaller_part_even_after_a_purge_of_the_evidence(lake, people):
    author, _, members = people[0]
    assert decide(lake, actions.split, "author", author, members[1:]).lines == [f"split,author,{author},{members[0]}"]
    shutil.rmtree(lake.published().evidence)
    assert len(plan(lake).lines[-1].left.members) == len(members) - 1


def test_a_contradiction_is_refused_until_the_other_decision_is_undone(lake, people):
    a, b, c = (person[0] for person in people)
    apart = decide(lake, actions.keep_apart, "author", a, c)
    store(lake, plan(lake))
    merged = decide(lake, actions.merge, "author", a, b)
    assert decide(lake, actions.merge, "author", b, a) == merged
    for action, *ids in ((actions.merge, b, c), (actions.take_down, b)):
        with pytest.raises(Conflict, match=f"Merge {a} and {b}.*undo that decision"):
            decide(lake, action, "author", *ids)
    DecisionLog(lake).undo(apart.id, "curator", "")
    decide(lake, actions.merge, "author", b, c)
    assert statuses(lake) == ["undo pending", "pending", "pending"]


def test_a_paper_can_leave_a_merged_person_but_not_a_confirmed_link(lake, people):
    (a, papers, _), (b, _, members), (c, _, _) = people
    decide(lake, actions.merge, "author", a, b)
    confirmed = decide(lake, actions.judge_link, "author", b, *members[:2], True)
    store(lake, plan(lake))
    decide(lake, actions.move_paper, papers[0], a, c)
    with pytest.raises(Conflict, match=confirmed.id):
        decide(lake, actions.judge_link, "author", b, *members[:2], False)


def test_of_simultaneous_decisions_all_are_kept_unless_they_contradict(lake, people):
    proposals = [
        actions.set_value(lake.published(), "paper", paper, "year", year)
        for paper in people[0][1][:2]
        for year in ("2001", "2002")
    ]
    with ThreadPoolExecutor(4) as pool:  # Each has a log of its own, as each process has.
        futures = [pool.submit(DecisionLog(lake).record, proposal, "curator", "") for proposal in proposals]
    assert sum(isinstance(future.exception(), Conflict) for future in futures) == 2
    assert sorted(one.entity_ids[0] for one in DecisionLog(lake).decisions(lake.published())) == people[0][1][:2]


def test_the_file_wins_and_a_decision_that_it_revoked_stays_aside(lake, people):
    a, b, c = (person[0] for person in people)
    decide(lake, actions.merge, "author", a, b)
    store(lake, plan(lake))
    decide(lake, actions.merge, "author", b, c)
    store(lake, plan(lake, f"different,author,{a},{c}"))
    assert statuses(lake) == ["applied", "set aside"]
    before = plan(lake).digest_parts
    store(lake, revoked := plan(lake, f"revoke,author,{a},{b}"))
    assert statuses(lake) == ["set aside", "set aside"]
    assert before != revoked.digest_parts == plan(lake).digest_parts
    assert not any(line.decision for line in plan(lake).lines)


def test_an_undo_leaves_the_same_line_of_the_file_and_an_earlier_value(lake, people):
    log, paper = DecisionLog(lake), people[0][1][0]
    for year in ("2001", "2002", "2001"):
        last = decide(lake, actions.set_value, "paper", paper, "year", year)
        store(lake, plan(lake))
    assert log.decisions(lake.published())[0].status == "applied"
    log.undo(last.id, "curator", "")
    assert log.decisions(lake.published())[0].status == "undo pending"
    years = [(line.value.text, bool(line.decision)) for line in plan(lake, f"set,paper,{paper},year=2001").lines[1:]]
    assert years == [("2001", True), ("2002", True), ("2001", False)]


def test_a_build_keeps_to_its_decisions_unless_it_failed(home, lake, people):
    settings = replace(load_settings(), sources={"dblp": [home / "may/dblp"]})
    decide(lake, actions.set_value, "author", people[0][0], "name", "A. Tamm")
    begun = open_run(lake, None, settings)
    decide(lake, actions.set_value, "author", people[1][0], "name", "B. Sato")
    assert open_run(lake, None, settings).input_digest == begun.input_digest
    write_manifest(begun.work / "failure.json", {"inputs": begun.input_digest})
    assert open_run(lake, None, load_settings(), is_later_stage=True).input_digest == begun.input_digest
    assert len(open_run(lake, None, settings).corrections) == len(begun.corrections) + 1


@pytest.mark.parametrize("month", ["may", "june"])
def test_a_build_that_starts_again_leaves_out_what_was_undone(home, lake, people, month):
    settings = replace(load_settings(), sources={"dblp": [home / "may/dblp"]})
    takedown = decide(lake, actions.take_down, "author", people[0][0])
    begun = open_run(lake, None, settings)
    assert takedown.id in {line.decision for line in begun.corrections}
    DecisionLog(lake).undo(takedown.id, "curator", "")
    assert open_run(lake, None, load_settings(), is_later_stage=True).input_digest == begun.input_digest
    again = open_run(lake, None, replace(settings, sources={"dblp": [home / month / "dblp"]}), scheduled=True)
    assert not any(line.decision for line in again.corrections)


def test_a_merge_is_undone_only_after_the_decisions_that_build_on_it(lake, people):
    log, ((a, papers, _), (b, _, _), (c, _, _)) = DecisionLog(lake), people
    merged = decide(lake, actions.merge, "author", a, b)
    decide(lake, actions.move_paper, papers[1], a, None)  # It is of the same build, so it does not build on the merge.
    store(lake, plan(lake))
    decide(lake, actions.set_value, "author", b, "name", "B. Sato")
    moved = decide(lake, actions.move_paper, papers[0], a, None)
    for _ in ("pending", "applied"):
        with pytest.raises(Conflict, match=rf'first undo "{moved.summary}" \({moved.id}\)$'):
            log.undo(merged.id, "curator", "")
        store(lake, plan(lake), "july")
    log.undo(moved.id, "curator", "")
    assert log.undo(merged.id, "curator", "").status == "undo pending"
    with pytest.raises(Conflict, match=f"next build undoes.*{merged.summary}"):
        decide(lake, actions.merge, "author", b, c)


def test_a_decision_on_a_merge_that_was_undone_during_its_build_is_set_aside(lake, people):
    a, b, c = (person[0] for person in people)
    merged = decide(lake, actions.merge, "author", a, b)
    under_way = plan(lake)
    DecisionLog(lake).undo(merged.id, "curator", "")
    decide(lake, actions.merge, "author", b, c)
    store(lake, under_way)
    store(lake, plan(lake), "july")
    assert statuses(lake) == ["undone", "set aside"]


def test_a_split_is_undone_only_after_the_values_that_were_set_on_its_part(lake, people):
    log, ((whole, _, _), (part, _, members), _) = DecisionLog(lake), people
    # The snapshot stands for the one after the split, in which the listed member has another author's id.
    line = Correction("split", "author", Side(id=whole), side_of_member("author", members[0]), 1)
    entry = {"who": "curator", "why": "", "action": "split", "kind": "author", "entity_ids": [whole], "summary": ""}
    split = Journal(lake.decisions).append(entry | {"lines": [line_as_json(line)]})["id"]
    save_corrections(lake.published().path, [replace(line, decision=split, since="may")])
    named = [decide(lake, actions.set_value, "author", author, "name", "B. Sato") for author in (part, whole)]
    with pytest.raises(Conflict, match=named[0].id):
        log.undo(split, "curator", "")
    log.undo(named[0].id, "curator", "")
    assert log.undo(split, "curator", "").status == "undo pending"


def test_an_undo_line_beats_a_decision_only_when_it_is_new(lake, people):
    a, b, c = (person[0] for person in people)
    old = f"restore,author,{a},", f"revoke,author,{b},name"
    decide(lake, actions.take_down, "author", a)
    store(lake, plan(lake, *old))  # The released snapshot does not say which lines it has read.
    decide(lake, actions.set_value, "author", b, "name", "B. Sato")
    store(lake, plan(lake, *old))
    decide(lake, actions.set_value, "author", c, "name", "C. Reyes")
    store(lake, plan(lake, *old, f"revoke,author,{c},name"))
    assert statuses(lake) == ["applied", "applied", "set aside"]


def test_a_file_can_revoke_a_split_that_lists_a_text(lake):
    part = Side.listing(side_of_member("venue", name) for name in ("text:estuary letters", "mag:2"))
    line = Correction("split", "venue", Side(id=1), part, 1, new=False, decision="d")
    save_corrections(lake.published().path, [line])
    assert plan(lake, "revoke,venue,1,text:Estuary Letters | mag:2").lines == []


def test_an_orcid_is_not_given_to_two_authors_at_once(lake, people):
    first = decide(lake, actions.set_value, "author", people[0][0], "orcid", "0000-0002-1825-0097")
    with pytest.raises(Conflict, match=first.id):
        decide(lake, actions.set_value, "author", people[1][0], "orcid", "0000-0002-1825-0097")


def test_scrubbing_erases_only_what_is_about_the_subject(lake, people):
    for (author, _, _), name in zip(people, ("Plimsoltra", "Zorvetch"), strict=False):
        made = decide(lake, actions.set_value, "author", author, "name", name, why=f"{name} wrote")
        DecisionLog(lake).undo(made.id, "curator", f"{name} wrote again")
    journal, subject = Journal(lake.decisions), people[0][0]
    takedown = Correction(
        "remove", "author", Side("mag", "1"), None, 2, fingerprint=Fingerprint(ids=frozenset({subject}))
    )
    for entry, _ in scrubbed_entries(journal.entries(), [takedown]):
        journal.replace(entry)
    assert [str(journal.entries()).count(name) for name in ("Plimsoltra", "Zorvetch")] == [0, 3]
    assert scrubbed_entries(journal.entries(), [takedown]) == []


def test_curation_loads_no_heavy_package():
    heavy = {"pyspark", "torch", "pandas", "great_expectations"}
    code = f"import sys, oag.curation.decisions; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
