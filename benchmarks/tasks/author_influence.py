"""Author influence: how many citations will an author have some years after the cut-off year?

An author's *history* is their totals and their yearly counts of papers and citations, up to the cut-off.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles, RejectCounter, as_json_lines
from oag.benchmarks.reading import Id, Number, Row, is_json, read_lines, read_table_rows, split_cells, validate_as
from oag.benchmarks.sets import BLIND, UNSPLIT, BenchmarkSet, Splits, all_rows
from oag.benchmarks.task import SPLIT_SHARES, Metrics, Submission, Task, TaskData, TextFiles
from oag.benchmarks.tasks.common import forecasts
from oag.benchmarks.tasks.common.papers import read_tagged_papers
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Metric, mean

HISTORY_YEARS, MIN_PAPERS = 20, 3
# Turns a map from year to count into a list of the last `HISTORY_YEARS` counts.
_YEARLY = f"transform(sequence(@cutoff - {HISTORY_YEARS - 1}, @cutoff), y -> coalesce(try_element_at({{}}, y), 0))"
# `events` has a row for each paper, and for each citation up to `@end`. Every such citation counts as `eventual`, and
# also as `known` if both papers date from the cut-off or earlier.
_HISTORIES = f"""
    WITH sampled AS (
        SELECT person FROM @person_works WHERE year <= @cutoff GROUP BY 1 HAVING count(*) >= {MIN_PAPERS}
        ORDER BY {sql.random_key("person")} LIMIT @rows
    ), authored AS (SELECT person, work, year FROM @person_works SEMI JOIN sampled USING (person)), cited AS (
        SELECT person, work, c.year, greatest(authored.year, c.year) <= @cutoff AS is_known
        FROM authored JOIN @cites c ON cited = work WHERE c.year <= @end
    ), events AS (
        SELECT person, year, 1 AS paper, 0 AS known, 0 AS eventual FROM authored WHERE year <= @cutoff
        UNION ALL SELECT person, year, 0, int(is_known), 1 FROM cited
    ), yearly AS (
        SELECT person, year, sum(paper) AS paper, sum(known) AS known, sum(eventual) AS eventual
        FROM events GROUP BY 1, 2
    ), totals AS (
        SELECT person, sum(paper) AS papers, sum(known) AS citations, sum(eventual) AS future_citations,
            map_from_entries(collect_list(struct(year, paper))) AS written,
            map_from_entries(collect_list(struct(year, known))) AS received
        FROM yearly GROUP BY 1
    ), h_indices AS (
        SELECT person, count_if(times >= rank) AS h_index FROM (
            SELECT person, count(*) AS times, row_number() OVER (PARTITION BY person ORDER BY count(*) DESC) AS rank
            FROM cited WHERE is_known GROUP BY person, work
        ) GROUP BY 1
    )
    SELECT {sql.opaque_id("person")} AS author_id, citations, papers, future_citations, coalesce(h_index, 0) AS h_index,
        {_YEARLY.format("received")} AS citations_by_year, {_YEARLY.format("written")} AS papers_by_year,
        aggregate(slice(citations_by_year, -5, 5), 0L, (a, b) -> a + b) AS recent
    FROM totals LEFT JOIN h_indices USING (person)"""


class Crawl(BaseModel):
    """A row of `snapshots.tsv`: a scholar's Google Scholar totals, as crawled in one year."""

    scholar: Id
    year: int
    citations: Number
    citations_last5y: Number | None = None
    h_index: int | None = None


class CitationTarget(BaseModel):
    """A record of the 2022 release. `Different` is the number of citations to predict."""

    id: Id
    Different: Number


class History(BaseModel):
    """An author's citation and paper counts up to the cut-off year: a line of an exported `histories.jsonl`."""

    author_id: Id
    citations: Number
    recent: Number | None
    papers: int | None
    h_index: int | None
    citations_by_year: list[Number | None]
    papers_by_year: list[Number | None]


