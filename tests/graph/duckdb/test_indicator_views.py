"""Compare the views of indicators with a plain Python implementation."""

from collections import Counter, defaultdict
from itertools import pairwise, permutations
from statistics import mean

import duckdb
import pytest

from oag.graph.duckdb.views import VIEWS
from tests.lakes import query
from tests.library import PLACES, tables

ROWS = tables()
FAMILY = {row["paper_id"]: row["family_id"] for row in ROWS["papers"]}
ANCESTORS = {401: {401, 403, 404}, 402: {402}, 403: {403, 404}}


@pytest.fixture(scope="module")
def works(library):
    """A dict for each family, with its year, metrics, access, and sets of institutions, countries and funders."""
    result = []
    metrics = query(library, "SELECT family_id, paper_id, year, top_10_percent, normalized_citations FROM families")
    for family, paper, year, top, normalized in metrics:
        byline = {
            row["author_id"]: row["affiliation_ids"] or [] for row in ROWS["authorships"] if row["paper_id"] == paper
        }
        places = {place for own in byline.values() for place in own}
        access = {row.get("is_open_access") for row in ROWS["papers"] if row["family_id"] == family}
        result.append({
            "year": year, "top": top, "normalized": normalized, "access": access - {None}, "byline": byline,
            "places": places, "affiliation_id": {whole for place in places for whole in ANCESTORS[place]},
            "country": {PLACES[place][1] for place in places},
            "funder_id": {row["funder_id"] for row in ROWS["paper_funders"] if FAMILY[row["paper_id"]] == family},
        })  # fmt: skip
    return result


def counts(library, sql):
    return {row[:-1]: row[-1] for row in query(library, sql)}


@pytest.mark.parametrize(
    ("view", "key"), [("institution", "affiliation_id"), ("country", "country"), ("funder", "funder_id")]
)
def test_indicators(library, works, view, key):
    groups = defaultdict(list)
    for work in works:
        for owner in work[key]:
            groups[owner, work["year"]].append(work)
    rows = query(library, f"SELECT {key}, year, COLUMNS('^(n_|mean_)|_share$') FROM {view}_indicators")
    assert {row[:2] for row in rows} == groups.keys()
    for owner, year, *values in rows:
        own = groups[owner, year]
        compared = [work for work in own if work["top"] is not None]
        known, is_open = sum(bool(work["access"]) for work in own), sum(True in work["access"] for work in own)
        international = sum(len(work["country"]) > 1 for work in own)
        tops, scores = ([work[name] for work in compared] for name in ("top", "normalized"))
        impact = (sum(tops), mean(tops), mean(scores)) if compared else (None, None, None)
        access = (known, is_open, is_open / len(own) if known else None)
        assert values == pytest.approx(
            [len(own), len(compared), *impact, *access, international, international / len(own)]
        )


@pytest.mark.parametrize(("view", "key"), [("institution", "affiliation_id"), ("country", "country")])
def test_funders(library, works, view, key):
    expected = Counter((owner, funder, w["year"]) for w in works for owner in w[key] for funder in w["funder_id"])
    assert counts(library, f"SELECT {key}, funder_id, year, n_papers FROM {view}_funders") == expected != {}


def test_collaborations(library, works):
    pairs = Counter((*pair, w["year"]) for w in works for pair in permutations(w["places"], 2) if 402 in pair)
    assert counts(library, "SELECT affiliation_id, partner_id, year, n_papers FROM institution_collaborations") == pairs
    pairs = Counter((*pair, work["year"]) for work in works for pair in permutations(work["country"], 2))
    assert counts(library, "FROM country_collaborations") == pairs != {}


def test_mobility(library, works):
    careers, moves = defaultdict(lambda: defaultdict(Counter)), set()
    for work in (work for work in works if work["year"]):
        for author, places in work["byline"].items():
            careers[author][work["year"]].update(places)
    for author, years in careers.items():
        leaders = {year: [p for p, n in used.items() if n == max(used.values())] for year, used in years.items()}
        mains = [(year, places[0]) for year, places in sorted(leaders.items()) if len(places) == 1]
        moves |= {(author, year, a, b) for (_, a), (year, b) in pairwise(mains) if a != b and 402 in (a, b)}
    assert set(query(library, "SELECT author_id, year, from_id, to_id FROM moves")) == moves != set()

    between_countries = {
        (None, year, PLACES[a][1], PLACES[b][1], author) for author, year, a, b in moves if 403 in (a, b)
    }
    for view, key, steps in (("institution", "affiliation_id", moves), ("country", "country", between_countries)):
        for column, side in (("departures", 2), ("arrivals", 3)):
            found = counts(library, f"SELECT {key}, year, {column} FROM {view}_mobility WHERE {column} > 0")
            assert found == Counter((step[side], step[1]) for step in steps) != {}


@pytest.mark.parametrize(("kind", "moves"), [("company", 0), ("education", 1)])
def test_a_change_between_two_parts_of_one_company_is_no_move(kind, moves):
    with duckdb.connect() as db:
        db.execute(f"""
            CREATE TABLE affiliations AS SELECT range AS affiliation_id, '' AS name, '' AS country, '{kind}' AS kind
                FROM range(3);
            CREATE TABLE affiliation_parents AS SELECT range AS affiliation_id, 0 AS parent_id FROM range(1, 3);
            CREATE TABLE credits AS SELECT 9 AS author_id, range AS year, range AS affiliation_id FROM range(1, 3);
            CREATE VIEW affiliation_ancestors AS {VIEWS["affiliation_ancestors"].named_sql}
        """)
        assert len(db.execute(VIEWS["moves"].named_sql).fetchall()) == moves
