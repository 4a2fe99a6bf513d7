"""Scholar profiling from search results: predict a scholar's home pages, job title and gender."""

from typing import Annotated, Any

import pyarrow as pa
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from oag.benchmarks.files import InputFiles, as_json_lines, first_record_has
from oag.benchmarks.reading import Id, Row, read_json_records
from oag.benchmarks.sets import BenchmarkSet, Splits
from oag.benchmarks.task import TEXTS, Metrics, Submission, Task, TaskData, TextFiles
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import mean

TextOrEmpty = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class Attributes(BaseModel):
    """The attributes to predict for a scholar. `homepage` may be given as one URL or as a list."""

    homepage: Annotated[list[str], BeforeValidator(lambda urls: urls if isinstance(urls, list) else [urls or ""])]
    title: TextOrEmpty
    gender: TextOrEmpty


class SearchResult(BaseModel):
    """One result of a web search for the scholar."""

    url: str
    title: TextOrEmpty = ""
    snippet: TextOrEmpty = ""


class Scholar(Attributes):
    """A line of an official file: a scholar's name, institution and search results, with the attributes to predict."""

    id: Id | None = None
    name: TextOrEmpty = ""
    org: TextOrEmpty = ""
    results: list[SearchResult] = Field([], validation_alias=AliasChoices("results", "search_results"))


class SearchProfiling(Task):
    """Predict a scholar's `Attributes` from their name, their institution and search results."""

    name, family, metric, row_noun = "search-profiling", "Scholar profiling", "score", "scholar"
    _RESULTS = pa.list_(pa.struct(dict.fromkeys(SearchResult.model_fields, TEXT)))
    inputs = pa.schema({"id": TEXT, "name": TEXT, "org": TEXT, "results": _RESULTS})
    answers = pa.schema({"homepage": TEXTS, "title": TEXT, "gender": TEXT})
    prediction_type = Attributes
    expected_files = "{train,dev,test}.json or ground_truth.json, whose lines have homepage, title and gender"
    keeps_order = True

    def read_official(self, files: InputFiles) -> TaskData | None:
        paths = files.find_splits(r"{}\.jsonl?") | files.find_for_split("test", r"ground_truth\.jsonl?")
        if not paths or not first_record_has(next(iter(paths.values())), "homepage"):
            return None
        splits = {}
        for split, file in paths.items():
            scholars = enumerate(files.read_records(file, Scholar, strict=split != "train"), 1)
            splits[split] = [scholar.model_dump() | {"id": scholar.id or f"{split}-{n}"} for n, scholar in scholars]
        return TaskData(splits)

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        names = {"train": "train.json", "valid": "dev.json", "test": "ground_truth.json"}
        return ((names[split], as_json_lines(rows)) for split, rows in splits.items())

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Match the lines to the scholars by id if the lines have ids, and otherwise by their order."""
        entries = [entry for _, entry in read_json_records(file, Row)]
        if any("id" in entry for entry in entries):
            return [(str(entry.get("id", "a line without an id")), entry) for entry in entries]
        if len(entries) != len(rows):
            raise InputError(f"{file} has {len(entries):,} lines without ids, and there are {len(rows):,} scholars")
        return zip((row["id"] for row in rows), entries, strict=True)

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_json_lines({"id": row["id"], **p.model_dump()} for row, p in zip(rows, predictions, strict=True))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        pairs = list(zip(rows, predictions, strict=True))
        urls = [(set(row["homepage"]) - {""}, set(prediction.homepage) - {""}) for row, prediction in pairs]
        components = {
            "homepage_jaccard": [_url_jaccard(true, predicted) for true, predicted in urls],
            "title_accuracy": [float(row["title"] == prediction.title) for row, prediction in pairs],
            "gender_accuracy": [float(row["gender"] == prediction.gender) for row, prediction in pairs],
        }
        return {
            "score": mean([sum(values) / 3 for values in zip(*components.values(), strict=True)]),
            **{name: mean(values) for name, values in components.items()},
            "homepage_exact": mean([true == predicted for true, predicted in urls]),
        }


def _url_jaccard(true: set[str], predicted: set[str]) -> float:
    """Return the official Jaccard index, in which a URL also matches its extensions and its slightly shorter prefixes.

    The official code strips the characters of `https://`, not that prefix, so a URL also loses a final h, t, p or s.
    """
    truths, guesses = ([url.strip("htps:/") for url in urls] for urls in (true, predicted))
    hits = sum(any(b.startswith(a) or (a.startswith(b) and len(a) - len(b) < 10) for b in guesses) for a in truths)
    return min(1.0, hits / union) if (union := len(true) + len(predicted) - hits) else 1.0
