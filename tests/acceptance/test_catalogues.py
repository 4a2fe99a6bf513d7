"""OpenAlex, Crossref, PubMed, arXiv and CSV through `oag run`: each alone, and all together."""

import gzip
import json
import re
from xml.etree import ElementTree

import pytest

from oag.etl.ingest.dumps import find_dump
from oag.etl.ingest.stage import ingest
from tests.catalogues import (
    arxiv_record,
    crossref_work,
    dump_file,
    lines,
    openalex_work,
    pubmed_article,
    pubmed_deletion,
    pubmed_set,
    url,
)
from tests.frames import read_rows
from tests.lakes import cli, paper_ids, query

pytestmark = pytest.mark.acceptance


def run(lake, *sources):
    outcome = cli("run", "--lake", lake, "--until=publish", *(f"--source={kind}={path}" for kind, path in sources))
    assert outcome.status == 0, outcome.err
    return outcome


def texts(folder, *patterns):
    for file in (file for pattern in patterns for file in sorted(folder.glob(pattern))):
        yield (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).decode()


def json_records(folder, *patterns):
    for text in texts(folder, *patterns):
        try:
            whole = json.loads(text)
        except ValueError:
            yield from map(json.loads, text.splitlines())
        else:
            yield from whole.get("message", whole).get("items") or whole.get("results") or [whole]


def openalex(folder):
    for work in json_records(folder, "api-*/*.gz", "*/works/*/*.gz", "*/works/W*"):
        if work["title"] and work["type"] != "grant":
            doi = work["doi"] and work["doi"].removeprefix("https://doi.org/").lower()
            yield work["id"].rpartition("/")[2], doi, work["publication_year"], len(work["authorships"])


def crossref(folder):
    for work in json_records(folder, "*/*"):
        doi = work["DOI"].lower()
        yield doi, doi, work["issued"]["date-parts"][0][0], len(work.get("author", ()))


def pubmed(folder):
    for article in (one for text in texts(folder, "*/*") for one in ElementTree.fromstring(text).iter("PubmedArticle")):
        doi = article.findtext("PubmedData/ArticleIdList/*[@IdType='doi']") or article.findtext(".//*[@EIdType='doi']")
        year = re.search(r"\d{4}", "".join(article.find(".//PubDate").itertext()))[0]
        authors = [one for one in article.iter("Author") if one.get("ValidYN") != "N"]
        if pmid := article.findtext("MedlineCitation/PMID"):
            yield pmid, doi and doi.lower(), int(year), len(authors)


def arxiv(folder):
    yield "1810.09584", None, 2018, 4
    for record in json_records(folder, "*.json"):
        yield record["id"], None, int(record["versions"][0]["created"].split()[3]), len(record["authors_parsed"])


@pytest.mark.parametrize("expected", [openalex, crossref, pubmed, arxiv])
def test_a_sources_real_samples_pass_the_gates_and_agree_with_a_plain_reading(spark, real_data, tmp_path, expected):
    source, folder = expected.__name__, real_data / "native" / expected.__name__
    if source == "openalex":  # The sample has the manifest of the whole snapshot.
        assert cli("run", "--lake", tmp_path, f"--source={source}={folder}").status == 3
        assert cli("accept", "incomplete.manifest.openalex", "--lake", tmp_path, "--reason=a sample").status == 0
    run(tmp_path, (source, folder))
    found = query(
        tmp_path,
        """SELECT source_id, doi, year, (SELECT count(*) FROM mentions m WHERE m.source_id = s.source_id),
                  count(*) OVER (PARTITION BY paper_id) > 1
           FROM paper_sources s JOIN papers USING (paper_id)""",
    )
    rows = set(expected(folder))
    assert {row[0] for row in found} == {row[0] for row in rows}
    assert {row[:4] for row in found if not row[4]} <= rows
    assert sum(row[4] for row in found) < len(found) / 4
    assert query(tmp_path, "SELECT reason FROM rejects") == [("missing_id",)] * (source == "pubmed")
    assert not query(tmp_path, r"FROM mentions WHERE regexp_matches(raw_name || raw_affiliation, '\w@\w+\.')")


def test_a_list_of_titles_and_years_passes_the_gates(spark, tmp_path):
    outcome = run(tmp_path / "lake", ("csv", dump_file(tmp_path, "Title;Year;Shelf\nTrees;2019.0;B\n", "a.csv").path))
    assert query(tmp_path / "lake", "SELECT title, year FROM papers") == [("Trees", 2019)]
    assert "columns not read: Shelf" in outcome.err


def test_a_release_that_renames_a_field_fails_the_gate_of_its_column(spark, tmp_path):
    renamed = lines(map(openalex_work, (1, 2))).replace('"publication_', '"issued_')
    file = dump_file(tmp_path, renamed, "part_000")
    outcome = cli("run", "--lake", tmp_path / "lake", "--until=publish", f"--source=openalex={file.path}")
    assert outcome.status == 3
    assert "year is filled in" in outcome.err


