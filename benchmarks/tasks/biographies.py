"""Scholar profiling from long text: mark the spans of a biography that give each attribute."""

from collections.abc import Iterable
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from oag.benchmarks.files import Files, as_json_lines
from oag.benchmarks.reading import Id, Row, numbered_records, objects
from oag.benchmarks.sets import Set
from oag.benchmarks.task import TEXTS, Data, Fault, Parts, Task, Written
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Measure, macro_f1, pooled


def _span(given: object) -> object:
    """The official form has the span's tokens before its type."""
    if isinstance(given, dict):
        return given.get("start"), given.get("end"), given.get("type")
    return (*given[:2], given[3]) if isinstance(given, list | tuple) and len(given) == 4 else given


Span = Annotated[tuple[int, int, str], BeforeValidator(_span)]


class Answer(BaseModel):
    doc_id: Id
    entity: list[Any]


class Biography(BaseModel):
    doc_id: Id
    text: list[str] = Field(min_length=1)
    entity: list[Span]

    @model_validator(mode="after")
    def _has_spans_inside(self) -> "Biography":
        if not all(0 <= start < end <= len(self.text) for start, end, _ in self.entity):
            raise ValueError("a span lies outside the text")
        return self


class Biographies(Task):
    name, title, metric, unit = "profiling", "Scholar profiling", "micro_f1", "document"
    inputs = pa.schema([("doc_id", TEXT), ("tokens", TEXTS)])
    answers = pa.schema([("spans", pa.list_(pa.struct([("start", INT), ("end", INT), ("type", TEXT)])))])
    prediction = list[Span]
    files = "Scholar-XL's {train,dev,test}.json"

    def read(self, files: Files) -> Data | None:
        parts = files.parts(r"(?:en_bio_)?{}\.jsonl?")
        if not parts or '"entity"' not in next(objects(next(iter(parts.values()))), (0, ""))[1]:
            return None
        splits = {
            split: [
                {"doc_id": one.doc_id, "tokens": one.text, "spans": sorted(set(one.entity))}
                for one in files.records(file, Biography)
            ]
            for split, file in parts.items()
        }
        return Data(
            splits, card={"types": sorted({s[2] for rows in splits.values() for r in rows for s in r["spans"]})}
        )

    def export(self, exam: Set, parts: Parts) -> Written:
        for split, rows in parts.items():
            yield f"{split.replace('valid', 'dev')}.json", self.submission(rows, [spans_of(row) for row in rows])

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        return ((one.doc_id, one.entity) for _, one in numbered_records(file, Answer))

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_json_lines(
            {
                "doc_id": row["doc_id"],
                "text": row["tokens"],
                "entity": [[a, b, row["tokens"][a:b], kind] for a, b, kind in spans],
            }
            for row, spans in zip(rows, predictions, strict=True)
        )

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        for start, end, kind in prediction:
            if not 0 <= start < end <= len(row["tokens"]):
                yield "span outside its text", f"{start}-{end} of {row['doc_id']}"
            if kind not in exam.card["types"]:
                yield "unknown type", kind
        if len(set(prediction)) < len(prediction):
            yield "repeated span", f"in {row['doc_id']}"

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """The code pools all spans, and the paper takes the mean over attributes."""
        true, found = [set(spans_of(row)) for row in rows], list(map(set, predictions))
        sides = [a & b for a, b in zip(true, found, strict=True)], found, true
        right, given, due = ([len(spans) for spans in side] for side in sides)
        typed = ([(unit, span[2]) for unit, spans in enumerate(side) for span in spans] for side in sides)
        return pooled(right, given, due, "micro_") | {"macro_f1": macro_f1(len(rows), *typed)}


def spans_of(row: Row) -> list[tuple[int, int, str]]:
    return [(span["start"], span["end"], span["type"]) for span in row["spans"]]
