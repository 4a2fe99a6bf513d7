from datetime import date

import pytest

from oag.etl.normalize.tex import tex_to_text
from oag.etl.sources.arxiv import clean_arxiv_id
from tests.catalogues import arxiv_record, lines, parse

RECORD = arxiv_record(10)
CERN, TARTU = {"printed": "CERN"}, {"printed": "Univ. of Tartu"}
PAPER = {
    "line": 1, "source_id": "0704.0010", "arxiv_id": "0704.0010", "version": "2009-11-26T00:00:00",
    "kind": "preprint", "title": "On k-means and Gröbner bases of TiSe₂",
    "abstract": "We sort 50% of $\\frac{a}{b}$.", "year": 2007, "date": date(2007, 4, 2),
    "published_doi": "10.1000/c1",
    "venue": {"name": "arXiv", "kind": "repository", "issn": "2331-8422"},
    "authors": [
        {"position": 1, "name": "Kai Müller", "affiliations": [CERN, TARTU]},
        {"position": 2, "name": "Bo Li Jr.", "affiliations": [TARTU]},
    ],
    "fields": [
        {"source_id": "math.CO", "name": "math.CO", "is_primary": True}, {"source_id": "cs.CG", "name": "cs.CG"},
    ],
    "url": "https://arxiv.org/abs/0704.0010", "open_access_url": "https://arxiv.org/abs/0704.0010",
    "is_open_access": True,
}  # fmt: skip


def harvest(metadata, status=""):
    header = "<identifier>oai:arXiv.org:0704.0010</identifier><datestamp>2009-11-26</datestamp>"
    return (
        '<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/"><responseDate>2020</responseDate><ListRecords>'
        f"<record><header {status}>{header}</header><metadata>{metadata}</metadata></record>"
        '<resumptionToken cursor="0">1|2</resumptionToken></ListRecords></OAI-PMH>'
    )


def test_a_record_is_a_preprint_and_its_doi_is_another_papers(tmp_path):
    assert parse("arxiv", tmp_path, lines([RECORD])) == [PAPER]
    assert parse("arxiv", tmp_path, lines([RECORD | {"id": 704.001, "authors_parsed": None}])) == [PAPER]


def test_both_harvested_formats_give_the_snapshots_paper(tmp_path):
    shared = "".join(f"<{key}>{RECORD[key]}</{key}>" for key in ("id", "title", "doi", "categories", "abstract"))
    raw = f"<version><date>{RECORD['versions'][0]['created']}</date></version><authors>{RECORD['authors']}</authors>"
    tartu = "<affiliation>Univ. of Tartu</affiliation>"
    parsed = (
        "<created>2007-04-02</created><authors><author><keyname>Müller</keyname><forenames>Kai</forenames>"
        f"<affiliation>CERN</affiliation>{tartu}</author><author><keyname>Li</keyname><forenames>Bo</forenames>"
        f"<suffix>Jr.</suffix>{tartu}</author></authors>"
    )
    assert parse("arxiv", tmp_path, harvest(f"<arXivRaw>{shared}{raw}</arXivRaw>")) == [PAPER]
    assert parse("arxiv", tmp_path, harvest(f"<arXiv>{shared}{parsed}</arXiv>")) == [PAPER]
    assert parse("arxiv", tmp_path, harvest("", 'status="deleted"')) == [
        {"line": 1, "outcome": "deleted", "source_id": "0704.0010", "version": "2009-11-26T00:00:00"}
    ]


def test_without_versions_the_year_is_that_of_the_id(tmp_path):
    (paper,) = parse("arxiv", tmp_path, lines([RECORD | {"id": "hep-th/9901001", "versions": None}]))
    assert (paper["arxiv_id"], paper["year"]) == ("hep-th/9901001", 1999)


@pytest.mark.parametrize(
    ("written", "expected"),
    [(1412.1, "1412.1000"), (1501.1, "1501.10000"), ("arXiv:1501.00001v2", "1501.00001"), ("null", None)],
)
def test_ids(written, expected):
    assert clean_arxiv_id(written) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (r"Bal\'azs, Erd\H{o}s, {\"O}z, Fran\c cois, Mart\'{\i}n", "Balázs, Erdős, Öz, François, Martín"),
        (r"{\O}bro, Gau\ss{} and {\it Gr\"obner}", "Øbro, Gauß and Gröbner"),
        (r"$B\to\pi^+\pi^-$ at $10^{-3}$", "B→π⁺π⁻ at 10⁻³"),
        (r"From $5 to $10 \cite{x} at a.org/~b", r"From $5 to $10 \cite{x} at a.org/~b"),
    ],
)
def test_tex(written, expected):
    assert tex_to_text(written) == expected


@pytest.mark.parametrize(
    ("created", "first"), [("2007-03-30", date(2007, 3, 30)), ("2007-05-02", None), ("2019-04-02", None)]
)
def test_the_day_of_a_later_version_does_not_date_the_paper(tmp_path, created, first):
    record = f"<arXiv><id>0704.0010</id><created>{created}</created><title>Edges</title></arXiv>"
    (paper,) = parse("arxiv", tmp_path, harvest(record))
    assert (paper["year"], paper.get("date")) == (2007, first)
