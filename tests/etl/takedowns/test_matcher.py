"""Test the matching rules on literal records: first a graph in which the subject is named, and then later dumps."""

from dataclasses import replace

import pyarrow as pa
import pytest

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.pairs import expand_to_members, with_exemptions
from oag.etl.records import AUTHOR, RECORDS
from oag.etl.takedowns.matcher import RULES, SNAPSHOT_RULES, Matcher
from oag.etl.takedowns.rejects import redact_rejects, takedown_digests
from oag.etl.takedowns.resolving import exact_fingerprint
from oag.etl.takedowns.search import fingerprint_from, with_fingerprint
from oag.graph.schema.tables import LONG

TITLE = "Quillwort sediments of alpine tarns: a survey, part 1"
WITH_IDS = pa.list_(pa.struct([*AUTHOR, ("author_id", LONG)]))
PUBLISHED = RECORDS.arrow.set(RECORDS.names.index("authors"), pa.field("authors", WITH_IDS)).append(
    pa.field("paper_id", LONG)
)


def record(name, title, *authors, year=2015, **values):
    """Return the record `source:source_id`. An author is a name, or a name and a dictionary of other values."""
    source, source_id = name.split(":", 1)
    people = (author if isinstance(author, tuple) else (author, {}) for author in authors)
    byline = [{"position": position, "name": raw_name, **more} for position, (raw_name, more) in enumerate(people, 1)]
    return {"source": source, "source_id": source_id, "title": title, "year": year, "authors": byline or None} | values


def learn(line, rows, schema=RECORDS.arrow, rules=RULES):
    """Return the line with the facts that one pass over the rows adds to its fingerprint."""
    matches = Matcher([line], rules).matches(pa.Table.from_pylist(rows, schema))
    return with_fingerprint(line, fingerprint_from(line.kind, matches.to_pylist()))


def taken_down(kind, graph):
    """Return a `remove` line for the entity with id 1, resolved in the records `graph`."""
    line = Correction("remove", kind, Side(id=1), None, 2, fingerprint=Fingerprint(ids=frozenset({1})))
    for _ in range(2):
        line = learn(line, graph, PUBLISHED, SNAPSHOT_RULES)
    return line


def remaining_names(line, rows):
    """Apply the takedown, and return the authors' names that stay in each record that stays."""
    while (extended := learn(line, rows)).fingerprint != line.fingerprint:
        line = extended
    kept = Matcher([line]).remove_subjects(pa.Table.from_pylist(rows, RECORDS.arrow)).to_pylist()
    return {f"{row['source']}:{row['source_id']}": [author["name"] for author in row["authors"] or ()] for row in kept}


@pytest.fixture(scope="module")
def paper():
    own = record("mag:1", TITLE, "Ada Tamm", "Bo Li", doi="10.1000/a", paper_id=1)
    journal = own | {"source_id": "2", "doi": "10.1000/b", "year": 2016, "paper_id": 2}
    return taken_down("paper", [own, journal])


@pytest.mark.parametrize(
    "row",
    [
        record("mag:77", TITLE.upper(), "A. Tamm"),
        record("crossref:10.1000/a", "Brachsenkraut in Bergseen", doi="10.1000/a"),
        record("csv:x", "Quillwort sediments of alpine tarns", "Tamm, Ada", year=None),
        record("csv:x", TITLE.replace("Quill", "Quil"), "Tamm Ada", year=2014),
        record("csv:x", TITLE),
        record("arxiv:1", TITLE, "Ada Tamm", year=2013, doi="10.48550/arxiv.1"),
        record("crossref:10.1000/e", f"Erratum to: {TITLE}", "Ada Tamm", year=2021, doi="10.1000/e"),
        record("mag:1", "A title that its source has rewritten", "Ada Tamm", "Bo Li"),
    ],
)
def test_a_paper_is_recognised_under_another_id_or_in_another_source(paper, row):
    assert remaining_names(paper, [row]) == {}


@pytest.mark.parametrize(
    "row",
    [
        record("mag:1", "The paper that now has its id", "Ada Tamm", "Ines Paz"),
        record("mag:88", TITLE, "Ada Tamm", "Bo Li", year=2016),
        record("csv:x", TITLE, "Ada Tamm", "Bo Li", doi="10.1000/later"),
        record("csv:x", TITLE.replace("1", "2"), "Ada Tamm", "Bo Li"),
        record("csv:x", TITLE, "Ines Paz"),
        record("csv:x", "Another chapter of the same book", "Ines Paz", doi="10.1000/a"),
    ],
)
def test_other_papers_stay(paper, row):
    assert len(remaining_names(paper, [row])) == 1


def test_a_generic_title_takes_only_its_own_editorial():
    line = taken_down("paper", [record("mag:1", "Editorial", "Ada Tamm", volume="3", first_page="1", paper_id=1)])
    rows = [
        record("csv:same", "Editorial", "A. Tamm", volume="3", first_page="1"),
        record("csv:page", "Editorial", "Ada Tamm", volume="3", first_page="90"),
        record("csv:year", "Editorial", "Ada Tamm", year=2016),
        record("csv:unsigned", "Editorial"),
    ]
    assert set(remaining_names(line, rows)) == {"csv:page", "csv:year", "csv:unsigned"}


