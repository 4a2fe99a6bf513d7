import csv
import io
from datetime import date
from random import Random

import pytest

from oag.errors import InputError
from oag.etl.normalize.cell_values import clean_phrase, parse_count, parse_page_range, parse_volume_and_issue
from oag.etl.sources.lists.headings import HEADINGS
from tests.catalogues import outcomes_or_ids, parse

ROWS = [
    ["Title", "Authors", "Year", "Journal", "DOI", "Pages", "Abstract"],
    ['On "k", means; and ends', "Ada Tamm; Kai Müller", "2019", "Graph Letters", "10.1000/A1", "5-9", "We\nsort."],
    ["Trees", "Bo Li", "2020", "", "", "", ""],
]
PAPERS = [
    {
        "title": 'On "k", means; and ends', "year": 2019, "doi": "10.1000/a1", "abstract": "We sort.",
        "venue": {"name": "Graph Letters", "kind": "journal"}, "first_page": "5", "last_page": "9",
        "authors": [{"position": 1, "name": "Ada Tamm"}, {"position": 2, "name": "Kai Müller"}],
        "source_id": "e1498747682ce8e7",
    },
    {"title": "Trees", "year": 2020, "authors": [{"position": 1, "name": "Bo Li"}], "source_id": "006ec68b564ea50c"},
]  # fmt: skip


