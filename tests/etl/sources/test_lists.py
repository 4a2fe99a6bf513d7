"""One list in every format that users export it in, through the reader's three callers."""

import csv
import io
import zipfile
from datetime import date, datetime
from random import Random

import openpyxl
import pytest

import oag
from oag.errors import InputError
from oag.etl.ingest.dumps import find_dump
from oag.etl.io import splitting
from oag.etl.io.files import report_unreadable
from oag.etl.sources.lists import source
from oag.query.match.files import read_references
from tests.catalogues import dump_file, outcomes_or_ids, parse, through_arrow

TITLE = "Kelp maps of the northern sea, drawn by hand"
ROWS = [
    ["Title", "Authors", "Year", "Journal", "Volume", "Issue", "Pages", "DOI", "Type", "Keywords"],
    [TITLE, "Jörg Müller; Ada van Dam", 2015, "Graph Letters", 4, 2, "15-29", "10.1000/a1", "article", "kelp; maps"],
    ["Trees", "Bo Li", 2020, "Graph Letters", None, None, None, None, "article", None],
]
RIS = """Provider: Some Database
Content: text/plain

1.
TY  - JOUR
ID  - 1
T1  - Kelp maps of the northern sea,
drawn by hand
A1  - Müller, Jörg
A1  - van Dam, Ada
A2  - Editor, Eve
Y1  - 2015///
JA  - Graph Lett
JF  - Graph Letters
VL  - 4
IS  - 2
SP  - 15
EP  - 29
KW  - kelp
maps
UR  - https://example.org/1
UR  - https://doi.org/10.1000/A1
ER  -

Link to the full text: https://example.org
TY - JOUR
TI - Trees
AU - Li, Bo
PY - 2020
DA - Spring
T2 - Graph Letters
ER -
"""
BIBTEX = r"""% Encoding: UTF-8
@string{gl = "Graph Letters"}
@Article{li,
  Title = {{K}elp maps of the northern sea,
           drawn by hand},
  author = {M{\"u}ller, Jörg and {van Dam}, Ada and others}, editor = {Eve Editor},
  journal = gl, year = 2015, month = mar, volume = {4}, number = "2", pages = {15--29},
  doi = {10.1000/A1}, keywords = {kelp, maps},
}
@article{li, title = "Trees", author = {Bo Li}, journaltitle = gl, date = {2020}}
"""
NBIB = """
PMID- 101
DP  - 2015 Mar-Apr
TI  - [Kelp maps of the northern sea,
      drawn by hand].
PG  - 15-29
VI  - 4
IP  - 2
LID - S01 [pii]
LID - 10.1000/A1 [doi]
FAU - Müller, Jörg
AU  - Müller J
AD  - Sea Institute,
      Tartu.
FAU - van Dam, Ada
AU  - van Dam A
FIR - Other, Olga
IRAD- Elsewhere.
PT  - Journal Article
TA  - Graph Lett
JT  - Graph Letters
OT  - kelp
OT  - maps
MH  - *Kelp/growth
CIN - Graph Lett. 2016. doi: 10.1000/other. PMID: 9

PMID- 102
DP  - 2020
TI  - Trees.
FAU - Li, Bo
PT  - Journal Article
JT  - Graph Letters
"""
WEB_OF_SCIENCE = """FN Clarivate Analytics Web of Science
VR 1.0
PT J
AU Müller, J
   van Dam, A
AF Müller, Jörg
   van Dam, Ada
TI Kelp maps of the northern sea,
   drawn by hand
SO Graph Letters
DT Article
DE kelp;
   maps
C1 [Müller, Jörg] Sea Institute, Tartu.
CR Kask E, 2001, NODES, V1, P10, DOI 10.1000/cited
   Kask E, 2002, EDGES
PY 2015
VL 4
IS 2
BP 15
EP 29
DI 10.1000/A1
UT WOS:001
ER

PT J
AU Li, Bo
TI Trees
SO Graph Letters
PY 2020
ER

EF"""
ENW = """%0 Journal Article
%A Müller, Jörg
%A van Dam, Ada
%E Editor, Eve
%T Kelp maps of the northern sea,
drawn by hand
%J Graph Letters
%D 2015
%V 4
%N 2
%P 15-29
%R 10.1000/A1
%K kelp
maps

%0 Journal Article
%T Trees
%A Bo Li
%B Graph Letters
%D 2020
"""
XML = """<?xml version="1.0" encoding="UTF-8" ?><xml><records><record><rec-number>1</rec-number>
<ref-type name="Journal Article">17</ref-type><contributors><authors><author><style face="normal">Müller, Jörg</style>
</author><author>van Dam, Ada</author></authors><secondary-authors><author>Editor, Eve</author></secondary-authors>
</contributors><titles><title><style face="italic">Kelp</style><style> maps of the northern sea, drawn by hand</style>
</title><secondary-title>Graph Letters</secondary-title></titles><pages>15-29</pages><volume>4</volume>
<number>2</number><keywords><keyword>kelp&#xD;maps</keyword></keywords><dates><year>2015</year></dates>
<electronic-resource-num>10.1000/A1</electronic-resource-num></record>
<record><ref-type name="Journal Article">17</ref-type><contributors><authors><author>Li, Bo</author></authors>
</contributors><titles><title>Trees</title></titles><periodical><full-title>Graph Letters</full-title></periodical>
<dates><year>2020</year></dates></record></records></xml>"""


