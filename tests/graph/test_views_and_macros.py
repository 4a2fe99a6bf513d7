"""What a client finds in oag.duckdb."""

import shutil
from collections import Counter, defaultdict
from itertools import permutations

import duckdb
import pytest

from oag.graph.duckdb.macros import MACROS
from oag.graph.lake.layout import Lake
from tests.library import DOI, PLACES, tables

ROWS = tables()
PAPERS = {one["paper_id"]: one for one in ROWS["papers"]}
BYLINES = defaultdict(list)
for signed in ROWS["authorships"]:
    BYLINES[signed["paper_id"]].append(signed)


@pytest.fixture(scope="module")
def ask(library, tmp_path_factory):
    """Of a copy of the file, with nothing of ours."""
    file = shutil.copy(Lake.at(library).published().database, tmp_path_factory.mktemp("carried") / "some name.duckdb")
    with duckdb.connect(file, read_only=True, config={"autoload_known_extensions": False}) as db:
        yield lambda text, *parameters: db.execute(text, parameters).fetchall()


def test_everything_has_a_comment_and_an_example_that_runs(ask):
    for catalogue in ("tables", "views", "columns", "functions"):
        assert ask(f"FROM duckdb_{catalogue}() WHERE NOT internal AND comment IS NULL") == []
    listed = {name.partition("(")[0]: ask(example) for name, example in ask("SELECT name, example FROM guide")}
    assert listed.keys() == {name for (name,) in ask("SHOW TABLES")} - {"guide"} | MACROS.keys()


@pytest.mark.parametrize(
    ("written", "found"),
    [
        (1, [(1, "paper_id")]),
        (901, [(1, "paper_id")]),
        (902, []),
        (" 3 ", [(3, "paper_id"), (1, "mag")]),
        ("MAG: 3", [(1, "mag")]),
        ("dblp:3", []),
        ("journals/fold/MullerT11", [(1, "dblp")]),
        *((form, [(1, "doi")]) for form in (DOI, f"https://doi.org/{DOI.upper()}", f"DOI: {DOI}.", f"doi:{DOI}")),
        ("pmid:777", [(1, "pmid")]),
        ("mag:777", []),
        *((form, [(2, "arxiv")]) for form in ("arXiv:1001.00002v3", "https://arxiv.org/pdf/1001.00002v1.pdf")),
        *((odd, []) for odd in ("", None, "1.0", "9" * 30, "'; DROP TABLE papers")),
    ],
)
def test_find_paper(ask, written, found):
    assert ask("SELECT paper_id, found_by FROM find_paper(?)", written) == found


def test_resolve_id_on_a_column(ask):
    assert ask("SELECT resolve_id(old_id) FROM (VALUES (901), (902), (7)) t(old_id) ORDER BY old_id") == [
        (7,),
        (1,),
        (None,),
    ]


def test_resolve_id_returns_only_live_ids(ask):
    live, unknown = [7, 1001, 201, 301, 401, 501], [0, 903, 2**53, None]
    assert [ask("SELECT resolve_id(?)", one)[0][0] for one in live + unknown] == live + [None] * len(unknown)
    assert ask("FROM papers WHERE resolve_id(paper_id + 5000) NOTNULL OR resolve_id(family_id) != family_id") == []


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("uber STRASSEN", {3}),
        ("可视化", {4}),
        ("the layouts, of folding", {1, 2, 10}),
        ("folding caching", set()),
        ("", set()),
    ],
)
def test_search_papers(ask, words, found):
    assert {paper for paper, *_ in ask("FROM search_papers(?)", words)} == found


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("university FAR", [403, 404]),
        ("Far University System", [404]),
        ("lointaine universite", [403]),
        ("fu", [403]),
        ("South College", [402, 403]),
        ("https://ror.org/0TEST0403", [403]),
        *((odd, []) for odd in ("far lointaine", "0test0999", "", None, "the", "'; DROP TABLE papers")),
    ],
)
def test_find_institution(ask, wanted, found):
    assert ask("SELECT affiliation_id FROM find_institution(?)", wanted) == [(one,) for one in found]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("folding", [302, 301]), ("dd", [302]), ("1234-567x", [302]), ("The Journal of Folding", [301])],
)
def test_find_venue(ask, wanted, found):
    assert ask("SELECT venue_id FROM find_venue(?)", wanted) == [(one,) for one in found]


def test_a_parent_counts_each_paper_of_its_parts_once(ask):
    own = ask("SELECT count(DISTINCT family_id), sum(share) FROM credits WHERE affiliation_id IN (401, 403)")
    totals = "SELECT sum(n_papers), sum(fractional) FROM {} WHERE affiliation_id = ?"
    for view, whole in (("institution_totals", 403), ("institution_totals", 404), ("university_output", 403)):
        assert ask(totals.format(view), whole) == [pytest.approx(own[0])]
    assert ask("SELECT DISTINCT affiliation_id FROM university_output") == [(403,)]


