import datetime
import json
import shutil
from random import Random

import pyarrow as pa
import pytest

from oag.etl.purge.tables import purge_tables
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from tests.graph.export.copies import tables_after
from tests.graph.export.graphs import exported, lake_of, parquet_tables, random_graph, rows
from tests.lakes import cli
from tests.oag.pipeline.takedown_world import files_with
from tests.releases import unpack_release

VALUES = {
    pa.string(): ["", "a", "it's", "NULL", "图"],
    pa.bool_(): [True, False],
    pa.date32(): [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
    pa.float64(): [0.1, 0.1 + 2**-55, 1.0],
    pa.list_(pa.string()): [[], [""], ["a", "b"], ["b", "a"], ["a, b"]],
    pa.list_(pa.int64()): [[], [401], [401, 402], [402, 401]],
}
"""Values that a careless comparison confuses with each other or with null. An integer is drawn from a range."""


def next_month(tables, random):
    """Return the tables with rows dropped, added and edited at random, in every column of every declared table."""

    def value(column):
        return random.choice([*VALUES.get(column.type, range(1, 40)), *([] if column.required else [None])])

    changed = {}
    for name, table in SNAPSHOT_TABLES.items():
        rows = [dict(row) for row in tables.get(name, []) if random.random() > 0.05]
        rows += [{column.name: value(column) for column in table.columns} for _ in range(random.randint(0, 6))]
        for column in table.columns if rows else ():
            random.choice(rows)[column.name] = value(column)
        changed[name] = list({str([row.get(part) for part in table.key or table.names]): row for row in rows}.values())
    return changed


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.acceptance) for n in range(2, 30))])
def test_last_month_and_the_changes_give_this_month(seed, tmp_path):
    random = Random(seed)
    may = next_month(random_graph(random), random)
    lake = lake_of(lake_of(tmp_path / "lake", may, "may"), next_month(may, random), "june")
    earlier, later = exported(lake, tmp_path / "may", "--snapshot=may"), exported(lake, tmp_path / "june")
    update = exported(lake, tmp_path / "it's new", "--since=may")
    assert tables_after(earlier, update) == tables_after(earlier, update, update) == tables_after(later)
    assert 0 < len(parquet_tables(update)["papers"]) < len(may["papers"])
    rollback = exported(lake, tmp_path / "back", "--since=june", "--snapshot=may")
    assert tables_after(later, rollback) == tables_after(earlier) != tables_after(later)


def test_only_the_rows_of_a_changed_id_are_written(tmp_path):
    may = random_graph(Random(0))
    may["citations"] = rows("citing_id cited_id", (1, 2), (1, 3), (2, 3))
    lake = lake_of(lake_of(tmp_path / "lake", may, "may"), may | {"citations": may["citations"][1:]}, "june")
    update = exported(lake, tmp_path / "update", "--since=may")
    inserted, deleted = ({k: v for k, v in parquet_tables(f).items() if v} for f in (update, update / "delete"))
    assert inserted.keys() == {"citations", "changes"}
    assert inserted["citations"] == [{"citing_id": 1, "cited_id": 3}]
    assert deleted == {"citations": [{"citing_id": 1}]}
    manifest = json.loads((update / MANIFEST).read_text())
    assert [manifest[key] for key in ("export", "since", "snapshot")] == ["incremental", "may", "june"]
    assert {file.relative_to(update).as_posix() for file in update.rglob("*.parquet")} == set(manifest["files"])


def test_a_snapshot_of_the_first_release_can_be_updated(tmp_path):
    lake = lake_of(unpack_release(tmp_path) / "lake", next_month(random_graph(Random(0)), Random(0)), "june")
    earlier, later = exported(lake, tmp_path / "a", "--snapshot=may"), exported(lake, tmp_path / "b")
    assert tables_after(earlier, exported(lake, tmp_path / "update", "--since=may")) == tables_after(later)


@pytest.mark.acceptance
def test_a_copy_from_before_a_purge_is_corrected_without_naming_the_subjects(spark, tmp_path):
    """After the purge the two snapshots are equal, so only its record shows what the copy must lose."""
    tables = random_graph(Random(0))
    paper = next(row for row in tables["papers"] if row["paper_id"] == tables["citations"][0]["citing_id"])
    byline = next(row for row in tables["authorships"] if row["paper_id"] != paper["paper_id"])
    author, cited = byline["author_id"], tables["citations"][0]["cited_id"]
    paper["title"] = "Secret title"
    tables["paper_sources"].append({"source": "dblp", "source_id": "secret/key", "paper_id": paper["paper_id"]})
    tables["author_sources"].append({"source": "dblp", "source_id": "Ada Secret", "author_id": author})
    for mention in tables["mentions"]:
        mention["raw_name"] = "Ada Secret" if mention["author_id"] == author else "Someone"
    snapshot = Lake.at(lake := lake_of(tmp_path / "lake", tables, "may")).published()
    before = exported(lake, tmp_path / "before")
    ids = {"papers": [paper["paper_id"]], "authors": [author], "venues": [301], "affiliations": [401, 402, 403]}
    rows = {"authorships": [], "mentions": [], "n_papers": [], "n_citations": [(cited, 99)]}
    purge_tables(spark, snapshot, [], {"ids": ids, "rows": rows, "held": ["a"]}, tmp_path / "drafts", tmp_path / "tmp")
    shutil.copytree(snapshot.path, snapshot.path.with_name("june"), ignore=shutil.ignore_patterns("purged"))

    after, update = (
        exported(lake, tmp_path / n, "--snapshot=june", *f) for n, f in (("a", []), ("u", ["--since=may"]))
    )
    assert tables_after(before, update) == tables_after(after, update) == tables_after(after) != tables_after(before)
    assert files_with(before, ["secret"])
    assert files_with(update, ["secret"]) + files_with(snapshot.purged_ids, ["secret"]) == []
    listed = json.loads(cli("diff", "may", "june", "--rows", "--lake", lake, "--format=json").out)
    assert [row["id"] for row in listed if row["change"] == "removed"] == [401, 402, 403, author, *ids["papers"], 301]
    assert "authorships" in next(row["columns"] for row in listed if row["id"] == byline["paper_id"])


@pytest.mark.parametrize(
    ("flags", "manifest", "message"),
    [
        (["--since=may", "--format=csv"], {}, "no other format"),
        (["--since=may", "--years=2001"], {}, "no subset flag"),
        (["--since=april"], {}, "no published snapshot 'april'"),
        (["--since="], {}, "not a valid name"),
        (["--since=may"], {"collected": "2026"}, "export all of june"),
        (["--since=may"], {"purges": {"a": {"held": ["remove paper 1"]}}}, "no record of the rows"),
        (["--location=s3://bucket/oag"], {}, "only for --format iceberg"),
        (["--format=iceberg", "--location=s3://key:secret@bucket/oag"], {}, "write a URI"),
        (["--format=iceberg", "--location=oag"], {}, "write a URI"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, flags, manifest, message):
    lake = lake_of(lake_of(tmp_path / "lake", {}, "may"), {}, "june")
    write_manifest(Lake.at(lake).snapshot("may").path / MANIFEST, {"parent": None} | manifest)
    outcome = cli("export", "--lake", lake, "--out", tmp_path / "out", *flags)
    assert (outcome.status, outcome.out, outcome.err.count("\n"), (tmp_path / "out").exists()) == (2, "", 1, False)
    assert message in outcome.err