def separated(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


TEXTS = {
    "a.csv": separated(ROWS), "a.ris": RIS, "a.bib": BIBTEX, "a.nbib": NBIB, "a.ciw": WEB_OF_SCIENCE, "a.enw": ENW,
    "a.xml": XML,
}  # fmt: skip
SAVED = {
    "utf-8": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "marked": lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
}
FILES = {f"{way} {name}": save(text) for name, text in TEXTS.items() for way, save in SAVED.items()}
FILES |= {f"{name}.txt": text.encode() for name, text in TEXTS.items()}
FILES["pasted.ris"] = RIS.replace("T1  - ", "T1\xa0 – ").replace("Bo\n", "Bo\0\n").encode()
FILES["a.xlsx"] = workbook(notes=[["Read me"]], a=[["My list"], [], *ROWS[:2]], hidden=ROWS, b=ROWS[::2])
DOCTYPE = '<!DOCTYPE xml [<!ENTITY e "Oak">]>'
COMMON = ("title", "year", "doi", "kind", "volume", "issue", "first_page", "last_page", "keywords")


def entries(folder, content, name):
    return [entry for entry in parse("csv", folder, content, name) if entry.get("outcome") != "not_a_paper"]


def summary(paper):
    return [*map(paper.get, COMMON), paper["venue"]["name"], [item["name"] for item in paper["authors"]]]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_papers_to_every_command(tmp_path, name):
    first = [TITLE, 2015, "10.1000/a1", "article", "4", "2", "15", "29", ["kelp", "maps"], "Graph Letters"]
    second = ["Trees", 2020, None, "article", *[None] * 5, "Graph Letters"]
    bylines = [["Jörg Müller", "Ada van Dam"], ["Bo Li"]]
    assert list(map(summary, entries(tmp_path, FILES[name], name))) == [[*first, bylines[0]], [*second, bylines[1]]]
    papers = [(item["title"], item["venue"], item["authors"]) for item in oag.read_papers(tmp_path / name)]
    assert papers == [(TITLE, "Graph Letters", bylines[0]), ("Trees", "Graph Letters", bylines[1])]
    references = [(item.text, item.years, dict(item.keys).get("doi")) for item in read_references(tmp_path / name)]
    assert references == [(TITLE, (2015,), "10.1000/a1"), ("Trees", (2020,), None)]


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("gbk", "大规模图的可视化方法研究"),
        ("cp1251", "Карты водорослей северного моря"),
        ("cp1252", "Les “forêts” – à la carte"),
    ],
)
def test_the_windows_encodings_of_other_languages(tmp_path, capsys, encoding, title):
    (paper,) = entries(tmp_path, f"Title,Year\n{title},2015\n".encode(encoding), "a.csv")
    assert paper["title"] == next(oag.read_papers(tmp_path / "a.csv"))["title"] == title
    assert "a.csv is read as" in capsys.readouterr().err


def test_a_key_is_passed_on_but_is_no_source_id(tmp_path):
    in_csv = outcomes_or_ids(entries(tmp_path, TEXTS["a.csv"], "a.csv"))
    assert (
        outcomes_or_ids(entries(tmp_path, BIBTEX, "a.bib"))
        == outcomes_or_ids(entries(tmp_path, RIS, "a.ris"))
        == in_csv
    )
    assert outcomes_or_ids(entries(tmp_path, WEB_OF_SCIENCE, "a.ciw"))[0] == "WOS:001"
    assert [item.id for item in read_references(tmp_path / "a.bib")] == ["li", "li"]


