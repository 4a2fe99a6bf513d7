import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oag.errors import InputError
from oag.query.match.files import read_references
from oag.query.match.plain_text import parse_plain_text
from tests.lakes import cli
from tests.library import DOI

TITLE, OTHER = "Folding graphs by hand: A study of paper layouts", "Über die Straßen der Datenbanken"
FIRST = f"Müller, J., & Tamm, A. (2011). {TITLE}. Journal of Folding, 3(1), 45-67."
SECOND = f"S. Łukasz-Dahl, “{OTHER},” in Data Days, 2015."
UNKNOWN = "Sato, K. (1999). Growing rice on the roofs of tall towers. Farm Letters."
WRAPPED = [FIRST.replace("A study of paper lay", "\nA study of paper lay-\n"), SECOND.replace("” in", "”\nin"), UNKNOWN]
RECORDS = [
    {"Title": TITLE, "Authors": ["J. Müller", "A. Tamm"], "Year": 2011},
    {"Title": OTHER, "Authors": None, "Year": 2015},
    {"Title": "Growing rice", "Authors": ["K. Sato"], "Year": None},
]
FILES = {
    "lines.txt": f"References\n\n{FIRST}\r\n\r\n{SECOND}\r\n{UNKNOWN}",
    "numbered.txt": "\n".join(f"{n}. {entry}" for n, entry in enumerate(WRAPPED, 1)),
    "bracketed.txt": "\n".join(f"[{n}] {entry}" for n, entry in enumerate(WRAPPED, 998)),
    "paragraphs.txt": "\n\n".join(WRAPPED),
    "titles.txt": f"{TITLE}\n{OTHER}\n\nGrowing rice\n",
    "sheet.csv": f"My list;;\n\nYEAR;Paper title;Author(s)\n2011.0;{TITLE};Müller J\n;;\n2015;{OTHER};\n1999;Rice;\n",
    "whole.csv": f'n,Reference\n1,"{FIRST}"\n2,"{SECOND}"\n3,"{UNKNOWN}"\n',
    "records.json": json.dumps(RECORDS, indent=1),
    "records.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "strings.json": json.dumps({"references": [FIRST, SECOND, UNKNOWN]}),
    "csl.json": json.dumps(
        [{"title": TITLE, "author": [{"family": "Müller"}], "issued": {"date-parts": [[2011, 2]]}}, *RECORDS[1:]]
    ),
    "list.bib": r"""@string{j = "Data Days"}
        @Article{a, Title = {Folding {G}raphs by hand}, author = {M{\"u}ller, J and others}, year = 2011}
        @misc{a, title = "{\"U}ber die Stra{\ss}en der Datenbanken", journal = j, year = {2015}}
        @misc{c, title = {Left open}""",
    "list.ris": "".join(
        f"TY  - JOUR\nTI  - {entry['Title']}\nPY  - {entry['Year']}///\nER  - \n\n" for entry in RECORDS
    ),
}


def run_match(library, file, content=None, *flags):
    if content is not None:
        file.write_text(content, encoding="utf-8")
    outcome = cli("match", file, "--lake", library, "--format=json", *flags)
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.parametrize("name", [*FILES, "table.parquet"])
def test_every_format_gives_the_same_papers(library, tmp_path, name):
    if name not in FILES:
        pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / name)
    rows = run_match(library, tmp_path / name, FILES.get(name))
    assert [(entry["row"], entry["paper_id"]) for entry in rows] == [(1, 1), (2, 3), (3, None)]
    assert [entry["confidence"] and entry["confidence"] > 0.5 for entry in rows] == [True, True, None]


CASES = {
    f"Anon (see {DOI}).": (1, "doi"),
    "https://doi.org/10.1000%2FFOLD%2811%29": (1, "doi"),
    "PMID: 777": (1, "pmid"),
    "J. Muller, arXiv:1001.00002v2 [cs.GR]": (2, "arxiv"),
    f"Müller J, Tamm A. {TITLE}. 2010.": (2, "title"),
    "Mueller J et al. Foldng graphs by hand, a study of paper layout. J Fold. 2011;3:45": (1, "title"),
    f"{SECOND} doi:{DOI}": (3, "title; its doi is that of 1"),
    "Tamm, A. B. (2019). Folding graphs. Journal of Folding.": (9, "title"),
    "Tamm, A. B. (2019). Folding graphs into small paper boats. Journal of Boats.": (None, "not found"),
    "Sato, K. and Reyes, M. (1990). Folding graphs. Farm Letters.": (None, "not found"),
    "Tamm A, O'Brien N. Caching queries in slow networks, part 2. Data Days 2016": (8, "title"),
    "Tamm A, O'Brien N. Caching queries in slow networks, part 3. Data Days 2018": (None, "not found"),
    "Ann Tamm. Editorial. Journal of Folding, 2013.": (6, "title"),
    "Ann Tamm. Editorial. Journal of Folding.": (None, "ambiguous: 5 or 6"),
    "Editorial": (None, "doubtful"),
    f"Müller J, Tamm A. Erratum: {TITLE}. 2012.": (10, "title"),
    "Müller J, Tamm A (2011) J Fold 3:45-67": (1, "volume and page"),
    "S. Łukasz-Dahl, Data Days 3, 45 (2015).": (3, "volume and page"),
    "Journal of Folding 3 (2011) 45": (1, "volume and page"),
    "Farm Letters 3 (2011) 45": (None, ""),
    "Müller J, Tamm A (2011) J Fold 3:46": (None, "not found"),
    "Müller J, Tamm A. Graphen von Hand falten. J Fold. 2011;3(1):45-67.": (1, "volume and page"),
    "Sato K. The growing of rice on tall towers. J Fold. 2011;3(1):45.": (None, "not found"),
    "doi:10.1000/fold(11)/full": (1, "doi"),
    "10.9999/unknown": (None, "not found"),
}