def test_a_snapshot_with_stale_merged_and_deleted_works(spark, tmp_path):
    (dump := tmp_path / "openalex").mkdir()
    cited = [url(f"W{n}") for n in (1, 2, 4, 7)]
    stale = [openalex_work(n, title="Stale", updated_date="2023-01-01") for n in (1, 4, 5)]
    dump_file(dump, lines(stale), "part_000")
    dump_file(dump, lines([openalex_work(3), openalex_work(5, referenced_works=cited)]), "part_001")
    merges = ["W1,W2", "W2,W3", "A5000000001,A5000000002", "I7,I8", "S5,S6"]
    dump_file(dump, "id,merge_into_id,merge_date\n" + "".join(f"{pair},2023-06-01\n" for pair in merges), "merged.csv")
    dump_file(dump, f"work_id,deleted_date\n{url('W4')},2023-06-01\n", "deleted_ids.csv")
    concept = {"id": url("C2"), "display_name": "Clustering", "level": 1}
    dump_file(dump, lines([concept | {"ancestors": [{"id": url("C1"), "display_name": "Logic", "level": 0}]}]), "c")

    ingest(spark, find_dump("openalex", [dump]), tmp_path / "out", tmp_path / "scratch")
    records = {row["source_id"]: row for row in read_rows(tmp_path / "out" / "records")}
    assert {name: row["title"] for name, row in records.items()} == {"W3": "On k-means", "W5": "On k-means"}
    assert records["W5"]["references"] == ["W3", "W4", "W7"]
    assert records["W3"]["same_as"] == ["mag:1", "mag:2", "mag:3", "openalex:W1", "openalex:W2", "pubmed:3"]
    (author,), venue = records["W3"]["authors"], records["W3"]["venue"]
    assert [each["source_id"] for each in (author, *author["affiliations"], venue)] == ["A5000000002", "I8", "S6"]
    fields = read_rows(tmp_path / "out" / "source_fields")
    assert {(row["name"], row["level"], *(row["parents"] or ())) for row in fields} == {
        ("Logic", 0),
        ("Clustering", 1, "C1"),
    }


def test_two_lists_that_give_one_id_to_different_papers_are_refused(spark, tmp_path):
    files = [dump_file(tmp_path, f"ID,Title\n1,{name}\n", f"{name}.csv") for name in ("Nodes", "Trees")]
    outcome = cli("run", "--lake", tmp_path / "lake", *(f"--source=csv={file.path}" for file in files))
    assert outcome.status == 2
    assert "Nodes.csv, line 2, and Trees.csv, line 2, give the id 1 to different papers" in outcome.err


def test_the_sources_meet_in_one_graph(spark, tmp_path):
    authors = [{"given": "Kai", "family": "Müller"}, {"given": "Bo", "family": "Li"}]
    published = {"title": ["Clustering with Gröbner bases"], "author": authors, "issued": {"date-parts": [[2008]]}}
    notice = {"title": ["Retraction notice"], "update-to": [{"DOI": "10.1000/C2", "type": "retraction"}]}
    works = [crossref_work(1, subtitle=[], **published), crossref_work(2), crossref_work(3, subtitle=[], **notice)]
    cites = '<ReferenceList><Reference><ArticleId IdType="doi">10.1000/C1</ArticleId></Reference></ReferenceList>'
    baseline = [pubmed_article(n, title) for n, title in enumerate(["Withdrawn soon", "Old title", "Returning"], 1)]
    update = [pubmed_article(2, "Growth of ferns", data=cites), pubmed_deletion(1, 3)]
    files = [
        ("crossref", "items.json", json.dumps({"items": works})),
        ("arxiv", "snapshot.json", lines([arxiv_record(1, title='Clustering by means of Gr\\"obner bases')])),
        ("pubmed", "pubmed24n0001.xml", pubmed_set(*baseline)),
        ("pubmed", "pubmed24n0002.xml", pubmed_set(*update)),
        ("pubmed", "pubmed24n0003.xml", pubmed_set(baseline[2])),
        (
            "csv",
            "lab.csv",
            "ID,Title,Year,DOI,References\n1,Clustering with Gröbner bases,2008,10.1000/c1,\n2,Moss,2020,,1\n",
        ),
    ]
    run(lake := tmp_path / "lake", *((kind, dump_file(tmp_path, text, name).path) for kind, name, text in files))
    ids = paper_ids(lake)
    article, preprint = ids["crossref:10.1000/c1"], ids["arxiv:0704.0001"]
    papers = {row[0]: row[1:] for row in query(lake, "SELECT paper_id, family_id, title, retracted FROM papers")}
    assert ids["csv:1"] == article != preprint
    assert papers[article][0] == papers[preprint][0]
    assert {name: papers[ids[name]][1] for name in ids if "pubmed" in name} == {
        "pubmed:2": "Growth of ferns",
        "pubmed:3": "Returning",
    }
    assert [paper for paper, row in papers.items() if row[2]] == [ids["crossref:10.1000/c2"]]
    citing = {paper for (paper,) in query(lake, f"SELECT citing_id FROM citations WHERE cited_id = {article}")}
    assert citing >= {ids["pubmed:2"], ids["csv:2"], ids["crossref:10.1000/c2"]}
