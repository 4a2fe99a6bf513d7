"""Properties shared by every layout of OpenAlex, Crossref, PubMed, arXiv and CSV."""

import json
import re
import tracemalloc
from random import Random

import pytest

from oag.etl.io import csv_rows, splitting, xml_records
from oag.etl.io.limits import UnreadableFile
from oag.etl.sources.common import json_pages
from tests.catalogues import (
    READERS,
    arxiv_record,
    crossref_work,
    dump_file,
    lines,
    openalex_work,
    outcomes_or_ids,
    parse,
    pubmed_article,
    pubmed_set,
    through_arrow,
)  # fmt: skip

ARTICLE = (
    "<Pagination><MedlinePgn>12-4</MedlinePgn></Pagination><AuthorList><Author><LastName>Li</LastName></Author>"
    "</AuthorList><ArticleDate><Year>1998</Year><Month>12</Month><Day>1</Day></ArticleDate><Language>eng</Language>"
)
HEADER = "id,title,authors,year,date,pages,references,affiliations,type,cited by,language,authors with affiliations\r\n"
ROW = '{},"On ""k"",\r\nmeans","Tamm, A., Bo Li",2019,3/15/19,5-9,1;10.1000/a,5" Lab,article,3,en,"[Li, Bo] MIT"\r\n'
ODD = [None, "", "null", True, 0, -1, 2**70, 1.5, float("nan"), "²", "9" * 5000, "\ud800", "((", [], [[0]], [None], {}]


def page(works):
    facets = {"type": {"values": {"items": 1}}}
    return {"status": "ok", "message": {"facets": facets, "items": works, "query": {"rows": {"n": "]}"}}, "n": 3}}


def results(works):
    return {"meta": {"count": 2}, "results": works, "group_by": []}


def each(make, numbers):
    return list(map(make, numbers))


def xml_record(number):
    fields = "<title>On $k$</title><authors>Bo Li (1) ((1) MIT)</authors><created>2007-04-02</created>"
    return f"<record><metadata><arXivRaw><id>0704.{number:04}</id>{fields}</arXivRaw></metadata></record>\n"


LAYOUTS = {
    "openalex lines": lambda ids: lines(each(openalex_work, ids)),
    "openalex page": lambda ids: json.dumps(results(each(openalex_work, ids))),
    "openalex pages": lambda ids: lines(results(each(openalex_work, half)) for half in (ids[:3], [], ids[3:])),
    "crossref lines": lambda ids: "\ufeff" + lines(each(crossref_work, ids)).replace("\n", "\r\n\r\n"),
    "crossref items": lambda ids: "\ufeff" + json.dumps({"items": each(crossref_work, ids)}, indent=1),
    "crossref page": lambda ids: json.dumps(page(each(crossref_work, ids)), sort_keys=True),
    "crossref pages": lambda ids: json.dumps([page(each(crossref_work, half)) for half in (ids[:3], ids[3:])]),
    "arxiv array": lambda ids: json.dumps(each(arxiv_record, ids), indent=1),
    "arxiv xml": lambda ids: f"<OAI-PMH>{''.join(each(xml_record, ids))}</OAI-PMH>",
    "pubmed xml": lambda ids: pubmed_set(*(pubmed_article(number, article=ARTICLE) for number in ids)),
    "csv commas": lambda ids: HEADER + "".join(each(ROW.format, ids)),
}  # fmt: skip


def opened(tmp_path, layout, count, padding=0):
    text = LAYOUTS[layout](range(1, count + 1)).replace("means", "means" + " " * padding)
    file, reader = dump_file(tmp_path, text), READERS[layout.split()[0]]
    return file, reader.FORMATS[reader.role_of(file)]


def use_chunks(monkeypatch, size):
    for module in (json_pages, xml_records, csv_rows):
        monkeypatch.setattr(module, "CHUNK", size)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_its_own_source_recognises_a_file(tmp_path, layout):
    file = dump_file(tmp_path, LAYOUTS[layout](range(1, 5)), "a.txt")
    assert [source for source, reader in READERS.items() if reader.role_of(file)] == layout.split()[:1]


