from datetime import date

import pytest

from tests.catalogues import lines, openalex_work, outcomes_or_ids, parse, url


def parse_one(tmp_path, **changes):
    (paper,) = parse("openalex", tmp_path, lines([openalex_work(9, **changes)]))
    return paper


def test_a_work(tmp_path):
    tartu = {"source_id": "I7", "name": "University of Tartu", "country": "EE", "ror": "03z77qz90"}
    author = {"position": 1, "name": "A. Tamm", "source_id": "A5000000001", "profile_name": "Ada Tamm"}
    assert parse_one(tmp_path) == {
        "line": 1, "source_id": "W9", "version": "2024-01-02T03:04:05", "title": "On k-means",
        "abstract": "Our results are results", "keywords": ["Means"], "year": 2019, "date": date(2019, 3, 15),
        "language": "en", "doi": "10.1000/w9", "pmid": "9", "kind": "article", "retracted": False,
        "venue": {
            "source_id": "S5", "name": "Graph Letters", "kind": "journal", "issn": "1234-5679", "same_as": ["mag:5"],
        },
        "publisher": "Node Press", "volume": "4", "first_page": "5", "last_page": "9", "n_citations": 3,
        "same_as": ["mag:9", "pubmed:9"],
        "authors": [author | {"affiliations": [tartu | {"printed": "Univ. of Tartu"}]}],
        "fields": [{"source_id": "C2", "name": "Clustering", "score": 0.5}], "references": ["W1"],
    }  # fmt: skip


def test_other_spellings_give_the_same_work(tmp_path):
    biblio = {"volume": 4, "issue": "null", "first_page": 5.0, "last_page": "9"}
    other = parse_one(tmp_path, id=9, publication_year="2019", biblio=biblio, referenced_works=["w1", 1], topics="null")
    assert other == parse_one(tmp_path)


def test_fields_that_were_renamed_are_read_under_either_name(tmp_path):
    source = openalex_work(9)["primary_location"]["source"]
    authorship = openalex_work(9)["authorships"][0] | {"raw_affiliation_strings": None}
    old = {"host_venue": source, "authorships": [authorship | {"raw_affiliation_string": "Univ. of Tartu"}]}
    assert parse_one(tmp_path, primary_location=None, title=None, display_name="On k-means", **old) == parse_one(
        tmp_path
    )


@pytest.mark.parametrize("nobody", [None, url("A9999999999"), url("A5317838346")])
def test_an_unknown_or_deleted_author_keeps_the_name_and_has_no_id(tmp_path, nobody):
    authorship = {"author": {"id": nobody, "display_name": "Deleted Author"}, "raw_author_name": "Bo Li"}
    assert parse_one(tmp_path, authorships=[authorship])["authors"] == [{"position": 1, "name": "Bo Li"}]


def test_only_the_orcid_on_the_paper_is_the_authors_own(tmp_path):
    own, inferred = "0000-0002-1825-0097", "0000-0000-0000-0001"
    profile = {"author": {"id": url("A7"), "orcid": f"https://orcid.org/{inferred}"}, "raw_author_name": "Bo Li"}
    authors = parse_one(tmp_path, authorships=[profile, profile | {"raw_orcid": own}])["authors"]
    assert [(author.get("orcid"), author["same_as"]) for author in authors] == [
        (None, ["mag:7", f"orcid:{inferred}"]),
        (own, ["mag:7"]),
    ]


def test_each_raw_affiliation_keeps_its_own_institution(tmp_path):
    authorship = {
        "raw_author_name": "Bo Li",
        "institutions": [{"id": url(f"I{n}"), "display_name": name} for n, name in enumerate(["CERN", "MIT", "ESO"])],
        "affiliations": [
            {"raw_affiliation_string": "M.I.T.", "institution_ids": [url("I1")]},
            {"raw_affiliation_string": "Graph Lab", "institution_ids": []},
            {"raw_affiliation_string": "Cern, Geneva", "institution_ids": [url("I0")]},
        ],
    }
    actual = parse_one(tmp_path, authorships=[authorship])["authors"][0]["affiliations"]
    assert [(each.get("printed"), each.get("name")) for each in actual] == [
        ("M.I.T.", "MIT"), ("Graph Lab", None), ("Cern, Geneva", "CERN"), (None, "ESO"),
    ]  # fmt: skip


def test_kinds(tmp_path):
    assert parse_one(tmp_path, type_crossref="proceedings-article")["kind"] == "conference"
    preprint = parse_one(tmp_path, primary_location={"landing_page_url": "http://arxiv.org/abs/0704.0001v2"})
    assert (preprint["kind"], preprint["arxiv_id"]) == ("preprint", "0704.0001")
    assert (
        outcomes_or_ids([parse_one(tmp_path, type="grant", title=None), parse_one(tmp_path, id=url("A1"))])
        == ["not_a_paper"] * 2
    )


def test_a_broken_row_of_merged_ids_deletes_nothing(tmp_path):
    rows = "merge_date,id,merge_into_id\n2023-01-01,W1,W2\n2023-01-01,W3,\n2023-01-01,W4,W4\nW5,W6\n"
    assert outcomes_or_ids(parse("openalex", tmp_path, rows)) == [
        "not_a_paper",
        "deleted",
        "bad_id",
        "bad_id",
        "bad_column_count",
    ]


