import json
from random import Random

import pytest

from oag.errors import InputError
from oag.etl.ingest import plan
from oag.etl.ingest.dumps import find_dump
from oag.etl.io import files, limits, splitting, streams
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.limits import MAX_DEPTH, UnreadableFile
from oag.etl.io.rejects import parse_or_reject
from oag.etl.sources.catalogue import SOURCES
from tests.containers import CONTAINERS, archived, compressed, pack

LINES = "".join(json.dumps({"id": n, "title": f"Title {n**5}", "year": 2001}) + "\n" for n in range(50)).encode()
PAGE = b"<!DOCTYPE html>\n<html><head><title>403 Forbidden</title></head></html>"


def read(path, source="aminer"):
    parsed = []
    for file in find_dump(source, [path]).files:
        with report_unreadable(file.path):
            parsed += SOURCES[source].paper_formats[file.role].parse(file)
    return parsed


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_packed_file_reads_and_is_planned_as_the_plain_one(tmp_path, container):
    (tmp_path / "a.txt").write_bytes(LINES)
    packed = pack(tmp_path, "a.txt", LINES, container)
    assert read(packed) == read(tmp_path / "a.txt")
    (part,) = plan.estimate_sizes(find_dump("aminer", [packed]))
    assert (part.text_bytes, part.records) == (len(LINES), 50)


@pytest.mark.parametrize("container", ["zip", "tar", "tar.gz"])
def test_an_archive_is_read_as_a_folder_is(tmp_path, container):
    members = {
        "./oag/README.txt": b"Papers.",
        "oag/SHA256SUMS": b"0a1b  a.txt",
        "oag/index.html": PAGE,
        "oag/READY": b"",
        "oag/deep/a.txt.gz": compressed(LINES, "gz"),
        "../b.json": LINES,
        "oag/more.zip": archived({"c.txt": LINES}, "zip"),
        "__MACOSX/oag/._a.txt": b"\0\5",
    }
    (tmp_path / "in").mkdir()
    (archive := tmp_path / "in" / f"d.{container}").write_bytes(archived(members, container))
    dump = find_dump("aminer", [tmp_path, archive])
    inside = [[file.name.removeprefix(f"in/{archive.name}/") for file in group] for group in (dump.files, dump.ignored)]
    assert inside == [
        ["b.json", "oag/deep/a.txt.gz"],
        ["oag/README.txt", "oag/SHA256SUMS", "oag/index.html", "oag/more.zip"],
    ]
    assert len(read(archive)) == 100
    assert sorted(tmp_path.rglob("*")) == [archive.parent, archive]


@pytest.mark.parametrize("container", ["zip", "tar.gz"])
def test_an_archive_is_not_opened_again_for_each_member(tmp_path, monkeypatch, container):
    (tmp_path / f"d.{container}").write_bytes(archived({f"{n}.json": LINES[:200] for n in range(300)}, container))
    opened, open_input = [], streams.open_input
    monkeypatch.setattr(streams, "open_input", lambda path: opened.append(path) or open_input(path))
    assert len(find_dump("aminer", [tmp_path]).files) == 300
    assert len(opened) <= 2


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_file_cut_off_anywhere_is_refused_by_name(tmp_path, container):
    path = pack(tmp_path, "a.txt", LINES, container)
    whole = path.read_bytes()
    end = 512 + -(-len(LINES) // 512) * 512 if container == "tar" else len(whole) - 1
    for length in (0, 1, end, *Random(0).sample(range(end), 10)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"{path.name}.*: it is (cut short|empty)"):
            read(tmp_path)


@pytest.mark.parametrize("container", ["gz", "bz2", "xz", "zip", "tar.gz"])
def test_a_damaged_byte_is_refused_or_harmless(tmp_path, container):
    path = pack(tmp_path, "a.txt", LINES, container)
    whole, good, refused = path.read_bytes(), read(path), 0
    for index in Random(0).sample(range(len(whole)), 60):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0x55]) + whole[index + 1 :])
        streams.open_zip.cache_clear()
        try:
            assert read(path) == good
        except InputError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("name", ["b.txt", "b.json.gz", "dblp.xml", "Papers.txt.1", "b.zip", "b.tar.gz"])
