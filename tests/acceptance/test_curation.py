"""Every kind of decision through a rebuild, and back out again. The tests share one lake, and run in this order."""

import csv
import io
from random import Random

import pytest

from oag.curation import actions
from oag.curation.decisions import Conflict, DecisionLog
from oag.etl.corrections.items import items_of_entity
from oag.etl.corrections.lookup import Lookup
from oag.graph.lake.layout import Lake
from tests.dumps import dblp_record, write_aminer, write_dblp, write_mag
from tests.lakes import author_ids, build, cli, paper_ids, query, source_flags
from tests.oag.pipeline.takedown_world import files_with

pytestmark = pytest.mark.acceptance
ORCID, OTHER_ORCID = "0000-0002-1825-0097", "0000-0001-5109-3700"
PROLIFIC, COAUTHORS = "Ada Tamm 0001", ["Bruno Okafor", "Carla Reyes", "Dario Novak", "Edith Sato", "Falk Lindqvist"]
INSTITUTIONS = ["University of Tartu, Estonia", "University of Oslo, Norway", "Aalto University, Finland"]
JOURNALS = ["Journal of Mosses", "Estuary Letters", "Glacier Review", "Annals of Soil"]
PAPERS, LEAVING, SHIFTING = 240, 200, 201
"""The number of papers, one that leaves the later dumps, and one whose author list gains a name at its start."""


def byline(number):
    """Two thirds of the papers are by one person, who has an ORCID and one id in each source."""
    first = PROLIFIC if number < 160 else "Greta Ilves" if number < 180 else "Hugo Brandvold" if number < 230 else None
    return [first or "Kaja Zorvetch", COAUTHORS[number % len(COAUTHORS)]]


def write_dumps(folder, is_later=False):
    random, papers = Random(0), {}
    for number in range(PAPERS):
        words = ("".join(random.choice("bdfgklmprstv") + random.choice("aiou") for _ in range(4)) for _ in range(4))
        names = ["Ilse Quirin"] * (is_later and number == SHIFTING) + byline(number)
        papers[number] = " ".join(words).capitalize(), names
    papers = {number: paper for number, paper in papers.items() if not (is_later and number == LEAVING)}
    people = ["Ilse Quirin", *COAUTHORS, *dict.fromkeys(byline(number)[0] for number in range(PAPERS))]
    records = [
        dblp_record(
            f"journals/j{n % 4}/{n}",
            authors=[(name, ORCID) if name == PROLIFIC else name for name in names],
            title=title,
            year=2015,
            journal=JOURNALS[n % 4],
        )
        for n, (title, names) in papers.items()
    ]
    write_dblp(folder / "dblp/dblp.xml", records)
    write_mag(
        folder / "mag",
        Papers=[
            {"PaperId": 1000 + n, "OriginalTitle": title, "Year": 2015, "Date": "2015-03-04", "JournalId": 1 + n % 4}
            for n, (title, _) in papers.items()
        ],
        Journals=[{"JournalId": 1 + n, "DisplayName": name} for n, name in enumerate(JOURNALS)],
        Affiliations=[
            {"AffiliationId": 1 + n, "DisplayName": name.partition(",")[0]} for n, name in enumerate(INSTITUTIONS)
        ],
        Authors=[{"AuthorId": 1 + n, "DisplayName": name.removesuffix(" 0001")} for n, name in enumerate(people)],
        PaperAuthorAffiliations=[
            {"PaperId": 1000 + n, "AuthorId": 1 + people.index(name), "AffiliationId": 1 + people.index(name) % 3}
            | {"AuthorSequenceNumber": position, "OriginalAuthor": name.removesuffix(" 0001")}
            for n, (_, names) in papers.items()
            for position, name in enumerate(names, 1)
        ],
    )
    entries = [
        {"id": f"p{n}", "title": title, "year": 2015, "venue": {"raw": JOURNALS[n % 4]}}
        | {
            "authors": [
                {"name": name.removesuffix(" 0001"), "org": INSTITUTIONS[people.index(name) % 3]} for name in names
            ]
        }
        for n, (title, names) in papers.items()
    ]
    write_aminer(folder / "aminer/a.txt", entries)


def mention(number, position=1):
    return f"dblp:journals/j{number % 4}/{number}#{position}"


