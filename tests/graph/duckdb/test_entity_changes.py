import json
import shutil

import pyarrow.parquet as pq
import pytest

from oag.etl.merge.changes import write_changes
from oag.graph.duckdb.connection import open_parquet
from oag.graph.lake.layout import Lake
from oag.graph.schema.catalogue import ADDED_COLUMNS, ADDED_TABLES
from oag.graph.schema.changes import CHANGES
from tests.frames import read_rows
from tests.graph.export.graphs import lake_of, rows
from tests.lakes import cli

PAPER, SOURCE = "paper_id family_id title year keywords n_citations", "source source_id paper_id n_citations"
BYLINE, MENTION = "paper_id position author_id", "source source_id position raw_name raw_affiliation author_id"
MAY = {
    "papers": rows(
        PAPER,
        (1, 101, "Only its counts change", 2000, [], 0),
        (2, 102, "Retitled", None, ["a", "b"], 0),
        (3, 103, "Absorbs the next", 2000, None, 0),
        (4, 104, "Absorbed", 2000, None, 0),
        (5, 105, "Two in one", 2000, None, 0),
        (6, 106, "Secret", 2000, None, 0),
        (7, 107, "Its authors swap places", 2000, None, 0),
    ),
    "paper_sources": rows(SOURCE, *(("mag", str(n), n, 0) for n in range(1, 8)), ("dblp", "5", 5, 0)),
    "authors": rows("author_id name n_papers", (21, "Wei Wang", 2), (22, "Ada Tamm", 1), (23, "Ada Secret", 1)),
    "authorships": rows(BYLINE, (2, 1, 21), (6, 1, 23), (7, 1, 21), (7, 2, 22)),
    "mentions": rows(MENTION, ("mag", "2", 1, "W. Wang", "Tartu", 21), ("mag", "7", 1, "W. Wang", None, 21)),
    "author_sources": rows("source source_id author_id", ("dblp", "Ada Secret", 23)),
    "venues": rows("venue_id name", (31, "Data Days"), (32, "Folding")),
    "venue_names": rows("venue_id name", (31, "Data Days"), (31, "Data Nights")),
    "affiliations": rows("affiliation_id name", (41, "Tartu")),
    "paper_funders": rows("paper_id funder_id award", (1, 61, None)),
}
JUNE = {
    "papers": rows(
        PAPER,
        (1, 101, "Only its counts change", 2000, None, 1),
        (2, 102, "Retitled again", 2001, ["a, b"], 0),
        (3, 103, "Absorbs the next", 2000, None, 0),
        (5, 105, "Two in one", 2000, None, 0),
        (7, 107, "Its authors swap places", 2000, None, 0),
        (8, 108, "The other of the two", 2000, None, 0),
        (9, 101, "A new version of the first", 2000, None, 0),
    ),
    "paper_sources": rows(
        SOURCE, *(("mag", str(n), n, 5) for n in (1, 2, 3, 5, 7, 9)), ("mag", "4", 3, 0), ("dblp", "5", 8, 0)
    ),
    "authors": rows("author_id name n_papers", (21, "Wei Wang", 1), (22, "Ada Tamm", 2), (24, "Wei Wang", 1)),
    "authorships": rows(BYLINE, (2, 1, 24), (7, 1, 22), (7, 2, 21), (9, 1, 22)),
    "mentions": rows(
        MENTION,
        ("mag", "2", 1, "W. Wang", "Tartu, Estonia", 24),
        ("mag", "7", 2, "W. Wang", None, 21),
        ("mag", "9", 1, "A. Tamm", None, 22),
    ),
    "citations": rows("citing_id cited_id", (7, 1)),
    "venues": rows("venue_id name parent_id", (31, "Data Days", None), (32, "Folding", 31), (33, "Data Nights", None)),
    "venue_names": rows("venue_id name", (31, "Data Days"), (33, "Data Nights")),
    "affiliations": rows("affiliation_id name city", (41, "Tartu", "Tartu")),
    "funders": rows("funder_id name", (61, "Wellcome")),
    "paper_funders": rows("paper_id funder_id award", (1, 61, None), (3, 61, None)),
    "redirects": rows(
        "old_id new_id reason",
        *((4, 3, "merged"), (104, 103, "merged"), (6, None, "removed"), (106, None, "removed"), (23, None, "removed")),
    ),
}
EXPECTED = [
    ("affiliation", 41, "edited", ["city"]),
    ("author", 21, "split", None),
    ("author", 23, "removed", None),
    ("author", 24, "added", None),
    ("family", 101, "edited", ["papers"]),
    ("family", 104, "merged", None),
    ("family", 106, "removed", None),
    ("family", 108, "added", None),
    ("funder", 61, "added", None),
    ("paper", 2, "edited", ["authorships", "keywords", "title", "year"]),
    ("paper", 3, "edited", ["paper_funders", "paper_sources"]),
    ("paper", 4, "merged", None),
    ("paper", 5, "split", ["paper_sources"]),
    ("paper", 6, "removed", None),
    ("paper", 7, "edited", ["authorships", "citations"]),
    ("paper", 8, "added", None),
    ("paper", 9, "added", None),
    ("venue", 31, "split", ["venue_names"]),
    ("venue", 32, "edited", ["parent_id"]),
    ("venue", 33, "added", None),
]


