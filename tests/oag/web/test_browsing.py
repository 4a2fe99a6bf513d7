import csv
import io
from random import Random

import pytest

from oag.web.drawing import MAX_YEARS, year_bars
from tests.lakes import query
from tests.library import DOI

FIRST_VERSIONS = "(SELECT venue_id, family_id, min(year) AS year FROM papers WHERE venue_id IS NOT NULL GROUP BY 1, 2)"


def found(client, text, kind):
    return [one["id"] for one in client.get("/api/search", params={"q": text}).json()["by_kind"][kind]["items"]]


def test_one_box_finds_every_kind_by_its_words(library_site):
    first = {
        ("folding graphs", "paper"): 9, ("FOLDING by hand muller 2010", "paper"): 2, ("uber strassen", "paper"): 3,
        ("可视化", "paper"): 4, ("caching quer", "paper"): 7, ("Mueller, J.", "author"): 201,
        ("Ada B Tamm", "author"): 206, ("O'Brien", "author"): 207, ("dd", "venue"): 302, ("origami", "field"): 502,
        ("universite lointaine", "affiliation"): 403, ("fern council", "funder"): 601,
        ("Ada Rebane", "author"): 203, ("Tamm AB", "author"): 206, ("Dahl et al. 2015 Datenbanken", "paper"): 3,
        ("A. Tamm, N. O'Brien. Caching queries in slow networks, part 2. In Data Days, 2016.", "paper"): 8,
        ("North Institute, Tartu, Estonia", "affiliation"): 401,
    }  # fmt: skip
    assert {key: found(library_site, *key)[0] for key in first} == first
    assert found(library_site, "ada tamm", "author") == [203, 206]


def test_an_identifier_leads_straight_to_its_page(library_site):
    pages = {
        f"https://doi.org/{DOI.upper()}": "/paper/1", f"doi: {DOI}.": "/paper/1", "pmid:777": "/paper/1",
        "arxiv.org/pdf/1001.00002v3": "/paper/2", "DBLP:journals/fold/MullerT11": "/paper/1", "901": "/paper/1",
        "https://dblp.org/rec/journals/fold/MullerT11.html": "/paper/1", "mag:3#2": "/author/203",
        "https://orcid.org/0000-0001-0000-000x": "/author/201", "1234-567X": "/venue/302",
        f"https://example.org/pdf/{DOI}.pdf": "/paper/1",
        "https://ror.org/0test0403": "/affiliation/403", "https://openalex.org/F77": "/funder/602",
    }  # fmt: skip
    assert {text: library_site.get("/search", params={"q": text}).url.path for text in pages} == pages


def test_any_text_can_be_searched(library_site):
    random, pieces = (
        Random(0),
        [*"'\"%_\\\0#$?;:/.\U0010ffff", "mag:", "1", "fold", " the ", "-- ", "9" * 30, "http://"],
    )
    for text in ("".join(random.choices(pieces, k=random.randrange(6))) for _ in range(40)):
        assert library_site.get("/search", params={"q": text}).status_code == 200, text
    assert library_site.get("/search", params={"q": "a" * 2000}).status_code == 400


def test_old_ids_redirect_and_unknown_ones_say_so(library_site):
    for old, new in (("/paper/901/sources", "/paper/1/sources"), ("/id/203", "/author/203"), ("/id/1001", "/paper/1")):
        assert library_site.get(old).url.path == new
    assert library_site.get("/api/venue/901").json()["entity"]["id"] == 1
    statuses = {"/paper/902": 410, "/paper/9999": 404, "/paper/x": 404, "/x/1": 404, "/paper/1/papers": 404}
    statuses |= {f"/paper/{10**30}": 404, "/author/203/papers?page=0": 422, "/author/203/papers?page=99": 200}
    assert {path: library_site.get(path).status_code for path in statuses} == statuses
    assert "taken down" in library_site.get("/api/paper/902").json()["detail"]