class Curated:
    """A lake with its first snapshot, the ids in that snapshot, and the decisions made since, by a short name."""

    def __init__(self, home):
        self.home, self.lake, self.made = home, Lake.at(home / "lake"), {}
        self.log = DecisionLog(self.lake)
        write_dumps(home / "first")
        write_dumps(home / "later", is_later=True)
        build(self.lake.root, home / "first", "--snapshot=first")
        self.first_rows = self.all_rows()
        self.papers = {
            int(id_) - 1000: paper
            for id_, paper in self.rows("SELECT source_id, paper_id FROM paper_sources WHERE source = 'mag'")
        }
        self.people = {name.split()[0]: id_ for name, id_ in self.rows("SELECT name, author_id FROM authors")}
        self.venues, self.places = (
            [
                id_
                for (id_,) in self.rows(f"SELECT {kind}_id FROM {kind}_sources WHERE source = 'mag' ORDER BY source_id")
            ]
            for kind in ("venue", "affiliation")
        )

    def rows(self, sql):
        return query(self.lake.root, sql)

    def all_rows(self):
        # A paper that was merged with one in `train` stays there, because a model may have read it.
        tables = (
            "(SELECT * EXCLUDE (split) FROM papers)",
            "authors",
            "venues",
            "affiliations",
            "authorships",
            "paper_sources",
        )
        return {f"{table} {row}" for table in tables for row in self.rows(f"FROM {table}")}

    def decide(self, name, action, *arguments, why="checked against the paper"):
        self.made[name] = self.log.record(action(self.lake.published(), *arguments), "curator", why).id

    def undo(self, *names):
        for name in names:
            self.log.undo(self.made[name], "second curator", "a mistake")

    def statuses(self):
        found = {decision.id: decision.status for decision in self.log.decisions(self.lake.published())}
        return {name: found[id_] for name, id_ in self.made.items()}

    def members(self, kind, entity_id):
        return {item.members[0] for item in items_of_entity(Lookup(self.lake.published()), kind, entity_id)}

    def run(self, *arguments):
        outcome = cli(*arguments, "--lake", self.lake.root)
        assert outcome.status == 0, outcome.err
        return outcome

    def corrections_flag(self, *lines):
        (self.home / "fixes.csv").write_text("\n".join(("action,kind,left,right", *lines)))
        return f"--corrections={self.home / 'fixes.csv'}"


@pytest.fixture(scope="module")
def curated(spark, tmp_path_factory):
    return Curated(tmp_path_factory.mktemp("curated"))


@pytest.fixture(scope="module")
def second(curated):
    """The lake after a scheduled build of new dumps, with one decision of each kind, and one made during the build."""
    c, papers, people = curated, curated.papers, curated.people
    c.decide("split author", actions.split, "author", people["Ada"], [mention(n) for n in range(60, 160)])
    c.decide("move to another", actions.move_paper, papers[70], people["Bruno"], people["Hugo"])
    c.decide("move to new", actions.move_paper, papers[SHIFTING], people["Hugo"], None)
    c.decide("move what leaves", actions.move_paper, papers[LEAVING], people["Hugo"], None)
    c.decide("set what leaves", actions.set_value, "paper", papers[LEAVING], "year", "1999")
    c.decide("merge authors", actions.merge, "author", people["Greta"], people["Dario"])
    c.decide("keep apart", actions.keep_apart, "author", people["Carla"], people["Edith"])
    c.decide("cut", actions.judge_link, "author", people["Falk"], mention(4, 2), mention(9, 2), False)
    c.decide("confirm", actions.judge_link, "author", people["Edith"], mention(3, 2), mention(8, 2), True)
    c.decide("split paper", actions.split, "paper", papers[5], ["aminer:p5"])
    c.decide("merge papers", actions.merge, "paper", papers[161], papers[166])
    c.decide("split venue", actions.split, "venue", c.venues[0], ["text:journal of mosses"])
    c.decide("merge venues", actions.merge, "venue", c.venues[1], c.venues[2])
    parsed = [name for name in c.members("affiliation", c.places[0]) if name.startswith("name:")]
    c.decide("split institution", actions.split, "affiliation", c.places[0], parsed)
    c.decide("year", actions.set_value, "paper", papers[1], "year", "2011")
    c.decide("retracted", actions.set_value, "paper", papers[1], "retracted", "yes")
    for name in (161, 166):
        c.decide(f"title {name}", actions.set_value, "paper", papers[name], "title", f'Mosses, "tides" & x={name}')
    c.decide("orcid", actions.set_value, "author", people["Carla"], "orcid", f"https://orcid.org/{OTHER_ORCID}")
    c.decide("name", actions.set_value, "author", people["Kaja"], "name", "Kaja Plimsoltra", why="Plimsoltra wrote")
    c.decide("venue name", actions.set_value, "venue", c.venues[3], "name", "Pedology Quarterly")
    c.decide("country", actions.set_value, "affiliation", c.places[1], "country", "Germany")
    c.decide("clear", actions.set_value, "affiliation", c.places[2], "country", "")
    c.decide("against the file", actions.set_value, "paper", papers[2], "kind", "book")
    c.decide("take down", actions.take_down, "paper", papers[190])
    file = c.corrections_flag("set,paper,mag:1002,kind=Thesis")
    flags = [*source_flags(c.home / "later"), file, "--scheduled"]
    name = c.run("stage", "ingest", *flags).out.strip()
    for stage in ("link", "merge", "check", "publish"):
        if stage == "merge":
            c.decide("during the build", actions.set_value, "paper", papers[3], "doi", "https://doi.org/10.1000/AB")
        c.run("stage", stage, *flags, f"--snapshot={name}")
    c.second = name
    return c


