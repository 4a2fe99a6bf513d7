import gzip
import json
from contextlib import nullcontext

import pyarrow as pa
import pytest

from oag.errors import InputError
from oag.etl.ingest.deduplication import deduplicate
from oag.etl.ingest.dumps import find_dump
from oag.etl.ingest.stage import check_reject_share, ingest
from oag.etl.sources.common.entries import ENTRY_COLUMNS
from oag.etl.sources.common.entries import PAPER_COLUMNS as COLUMNS
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.common.source import ParsedDump
from oag.graph.schema.tables import OUTCOMES
from oag.graph.spark.schemas import to_frame
from tests.containers import archived
from tests.dumps import dblp_record, mag_lines, write_aminer, write_dblp, write_mag
from tests.frames import read_rows, tuples
from tests.lakes import cli

PAPER = {
    "PaperId": 2**32,
    "OriginalTitle": '"Edges#TAB#again',
    "Year": 2001,
    "Doi": "10.1000/AB1",
    "JournalId": 5,
    "FirstPage": 3,
}


def run_ingest(spark, tmp_path, source, path):
    counts = ingest(spark, find_dump(source, [path]), tmp_path / "out", tmp_path / "scratch")
    assert all(file["read"] == sum(file[outcome] for outcome in OUTCOMES) for file in counts["files"])
    return counts, {row["source_id"]: row for row in read_rows(tmp_path / "out" / "records")}


def outcomes(counts):
    return {file["file"]: {item: file[item] for item in OUTCOMES if file[item]} for file in counts["files"]}


def test_mag_tables_join_into_records(spark, tmp_path):
    signed = {"PaperId": 2**32, "AuthorId": 1, "AuthorSequenceNumber": 1, "OriginalAuthor": "A. Tamm"}
    write_mag(
        tmp_path / "mag",
        Papers=mag_lines("Papers", [PAPER])
        + "9\tshort\r\n"
        + mag_lines("Papers", [{"PaperId": 2, "PaperTitle": "nodes"}]),
        PaperAuthorAffiliations=[
            signed | {"AffiliationId": 7},
            signed | {"OriginalAffiliation": "Graph Lab"},
            {"PaperId": 2**32, "AuthorId": 2, "AuthorSequenceNumber": 2},
            signed | {"PaperId": 404},
        ],
        Authors=[{"AuthorId": 1, "DisplayName": "Ada Tamm"}, {"AuthorId": 2, "DisplayName": "Bo Li"}],
        Affiliations=[{"AffiliationId": 7, "DisplayName": "University of Tartu", "Iso3166Code": "ee"}],
        Journals=[{"JournalId": 5, "DisplayName": "Graph Letters", "Issn": "1234-567x"}],
        FieldsOfStudy=[
            {"FieldOfStudyId": n, "DisplayName": name, "Level": n} for n, name in enumerate(["Maths", "Graph"])
        ],
        FieldOfStudyChildren="0\t1\n",
        PaperFieldsOfStudy=f"{2**32}\t1\t0.5\n",
        PaperReferences=f"{2**32}\t2\n" * 2,
        PaperAbstractsInvertedIndex='2\t{"IndexLength":2,"InvertedIndex":{"b":[1],"a":[0]}}\n',
    )
    (tmp_path / "mag" / "README").write_text("hello")
    counts, records = run_ingest(spark, tmp_path, "mag", tmp_path / "mag")
    first = records[str(2**32)]
    assert (first["title"], first["doi"], first["references"], records["2"]["abstract"]) == (
        '"Edges again',
        "10.1000/ab1",
        ["2"],
        "a b",
    )
    assert list(first["venue"].values()) == ["5", "Graph Letters", "journal", "1234-567X", None, None, None]
    assert first["fields"] == [{"source_id": "1", "name": "Graph", "score": 0.5, "is_primary": None}]
    ada, bo = first["authors"]
    assert (ada["name"], ada["profile_name"], bo["name"], bo["position"]) == ("A. Tamm", "Ada Tamm", "Bo Li", 2)
    assert {(item["printed"], item["country"]) for item in ada["affiliations"]} == {(None, "EE"), ("Graph Lab", None)}
    assert {row["name"]: row["parents"] for row in read_rows(tmp_path / "out" / "source_fields")} == {
        "Maths": None,
        "Graph": ["0"],
    }
    assert outcomes(counts)["PaperAuthorAffiliations.txt"] == {"accepted": 3, "orphaned": 1}
    assert counts["ignored"] == ["README"]
    assert read_rows(tmp_path / "out" / "rejects") == [
        {"source": "mag", "file": "Papers.txt", "position": 2, "reason": "bad_column_count", "raw": "9\tshort"}
    ]


def test_a_file_delivered_twice_and_a_fuller_version(spark, tmp_path):
    papers = [{"id": "1", "title": "One"}, {"id": "2", "title": "Two"}]
    write_aminer(tmp_path / "a.txt", papers)
    write_aminer(tmp_path / "b.txt", [papers[0], papers[1] | {"year": 2001}])
    first, second = (tmp_path / "a.txt").read_bytes(), gzip.compress((tmp_path / "b.txt").read_bytes())
    (tmp_path / "d.tgz").write_bytes(archived({"b.txt.gz": second, "README": b"Papers.", "a.txt": first}, "tgz"))
    counts, records = run_ingest(spark, tmp_path, "aminer", tmp_path / "d.tgz")
    assert outcomes(counts) == {
        "d.tgz/a.txt": {"accepted": 1, "superseded": 1},
        "d.tgz/b.txt.gz": {"accepted": 1, "repeated": 1},
    }
    assert {key: row["year"] for key, row in records.items()} == {"1": None, "2": 2001}


