"""Splitting large files, and dividing files among tasks."""

import gzip
import json
from random import Random

import pytest

from oag.errors import InputError
from oag.etl.io import splitting
from oag.etl.io.files import DumpFile
from oag.etl.sources.aminer import source as aminer
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.dblp import source as dblp
from oag.etl.sources.mag import source as mag
from tests.dumps import dblp_record, mag_lines

PAPERS = [{"id": n, "title": f'É {{{n}}} "\\', "authors": [{"id": n, "name": "Ada Tamm"}]} for n in range(40)]
RECORDS = [dblp_record(f"a/{n}", authors=["Éva Kask"], title=n) for n in range(40)]
RECORDS[7] = f"<!-- {RECORDS[7]}{RECORDS[8]} -->"
RECORDS[11] = "<article key='b'><title><![CDATA[</article>]]></title></article>stray"
RECORDS[20] = RECORDS[20].replace("</article>", "")
TAGGED = "40\n" + "".join(f"#*Title {n}\n#@Ada Tamm\n#index{n}\n#!Two\nlines\n\n" for n in range(40))
MAG = mag.FORMATS["Papers"]
FILES = {
    "mag": (MAG, mag_lines("Papers", [{"PaperId": n, "PaperTitle": "a\rb" * 9} for n in range(40)], 23).encode()),
    "json": (aminer.FORMATS["json"], "".join(json.dumps(one) + "\r" * one["id"] + "\n" for one in PAPERS).encode()),
    "array": (aminer.FORMATS["array"], json.dumps(PAPERS, ensure_ascii=False).encode()),
    "spread array": (aminer.FORMATS["array"], json.dumps(PAPERS, indent=2).encode()),
    "tagged": (aminer.FORMATS["tagged"], TAGGED.replace("\n", "\r\n").encode()),
    "spaced tagged": (aminer.FORMATS["tagged"], TAGGED.replace("\n", "\n\n").encode()),
    "xml": (
        dblp.FORMATS["xml"],
        f"<?xml version='1.0' encoding='ISO-8859-1'?><dblp>\n{''.join(RECORDS)}</dblp>".encode("latin-1"),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_splits_of_any_size_give_the_entries_and_line_numbers_of_the_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 100)
    file_format, text = FILES[name]
    file = DumpFile(tmp_path / ("a.gz" if name in ("mag", "array", "tagged", "xml") else "a.txt"), "a")
    file.path.write_bytes(gzip.compress(text) if file.compression else text)
    whole = list(file_format.parse(file))
    for size in (*Random(0).sample(range(1, 500), 8), len(text), len(text) + 1):
        splits = list(splitting.split_file(file, file_format, size, tmp_path / "splits"))
        assert [entry for split in splits for entry in file_format.parse(split)] == whole
        assert len(splits) > 1 or size >= len(text)


def test_one_large_file_is_parsed_in_several_tasks(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 100)
    (tmp_path / "a.json").write_bytes(FILES["array"][1])
    file = DumpFile(tmp_path / "a.json", "a.json", "array")
    entries = Parser(spark, tmp_path / "out", tmp_path).entries([file], aminer.FORMATS, PAPER_COLUMNS)
    assert sorted(map(int, entries.toArrow()["source_id"].to_pylist())) == list(range(40))
    assert len(list((tmp_path / "out").rglob("*.parquet"))) >= 4


@pytest.mark.parametrize("ending", ["\r\n", "\r", " " * 5_000 + "\n"], ids=["crlf", "cr", "long lines"])
def test_an_uncompressed_file_of_lines_is_split_without_changing_its_entries(spark, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 100)
    file, file_format = DumpFile(tmp_path / "a.json", "a.json", "json"), aminer.FORMATS["json"]
    file.path.write_bytes(FILES["json"][1] + ending.join(map(json.dumps, PAPERS[:3])).encode())
    splits = [split for task in splitting.plan_tasks(spark, {0: file}, aminer.FORMATS, tmp_path) for _, split in task]
    assert [entry for split in splits for entry in file_format.parse(split)] == list(file_format.parse(file))
    assert len(splits) > 1
    assert [split.is_last for split in splits] == [False] * (len(splits) - 1) + [True]


def test_two_attempts_at_splitting_a_file_write_to_different_files(tmp_path):
    file = DumpFile(tmp_path / "a.gz", "a.gz", "json")
    file.path.write_bytes(gzip.compress(FILES["json"][1]))
    attempts = [splitting.split_file(file, aminer.FORMATS["json"], 500, tmp_path) for _ in range(2)]
    first, second = ({split.storage.path for split in splits} for splits in attempts)
    assert first.isdisjoint(second)


def test_small_files_share_tasks(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 100)
    (tmp_path / "a.json").write_bytes(FILES["json"][1])
    files = dict.fromkeys(range(2_000), DumpFile(tmp_path / "a.json", "a.json", "json"))
    tasks = splitting.plan_tasks(spark, files, aminer.FORMATS, tmp_path)
    assert len(tasks) == 4
    assert [index for task in tasks for index, _ in task] == list(files)


def test_a_large_file_that_is_cut_short_is_refused_before_it_is_parsed(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 100)
    (tmp_path / "a.gz").write_bytes(gzip.compress(FILES["json"][1])[:-20])
    with pytest.raises(InputError, match=r"a\.gz: cannot be read to its end"):
        Parser(spark, tmp_path, tmp_path).entries(
            [DumpFile(tmp_path / "a.gz", "a.gz", "json")], aminer.FORMATS, PAPER_COLUMNS
        )
