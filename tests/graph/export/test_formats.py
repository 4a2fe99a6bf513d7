import ast
import csv
import json
import re
from pathlib import Path
from random import Random

import duckdb
import pyarrow.parquet as pq
import pytest

from oag.etl.sources.oag.papers import parse_json, parse_paper
from oag.graph.export import oag_lines
from oag.graph.export.spreadsheets import escape_formula, escape_formula_sql
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.tables import PAPERS
from tests.graph.export.graphs import exported, json_lines, lake_of, parquet_tables, random_graph

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "export-formats.md"


@pytest.fixture(scope="module")
def oag(small, tmp_path_factory):
    return exported(small, tmp_path_factory.mktemp("oag"), "--format=OAG")


def test_csv_keeps_text_as_text(small, tmp_path):
    tables = {}
    for path in exported(small, tmp_path / "it's [x]", "--format=csv").glob("*.csv"):
        assert path.read_bytes().startswith(b"\xef\xbb\xbf")
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            tables[path.stem] = list(reader)
            assert reader.fieldnames == SNAPSHOT_TABLES[path.stem].names
    assert [row["title"] for row in tables["papers"]] == ["图的绘制", "'=1+1", "'-1 considered harmful", "Alone"]
    first = tables["papers"][0]
    assert first["abstract"] == 'A "quoted" word, a comma and a back\\slash.'
    assert (json.loads(first["keywords"]), first["date"]) == (["graphs", "a; b"], "2016-06-24")
    assert [row["name"] for row in tables["authors"]] == ["Max Völkel", "'@Wei Wang"]
    assert [row["affiliation_ids"] for row in tables["authorships"]] == ["", "[41,42]", "", "[42]"]
    assert tables["rejects"][0]["raw"] == "'\t=2\r\nand more"


def test_the_formula_rule_is_the_same_in_sql():
    texts = ["", *(f"{chr(start)}1" for start in range(1, 400))]
    query = f"SELECT {escape_formula_sql('text')} FROM (SELECT unnest($1) AS text)"
    assert [text for (text,) in duckdb.connect().execute(query, [texts]).fetchall()] == list(map(escape_formula, texts))


def test_oag_papers(oag):
    first, preprint, _, alone = json_lines(oag, "oag_papers_*")
    assert first["authors"] == [
        {"name": "@Wei Wang", "id": "22"},
        {"name": "Max Völkel", "id": "21", "org": "ETH Zürich", "org_id": "41", "orcid": "0000-0002-1825-0097"}
        | {"orgs": ["ETH Zürich", "Tsinghua University"], "orgids": ["41", "42"]},
    ]
    assert first["venue"] == {"raw": "Revue d'Économie", "name": "Revue d'Économie", "id": "31", "type": "J"}
    assert first["fos"] == [{"name": "Graph drawing", "w": 0.5}, {"name": "Computer science"}]
    assert first["url"] == [
        "https://arxiv.org/abs/0704.0001", "https://doi.org/10.1000/a%231", "https://pubmed.ncbi.nlm.nih.gov/27571219",
    ]  # fmt: skip
    assert first["sources"] == ["aminer:a7", "dblp:j/7", "mag:7"]
    assert first["funders"][1] == {"id": "61", "name": "Wellcome", "doi": "10.13039/100010269", "award": "A-2"}
    assert (first["is_open_access"], first["pagerank"], preprint["pagerank"]) == (1, 1.5, 1.5)
    assert (first["doc_type"], preprint["doc_type"]) == ("Journal", "Repository")
    assert alone == {
        "id": "4",
        "title": "Alone",
        "authors": [],
        "references": ["1"],
        "n_citation": 0,
        "family_id": "14",
    }


def test_oag_authors_venues_and_pairs(oag):
    assert json_lines(oag, "oag_authors_*")[0] == {
        **{"id": "21", "name": "Max Völkel", "normalized_name": "max volkel", "orcid": "0000-0002-1825-0097"},
        **{"org": "Tsinghua University", "orgs": ["Tsinghua University", "ETH Zürich"], "last_known_aff_id": "42"},
        **{"n_pubs": 3, "n_citation": 4, "h_index": 2},
        "pubs": [{"i": "1", "r": 1}, {"i": "2", "r": 0}, {"i": "3", "r": 0}],
    }
    assert json_lines(oag, "oag_venues.txt") == [
        {"id": "31", "JournalId": "31", "DisplayName": "Revue d'Économie", "NormalizedName": "revue d economie"},
        {"id": "32", "DisplayName": "arXiv", "NormalizedName": "arxiv"},
    ]
    assert json_lines(oag, "*_linking_pairs.txt") == [{"mid": "9", "aid": "a9"}, {"mid": "7", "aid": "a7"}]