def test_one_of_the_equal_versions_on_one_line_is_accepted(spark, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"id": "1", "title": "One"}] * 3))
    counts, _ = run_ingest(spark, tmp_path, "aminer", tmp_path / "a.json")
    assert (counts["records"], outcomes(counts)) == (1, {"a.json": {"accepted": 1, "repeated": 2}})


def test_a_tombstone_deletes_the_versions_that_are_not_newer(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("oag.etl.ingest.deduplication.HASH_BITS", 3)  # So that ids share buckets.
    cases = [  # Id, version, whether it is a tombstone, and its outcome.
        *[("old", "1", False, "deleted"), ("old", None, False, "deleted"), ("old", "2", True, "deleted")],
        *[("tie", "2", False, "deleted"), ("tie", "2", True, "deleted")],
        *[("back", "1", False, "superseded"), ("back", "2", True, "superseded"), ("back", "3", False, "accepted")],
        *[("undated", "9", False, "deleted"), ("undated", None, True, "deleted")],
        *[("unknown", "1", True, "deleted"), (None, None, True, "deleted"), ("alone", "1", False, "accepted")],
    ]
    rows = [
        {"file": 0, "line": line, "source_id": key, "version": version}
        | ({"outcome": "deleted"} if is_tombstone else {"title": f"Version {version}"})
        for line, (key, version, is_tombstone, _) in enumerate(cases)
    ]
    entries = to_frame(spark, pa.Table.from_pylist(rows, pa.schema(ENTRY_COLUMNS + COLUMNS)))
    result = deduplicate(ParsedDump(entries), 0, tmp_path).entries.select("line", "outcome", "record", "source_id")
    _, actual, keys, ids = zip(*sorted(tuples(result)), strict=True)
    assert len(set(keys)) == len(set(ids))
    assert list(actual) == [case[3] for case in cases]


def test_dblp_aliases_become_one_id(spark, tmp_path):
    write_dblp(
        tmp_path / "dblp.xml",
        [
            dblp_record("homepages/1", "www", ["Ada Tamm", "Ada Kask"], url="https://orcid.org/0000-0002-1825-0097"),
            dblp_record("a", authors=["Bo Li", "Ada Kask"], title="One"),
            dblp_record("b", "incollection", title="No authors"),
        ],
    )
    counts, records = run_ingest(spark, tmp_path, "dblp", tmp_path / "dblp.xml")
    assert [(item["name"], item["source_id"], item["orcid"]) for item in records["a"]["authors"]] == [
        ("Bo Li", "Bo Li", None),
        ("Ada Kask", "Ada Tamm", "0000-0002-1825-0097"),
    ]
    assert outcomes(counts) == {"dblp.xml": {"accepted": 2, "not_a_paper": 1}}


@pytest.mark.parametrize(
    ("read", "rejected", "limit", "stops"),
    [(12, 10, 0.05, False), (12, 11, 0.05, True), (1_000, 50, 0.05, False), (1_000, 51, 0.05, True), (9, 1, 0, True)],
)
def test_too_many_rejects_in_one_table_stop_the_run(read, rejected, limit, stops):
    counts = {
        "files": [{"as": "Papers", "read": read}, {"as": "PaperReferences", "read": 10**9}],
        "rejects_by_role": {"Papers": {"reasons": {"bad_id": rejected}, "first": "bad_id in Papers.txt, line 2"}},
    }
    message = rf"{rejected} of {read:,} entries.*: {rejected} bad_id \(first: bad_id in Papers.txt, line 2"
    with pytest.raises(InputError, match=message) if stops else nullcontext():
        check_reject_share("mag", counts, IngestSettings(limit))


def test_a_run_names_the_commonest_reasons_and_the_first_reject(spark, tmp_path):
    write_aminer(tmp_path / "a.txt", [{"id": 0, "title": "One"}, {"title": "Two"}, *[{"id": 1, "title": ""}] * 20])
    outcome = cli("run", "--lake", tmp_path / "lake", "--aminer", tmp_path / "a.txt")
    assert outcome.status == 2
    assert outcome.err.endswith("20 missing_title, 1 missing_id (first: missing_id in a.txt, line 2)\n")
    assert not (tmp_path / "lake").exists()


def test_a_truncated_gzip_file_stops_the_run(spark, tmp_path):
    lines = "".join(f'{{"id": {n}, "title": "Title {n * n}"}}\n' for n in range(60_000))
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(lines.encode())[:-100])
    with pytest.raises(InputError, match=r"a\.txt\.gz: cannot be read"):
        run_ingest(spark, tmp_path, "aminer", tmp_path / "a.txt.gz")


@pytest.mark.parametrize(
    ("source", "sample"),
    [
        ("aminer", "oag/v2"),
        ("aminer", "oag/v2.1"),
        ("aminer", "aminer-citation/v12"),
        ("mag", "dumps/vis/mag"),
        ("dblp", "dumps/vis/dblp"),
    ],
)
@pytest.mark.slow
def test_real_samples_have_no_rejects(spark, tmp_path, real_data, source, sample):
    counts, records = run_ingest(
        spark, tmp_path, source, real_data / (sample if "dumps" in sample else f"native/{sample}")
    )
    assert counts["reject_reasons"] == {}
    assert all(row["title"] for row in records.values())
