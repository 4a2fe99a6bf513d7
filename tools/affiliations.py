"""Affiliation strings that are labelled with ROR ids, and the part of ROR that they are resolved in."""

import ast
import csv
import gzip
import json
from pathlib import Path

from oag.etl.link.institutions.registry.registry import Registry
from oag.etl.sources import ror
from oag.etl.sources.common.json_values import members

TRAINING_SETS = ("crossref-publisher-train", "ror-api-logs-train")
TEST_SETS = ("crossref-2024", "openalex-gold")
Labelled = list[tuple[str, set[str]]]
"""Strings, each with the ROR ids of the organisations that it names."""


def ror_dump(data: Path) -> Path:
    return data / "registries" / "ror" / "ror-data.json.gz"


def registry(data: Path) -> Registry:
    records = json.loads(gzip.decompress(ror_dump(data).read_bytes()))
    return Registry(ror.organization(members(record)) | {"source": "ror"} for record in records)


def earlier_names(data: Path) -> list[tuple[str, str, bool]]:
    """The whole registry of 2021, without ids: each name, its country, and whether it is a company's."""
    with gzip.open(data / "registries" / "ror" / "names-2021.csv.gz", "rt", encoding="utf-8", newline="") as lines:
        return [(row["name"], row["country_code"], "Company" in row["types"]) for row in csv.DictReader(lines)]


def labelled_strings(data: Path, name: str) -> Labelled:
    """The strings of a set whose labels are all in the registry."""
    with gzip.open(data / "linking" / "affiliations" / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as lines:
        rows = [row for row in csv.DictReader(lines) if row["in_our_ror"] == "1"]
    return [(row["affiliation"], set(map(_bare, row["ror_ids"].split()))) for row in rows]


def s2aff_strings(data: Path) -> Labelled:
    """The train and val strings that have only ROR ids as labels."""
    file = data / "bench" / "entity-alignment" / "s2aff-gold" / "gold_affiliation_annotations.csv"
    with file.open(encoding="utf-8", newline="") as lines:
        rows = [(row["original_affiliation"], row["labels"]) for row in csv.DictReader(lines) if row["split"] != "test"]
    labelled = ((printed, ast.literal_eval(labels)) for printed, labels in rows)
    return [(printed, set(map(_bare, ids))) for printed, ids in labelled if all("ror.org" in one for one in ids)]


def training_strings(data: Path, known: Registry) -> Labelled:
    strings = [*(one for name in TRAINING_SETS for one in labelled_strings(data, name)), *s2aff_strings(data)]
    return [(printed, labels) for printed, labels in strings if labels <= known.organizations.keys()]


def _bare(ror_id: str) -> str:
    return ror_id.rpartition("/")[2]
