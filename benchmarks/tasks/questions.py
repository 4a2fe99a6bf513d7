"""Academic question answering: find the papers that answer a question."""

import ast
import csv
import io
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json, as_json_lines, plain_name
from oag.benchmarks.reading import (
    LINES_SEARCHED,
    Id,
    Number,
    Row,
    cells_of,
    is_json,
    lines,
    objects,
    parsed,
    shaped,
    words,
)
from oag.benchmarks.sets import BLIND, SPLITS, Set
from oag.benchmarks.task import TEXTS, Data, Fault, Parts, Task, Written, listing_faults
from oag.benchmarks.tasks.common.logs import PAPER, Log
from oag.benchmarks.tasks.common.papers import PAPERS, paper_of, papers_by_id
from oag.benchmarks.tasks.common.rankings import read_rankings
from oag.errors import InputError
from oag.etl.normalize import values
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, mean, ndcg, ranks_of

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

CUT, POOL = 20, 10_000
ASKED = Log({"question": "query", "paper": f"{PAPER} answer", "topic?": "discipline", "body?": ""})

# A question goes with its most exposed answer, and loses those that are held out further.
_LINKS = f"""
    WITH linked AS (
        SELECT question, coalesce(topic, 'all') AS topic, body, work, venue_id, split,
            array_position(array('train', 'valid', 'test'), split) AS exposure
        FROM @asked JOIN @works ON work = paper_work
    )
    SELECT * FROM (SELECT *, min(exposure) OVER (PARTITION BY question) AS least FROM linked)
    SEMI JOIN (SELECT DISTINCT question FROM linked ORDER BY {sql.lot("question")} LIMIT @rows) USING (question)
    WHERE exposure = least"""
_QUESTIONS = f"""
    SELECT {sql.opaque("question", "topic")} AS id, question, max(body) AS body, topic, split,
        {sql.listed(sql.opaque("work"))} AS papers FROM @links GROUP BY question, topic, split"""
_LOST = """
    SELECT count(*) FROM (SELECT question, paper_work AS work FROM @asked)
    SEMI JOIN @links USING (question) ANTI JOIN @links USING (question, work)"""
_NEAR = """(
    SELECT topic, work FROM (SELECT DISTINCT topic, venue_id FROM @links) JOIN @works USING (venue_id)
    ANTI JOIN (SELECT paper_work AS work FROM @asked) USING (work))"""
_POOLS = f"""
    SELECT topic, work, {sql.opaque("work")} AS paper_id FROM (
        SELECT topic, work FROM @links UNION (
            SELECT topic, work FROM ({sql.first(_NEAR, "topic", sql.lot("work"), POOL)})
            ORDER BY {sql.lot("work", "topic")} LIMIT 5 * @many
        )
    )"""


class Question(BaseModel):
    question: str
    body: str | None = None
    pids: list[Id] | None = None


class Query(BaseModel):
    id: Id = Field(alias="_id")
    text: str


class Judgement(BaseModel):
    query: Id
    paper: Id
    score: Number