def test_hard_references(library, tmp_path):
    rows = run_match(library, tmp_path / "list.txt", "\n".join(CASES))
    for (text, (paper, reason)), entry in zip(CASES.items(), rows, strict=True):
        assert (entry["paper_id"], entry["reason"][: len(reason)]) == (paper, reason), text


@pytest.mark.parametrize(
    ("name", "content", "papers"),
    [
        ("one-year.txt", f"{FIRST}\n{OTHER}\nGrowing rice", [1, 3, None]),
        ("links.txt", f"{DOI} arXiv:1001.00002", [1, 2]),
        ("both.csv", f'title,reference\n{OTHER},\n,"{FIRST}"\n', [3, 1]),
        ("wrong-doi.csv", f"title,doi\nProtein folding in stressed yeast,{DOI}\n", [None]),
        ("link.bib", f"@misc{{a, howpublished={{\\url{{https://doi.org/{DOI}}}}}}}", [1]),
        ("scholar.bib", "@article{a, journal={arXiv preprint arXiv:1001.00002}}", [2]),
        ("damaged.bib", f"@misc{{a, doi={{{DOI}}}}}\n@article b, title={{Two}}}}", [1, None]),
        ("digits.txt", f"1. {SECOND}\n2. 3D rice on the roofs of towers, 1999.\n3. {DOI}", [3, None, 1]),
        ("places.csv", "Journal,Volume,Pages,Year\nData Days,3,45-50,2015\nData Days,4,45,2016\n", [3, None]),
        ("translated.csv", f"title,author,doi\nGraphen von Hand falten,J. Müller,{DOI}\n", [1]),
        ("book.ris", f"TY  - BOOK\nBT  - {OTHER}\nPY  - 2015\nER  - \n", [3]),
    ],
)
def test_all_that_a_list_gives_is_used(library, tmp_path, name, content, papers):
    assert [entry["paper_id"] for entry in run_match(library, tmp_path / name, content)] == papers


def test_a_bad_row_keeps_its_position_and_its_reason(library, tmp_path):
    rows = run_match(library, tmp_path / "list.csv", f"id,doi\n007,{DOI}\nb,x,y\nc,\n")
    assert [(entry["id"], entry["reason"]) for entry in rows] == [
        ("007", "doi"),
        (None, "unreadable: line 3 has bad column count"),
        ("c", "unreadable: it has no title and no identifier"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no reference"),
        (SECOND.encode() + b"\n\xff", "line 2: the encoding"),
        (b"PK\3\4", "workbook"),
        (b"[{", "not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_read(tmp_path, content, message):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_references(tmp_path / "list"))


def test_damaged_files_are_read_or_refused(library, tmp_path):
    random, texts = Random(0), []
    for _ in range(300):
        text = list(FILES[name := random.choice(list(FILES))])
        for _ in range(random.randrange(1, 9)):
            text[random.randrange(len(text))] = random.choice(["", *'\n"{}[],;@\\%1\0'])
        (tmp_path / name).write_text("".join(text), encoding="utf-8")
        try:
            texts += [entry.text for entry in read_references(tmp_path / name)]
        except InputError as error:
            assert name in str(error)
    assert len(run_match(library, tmp_path / "all.json", json.dumps(texts))) == len(texts) > 500


def test_a_file_called_json_is_never_read_as_prose(tmp_path):
    (tmp_path / "list.JSON").write_text('// My papers\n[{"title": "Folding graphs"}]')
    with pytest.raises(InputError, match="not valid JSON"):
        list(read_references(tmp_path / "list.JSON"))


def test_a_year_on_a_line_of_its_own_is_kept():
    references = parse_plain_text(f"[1] {SECOND[:-5]}\n2015.\n[2] {FIRST}")
    assert [reference.years for reference in references] == [(2015,), (2011,)]