@pytest.mark.parametrize(
    "content",
    [
        "<!DOCTYPE html>\n<title>Not found</title>",
        '{"id": 1, "title": "Trees", "doi": "10.1000/a", "year": 2019, "authors": [], "references": []}',
        '<dblp><article key="a"><title>Trees</title></article></dblp>',
        "#*Trees\n#@Bo Li\n#index1\n",
        "1\t2\t10.1000/A\tJournal\ttitle\tTitle\n",
        "# Notes\n\nTitle\n",
        "",
    ],
)
def test_no_source_recognises_other_files(tmp_path, content):
    assert not any(reader.role_of(dump_file(tmp_path, content, "a.txt")) for reader in READERS.values())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_neither_buffer_size_nor_splitting_changes_the_entries(tmp_path, monkeypatch, layout):
    file, form = opened(tmp_path, layout, 8)
    whole = through_arrow(form.parse(file))
    assert [int(re.findall(r"\d+", fate)[-1]) for fate in outcomes_or_ids(whole)[-8:]] == list(range(1, 9))
    assert len(whole) == 8 + layout.startswith("csv")
    for size in Random(0).sample(range(20, file.size // 8), 4):
        use_chunks(monkeypatch, size // 10)
        group = list(splitting.split_file(file, form, size, tmp_path / "pieces"))
        assert (
            through_arrow(form.parse(file))
            == through_arrow(entry for chunk in group for entry in form.parse(chunk))
            == whole
        )
        assert len(group) > 3


@pytest.mark.parametrize("layout", ["openalex page", "crossref items", "crossref page", "arxiv array"])
def test_a_page_that_is_cut_short_is_refused(tmp_path, layout):
    text = LAYOUTS[layout](range(1, 4))
    last_record_starts = json_pages.last_boundary(text.encode()) - 2 * text.startswith("\ufeff")
    for end in (*Random(0).sample(range(len(text) // 2, len(text) - 60), 15), last_record_starts):
        with pytest.raises(UnreadableFile, match="cut short"):
            parse(layout.split()[0], tmp_path, text[:end])


@pytest.mark.parametrize("layout", ["crossref items", "crossref page"])
@pytest.mark.parametrize("damage", ["x{}", '"{}', '{{"{}"', '"{}"]'])
def test_a_broken_record_in_a_page_does_not_affect_the_others(tmp_path, layout, damage):
    for broken in (1, 2, 3):
        text = LAYOUTS[layout](range(1, 4)).replace(f'"10.1000/C{broken}"', damage.format(broken), 1)
        parsed = list(dict.fromkeys(outcomes_or_ids(parse("crossref", tmp_path, text))))
        assert parsed == ["bad_json" if n == broken else f"10.1000/c{n}" for n in (1, 2, 3)]


@pytest.mark.parametrize("layout", ["crossref items", "pubmed xml", "csv commas"])
def test_ten_times_the_records_take_no_more_memory(tmp_path, monkeypatch, layout):
    use_chunks(monkeypatch, 2**16)
    peaks = []
    for count in (10, 100):
        file, form = opened(tmp_path, layout, count, padding=60_000)
        entries = form.parse(file)
        next(entries), next(entries)
        tracemalloc.start()
        assert sum(1 for _ in entries) >= count - 2
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + file.size / 2


def damaged(value, random):
    if random.random() < 0.02:
        return random.choice(ODD)
    if isinstance(value, dict):
        return {key: damaged(item, random) for key, item in value.items() if random.random() > 0.02}
    return [damaged(item, random) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("source", "make"), [("openalex", openalex_work), ("crossref", crossref_work), ("arxiv", arxiv_record)]
)
def test_any_values_give_a_record_or_a_reject(tmp_path, source, make):
    random = Random(0)
    parsed = parse(source, tmp_path, lines([make(1), *(damaged(make(n), random) or 0 for n in range(2, 500))]))
    assert [entry["line"] for entry in parsed] == list(range(1, 500))
    assert 200 < sum("outcome" not in entry for entry in parsed) < len(parsed)


@pytest.mark.parametrize("layout", ["openalex lines", "crossref lines", "arxiv xml", "pubmed xml", "csv commas"])
def test_damaged_records_are_counted_and_do_not_affect_the_others(tmp_path, layout):
    random, source = Random(0), layout.split()[0]
    clean = LAYOUTS[layout](range(1, 301))
    expected = [entry for entry in parse(source, tmp_path, clean) if "outcome" not in entry]
    rows = clean.split("\n")
    for entry in expected[1:-1:2]:
        row = rows[index := entry["line"] - 1 + (source == "csv")]
        start = random.randrange(30, len(row) - 2)
        rows[index] = row[:start] + random.choice('"<>&{}[],;\\$(\0 0²é') + row[start + random.randrange(3) :]
    parsed = parse(source, tmp_path, "\n".join(rows))
    assert all(entry in parsed for entry in expected[::2])
    assert {entry["line"] for entry in expected} <= {entry["line"] for entry in parsed}