class Questions(Task):
    name, title, metric, unit = "qa", "Question answering", "hit@20", "question"
    inputs = pa.schema([(name, TEXT) for name in ("id", "question", "body", "topic")])
    answers = pa.schema([("papers", TEXTS)])
    tables = {"papers": PAPERS, "pools": pa.schema([("topic", TEXT), ("paper_id", TEXT)])}
    """A question with no topic has all papers as its pool."""
    prediction = list[Id]
    files = "OAG-QA's TOPIC-questions.tsv and TOPIC-papers-10k.tsv, or BEIR's corpus.jsonl, queries.jsonl and qrels/"
    keeps_order = True

    def read(self, files: Files) -> Data | None:
        if file := files.find(r"queries\.jsonl"):
            return _of_beir(files, file)
        data = Data({}, tables={"papers": [], "pools": []})
        for file in files.every(r".+-questions(?:-train|-valid)?\.tsv"):
            topic, _, split = plain_name(file).removesuffix(".tsv").rpartition("-questions")
            pool = _pool(files, files.needed(f"{topic}-papers-10k.tsv", re.escape(topic) + r"-papers.*\.tsv"), topic)
            if not any(one["topic"] == topic for one in data.tables["pools"][-1:]):
                data.tables["papers"] += pool
                data.tables["pools"] += [{"topic": topic, "paper_id": paper["paper_id"]} for paper in pool]
            data.splits.setdefault(split[1:] or "test", []).extend(_by_title(files, file, topic, pool))
        return _counted(files, data) if data.splits else None

    def export(self, exam: Set, parts: Parts) -> Written:
        papers, pools = {one["paper_id"]: one for one in exam.table("papers")}, defaultdict(list)
        for one in exam.table("pools"):
            pools[one["topic"]].append(one["paper_id"])
        for topic, pool in (pools or {None: list(papers)}).items():
            stem = re.sub(r"\W+", "_", topic or "all")
            listed = [(key.removeprefix(f"{topic}/"), papers[key]["abstract"], papers[key]["title"]) for key in pool]
            yield f"{stem}-papers-10k.tsv", _tabbed([("id", "text", "title"), *listed])
            for split, rows in parts.items():
                if asked := [
                    (r["question"], repr([papers[p]["title"] or "" for p in r["papers"]]))
                    for r in rows
                    if r["topic"] == topic
                ]:
                    yield f"{stem}-questions{f'-{split}' * (split != 'test')}.tsv", _tabbed(asked)

    def build(self, shop: "Workshop") -> Data:
        shop.log("asked", shop.file("questions", "pairs of a question and a paper's link"), ASKED)
        shop.step("links", _LINKS)
        shop.count("links to papers that are held out further than their question", shop.table(_LOST)[0][0].as_py())
        shop.step("pools", _POOLS)
        tables = {
            "papers": shop.table(sql.papers("SELECT paper_id, work FROM @pools")),
            "pools": shop.table("SELECT * FROM @pools"),
        }
        return Data(shop.splits(_QUESTIONS), "the user's questions and links", tables)

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """AQA's lines of ids, in the questions' order, or a JSON object of lists."""
        if is_json(file):
            return read_rankings(file)
        if len(given := [words(line) for _, line in lines(file)]) != len(rows):
            raise InputError(f"{file} has {len(given):,} lines, and needs one for each of {len(rows):,} questions")
        return zip((row["id"] for row in rows), given, strict=True)

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return "".join((",".join(ranking[:CUT]) or ",") + "\n" for ranking in predictions)

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        return listing_faults("paper", prediction, exam.ids("papers"))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """`map@20` divides by the number of true papers."""
        ranks = [ranks_of(ranking, row["papers"]) for row, ranking in zip(rows, predictions, strict=True)]
        precisions = [((np.arange(len(own)) + 1) / own)[own <= CUT].sum() / max(1, len(own)) for own in ranks]
        return {
            **{f"hit@{cut}": mean([float((own <= cut).any()) for own in ranks]) for cut in (CUT, 5, 1)},
            "map@20": mean(precisions),
            "ndcg@10": mean([ndcg(own, 10) for own in ranks]),
        }

    def arranged(self, rows: Any, seed: int, is_labelled: bool = True, in_order: bool = False) -> pa.Table:
        """A submission goes by the order of the lines, and an export has a file for each topic."""
        table = super().arranged(rows, seed, is_labelled, in_order)
        return table if in_order else table.sort_by("topic")

    def group(self, row: Row) -> object:
        return row["question"]


class Aqa(Questions):
    name, metric = "aqa", "map@20"
    files = "qa_train.txt or qa_{valid,test}_wo_ans.txt, with pid_to_title_abs_new.json"
    build = Task.build

    def read(self, files: Files) -> Data | None:
        splits = {}
        for split, file in (files.parts(r"qa_{}_wo_ans(?:_new)?\.txt") | files.parts(r"qa_{}\.txt")).items():
            asked = list((files.records if split == "train" else files.in_order)(file, Question))
            splits[BLIND * all(one.pids is None for one in asked) + split] = [
                {
                    "id": f"{split}-{number}",
                    "question": one.question,
                    "body": values.text(one.body),
                    "papers": sorted(set(one.pids or ())),
                }
                for number, one in enumerate(asked, 1)
            ]
        if not splits:
            return None
        texts = files.every(r"pid_to_title_abs.*\.json", is_companion=True) or [
            files.needed("pid_to_title_abs_new.json")
        ]
        return _counted(files, Data(splits, tables={"papers": papers_by_id(files, texts).values()}))

    def export(self, exam: Set, parts: Parts) -> Written:
        texts = {one["paper_id"]: {"title": one["title"], "abstract": one["abstract"]} for one in exam.table("papers")}
        yield "pid_to_title_abs_new.json", as_json(texts)
        for split, rows in parts.items():
            asked = (
                {"question": r["question"], "body": r["body"]} | ({"pids": r["papers"]} if "papers" in r else {})
                for r in rows
            )
            yield f"qa_{split}{'_wo_ans' * ('papers' not in rows[0])}.txt", as_json_lines(asked)


