import csv
import io
from random import Random

import pyarrow as pa
import pytest

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.normalize.cleaning import clean_name, clean_text
from oag.etl.normalize.identifiers import parse_doi
from oag.etl.normalize.numeric import parse_score
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.mag import layouts, source
from oag.etl.sources.mag.cells import Cells
from oag.etl.sources.mag.tables import TABLES
from tests.dumps import damaged, dump_files, mag_lines, write_mag

PAPER = {
    "PaperId": 2**32,
    "OriginalTitle": '"Edges, nodes; and#TAB#more',
    "Year": 2001,
    "Date": "2001-02-03",
    "Doi": "10.1000/AB1",
    "JournalId": 5,
    "FirstPage": 3,
    "CreatedDate": "2016-06-24",
}
READ = {"source_id": str(2**32), "title": '"Edges, nodes; and more', "year": 2001, "journal": 5, "first_page": "3"}
NAMES = TABLES["Papers"].layouts[26]


def parse(tmp_path, text, table="Papers"):
    (tmp_path / f"{table}.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sorted(TABLES[table].parse(DumpFile(tmp_path / f"{table}.txt", "")), key=lambda row: row["line"])


def good(rows):
    return [{name: value for name, value in row.items() if name != "line"} for row in rows if "outcome" not in row]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("ending", ["\r\n", "\t\n"])
@pytest.mark.parametrize("width", range(21, 27))
def test_every_layout_of_papers_gives_the_same_values(tmp_path, width, ending):
    rows = parse(tmp_path, mag_lines("Papers", [PAPER] * 2, width).replace("\r\n", ending))
    assert [{name: row[name] for name in READ} for row in rows] == [READ] * 2
    assert (rows[0]["doi"], rows[0]["version"]) == ("10.1000/ab1", "2016-06-24")


@pytest.mark.parametrize("width", [5, 6])
def test_an_added_column_shifts_no_value(tmp_path, width):
    row = {"PaperId": 1, "AuthorSequenceNumber": 2, "OriginalAuthor": "Ada Tamm", "OriginalAffiliation": "Tartu"}
    (read,) = parse(tmp_path, mag_lines("PaperAuthorAffiliations", [row], width), "PaperAuthorAffiliations")
    assert (read["position"], read["printed"], read.get("printed_name")) == (2, "Tartu", {6: "Ada Tamm"}.get(width))


ROW = [PAPER.get(name, "") for name in NAMES]
CLEAN = mag_lines("Papers", [PAPER])


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff\r\n{CLEAN}\n \t\n",
        mag_lines(
            "Papers", [PAPER | {"PaperId": f"{2**32}.0", "Year": "2001.0", "Volume": "null", "FamilyId": "NULL"}]
        ),
        mag_lines("Papers", [PAPER | {"Date": "3 Feb 2001", "JournalId": " 5 "}]),
        "\t".join(NAMES) + "\n" + CLEAN,
        mag_lines("Papers", [PAPER | {"FirstPage": "3.0"}]),
        saved([ROW]),
        saved([ROW], delimiter="\t", quoting=csv.QUOTE_ALL),
        saved([NAMES, ROW, [""] * 26], delimiter=";", quoting=csv.QUOTE_ALL),
        saved([[name.lower() for name in reversed(PAPER)], reversed(PAPER.values())]),
    ],
)
def test_a_table_as_it_is_really_saved(tmp_path, text):
    rows = parse(tmp_path, text)
    assert good(rows) == good(parse(tmp_path, CLEAN))
    assert [row for row in rows if "reason" in row] == []


