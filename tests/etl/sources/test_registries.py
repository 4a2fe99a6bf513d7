"""Reading ROR's dump, and OpenAlex's institutions and sources."""

import gzip
import json
import zipfile

import pyarrow.parquet as pq
import pytest

from oag.errors import InputError
from oag.etl.ingest.dumps import find_dump
from oag.etl.ingest.stage import ingest
from oag.etl.registries import LISTED_FUNDERS, LISTED_VENUES, ORGANIZATIONS
from oag.etl.sources import ror
from oag.etl.sources.common.json_values import as_object
from oag.etl.sources.common.registry_entries import parse_location
from tests.catalogues import lines, url
from tests.registries import organization, ror_id

KALEV = organization(
    1, "Kalev University", "Tartu", label=["Kalevi Ülikool"], acronym=["KU"], parent=[2], grid="grid.1.a"
)
SCHEMA_1 = {
    "id": KALEV["id"], "name": "Kalev University", "types": ["Education"], "status": "active", "aliases": [],
    "labels": [{"label": "Kalevi Ülikool", "iso639": "et"}], "acronyms": ["KU"], "country": {"country_code": "EE"},
    "addresses": [{"city": "Tartu", "lat": 58.38, "lng": 26.73, "geonames_city": {}}],
    "external_ids": {"GRID": {"preferred": "grid.1.a", "all": "grid.1.a"}},
    "relationships": [{"type": "Parent", "id": f"https://ror.org/{ror_id(2)}"}],
}  # fmt: skip
READ = {
    "source_id": ror_id(1), "ror": ror_id(1), "grid": "grid.1.a", "name": "Kalev University", "acronyms": ["KU"],
    "kind": "education", "status": "active", "parents": [ror_id(2)],
    "locations": [{"city": "Tartu", "region": None, "country": "EE", "latitude": 58.38, "longitude": 26.73}],
}  # fmt: skip


def run_ingest(spark, source, path, home, table=ORGANIZATIONS):
    counts = ingest(spark, find_dump(source, [path]), home / "parsed", home / "scratch")
    return counts, pq.read_table(home / "parsed" / table.name).sort_by("source_id").to_pylist()


@pytest.mark.parametrize("record", [KALEV, SCHEMA_1])
def test_both_schemas_give_the_same_organization(record):
    read = ror.parse_organization(as_object(record))
    assert read.items() >= READ.items()
    assert "Kalevi Ülikool" in read["labels"]


@pytest.mark.parametrize("latitude", ["1e999", "n/a", None, 91])
def test_a_location_with_invalid_coordinates_keeps_only_its_names(latitude):
    assert parse_location("Tartu", None, "ee", latitude, 26.7) == {"city": "Tartu", "region": None, "country": "EE"}


def test_the_official_zip_is_read_in_its_newer_schema(spark, tmp_path):
    broken = [{"id": "https://ror.org/nonsense", "names": []}, KALEV | {"id": ror_id(3), "names": []}]
    with zipfile.ZipFile(tmp_path / "v1.50-ror-data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("v1.50-ror-data.json", json.dumps([SCHEMA_1 | {"name": "Old Name"}], indent=4))
        archive.writestr("v1.50-ror-data_schema_v2.json", json.dumps([KALEV, *broken], indent=4))
        archive.writestr("v1.50-ror-data.csv", f"id,name,relationships\n{KALEV['id']},Kalev University,\n")
    counts, (row,) = run_ingest(spark, "ror", tmp_path / "v1.50-ror-data.zip", tmp_path)
    assert row.items() >= READ.items()
    assert (counts["records"], counts["reject_reasons"]) == (0, {"bad_id": 1, "missing_name": 1})
    assert [sum(file[outcome] for file in counts["files"]) for outcome in ("accepted", "superseded")] == [1, 1]
    assert [name.rpartition(".")[2] for name in counts["ignored"]] == ["csv"]


def test_a_dump_that_is_cut_short_is_refused(spark, tmp_path):
    (tmp_path / "ror.json.gz").write_bytes(gzip.compress(json.dumps([KALEV, KALEV]).encode()[:-40]))
    with pytest.raises(InputError, match="cut short"):
        run_ingest(spark, "ror", tmp_path / "ror.json.gz", tmp_path)


def test_the_institutions_and_sources_of_openalex(spark, tmp_path):
    institution = {
        "id": url("I7"), "ror": KALEV["id"], "display_name": "Kalev University", "display_name_acronyms": ["KU"],
        "type": "education", "country_code": "EE", "ids": {"grid": "grid.1.a"}, "updated_date": "2024-01-02",
        "geo": {"city": "Tartu", "latitude": 58.38, "longitude": 26.73},
        "associated_institutions": [{"id": url("I8"), "ror": ror_id(2), "relationship": "parent"}],
    }  # fmt: skip
    source = {"id": url("S5"), "display_name": "Graph Letters", "abbreviated_title": "Graph Lett.", "type": "journal"}
    (folder := tmp_path / "data").mkdir()
    older = institution | {"display_name": "Old Name", "updated_date": "2023-01-02"}
    (folder / "institutions.jsonl").write_text(lines([institution, older]))
    (folder / "sources.jsonl").write_text(lines([source | {"issn_l": "1234-5679", "issn": ["1234-5679"]}]))
    funder = {"id": url("F3"), "display_name": "Moss Fund", "ids": {"crossref": 100000001}, "awards_count": 2}
    (folder / "funders.jsonl").write_text(lines([funder]))
    _, (row,) = run_ingest(spark, "openalex", folder, tmp_path)
    assert row.items() >= (READ | {"source_id": "I7"}).items()
    (venue,) = pq.read_table(tmp_path / "parsed" / LISTED_VENUES.name).to_pylist()
    assert [venue[key] for key in ("name", "aliases", "issns")] == ["Graph Letters", ["Graph Lett."], ["1234-5679"]]
    (funder,) = pq.read_table(tmp_path / "parsed" / LISTED_FUNDERS.name).to_pylist()
    assert (funder["source_id"], funder["doi"]) == ("F3", "10.13039/100000001")


def test_the_preferred_funder_doi_comes_first():
    ids = {"preferred": "100000002", "all": ["100000001", "100000002"]}
    for record in (
        KALEV | {"external_ids": [ids | {"type": "fundref"}]},
        SCHEMA_1 | {"external_ids": {"FundRef": ids}},
    ):
        assert ror.parse_organization(as_object(record))["funder_dois"] == ["10.13039/100000002", "10.13039/100000001"]
