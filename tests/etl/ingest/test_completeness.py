import gzip
import json
import re
from random import Random

import pytest

from oag.etl.ingest.completeness import faults_in_counts
from oag.etl.ingest.dumps import find_dump
from oag.etl.ingest.stage import ingest
from oag.etl.ingest.truncation import is_truncated
from oag.etl.io import splitting
from oag.etl.sources.common.settings import IngestSettings
from tests.containers import archived, compressed, pack
from tests.dumps import mag_lines, write_aminer, write_mag
from tests.frames import read_rows

RECORDS = {
    "aminer": '{"id": "1", "title": "One", "year": 2001}\n',
    "mag": "1\t2\n",
    "openalex": '{"id": "https://openalex.org/W1", "title": "One", "publication_year": 2001}\n',
    "crossref": '{"DOI": "10.1000/1", "title": ["One"], "issued": {"date-parts": [[2001]]}}\n',
    "pubmed": "<PubmedArticleSet></PubmedArticleSet>\n",
    "csv": "Title,Year\nOne,2001\n",
}
SEVEN_ZIP = b"7z\xbc\xaf\x27\x1c\0\4"


def write(folder, source, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(compressed(RECORDS[source].encode(), name.rpartition(".")[2]))


def causes(source, folder, kind=None):
    return [fault.cause for fault in find_dump(source, [folder]).faults if kind in (None, fault.kind)]


def parsed_causes(spark, source, folder):
    dump = find_dump(source, [folder])
    counts = ingest(spark, dump, folder.parent / "parsed", folder.parent / "scratch")
    return [fault.cause for fault in faults_in_counts(source, dump.files, dump.ignored, counts, IngestSettings())]


@pytest.mark.parametrize(
    ("source", "names", "missing"),
    [
        ("aminer", "aminer_papers_0.txt aminer_papers_2.txt.xz aminer_papers_3.txt", "aminer_papers_1.txt"),
        ("aminer", "aminer_papers_1.txt aminer_papers_2.txt mag_papers_0.txt", "aminer_papers_0.txt"),
        ("aminer", "aminer_papers_2.txt aminer_papers_3.txt aminer_papers_2020.txt", "aminer_papers_1.txt"),
        ("aminer", "dblp-ref-1.json dblp-ref-2.json", "dblp-ref-0.json"),
        ("aminer", "oag_0.txt oag_1.txt oag_3.txt", "oag_2.txt"),
        ("aminer", "citations-1.jsonl citations-2.jsonl citations-4.jsonl", "citations-3.jsonl"),
        ("aminer", "vis_002.jsonl vis_003.jsonl", "vis_001.jsonl"),
        ("aminer", "a/aminer_papers_0.txt b/aminer_papers_4.txt", "a/aminer_papers_1.txt to aminer_papers_3.txt"),
        ("aminer", "a/dblp-ref-0.json a/dblp-ref-1.json b/dblp-ref-0.json b/dblp-ref-2.json", "b/dblp-ref-1.json"),
        ("aminer", "v3.1_oag_publication_2.json v3.1_oag_publication_3.json", "v3.1_oag_publication_1.json"),
        ("aminer", "papers-0.jsonl.gz papers-2.jsonl.gz", "papers-1.jsonl.gz"),
        ("aminer", "x-00000-of-00003.json x-00001-of-00003.json", "x-00002-of-00003.json"),
        ("mag", "PaperReferences.txt.1 PaperReferences.txt.3", "PaperReferences.txt.2"),
        ("mag", "FieldOfStudyChildren.txt PaperReferences.txt.2.gz", "PaperReferences.txt.1.gz"),
        ("pubmed", "base/pubmed26n0001.xml.gz updates/pubmed26n0003.xml.gz", "base/pubmed26n0002.xml.gz"),
        ("pubmed", "pubmed26n1335.xml pubmed26n1336.xml", "pubmed26n0001.xml to pubmed26n1334.xml"),
        ("crossref", "0.json.gz 1.json.gz 10.json.gz", "2.json.gz to 9.json.gz"),
        ("crossref", "1799.jsonl.gz 1800.jsonl.gz 0.jsonl.gz", "1.jsonl.gz to 1798.jsonl.gz"),
        ("openalex", "works/d=1/part_000.gz works/d=2/part_001.gz", "works/d=2/part_000.gz"),
        ("csv", "export-part1.csv export-part3.csv", "export-part2.csv"),
    ],
)
def test_a_missing_part_is_named(tmp_path, source, names, missing):
    write(tmp_path, source, names)
    assert causes(source, tmp_path) == [f"missing {missing}"]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("aminer", "a/aminer_papers_0.txt a/aminer_papers_1.txt b/aminer_papers_2.txt again/aminer_papers_1.txt"),
        ("aminer", "aminer_papers_7.txt"),
        ("aminer", "aminer_papers_1.txt aminer_papers_2.txt aminer_authors_1.txt"),
        ("aminer", "aminer_papers_2019.txt aminer_papers_2020.txt oag_papers_202401.txt oag_papers_202402.txt"),
        ("mag", "PaperReferences.txt.2019 PaperReferences.txt.2020"),
        ("crossref", "2019.json.gz 2020.json.gz 1.jsonl.gz 2.jsonl.gz"),
        ("aminer", "a.v1.json a.v2.json a.v4.json 2024-01.json 2024-02.json 2024-04.json b08.json b09.json b11.json"),
        ("csv", "list_0.csv list_1.csv list_3.csv"),
        ("aminer", "aminer_papers_0.txt aminer_papers_1.txt mag_papers_0.txt mag_papers_5.txt"),
        ("aminer", "papers_1.json papers_2.json one/part1.json two/part2.json"),
        ("aminer", "papers_2019.json papers_2021.json part2019.json part2021.json"),
        ("aminer", "dblp.v12.json dblp.v14.json group1.json group3.json papers-2024-01.json papers-2024-03.json"),
        ("aminer", "part-00000-c0ffee-c000.json part-00002-c0ffee-c000.json"),
        ("pubmed", "base/pubmed26n0001.xml updates/pubmed26n0002.xml 31393839.xml pubmed_19129.xml pubmed_19131.xml"),
        ("crossref", "works_0.json works_1000.json works_2000.json 1.json 2.json"),
        ("openalex", "works/d=1/part_000.gz works/d=1/part_001.gz works/d=2/part_000.gz"),
        ("csv", "2019.csv 2021.csv papers1.csv papers3.csv department1.csv department3.csv"),
    ],
)
def test_other_numbers_in_names_are_not_gaps(tmp_path, source, names):
    write(tmp_path, source, names)
    assert causes(source, tmp_path) == []


