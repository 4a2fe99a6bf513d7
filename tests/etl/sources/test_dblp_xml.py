import gzip
import tracemalloc
from random import Random

import pytest

from oag.etl.io import xml_records
from oag.etl.io.files import DumpFile, UnreadableFile
from oag.etl.sources.dblp import xml_file
from tests.dumps import damaged

HEAD = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE dblp SYSTEM "dblp.dtd">\n<dblp>\n'


def article(key, inner="<title>T.</title>"):
    return f'<article key="{key}">{inner}</article>'


def parse(tmp_path, body, head=HEAD, tail="</dblp>", encoding="latin-1"):
    (tmp_path / "dblp.xml.gz").write_bytes(gzip.compress((head + body + tail).encode(encoding)))
    return list(xml_file.parse_file(DumpFile(tmp_path / "dblp.xml.gz", "dblp.xml.gz")))


def test_a_record_with_entities_markup_and_a_homonym_number(tmp_path):
    inner = (
        '<author>Ada Trov&ograve;</author><author orcid="0000-0002-1825-0097">Wenbo Guo 0001</author>'
        "<title>On <i>k</i>-means &amp; Gödel.</title><pages>5-9</pages><year>2001</year><journal>J. X</journal>"
        "<ee>https://example.org/10.1234/no</ee><ee>https://doi.org/10.1000/AB1</ee><cite>...</cite><cite>a/b</cite>"
    )
    (paper,) = parse(tmp_path, article("journals/x/T01", inner))
    assert (paper["title"], paper["doi"], paper["references"]) == ("On k-means & Gödel", "10.1000/ab1", ["a/b"])
    assert (paper["first_page"], paper["last_page"], paper["venue"]["source_id"]) == ("5", "9", "journals/x")
    assert [(item["name"], item["source_id"], item["orcid"]) for item in paper["authors"]] == [
        ("Ada Trovò", "Ada Trovò", None),
        ("Wenbo Guo", "Wenbo Guo 0001", "0000-0002-1825-0097"),
    ]


def test_every_type_of_record_has_its_kind_even_without_authors(tmp_path):
    body = "".join(
        f'<{tag} key="{tag}"><title>Brief Announcement: X.</title></{tag}>' for tag in [*xml_file.KINDS, "www"]
    )
    *papers, page = parse(tmp_path, body)
    assert (
        " ".join(item["kind"] for item in papers) == "article conference proceedings book chapter thesis thesis dataset"
    )
    assert ({item["title"] for item in papers}, page["outcome"]) == ({"Brief Announcement: X"}, "not_a_paper")


def test_a_technical_report_is_no_preprint(tmp_path):
    body = '<article key="{}/x/1" publtype="informal"><title>T</title><journal>J</journal></article>'
    papers = parse(tmp_path, body.format("tr") + body.format("journals"))
    assert [(item["kind"], item["venue"]["kind"]) for item in papers] == [
        ("report", "other"),
        ("preprint", "repository"),
    ]


@pytest.mark.parametrize(
    ("inner", "stream"),
    [
        ("<crossref>conf/moss/2015</crossref><stream>streams/journals/lncs</stream>", "conf/moss"),
        ("<url>db/conf/moss/moss2015.html#Tamm14</url>", "conf/moss"),
        ("<stream>streams/conf/moss</stream>", "conf/moss"),
        ("", None),
    ],
)
def test_a_conference_paper_with_a_preprints_key_is_in_its_conference(tmp_path, inner, stream):
    fields = f"<title>Peat.</title><booktitle>MOSS</booktitle><ee>http://arxiv.org/abs/1411.00001</ee>{inner}"
    (paper,) = parse(tmp_path, f'<inproceedings key="journals/corr/Tamm14">{fields}</inproceedings>')
    assert (paper["kind"], paper["venue"]["source_id"], paper["arxiv_id"]) == ("conference", stream, "1411.00001")


def test_a_seminar_report_is_no_preprint(tmp_path):
    fields = "<title>Peat.</title><journal>Dagstuhl Reports</journal>"
    (paper,) = parse(tmp_path, f'<article key="journals/dagstuhl-reports/T20" publtype="informal">{fields}</article>')
    assert (paper["kind"], paper["venue"]["kind"]) == ("article", "journal")