def test_the_very_title_comes_first(ask):
    assert ask("SELECT paper_id FROM search_papers('graphs folding')")[0] == (9,)


@pytest.mark.parametrize(
    ("name", "found"),
    [
        *((form, [201]) for form in ("Jörg Müller", "MULLER, JORG", "Joerg Mueller", "Müller J.", "Mu\u0308ller")),
        ("soren lukasz dahl", [202]),
        ("Tamm, Ada", [203, 206]),
        ("A. Tamm", [206, 205, 203]),
        *((form, [206]) for form in ("Tamm, A. B.", "Tamm AB", "Tamm, AB.")),
        ("Tamm ADA", [203, 206]),
        ("Tamm AK", []),
        ("Rebane", [203]),
        ("小明 王", [204]),
        ("Niamh O’Brien", [207]),
        *((form, []) for form in ("K. Müller", "M. Müller", "M. Mueller")),
        ("Tamm, T.", []),
    ],
)
def test_find_author(ask, name, found):
    assert [author for author, *_ in ask("FROM find_author(?)", name)] == found


@pytest.mark.parametrize("hops", range(4))
@pytest.mark.parametrize(("kind", "centre"), [("paper", 30), ("author", 215)])
def test_ego_networks_equal_breadth_first_search(ask, kind, centre, hops):
    groups = [one.values() for one in ROWS["citations"]]
    groups = groups if kind == "paper" else [[one["author_id"] for one in byline] for byline in BYLINES.values()]
    reached = {centre: 0}
    for distance in range(1, hops + 1):
        reached = {b: distance for group in groups for a, b in permutations(group, 2) if a in reached} | reached
    assert dict(ask(f"SELECT {kind}_id, distance FROM {kind}_ego(?, ?)", centre, hops)) == reached
    assert len(reached) > hops


@pytest.mark.parametrize(
    "column", ["paper_id", "author_id", "doi", "title", "name", "key", "source_id", "word", "node"]
)
@pytest.mark.parametrize(
    ("call", "values"),
    [
        ("find_paper({})", [DOI, "mag:5", "901", "nonsense"]),
        ("search_papers({})", ["folding graphs", "editorial"]),
        ("find_author({})", ["A. Tamm", "Mueller"]),
        ("find_institution({})", ["far", "0test0403"]),
        ("find_venue({})", ["folding", "DD"]),
        ("paper_ego({}, 1)", [1, 30]),
        ("author_ego({}, 1)", [201, 215]),
    ],
)
def test_an_argument_may_be_a_column_of_any_name(ask, call, values, column):
    each = [(value, *row) for value in values for row in ask(f"FROM {call.format('?')}", value)]
    joined = ask(f"FROM (SELECT unnest(?) AS {column}) mine, {call.format(column)}", values)
    assert Counter(joined) == Counter(each)


def test_a_paper_with_its_byline(ask):
    found = ask("SELECT authors, venue, fields FROM paper_details WHERE paper_id = 1")
    assert found == [(["Jörg Müller", "Ada Tamm"], "Journal of Folding", ["Origami", "Drawing"])]
    assert ask("SELECT count(*) FROM paper_details") == [(len(PAPERS),)]


def test_a_preprint_is_not_counted_again(ask):
    assert ask("FROM coauthorships WHERE author_id = 201") == [(201, 203, 2, 2010, 2012)]
    assert ask("SELECT year, n_papers FROM careers WHERE author_id = 203 ORDER BY 1") == [
        (2011, 1),
        (2012, 1),
        (2016, 2),
    ]
    assert ask("SELECT year, n_papers FROM venue_output WHERE venue_id = 302 ORDER BY 1") == [
        (2015, 1),
        (2016, 2),
        (2018, 1),
    ]


@pytest.mark.parametrize(("view", "key"), [("institution_output", "institution"), ("country_output", "country")])
def test_whole_and_fractional_credit(ask, view, key):
    whole, fractional = defaultdict(set), Counter()
    for (paper,) in ask("SELECT paper_id FROM families"):
        for author in BYLINES[paper]:
            for place in author["affiliation_ids"] or ():
                whose = PLACES[place][key == "country"], PAPERS[paper]["year"]
                whole[whose].add(paper)
                fractional[whose] += 1 / len(BYLINES[paper]) / len(author["affiliation_ids"])
    found = ask(f"SELECT {key}, year, n_papers, fractional FROM {view}")
    assert {row[:2]: row[2] for row in found} == {whose: len(own) for whose, own in whole.items()}
    assert {row[:2]: row[3] for row in found} == pytest.approx(dict(fractional))