class AuthorInfluence(Task):
    """The task of predicting an author's future total of citations from their past papers and citations."""

    name, family, metric, row_noun = "author-influence", forecasts.FAMILY, "rmse", "author"
    inputs = pa.schema(
        {"author_id": TEXT, "citations": pa.float64(), "recent": pa.float64(), "papers": INT, "h_index": INT}
        | dict.fromkeys(("citations_by_year", "papers_by_year"), pa.list_(pa.float64()))
    )
    """`recent` counts the last five years' citations. The lists end with the cut-off year. Unknown values are null."""
    answers = pa.schema({"future_citations": pa.float64()})
    prediction_type = Number
    expected_files = "citation_{train,test,result}.txt with paper.txt, gs_citation_2022_result.json, or snapshots.tsv"
    options = ("cutoff", "end")

    def read_official(self, files: InputFiles) -> TaskData | None:
        if file := files.find(r"snapshots\.tsv"):
            return _read_crawls(files, file)
        if file := files.find(r"gs_citation_2022_result\.json"):
            return _read_2022_release(files, file)
        paths = files.find_splits(r"citation_{}\.txt")
        return self._read_contest(files, paths) if paths else None

    def _read_contest(self, files: InputFiles, paths: dict[str, Location]) -> TaskData:
        """Read the contest's authors into splits, each with their past counts and their future total of citations.

        A line has an author's id, name and total. The test authors' totals are in `citation_result.txt`.
        """
        authors = {split: [split_cells(line) for _, line in read_lines(file)] for split, file in paths.items()}
        every_author = [cells for split in authors for cells in authors[split]]
        totals = dict(self.read_submission(file, [])) if (file := files.find_companion(r"citation_result\.txt")) else {}
        if file and totals.keys().isdisjoint(cells[0] for cells in every_author):
            raise InputError(f"none of the ids in {file} is among the authors: do the files belong together?")
        if file := files.find_companion(r"histories\.jsonl"):
            histories = {history.author_id: history.model_dump() for history in files.read_records(file, History)}
        else:
            read_graph = partial(_read_papers_by_name, file=files.require("paper.txt"))
            histories = _compute_histories({cells[1] for cells in every_author if cells[1:]}, read_graph, files, 2011)

        def parse_author(cells: list[str]) -> Row:
            """Turn the cells (id, name, total) into a row of the author's past counts and the total to predict."""
            author_id, name, total = validate_as([*cells, totals.get(cells[0])][:3], tuple[Id, Id, Number | None])
            if name not in histories:
                raise ValueError(f"{name} has no history")
            return histories[name] | {"author_id": author_id, "future_citations": total}

        splits = {}
        for split, file in paths.items():
            rows = list(files.parse_each(file, enumerate(authors[split], 1), parse_author))
            labelled = [row for row in rows if row["future_citations"] is not None]
            files.count("authors without a result", len(rows) - len(labelled) if labelled else 0)
            splits[split if labelled else BLIND + split] = labelled or rows
        return TaskData(splits)

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        """Yield the set as the contest's files, each as (file name, text).

        A set has each author's yearly counts and not the papers behind them, so `histories.jsonl` replaces `paper.txt`.
        """
        histories = ({column: row[column] for column in self.inputs.names} for row in all_rows(splits))
        yield "histories.jsonl", as_json_lines(histories)
        for split, rows in splits.items():
            is_labelled = "future_citations" in rows[0]
            columns = ["author_id", "author_id"]  # The id serves as the name too.
            if is_labelled and split != "test":
                columns.append("future_citations")
            yield f"citation_{split}.txt", "".join("\t".join(str(row[c]) for c in columns) + "\n" for row in rows)
            if is_labelled and split == "test":
                yield "citation_result.txt", self.format_submission(rows, [row["future_citations"] for row in rows])

    def build(self, context: BuildContext) -> TaskData:
        """Sample authors from the snapshot, with their counts up to the cut-off year and their later citations.

        The rows contain no paper's text, so they are split at random and not by held-out papers.
        """
        cutoff, end = forecasts.set_forecast_years(context)
        context.step("histories", _HISTORIES)
        context.require_rows("histories", f"no author with a source's id has {MIN_PAPERS} papers by {cutoff}")
        splits = self.split_rows(context.rows("SELECT * FROM @histories"), SPLIT_SHARES, context.seed)
        labels = f"derived: the citations in this graph up to {end}, for each author id of a source"
        return TaskData(splits, labels, metadata={"cutoff": cutoff})

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Read lines of an id, a tab and a number, as in `citation_result.txt`, or a table with a header."""
        is_text = file.suffix.lower() != ".parquet" and not is_json(file)
        cells = [split_cells(line) for _, line in read_lines(file)] if is_text else []
        if cells and len(cells[0]) == 2 and not cells[0][1].replace("_", "").isalpha():  # There is no header.
            return [(key, rest[0] if len(rest) == 1 else None) for key, *rest in cells]
        headings = {"author_id": "id author", "prediction": "pred predicted ~citations ~future_citations"}
        return [(str(row["author_id"]), row["prediction"]) for _, row in read_table_rows(file, headings)]

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return "".join(f"{row['author_id']}\t{total!r}\n" for row, total in zip(rows, predictions, strict=True))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        squared_error = mean(np.subtract(predictions, [row["future_citations"] for row in rows]) ** 2)
        return {"rmse": Metric(len(rows), lambda counts: math.sqrt(squared_error.compute(counts)))}


def _year_option(files: InputFiles, option: str, default: int) -> int:
    """Return the year that the user gave with `--set`, or the default."""
    if not (text := files.options.get(option, str(default))).isdecimal():
        raise InputError(f"the option {option} must be a year, not {text!r}")
    return int(text)


def _yearly_series(counts: Mapping[int, Any], cutoff: int) -> list[Any]:
    """Return the counts of the `HISTORY_YEARS` years that end with the cut-off, the oldest first."""
    return [counts[year] for year in range(cutoff - HISTORY_YEARS + 1, cutoff + 1)]


def _read_papers_by_name(counter: RejectCounter, file: Location) -> Iterator[Row]:
    """Yield the papers of a tagged text file, with the authors' names as their `author_ids`."""
    for paper in read_tagged_papers(counter, file):
        yield paper | {"author_ids": [author["name"] for author in paper["authors"]]}


