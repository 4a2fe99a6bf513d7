"""Academic question answering: find the papers that answer a question.

A question may have a topic. Its answers are then sought only in that topic's *pool* of candidate papers. These
pools are unrelated to the two pools of `builder.sql`.
"""

import ast
import csv
import io
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from oag.benchmarks import reading
from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.logs import PAPER_HEADINGS, LogFormat
from oag.benchmarks.files import InputFiles, as_json, as_json_lines, uncompressed_name
from oag.benchmarks.reading import Id, Number, Row, is_json, read_lines, split_cells, split_ids, validate_as
from oag.benchmarks.sets import BLIND, SPLITS, BenchmarkSet, Splits, all_rows
from oag.benchmarks.task import TEXTS, Metrics, Problems, Submission, Task, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common.papers import PAPERS, make_paper, read_papers_json
from oag.errors import InputError
from oag.etl.normalize import cleaning
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import mean, ndcg_at, relevant_ranks
from oag.progress import info

TOP_K, MAX_POOL_SIZE = 20, 10_000
QUESTIONS = LogFormat({"question": "query", "paper": f"{PAPER_HEADINGS} answer", "topic?": "discipline", "body?": ""})

# A question goes to the earliest split (`train`, then `valid`, then `test`) of any of its answers, and loses its
# answers in later splits. No held-out paper is then an answer in training.
_ANSWERS = f"""
    WITH linked AS (
        SELECT question, coalesce(topic, 'all') AS topic, body, work, venue_id, split,
            array_position(array('train', 'valid', 'test'), split) AS split_rank
        FROM @log JOIN @works ON work = paper_work
    )
    SELECT * FROM (SELECT *, min(split_rank) OVER (PARTITION BY question) AS min_rank FROM linked)
    SEMI JOIN (SELECT DISTINCT question FROM linked ORDER BY {sql.random_key("question")} LIMIT @rows) USING (question)
    WHERE split_rank = min_rank"""
_ROWS = f"""
    SELECT {sql.opaque_id("question", "topic")} AS id, question, max(body) AS body, topic, split,
        {sql.sorted_set(sql.PAPER_ID)} AS papers FROM @answers GROUP BY question, topic, split"""
# The number of answers that `_ANSWERS` drops because they are in a later split than their question.
_LOST_ANSWERS = """
    SELECT count(*) FROM (SELECT question, paper_work AS work FROM @log)
    SEMI JOIN @answers USING (question) ANTI JOIN @answers USING (question, work)"""
# A topic's pool is its answers, and a sample of the papers in the same venues that answer no question.
_DISTRACTORS = """(
    SELECT topic, work FROM (SELECT DISTINCT topic, venue_id FROM @answers) JOIN @works USING (venue_id)
    ANTI JOIN (SELECT paper_work AS work FROM @log) USING (work))"""
_POOLS = f"""
    SELECT topic, work, {sql.PAPER_ID} AS paper_id FROM (
        SELECT topic, work FROM @answers UNION (
            SELECT topic, work FROM ({sql.top_rows(_DISTRACTORS, "topic", sql.random_key("work"), MAX_POOL_SIZE)})
            ORDER BY {sql.random_key("work", "topic")} LIMIT 5 * @rows_x10
        )
    )"""


class AqaQuestion(BaseModel):
    """A line of an AQA file. `pids` lists the answers, and is absent in a blind split."""

    question: str
    body: str | None = None
    pids: list[Id] | None = None

    def as_row(self, row_id: str) -> Row:
        """Return the question with the task's column names."""
        papers = sorted(set(self.pids or ()))
        return {"id": row_id, "question": self.question, "body": cleaning.clean_text(self.body), "papers": papers}


class BeirQuery(BaseModel):
    """A line of BEIR's `queries.jsonl`."""

    id: Id = Field(alias="_id")
    text: str


class BeirJudgement(BaseModel):
    """A row of one of BEIR's `qrels` files. A positive score means that the paper is relevant."""

    query: Id
    paper: Id
    score: Number


