"""Scholar profiling from long text: mark the spans of a biography that give each of a scholar's attributes.

A span is `(start, end, type)`. Positions count tokens, and `end` is excluded.
"""

from typing import Annotated, Any

import pyarrow as pa
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from oag.benchmarks.files import InputFiles, as_json_lines, first_record_has
from oag.benchmarks.reading import Id, Row, read_json_records
from oag.benchmarks.sets import BenchmarkSet, Splits, all_rows
from oag.benchmarks.task import TEXTS, Metrics, Problems, Submission, Task, TaskData, TextFiles
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import macro_f1, micro_f1_scores


def _normalize_span(span: object) -> object:
    """Convert a span given as a dictionary or as `[start, end, tokens, type]` to `(start, end, type)`.

    Any other value is returned unchanged.
    """
    if isinstance(span, dict):
        return span.get("start"), span.get("end"), span.get("type")
    return (*span[:2], span[3]) if isinstance(span, list | tuple) and len(span) == 4 else span


Span = Annotated[tuple[int, int, str], BeforeValidator(_normalize_span)]


class SubmittedSpans(BaseModel):
    """A line of a submission. Its spans are checked later, so that the error can list every bad document."""

    doc_id: Id
    entity: list[Any]


class Biography(BaseModel):
    """A line of Scholar-XL: the tokens of a biography and their true spans."""

    doc_id: Id
    text: list[str] = Field(min_length=1)
    entity: list[Span]

    @model_validator(mode="after")
    def _check_spans(self) -> "Biography":
        if not all(0 <= start < end <= len(self.text) for start, end, _ in self.entity):
            raise ValueError("a span lies outside the text")
        return self

    def as_row(self) -> Row:
        """Return the biography with the task's column names, and without repeated spans."""
        return {"doc_id": self.doc_id, "tokens": self.text, "spans": sorted(set(self.entity))}


class BiographyProfiling(Task):
    """Find the typed spans of a tokenised biography. Spans may nest."""

    name, family, metric, row_noun = "profiling", "Scholar profiling", "micro_f1", "document"
    inputs = pa.schema({"doc_id": TEXT, "tokens": TEXTS})
    answers = pa.schema({"spans": pa.list_(pa.struct({"start": INT, "end": INT, "type": TEXT}))})
    prediction_type = list[Span]
    expected_files = "Scholar-XL's {train,dev,test}.json"

    def read_official(self, files: InputFiles) -> TaskData | None:
        paths = files.find_splits(r"(?:en_bio_)?{}\.jsonl?")
        if not paths or not first_record_has(next(iter(paths.values())), "entity"):
            return None
        splits = {split: [bio.as_row() for bio in files.read_records(file, Biography)] for split, file in paths.items()}
        types = {span_type for row in all_rows(splits) for _, _, span_type in row["spans"]}
        return TaskData(splits, metadata={"types": sorted(types)})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            yield f"{split.replace('valid', 'dev')}.json", self.format_submission(rows, list(map(true_spans, rows)))

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        return ((entry.doc_id, entry.entity) for _, entry in read_json_records(file, SubmittedSpans))

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        def record(row: Row, spans: list[Span]) -> Row:
            """Return a biography and its (start, end, type) spans as a JSON record in Scholar-XL's format."""
            entities = [[start, end, row["tokens"][start:end], span_type] for start, end, span_type in spans]
            return {"doc_id": row["doc_id"], "text": row["tokens"], "entity": entities}

        return as_json_lines(record(row, spans) for row, spans in zip(rows, predictions, strict=True))

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        for start, end, span_type in prediction:
            if not 0 <= start < end <= len(row["tokens"]):
                yield "span outside its text", f"{start}-{end} of {row['doc_id']}"
            if span_type not in benchmark.manifest["types"]:
                yield "unknown type", span_type
        if len(set(prediction)) < len(prediction):
            yield "repeated span", f"in {row['doc_id']}"

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the precision, recall and F1 of the predicted spans, which must match exactly.

        The official code pools all spans (`micro_f1`), and the OAG-Bench paper averages types (`macro_f1`).
        """
        true, predicted = [set(true_spans(row)) for row in rows], list(map(set, predictions))
        span_sets = [a & b for a, b in zip(true, predicted, strict=True)], predicted, true
        n_correct, n_predicted, n_true = (list(map(len, documents)) for documents in span_sets)
        types = ([(i, span[2]) for i, spans in enumerate(documents) for span in spans] for documents in span_sets)
        return micro_f1_scores(n_correct, n_predicted, n_true, "micro_") | {"macro_f1": macro_f1(len(rows), *types)}


def true_spans(row: Row) -> list[Span]:
    """Return the labelled attributes of a biography as (start token, end token, type)."""
    return [(span["start"], span["end"], span["type"]) for span in row["spans"]]