def test_the_ids_of_deleted_entities_name_nothing(tmp_path):
    authorship = {"raw_author_name": "Bo Li", "institutions": [{"id": url("I4389424196"), "display_name": "Deleted"}]}
    location = {"source": {"id": url("S4317411217"), "display_name": "Deleted Journal"}}
    paper = parse_one(
        tmp_path, authorships=[authorship], primary_location=location, referenced_works=[url("W4285719527"), url("W1")]
    )
    assert (paper["authors"], paper["references"]) == ([{"position": 1, "name": "Bo Li"}], ["W1"])
    assert "venue" not in paper
    assert outcomes_or_ids([parse_one(tmp_path, id=url("W4285719527"))]) == ["not_a_paper"]


def test_works_that_are_not_papers_or_are_excluded(tmp_path):
    others = [
        parse_one(tmp_path, type=kind) for kind in ("paratext", "peer-review", "supplementary-materials", "component")
    ]
    deleted = parse_one(tmp_path, primary_location={"source": {"display_name": "CrossRef Listing of Deleted DOIs"}})
    assert outcomes_or_ids([*others, deleted, parse_one(tmp_path, is_paratext=True)]) == ["not_a_paper"] * 6
    assert outcomes_or_ids([parse_one(tmp_path, is_xpac=True), parse_one(tmp_path, is_xpac=False)]) == [
        "excluded",
        "W9",
    ]
    assert parse_one(tmp_path, type="paratext", cited_by_count=26)["kind"] == "other"
    assert parse_one(tmp_path, type="software-paper")["kind"] == "article"


@pytest.mark.parametrize(
    ("printed", "raw_type", "venue"),
    [
        ("Graphs &amp; Nodes 2019", "proceedings-article", {"name": "Graphs & Nodes 2019", "kind": "conference"}),
        ("Graph Letters", "journal-article", {"name": "Graph Letters", "kind": "journal"}),
        ("Graph Letters", None, {"name": "Graph Letters"}),
        ("http://example.org/a.pdf", "text", None),
        ("", "text", None),
    ],
)
def test_without_a_source_the_venue_is_the_raw_name(tmp_path, printed, raw_type, venue):
    location = {"source": None, "raw_source_name": printed, "raw_type": raw_type}
    assert parse_one(tmp_path, primary_location=location).get("venue") == venue


@pytest.mark.parametrize(
    ("locations", "arxiv_id"),
    [
        ([{"id": "pmh:oai:arXiv.org:0704.0001"}], "0704.0001"),
        ([{"pdf_url": "https://arxiv.org/pdf/0704.0001v2"}, {"id": "10.48550/arxiv.0704.0001"}], "0704.0001"),
        ([{"landing_page_url": f"http://arxiv.org/abs/0704.000{n}"} for n in (1, 2)], None),
    ],
)
def test_a_copy_on_arxiv_gives_its_id_and_makes_no_preprint(tmp_path, locations, arxiv_id):
    paper = parse_one(tmp_path, locations=locations, primary_location=None)
    assert (paper.get("arxiv_id"), paper["kind"]) == (arxiv_id, "article")


def test_a_concept_with_a_score_of_zero_is_dropped(tmp_path):
    concepts = [{"id": url(f"C{n}"), "display_name": f"Field {n}", "score": n / 2} for n in (0, 1)]
    assert [field["source_id"] for field in parse_one(tmp_path, concepts=concepts)["fields"]] == ["C1"]


def test_funders_and_awards_in_the_current_and_the_older_form(tmp_path):
    council = {"source_id": "F1", "name": "Fern Council"}
    funders = [{"id": url("F1"), "display_name": "Fern Council", "ror": "https://ror.org/03z77qz90"}]
    awards = [{"funder_id": url("F1"), "funder_award_id": award} for award in ("A-1", "N/A", "A-2")]
    awards.append({"funder_id": url("F2"), "funder_display_name": "Moss Fund", "funder_award_id": None})
    assert parse_one(tmp_path, funders=funders, awards=awards)["funding"] == [
        *(council | {"ror": "03z77qz90", "award": award} for award in ("A-1", "A-2")),
        {"source_id": "F2", "name": "Moss Fund"},
    ]
    grants = [{"funder": url("F1"), "funder_display_name": "Fern Council", "award_id": 17}]
    assert parse_one(tmp_path, grants=grants)["funding"] == [council | {"award": "17"}]


def test_access_the_corresponding_author_and_the_primary_topic(tmp_path):
    copy = {"landing_page_url": "https://www.ncbi.nlm.nih.gov/pmc/articles/55", "license": "cc-by"}
    paper = parse_one(
        tmp_path,
        open_access={"is_oa": True, "oa_status": "Green", "oa_url": "https://example.org/a.pdf"},
        primary_location={"landing_page_url": "https://example.org/a"},
        best_oa_location=copy,
        locations=[copy],
        authorships=[{"raw_author_name": "Bo Li", "is_corresponding": flag} for flag in (False, True, None)],
        topics=[{"id": url(f"T{n}"), "display_name": f"Topic {n}", "score": 0.5} for n in (2, 1)],
    )
    assert paper.items() >= {
        "url": "https://example.org/a", "is_open_access": True, "open_access_status": "green",
        "open_access_url": "https://example.org/a.pdf", "license": "cc-by", "pmcid": "PMC55",
    }.items()  # fmt: skip
    assert [author.get("is_corresponding") for author in paper["authors"]] == [False, True, None]
    assert [field["source_id"] for field in paper["fields"] if field.get("is_primary")] == ["T2"]
