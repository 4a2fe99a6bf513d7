import json
from datetime import date

import pytest

from oag.etl.sources import crossref
from oag.etl.sources.common.parser import Parser
from tests.catalogues import crossref_work, dump_file, lines, outcomes_or_ids, parse
from tests.dumps import dump_files
from tests.frames import tuples


def parse_one(tmp_path, **changes):
    (paper,) = parse("crossref", tmp_path, lines([crossref_work(9, **changes)]))
    return paper


def test_a_work(tmp_path):
    ada = {"name": "Ada Tamm", "orcid": "0000-0002-1825-0097", "affiliations": [{"printed": "University of Tartu"}]}
    assert parse_one(tmp_path) == {
        "line": 1, "source_id": "10.1000/c9", "doi": "10.1000/c9", "version": "2024-01-02T03:04:05",
        "title": 'On k-means: a {"short"} survey]', "abstract": "We sort.", "year": 2019, "date": date(2019, 3, 15),
        "kind": "article", "venue": {"name": "Graphs & Nodes", "kind": "journal", "issn": "1234-5679"}, "volume": "4",
        "first_page": "5", "last_page": "9", "n_citations": 3, "references": ["10.1000/c1"],
        "authors": [{"position": 1, **ada}, {"position": 2, "name": "The Graph Consortium"}],
    }  # fmt: skip


def test_other_spellings_and_the_answer_for_one_doi_give_the_same_work(tmp_path):
    issued = {"date-parts": [["2019", "03", "15"]]}
    assert parse_one(tmp_path, title="On k-means", volume=4, issued=issued, issue="null", relation=None) == parse_one(
        tmp_path
    )
    answer = json.dumps({"status": "ok", "message-type": "work", "message": crossref_work(9)}, indent=1)
    assert parse("crossref", tmp_path, answer) == [parse_one(tmp_path)]


@pytest.mark.parametrize(("parts", "year"), [([2019], 2019), ([2019, 3], 2019), ([2019, 2, 30], 2019), ([None], None)])
def test_part_of_a_date_gives_the_year_alone(tmp_path, parts, year):
    paper = parse_one(tmp_path, issued={"date-parts": [parts]})
    assert (paper.get("year"), paper.get("date")) == (year, None)


def test_a_preprint_names_its_published_version(tmp_path):
    relation = {"is-preprint-of": [{"id-type": "doi", "id": "10.1000/C1"}]}
    changes = {"container-title": [], "ISSN": None, "institution": {"name": "bioRxiv"}, "relation": relation}
    paper = parse_one(tmp_path, type="posted-content", subtype="preprint", **changes)
    assert (paper["kind"], paper["doi"], paper["published_doi"]) == ("preprint", "10.1000/c9", "10.1000/c1")
    assert paper["venue"] == {"name": "bioRxiv", "kind": "repository"}


def test_a_journal_has_all_its_issns_and_its_abbreviation(tmp_path):
    venue = parse_one(tmp_path, **{"ISSN": ["1234-5679", "2345-6787"], "short-container-title": ["Gr. Nodes"]})["venue"]
    assert (venue["issn"], venue["other_issns"], venue["aliases"]) == ("1234-5679", ["2345-6787"], ["Gr. Nodes"])


def test_an_affiliation_may_have_a_ror_id_and_no_name(tmp_path):
    affiliations = [{"id": [{"id": "https://ror.org/03z77qz90", "id-type": "ROR"}]}, {"id": []}]
    (author,) = parse_one(tmp_path, author=[{"family": "Tamm", "affiliation": affiliations}])["authors"]
    assert author["affiliations"] == [{"source_id": "03z77qz90", "ror": "03z77qz90"}]


def test_notices_and_works_that_are_not_papers(tmp_path):
    notice = parse_one(tmp_path, **{"update-to": [{"DOI": "10.1000/C1", "type": "retraction"}]})
    itself = parse_one(tmp_path, **{"update-to": [{"DOI": "10.1000/C9", "type": "retraction"}]})
    assert [(each["kind"], each.get("retracted")) for each in (notice, itself)] == [
        ("erratum", None),
        ("article", True),
    ]
    assert outcomes_or_ids([parse_one(tmp_path, type="component"), parse_one(tmp_path, DOI=None)]) == [
        "not_a_paper",
        "missing_id",
    ]


def test_a_deleted_doi_is_a_deletion(tmp_path):
    stub = parse_one(tmp_path, title=[], **{"container-title": ["CrossRef Listing of Deleted DOIs"]})
    assert (stub["outcome"], stub["source_id"]) == ("deleted", "10.1000/c9")


@pytest.mark.parametrize(("years", "retracted"), [((2021, 2022), False), ((2022, 2021), True), ((2021, None), False)])
def test_the_later_of_a_retraction_and_a_reinstatement_counts(tmp_path, years, retracted):
    updates = [
        {"DOI": f"10.1000/{kind}", "type": kind, "updated": {"date-parts": [[year, 1, 1]]}}
        for kind, year in zip(("retraction", "reinstatement"), years, strict=True)
    ]
    assert parse_one(tmp_path, **{"updated-by": updates})["retracted"] is retracted


def test_funders(tmp_path):
    ids = [{"id": "https://ror.org/03z77qz90", "id-type": "ROR"}, {"id": "10.13039/100000001", "id-type": "DOI"}]
    funders = [{"name": "Fern Council", "id": ids, "award": ["A-1", "not applicable"]}, {"name": "Moss Fund"}, {}]
    assert parse_one(tmp_path, funder=funders)["funding"] == [
        {"name": "Fern Council", "doi": "10.13039/100000001", "ror": "03z77qz90", "award": "A-1"},
        {"name": "Moss Fund"},
    ]


@pytest.mark.parametrize(
    ("year", "others", "expected"),
    [
        (2020, ["https://example.org/terms"], ("cc-by", True)),
        (2025, ["https://example.org/terms"], ("https://example.org/terms", None)),
        (2025, ["https://example.org/tdm"], (None, None)),
    ],
)
def test_an_open_license_counts_once_it_has_started(tmp_path, year, others, expected):
    licenses = [{"URL": link, "content-version": "vor"} for link in others]
    licenses.append({"URL": "http://creativecommons.org/licenses/by/4.0/", "start": {"date-parts": [[year, 1, 1]]}})
    paper = parse_one(tmp_path, license=licenses)
    assert (paper.get("license"), paper.get("is_open_access")) == expected


def test_the_retraction_date_is_the_first_since_any_reinstatement(spark, tmp_path):
    def work(number, *events):
        updates = [{"DOI": "10.1000/n", "type": kind, "updated": {"date-parts": [day]}} for kind, day in events]
        return crossref_work(number, **{"updated-by": updates})

    undone = [("retraction", [2020, 1, 2]), ("reinstatement", [2021, 1, 2])]
    again = [("retraction", [year, 5, 6]) for year in (2023, 2022)]
    file = dump_file(tmp_path, lines([work(1, *undone), work(2, *undone, *again), work(3, ("retraction", [2022]))]))
    papers = crossref.read(Parser(spark, tmp_path, tmp_path), dump_files("crossref", file.path)).papers
    assert tuples(papers.sort("source_id").select("retracted", "retraction_date")) == [
        (False, None), (True, date(2022, 5, 6)), (True, None),
    ]  # fmt: skip