def _of_beir(files: Files, file: Location) -> Data:
    asked, corpus = {one.id: one.text for one in files.records(file, Query)}, files.needed("corpus.jsonl")
    papers = list(
        files.each(corpus, objects(corpus), lambda text: paper_of(shaped(one := parsed(text), Row).get("_id"), one))
    )
    splits = {}
    for split, name in (("train", "train"), ("valid", "dev"), ("test", "test")):
        if judged := files.beside(rf"{name}\.tsv"):
            relevant = defaultdict(set)
            for one in files.rows(judged, {"query": "query-id", "paper": "corpus-id", "score": ""}, Judgement):
                files.count("judgements of no query", one.query not in asked)
                if one.score > 0 and one.query in asked:
                    relevant[one.query].add(one.paper)
            splits[split] = [
                {"id": key, "question": asked[key], "papers": sorted(own)} for key, own in relevant.items()
            ]
    return _counted(files, Data(splits, tables={"papers": papers}, card={"metric": "ndcg@10"}))


def _counted(files: Files, data: Data) -> Data:
    """A question that cannot be answered stays, and is a miss, as officially."""
    known = {paper["paper_id"] for paper in data.tables["papers"]}
    labelled = [row for split, rows in data.splits.items() if split in SPLITS for row in rows]
    files.count(
        "questions whose answers are not among the papers",
        lost := sum(known.isdisjoint(row["papers"]) for row in labelled),
    )
    if 2 * lost > len(labelled):
        raise InputError(
            f"{files.folder}: most questions have no answer among the papers: do the files belong together?"
        )
    return data


def _tabbed(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cells(line: str, count: int) -> list[str]:
    if len(cells := cells_of(line)) > count or not cells:
        raise ValueError(f"it has {len(cells)} cells, not {count}")
    return [*cells, "", ""][:count]


def _pool(files: Files, file: Location, topic: str) -> list[Row]:
    head = islice(lines(file), LINES_SEARCHED)
    header = next((at for at, line in head if cells_of(line)[0].lower() == "id"), 0)
    found = files.each(file, (one for one in lines(file) if one[0] > header), lambda line: _cells(line, 3))
    return [
        paper_of(f"{topic}/{key}", {"title": title, "abstract": text})
        for key, text, title in found
        if key.lower() != "id"
    ]


def _by_title(files: Files, file: Location, topic: str, pool: list[Row]) -> list[Row]:
    """Officially a paper is a hit if its title holds an answer's tokens in sequence. All such papers are found here."""

    def spaced(text: str) -> str:
        return " " + " ".join(re.findall(r"\w+|\S", text.lower())) + " "

    titles = [spaced(paper["title"] or "") + "\n" for paper in pool]
    whole, ends = "".join(titles), list(accumulate(map(len, titles)))

    def row(numbered: tuple[int, str]) -> Row:
        question, written = _cells(numbered[1], 2)
        try:
            answers = shaped(ast.literal_eval(written), list[str])
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            raise ValueError("its answers are not a list of strings") from None
        hits = (
            hit.start()
            for one in map(values.text, answers)
            if one
            for hit in re.finditer(re.escape(spaced(one)), whole)
        )
        papers = sorted({pool[bisect(ends, hit)]["paper_id"] for hit in hits})
        return {
            "id": f"{plain_name(file).removesuffix('.tsv')}-{numbered[0]}",
            "question": question,
            "topic": topic,
            "papers": papers,
        }

    return list(files.each(file, ((at, (at, line)) for at, line in lines(file)), row))