class QuestionAnswering(Task):
    """Rank papers for a question, as in OAG-QA."""

    name, family, metric, row_noun = "qa", "Question answering", "hit@20", "question"
    inputs = pa.schema(dict.fromkeys(("id", "question", "body", "topic"), TEXT))
    answers = pa.schema({"papers": TEXTS})
    tables = {"papers": PAPERS, "pools": pa.schema({"topic": TEXT, "paper_id": TEXT})}
    prediction_type = list[Id]
    expected_files = (
        "OAG-QA's TOPIC-questions.tsv and TOPIC-papers-10k.tsv, or BEIR's corpus.jsonl, queries.jsonl and qrels/"
    )
    keeps_order = True

    def read_official(self, files: InputFiles) -> TaskData | None:
        if file := files.find(r"queries\.jsonl"):
            return _read_beir(files, file)
        splits: dict[str, list[Row]] = defaultdict(list)
        papers, pools = [], list[Row]()
        for file in files.find_all(r".+-questions(?:-train|-valid)?\.tsv"):
            topic, _, suffix = uncompressed_name(file).removesuffix(".tsv").rpartition("-questions")
            pool = _read_pool(files, topic)
            if not pools or pools[-1]["topic"] != topic:  # The files of one topic's splits come one after another.
                papers += pool
                pools += [{"topic": topic, "paper_id": paper["paper_id"]} for paper in pool]
            splits[suffix[1:] or "test"] += _read_questions(files, file, topic, pool)
        return _check_answers(files, TaskData(splits, tables={"papers": papers, "pools": pools})) if splits else None

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        """Yield OAG-QA's files of papers and questions for each topic, as (file name, text).

        OAG-QA gives each answer as a title, so an answer that is not among the set's papers is left out.
        """
        papers, pools = {paper["paper_id"]: paper for paper in benchmark.table("papers")}, defaultdict(list)
        if missing := sum(key not in papers for row in all_rows(splits) for key in row["papers"]):
            info(f"  answers left out because they are not among the set's papers: {missing:,}")

        def answer_titles(row: Row) -> list[str]:
            """Return the titles of the papers that answer a question, leaving out those that the set lacks."""
            return [papers[key]["title"] or "" for key in row["papers"] if key in papers]

        for entry in benchmark.table("pools"):
            pools[entry["topic"]].append(entry["paper_id"])
        for topic, pool in (pools or {None: list(papers)}).items():
            stem = re.sub(r"\W+", "_", topic or "all")
            texts = [(key.removeprefix(f"{topic}/"), papers[key]["abstract"], papers[key]["title"]) for key in pool]
            yield f"{stem}-papers-10k.tsv", _format_tsv([("id", "text", "title"), *texts])
            for split in splits:
                suffix = "" if split == "test" else f"-{split}"
                if rows := [row for row in splits[split] if row["topic"] == topic]:
                    cells = ((row["question"], answer_titles(row)) for row in rows)
                    yield f"{stem}-questions{suffix}.tsv", _format_tsv(cells)

    def build(self, context: BuildContext) -> TaskData:
        context.load_log("log", context.require_path("questions", "pairs of a question and a paper's link"), QUESTIONS)
        context.step("answers", _ANSWERS)
        context.count("links to papers that are held out further than their question", context.scalar(_LOST_ANSWERS))
        context.step("pools", _POOLS)
        papers = context.table(sql.papers("SELECT paper_id, work FROM @pools"))
        tables = {"papers": papers, "pools": context.table("SELECT * FROM @pools")}
        return TaskData(context.splits(_ROWS), "the user's questions and links", tables)

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Read AQA's lines of paper ids, which follow the order of the questions, or a JSON object of lists."""
        if is_json(file):
            return super().read_submission(file, rows)
        if len(rankings := [split_ids(line) for _, line in read_lines(file)]) != len(rows):
            raise InputError(f"{file} has {len(rankings):,} lines, and needs one for each of {len(rows):,} questions")
        return zip((row["id"] for row in rows), rankings, strict=True)

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        """Return a line of comma-separated paper ids for each question, with at most `TOP_K` ids.

        An empty ranking is written as a comma, because a blank line would be skipped.
        """
        return "".join((",".join(ranking[:TOP_K]) or ",") + "\n" for ranking in predictions)

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        return check_list("paper", prediction, benchmark.ids("papers"))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the hit rates, MAP and NDCG of the papers that were ranked for each question.

        `map@20` divides by the number of true papers, even if there are more than 20.
        """
        all_ranks = [relevant_ranks(ranking, row["papers"]) for row, ranking in zip(rows, predictions, strict=True)]
        precisions = [((np.arange(len(r)) + 1) / r)[r <= TOP_K].sum() / max(1, len(r)) for r in all_ranks]
        hits = {f"hit@{k}": mean([float((ranks <= k).any()) for ranks in all_ranks]) for k in (TOP_K, 5, 1)}
        return hits | {"map@20": mean(precisions), "ndcg@10": mean([ndcg_at(ranks, 10) for ranks in all_ranks])}

    def make_split_table(self, rows: Any, seed: int, is_labelled: bool = True, keep_order: bool = False) -> pa.Table:
        """Return a split's table, sorted by topic: a submission follows the rows' order, and each topic is one file."""
        table = super().make_split_table(rows, seed, is_labelled, keep_order)
        return table if keep_order else table.sort_by("topic")

    def group_key(self, row: Row) -> object:
        return row["question"]


class Aqa(QuestionAnswering):
    """The OAG-AQA contest's question answering, in which all papers are candidates. It can only be imported."""

    name, metric = "aqa", "map@20"
    expected_files = "qa_train.txt or qa_{valid,test}_wo_ans.txt, with pid_to_title_abs_new.json"
    build = Task.build

    def read_official(self, files: InputFiles) -> TaskData | None:
        if not (paths := files.find_splits(r"qa_{}_wo_ans(?:_new)?\.txt") | files.find_splits(r"qa_{}\.txt")):
            return None
        splits = {}
        for split, file in paths.items():
            questions = list(files.read_records(file, AqaQuestion, strict=split != "train"))
            name = BLIND + split if all(question.pids is None for question in questions) else split
            splits[name] = [question.as_row(f"{split}-{n}") for n, question in enumerate(questions, 1)]
        paper_files = files.find_all(r"pid_to_title_abs.*\.json", is_companion=True)
        papers = read_papers_json(files, paper_files or [files.require("pid_to_title_abs_new.json")])
        return _check_answers(files, TaskData(splits, tables={"papers": papers.values()}))

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        texts = {p["paper_id"]: {"title": p["title"], "abstract": p["abstract"]} for p in benchmark.table("papers")}
        yield "pid_to_title_abs_new.json", as_json(texts)
        official_keys = {"question": "question", "body": "body", "papers": "pids"}
        for split, rows in splits.items():
            records = ({key: row[column] for column, key in official_keys.items() if column in row} for row in rows)
            yield f"qa_{split}{'' if 'papers' in rows[0] else '_wo_ans'}.txt", as_json_lines(records)


