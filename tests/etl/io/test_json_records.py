"""Streaming JSON arrays, and recovering from broken records."""

import json
import re
from random import Random

import pytest

from oag.etl.io import json_records, splitting
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import UnreadableFile
from oag.etl.sources.common import json_arrays

PAPERS = [
    {"id": n, "authors": [{"id": 7, "name": "Éva"}, {"id": 8}], "title": f'On {{x}} "{n}" [1]', "venue": {"raw": "A"}}
    for n in range(6)
]
FORMAT = splitting.FileFormat(json_arrays.read_records, json_arrays.last_boundary, lone_return_ends_line=False)


def read(path, text):
    path.write_text(text)
    return list(json_arrays.read_records(DumpFile(path, "")))


def records(indent):
    return [json.dumps(paper, indent=indent, ensure_ascii=False) for paper in PAPERS]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("broken", [0, 2, 5])
def test_a_missing_or_doubled_bracket_or_quote_spoils_only_its_record(tmp_path, indent, broken):
    good = records(indent)
    original = good[broken]
    marks = [found.start() for found in re.finditer(r'["{}\[\]]', original)]
    damaged = [
        original[:offset] + mark + original[offset + 1 :] for offset in marks for mark in ("", original[offset] * 2)
    ]
    damaged += [original[:offset] for offset in marks[1:] if broken < 5]
    for record in damaged:
        text = "[" + ", ".join([*good[:broken], record, *good[broken + 1 :]]) + "]"
        found = [raw for _, raw in read(tmp_path / "a.json", text)]
        assert [raw for raw in found if raw in good and raw != original] == good[:broken] + good[broken + 1 :]
        assert len(PAPERS) <= len(found) <= len(PAPERS) + 2


def test_broken_records_are_the_same_in_splits_and_chunks_of_any_size(tmp_path, monkeypatch):
    random = Random(0)
    for _ in range(30):
        texts = records(2) * 5
        for index in random.sample(range(0, len(texts) - 1, 2), 3):
            texts[index] = texts[index].replace(random.choice('"}]'), "", 1)
        monkeypatch.undo()
        whole = read(tmp_path / "a.json", "[" + ",\n".join(texts) + "]")
        assert [raw for _, raw in whole] == texts
        monkeypatch.setattr(json_records, "CHUNK", size := random.randint(20, 900))
        monkeypatch.setattr(json_records, "LOOKAHEAD", 600)
        splits = splitting.split_file(DumpFile(tmp_path / "a.json", ""), FORMAT, size, tmp_path)
        assert [record for split in splits for record in json_arrays.read_records(split)] == whole


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_cut_off_anywhere_is_refused(tmp_path, indent):
    text = "[" + ", ".join(records(indent)[:2]) + "]"
    for length in range(1, len(text)):
        with pytest.raises(UnreadableFile, match="cut short"):
            read(tmp_path / "a.json", text[:length])