def test_what_only_some_formats_give(tmp_path):
    pubmed, science = entries(tmp_path, NBIB, "a.nbib")[0], entries(tmp_path, WEB_OF_SCIENCE, "a.ciw")[0]
    for paper in (pubmed, science):
        assert [item.get("affiliations") for item in paper["authors"]] == [[{"printed": "Sea Institute, Tartu."}], None]
    assert (pubmed["pmid"], pubmed["fields"], science["references"]) == ("101", [{"name": "Kelp"}], ["10.1000/cited"])


@pytest.mark.parametrize(
    ("content", "key", "expected"),
    [
        ("TY  - JOUR\nTI  - A\nDA  - 2015/03/04/online\nER  - ", "date", date(2015, 3, 4)),
        ("TY  - JOUR\nTI  - A\nPY  - 2015\nDA  - 03/04/2015\nER  - ", "date", None),
        ("TY  - JOUR\nTI  - A\nAN  - 77\nDB  - MEDLINE\nER  - ", "pmid", "77"),
        ("TY  - JOUR\nTI  - A\nAN  - 77\nDB  - Embase\nER  - ", "pmid", None),
        ("TY  - JOUR\nTI  - A\nID  - 77\nDB  - Ovid MEDLINE(R)\nER  - ", "pmid", "77"),
        ("TY  - JOUR\nTI  - A\nID  - 77\nDB  - PubMed\nER  - ", "pmid", None),
        ("TY  - JOUR\nTI  - A\nC7  - e1234\nER  - ", "first_page", "e1234"),
        ('@article{a,\n % year = {1999, "old\n title = {A}, % note\n year = 2015}', "year", 2015),
        ("TY  - BOOK\nBT  - A\nSP  - 300\nER  - ", "first_page", None),
        ("%0 Conference Proceedings\n%T A", "kind", "conference"),
        ("PMID- 1\nTI  - A\nDP  - 2015 Mar 4", "date", date(2015, 3, 4)),
        ("PMID- 1\nTI  - A\nAU  - van Dam AB Jr", "authors", [{"position": 1, "name": "AB van Dam Jr"}]),
        ("PMID- 1\nTI  - A\nPT  - Retracted Publication", "retracted", True),
        ("@misc{a, title={A}, eprint={1706.03762}, archivePrefix={arXiv}}", "arxiv_id", "1706.03762"),
        ("@misc{a, title={A}, author={{World Kelp Forum}}}", "authors", [{"position": 1, "name": "World Kelp Forum"}]),
        ('Title,Year,Note\nA,2015,"see\n@misc{b, title={B}}"', "title", "A"),
        (workbook(a=[["Title", "Date"], ["A", datetime(2015, 3, 4)]]), "date", date(2015, 3, 4)),
        (workbook(a=[["Title", "Pages"], ["A", datetime(2015, 3, 4)]]), "first_page", None),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_fields_that_are_easily_misread(tmp_path, content, key, expected):
    (paper,) = entries(tmp_path, content, "list")
    assert (paper["title"], paper.get(key)) == ("A", expected)


@pytest.mark.parametrize(
    ("content", "reasons"),
    [
        (RIS.removesuffix("ER -\n"), [None, "cut_short"]),
        (RIS.replace("ER  -\n", ""), [None, None]),
        (RIS.replace("TY - JOUR\n", ""), [None, "not_a_record"]),
        (RIS.replace("TI - Trees\n", ""), [None, "missing_title"]),
        (RIS.encode().replace(b"Trees", b"Tr\xffes"), [None, "bad_encoding"]),
        (BIBTEX.replace("{kelp, maps}", "{kelp"), ["bad_bibtex", None]),
        (XML.replace("</pages>", ""), ["bad_xml", None]),
        (XML.replace("<xml>", f"{DOCTYPE}<xml>").replace("Trees", "&e;"), [None, "unknown_entity"]),
    ],
    ids=range(8),
)  # fmt: skip
def test_a_bad_record_does_not_affect_the_others(tmp_path, content, reasons):
    assert [entry.get("reason") for entry in entries(tmp_path, content, "list")] == reasons
    assert len(list(read_references(tmp_path / "list"))) == len(reasons)


def with_an_entity(content):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, DOCTYPE.encode() * ("sheet1" in name) + old.read(name))
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", FILES["a.xlsx"][:-200], "damaged"),
        ("a.xlsx", with_an_entity(workbook(a=ROWS)), "damaged"),
        ("a.xlsx", workbook(a=ROWS, b=[["Title", "Year"], ["A", 2015]]), "'a' and 'b' list papers under different"),
        ("a.ris", "Sign in to export these records", "named as RIS"),
        ("a.xml", XML[:-200], "cut short"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_refused_by_name(tmp_path, name, content, cause):
    file = dump_file(tmp_path, content, name)
    for read in (lambda path: parse("csv", tmp_path, content, name), read_references, oag.read_papers):
        with pytest.raises(InputError, match=f"{name}.*{cause}"), report_unreadable(file.path):
            list(read(file.path))


@pytest.mark.parametrize(
    "content",
    ["RT Journal Article\nA1 Li,Bo\nT1 Trees\n", "<1>\nUI  - 7\nTI  - Trees\nAU  - Li B\n", "%A Bo Li\n%T Trees"],
)
def test_no_tagged_format_is_matched_as_prose(tmp_path, content):
    with pytest.raises(InputError, match="tagged format"):
        list(read_references(dump_file(tmp_path, content).path))


def test_a_folder_of_exports(tmp_path):
    for name, content in {"a.xlsx": FILES["a.xlsx"], "~$a.xlsx": b"lock", "a.ris": RIS, "none.ris": ""}.items():
        dump_file(tmp_path, content, name)
    dump = find_dump("csv", [tmp_path])
    assert ([item.role for item in dump.files], len(dump.ignored)) == (["RIS", "Excel workbook"], 2)


@pytest.mark.parametrize("name", ["a.ris", "a.nbib", "a.ciw", "a.enw"])
def test_the_splits_of_a_large_export_give_its_entries(tmp_path, monkeypatch, name):
    monkeypatch.setattr(splitting, "MIN_SPLIT_BYTES", 700)
    file = dump_file(tmp_path, (TEXTS[name] + "\n").replace("\n", "\r\n") * 9, name)
    form = source.FORMATS[source.role_of(file)]
    cut = list(splitting.split_file(file, form, 700, tmp_path))
    whole = through_arrow(form.parse(file))
    assert (len(cut) > 2, len(whole)) == (True, 18)
    assert through_arrow(item for chunk in cut for item in form.parse(chunk)) == whole


def test_damaged_files_are_read_or_refused(tmp_path):
    random, read = Random(0), 0
    for _ in range(400):
        content = bytearray(FILES[name := random.choice(list(FILES))])
        for _ in range(random.randrange(1, 9)):
            index = random.randrange(len(content))
            content[index : index + random.choice([1, 1, 30])] = random.choice(
                [b"", b"\xff", b"\n", *b'" { } - % < @ /'.split()]
            )
        file = dump_file(tmp_path, bytes(content), name)
        try:
            with report_unreadable(file.path):
                read += len(list(source.parse_file(file)))
            list(read_references(file.path))
            list(oag.read_papers(file.path))
        except InputError as error:
            assert name in str(error)
    assert read > 400


def test_a_crossref_gives_the_year_and_venue(tmp_path):
    content = """@inproceedings{a, title = {Kelp}, crossref = {Days}}
        @inproceedings{b, title = {Oak}, year = 2016, crossref = {days}}
        @proceedings{days, title = {Data Days}, year = 2015, doi = {10.1000/days}}"""
    parsed = [
        (entry["year"], entry["venue"]["name"], entry.get("doi")) for entry in entries(tmp_path, content, "a.bib")[:2]
    ]
    assert parsed == [(2015, "Data Days", None), (2016, "Data Days", None)]


@pytest.mark.parametrize(
    ("content", "title"),
    [
        ("PMID- 1\nTI  - [Not Available].\nTT  - Les algues.", "Les algues"),
        ("PMID- 1\nTI  - [18F]FDG and [11C]", "[18F]FDG and [11C]"),
        ("PMID- 1\nTI  - [Uptake of [18F]FDG].", "Uptake of [18F]FDG"),
        ("@article{a,\n % note\n title = {Up 5\n % in C#}}", "Up 5 % in C#"),
        ('@string{n = "Nat"}\n@string{m = N # {ure}}\n@article{a, title = m # " in C#"}', "Nature in C#"),
    ],
)
def test_titles_that_are_easily_misread(tmp_path, content, title):
    assert [entry["title"] for entry in entries(tmp_path, content, "list")] == [title]