def test_any_parts_left_out_before_the_last_are_found(tmp_path):
    for seed in range(20):
        kept = sorted(Random(seed).sample(range(12), Random(seed).randint(2, 12)))
        write(tmp_path / str(seed), "aminer", " ".join(f"aminer_papers_{number}.txt" for number in kept))
        runs = [list(map(int, re.findall(r"\d+", cause))) for cause in causes("aminer", tmp_path / str(seed))]
        assert {number for run in runs for number in range(run[0], run[-1] + 1)} == {*range(1, kept[-1])} - set(kept)


def test_parts_are_counted_across_archives_and_an_empty_one_is_missing(tmp_path):
    for number in (0, 2):
        members = {f"aminer_papers_{2 * number + index}.txt": RECORDS["aminer"].encode() for index in (0, 1)}
        (tmp_path / f"aminer_papers_{number}.zip").write_bytes(archived(members | {"READY": b""}, "zip"))
    for number in (1, 2, 4):
        (tmp_path / f"part{number}.zip").write_bytes(archived({"a.json": RECORDS["aminer"].encode()}, "zip"))
    (tmp_path / "aminer_papers_7.txt").write_text("Not Found")
    (tmp_path / "aminer_papers_6.txt").touch()
    assert causes("aminer", tmp_path) == [
        "missing aminer_papers_2.txt to aminer_papers_3.txt",
        "missing aminer_papers_6.txt (it is empty)",
        "missing aminer_papers_7.txt (it holds no records)",
        "missing part3.zip",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.7z", SEVEN_ZIP),
        ("b.json.rar", b"Rar!\x1a\7"),
        ("b.json.lz4", b"\x04\x22\x4d\x18"),
        ("b.7z.001", SEVEN_ZIP),
        ("b.json.gzip", gzip.compress(b"{}")),
        ("b.gz.part", gzip.compress(b"{}")[:12]),
        ("b.tar", archived({"b.zip": archived({"b.json": b"{}"}, "zip")}, "tar")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_read_for_its_packing_is_a_fault_until_it_is_unpacked(tmp_path, name, content):
    write(tmp_path, "aminer", "a.json")
    (tmp_path / name).write_bytes(content)
    (cause,) = causes("aminer", tmp_path, "packing")
    assert cause.startswith(name)
    if name != "b.7z.001":
        write(tmp_path, "aminer", "b.json")
        assert causes("aminer", tmp_path) == []


@pytest.mark.parametrize(
    ("source", "read", "packed"),
    [
        ("aminer", "2019/papers.jsonl", "2020/papers.jsonl.7z"),
        ("aminer", "papers.old.jsonl", "papers.new.jsonl.7z"),
        ("openalex", "works/d=1/part_000.gz", "works/d=2/part_000.lz4"),
    ],
)
def test_another_file_of_a_like_name_is_not_the_unpacked_one(tmp_path, source, read, packed):
    write(tmp_path, source, read)
    (tmp_path / packed).parent.mkdir(exist_ok=True)
    (tmp_path / packed).write_bytes(SEVEN_ZIP)
    assert [cause.split()[0] for cause in causes(source, tmp_path)] == [packed]
    write(tmp_path, source, f"{packed.rpartition('.')[0]}/inner/a.json")
    assert causes(source, tmp_path) == []


def test_a_file_that_an_export_left_empty_is_not_missing(tmp_path):
    write(tmp_path, "aminer", "oag_papers_0.txt")
    lines = {"oag_papers_0.txt": 1, "oag_authors_0.txt": 0, "venue_linking_pairs.txt": 0, "oag_venues.txt": 3}
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 1, "export": "oag", "files": lines}))
    for name in list(lines)[1:]:
        (tmp_path / name).touch()
    assert causes("aminer", tmp_path) == ["missing oag_venues.txt (it is empty)"]


