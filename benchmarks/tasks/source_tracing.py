"""Paper source tracing: which of a paper's references inspired it? Here a *source* is such a reference."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from pydantic import BaseModel, Field
from rapidfuzz import fuzz

from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.errors import Unsupported
from oag.benchmarks.builder.logs import LogFormat
from oag.benchmarks.files import InputFiles, RejectCounter, as_json, uncompressed_name
from oag.benchmarks.reading import Flag, Id, Number, Row, read_json
from oag.benchmarks.sampling import hashed_id, seeded_hash
from oag.benchmarks.sets import BLIND, SPLITS, UNSPLIT, BenchmarkSet, Splits
from oag.benchmarks.task import TEXTS, Metrics, Problems, Task, TaskData, TextFiles
from oag.benchmarks.tasks.common.tei import Bibliography, format_tei, parse_bibliography
from oag.errors import InputError
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.normalize import cleaning
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location, locate
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import average_precision, mean

MIN_TITLE_SIMILARITY = 80
LABELS = LogFormat({"paper": "paper_id", "source": "reference ref_source"}, paper_columns=("paper", "source"))
# One row for each labelled paper and source. `source` is the source's title if it is in the graph, or else as given.
_LABELLED = """
    SELECT paper, work, w.title, p.doi, w.split, coalesce(s.title, source) AS source
    FROM @labels JOIN @works w ON w.work = paper_work JOIN @papers p ON p.paper_id = w.work
    LEFT JOIN (SELECT work AS source_work, title FROM @works) s USING (source_work)
    SEMI JOIN (SELECT DISTINCT paper_work FROM @labels ORDER BY 1 LIMIT @rows) USING (paper_work)"""


class TitledRecord(BaseModel):
    """A paper or a reference in the official files."""

    title: str | None = None


class TracedPaper(TitledRecord):
    """A paper in the official list. `refs_trace` has the references that inspired it, unless answers are withheld."""

    id: Id = Field(alias="_id")
    refs_trace: list[TitledRecord] | None = None


class ExtractedBibliography(BaseModel):
    """A paper's labelled reference titles, which are used if it has no TEI file."""

    id: Id = Field(alias="_id")
    reference_titles: list[str | None]
    labels: list[Flag]


class LabelledContext(BaseModel):
    """The text around one paper's citation of one reference, and whether that reference inspired the paper."""

    paper: Id
    label: Flag
    context: str