def test_each_decision_is_applied_set_aside_or_left_for_the_next_build(second):
    assert {name: status for name, status in second.statuses().items() if status != "applied"} == {
        "move what leaves": "set aside",
        "set what leaves": "set aside",
        "against the file": "set aside",
        "during the build": "pending",
    }
    listed = list(csv.DictReader(io.StringIO(second.run("corrections", "--format=csv").out)))
    row = next(row for row in listed if row["decision"] == second.made["country"])
    assert (row["right"], row["since"], row["who"], row["status"]) == (
        "country=DE",
        second.second,
        "curator",
        "applied",
    )
    assert (listed[-1]["right"], listed[-1]["status"]) == ("doi=10.1000/ab", "pending")
    assert " and 58 more " in second.run("corrections").out
    assert max(row["right"].count("|") for row in listed) == 59
    assert "pending   1 decision" in second.run("status").out


def test_people_are_split_moved_and_merged(second):
    ids, people = author_ids(second.lake.root), second.people
    assert {ids[mention(n)] for n in range(60, 160)} == {people["Ada"]}
    (smaller_part,) = {ids[mention(n)] for n in range(60)}
    assert smaller_part not in people.values()
    assert ids[mention(70, 2)] == ids["mag:1070#2"] == people["Hugo"]
    assert {ids[mention(n, 2)] for n in range(0, PAPERS, 5) if n not in (70, 190, LEAVING)} == {people["Bruno"]}
    assert {ids[mention(n)] for n in range(180, 230) if n not in (190, LEAVING, SHIFTING)} == {people["Hugo"]}
    assert second.rows(f"SELECT name, n_papers FROM authors WHERE author_id = {ids[mention(SHIFTING, 2)]}") == [
        ("Hugo Brandvold", 1)
    ]
    assert ids[mention(170)] == ids[mention(2, 2)]
    assert ids[mention(4, 2)] != ids[mention(9, 2)]
    assert len({ids[mention(n, 2)] for n in range(4, PAPERS, 5)}) == 2


def test_papers_venues_and_institutions_are_split_and_merged(second):
    ids = paper_ids(second.lake.root)
    assert ids["aminer:p5"] != ids["mag:1005"] == ids["dblp:journals/j1/5"] == second.papers[5]
    assert len({ids[name] for name in ("mag:1161", "aminer:p161", "mag:1166", "aminer:p166")}) == 1
    assert "mag:1190" not in ids
    assert second.members("venue", second.venues[0]) == {"mag:1", "dblp:journals/j0"}
    assert second.rows("SELECT count(DISTINCT venue_id) FROM venue_sources WHERE source_id IN ('2', '3')") == [(1,)]
    assert second.rows("SELECT count(*) FROM affiliations WHERE name ILIKE '%Tartu%'") == [(2,)]