def _read_beir(files: InputFiles, query_file: Location) -> TaskData:
    """Read a folder in the layout of the BEIR retrieval benchmark, whose main metric is `ndcg@10`."""
    queries, splits = {query.id: query.text for query in files.read_records(query_file, BeirQuery)}, {}
    papers = list(files.parse_objects(files.require("corpus.jsonl"), lambda paper: make_paper(paper.get("_id"), paper)))
    for split, stem in (("train", "train"), ("valid", "dev"), ("test", "test")):
        if file := files.find_companion(rf"{stem}\.tsv"):
            answers, headings = defaultdict(set), {"query": "query-id", "paper": "corpus-id", "score": ""}
            for judgement in files.read_rows(file, BeirJudgement, headings):
                if judgement.query not in queries:
                    files.count("judgements of no query")
                elif judgement.score > 0:
                    answers[judgement.query].add(judgement.paper)
            splits[split] = [{"id": key, "question": queries[key], "papers": sorted(answers[key])} for key in answers]
    return _check_answers(files, TaskData(splits, tables={"papers": papers}, metadata={"metric": "ndcg@10"}))


def _check_answers(files: InputFiles, data: TaskData) -> TaskData:
    """Count the questions whose answers are not among the papers, and return `data`. Fail if that is most of them.

    Such questions stay in the set and, as in the official code, are scored as misses.
    """
    paper_ids = {paper["paper_id"] for paper in data.tables["papers"]}
    labelled = [row for split, rows in data.splits.items() if split in SPLITS for row in rows]
    unanswerable = sum(paper_ids.isdisjoint(row["papers"]) for row in labelled)
    files.count("questions whose answers are not among the papers", unanswerable)
    if 2 * unanswerable > len(labelled):
        raise InputError(f"{files.folder}: most questions have no answer among the papers: are these the right papers?")
    return data


