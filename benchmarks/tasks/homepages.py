"""Scholar profiling from search results: a scholar's home pages, title and gender."""

from collections.abc import Iterable
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from oag.benchmarks.files import Files, as_json_lines
from oag.benchmarks.reading import Id, Row, numbered_records, objects
from oag.benchmarks.sets import Set
from oag.benchmarks.task import TEXTS, Data, Parts, Task, Written
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, mean

Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class Portrait(BaseModel):
    homepage: Annotated[list[str], BeforeValidator(lambda urls: [urls or ""] if not isinstance(urls, list) else urls)]
    title: Text
    gender: Text


class Result(BaseModel):
    url: str
    title: Text = ""
    snippet: Text = ""


class Scholar(Portrait):
    id: Id | None = None
    name: Text = ""
    org: Text = ""
    results: list[Result] = Field([], validation_alias=AliasChoices("results", "search_results"))


class Homepages(Task):
    name, title, metric, unit = "search-profiling", "Scholar profiling", "score", "scholar"
    inputs = pa.schema(
        [
            ("id", TEXT),
            ("name", TEXT),
            ("org", TEXT),
            ("results", pa.list_(pa.struct(dict.fromkeys(Result.model_fields, TEXT)))),
        ]
    )
    answers = pa.schema([("homepage", TEXTS), ("title", TEXT), ("gender", TEXT)])
    prediction = Portrait
    files = "{train,dev,test}.json or ground_truth.json, whose lines have homepage, title and gender"
    keeps_order = True

    def read(self, files: Files) -> Data | None:
        parts = files.parts(r"{}\.jsonl?") | ({"test": file} if (file := files.find(r"ground_truth\.jsonl?")) else {})
        if not parts or '"homepage"' not in next(objects(next(iter(parts.values()))), (0, ""))[1]:
            return None
        return Data(
            {
                split: [
                    one.model_dump() | {"id": one.id or f"{split}-{number}"}
                    for number, one in enumerate(
                        (files.records if split == "train" else files.in_order)(file, Scholar), 1
                    )
                ]
                for split, file in parts.items()
            }
        )

    def export(self, exam: Set, parts: Parts) -> Written:
        names = {"train": "train.json", "valid": "dev.json", "test": "ground_truth.json"}
        return ((names[split], as_json_lines(rows)) for split, rows in parts.items())

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """By id if the lines have one, and else by their order."""
        given = [one for _, one in numbered_records(file, Row)]
        if any("id" in one for one in given):
            return [(str(one.get("id", "a line without an id")), one) for one in given]
        if len(given) != len(rows):
            raise InputError(f"{file} has {len(given):,} lines without ids, and there are {len(rows):,} scholars")
        return zip((row["id"] for row in rows), given, strict=True)

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_json_lines({"id": row["id"], **one.model_dump()} for row, one in zip(rows, predictions, strict=True))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        pairs = list(zip(rows, predictions, strict=True))
        urls = [(set(row["homepage"]) - {""}, set(one.homepage) - {""}) for row, one in pairs]
        parts = {
            "homepage_jaccard": [_jaccard(*both) for both in urls],
            "title_accuracy": [float(row["title"] == one.title) for row, one in pairs],
            "gender_accuracy": [float(row["gender"] == one.gender) for row, one in pairs],
        }
        return {
            "score": mean([sum(three) / 3 for three in zip(*parts.values(), strict=True)]),
            **{name: mean(values) for name, values in parts.items()},
            "homepage_exact": mean([true == found for true, found in urls]),
        }


def _jaccard(true: set[str], found: set[str]) -> float:
    """The official one. It strips letters, not a scheme, and so also takes h, t, p and s off a URL's ends."""
    truths, guesses = ([url.strip("htps:/") for url in urls] for urls in (true, found))
    hits = sum(any(b.startswith(a) or (a.startswith(b) and len(a) - len(b) < 10) for b in guesses) for a in truths)
    return min(1.0, hits / union) if (union := len(true) + len(found) - hits) else 1.0
