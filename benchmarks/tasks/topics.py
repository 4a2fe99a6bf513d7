"""Paper topics: classify a paper from its text and its citations. As in OAG-Bench, its topic is its hidden venue."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.errors import Unsupported
from oag.benchmarks.files import InputFiles, as_json_lines
from oag.benchmarks.reading import Row, errors_at, read_table_rows, split_ids
from oag.benchmarks.sets import UNSPLIT, BenchmarkSet, Splits, all_rows
from oag.benchmarks.task import Metrics, Problems, Submission, Task, TaskData, TextFiles
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, LONG, TEXT
from oag.metrics import macro_f1, mean

# This replaces the shared step `work_venues` when the sources' own records are no longer available.
_LINKED_VENUES = """
    SELECT work, name AS venue FROM @works w JOIN @venues v USING (venue_id)
    WHERE NOT 'repository' <=> v.kind AND NOT 'preprint' <=> w.kind"""
# A sample of the works of the largest venues that have a training paper.
_EXAMPLES = f"""
    WITH eligible AS (SELECT * FROM @work_venues JOIN @works USING (work) WHERE NOT is_repeat), largest AS (
        SELECT venue
        FROM (SELECT venue, count(*) AS papers, count_if(split = 'train') AS in_train FROM eligible GROUP BY 1)
        WHERE papers >= @min_papers AND in_train > 0 ORDER BY papers DESC, 1 LIMIT @topics
    )
    SELECT work AS paper_id, title, abstract, year, split, venue AS topic FROM eligible SEMI JOIN largest USING (venue)
    ORDER BY {sql.random_key("work")} LIMIT @rows_x10"""
_CITATIONS = """
    SELECT citing AS citing_id, cited AS cited_id
    FROM @cites SEMI JOIN @examples ON citing = paper_id SEMI JOIN @examples ON cited = paper_id"""


def _collapse_spaces(text: object) -> str:
    return " ".join(str(text).split())


class PaperTopics(Task):
    """Predict one topic for each paper. The manifest lists the `topics`, which are compared without case."""

    name, family, metric, row_noun = "paper-topics", "Entity tagging", "accuracy", "paper"
    inputs = pa.schema({"paper_id": LONG, "title": TEXT, "abstract": TEXT, "year": INT})
    answers = pa.schema({"topic": TEXT})
    tables = {"citations": pa.schema({"citing_id": LONG, "cited_id": LONG})}
    prediction_type = Annotated[str | None, BeforeValidator(lambda t: None if t is None else _collapse_spaces(t))]
    expected_files = "docs.txt, adjedges.txt, and labels.txt or {train,valid,test}_labels.txt"

    def read_official(self, files: InputFiles) -> TaskData | None:
        if not (paths := files.find_splits(r"{}_labels\.txt") or files.find_for_split(UNSPLIT, r"labels\.txt")):
            return None
        texts, splits = _read_by_paper(files, files.require("docs.txt")), {}
        for split, file in paths.items():
            labels = _read_by_paper(files, file)
            usable = [paper for paper, topic in labels.items() if topic and paper in texts]
            splits[split] = [{"paper_id": paper, "title": texts[paper], "topic": labels[paper]} for paper in usable]
            files.count("labels that are empty or of no document", len(labels) - len(usable))
        ids = Counter(str(row["paper_id"]) for row in all_rows(splits))
        if repeated := [paper for paper, count in ids.items() if count > 1]:
            raise InputError(f"{files.folder}: {len(repeated):,} papers are in two splits, such as {repeated[0]}")
        adjacency = files.parse_lines(files.require("adjedges.txt"), _parse_line)
        links = [(citing, cited) for citing, text in adjacency for cited in split_ids(text)]
        edges = [{"citing_id": a, "cited_id": int(b)} for a, b in links if str(a) in ids and b in ids]
        files.count("links to papers outside the set", len(links) - len(edges))
        topics = Counter(row["topic"] for row in all_rows(splits))
        return TaskData(splits, tables={"citations": edges}, metadata={"topics": dict(sorted(topics.items()))})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        def format_lines(entries: Iterable[Iterable[object]]) -> str:
            """Return a line of space-separated values for each sequence."""
            return "".join(" ".join(map(str, entry)).strip() + "\n" for entry in entries)

        papers = all_rows(splits)
        references: dict[int, list[int]] = {paper["paper_id"]: [] for paper in papers}
        for edge in benchmark.table("citations"):
            if edge["citing_id"] in references:  # A split that `import --split` replaced leaves its citations behind.
                references[edge["citing_id"]].append(edge["cited_id"])
        yield "docs.txt", format_lines((p["paper_id"], p["title"] or "", p["abstract"] or "") for p in papers)
        yield "adjedges.txt", format_lines((paper, *cited) for paper, cited in references.items())
        for split, rows in splits.items():
            yield f"{split}_labels.txt", "".join(f"{row['paper_id']} {row['topic']}\n" for row in rows)

    def build(self, context: BuildContext) -> TaskData:
        context.variables |= {"min_papers": context.settings.min_papers, "topics": context.settings.topics}
        labels = "derived: a paper's topic is its venue, according to the source that gives the most papers a venue"
        if context.views.records is None:
            context.step("work_venues", _LINKED_VENUES)
            labels = "derived: a paper's topic is its venue in the graph, because the parsed dumps were removed"
        context.step("examples", _EXAMPLES)
        splits = context.splits("SELECT * FROM @examples")
        topics = Counter(topic for rows in splits.values() for topic in rows["topic"].to_pylist())
        if len(topics) < 2:
            raise Unsupported(f"it needs two venues with {context.settings.min_papers} papers each")
        largest_first = dict(sorted(topics.items(), key=lambda item: (-item[1], item[0])))
        return TaskData(splits, labels, {"citations": context.table(_CITATIONS)}, {"topics": largest_first})

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Read a table of `paper_id` and `topic`. Unlike in other tasks, a paper may be left out, and is then wrong."""
        entries = {}  # Keyed by paper and topic, so that an exact repeat is harmless and a contradiction is reported.
        for line, row in read_table_rows(file, {"paper_id": "", "topic": ""}):
            with errors_at(file, line):
                paper = _parse_paper_id(row["paper_id"])
            if row["topic"] is not None:
                entries[paper, _collapse_spaces(row["topic"]).lower()] = row["topic"]
        if not entries:
            raise InputError(f"{file} contains no predictions")
        unanswered = {row["paper_id"] for row in rows} - {paper for paper, _ in entries}
        return [(paper, topic) for (paper, _), topic in entries.items()] + [(paper, None) for paper in unanswered]

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_json_lines({"paper_id": r["paper_id"], "topic": t} for r, t in zip(rows, predictions, strict=True))

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        is_known = prediction is None or prediction.lower() in map(str.lower, benchmark.manifest["topics"])
        return [] if is_known else [("not one of the set's topics", prediction)]

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the accuracy and macro F1 of the predicted topics, ignoring case.

        A missing answer counts as a wrong guess of every topic, so that it never scores better than a guess.
        """
        true = [(i, row["topic"].lower()) for i, row in enumerate(rows)]
        predicted = [(i, topic.lower()) for i, topic in enumerate(predictions) if topic is not None]
        correct, topics = set(true) & set(predicted), {topic for _, topic in true}
        predicted += [(i, topic) for i, prediction in enumerate(predictions) if prediction is None for topic in topics]
        accuracy = mean([label in correct for label in true])
        return {"accuracy": accuracy, "macro_f1": macro_f1(len(rows), [*correct], predicted, true)}


def _parse_paper_id(value: object) -> int:
    if not (match := re.fullmatch(r"(\d{1,18})(?:\.0+)?", str(value).strip())):
        raise ValueError(f"{value!r} is not a paper_id")
    return int(match[1])


def _parse_line(line: str) -> tuple[int, str]:
    """Split a line of an official file into its paper id and the rest."""
    paper, rest = [*line.split(maxsplit=1), ""][:2]
    return _parse_paper_id(paper), _collapse_spaces(rest)


def _read_by_paper(files: InputFiles, file: Location) -> dict[int, str]:
    """Return the text that a file gives for each paper. It is an error if a paper has two different texts."""
    texts: dict[int, str] = {}
    for paper, text in files.parse_lines(file, _parse_line):
        if texts.setdefault(paper, text) != text:
            raise InputError(f"{file}: the paper {paper} is given twice, and differs")
    return texts
