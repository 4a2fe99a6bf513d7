import gzip
import tracemalloc
from random import Random

import pytest

from etl.sources import dblp_xml
from etl.sources.files import DumpFile, UnreadableFile

HEAD = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE dblp SYSTEM "dblp.dtd">\n<dblp>\n'


def article(key, inner="<title>T.</title>"):
    return f'<article key="{key}">{inner}</article>'


def parse(tmp_path, body, head=HEAD, tail="</dblp>", encoding="latin-1"):
    (tmp_path / "dblp.xml.gz").write_bytes(gzip.compress((head + body + tail).encode(encoding)))
    return list(dblp_xml.parse(DumpFile(tmp_path / "dblp.xml.gz", "dblp.xml.gz")))


def test_a_record_with_entities_markup_and_a_homonym_number(tmp_path):
    inner = (
        '<author>Ada Trov&ograve;</author><author orcid="0000-0002-1825-0097">Wenbo Guo 0001</author>'
        "<title>On <i>k</i>-means &amp; Gödel.</title><pages>5-9</pages><year>2001</year><journal>J. X</journal>"
        "<ee>https://example.org/10.1234/no</ee><ee>https://doi.org/10.1000/AB1</ee><cite>...</cite><cite>a/b</cite>"
    )
    (paper,) = parse(tmp_path, article("journals/x/T01", inner))
    assert (paper["title"], paper["doi"], paper["references"]) == ("On k-means & Gödel", "10.1000/ab1", ["a/b"])
    assert (paper["first_page"], paper["last_page"], paper["venue"]["source_id"]) == ("5", "9", "journals/x")
    assert [(one["name"], one["source_id"], one["orcid"]) for one in paper["authors"]] == [
        ("Ada Trovò", "Ada Trovò", None),
        ("Wenbo Guo", "Wenbo Guo 0001", "0000-0002-1825-0097"),
    ]


def test_the_declared_encoding_is_obeyed(tmp_path):
    (paper,) = parse(
        tmp_path, article("a", "<title>Gödel</title>"), HEAD.replace("ISO-8859-1", "UTF-8"), encoding="utf-8"
    )
    assert paper["title"] == "Gödel"


def test_a_broken_record_costs_only_itself(tmp_path):
    lines = [
        article("a"),
        '<article key="unclosed"><title>T</title>',
        article("b") + article("c"),
        article("d", "<title>&nosuch;</title>"),
        f"<!-- {article('commented')} -->",
        "<poster key='e'><title>T</title></poster>",
        '<www key="homepages/1"><author>A B</author></www>',
        article("f", "<year>2001</year>"),
    ]
    entries = parse(tmp_path, "\n".join(lines))
    assert [(one["line"], one.get("source_id") or one.get("reason") or one["outcome"]) for one in entries] == [
        (4, "a"), (5, "bad_xml"), (6, "b"), (6, "c"), (7, "unknown_entity"), (9, "not_a_record"), (10, "not_a_paper"),
        (11, "missing_title"),
    ]  # fmt: skip


def test_entities_that_the_file_defines_are_never_fetched_or_expanded(tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    head = f'<!DOCTYPE dblp [<!ENTITY s SYSTEM "file://{tmp_path}/secret.txt">]><dblp>'
    assert [one["reason"] for one in parse(tmp_path, article("a", "<title>&s;</title>"), head)] == ["unknown_entity"]


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(UnreadableFile, match="cut short"):
        parse(tmp_path, article("a"), tail="")


def test_more_entities_than_a_jvm_would_expand(tmp_path):
    (paper,) = parse(tmp_path, article("a", f"<title>{'&uuml;' * 64_001}</title>"))
    assert paper["title"] == "ü" * 64_001


def test_where_the_chunks_end_changes_nothing(tmp_path, monkeypatch):
    random = Random(0)
    body = "".join(
        article(n, "<title><![CDATA[<article>]]> x</title>") + random.choice(["", "\n", "<!-- <book > -->"])
        for n in range(40)
    )
    whole = parse(tmp_path, body)
    assert [one["source_id"] for one in whole] == list(map(str, range(40)))
    for size in (1, 2, 3, 7, 50):
        monkeypatch.setattr(dblp_xml, "CHUNK", size)
        assert parse(tmp_path, body) == whole


def test_ten_times_the_records_take_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(dblp_xml, "CHUNK", 4096)
    peaks = []
    for count in (500, 5_000):
        (tmp_path / "dblp.xml").write_text(HEAD + "".join(map(article, range(count))) + "</dblp>")
        entries = dblp_xml.parse(DumpFile(tmp_path / "dblp.xml", "dblp.xml"))
        next(entries)
        tracemalloc.start()
        assert sum(1 for _ in entries) == count - 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
