"""The ids of a snapshot that was rolled back, in the builds that follow."""

import shutil

import pyarrow as pa
import pytest

from oag.etl.merge.ids import assign_ids
from oag.etl.merge.registry import Registry
from oag.etl.merge.settings import MergeSettings
from oag.etl.merge.withdrawn import with_withdrawn_ids
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.schema.entities import ID_KINDS
from oag.graph.schema.tables import TEXT
from oag.graph.spark.schemas import to_frame
from tests.frames import read_rows

pytestmark = pytest.mark.slow
NOTHING = pa.schema([("kind", TEXT), ("member", TEXT)]).empty_table()


def build(spark, lake, name, parent, clusters):
    """Each word is a cluster of every kind, and each letter a member. Returns the members' ids, and the redirects."""
    rows = [
        {"kind": kind, "member": member, "cluster": number, "weight": 1}
        for kind in ID_KINDS
        for number, word in enumerate(clusters.split())
        for member in word
    ]
    snapshot, published = lake.snapshot(name), lake.history()
    first_free = max((other.manifest["merge"]["next_id"] for other in published), default=1)
    old = Registry.load(spark, lake.snapshot(parent).registry) if parent else Registry.empty(spark)
    old = with_withdrawn_ids(spark, old, published, first_free)
    members = to_frame(spark, pa.Table.from_pylist(rows))
    new = assign_ids(members, NOTHING, old, first_free, MergeSettings(), lake.scratch / name).registry
    new.save(snapshot.registry)
    write_manifest(snapshot.path / MANIFEST, {"merge": {"next_id": new.next_id}})
    claims, retired = (read_rows(snapshot.registry / table) for table in ("claims", "retired"))
    held = [((item["kind"], item["member"]), item["id"]) for item in claims if item["standing"] == "held"]
    redirects = {item["old_id"]: item["new_id"] for item in retired}
    assert len(held) == len(rows)
    live = {number for _, number in held}
    assert sorted([*live, *(item["old_id"] for item in retired)]) == list(range(1, new.next_id))
    return dict(held), redirects


def test_withdrawn_ids_follow_their_members_and_are_never_live_again(spark, tmp_path):
    lake = Lake.at(tmp_path)
    may, _ = build(spark, lake, "may", None, "a b")
    june, _ = build(spark, lake, "june", "may", "a b c d e")
    again, redirects = build(spark, lake, "again", "may", "a bc d")
    july, later = build(spark, lake, "july", "again", "a b c d e")
    for kind in ID_KINDS:
        assert [redirects[june[kind, item]] for item in "cde"] == [may[kind, "b"], again[kind, "d"], None]
        assert [later[june[kind, item]] for item in "cde"] == [july[kind, item] for item in "cde"]

    shutil.rmtree(lake.snapshot("july").registry)
    restored, redirects = build(spark, lake, "restored", "june", "a b c d e")
    assert restored == june
    assert (redirects[again["paper", "d"]], redirects[july["paper", "e"]]) == (june["paper", "d"], None)