def _format_tsv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _padded_cells(line: str, count: int) -> list[str]:
    """Return exactly `count` cells of a tab-separated line. Missing cells are empty, and extra ones are an error."""
    if len(cells := split_cells(line)) > count or not cells:
        raise ValueError(f"it has {len(cells)} cells, not {count}")
    return [*cells, "", ""][:count]


def _read_pool(files: InputFiles, topic: str) -> list[Row]:
    """Read the candidate papers of one OAG-QA topic. Their ids are unique only within it, so they get its prefix."""
    file = files.require(f"{topic}-papers-10k.tsv", re.escape(topic) + r"-papers.*\.tsv")
    first_lines = islice(read_lines(file), reading.HEADER_SEARCH_LINES)
    header_line = next((n for n, line in first_lines if split_cells(line)[0].lower() == "id"), 0)
    body = ((n, line) for n, line in read_lines(file) if n > header_line)
    return [
        make_paper(f"{topic}/{key}", {"title": title, "abstract": abstract})
        for key, abstract, title in files.parse_each(file, body, lambda line: _padded_cells(line, 3))
        if key.lower() != "id"
    ]


def _read_questions(files: InputFiles, file: Location, topic: str, pool: list[Row]) -> list[Row]:
    """Read OAG-QA's lines of a question and a Python list of answer titles, and resolve the titles to papers.

    In the official code, a paper is a hit if its title contains an answer's tokens in sequence. All such papers are
    found here, by searching one string that joins the pool's titles.
    """

    def tokenize(text: str) -> str:
        """Return the text's lower-case words and punctuation marks, with one space around each."""
        return " " + " ".join(re.findall(r"\w+|\S", text.lower())) + " "

    titles = [tokenize(paper["title"] or "") + "\n" for paper in pool]
    all_titles, title_ends = "".join(titles), list(accumulate(map(len, titles)))
    stem = uncompressed_name(file).removesuffix(".tsv")

    def parse_line(number: int, line: str) -> Row:
        """Parse a question and its answer titles into a row with the ids of the papers whose titles match."""
        question, literal = _padded_cells(line, 2)
        try:
            answers = validate_as(ast.literal_eval(literal), list[str])
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            raise ValueError("its answers are not a list of strings") from None
        patterns = (re.escape(tokenize(answer)) for answer in map(cleaning.clean_text, answers) if answer)
        offsets = (hit.start() for pattern in patterns for hit in re.finditer(pattern, all_titles))
        papers = sorted({pool[bisect(title_ends, offset)]["paper_id"] for offset in offsets})
        return {"id": f"{stem}-{number}", "question": question, "topic": topic, "papers": papers}

    return files.parse_numbered_lines(file, parse_line)
