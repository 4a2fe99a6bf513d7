"""A text that a model may have been trained on in any month is never used for testing."""

import duckdb
import pyarrow as pa
import pytest

from oag.etl.merge.exposure import record_earlier_texts, repeating_families
from oag.graph.duckdb.exposure import EARLIER_TEXTS, text_digests_sql
from oag.graph.lake.layout import Lake
from oag.graph.schema.tables import TABLES
from oag.training.evaluation.datasets import open_holdout
from tests.frames import read_rows, tuples
from tests.lakes import query
from tests.small_world import write_tables

MONTHS = {
    "may": [(1, "train", "Naïve caches", None), (2, "train", "Old name", "We grow."), (3, "valid", "Clay", None)],
    "june": [(4, "holdout", "Never read", None)],
    "july": [
        (4, "holdout", "Never read", None),
        (5, "holdout", "NAIVE caches.", None),
        (6, "valid", "New name", "We grow"),
        (7, "holdout", "Clay", None),
        (8, "valid", "Clay", None),
        (9, "train", "Lasers", None),
        (10, "holdout", "Beams", None),
        (10, "holdout", "Lasers", None),
    ],
}
"""Family, split, title and abstract. May's papers leave the dumps, and return under new ids."""


@pytest.mark.slow
def test_a_text_stays_exposed_after_its_paper_has_left(spark, tmp_path):
    parent = None
    for month, papers in MONTHS.items():
        columns = ("paper_id", "family_id", "split", "title", "abstract")
        rows = [dict(zip(columns, (number, *paper), strict=True)) for number, paper in enumerate(papers, 1)]
        write_tables(snapshot := Lake.at(tmp_path).snapshot(month), dict.fromkeys(TABLES, ()) | {"papers": rows})
        if parent:
            record_earlier_texts(spark, parent, snapshot)
        parent = snapshot
    assert sorted(tuples(repeating_families(spark, snapshot))) == [(5, 1), (6, 1), (7, 2), (10, 1)]
    with open_holdout(snapshot) as db:
        assert db.execute("SELECT family_id FROM eval_papers JOIN papers USING (paper_id)").fetchall() == [(4,)]


def test_the_stored_digest_does_not_change():
    papers = pa.table({"family_id": [1], "split": ["valid"], "title": ["Á, b-C"], "abstract": ["?"]})
    assert duckdb.from_arrow(papers).query("papers", text_digests_sql("papers")).fetchall() == [
        (1, 0x900150983CD24FB, 2)
    ]


def test_a_build_records_the_texts_of_a_parent_in_the_first_format(upgraded):
    recorded = read_rows(Lake.at(upgraded / "lake").snapshot("june").registry / EARLIER_TEXTS.name)
    exposed = query(upgraded / "lake", f"SELECT digest FROM ({text_digests_sql('papers')}) WHERE exposure < 3", "may")
    assert {(row["digest"],) for row in recorded} == set(exposed) != set()