def test_a_wrong_doi_does_not_lead_on_to_its_own_paper(paper):
    rows = [
        record("mag:1", TITLE, "Ada Tamm", "Bo Li", doi="10.1000/other"),
        record("dblp:other", "Lichens on roofs", "Ada Tamm", doi="10.1000/other"),
    ]
    assert set(remaining_names(paper, rows)) == {"dblp:other"}


def graph_of(*people):
    """Return a snapshot's records, one for each person, who is given as a name, an author id and a co-author."""
    return [
        record(
            f"mag:{i}",
            f"Study number {i} of mosses",
            (name, {"author_id": author_id}),
            (coauthor, {"author_id": 100 + i}),
        )
        for i, (name, author_id, coauthor) in enumerate(people)
    ]


def test_a_rare_name_is_removed_wherever_it_occurs():
    line = taken_down("author", graph_of(("Robert Quillfeather", 1, "Ada Tamm")))
    rows = [
        record("csv:1", "Study number 0 of mosses", "Ada Tamm", "Bob Quillfeather"),
        record("csv:2", "Study number 0 of mosses", "Robert Quilfeather", "Ada Tamm"),
        record("csv:3", "Something quite new", "Quillfeather R", "Ines Paz"),
        record("csv:4", "Something else again", "Quillfeather Robert", "Edith Quillfeather"),
    ]
    names = {"csv:1": ["Ada Tamm"], "csv:2": ["Ada Tamm"], "csv:3": ["Ines Paz"], "csv:4": ["Edith Quillfeather"]}
    assert remaining_names(line, rows) == names


def test_a_common_name_is_matched_by_papers_ids_and_coauthors_and_namesakes_stay():
    line = taken_down("author", graph_of(("Wei Wang", 1, "Ada Tammisto"), ("Wei Wang", 2, "Ines Paz")))
    own, lumped = ("Wei Wang", {"source_id": "own"}), ("Wei Wang", {"source_id": "all"})
    rows = [
        record("aminer:own", "Study number 0 of mosses", own),
        record("aminer:by-id", "Something quite new", own),
        record("csv:copy", "Something quite new", "W. Wang"),
        record("csv:coauthor", "Another new thing", "Wei Wang", "A. Tammisto"),
        record("openalex:own", "Study number 0 of mosses", lumped),
        record("openalex:namesake", "Study number 1 of mosses", lumped),
        record("openalex:unknown", "A third new thing", lumped),
        record("aminer:reused", "A fourth new thing", ("Anna Wang", {"source_id": "own"})),
    ]
    stay = {name for name, byline in remaining_names(line, rows).items() if any("Wang" in author for author in byline)}
    assert stay == {"openalex:namesake", "openalex:unknown", "aminer:reused"}


def test_a_namesake_in_the_same_byline_stays_also_once_the_person_is_purged():
    line = taken_down("author", graph_of(("Y. Wang", 1, "Y. Wang")))
    row = record("dblp:a", "Study number 0 of mosses", "Y. Wang", "Y. Wang")
    assert (
        remaining_names(line, [row])
        == remaining_names(line, [row | {"authors": row["authors"][1:]}])
        == {"dblp:a": ["Y. Wang"]}
    )


def test_a_different_line_keeps_a_later_namesake_in_every_source():
    line = taken_down("author", graph_of(("Robert Quillfeather", 1, "Ada Tamm")))
    rows = [record(name, "Something quite new", "Robert Quillfeather") for name in ("csv:1", "dblp:1")]
    line = learn(line, rows)
    apart = Correction("different", "author", Side(id=1), Side("csv", "1", 1), 2)
    assert not any(remaining_names(line, rows).values())
    exempted = learn(with_exemptions(line, [apart]), rows)
    assert all(remaining_names(exempted, rows).values())
    assert not any(remaining_names(with_exemptions(exempted, []), rows).values())


@pytest.fixture(scope="module")
def split_off():
    """The takedown of a person whose paper has the title of a namesake's paper, and both papers in two sources."""
    owners = {"csv:1": 1, "dblp:1": 1, "csv:2": 2, "dblp:2": 2}
    graph = [
        record(name, TITLE, ("Robert Quillfeather", {"author_id": owner}), paper_id=10 + owner)
        for name, owner in owners.items()
    ]
    return taken_down("author", graph), [record(name, TITLE, "Robert Quillfeather") for name in owners]


def spared_records(line, pairs, rows):
    exempted = with_exemptions(line, [part for pair in pairs for part in expand_to_members(pair)])
    return {name for name, authors in remaining_names(exempted, rows).items() if authors}


@pytest.mark.parametrize("staying", [["csv:2"], ["csv:2", "dblp:1"]], ids=["as split", "one has moved over since"])
def test_a_split_spares_the_other_part_but_no_mention_of_the_removed_part(split_off, staying):
    line, rows = split_off
    rest = Side(id=2, members=tuple(Side(*name.split(":"), 1) for name in staying))
    split = Correction("split", "author", rest, Side("csv", "1", 1), 2)
    assert spared_records(line, [split], rows) == {"csv:2", "dblp:2"}