def test_an_empty_file_that_is_named_as_the_data_is_missing(tmp_path):
    write(tmp_path, "aminer", "a.jsonl c.txt.gz")
    for name in ("b.jsonl", "c.txt", "notes.txt", "run.log", "part-00001-c0ffee.jsonl", "mag_venues.txt"):
        (tmp_path / name).touch()
    assert causes("aminer", tmp_path) == ["missing b.jsonl (it is empty)"]


@pytest.mark.parametrize(
    ("listed", "missing"),
    [
        ("2019/a.jsonl b.jsonl.gz README.jsonl slides.pdf", ["b.jsonl.gz, which MD5SUMS lists, is missing"]),
        ("2019/a.jsonl 2020/a.jsonl", ["a.jsonl, which MD5SUMS lists, is missing from 1 of 2 folders"]),
        ("a.jsonl a.jsonl.gz", []),
        ("renamed.jsonl", []),
    ],
)
def test_a_checksum_reveals_a_missing_file_of_any_name(tmp_path, listed, missing):
    write(tmp_path, "aminer", "2019/a.jsonl")
    (tmp_path / "MD5SUMS").write_text("".join(f"{'0' * 32}  {name}\n" for name in listed.split()))
    assert causes("aminer", tmp_path) == missing


def test_documents_and_checksums_are_no_fault(tmp_path):
    write(tmp_path, "aminer", "aminer_papers_0.txt")
    others = {
        "README.7z": SEVEN_ZIP,
        "LICENSE.txt.gz": gzip.compress(b"Free."),
        "notes.docx": archived({"word/document.xml": b""}, "zip"),
        "counts.xlsx": archived({"xl/workbook.xml": b""}, "zip"),
        "aminer_papers_0.zip.md5": b"0" * 32,
        "MD5SUMS": b"0" * 32 + b"  aminer_papers_0.txt.gz\n" + b"1" * 32 + b" *slides.pdf\n",
        "manifest.json": b"[]",
    }
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    assert causes("aminer", tmp_path) == []


