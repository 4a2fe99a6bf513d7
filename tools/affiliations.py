"""Load the public affiliation strings that are labelled with ROR ids, and the part of ROR that they refer to."""

import ast
import csv
import gzip
import json
from collections.abc import Iterable
from pathlib import Path

from oag.etl.link.institutions.registry.organizations import Registry
from oag.etl.sources import ror
from oag.etl.sources.common.json_values import as_object

TRAINING_SETS = ("crossref-publisher-train", "ror-api-logs-train")
TEST_SETS = ("crossref-2024", "openalex-gold")
LabelledStrings = list[tuple[str, set[str]]]
"""Strings, each with the ROR ids of the organisations that it names."""


def ror_dump(data: Path) -> Path:
    return data / "registries" / "ror" / "ror-data.json.gz"


def load_registry(data: Path) -> Registry:
    records = json.loads(gzip.decompress(ror_dump(data).read_bytes()))
    return Registry(ror.parse_organization(as_object(record)) | {"source": "ror"} for record in records)


def read_gzipped_csv(file: Path) -> list[dict[str, str]]:
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def names_of_2021(data: Path) -> list[tuple[str, str, bool]]:
    """Return each name in the whole ROR of 2021, with its country and whether it is a company. There are no ids."""
    rows = read_gzipped_csv(data / "registries" / "ror" / "names-2021.csv.gz")
    return [(row["name"], row["country_code"], "Company" in row["types"]) for row in rows]


def labelled_strings(data: Path, name: str) -> LabelledStrings:
    """Return the strings of one set whose labels are all in the data folder's extract of ROR."""
    rows = read_gzipped_csv(data / "linking" / "affiliations" / f"{name}.csv.gz")
    return [(row["affiliation"], _bare_ids(row["ror_ids"].split())) for row in rows if row["in_our_ror"] == "1"]


def s2aff_rows(data: Path) -> list[tuple[str, str, set[str]]]:
    """Return each string of S2AFF's gold set, with its split and its labels. A label is a ROR link or a plain name."""
    file = data / "bench" / "entity-alignment" / "s2aff-gold" / "gold_affiliation_annotations.csv"
    with file.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    return [(row["original_affiliation"], row["split"], set(ast.literal_eval(row["labels"]))) for row in rows]


def training_strings(data: Path, registry: Registry) -> LabelledStrings:
    """Return the strings of `TRAINING_SETS` and of S2AFF's non-test splits whose labels are all in the registry."""
    strings = [string for name in TRAINING_SETS for string in labelled_strings(data, name)]
    for text, split, labels in s2aff_rows(data):
        if split != "test" and all("ror.org" in label for label in labels):
            strings.append((text, _bare_ids(labels)))
    return [(text, labels) for text, labels in strings if labels <= registry.organizations.keys()]


def _bare_ids(ror_links: Iterable[str]) -> set[str]:
    """Return ROR ids without their `https://ror.org/`."""
    return {link.rpartition("/")[2] for link in ror_links}