class SourceTracing(Task):
    """The task of scoring each of a paper's references by whether it inspired the paper, which makes it a *source*."""

    name, family, metric, row_noun = "source-tracing", "Source tracing", "map", "paper"
    _REFERENCES = pa.list_(pa.struct({"title": TEXT, "contexts": TEXTS}))
    inputs = pa.schema({"paper_id": TEXT, "title": TEXT, "references": _REFERENCES})
    answers = pa.schema({"sources": pa.list_(INT)})
    prediction_type = list[Number]
    expected_files = "paper_source_trace_train_ans.json with paper-xml/ or train_bibliographies.jsonl"

    def read_official(self, files: InputFiles) -> TaskData | None:
        paths = files.find_splits(r"paper_source_trace_{}_wo_ans\.json")
        paths |= files.find_splits(r"paper_source_trace_{}_ans\.json")
        if not paths:
            return _read_contexts(files, file) if (file := files.find(r".*_contexts_sample\.jsonl")) else None
        full_texts = dict(_read_bibliographies(files, files.find_all(r".*\.xml", is_companion=True)))
        file = files.find_companion(r".*_bibliographies\.jsonl")
        extracted = {entry.id: entry for entry in files.read_records(file, ExtractedBibliography)} if file else {}
        splits = defaultdict(list)
        for split, file in paths.items():
            example_file = files.find_companion(rf"submission_example_{split}\.json")
            example = read_json(example_file, dict[str, list[Any]]) if example_file else {}
            for paper in files.read_records(file, TracedPaper):
                if paper.id in full_texts:
                    references = full_texts[paper.id].references
                    sources = find_sources(references, (source.title for source in paper.refs_trace or ()))
                elif entry := extracted.get(paper.id):
                    titles = map(cleaning.clean_text, entry.reference_titles)
                    references = [{"title": title, "contexts": []} for title in titles]
                    sources = [i for i, label in enumerate(entry.labels[: len(references)]) if label]
                else:
                    files.count("papers without a full text")
                    continue
                count = len(example.get(paper.id, references))  # The contest expects as many scores as its example has.
                references = [*references, *[{"title": None, "contexts": []}] * count][:count]
                row = {"paper_id": paper.id, "title": paper.title, "references": references}
                row["sources"] = [i for i in sources if i < count]
                splits[BLIND + split if paper.refs_trace is None else split].append(row)
        return TaskData(splits)

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            for row in rows:
                yield f"paper-xml/{quote(row['paper_id'], safe='')}.xml", format_tei(row["title"], row["references"])
            name = f"paper_source_trace_{split}_{'ans' if 'sources' in rows[0] else 'wo_ans'}.json"
            yield name, as_json(list(map(_as_official_record, rows)))
            zeros = [[0] * len(row["references"]) for row in rows]
            yield f"submission_example_{split}.json", self.format_submission(rows, zeros)

    def build(self, context: BuildContext) -> TaskData:
        """Join the user's list of the references that inspired each paper to the bibliographies in TEI files.

        A file is matched to a paper by its name, its DOI or its title.
        """
        label_file = context.require_path("sources", "pairs of a paper and its source")
        if not (folder := locate(context.require_path("tei", "a folder of TEI"))).is_dir():
            raise InputError(f"benchmarks.tei: {folder} is not a folder")
        context.load_log("labels", label_file, LABELS, optional=["source"])
        labels_of, work_of = defaultdict(list), dict[str | None, Any]()
        for label in context.rows(_LABELLED):
            labels_of[label["work"]].append(label)
            work_of |= dict.fromkeys(filter(None, (label["paper"], label["doi"], fold(label["title"]))), label["work"])
        splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
        tei_files = sorted((file for file in folder.rglob("*") if uncompressed_name(file).endswith(".xml")), key=str)
        for name, tei in _read_bibliographies(context, tei_files):
            work = next((work_of[key] for key in (name, tei.doi, fold(tei.title)) if key in work_of), None)
            if not (labels := labels_of.pop(work, None)):
                continue
            if sources := find_sources(tei.references, (label["source"] for label in labels)):
                row = {"paper_id": hashed_id(context.seed, work), "title": labels[0]["title"]}
                splits[labels[0]["split"]].append(row | {"references": tei.references, "sources": sources})
            else:
                context.count("papers whose sources are not in their bibliography")
        context.count("papers without a full text", len(labels_of))
        if not any(splits.values()):
            raise Unsupported("no labelled paper has a TEI file whose bibliography contains its source")
        return TaskData(splits, "the user's labels, matched to the bibliographies by title")

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        if len(prediction) != len(row["references"]):
            yield "wrong number of scores", f"{row['paper_id']} has {len(prediction)}, not {len(row['references'])}"

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the mean average precision with which the references that inspired each paper are ranked.

        As in the official code, a paper is skipped if none of those is in its bibliography.
        """
        pairs = ((scores, row["sources"]) for row, scores in zip(rows, predictions, strict=True) if row["sources"])
        precisions = [average_precision(s, [i in sources for i in range(len(s))]) for s, sources in pairs]
        return {"map": mean(precisions)}


def find_sources(references: list[Row], source_titles: Iterable[str | None]) -> list[int]:
    """Return the indices of the references whose titles nearly match one of `source_titles`.

    As in the official code, the similarity is rounded before it is compared with the threshold.
    """
    wanted = [title.lower() for title in source_titles if title]
    titles = ((i, reference["title"].lower()) for i, reference in enumerate(references) if reference["title"])
    return [i for i, title in titles if any(round(fuzz.ratio(title, w)) >= MIN_TITLE_SIMILARITY for w in wanted)]


def _read_bibliographies(counter: RejectCounter, paths: list[Location]) -> Iterator[tuple[str, Bibliography]]:
    """Yield each TEI file's name, without its suffixes, and its bibliography."""

    def read_file(file: Location) -> tuple[str, Bibliography]:
        """Parse one TEI file, and return its name without suffixes and its bibliography."""
        name = unquote(re.sub(r"(?i)(\.grobid)?(\.tei)?\.xml(\.gz)?$", "", file.name))
        with report_unreadable(file), DumpFile(file, file.name).open() as content:
            return name, parse_bibliography(content.read())

    return counter.parse_each(paths[0].parent, ((file.name, file) for file in paths), read_file) if paths else iter(())


def _as_official_record(row: Row) -> Row:
    """Return a row as a paper of the official JSON list. `refs_trace` has the references that inspired it, if known."""
    record = {"_id": row["paper_id"], "title": row["title"]}
    if "sources" in row:
        titles = [reference["title"] for reference in row["references"]]
        record["refs_trace"] = [{"title": titles[i], "referenced_serial_number": i} for i in row["sources"]]
    return record


def _read_contexts(files: InputFiles, file: Location) -> TaskData:
    """Read a sample of citing passages, each labelled with whether its reference inspired the paper, as its own set.

    They are not added to a full set, because the mere presence of a passage would then reveal a label.
    """

    def make_row(paper: str, entries: list[LabelledContext]) -> Row:
        """Return a paper's row, with one untitled reference for each labelled passage that cites something."""
        texts = (cleaning.clean_text(re.sub(r"<[^<>]*>", " ", entry.context)) for entry in entries)
        references = [{"contexts": [text] if text else []} for text in texts]
        return {"paper_id": paper, "references": references, "sources": [i for i, e in enumerate(entries) if e.label]}

    by_paper, entries = defaultdict(list), files.read_records(file, LabelledContext)
    for entry in sorted(entries, key=lambda entry: seeded_hash(files.seed, entry.paper, entry.context)):
        by_paper[entry.paper].append(entry)
    rows = [make_row(*item) for item in by_paper.items()]
    return TaskData({UNSPLIT: rows}, "official, but the other references are sampled, so scores are too high")