@pytest.mark.parametrize(
    ("listing", "line"),
    [
        ("pubmed26n0002.xml.gz.md5", "MD5(pubmed26n0002.xml.gz)= {}"),
        ("MD5SUMS", "{}  ./baseline/pubmed26n0002.xml.gz"),
        ("checksums.txt", "MD5 (pubmed26n0002.xml.gz) = {}"),
    ],
)
def test_a_checksum_reveals_a_missing_last_part(tmp_path, listing, line):
    write(tmp_path, "pubmed", "pubmed26n0001.xml")
    (tmp_path / "pubmed26n0001.xml.gz.md5").write_text(f"MD5(pubmed26n0001.xml.gz)= {'a' * 32}\n")
    (tmp_path / listing).write_text(line.format("b" * 32) + "\r\n")
    assert causes("pubmed", tmp_path) == [f"pubmed26n0002.xml.gz, which {listing} lists, is missing"]


def entry(name, entity="works", **meta):
    return {"url": f"s3://openalex/data/jsonl/{entity}/updated_date=2026-06-24/{name}", "meta": meta}


@pytest.mark.parametrize("manifest", ["works/manifest", "works/manifest.json", "manifest.json"])
@pytest.mark.parametrize("suffix", ["gz", "parquet"])
def test_the_openalex_manifest_reveals_missing_and_short_files(tmp_path, manifest, suffix):
    write(tmp_path, "openalex", "works/updated_date=2026-06-24/part_0000.gz")
    size = next(tmp_path.rglob("*.gz")).stat().st_size

    def listing(*works):
        content = {"entries" if manifest.endswith("manifest") else "files": works}
        authors = {"entity": "authors", "files": [entry("part_0000.gz", "authors")]}
        (tmp_path / manifest).write_text(json.dumps(content if "/" in manifest else {"entities": [authors, content]}))
        return [
            cause.rpartition("/")[2].replace(manifest.split("/")[-1], "M") for cause in causes("openalex", tmp_path)
        ]

    assert listing(entry("part_0000.gz", content_length=size)) == []
    assert listing(entry("part_0000.gz", content_length=size + 1), entry(f"part_0001.{suffix}")) == [
        f"part_0000.gz, which M lists, has {size} of its {size + 1} bytes",
        f"part_0001.{suffix}, which M lists, is missing",
    ]
    (tmp_path / manifest).write_text((tmp_path / manifest).read_text()[:-9])
    assert causes("openalex", tmp_path) == [f"{manifest} is cut short or damaged"]