def _compute_histories(
    people: set[str], read_graph: Callable[[RejectCounter], Iterable[Row]], files: InputFiles, default_cutoff: int
) -> dict[str, Row]:
    """Return each person's citations, papers and h-index up to the cut-off year, with their yearly counts.

    The graph is too large for memory, so `read_graph` streams it twice.
    """
    cutoff, authors_of = _year_option(files, "cutoff", default_cutoff), {}
    written, received, cited_papers = ({person: Counter[Any]() for person in people} for _ in range(3))
    for paper in read_graph(files):
        if (authors := people.intersection(paper["author_ids"])) and (paper["year"] or 0) <= cutoff:
            authors_of[paper["paper_id"]] = authors
            for person in authors:
                written[person][paper["year"]] += 1
    paperless = sum(not years for years in written.values())
    files.count("authors who have no paper by the cut-off", paperless)
    if 2 * paperless > len(people):
        raise InputError(f"{files.folder}: most authors have no paper by {cutoff}: are they named as in the bylines?")
    for paper in read_graph(RejectCounter()):  # The first pass has already counted the rejects.
        if not paper["year"] or paper["year"] > cutoff:
            continue
        for cited in set(paper["references"]) & authors_of.keys():
            for person in authors_of[cited]:
                received[person][paper["year"]] += 1
                cited_papers[person][cited] += 1
    return {
        person: {
            "citations": received[person].total(),
            "recent": sum(_yearly_series(received[person], cutoff)[-5:]),
            "papers": written[person].total(),
            "h_index": sum(count >= rank for rank, (_, count) in enumerate(cited_papers[person].most_common(), 1)),
            "citations_by_year": _yearly_series(received[person], cutoff),
            "papers_by_year": _yearly_series(written[person], cutoff),
        }
        for person in people
    }


def _read_2022_release(files: InputFiles, file: Location) -> TaskData:
    """Read the 2022 release of authors' citation targets, and split it 60/20/20 with the official code's shuffle."""
    targets = list(files.read_records(file, CitationTarget))
    np.random.RandomState(2022).shuffle(targets)
    read_graph = partial(forecasts.read_citation_graph, file=files.require("dblp_papers_before_2017.json"))
    histories = _compute_histories({target.id for target in targets}, read_graph, files, 2016)
    rows = [histories[t.id] | {"author_id": t.id, "future_citations": t.Different} for t in targets]
    train_end, valid_end = int(len(rows) * 0.6), int(len(rows) * 0.8)
    return TaskData({"train": rows[:train_end], "valid": rows[train_end:valid_end], "test": rows[valid_end:]})


def _read_crawls(files: InputFiles, file: Location) -> TaskData:
    """Derive each scholar's past and future citations from yearly crawls of their Google Scholar totals.

    A year's citations are the difference between two successive totals.
    """
    cutoff, end = _year_option(files, "cutoff", 2016), _year_option(files, "end", 2022)
    headings = dict.fromkeys(("scholar", "year", "citations", "citations_last5y?", "h_index?"), "")
    by_scholar: dict[str, dict[int, Crawl]] = defaultdict(dict)
    for crawl in files.read_rows(file, Crawl, headings):
        by_scholar[crawl.scholar][crawl.year] = crawl
    rows = []
    for scholar, crawls in by_scholar.items():
        if cutoff in crawls and end in crawls:
            last = crawls[cutoff]
            gains = {year: crawls[year].citations - crawls[year - 1].citations for year in crawls if year - 1 in crawls}
            row = {"author_id": scholar, "citations": last.citations, "recent": last.citations_last5y}
            row |= {"h_index": last.h_index, "papers_by_year": [None] * HISTORY_YEARS}
            row |= {"citations_by_year": _yearly_series(defaultdict(lambda: None, gains), cutoff)}
            rows.append(row | {"future_citations": crawls[end].citations})
    files.count(f"scholars who lack {cutoff} or {end}", len(by_scholar) - len(rows))
    return TaskData({UNSPLIT: rows}, f"the totals that were crawled in {end}", metadata={"cutoff": cutoff})