def test_a_namesake_stays_though_their_record_has_another_title_than_their_paper():
    other_title, coauthor = "Lichens of the southern fjords in winter", "Ada Rarename"
    graph = [
        record("csv:1", TITLE, ("Robert Quillfeather", {"author_id": 1}), coauthor, paper_id=11),
        record("csv:2", other_title, ("Robert Quillfeather", {"author_id": 2}), coauthor, paper_id=12),
    ]
    rows = [record("csv:1", TITLE, "Robert Quillfeather", coauthor)]
    rows.append(record("csv:2", other_title.replace("Lichens", "Lichns"), "Robert Quillfeather", coauthor))
    expected = {"csv:1": [coauthor], "csv:2": ["Robert Quillfeather", coauthor]}
    assert remaining_names(taken_down("author", graph), rows) == expected


def test_a_different_line_can_spare_a_mention_that_the_graph_gave_to_the_person(split_off):
    line, rows = split_off
    apart = Correction("different", "author", Side(id=1), Side("csv", "1", 1), 2)
    assert {"csv:1", "dblp:1"} <= spared_records(line, [apart], rows)


def test_initials_alone_count_only_in_the_persons_years_and_without_a_namesake():
    line = taken_down("author", graph_of(("Ada Varnoke", 1, "Bo Li")))
    recent, old = (record(f"csv:{year}", f"On the year {year}", "A. Varnoke", year=year) for year in (2019, 1952))
    assert remaining_names(line, [recent, old]) == {"csv:2019": [], "csv:1952": ["A. Varnoke"]}
    assert all(remaining_names(line, [recent, record("csv:other", "On other things", "Anton Varnoke")]).values())


def test_a_member_with_another_title_and_doi_is_removed_and_later_recognised_by_them():
    members = [record(name, TITLE, "Ada Tamm", doi="10.1000/a", paper_id=1) for name in ("mag:1", "aminer:1")]
    own = record("aminer:1", "The title that another source gives", "Ada Tamm", doi="10.1000/b", year=2005)
    line = learn(taken_down("paper", members), [own])
    reused = record("aminer:1", "The paper that now has its id", "Ada Tamm", doi="10.1000/c")
    assert set(remaining_names(line, [own | {"source_id": "2"}, reused])) == {"aminer:1"}


def test_an_affiliation_that_contains_the_name_is_removed_too():
    line = taken_down("author", graph_of(("Robert Quillfeather", 1, "Ada Tamm")))
    affiliations = [{"printed": "R. Quillfeather and A. Tamm are with Tartu"}, {"printed": "Quillfeather Hall, Ulm"}]
    row = record(
        "csv:1", "Study number 0 of mosses", "Robert Quillfeather", ("Ada Tamm", {"affiliations": affiliations})
    )
    [kept] = Matcher([line]).remove_subjects(pa.Table.from_pylist([row], RECORDS.arrow)).to_pylist()
    assert [entry["printed"] for author in kept["authors"] for entry in author["affiliations"]] == [
        "Quillfeather Hall, Ulm"
    ]


def test_drop_takes_only_what_it_names():
    rows = [record(name, TITLE, "Ada Tamm", ("Bo Li", {"source_id": "b"})) for name in ("mag:1", "aminer:1")]

    def dropped(kind, side):
        line = Correction("drop", kind, side, None, 2)
        return remaining_names(replace(line, fingerprint=exact_fingerprint(line, side)), rows)

    whole = {"aminer:1": ["Ada Tamm", "Bo Li"]}
    assert dropped("paper", Side("mag", "1")) == whole
    assert dropped("author", Side("mag", "1", 1)) == whole | {"mag:1": ["Bo Li"]}
    assert dropped("author", Side("mag", "b")) == whole | {"mag:1": ["Ada Tamm"]}


def test_rejects_that_quote_a_subject_lose_their_text(paper):
    person = taken_down("author", graph_of(("Jörg Müllerhaus", 1, "Ada Tamm")))
    quoting = [
        '{"title": "QUILLWORT sediments o',
        r'{"name": "J. M\u00fcllerhaus"',
        "<a>M&uuml;llerhaus",
        "1\t\t10.1000/a",
    ]
    rejects = pa.table({"raw": [*quoting, "Alpine lakes, by Ada Tamm", None]})
    raws = redact_rejects(takedown_digests([paper, person]), rejects)["raw"].to_pylist()
    assert list(filter(None, raws)) == ["Alpine lakes, by Ada Tamm"]


def test_a_stored_fingerprint_is_read_back_and_its_digests_do_not_change(paper):
    assert Fingerprint.from_json(paper.fingerprint.as_json()) == paper.fingerprint
    stored = Fingerprint.from_json({"digests": "a3a71efb70d0b1c9", "exemptions": "", "ids": [], "members": []})
    assert stored.has(Trait.TITLE, "None quillwortsedimentsofalpinetarnsasurveypart1")
    assert stored.digests < paper.fingerprint.digests