def test_oag_lines_are_python_literals_too(oag):
    """Scripts for OAG often read a line with `ast.literal_eval`."""
    lines = [line for file in sorted(oag.glob("*.txt")) for line in file.read_text(encoding="utf-8").splitlines()]
    assert list(map(ast.literal_eval, lines)) == json_lines(oag, "*.txt")


def test_oag_papers_parse_back(small, oag, tmp_path):
    tables = parquet_tables(exported(small, tmp_path))
    records = [parse_paper(parse_json(line)) for line in (oag / "oag_papers_0.txt").read_text("utf-8").splitlines()]
    same = sorted(
        {*PAPERS.names}
        - {"paper_id", "family_id", "split", "venue_id", "date", "pmid", "arxiv_id", "retracted", "kind"}
        - {"is_open_access"}
    )
    for record, row in zip(records, tables["papers"], strict=True):
        assert {name: record.get(name) or None for name in same} == {name: row[name] or None for name in same}
    bylines = [
        (
            int(record["source_id"]),
            int(item["source_id"]),
            [int(org["source_id"]) for org in item.get("affiliations") or ()],
        )
        for record in records
        for item in record.get("authors") or ()
    ]
    assert [byline[:2] for byline in bylines] == [(r["paper_id"], r["author_id"]) for r in tables["authorships"]]
    cited = [(int(record["source_id"]), int(item)) for record in records for item in record.get("references") or ()]
    assert cited == [(row["citing_id"], row["cited_id"]) for row in tables["citations"]]


def test_oag_batches_and_files_lose_nothing(tmp_path, monkeypatch):
    lake = lake_of(tmp_path / "lake", random_graph(Random(0)))
    whole = exported(lake, tmp_path / "whole", "--format=oag")
    monkeypatch.setattr(oag_lines, "BATCH_SIZE", 10)
    monkeypatch.setattr(oag_lines, "MAX_FILE_LINES", 15)
    parts = exported(lake, tmp_path / "parts", "--format=oag")
    assert [len(json_lines(parts, f"oag_papers_{number}.txt")) for number in range(3)] == [15, 15, 0]
    assert json_lines(parts, "*.txt") == json_lines(whole, "*.txt")


def load(folder):
    """Load an export with the code that the manual gives."""
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    data = names["load"](folder)
    assert data.validate()
    return data


def test_arrays_load_as_hetero_data(small, tmp_path):
    data = load(exported(small, tmp_path, "--format=pyg"))
    edges = {
        relation: list(zip(data[a].id[index[0]].tolist(), data[b].id[index[1]].tolist(), strict=True))
        for (a, relation, b), index in data.edge_index_dict.items()
    }
    assert edges == {
        "writes": [(21, 1), (21, 2), (21, 3), (22, 1)],
        "affiliated_with": [(21, 41), (21, 42)],
        "cites": [(1, 2), (3, 1), (3, 2), (4, 1)],
        "published_in": [(1, 31), (2, 32), (3, 31)],
        "has_field": [(1, 51), (1, 52), (3, 52)],
        "funded_by": [(1, 61), (3, 62)],
        "part_of": [(52, 51)],
    }
    assert data["writes"].position.tolist() == [3, 1, 1, 1]
    assert data["has_field"].score.nan_to_num(-1).tolist() == [-1, 0.5, 0.25]
    papers = data["paper"]
    assert (papers.year.tolist(), papers.id[papers.test_mask].tolist()) == ([2016, 2015, 2020, -1], [3])
    assert (papers.pagerank.nan_to_num(-1).tolist(), data["author"].h_index.tolist()) == ([1.5, 1.5, 0.5, -1], [1, -1])
    assert pq.read_table(tmp_path / "paper" / "labels.parquet")["title"].to_pylist()[1] == "=1+1"


def test_arrays_of_a_paper_with_no_edges(small, tmp_path):
    data = load(exported(small, tmp_path, "--format=pyg", "--where=paper_id = 4"))
    assert (data.num_nodes, data.num_edges, data["cites"].edge_index.shape) == (1, 0, (2, 0))
