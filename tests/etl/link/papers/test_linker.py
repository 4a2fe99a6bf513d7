"""Which records are one paper, and which papers one family. Each case has a title and a team of its own."""

from itertools import count
from random import Random

import pyarrow as pa
import pytest

from oag.etl.link.papers.dois import review_series, strip_version
from oag.etl.link.papers.families import paper_clusters
from oag.etl.link.papers.items import paper_items
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.papers.numbering import parse_numbering
from oag.etl.link.papers.publication_features import venue_word_overlap
from oag.etl.link.pipeline import link
from oag.etl.records import RECORDS
from oag.etl.takedowns.remaining import remaining_records
from oag.graph.schema.tables import TEXT
from tests.frames import write_rows

ARTICLE = {"source": "crossref", "kind": "article", "year": 2015, "venue": "Journal of Coastal Botany"}
ARTICLE |= {"volume": "12", "issue": "3", "pages": "4143-4157", "doi": "10.1000/{n}"}
BARE = {"source": "aminer", "kind": None, "volume": None, "issue": None, "pages": None, "doi": None}
LISTED = {"source": "csv", "list_name": "mine.csv", "kind": None, "doi": None}
MERGED = LISTED | {"list_name": "merged.csv", "pages": None}
INDEXED = {"source": "pubmed", "doi": None}
PREPRINT = {"kind": "preprint", "volume": None, "issue": None, "pages": None}
LATER = {"year": 2016, "volume": "13", "issue": "1", "pages": "88-97"}