@pytest.fixture
def lake(tmp_path):
    return Lake.at(lake_of(lake_of(tmp_path / "it's [a] lake", MAY, "may"), JUNE, "june"))


def listed(lake, *arguments):
    outcome = cli("diff", *arguments, "--rows", "--format=json", "--lake", lake.root)
    assert outcome.status == 0, outcome.err
    return [tuple(row.values()) for row in json.loads(outcome.out)]


def written(lake, parent, spark=None):
    snapshot = lake.published()
    counts = write_changes(snapshot, parent and lake.snapshot(parent), lake.scratch, spark)
    changes = read_rows(snapshot.table(CHANGES.name))
    assert counts == {"changes": len(changes)}
    columns = "SELECT column_name, column_type FROM (DESCRIBE changes)"
    with open_parquet(snapshot) as db:
        assert dict(db.execute(columns).fetchall()) == {
            "kind": "VARCHAR", "id": "BIGINT", "change": "VARCHAR", "columns": "VARCHAR[]",
        }  # fmt: skip
    return [tuple(row.values()) for row in changes]


def test_each_kind_of_change_is_stored_and_printed(lake):
    assert written(lake, "may") == listed(lake) == EXPECTED
    assert written(lake, None) == listed(lake, "june", "june") == []


@pytest.mark.acceptance
def test_spark_stores_and_prints_the_same_rows(lake, spark):
    assert written(lake, "may", spark) == EXPECTED
    assert listed(lake, "june", "may", "--set=spark.single_machine_mb=0") == listed(lake, "june", "may")


def test_in_reverse_order_a_split_is_a_merge_and_a_merge_is_a_split(lake):
    changes = {entity: change for _, entity, change, _ in listed(lake, "june", "may")}
    assert changes[24] == changes[33] == "merged"
    assert [changes[entity] for entity in (3, 4, 5, 6, 8, 9)] == [
        "split",
        "added",
        "edited",
        "added",
        "merged",
        "removed",
    ]


def test_what_the_first_release_lacks_is_not_an_edit(lake):
    parent = lake.snapshot("may")
    for name in ADDED_TABLES:
        shutil.rmtree(parent.table(name))
    for name, columns in ADDED_COLUMNS.items():
        file = parent.table(name) / "0.parquet"
        pq.write_table(pq.read_table(file).drop_columns(list(columns)), file)
    expected = {row[1]: row for row in EXPECTED if row[1] not in (31, 32, 41)}
    assert written(lake, "may") == list((expected | {3: ("paper", 3, "edited", ["paper_sources"])}).values())
    counts = json.loads(cli("diff", "--format=json", "--lake", lake.root).out)["tables"]
    assert counts["funders"] == {"before": 0, "after": 1, "added": 1, "gone": 0, "edited": 0}


def test_the_rows_print_as_a_table_or_csv_and_the_counts_do_not_print_as_csv(lake):
    table = cli("diff", "--rows", "--lake", lake.root).out
    assert (table.split()[:4], table.count("\n"), "Secret" in table) == (CHANGES.names, len(EXPECTED) + 1, False)
    assert 'paper,5,split,"[""paper_sources""]"\n' in cli("diff", "--rows", "--format=csv", "--lake", lake.root).out
    assert "needs --rows" in cli("diff", "--format=csv", "--lake", lake.root).err
