"""Reading JATS, TEI and PDF files, and splitting their prose into passages."""

import gzip
import shutil
from collections import Counter
from random import Random

import pytest

from oag.etl.fulltext.reading import read_text_rows
from oag.etl.fulltext.sentences import WORDS_PER_PASSAGE, split_passages, split_sentences
from tests.etl.fulltext.files import jats, pdf, tei


def read(folder, content, name="paper.xml"):
    (folder / name).write_bytes(content)
    return list(read_text_rows(folder / name, name))


@pytest.mark.parametrize(
    "content",
    [
        jats(),
        jats(encoding="ISO-8859-1"),
        jats(encoding="UTF-16"),
        b"\xef\xbb\xbf" + jats().replace(b"\n", b"\r\n"),
        b"\n\n" + jats(),
        b"<pmc-articleset>" + jats().split(b'.dtd">')[1] + b"</pmc-articleset>",
    ],
    ids=["plain", "latin", "wide", "windows", "blank lines", "set"],
)
def test_jats(tmp_path, content):
    (row,) = read(tmp_path, content)
    assert (row["title"], row["authors"]) == ("Growth in gas", ["Ada Müller"])
    assert row["identifiers"] == ["doi:10.1000/gas", "pmid:17"]
    assert row["passages"] == [["We grow E. coli in CO2.", "Cells divide at a rate α.", "Ask for them."]]


def test_tei(tmp_path):
    (row,) = read(tmp_path, gzip.compress(tei()), "PAPER.TEI.XML.GZ")
    assert (row["title"], row["authors"]) == ("Bending beams", ["Wei Wang"])
    assert row["passages"] == [["Lasers shine.", "We measure them.", "As Tamm et al. (2001) show, beams bend."]]


def test_a_pdf_loses_its_running_heads_and_references(tmp_path):
    pages = [
        [
            "doi:10.1000/Beam",
            "Abstract",
            "Bending beams",
            "in warm air",
            "1 Introduction",
            "Beams are mea-",
            "sured here. They",
        ],
        ["bend a little."],
        ["References", "Tamm, A. Old beams."],
    ]
    (row,) = read(tmp_path, pdf(*([f"Optics Review, page {n}", *lines] for n, lines in enumerate(pages))), "a.pdf")
    assert row["passages"] == [["Bending beams in warm air", "Beams are measured here.", "They bend a little."]]
    assert ("Bending beams in warm air" in row["titles"], row["identifiers"]) == (True, ["doi:10.1000/beam"])


@pytest.mark.parametrize("heading", [["Abstract"], ["ABSTRACT"], ["1. Introduction"], []])
def test_a_pdf_loses_its_byline_and_the_sentences_that_name_an_author(tmp_path, heading):
    front = ["Bending Beams in Air", "Ada Tamm1,2 Bo van der Berg3*", "1 North University, Tartu"]
    body = ["Beams bend in the air.", "Our author Ada Tamm is with a lab that bends them.", "They bend a little."]
    (row,) = read(tmp_path, pdf([*front, *heading, *body]), "a.pdf")
    assert row["passages"] == [["Beams bend in the air.", "They bend a little."]]


def test_xml_loses_the_sentences_that_name_an_author(tmp_path):
    (row,) = read(tmp_path, tei().replace(b"We measure", b"Wei Wang measures"))
    assert row["passages"] == [["Lasers shine.", "As Tamm et al. (2001) show, beams bend."]]


@pytest.mark.parametrize("written", ["arXiv:1612.03651v2[cs.CL]", "1612.03651", "https://arxiv.org/abs/1612.03651"])
def test_an_arxiv_id_in_any_spelling(tmp_path, written):
    marked = tei().replace(b"</analytic>", f'</analytic><idno type="arXiv">{written}</idno>'.encode())
    stamped = pdf(["Bending beams in the warm air of summer", "arXiv:1612.03651v2 [cs.CL] 1 Dec 2016"])
    assert [read(tmp_path, one)[0]["identifiers"] for one in (marked, stamped)] == [["arxiv:1612.03651"]] * 2


LAUGHS = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "outcome"),
    [
        ("README.md", b"Papers.", "ignored"),
        ("a.pdf", b"<html><body><article>Not found</article>", "unknown_format"),
        ("a.pdf", b"%PDF-1.4 and no more", "bad_pdf"),
        ("a.pdf", pdf([]), "no_text_layer"),
        ("a.xml", jats()[:-20], "bad_xml"),
        ("a.xml", b"<article><front/></article>", "no_text"),
        ("a.xml", b"<article><body>" + b"<sec>" * 5000 + b"</sec>" * 5000 + b"</body></article>", "too_deep"),
        ("a.xml", b'<!DOCTYPE article [<!ENTITY e0 "ha">%s]><article>&e9;</article>' % LAUGHS, "bad_xml"),
        ("a.xml.gz", gzip.compress(jats())[:-30], "unreadable"),
        ("a.tar.gz", gzip.compress(jats())[:-30], "bad_archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_has_its_reason(tmp_path, name, content, outcome):
    assert [row["outcome"] for row in read(tmp_path, content, name)] == [outcome]


def test_xml_reads_no_other_file(tmp_path):
    (tmp_path / "other").write_text("hidden")
    doctype = f'<!DOCTYPE article [<!ENTITY x SYSTEM "{(tmp_path / "other").as_uri()}">]>'
    (row,) = read(tmp_path, f"{doctype}<article><body><p>Open &x; text.</p></body></article>".encode())
    assert row["passages"] == [["Open text."]]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_the_members_of_an_archive_are_read(tmp_path, kind):
    (tmp_path / "in").mkdir()
    for name, content in (("a.nxml", jats()), ("b.xml.gz", gzip.compress(tei())), ("._a.nxml", b"\0")):
        (tmp_path / "in" / name).write_bytes(content)
    archive = tmp_path / shutil.make_archive(tmp_path / "all", kind, tmp_path / "in")
    assert sorted((row["file"], row["outcome"]) for row in read_text_rows(archive, "all")) == [
        ("all/a.nxml", "used"),
        ("all/b.xml.gz", "used"),
    ]


def test_sentences_survive_abbreviations():
    wanted = [
        "See Fig. 2 and Tamm et al. (2001), e.g. Table 1.",
        "J. R. Wang found 3.5 mg in S. aureus.",
        'Is it "new?"',
        "(It is.)",
        "20 mice were fed.",
    ]
    assert list(split_sentences(" ".join(wanted))) == wanted


def test_splitting_loses_no_word():
    random, words = Random(0), ["Cells", "grow", "here.", "Fig.", "They", "et", "al.", "why?", "(Yes.)", "Ünï"]
    for _ in range(100):
        text = " ".join(random.choices(words, k=random.randint(1, 900)))
        assert " ".join(split_sentences(text)) == text
        assert all(len(" ".join(one).split()) <= WORDS_PER_PASSAGE for one in split_passages([text]))


@pytest.mark.parametrize(("kind", "count"), [("jats", 116), ("tei", 9), ("pdf", 4)])
def test_real_full_texts(real_data, kind, count):
    rows = [row for file in (real_data / "fulltext" / kind).glob("*.gz") for row in read_text_rows(file, file.name)]
    assert Counter(row["outcome"] for row in rows) == {"used": count}
    found = [sentence for row in rows for passage in row["passages"] for sentence in passage]
    assert 15 < sum(len(one.split()) for one in found) / len(found) < 35
    assert all(row["is_guessed"] or (row["title"] and row["authors"]) for row in rows)
