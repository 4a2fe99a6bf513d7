"""OpenAlex's Parquet snapshot gives what its JSON gives, and a folder with both is read once."""

import gzip
import json
import shutil
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oag.errors import InputError
from oag.etl.ingest import plan
from oag.etl.ingest.dumps import find_dump
from oag.etl.io.files import report_unreadable
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.openalex import source
from oag.graph.lake.layout import Lake
from oag.pipeline.parsed import parsed_folder
from tests.catalogues import lines, openalex_work, outcomes_or_ids, url

CONCEPT = pa.struct({"id": pa.string(), "display_name": pa.string(), "level": pa.int32(), "score": pa.float32()})
TYPES = {"ids": pa.map_(pa.string(), pa.string()), "concepts": pa.list_(CONCEPT)}
WORKS = [
    openalex_work(1, concepts=[{"id": url("C2"), "display_name": "Trees", "level": 1, "score": 0.9}], is_xpac=False),
    openalex_work(2, abstract_inverted_index=None, primary_location=None, is_xpac=False),
    openalex_work(3, is_xpac=True),
    openalex_work(4, id="x ada@example.org", is_xpac=False),
]


def write_works(file, works=WORKS):
    """Write Parquet with OpenAlex's types: the abstract is JSON text, `ids` is a map, and times are 96-bit."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".gz":
        return file.write_bytes(gzip.compress(lines(works).encode()))
    readers = {
        "abstract_inverted_index": lambda index: index and json.dumps(index),
        "publication_date": date.fromisoformat,
        "updated_date": datetime.fromisoformat,
    }
    columns = {key: [readers.get(key, lambda item: item)(work[key]) for work in works] for key in works[0]}
    table = pa.table({key: pa.array(column, TYPES.get(key)) for key, column in columns.items()})
    return pq.write_table(table, file, row_group_size=3, use_deprecated_int96_timestamps=True)


def entries(path, settings=None):
    (file,) = find_dump("openalex", [path], settings).files
    with report_unreadable(file.path):
        return [item | {"raw": None} for item in source.FORMATS[file.role].parse(file)]


def with_addresses(value):
    """Append an e-mail address to every text but the ids and dates."""
    if isinstance(value, dict):
        return {
            key: item if key in ("id", "type") or "date" in key else with_addresses(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return list(map(with_addresses, value))
    return f"{value} ada@example.org" if isinstance(value, str) else value


def test_no_column_lets_an_email_address_through(tmp_path):
    write_works(tmp_path / "a.parquet", [with_addresses(WORKS[0])])
    (entry,) = entries(tmp_path / "a.parquet")
    assert (entry["source_id"], "ada@" in str(entry)) == ("W1", False)


@pytest.mark.parametrize("packing", [None, "zip", "tar"])
def test_the_entries_are_those_of_the_json(tmp_path, packing):
    write_works(tmp_path / "a.gz")
    write_works(tmp_path / "in/a.parquet")
    path = tmp_path / (shutil.make_archive(tmp_path / "b", packing, tmp_path / "in") if packing else "in")
    assert entries(path) == entries(tmp_path / "a.gz")
    assert outcomes_or_ids(entries(path)) == ["W1", "W2", "excluded", "bad_id"]


@pytest.mark.parametrize("name", ["a.gz", "a.parquet"])
def test_the_setting_includes_xpac_works_and_parses_again(tmp_path, name):
    write_works(file := tmp_path / name)
    included = IngestSettings(include_xpac=True)
    assert outcomes_or_ids(entries(file, included))[2] == "W3"
    dumps = [find_dump("openalex", [file], settings) for settings in (None, included)]
    assert len({parsed_folder(Lake.at(tmp_path), "openalex", dump.fingerprints) for dump in dumps}) == 2


@pytest.mark.parametrize(
    ("in_json", "in_parquet", "read"),
    [
        ("1/0 2/0", "1/0 2/0", "j1/0 j2/0"),
        ("1/0", "1/0 2/0", "p1/0 p2/0"),
        ("1/0 2/0", "1/0 1/1 2/0", "p1/0 p1/1 p2/0"),
        ("1/0 2/0", "2/0 3/0", "j1/0 p2/0 p3/0"),
    ],
)
def test_each_day_is_read_in_one_format(tmp_path, in_json, in_parquet, read):
    for folder, suffix, parts in (("jsonl", "gz", in_json), ("parquet", "parquet", in_parquet)):
        for day, _, part in parts.split():
            write_works(tmp_path / folder / f"works/updated_date=2026-01-0{day}/part_000{part}.{suffix}")
        (tmp_path / folder / "works/deleted_ids.csv").write_text(f"work_id,deleted_date\n{url('W7')},2026-01-01\n")
    for paths in ([tmp_path], [tmp_path / "parquet", tmp_path / "jsonl"]):
        files = find_dump("openalex", paths).files
        works = [file for file in files if file.role != "deleted ids"]
        actual = (f"{'jp'[item.role == 'parquet']}{item.path.parent.name[-1]}/{item.path.stem[-1]}" for item in works)
        assert (sorted(actual), len(files) - len(works)) == (read.split(), 1)


def test_two_extracts_of_one_day_are_both_read(tmp_path):
    write_works(tmp_path / "physics/jsonl/works/updated_date=2026-01-01/part_0000.gz")
    write_works(tmp_path / "history/parquet/works/updated_date=2026-01-01/part_0000.parquet")
    assert len(find_dump("openalex", [tmp_path]).files) == 2


def test_loose_files_are_copies_only_if_they_have_one_name(tmp_path):
    for name in ("a.jsonl.gz", "a.parquet", "b.parquet"):
        write_works(tmp_path / name)
    pq.write_table(pa.table({"id": [url("A1")], "display_name": ["Ada Tamm"]}), tmp_path / "authors.parquet")
    assert [file.name for file in find_dump("openalex", [tmp_path]).files] == ["a.jsonl.gz", "b.parquet"]


def test_parquet_bytes_do_not_match_another_sources_signature(tmp_path):
    table = pa.table({"id": [url("W1")], "title": ["Edges\n#*and\n#index"]})
    pq.write_table(table, tmp_path / "a.parquet", compression="none")
    assert outcomes_or_ids(entries(tmp_path)) == ["W1"]
    assert [part.records for part in plan.estimate_sizes(find_dump("openalex", [tmp_path]))] == [1]


def test_text_that_is_not_utf8_rejects_only_its_row(tmp_path):
    titles = pa.array([b"Edges", b"\xff", b"Nodes"]).view(pa.string())
    pq.write_table(pa.table({"id": ["W1", "W2", "W3"], "title": titles}), tmp_path / "a.parquet")
    assert outcomes_or_ids(entries(tmp_path)) == ["W1", "bad_encoding", "W3"]


@pytest.mark.parametrize("name", ["a.parquet", "works/updated_date=2026-01-01/part_0000.parquet"])
@pytest.mark.parametrize("kept", [0, 3, -9])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, kept):
    write_works(file := tmp_path / name)
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        entries(tmp_path)