def test_values_are_published_and_what_is_derived_agrees(second):
    paper, rows = second.papers[1], second.rows
    assert rows(f"SELECT year, date, retracted FROM papers WHERE paper_id = {paper}") == [(2011, None, True)]
    assert rows("SELECT count(*) FROM families WHERE year = 2011") == [(1,)]
    assert {"year", "date", "retracted"} <= set(rows(f"SELECT columns FROM changes WHERE id = {paper}")[0][0])
    assert rows("SELECT title FROM papers WHERE title LIKE 'Mosses%'") == [('Mosses, "tides" & x=166',)]
    assert rows(f"SELECT kind FROM papers WHERE paper_id = {second.papers[2]}") == [("thesis",)]
    for table in ("authors WHERE orcid", "author_sources WHERE source_id"):
        assert rows(f"SELECT author_id FROM {table} = '{OTHER_ORCID}'") == [(second.people["Carla"],)]
    assert rows("SELECT venue_id FROM venue_names WHERE name = 'Pedology Quarterly'") == [(second.venues[3],)]
    assert rows("SELECT author_id FROM find_author('Kaja Plimsoltra')") == [(second.people["Kaja"],)]
    countries = dict(rows("SELECT affiliation_id, country FROM affiliations"))
    assert [countries[place] for place in second.places[1:]] == ["DE", None]
    assert f"2011  [set by a correction since {second.second}, decision" in second.run("explain", paper).out


@pytest.fixture(scope="module")
def third(second):
    """The lake after a build that names no dumps, whose decisions change the results of the earlier ones."""
    c, people, ids = second, second.people, author_ids(second.lake.root)
    with pytest.raises(Conflict, match=c.made["split author"]):
        c.decide("rejoin", actions.merge, "author", people["Ada"], ids[mention(0)])
    c.decide("move from merged", actions.move_paper, c.papers[171], people["Greta"], people["Edith"])
    c.decide("move from part", actions.move_paper, c.papers[10], ids[mention(10)], None)
    c.decide("year again", actions.set_value, "paper", c.papers[1], "year", "2012")
    c.decide("take down person", actions.take_down, "author", people["Kaja"], why="Plimsoltra asked")
    c.decide("take down part", actions.take_down, "author", ids[mention(SHIFTING, 2)])
    file = c.corrections_flag(f"revoke,affiliation,{c.places[1]},country")
    c.run("run", "--until=publish", file)
    c.third = c.lake.current()
    return c


def test_later_decisions_build_on_earlier_ones(third):
    ids, people = author_ids(third.lake.root), third.people
    assert ids[mention(171)] == people["Edith"]
    assert {ids[mention(n)] for n in range(162, 180) if n not in (166, 171)} == {ids[mention(2, 2)]}
    groups = [{ids[mention(n)] for n in numbers} for numbers in ([10], {*range(60)} - {10}, range(60, 160))]
    assert sum(map(len, groups)) == len(set().union(*groups)) == 3
    assert third.rows(f"SELECT year FROM papers WHERE paper_id = {third.papers[1]}") == [(2012,)]
    assert third.rows("SELECT paper_id FROM papers WHERE doi = '10.1000/ab'") == [(third.papers[3],)]
    assert third.rows(f"SELECT country FROM affiliations WHERE affiliation_id = {third.places[1]}") == [("NO",)]
    assert third.statuses()["country"] == "set aside"
    third.run("run", "--until=publish")
    assert third.lake.current() == third.third


def test_a_person_who_was_split_off_is_taken_down_alone(third):
    ids = author_ids(third.lake.root)
    assert not {mention(SHIFTING, 2), f"mag:{1000 + SHIFTING}#2", f"aminer:p{SHIFTING}#2"} & ids.keys()
    assert {ids[mention(n)] for n in range(202, 230)} == {third.people["Hugo"]}


def test_a_purge_leaves_no_value_or_reason_of_a_removed_person(third):
    assert "curation/decisions" in third.run("takedowns").out
    third.run("gc")
    assert files_with(third.lake.root, ["plimsoltra"]) == []
    assert "All takedowns have been purged" in third.run("takedowns").err
    assert third.statuses()["take down person"] == "applied"


def test_a_rollback_makes_decisions_pending_again_but_keeps_takedowns(third):
    before = third.statuses()
    third.run("rollback")
    changed = {name: status for name, status in third.statuses().items() if status != before[name]}
    pending = ("during the build", "move from merged", "move from part", "year again")
    assert changed == dict.fromkeys(pending, "pending") | {"country": "applied"}
    third.run("rollback", third.third)


def test_undoing_every_decision_restores_the_first_graph(third):
    with pytest.raises(Conflict, match=third.made["move from merged"]):
        third.undo("merge authors")
    third.undo(*reversed(third.made))
    assert {"undo pending", "undone"} == set(third.statuses().values())
    file = third.corrections_flag("revoke,paper,mag:1002,kind")
    third.run("run", "--until=publish", *source_flags(third.home / "first"), file)
    assert set(third.statuses().values()) == {"undone"}
    assert sorted(third.all_rows() ^ third.first_rows) == []
