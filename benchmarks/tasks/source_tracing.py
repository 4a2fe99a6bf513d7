"""Paper source tracing: which of a paper's references inspired it?"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import pyarrow as pa
from pydantic import BaseModel, Field
from rapidfuzz import fuzz

from oag.benchmarks.files import Account, Files, as_json, plain_name
from oag.benchmarks.reading import Flag, Id, Number, Row, document
from oag.benchmarks.sets import BLIND, SPLITS, Set, lot
from oag.benchmarks.task import TEXTS, WHOLE, Data, Fault, Parts, Task, Unsupported, Written
from oag.benchmarks.tasks.common.logs import Log
from oag.benchmarks.tasks.common.tei import Bibliography, as_tei, read_tei
from oag.errors import InputError
from oag.etl.io.files import DumpFile, naming
from oag.etl.normalize import values
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location, locate
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Measure, average_precision, mean

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

ALIKE = 80
LABELS = Log({"paper": "paper_id", "source": "reference ref_source"}, links=("paper", "source"))
_LABELLED = """
    SELECT paper, work, w.title, p.doi, w.split, coalesce(s.title, source) AS source
    FROM @labels JOIN @works w ON w.work = paper_work JOIN @papers p ON p.paper_id = w.work
    LEFT JOIN (SELECT work AS source_work, title FROM @works) s USING (source_work)
    SEMI JOIN (SELECT DISTINCT paper_work FROM @labels ORDER BY 1 LIMIT @rows) USING (paper_work)"""


class Source(BaseModel):
    title: str | None = None


class Traced(Source):
    id: Id = Field(alias="_id")
    refs_trace: list[Source] | None = None


class Extracted(BaseModel):
    id: Id = Field(alias="_id")
    reference_titles: list[str | None]
    labels: list[Flag]


class Context(BaseModel):
    paper: Id
    label: Flag
    context: str


def sources_among(references: list[Row], titles: Iterable[str | None]) -> list[int]:
    """The official rule, which rounds the similarity."""
    wanted = [title.lower() for title in titles if title]
    named = ((at, one["title"].lower()) for at, one in enumerate(references) if one["title"])
    return [at for at, title in named if any(round(fuzz.ratio(title, source)) >= ALIKE for source in wanted)]


def _bibliographies(account: Account, sources: list[Location]) -> Iterator[tuple[str, Bibliography]]:
    """Each with its file's name."""

    def read(file: Location) -> tuple[str, Bibliography]:
        with naming(file), DumpFile(file, file.name).open() as content:
            return unquote(re.sub(r"(?i)(\.grobid)?(\.tei)?\.xml(\.gz)?$", "", file.name)), read_tei(content.read())

    return account.each(sources[0].parent, ((file.name, file) for file in sources), read) if sources else iter(())