# Each record is given by how it differs from ARTICLE. `team` is a slice of the case's five authors.
ONE_PAPER = {
    "last page cut short": [{}, LISTED | {"pages": "4143-57", "venue": "J Coast Bot"}],
    "page with a letter": [{"pages": "e2611"}, LISTED | {"pages": "2611"}],
    "no pagination": [{}, LISTED | {"pages": "N.PAG", "volume": "12 (no pagination)"}],
    "pages that became a date": [{"pages": "3-11"}, LISTED | {"pages": "03-Nov"}],
    "five lists": [BARE | LISTED | {"list_name": f"{name}.csv"} for name in "abcde"],
    "seven copies in one list": [MERGED] * 7,
    "two copies in a clean source": [BARE, BARE],
    "a catalogue's notes": [{}, LISTED | {"title": "{title}. [Review] [45 refs] [German]"}],
    "translated title": [{}, INDEXED | {"title": "[Wie die Pflanzen der Küste den Winter überstehen]"}],
    "translated title and a DOI": [{}, BARE | {"title": "Rannikutaimede talvitumine", "doi": "10.1000/{n}"}],
    "ahead of print": [{}, INDEXED | {"year": 2013, "volume": None, "issue": None, "pages": "1-15"}],
    "dated when it was scanned": [{"year": 1999}, BARE],
    "no authors": [{}, BARE | {"team": (0, 0)}],
    "no venue": [{}, BARE | {"venue": None}],
    "a DOI alone": [{}, BARE | {"title": "", "team": (0, 0), "venue": None, "year": None, "doi": "10.1000/{n}"}],
    "two PMIDs and one DOI": [INDEXED | {"pmid": "1{n}", "doi": "10.5555/{n}", "pages": "1-15", "volume": None},
                              INDEXED | LATER | {"pmid": "2{n}", "doi": "10.5555/{n}"}],
    "deposited twice": [{}, {"doi": "10.1000/{n}b"}],
    "retracted": [{"title": "RETRACTED: {title}"}, BARE],
    "British spelling": [{"title": "{title} in oesophageal tumours"}, BARE | {"title": "{title} in esophageal tumors"}],
    "a Greek letter": [{"title": "TNF-α and β-cells: {title}"}, BARE | {"title": "TNF-alpha and beta cells: {title}"}],
    "sulphur": [{"title": "{title}: sulphur vs. type II"}, BARE | {"title": "{title}: sulfur versus type 2"}],
    "a journal's acronym": [{"venue": "Proceedings of the National Academy of Sciences"},
                            INDEXED | {"venue": "PNAS", "pages": None, "issue": None}],
    "a short title, online first": [MERGED | {"title": "Against wild kelp", "team": (0, 1), "year": year}
                                    for year in (2014, 2015)],
    "one version of a DOI": [PREPRINT | {"venue": None, "doi": "10.1000/rs-{n}/v1"},
                             INDEXED | {"doi": "10.1000/rs-{n}/v1"}],
    "versions of an article": [{"title": "{title} [version 1; peer review: 1 approved]", "doi": "10.12688/x.{n}.1"},
                               {"title": "{title} [version 2]", "doi": "10.12688/x.{n}.2", "year": 2016}],
    "one editorial in two lists": [LISTED | {"title": "Editorial", "team": (0, 1), "list_name": name} for name in "fg"],
}  # fmt: skip
ONE_FAMILY = {
    "preprint": [{}, PREPRINT | {"venue": "bioRxiv", "year": 2014, "doi": "10.1101/2014.01.01.{n}"}],
    "a record with no venue, years earlier": [BARE | {"source": "dblp"}, BARE, BARE | {"venue": None, "year": 2012}],
    "two preprint servers": [
        PREPRINT | {"venue": "bioRxiv", "doi": "10.1101/2015.01.01.{n}"},
        PREPRINT | {"venue": "Research Square", "doi": "10.21203/rs.3.rs-{n}/v1"},
    ],
    "reviewed preprints": [
        *(PREPRINT | {"venue": "eLife", "doi": f"10.7554/elife.{{n}}.{version}"} for version in (1, 2)),
        *({"venue": "eLife", "doi": f"10.7554/elife.{{n}}{version}"} for version in ("", ".3")),
    ],
    "updated review": [{"doi": "10.1002/14651858.cd{n}.pub2"}, {"doi": "10.1002/14651858.cd{n}.pub3", "year": 2017}],
}
APART = {
    "abstract": [LATER, LISTED | {"issue": "Suppl 2", "pages": "S41"}],
    "abstract without pages": [{}, LISTED | {"issue": "Supplement_1", "pages": None}],
    "abstract with a lettered page": [{}, LISTED | {"issue": None, "pages": "A128"}],
    "abstract and a numbered article": [{"pages": "e0231"}, LISTED | {"issue": "Suppl 2", "pages": "S41"}],
    "abstract and an unpaged article": [{"pages": None}, LISTED | {"issue": "Suppl 2", "pages": "S41"}],
    "two abstracts on a page": [{"title": f"{{title}} in {who}", "pages": "S41-S42", "doi": None}
                                for who in ("boys", "girls")],
    "other words": [{"title": "{title} in older women"}, BARE | {"title": "{title} in men"}],
    "reprint": [LATER, LISTED],
    "reply": [{}, BARE | {"title": "{title}: the authors reply"}],
    "reply after a dash": [{}, BARE | {"title": "{title}-Reply"}],
    "letter": [{}, INDEXED | {"team": (5, 7), "issue": "9", "pages": "4880"}],
    "expression of concern": [BARE, {"title": "Expression of Concern: {title}"}],
    "referee's report": [BARE, BARE | {"source": "openalex", "title": "Peer Review Report For: {title}"}],
    "thesis": [{}, BARE | {"kind": "thesis", "venue": None, "team": (0, 1)}],
    "dataset": [{}, BARE | {"kind": "dataset", "venue": "Zenodo"}],
    "dataset known by its DOI": [BARE, BARE | {"source": "openalex", "venue": None, "doi": "10.5061/dryad.{n}"}],
    "data from": [{}, BARE | {"title": "Data from: {title}"}],
    "reviewed book": [{"pages": "611-612", "team": (0, 3)}, BARE | {"kind": "book", "venue": None, "team": (1, 3)}],
    "editions of a book": [BARE | {"kind": "book", "venue": None, "year": year} for year in (2011, 2015)],
    "men and women": [{"title": "{title} in older women"}, BARE | {"title": "{title} in older men"}],
    "a prefix": [{"title": "{title} in hypertension"}, BARE | {"title": "{title} in hypotension"}],
    "numbered release": [BARE | {"title": "Kelpy: {title}", "year": 2013}, {"title": "Kelpy 2.0: {title}"}],
    "numbered release a year on": [BARE | {"title": "Reefer: {title}"}, LATER | {"title": "Reefer 2: {title}"}],
    "conference and journal": [LATER, {"kind": "conference", "venue": "Symposium on Dunes", "doi": None}],
    "co-published": [{}, INDEXED | {"venue": "Coastal Ecology", "volume": "3", "pages": "e101-e115"}],
    "editorials of two volumes": [{"title": "Editorial", "team": (0, 1), "pages": "1-2"},
                                  INDEXED | {"title": "Editorial", "team": (0, 1), "pages": "1-2", "volume": "13"}],
    "one DOI on unrelated papers": [{}, BARE | {"title": "Bridge cables", "team": (5, 7), "doi": "10.1000/{n}"}],
    "a column in six lists": [LISTED | {"list_name": f"{issue}.ris", "issue": issue, "pages": "3", "team": (0, 1)}
                              for issue in "123456"],
}  # fmt: skip
CASES = ONE_PAPER | ONE_FAMILY | APART


def random_word(random):
    return "".join(random.choice("bdfgklmnprstvz") + random.choice("aeiou") for _ in range(4))