def test_a_person_has_aliases_an_orcid_and_the_present_affiliation_first(tmp_path):
    inner = (
        '<author>Ada Tamm 0002</author><author>Ada Kask</author><note type="affiliation" label="former">Oslo</note>'
        '<note type="award">Prize</note><note type="affiliation">Tartu</note><url>https://orcid.org/0000-0002-1825-0097</url>'
    )
    (page,) = parse(tmp_path, f'<www key="homepages/1">{inner}</www>')
    assert page["person"] == {
        "names": ["Ada Tamm 0002", "Ada Kask"],
        "orcid": "0000-0002-1825-0097",
        "affiliations": ["Tartu", "Oslo"],
        "is_many": False,
    }


def test_a_chapter_does_not_take_its_books_doi(tmp_path):
    (paper,) = parse(tmp_path, article("a", "<ee>http://dx.doi.org/10.1007/978-3-000-00000-1 12</ee>"))
    assert paper["doi"] == "10.1007/978-3-000-00000-1_12"


def test_any_damage_affects_only_its_own_record(tmp_path):
    line = article(
        "a", '<author orcid="1">A B&ouml; 0001</author><title>T <i>k</i>.</title><ee>x</ee><year>2001</year>'
    )
    entries = parse(tmp_path, "".join(f"{line}\n{other.decode('latin-1')}\n" for other in damaged(line.encode(), 400)))
    assert {entry["line"] for entry in entries} == set(range(4, 804))
    assert [entry.get("title") for entry in entries if entry["line"] % 2 == 0] == ["T k"] * 400


def test_the_declared_encoding_is_used(tmp_path):
    (paper,) = parse(
        tmp_path, article("a", "<title>Gödel</title>"), HEAD.replace("ISO-8859-1", "UTF-8"), encoding="utf-8"
    )
    assert paper["title"] == "Gödel"


def test_a_broken_record_does_not_affect_the_others(tmp_path):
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
    assert [(item["line"], item.get("source_id") or item.get("reason") or item["outcome"]) for item in entries] == [
        (4, "a"), (5, "bad_xml"), (6, "b"), (6, "c"), (7, "unknown_entity"), (9, "not_a_record"), (10, "not_a_paper"),
        (11, "missing_title"),
    ]  # fmt: skip


def test_entities_that_the_file_defines_are_never_fetched_or_expanded(tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    head = f'<!DOCTYPE dblp [<!ENTITY s SYSTEM "file://{tmp_path}/secret.txt">]><dblp>'
    assert [entry["reason"] for entry in parse(tmp_path, article("a", "<title>&s;</title>"), head)] == [
        "unknown_entity"
    ]


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(UnreadableFile, match="cut short"):
        parse(tmp_path, article("a"), tail="")


def test_a_closing_tag_without_its_slash_ends_the_file(tmp_path):
    assert [entry["source_id"] for entry in parse(tmp_path, article("a"), tail="\n<dblp>\n")] == ["a"]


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
    assert [entry["source_id"] for entry in whole] == list(map(str, range(40)))
    for size in (1, 2, 3, 7, 50):
        monkeypatch.setattr(xml_records, "CHUNK", size)
        assert parse(tmp_path, body) == whole


def test_ten_times_the_records_take_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(xml_records, "CHUNK", 4096)
    peaks = []
    for count in (500, 5_000):
        (tmp_path / "dblp.xml").write_text(HEAD + "".join(map(article, range(count))) + "</dblp>")
        entries = xml_file.parse_file(DumpFile(tmp_path / "dblp.xml", "dblp.xml"))
        next(entries)
        tracemalloc.start()
        assert sum(1 for _ in entries) == count - 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_a_link_marked_as_open_makes_the_paper_open_access(tmp_path):
    links = '<ee>https://example.org/paid</ee><ee type="archive oa">https://example.org/free</ee>'
    is_open, unknown = parse(tmp_path, article("a", f"<title>T</title>{links}") + article("b"))
    columns = ("url", "is_open_access", "open_access_url")
    assert [is_open[name] for name in columns] == ["https://example.org/paid", True, "https://example.org/free"]
    assert [unknown[name] for name in columns] == [None] * 3