def test_an_entity_or_a_format_that_was_not_fetched_is_no_fault(tmp_path):
    write(tmp_path, "openalex", "jsonl/works/updated_date=2026-06-24/part_0000")
    for folder in ("jsonl/works", "jsonl/authors", "parquet/works"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        files = [entry("part_0000.gz", folder.split("/")[1], content_length=10**6)]
        (tmp_path / folder / "manifest.json").write_text(json.dumps({"files": files}, indent=2))
    assert causes("openalex", tmp_path) == []


@pytest.mark.slow
def test_a_listed_file_with_too_few_records_is_short(spark, tmp_path):
    write(tmp_path / "dump", "openalex", "works/updated_date=2026-06-24/part_0000.gz")
    (tmp_path / "dump/works/manifest").write_text(json.dumps({"entries": [entry("part_0000.gz", record_count=2)]}))
    (cause,) = parsed_causes(spark, "openalex", tmp_path / "dump")
    assert cause.endswith("part_0000.gz, which manifest lists, has 1 of its 2 records")


def paper(n):
    return {"id": str(n), "title": f'Über {{{n}}} "edges"', "authors": [{"name": "Ada Tamm"}], "year": 2001}


def work(n):
    return {"id": f"https://openalex.org/W{n}", "title": "Über", "authorships": [{"author": {}}]}


def mag_paper(n):
    return {"PaperId": 100 + n, "Rank": 1, "OriginalTitle": "Über", "CreatedDate": "2016-06-24"}


TEXTS = {
    # The source, the file's name, each record, and the text after which truncation cannot be detected.
    "lines": ("aminer", "a.txt", lambda n: json.dumps(paper(n), ensure_ascii=False) + "\n", None),
    "works": ("openalex", "part_000", lambda n: json.dumps(work(n), ensure_ascii=False) + "\n", None),
    "papers": ("mag", "Papers.txt", lambda n: mag_lines("Papers", [mag_paper(n)]), None),
    "abstracts": (
        "mag", "PaperAbstractsInvertedIndex.txt",
        lambda n: f'{n}\t{{"IndexLength":1,"InvertedIndex":{{"Über":[0]}}}}\r\n', None,
    ),
    "tagged": ("aminer", "a.txt", lambda n: f"\n#index {n}\n#* Über\n#@ Ada Tamm\n#t 2001\n", "t 2001"),
    "csv": ("csv", "a.csv", lambda n: "Title,Authors,Year\n" * (not n) + f'Über {n},"Tamm, Ada",2001\n', '",2001'),
    "ris": ("csv", "a.ris", lambda n: f"TY  - JOUR\nTI  - Über {n}\nER  -\n", "R  -\n"),
    "bibtex": ("csv", "a.bib", lambda n: f"@article{{k{n},\n title = {{Über {n}}}}}\n", None),
    "ids": ("openalex", "deleted_ids.csv", lambda n: "work_id,deleted_date\n" * (not n) + f"W{n},2026-08-14\n", None),
}  # fmt: skip


@pytest.mark.parametrize("form", TEXTS)
def test_truncation_in_the_last_record_is_found_but_a_missing_line_break_is_fine(tmp_path, form):
    source, name, record, unseen = TEXTS[form]
    before, last = "".join(map(record, range(20))).encode(), record(20).encode()
    (tmp_path / name).write_bytes(before + last)
    (file,) = find_dump(source, [tmp_path]).files

    def is_found(length):
        file.path.write_bytes(before + last[:length])
        return is_truncated(file)

    whole = len(last.rstrip())
    assert not any(map(is_found, (0, whole, len(last))))
    lengths = range({"ris": 2, "bibtex": 9}.get(form, 1), last.rindex(unseen.encode()) + 1 if unseen else whole)
    in_mid_line = (length for length in lengths if last[:length].rpartition(b"\n")[2].strip())
    assert [last[:length] for length in in_mid_line if not is_found(length)] == []


def test_an_array_of_lines_needs_its_closing_bracket(tmp_path):
    text = "[\r\n" + "\r\n,".join(json.dumps(paper(n)) for n in range(3)) + "\r\n"
    for ending, count in (("]", 0), ("]\r\n", 0), ("", 1)):
        (tmp_path / "dblp.v12.json").write_text(text + ending)
        assert len(causes("aminer", tmp_path, "cut")) == count


@pytest.mark.parametrize(
    ("source", "name", "text"),
    [
        ("aminer", "a.txt", RECORDS["aminer"] + '{"id": "a broken line\n'),
        ("aminer", "a.txt", RECORDS["aminer"] + '{"id": "2", title: "Broken, but whole"}'),
        ("aminer", "a.txt", "[1, 2]\n" + RECORDS["aminer"] + "\x1a"),
        ("csv", "a.csv", "Title,Year\nOne,2001\nTwo"),
        ("csv", "a.csv", "Title,Authors,Year\n" + "One,Ada Tamm,2001\n" * 12 + "Two,Bo Li"),
        ("csv", "a.csv", "Title,Year,DOI,Notes\n" + "One,2001,10.1000/1,Read\n" * 12 + "Two,2002"),
        ("csv", "a.csv", "Title,DOI\n" + "One,10.1000/1\n" * 12 + "Two"),
        ("aminer", "a.txt", "#*One\n#@Ada Tamm\n#t2001\n#index1\n#%2\n#!Text\n\n" * 12 + "#*Two\n#t2002\n#index2"),
        ("csv", "a.csv", "Title,Year\n" + "One,2001\nTwo\n" * 20 + "Three"),
        ("csv", "a.csv", "Title,Year\n" + "One,2001\n" * 20 + "Total: 20"),
        ("csv", "a.csv", 'Title,Year\n"One,2001\n' + "Two,2001\n" * 20 + '"Three\nlines",2001'),
    ],
)
def test_an_untidy_end_is_not_truncation(tmp_path, source, name, text):
    (tmp_path / name).write_text(text)
    assert causes(source, tmp_path) == []


def test_a_short_list_that_stops_in_a_title_is_truncated(tmp_path):
    (tmp_path / "a.csv").write_text("Title,Year\n" + "One,2001\n" * 6 + "Tw")
    assert causes("csv", tmp_path) == ["a.csv is cut off in the middle of a record"]


@pytest.mark.parametrize(("unmatched", "rows", "count"), [(10, 20, 1), (5, 10, 1), (4, 4, 0), (10, 99, 0), (11, 99, 1)])
def test_few_unmatched_rows_are_a_fault_where_they_are_a_large_share(unmatched, rows, count):
    counts = {"files": [], "cut": [], "joins": {"papers have no byline": {"unmatched": unmatched, "rows": rows}}}
    assert len(faults_in_counts("mag", [], [], counts, IngestSettings())) == count


@pytest.mark.slow
def test_truncation_within_a_packed_file_is_found_as_it_is_parsed(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 2_000)
    text = "".join(json.dumps(paper(n)) + "\n" for n in range(400)).encode()
    pack(tmp_path / "dump", "large.txt", text[:-9], "zip")
    pack(tmp_path / "dump", "small.txt", text[:300], "gz")
    pack(tmp_path / "dump", "whole.txt", text[:-1], "xz")
    actual = parsed_causes(spark, "aminer", tmp_path / "dump")
    assert [cause.split()[0] for cause in actual] == ["dump.zip/large.txt", "small.txt.gz"]
    assert [row["reason"] for row in read_rows(tmp_path / "parsed/rejects")] == ["bad_json"] * 2


def mag_tables(count=40):
    numbers = range(1, count + 1)
    signed = ({"PaperId": n, "AuthorId": n, "AffiliationId": n, "OriginalAuthor": "Ada Tamm"} for n in numbers)
    return {
        "Papers": [{"PaperId": n, "OriginalTitle": "Edges", "JournalId": n, "ReferenceCount": 1} for n in numbers],
        "PaperAuthorAffiliations": [row | {"AuthorSequenceNumber": 1} for row in signed],
        "Authors": [{"AuthorId": n, "DisplayName": "Ada Tamm"} for n in numbers],
        "Affiliations": [{"AffiliationId": n, "DisplayName": "University of Tartu"} for n in numbers],
        "Journals": [{"JournalId": n, "DisplayName": "Graph Letters"} for n in numbers],
        "PaperReferences": [{"PaperId": n, "PaperReferenceId": 404} for n in numbers],
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("halved", "absent", "expected"),
    [
        ("", "Authors Affiliations Journals PaperReferences", []),
        ("PaperAuthorAffiliations", "", ["no byline"]),
        ("", "PaperAuthorAffiliations", ["no byline"]),
        ("", "PaperAuthorAffiliations Authors Affiliations Journals PaperReferences", []),
        ("Papers", "", ["no paper", "no citing paper"]),
        ("Authors Affiliations Journals PaperReferences", "", ["no author", "no institution", "no journal", "no row"]),
    ],
)
def test_a_missing_half_of_a_mag_table_is_found(spark, tmp_path, halved, absent, expected):
    tables = {name: rows[: 20 if name in halved.split() else None] for name, rows in mag_tables().items()}
    write_mag(tmp_path / "mag", **{name: rows for name, rows in tables.items() if name not in absent.split()})
    actual = parsed_causes(spark, "mag", tmp_path / "mag")
    assert sorted(re.search(r"have (no .*) in", cause)[1] for cause in actual) == sorted(expected)


@pytest.mark.slow
def test_a_missing_half_of_an_oag_file_is_found(spark, tmp_path):
    folder = tmp_path / "oag"
    papers = ({"id": f"p{n}", "title": "Edges", "venue_id": f"v{n}", "authors": [{"id": f"a{n}"}]} for n in range(40))
    write_aminer(folder / "aminer_papers_0.txt", papers)
    write_aminer(folder / "aminer_venues.txt", ({"id": f"v{n}", "name": "Graph Letters"} for n in range(20)))
    write_aminer(folder / "aminer_authors_0.txt", ({"id": f"a{n}", "name": "Ada Tamm"} for n in range(25)))
    write_aminer(folder / "paper_linking_pairs.txt", ({"mid": n, "aid": f"p{n}"} for n in range(80)))
    assert sorted(parsed_causes(spark, "aminer", folder)) == [
        "15 of 40 mentions have no author in the author files",
        "20 of 40 papers have no venue in the venue files",
        "40 of 80 linking pairs have no paper in the paper files",
    ]