@pytest.mark.parametrize("page", [PAGE, b"\n<html>", b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code>'])
def test_an_error_page_among_the_dumps_is_named(tmp_path, name, page):
    (tmp_path / "a.txt").write_bytes(LINES)
    (tmp_path / name).write_bytes(page)
    with pytest.raises(InputError, match=f"{name}: this is an HTML or error page"):
        find_dump("aminer", [tmp_path])


@pytest.mark.parametrize(
    ("name", "message"), [(None, "is empty"), ("README", "contains no AMiner file.*README"), ("a.7z", "unpack it")]
)
def test_a_folder_without_dumps(tmp_path, name, message):
    if name:
        (tmp_path / name).write_text("Papers.")
    with pytest.raises(InputError, match=message):
        find_dump("aminer", [tmp_path])


MARKED = {
    "mag": ("Papers.txt", "1\t2" + "\t" * 24),
    "aminer": ("a.json", '{"id": "1", "title": "One", "year": 2001, "DOI": "10.1000/1"}'),
    "dblp": ("dblp.xml", "<dblp></dblp>"),
    "openalex": ("part_000.json", '{"id": "https://openalex.org/W1", "title": "One", "publication_year": 2001}'),
    "crossref": ("0.json", '{"items": [{"DOI": "10.1000/1", "title": ["One"], "issued": {"date-parts": [[2001]]}}]}'),
    "pubmed": ("pubmed1.xml", "<PubmedArticleSet></PubmedArticleSet>"),
    "arxiv": ("a.json", '{"id": "0704.0001", "submitter": "Ada", "title": "One", "authors_parsed": []}'),
    "csv": ("papers.csv", "Title,Authors,Year\nOne,Ada Tamm,2001"),
    "ror": ("ror.json", '[{"id": "https://ror.org/0test0001", "locations": [{"geonames_details": {}}]}]'),
}


@pytest.mark.parametrize("source", SOURCES)
def test_the_error_for_a_wrong_flag_names_the_right_one(tmp_path, source):
    name, content = MARKED[source]
    (tmp_path / name).write_text(f"{content}\n")
    assert len(find_dump(source, [tmp_path]).files) == 1
    for wrong in SOURCES.keys() - {source}:
        with pytest.raises(InputError, match=rf"{name} is a file of .* with --(source )?{source}\b"):
            find_dump(wrong, [tmp_path])


def test_a_file_that_its_own_source_ignores_is_not_given_to_another(tmp_path):
    (tmp_path / "part_000.json").write_text('{"id": "https://openalex.org/F1", "display_name": "A Fund"}\n')
    with pytest.raises(InputError, match="is a file of OpenAlex"):
        find_dump("aminer", [tmp_path])


@pytest.mark.parametrize("container", ["gz", "bz2", "zst", "xz", "zip", "tar.gz"])
def test_a_bomb_is_refused(tmp_path, monkeypatch, container):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 2**20)
    with pytest.raises(InputError, match="expands past the limit of 500"):
        read(pack(tmp_path, "a.txt", LINES + (b" " * 1023 + b" ") * 2**13, container))


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    for module in (files, splitting):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 1_000)
    (tmp_path / "a.txt").write_bytes(LINES + b"x" * 10_000)
    file = DumpFile(tmp_path / "a.txt", "a.txt")
    for reading in (file.lines(), splitting.split_file(file, splitting.FileFormat(iter), 500, tmp_path)):
        with pytest.raises(UnreadableFile, match="at line 51 is longer than the limit"):
            list(reading)


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a\\"}":', "}"), ("<i><br/>", "</i>")])
def test_nesting_has_a_limit(opening, closing):
    def reason(depth):
        return parse_or_reject(1, opening * depth + "1" + closing * depth, dict).get("reason")

    assert [reason(depth) for depth in (MAX_DEPTH - 1, MAX_DEPTH + 1, 100_000)] == [None, "too_deep", "too_deep"]


def test_brackets_side_by_side_or_in_text_are_no_nesting():
    assert parse_or_reject(1, json.dumps({"title": "[" * 1_000, "authors": [{"a": []}] * 1_000}), dict) == {"line": 1}