class SourceTracing(Task):
    name, title, metric, unit = "source-tracing", "Source tracing", "map", "paper"
    inputs = pa.schema(
        [
            ("paper_id", TEXT),
            ("title", TEXT),
            ("references", pa.list_(pa.struct([("title", TEXT), ("contexts", TEXTS)]))),
        ]
    )
    answers = pa.schema([("sources", pa.list_(INT))])
    prediction = list[Number]
    files = "paper_source_trace_train_ans.json with paper-xml/ or train_bibliographies.jsonl"

    def read(self, files: Files) -> Data | None:
        parts = files.parts(r"paper_source_trace_{}_wo_ans\.json") | files.parts(r"paper_source_trace_{}_ans\.json")
        if not parts:
            return _of_contexts(files, file) if (file := files.find(r".*_contexts_sample\.jsonl")) else None
        texts = dict(_bibliographies(files, files.every(r".*\.xml", is_companion=True)))
        file = files.beside(r".*_bibliographies\.jsonl")
        extracted = {one.id: one for one in files.records(file, Extracted)} if file else {}
        splits = defaultdict(list)
        for split, file in parts.items():
            example = files.beside(rf"submission_example_{split}\.json")
            lengths = {key: len(own) for key, own in document(example, dict[str, list[Any]]).items()} if example else {}
            for paper in files.records(file, Traced):
                if paper.id in texts:
                    references = texts[paper.id].references
                    sources = sources_among(references, (one.title for one in paper.refs_trace or ()))
                elif found := extracted.get(paper.id):
                    references = [{"title": values.text(title), "contexts": []} for title in found.reference_titles]
                    sources = [at for at, label in enumerate(found.labels[: len(references)]) if label]
                else:
                    files.count("papers without a full text")
                    continue
                if (length := lengths.get(paper.id)) is not None:
                    references = [*references, *[{"title": None, "contexts": []}] * length][:length]
                row = {"paper_id": paper.id, "title": paper.title, "references": references}
                splits[BLIND * (paper.refs_trace is None) + split].append(
                    row | {"sources": [at for at in sources if at < len(references)]}
                )
        return Data(splits)

    def export(self, exam: Set, parts: Parts) -> Written:
        for split, rows in parts.items():
            listed = [{"_id": row["paper_id"], "title": row["title"]} for row in rows]
            for one, row in zip(listed, rows, strict=True):
                yield f"paper-xml/{quote(row['paper_id'], safe='')}.xml", as_tei(row["title"], row["references"])
                if "sources" in row:
                    one["refs_trace"] = [
                        {"title": row["references"][at]["title"], "referenced_serial_number": at}
                        for at in row["sources"]
                    ]
            yield f"paper_source_trace_{split}_{'wo_' * ('sources' not in rows[0])}ans.json", as_json(listed)
            yield f"submission_example_{split}.json", self.submission(rows, [[0] * len(r["references"]) for r in rows])

    def build(self, shop: "Workshop") -> Data:
        labels, folder = (
            shop.file("sources", "pairs of a paper and its source"),
            locate(shop.file("tei", "a folder of TEI")),
        )
        if not folder.is_dir():
            raise InputError(f"benchmarks.tei: {folder} is not a folder")
        shop.log("labels", labels, LABELS, optional=["source"])
        papers, work_of = defaultdict(list), dict[str | None, int]()
        for label in shop.table(_LABELLED).to_pylist():
            papers[label["work"]].append(label)
            work_of |= dict.fromkeys(filter(None, (label["paper"], label["doi"], fold(label["title"]))), label["work"])
        splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
        sources = sorted((file for file in folder.rglob("*") if plain_name(file).endswith(".xml")), key=str)
        for name, text in _bibliographies(shop, sources):
            work = next((work_of[key] for key in (name, text.doi, fold(text.title)) if key in work_of), None)
            if own := papers.pop(work, None):
                found = sources_among(text.references, (label["source"] for label in own))
                shop.count("papers whose sources are not in their bibliography", not found)
                row = {
                    "paper_id": lot(shop.settings.seed, work).hex()[:16],
                    "title": own[0]["title"],
                    "references": text.references,
                }
                splits[own[0]["split"]] += [row | {"sources": found}] * bool(found)
        shop.count("papers without a full text", len(papers))
        if not any(splits.values()):
            raise Unsupported("no labelled paper has a TEI file whose bibliography holds its source")
        return Data(splits, "the user's labels, matched to the bibliographies by title")

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        if len(prediction) != len(row["references"]):
            yield "wrong number of scores", f"{row['paper_id']} has {len(prediction)}, not {len(row['references'])}"

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """As officially, a paper whose sources are not in its bibliography is skipped."""
        scored = ((scores, row["sources"]) for row, scores in zip(rows, predictions, strict=True) if row["sources"])
        return {
            "map": mean([average_precision(scores, [at in own for at in range(len(scores))]) for scores, own in scored])
        }


def _of_contexts(files: Files, file: Location) -> Data:
    """Contexts for a sample of references. It is a set of its own, since having a context would tell the label."""
    by_paper = defaultdict(list)
    for one in sorted(files.records(file, Context), key=lambda one: lot(files.seed, one.paper, one.context)):
        by_paper[one.paper].append(one)
    rows = [
        {
            "paper_id": paper,
            "references": [
                {"contexts": list(filter(None, [values.text(re.sub(r"<[^<>]*>", " ", one.context))]))} for one in own
            ],
            "sources": [at for at, one in enumerate(own) if one.label],
        }
        for paper, own in by_paper.items()
    ]
    return Data({WHOLE: rows}, "official, but the other references are sampled, so scores are too high")