def test_each_bad_row_has_its_reason(tmp_path):
    changes = [{}, {"PaperId": "１"}, {"PaperId": ""}, {"PaperId": "9" * 19}, {"Year": "x"}, {"Date": "03/04/2016"}]
    text = mag_lines("Papers", [*(PAPER | change for change in changes), {"PaperId": 1}, PAPER | {"PaperId": "1\0"}])
    rows = parse(tmp_path, text.encode() + b"7\tshort\n" + CLEAN.replace("Edges", "É").encode("latin-1"))
    assert [row.get("reason") for row in rows] == [
        None, "bad_id", "missing_id", "bad_id", "bad_year", "ambiguous_date", "missing_title", None,
        "bad_column_count", "bad_encoding",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("Papers", "7A3B4C5D" + "\tx" * 10, "2015 schema"),
        ("PaperReferences", "7A3B4C5D\t00000012\n0000001F\t7A3B4C5D\n", "2015 schema"),
        ("Papers", "1\t2\t3", "3 tab-separated columns"),
        ("Papers", "1,2,3", "3 comma-separated columns"),
        ("PaperAuthorAffiliations", "1,2,3,1,Tartu\n1,2,3,1,Tartu, Estonia\n", "commas without quotation marks"),
    ],
)
def test_an_unknown_layout_is_named(tmp_path, table, text, message):
    with pytest.raises(InputError, match=message):
        parse(tmp_path, text, table)


def test_columns_are_read_as_single_values_are():
    random = Random(0)
    parts = [
        *"aZ09 .,:;()/'?!+=*\"-|_&<>#@é\0\xad\\$%",
        "null",
        "None",
        "N/A",
        "Graph",
        "  ",
        "&amp;",
        "10.1000/",
        "0.",
    ]
    texts = [
        random.choice(["", "Tartu", "10.1000/X", "0.5"]) + "".join(random.choices(parts, k=n % 4)) for n in range(5_000)
    ]
    cells = Cells(pa.array([[text] for text in texts]), ["cell"])
    for method, parse in (("text", clean_text), ("name", clean_name), ("doi", parse_doi), ("score", parse_score)):
        assert getattr(cells, method)("cell").to_pylist() == list(map(parse, texts))


@pytest.mark.parametrize("table", TABLES)
def test_any_damage_affects_only_its_own_line(tmp_path, table, monkeypatch):
    monkeypatch.setattr(layouts, "BATCH_CHARACTERS", 4_000)
    row = dict.fromkeys(TABLES[table].layouts[max(TABLES[table].layouts)], 12) | PAPER
    line = mag_lines(table, [row | {"IndexedAbstract": '{"InvertedIndex":{"a":[0]}}'}]).encode().rstrip()
    rows = parse(tmp_path, b"".join(line + b"\n" + other + b"\n" for other in damaged(line, 150)), table)
    assert [row["line"] for row in rows] == list(range(1, 301))
    assert good(rows[::2]) == good(rows[:1]) * 150 != []


def test_rows_are_grouped_into_author_lists_links_and_pubmed_ids(spark, tmp_path):
    rows = [(1, 1, 1, "Ada", "Tartu"), (1, 1, 1, "Ada", "Tartu"), (1, 1, 1, "Ada T", "Oslo"), (1, 2, 2, "Bo", "")]
    rows += [(2, 3, 4, "Eva", ""), (2, 4, 4, "Cy", ""), (2, "", 7, "Di", ""), (3, 1, 2, "Ada", "Oslo")]
    write_mag(
        tmp_path / "in",
        Papers=[PAPER | {"PaperId": paper} for paper in (1, 2, 3)],
        PaperAuthorAffiliations="".join("{}\t{}\t\t{}\t{}\t{}\n".format(*row) for row in rows),
        PaperUrls="1\t3\thttp://example.org/a.pdf\ten\n1\t1\thttp://example.org/page\ten\n2\t\tftp://example.org\t\n",
        PaperExtendedAttributes="1\t2\t55\n1\t3\t66\n2\t1\t77\n",
    )
    papers = (
        source.read(Parser(spark, tmp_path, tmp_path), dump_files("mag", tmp_path / "in"))
        .papers.toArrow()
        .sort_by("source_id")
    )
    assert [
        [
            (item["position"], item["name"], item["affiliations"] and [org["printed"] for org in item["affiliations"]])
            for item in byline
        ]
        for byline in papers["authors"].to_pylist()
    ] == [
        [(1, "Ada T", ["Oslo", "Tartu"]), (2, "Bo", None)],
        [(1, "Cy", None), (2, "Eva", None), (3, "Di", None)],
        [(2, "Ada", ["Oslo"])],
    ]
    links = [tuple(row.values()) for row in papers.select(["url", "pmid", "pmcid"]).to_pylist()]
    assert links == [("http://example.org/page", "55", "PMC66"), (None,) * 3, (None,) * 3]
