"""Facts that one record states about another reach the tables: deletions, versions, errata and hierarchies."""

import pytest

from oag.graph.lake.layout import Lake
from tests.catalogues import arxiv_record, crossref_work, lines, openalex_work, pubmed_article, pubmed_set, url
from tests.etl.sources.test_openalex_parquet import write_works
from tests.lakes import cli, query

pytestmark = pytest.mark.acceptance

TOPIC = {"id": url("T1"), "display_name": "Moss", "score": 0.9} | {
    level: {"id": url(f"{level}s/1"), "display_name": name}
    for level, name in (("subfield", "Bryology"), ("field", "Botany"), ("domain", "Life"))
}
WORDS = iter("ants bees crabs doves eels frogs geese hares ibises jays kites larks moles newts owls pikes".split() * 2)


def title():
    return f"Counting {next(WORDS)}"


def work(number, **changes):
    plain = {"title": title(), "ids": {"openalex": url(f"W{number}")}, "referenced_works": [], "is_xpac": False}
    return openalex_work(number, **plain | {"topics": [TOPIC], "biblio": {"volume": str(number)}} | changes)


def deposit(number, **changes):
    return crossref_work(number, **{"title": [title()], "subtitle": [], "reference": [], "page": str(number)} | changes)


def update(number, kind, year):
    return {"DOI": f"10.1000/C{number}", "type": kind, "updated": {"date-parts": [[year, 1, 1]]}}


def version(pmid, number):
    return pubmed_article(pmid, f"Study {pmid}, text {number}").replace('Version="1"', f'Version="{number}"')


def deletion(pmid, number):
    return f'<DeleteCitation><PMID Version="{number}">{pmid}</PMID></DeleteCitation>'


def commenting(pmid, kind, *targets):
    links = "".join(f'<CommentsCorrections RefType="{kind}"><PMID>{to}</PMID></CommentsCorrections>' for to in targets)
    return pubmed_article(pmid, title(), citation=f"<CommentsCorrectionsList>{links}</CommentsCorrectionsList>")


@pytest.fixture(scope="module")
def lake(spark, tmp_path_factory):
    home = tmp_path_factory.mktemp("statements")
    works, later = home / "openalex/works", {"updated_date": "2026-01-02T00:00:00"}
    write_works(works / "updated_date=2024-01-02/part_0000.gz", [work(2), work(3, is_xpac=True), work(4)])
    write_works(
        works / "updated_date=2026-01-02/part_0000.parquet",
        [
            work(1, referenced_works=[url("W5"), url("W4285719527")]),
            work(2, is_xpac=True, **later),
            work(3, **later),
            work(4, type="paratext", **later),
            work(4285719527),
        ],
    )
    crossref = [
        *map(deposit, (1, 2, 3)),
        deposit(4, **{"update-to": [update(1, "correction", 2020), update(2, "retraction", 2020)]}),
        deposit(5, **{"update-to": [update(3, "retraction", 2020)]}),
        deposit(6, **{"update-to": [update(3, "reinstatement", 2021)]}),
        deposit(7, reference=[{"DOI": "10.48550/arXiv.0704.0001v2"}]),
    ]
    versions = [version(pmid, number) for pmid in range(1, 6) for number in (1, 2)]
    notices = [commenting(11, "ErratumIn", 12), pubmed_article(12, title()), commenting(13, "ErratumFor", 1, 404)]
    files = {
        "openalex/works/merged_ids.csv": "id,merge_into_id,merge_date\nW5,W4285719527,2024-07-30\n",
        "crossref/a.jsonl": lines(crossref),
        "arxiv/a.json": lines([arxiv_record(1, doi=None)]),
        "pubmed/pubmed26n0001.xml": pubmed_set(*versions, *notices),
        "pubmed/pubmed26n0002.xml": pubmed_set(
            version(1, 1), deletion(2, 1), deletion(3, 2), deletion(4, 1), deletion(4, 2), deletion(5, 2)
        ),
        "pubmed/pubmed26n0003.xml": pubmed_set(version(5, 2)),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    flags = [f"--source={source}={home / source}" for source in ("openalex", "crossref", "arxiv", "pubmed")]
    outcome = cli("run", "--lake", home / "lake", "--until=publish", *flags)
    assert outcome.status == 0, outcome.err
    return home / "lake"


def pairs(lake, table, left, right):
    joins = f"JOIN paper_sources a ON a.paper_id = t.{left} JOIN paper_sources b ON b.paper_id = t.{right}"
    return sorted(query(lake, f"SELECT a.source_id, b.source_id FROM {table} t {joins}"))


def column(lake, source, name):
    joined = f"FROM paper_sources JOIN papers USING (paper_id) WHERE source = '{source}'"
    return dict(query(lake, f"SELECT source_id, {name} {joined}"))


def test_the_newest_version_of_a_work_decides_whether_it_is_left_out(lake):
    assert column(lake, "openalex", "unresolved_references") == {"W1": 0, "W3": 0}
    files = Lake.at(lake).published().manifest["ingest"]["sources"]["openalex"]["files"]
    assert sum(file["excluded"] for file in files) == 2


def test_topics_have_their_hierarchy(lake):
    joins = "JOIN fields a USING (field_id) JOIN fields b ON b.field_id = parent_id"
    assert query(lake, f"SELECT a.level, a.name, b.name FROM field_parents {joins} ORDER BY 1") == [
        (1, "Botany", "Life"), (2, "Bryology", "Botany"), (3, "Moss", "Bryology"),
    ]  # fmt: skip


def test_the_highest_version_of_a_pmid_that_is_not_deleted_counts(lake):
    titles = column(lake, "pubmed", "title")
    assert [titles.get(str(pmid), "-")[-1] for pmid in range(1, 6)] == ["2", "2", "1", "-", "2"]


def test_stated_errata_are_tied_to_each_of_their_papers(lake):
    crossref = [(f"10.1000/c{notice}", f"10.1000/c{paper}") for notice, paper in ((4, 1), (4, 2), (5, 3), (6, 3))]
    assert pairs(lake, "errata", "erratum_id", "paper_id") == [*crossref, ("12", "11"), ("13", "1")]
    assert set(column(lake, "pubmed", "unresolved_references").values()) == {0}


def test_a_reinstated_paper_is_not_retracted(lake):
    assert [doi for doi, retracted in column(lake, "crossref", "retracted").items() if retracted] == ["10.1000/c2"]


def test_an_arxiv_doi_cites_the_preprint(lake):
    assert pairs(lake, "citations", "citing_id", "cited_id") == [("10.1000/c7", "0704.0001")]
