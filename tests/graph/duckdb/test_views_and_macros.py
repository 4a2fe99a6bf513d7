"""The views and macros of oag.duckdb, as any DuckDB client sees them."""

import shutil
from collections import Counter, defaultdict
from itertools import permutations

import duckdb
import pytest

from oag.graph.duckdb.macros import MACROS
from oag.graph.lake.layout import Lake
from tests.library import DOI, PLACES, tables

ROWS = tables()
PAPERS = {paper["paper_id"]: paper for paper in ROWS["papers"]}
BYLINES = defaultdict(list)
for authorship in ROWS["authorships"]:
    BYLINES[authorship["paper_id"]].append(authorship)


@pytest.fixture(scope="module")
def sql(library, tmp_path_factory):
    """Return a function that queries a copy of the file with plain DuckDB."""
    file = shutil.copy(Lake.at(library).published().database, tmp_path_factory.mktemp("carried") / "some name.duckdb")
    with duckdb.connect(file, read_only=True, config={"autoload_known_extensions": False}) as db:
        yield lambda text, *parameters: db.execute(text, parameters).fetchall()


def test_everything_has_a_comment_and_an_example_that_runs(sql):
    for catalogue in ("tables", "views", "columns", "functions"):
        assert sql(f"FROM duckdb_{catalogue}() WHERE NOT internal AND comment IS NULL") == []
    listed = {name.partition("(")[0]: sql(example) for name, example in sql("SELECT name, example FROM guide")}
    assert listed.keys() == {name for (name,) in sql("SHOW TABLES")} - {"guide"} | MACROS.keys()


@pytest.mark.parametrize(
    ("written", "expected"),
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
def test_find_paper(sql, written, expected):
    assert sql("SELECT paper_id, found_by FROM find_paper(?)", written) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *((form, [601]) for form in ("council, FERN", "https://doi.org/10.13039/501100000001")),
        *((form, [602]) for form in ("https://ror.org/0test0602", "openalex:F77")),
        *((odd, []) for odd in ("", None, "fern fund")),
    ],
)
def test_find_funder(sql, written, expected):
    assert [funder for (funder,) in sql("SELECT funder_id FROM find_funder(?)", written)] == expected


def test_resolve_id_on_a_column(sql):
    assert sql("SELECT resolve_id(old_id) FROM (VALUES (901), (902), (7)) t(old_id) ORDER BY old_id") == [
        (7,),
        (1,),
        (None,),
    ]


def test_resolve_id_returns_only_live_ids(sql):
    live, unknown = [7, 1001, 201, 301, 401, 501], [0, 903, 2**53, None]
    assert [sql("SELECT resolve_id(?)", item)[0][0] for item in live + unknown] == live + [None] * len(unknown)
    assert sql("FROM papers WHERE resolve_id(paper_id + 5000) NOTNULL OR resolve_id(family_id) != family_id") == []


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("uber STRASSEN", {3}),
        ("可视化", {4}),
        ("the layouts, of folding", {1, 2, 10}),
        ("folding caching", set()),
        ("", set()),
    ],
)
def test_search_papers(sql, words, expected):
    assert {paper for paper, *_ in sql("FROM search_papers(?)", words)} == expected


@pytest.mark.parametrize(
    ("wanted", "expected"),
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
def test_find_institution(sql, wanted, expected):
    assert sql("SELECT affiliation_id FROM find_institution(?)", wanted) == [(item,) for item in expected]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("folding", [302, 301]), ("dd", [302]), ("1234-567x", [302]), ("The Journal of Folding", [301])],
)
def test_find_venue(sql, wanted, expected):
    assert sql("SELECT venue_id FROM find_venue(?)", wanted) == [(item,) for item in expected]


def test_a_parent_counts_each_paper_of_its_parts_once(sql):
    own = sql("SELECT count(DISTINCT family_id), sum(share) FROM credits WHERE affiliation_id IN (401, 403)")
    totals = "SELECT sum(n_papers), sum(fractional) FROM {} WHERE affiliation_id = ?"
    for view, whole in (("institution_totals", 403), ("institution_totals", 404), ("university_output", 403)):
        assert sql(totals.format(view), whole) == [pytest.approx(own[0])]
    assert sql("SELECT DISTINCT affiliation_id FROM university_output") == [(403,)]


def test_an_exact_title_comes_first(sql):
    assert sql("SELECT paper_id FROM search_papers('graphs folding')")[0] == (9,)


@pytest.mark.parametrize(
    ("name", "expected"),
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
def test_find_author(sql, name, expected):
    assert [author for author, *_ in sql("FROM find_author(?)", name)] == expected


@pytest.mark.parametrize("hops", range(4))
@pytest.mark.parametrize(("kind", "centre"), [("paper", 30), ("author", 215)])
def test_ego_networks_equal_breadth_first_search(sql, kind, centre, hops):
    groups = [item.values() for item in ROWS["citations"]]
    groups = groups if kind == "paper" else [[item["author_id"] for item in byline] for byline in BYLINES.values()]
    reached = {centre: 0}
    for distance in range(1, hops + 1):
        reached = {b: distance for group in groups for a, b in permutations(group, 2) if a in reached} | reached
    assert dict(sql(f"SELECT {kind}_id, distance FROM {kind}_ego(?, ?)", centre, hops)) == reached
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
def test_an_argument_may_be_a_column_of_any_name(sql, call, values, column):
    each = [(value, *row) for value in values for row in sql(f"FROM {call.format('?')}", value)]
    joined = sql(f"FROM (SELECT unnest(?) AS {column}) mine, {call.format(column)}", values)
    assert Counter(joined) == Counter(each)


def test_a_paper_with_its_authors(sql):
    actual = sql("SELECT authors, venue, fields FROM paper_details WHERE paper_id = 1")
    assert actual == [(["Jörg Müller", "Ada Tamm"], "Journal of Folding", ["Origami", "Drawing"])]
    assert sql("SELECT count(*) FROM paper_details") == [(len(PAPERS),)]


def test_a_preprint_is_not_counted_again(sql):
    assert sql("FROM coauthorships WHERE author_id = 201") == [(201, 203, 2, 2010, 2012)]
    assert sql("SELECT year, n_papers FROM careers WHERE author_id = 203 ORDER BY 1") == [
        (2011, 1),
        (2012, 1),
        (2016, 2),
    ]
    assert sql("SELECT year, n_papers FROM venue_output WHERE venue_id = 302 ORDER BY 1") == [
        (2015, 1),
        (2016, 2),
        (2018, 1),
    ]


@pytest.mark.parametrize(("view", "key"), [("institution_output", "institution"), ("country_output", "country")])
def test_whole_and_fractional_credit(sql, view, key):
    whole, fractional = defaultdict(set), Counter()
    for (paper,) in sql("SELECT paper_id FROM families"):
        for author in BYLINES[paper]:
            for institution in author["affiliation_ids"] or ():
                group = PLACES[institution][key == "country"], PAPERS[paper]["year"]
                whole[group].add(paper)
                fractional[group] += 1 / len(BYLINES[paper]) / len(author["affiliation_ids"])
    actual = sql(f"SELECT {key}, year, n_papers, fractional FROM {view}")
    assert {row[:2]: row[2] for row in actual} == {group: len(papers) for group, papers in whole.items()}
    assert {row[:2]: row[3] for row in actual} == pytest.approx(dict(fractional))