def saved(rows=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def entries(tmp_path, content):
    return [entry for entry in parse("csv", tmp_path, content, "a.csv") if entry.get("outcome") != "not_a_paper"]


def papers(tmp_path, content):
    return [{key: value for key, value in entry.items() if key != "line"} for entry in entries(tmp_path, content)]


SAVED = {
    "clean": saved(),
    "semicolons": "sep=;\n" + saved(delimiter=";"),
    "bars, all quoted": "\ufeff" + saved(delimiter="|", quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "excel on windows": saved().encode("cp1252"),
    "unicode text": saved(delimiter="\t").encode("utf-16"),
    "a title, gaps and a total": saved([["Title", "Ours"], [], [""] * 7, *ROWS, ["2021"], [" "], ["Total", "2"]]),
    "two lists joined": saved(ROWS[:2]) + "\ufeff" + saved(ROWS[::2]),
    "other columns": saved([["", *reversed(row), note] for row, note in zip(ROWS, ["Notes", "1", "2"], strict=True)]),
    "other words": "Title of the paper,AUTHOR(S), pub_year,Name of journal,DOI:,pp.,Summary\n" + saved(ROWS[1:]),
    "other values": saved().replace("2019", "2019.0").replace(",,,", ",-,N/A,null")
    .replace("10.1", "https://doi.org/10.1").replace("Ada Tamm; Kai Müller", ' "Tamm, Ada and Müller, Kai" '),
    "a short row": saved([*ROWS[:2], ROWS[2][:3]]),
}  # fmt: skip


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_a_list_gives_the_same_papers_and_ids(tmp_path, name):
    assert papers(tmp_path, SAVED[name]) == PAPERS


def test_ids_survive_reordering_and_distinguish_papers_with_one_title(tmp_path):
    rows = [["Editorial", year, issue] for year in (2019, 2020) for issue in range(1, 9)]
    header = ["Title", "Year", "Issue"]
    before = papers(tmp_path, saved([header, *rows[:10]]))
    after = papers(tmp_path, saved([header, *Random(0).sample(rows, len(rows))]))
    assert all(paper in after for paper in before)
    assert len(set(outcomes_or_ids(after))) == len(rows)


def test_a_broken_row_does_not_affect_the_others(tmp_path):
    rows = ['1,"Left open,2019', '2,"Closed, well",2019', "3,Not, quoted,2019", "4,Not, quoted", '5,"A" 5" disk,']
    parsed = entries(tmp_path, "\n".join(["id,title,year", *rows, "6,,2019", "7.0,Late,in press"]))
    assert outcomes_or_ids(parsed) == [
        "bad_quotes",
        "2",
        "bad_column_count",
        "bad_year",
        "bad_quotes",
        "missing_title",
        "7",
    ]
    assert [entry["line"] for entry in parsed] == list(range(2, 9))
    assert outcomes_or_ids(entries(tmp_path, "id,title\n1,É\n2,".encode() + b"\xff\n")) == ["1", "bad_encoding"]


def test_quotes_are_text_where_they_enclose_no_cell(tmp_path):
    parsed = entries(tmp_path, 'Title\tYear\n"Left open\t2019\n"Big" data\t2019\n')
    assert [entry["title"] for entry in parsed] == ['"Left open', '"Big" data']
    assert [entry["title"] for entry in entries(tmp_path, "Title\nTrees, forests; more\n")] == ["Trees, forests; more"]


@pytest.mark.parametrize(
    "written",
    [
        "2019-03-15 00:00:00",
        "15/03/2019",
        "3/15/19",
        "15.3.2019",
        "15-Mar-19",
        '"March 15th, 2019"',
        "43539",
        "20190315",
    ],
)
def test_spellings_of_a_date(tmp_path, written):
    (paper,) = entries(tmp_path, f"Title,Date\nTrees,{written}\n")
    assert (paper["year"], paper["date"]) == (2019, date(2019, 3, 15))


@pytest.mark.parametrize("written", ["2019", "2019-03", "03/2019", "Mar-19", "March 2019", "Spring 2019"])
def test_part_of_a_date_gives_the_year_alone(tmp_path, written):
    (paper,) = entries(tmp_path, f"Title,Date\nTrees,{written}\n")
    assert (paper["year"], paper.get("date")) == (2019, None)


def test_the_order_of_day_and_month_is_never_guessed(tmp_path):
    def first(heading, other):
        paper = entries(tmp_path, f"Title,{heading}\nTrees,03/04/2019\nNodes,{other}\n")[0]
        return paper.get("reason") or paper["date"].month

    assert [first("Date", "25/04/2019"), first("Date", "04/25/2019"), first("Date (dd/mm/yyyy)", "")] == [4, 3, 4]
    assert first("Date", "2019-05-06") == "ambiguous_date"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title,Date\nA,04/04/2019\nB,03/04/2019\n", "line 3: the date 03/04/2019 is ambiguous"),
        ("Title,Year,title\nA,2019,B\n", "line 1: columns 1 and 3 are both headed Title"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        entries(tmp_path, content)


EXPORTS = {
    "Zotero": {
        "Key": "K1", "Item Type": "journalArticle", "Publication Year": "2019", "Author": "Tamm, Ada; Li, Bo",
        "Title": "Trees", "Publication Title": "Graph Letters", "Date Added": "2024-01-01", "Pages": "5–9", "Type": "x",
    },
    "Scopus": {
        "Authors": "Tamm A.; Li B.", "Author full names": "Tamm, Ada (57000000001); Li, Bo (57000000002)",
        "Title": "Trees", "Year": "2019", "Source title": "Graph Letters", "Page start": "5", "Page end": "9",
        "Affiliations": "MIT, USA; CERN", "Authors with affiliations": "Tamm A., CERN; Li, Bo, MIT, USA",
        "References": "Kask E., Nodes, (2001), doi: 10.1000/A1; Kask E., Edges", "Document Type": "Article",
        "Source": "Scopus", "EID": "K1",
    },
    "Web of Science": {
        "PT": "J", "AU": "Tamm, A; Li, B", "AF": "Tamm, Ada; Li, Bo", "TI": "Trees", "SO": "Graph Letters",
        "DT": "Article; Early Access", "ID": "FOREST", "C1": "[Li, Bo] MIT, USA; [Tamm, Ada] CERN", "PD": "MAR 15",
        "CR": "Kask E, 2001, NODES, V1, DOI 10.1000/A1; Kask E, 2002", "PY": "2019", "BP": "5", "EP": "9", "UT": "K1",
    },
    "a column an author": {
        "ID": "K1", "Paper": "Trees", "Author 1": "Tamm, Ada", "Author 2": "Bo Li", "Author 3": "", "Year": "2019",
        "Venue": "Graph Letters", "Type": "Journal paper", "Pages": "pp. 5 - 9",
    },
}  # fmt: skip


@pytest.mark.parametrize("tool", EXPORTS)
def test_the_headings_of_other_tools(tmp_path, tool):
    (paper,) = entries(tmp_path, saved([EXPORTS[tool], EXPORTS[tool].values()], delimiter="\t"))
    names = ("source_id", "title", "year", "kind", "first_page", "last_page")
    assert [paper[name] for name in names] == ["K1", "Trees", 2019, "article", "5", "9"]
    assert (paper["venue"]["name"], [item["name"] for item in paper["authors"]]) == (
        "Graph Letters",
        ["Ada Tamm", "Bo Li"],
    )
    if tool in ("Scopus", "Web of Science"):
        assert [item["affiliations"] for item in paper["authors"]] == [[{"printed": "CERN"}], [{"printed": "MIT, USA"}]]
        assert paper["references"] == ["10.1000/a1"]


def test_a_comma_inverts_a_name_only_if_all_names_are_written_so(tmp_path):
    def last(*cells):
        rows = [["Title", "Authors"], *enumerate(cells)]
        return [item["name"] for item in entries(tmp_path, saved(rows))[-1]["authors"]]

    assert last("Tamm, Ada; Li, Bo", "Eva Kask, Kai Müller") == ["Eva Kask", "Kai Müller"]
    assert last(*["Tamm, Ada; Li, Bo"] * 5, "García Márquez, Ana María") == ["Ana María García Márquez"]


def test_references_are_the_lists_own_ids_or_dois(tmp_path):
    parsed = entries(tmp_path, 'id,title,references\n1,A,"2, 3"\n2,B,1;https://doi.org/10.1000/A1\n3,C,Some letter\n')
    assert [entry.get("references") for entry in parsed] == [["2", "3"], ["1", "10.1000/a1"], None]


def test_any_cells_give_a_paper_or_a_reject(tmp_path):
    random, header = Random(0), [headings.split(",")[0] for headings in HEADINGS.values()]
    bits = [*"0 1 13 99999 2019 Mar ² ٣ Li 王 10.1000/a E+30 and Jr. (57000000001)".split(), *" ,;/-.[]'\"\n\0=|"]

    def cell():
        return "".join(random.choices(bits, k=random.choice([0, 0, 1, 2, 5])))

    rows = [[f"id{n}", *(cell() for _ in header[1:])] for n in range(400)]
    parsed = entries(tmp_path, saved([header, *rows]))
    assert len(parsed) == len(rows)
    assert 20 < sum("outcome" not in entry for entry in parsed) < len(rows)


@pytest.mark.parametrize("written", ["1200", "1,200", "1.200", "1 200", "1200.0", "1.200E+03", "1,2e3", "１２００"])
def test_spellings_of_a_count(written):
    assert parse_count(written) == 1200


@pytest.mark.parametrize(
    ("headings", "cells", "key", "expected"),
    [
        (["References"], ["A (doi:10.1000/abc); 10.1000/s1(99)2"], "references", ["10.1000/abc", "10.1000/s1(99)2"]),
        (["arXiv ID"], ["1706.0376"], "arxiv_id", "1706.03760"),
        (["Author", "Author 2"], ["Ada Tamm", "Kai Müller"], "authors", PAPERS[0]["authors"]),
        (["Author", "Co-authors"], ["Ada Tamm", "Kai Müller"], "authors", PAPERS[0]["authors"]),
    ],
)
def test_cells_that_are_easily_misread(tmp_path, headings, cells, key, expected):
    assert papers(tmp_path, saved([["Title", *headings], ["Trees", *cells]]))[0][key] == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("pp. 322-331.", ("322", "331")),
        ("(pages 322 – 331),", ("322", "331")),
        ("79-83; discussion 83-4", ("79", "83")),
        ('"355a, Abstract 1418"', ("355a", None)),
        ("5 , 197-227.", ("197", "227")),
        ("819.e1-819.e6", ("819.e1", "819.e6")),
        ("S5-9", ("S5", "9")),
        ("iii-xiv", ("iii", "xiv")),
        ("12:1--12:30", ("12:1", "12:30")),
        ("No Pagination Specified", (None, None)),
        ("94 p", (None, None)),
    ],
)
def test_spellings_of_pages(written, expected):
    assert parse_page_range(written) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("52,", ("52", None)),
        ("52 (2),", ("52", "2")),
        ("vol. 52, no. 2,", ("52", "2")),
        ("52 (1989)", ("52", None)),
        ("2017 (no pagination)", ("2017", None)),
        ("24 Suppl 3", ("24 Suppl 3", None)),
        ("1)", (None, None)),
    ],
)
def test_spellings_of_a_volume(written, expected):
    assert parse_volume_and_issue(written) == expected


def test_only_quotes_around_a_whole_title_are_dropped():
    assert [clean_phrase('"Trees, ""old"" and new",'), clean_phrase('"Big" or "small"')] == [
        'Trees, "old" and new',
        '"Big" or "small"',
    ]


def test_repairs_to_a_row_do_not_change_the_id_that_release_0_1_made(tmp_path):
    rows = [["Title", "Authors", "Volume", "Pages"], ["Trees", "Tamm A.Li B.", "52(2)", "pages 5-9."]]
    (paper,) = papers(tmp_path, saved(rows))
    assert (paper["authors"][0]["name"], paper["volume"], paper["first_page"]) == ("A. Tamm", "52", "5")
    assert paper["source_id"] == "f1c53e4584784f51"
