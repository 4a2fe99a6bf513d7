"""Funders, open access and topics, from the real samples to a published snapshot."""

import gzip
import json
from collections import defaultdict

import pytest

from tests.lakes import cli, paper_ids, query

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module", params=["without ROR", "with ROR"])
def lake(request, spark, real_data, tmp_path_factory):
    lake, native = tmp_path_factory.mktemp("lake"), real_data / "native"
    sources = {"openalex": native / "openalex/api-2026", "crossref": native / "crossref", "pubmed": native / "pubmed"}
    if request.param == "with ROR":
        sources["ror"] = real_data / "registries/ror/ror-data.json.gz"
    outcome = cli(
        "run", "--lake", lake, "--until=publish", *(f"--source={key}={path}" for key, path in sources.items())
    )
    assert outcome.status == 0, outcome.err
    return lake


@pytest.fixture(scope="module")
def works(lake, real_data):
    """The raw works of each paper. The linker finds a few of them to be duplicates."""
    ids, by_paper = paper_ids(lake), defaultdict(list)
    with gzip.open(real_data / "native/openalex/api-2026/works-page.json.gz") as page:
        for work in json.load(page)["results"]:
            by_paper[ids[f"openalex:{bare(work['id'])}"]].append(work)
    assert len(by_paper) > 190
    return by_paper


def bare(url):
    return url and url.rpartition("/")[2]


def test_funders_equal_the_raw_file(lake, works):
    raw = [(paper, funder) for paper, own in works.items() for work in own for funder in work["funders"]]
    joined = "paper_funders JOIN funder_sources USING (funder_id) JOIN funders USING (funder_id)"
    rows = query(lake, f"SELECT paper_id, source_id, ror, name FROM {joined} WHERE source = 'openalex'")
    found = {(paper, key): values for paper, key, *values in rows if paper in works}
    assert found.keys() == {(paper, bare(funder["id"])) for paper, funder in raw} != set()
    has_registry = query(lake, "FROM affiliations WHERE kind IS NOT NULL")
    for paper, funder in raw:
        ror, name = found[paper, bare(funder["id"])]
        assert ror == bare(funder["ror"]) or (has_registry and not funder["ror"])
        assert name == funder["display_name"] or has_registry


def test_access_equals_the_raw_file(lake, works):
    columns = "paper_id, is_open_access, open_access_status, open_access_url, license, url"
    found = {paper: values for paper, *values in query(lake, f"SELECT {columns} FROM papers")}
    for paper, (work, *duplicates) in works.items():
        state, main = work["open_access"], work["primary_location"]
        license = (work["best_oa_location"] or {}).get("license") or main["license"]
        expected = [state["is_oa"], state["oa_status"], state["oa_url"], license, main["landing_page_url"]]
        assert duplicates or found[paper] == expected
        assert found[paper][0] == any(one["open_access"]["is_oa"] for one in works[paper])


def test_corresponding_authors_equal_the_raw_file(lake, works):
    found = dict(query(lake, "SELECT paper_id, list(is_corresponding ORDER BY position) FROM authorships GROUP BY 1"))
    for paper, (work, *duplicates) in works.items():
        assert duplicates or found.get(paper, []) == [author["is_corresponding"] for author in work["authorships"]]


def test_topics_equal_the_raw_file(lake, works):
    columns = "paper_id, topic, subfield, field, domain, score, is_primary"
    rows = query(lake, f"SELECT {columns} FROM paper_fields p JOIN topics ON topic_id = p.field_id")
    expected = {
        (paper, *(node["display_name"] for node in (topic, topic["subfield"], topic["field"], topic["domain"])),
         topic["score"], topic["id"] == work["primary_topic"]["id"])
        for paper, (work, *duplicates) in works.items() for topic in work["topics"] if not duplicates
    }  # fmt: skip
    assert sorted(row for row in rows if len(works[row[0]]) == 1) == sorted(expected)
    levels = query(lake, "SELECT DISTINCT level, topic_level FROM fields WHERE topic_level IS NOT NULL ORDER BY 1")
    assert levels == list(enumerate(("domain", "field", "subfield", "topic")))


def test_the_funders_of_crossref_and_pubmed_join_those_of_openalex(lake):
    funded = "funders JOIN paper_funders USING (funder_id) JOIN paper_sources USING (paper_id)"
    rows = query(lake, f"SELECT DISTINCT doi, ror, source FROM {funded} WHERE name = 'National Institutes of Health'")
    assert set(rows) == {("10.13039/100000002", "01cwqze88", source) for source in ("openalex", "crossref", "pubmed")}