@pytest.mark.parametrize(
    ("of", "expected"),
    [
        ("affiliation", "SELECT affiliation_id, sum(n_papers), round(sum(fractional), 4) FROM institution_output"),
        ("country", "SELECT country, sum(n_papers), round(sum(fractional), 4) FROM country_output"),
        ("venue", f"SELECT venue_id, count(*), NULL FROM {FIRST_VERSIONS}"),
        ("funder", "SELECT funder_id, sum(n_papers), NULL FROM funder_indicators"),
    ],
)
def test_a_ranking_agrees_with_the_view(library_site, library, of, expected):
    rows = library_site.get("/api/rankings", params={"of": of, "years": "2011–2013"}).json()["items"]
    ranked = [(row["id"] or row["detail"], row["n_papers"], row["fractional"]) for row in rows]
    assert sorted(ranked) == sorted(query(library, f"{expected} WHERE year BETWEEN 2011 AND 2013 GROUP BY 1"))
    assert [row["n_papers"] for row in rows] == sorted((row["n_papers"] for row in rows), reverse=True)


def test_rankings_are_filtered_by_venue_field_and_type(library_site, library):
    def ranked(**filters):
        return {row["id"] for row in library_site.get("/api/rankings", params=filters).json()["items"]}

    assert ranked(of="author", venues=" dd; ") == ranked(of="author", venues="302") == {202, 203, 204, 207}
    assert ranked(of="paper", fields="origami; Drawing") == {1}
    topical = """SELECT f.paper_id FROM paper_fields JOIN papers USING (paper_id) JOIN families f USING (family_id)
        JOIN papers main ON main.paper_id = f.paper_id WHERE field_id IN (513, 514) AND main.kind = 'article'"""
    assert ranked(of="paper", fields="Some domain", paper_type="Article") == {one for (one,) in query(library, topical)}
    assert ranked(institution_type="education") == {403}
    assert "up to 200" in library_site.get("/api/rankings", params={"years": "2011," * 201}).json()["detail"]
    for filters, message in (({"venues": "Data"}, "302 for “Data Days”"), ({"years": "1' OR '1"}, "write it as")):
        assert message in library_site.get("/api/rankings", params=filters).json()["detail"]


def test_a_page_counts_as_the_tables_do(library_site, library):
    for author, n_citations in query(library, "SELECT author_id, n_citations FROM author_measures ORDER BY 1 LIMIT 12"):
        page = library_site.get(f"/api/author/{author}").json()
        coauthors = f"SELECT coauthor_id, n_papers FROM coauthorships WHERE author_id = {author} ORDER BY 2 DESC, 1"
        shown = {(one["id"], one["n_papers"]) for one in page["neighbours"].get("author", ())}
        assert shown == set(query(library, coauthors)[:12])
        assert page["entity"]["values"]["n_citations"] == n_citations
    paper = library_site.get("/api/paper/2").json()
    by_year = query(library, "SELECT year::TEXT, n_citations FROM citations_by_year WHERE family_id = 1001")
    assert paper["citations_by_year"] == dict(by_year)
    assert paper["papers"]["citations"]["total"] == paper["entity"]["values"]["n_citations"] > 0
    assert [version["id"] for version in paper["papers"]["versions"]["items"]] == [1]


def test_a_download_has_the_whole_ranking_and_no_formula(site, monkeypatch):
    monkeypatch.setattr("oag.web.queries.rankings.country_name", lambda code: f"={code}")
    people, countries = (site.get("/rankings.csv", params={"of": of}).content for of in ("author", "country"))
    assert len(list(csv.DictReader(io.StringIO(people.decode("utf-8-sig"))))) == site.site.graph.info.counts["author"]
    assert {row["name"][:2] for row in csv.DictReader(io.StringIO(countries.decode("utf-8-sig")))} == {"'="}


def test_a_plot_loses_no_count():
    random = Random(0)
    for _ in range(50):
        counts = {random.randint(1800, 2030): random.randint(1, 9) for _ in range(random.randint(1, 8))}
        bars = year_bars(counts)
        assert sum(bar.count for bar in bars) == sum(counts.values())
        assert len(bars) <= MAX_YEARS
