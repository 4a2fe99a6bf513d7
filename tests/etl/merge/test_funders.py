"""Linking funders, from literal records and registries."""

from collections import defaultdict

import pytest

from oag.etl.merge.funders.names import Candidate, choose_targets
from oag.etl.merge.funders.tables import cluster_funders, funder_tables
from oag.etl.records import RECORDS
from oag.etl.registries import LISTED_FUNDERS, ORGANIZATIONS
from oag.etl.takedowns.remaining import parsed_records
from tests.frames import tuples, write_rows


def namesake(group, uses=1, country=None, name="fern trust", is_main=True, **more):
    flags = {"has_doi": group.startswith("crossref:"), "has_source_id": group.startswith("openalex:")} | more
    return Candidate(name, group, uses, is_main, country, **flags)


@pytest.mark.parametrize(
    ("namesakes", "targets"),
    [
        ([namesake("ror:a"), namesake("crossref:1"), namesake("text:x")], {"crossref:1": "ror:a", "text:x": "ror:a"}),
        ([namesake("ror:a", has_doi=True), namesake("crossref:1")], {}),
        ([namesake("ror:a", has_source_id=True), namesake("openalex:F1")], {}),
        ([namesake("ror:a"), namesake("crossref:1"), namesake("crossref:2")], {}),
        ([namesake("ror:a"), namesake("crossref:1", is_main=False)], {}),
        ([namesake("ror:a", 5), namesake("ror:b", 3), namesake("text:x")], {}),
        ([namesake("ror:a", 50), namesake("ror:b", 3), namesake("text:x")], {"text:x": "ror:a"}),
        ([namesake("ror:a", 50, "US"), namesake("ror:b", 0, "LK"), namesake("text:x", 1, "LK")], {"text:x": "ror:b"}),
        ([namesake("ror:a", 50, "US"), namesake("text:x", 1, "LK")], {}),
        ([namesake("text:x", 1, "US"), namesake("text:y")], {}),
        ([namesake("ror:a"), namesake("text:x", 50, "GB"), namesake("text:y", 1, "ZA")], {"text:x": "ror:a"}),
        ([namesake(group, name="ministry of ferns of canada") for group in ("ror:a", "text:x")], {"text:x": "ror:a"}),
    ],
)
def test_a_name_joins_only_the_funder_that_it_nearly_always_means(namesakes, targets):
    assert choose_targets(namesakes) == choose_targets(namesakes[::-1]) == targets


@pytest.mark.parametrize(("name", "uses"), [("bundesministerium fur farne", 9), ("department of health", 9), ("ft", 0)])
def test_a_ministry_or_an_unused_acronym_needs_the_country(name, uses):
    known = namesake("ror:a", uses, "EE", name)
    assert choose_targets([known, namesake("text:x", name=name)]) == {}
    assert choose_targets([known, namesake("text:x", country="EE", name=name)]) == {"text:x": "ror:a"}


FUNDING = {
    1: ("openalex", [{"source_id": "F1", "name": "Fern Council", "ror": "0fern", "award": "AB-12"}]),
    2: ("crossref", [{"name": "FC", "doi": "10.13039/1", "award": award} for award in ("ab 12", "CD-3")]),
    3: ("crossref", [{"name": "Fronds 2020", "doi": "10.13039/2"}, {"name": "Fern Council", "doi": "10.13039/1"}]),
    4: (
        "pubmed",
        [{"name": "State | The Fern Council (FC)", "country": "EE"}, {"name": "Fern Council", "country": "JP"}],
    ),
    5: ("openalex", [{"source_id": "F2", "name": "Moss Fund"}, {"source_id": "F3", "name": "Lichen & Algae Society"}]),
    6: ("crossref", [{"name": "Sammalrahasto", "doi": "10.13039/3"}, {"name": "lichen and algae society"}]),
    7: ("crossref", [{"ror": "0only"}, {"ror": "0bare"}]),
    8: ("pubmed", [{"name": "Lichen and Algae Society", "country": "FI"}]),
}
"""The records 1 to 3 are one paper."""
ROR = {"source": "ror", "status": "active", "locations": [{"country": "EE"}]}
REGISTRIES = {
    ORGANIZATIONS: [
        ROR | {"name": "Estonian Fern Council", "ror": "0fern", "funder_dois": ["10.13039/1", "10.13039/2"]},
        ROR | {"name": "Kalev University", "ror": "0bare"},
        ROR | {"name": "Unused Foundation", "ror": "0idle", "funder_dois": ["10.13039/9"]},
    ],
    LISTED_FUNDERS: [{"source": "openalex", "source_id": "F2", "name": "Moss Fund", "doi": "10.13039/3"}],
}


def test_identifiers_and_names_link_the_sources(spark, tmp_path):
    records = [{"record": key, "source": source, "funding": rows} for key, (source, rows) in FUNDING.items()]
    for table, rows in {RECORDS: records, **REGISTRIES}.items():
        write_rows(tmp_path / "parsed" / table.name, table, rows)
    parsed = [tmp_path / "parsed"]
    items, uses = cluster_funders(spark, parsed_records(spark, parsed), parsed, tmp_path / "scratch")
    record_ids = spark.range(1, 9).selectExpr("id AS record", "greatest(id, 3) AS paper_id")
    tables = funder_tables(items.withColumnRenamed("cluster", "funder_id"), uses, record_ids)

    funders = {funder_id: tuple(values) for funder_id, *values in tuples(tables["funders"])}
    found = defaultdict(set)
    for funder_id, *award in tuples(tables["paper_funders"].select("funder_id", "paper_id", "award")):
        found[funders[funder_id]].add(tuple(award))
    assert len(funders) == len(found)
    assert found == {
        ("Estonian Fern Council", "EE", "10.13039/1", "0fern"): {(3, "AB-12"), (3, "CD-3"), (4, None)},
        ("Fern Council", "JP", None, None): {(4, None)},
        ("Moss Fund", None, "10.13039/3", None): {(5, None), (6, None)},
        ("Lichen & Algae Society", None, None, None): {(5, None), (6, None), (8, None)},
        ("Kalev University", "EE", None, "0bare"): {(7, None)},
        (None, None, None, "0only"): {(7, None)},
    }
    ids = {(source, key) for source, key, funder_id in tuples(tables["funder_sources"]) if funders[funder_id][2]}
    assert ids == {
        ("openalex", "F1"),
        ("crossref", "10.13039/1"),
        ("crossref", "10.13039/2"),
        ("openalex", "F2"),
        ("crossref", "10.13039/3"),
    }