@pytest.fixture(scope="module")
def clusters(spark, tmp_path_factory):
    """Link the records of all the cases, and return each case's numbers of papers and of families."""
    random, keys, rows, folder = Random(0), count(1), {}, tmp_path_factory.mktemp("papers")
    for number, (case, records) in enumerate(CASES.items(), 1001):
        title = "{} of {} and {} under {} {}".format(*(random_word(random) for _ in range(5))).capitalize()
        people = [f"{random_word(random)} {random_word(random)}".title() for _ in range(7)]
        for changes in records:
            fields = ARTICLE | {"title": "{title}", "team": (0, 5)} | changes
            row = {
                name: value.format(title=title, n=number) if isinstance(value, str) else value
                for name, value in fields.items()
            }
            first, _, last = (row["pages"] or "").partition("-")
            row |= {"first_page": first or None, "last_page": last or None, "title": row["title"] or None}
            row["authors"] = [{"position": i, "name": name} for i, name in enumerate(people[slice(*row["team"])], 1)]
            key = next(keys)
            rows[key] = row | {"case": case, "record": key, "source_id": str(key)}
            rows[key]["venue"] = row["venue"] and {"name": row["venue"]}
    write_rows(folder / "dump" / RECORDS.name, RECORDS, rows.values())
    records = remaining_records(spark, [folder / "dump"], folder)
    linked = link(PaperLinker(), paper_items(records, folder / "items"), folder / "evidence", folder / "scratch")
    result = paper_clusters(linked, folder / "scratch").toArrow().to_pylist()
    return {
        case: tuple(
            len({row[kind] for row in result if rows[row["record"]]["case"] == case}) for kind in ("paper", "family")
        )
        for case in CASES
    }


@pytest.mark.parametrize("case", CASES)
def test_papers_and_families(clusters, case):
    apart = (len(CASES[case]),) * 2
    assert clusters[case] == ((1, 1) if case in ONE_PAPER else (2, 1) if case in ONE_FAMILY else apart)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (("24 Suppl 3", "8 Pt 2", "4143", "7"), (24, 8, 4143, 4147, True)),
        (("012", "Suppl 1", "S13", "S19"), (12, None, 13, 19, True)),
        (("1)", "01-Feb", "2S37", "2S42"), (None, None, 37, 42, True)),
        (("30a", "3-B", "CD008173", None), (30, 3, 8173, None, False)),
        ((None, None, "01", "Oct"), (None, None, None, None, False)),
        ((None, None, "2.05031E+15", None), (None, None, None, None, False)),
        ((None, None, "98", "02"), (None, None, 98, None, False)),
        ((None, None, "1234567890123", "N.PAG"), (None, None, None, None, False)),
    ],
)
def test_numbering(raw, expected):
    names = ("volume", "issue", "first_page", "last_page")
    result = parse_numbering(pa.record_batch([pa.array([value], TEXT) for value in raw], names))
    assert tuple(result[name][0].as_py() for name in (*names, "is_supplement")) == expected


def test_any_text_is_read_as_pages_in_order():
    random = Random(0)
    columns = [pa.array(["".join(random.choices("0019Se-. (", k=random.randrange(14))) for _ in range(3_000)])] * 3
    columns.append(columns[0][::-1])
    result = parse_numbering(pa.record_batch(columns, ("volume", "issue", "first_page", "last_page")))
    ranges = [
        pages for pages in zip(result["first_page"].tolist(), result["last_page"].tolist(), strict=True) if pages[1]
    ]
    assert len(ranges) > 100
    assert all(0 < first <= last for first, last in ranges)


def test_only_versions_are_cut_from_a_doi():
    versioned = ["10.21203/rs.3.rs-12/v2", "10.6084/m9.figshare.77.v1", "10.7554/elife.812.3", "10.12688/gates.5.1"]
    assert strip_version(pa.array(versioned)).tolist() == [
        doi[:-3] if "v" in doi[-2] else doi[:-2] for doi in versioned
    ]
    plain = ["10.7554/elife.812", "10.1109/cvpr.2016.90", "10.1167/9.8.1", "10.1002/14651858.cd01.pub2", None]
    assert strip_version(pa.array(plain)).tolist() == plain
    assert review_series(pa.array(plain)).tolist() == [None, None, None, "10.1002/14651858.cd01", None]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("j coast bot", "journal coastal botany", (1, 1)),
        ("bmj", "british medical journal", (1, 0.5)),
        ("cancer", "cancer cytopathology", (1, 0.5)),
        ("coastal ecology", "marine geology", (0, 0)),
        ("", "lancet", (0, 0)),
    ],
)
def test_the_words_that_two_venues_share(first, second, expected):
    assert venue_word_overlap(first, second) == venue_word_overlap(second, first) == expected
