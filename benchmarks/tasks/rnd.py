"""Real-time name disambiguation (RND): assign a new paper to one of the known people with its name, or to nobody.

A row is one author position on one paper. The known people are in the table `profiles`. A *newcomer* is a person who
has no profile, so that the right answer for their papers is None.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import AliasChoices, BaseModel, Field

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Id, Row, read_json
from oag.benchmarks.sampling import hashed_id, seeded_hash
from oag.benchmarks.sets import BLIND, UNSPLIT, BenchmarkSet, Splits, all_rows, listed_papers
from oag.benchmarks.task import TEXTS, Metrics, Problems, Submission, Task, TaskData, TextFiles
from oag.benchmarks.tasks.common import whoiswho
from oag.benchmarks.tasks.common.papers import PAPERS, format_papers_json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Array, Metric, micro_f1_scores

PAPERS_PER_QUERY, PEOPLE_PER_NEWCOMER = 5, 10
"""The newest fifth of a person's papers become rows to predict (queries), and one person in ten is a newcomer."""

# The papers of `@namesakes`, with the flags `is_query` and `is_newcomer`. An `age` of 1 is a person's newest paper. Few
# papers are held out, so a person's queries reach back to the oldest held-out paper in the newer half of their papers.
_QUERIES_FLAGGED = f"""
    SELECT *, (papers > 1 OR is_newcomer) AND age <= greatest(
        ceil(papers / {PAPERS_PER_QUERY}),
        max(IF(split = 'test' AND age <= ceil(papers / 2), age, 0)) OVER (PARTITION BY person)
    ) AS is_query FROM (
        SELECT *, pmod({sql.random_key("person", repr("new"))}, {PEOPLE_PER_NEWCOMER}) = 0 AS is_newcomer,
            count(*) OVER (PARTITION BY person) AS papers,
            row_number() OVER (PARTITION BY person ORDER BY year DESC, paper_id) AS age
        FROM @namesakes
    )"""
_ROWS = """
    SELECT concat(paper_id, '-', author_index) AS id, paper_id, author_index AS position, name_key AS name, split,
        IF(is_newcomer, NULL, person) AS author_id FROM @flagged WHERE is_query"""
_PROFILES = f"""
    SELECT person AS author_id, name_key AS name, {sql.sorted_set("paper_id")} AS papers
    FROM @flagged WHERE NOT is_query AND NOT is_newcomer GROUP BY 1, 2"""


class Profile(BaseModel):
    """A known person in `whole_author_profile.json`."""

    name: str
    papers: list[Id] = Field(validation_alias=AliasChoices("papers", "pubs"))


class Rnd(Task):
    """Real-time name disambiguation: predict which known person an author of a new paper is, or None for nobody."""

    name, family, metric, row_noun = "rnd", whoiswho.FAMILY, "weighted_f1", "paper"
    inputs = pa.schema({"id": TEXT, "paper_id": TEXT, "position": INT, "name": TEXT})
    answers = pa.schema({"author_id": TEXT})
    tables = {"papers": PAPERS, "profiles": pa.schema({"author_id": TEXT, "name": TEXT, "papers": TEXTS})}
    prediction_type = Id | None
    expected_files = (
        "whole_author_profile.json with cna_{valid,test}_{unass,pub,ground_truth}.json, or the files of snd"
    )

    def read_official(self, files: InputFiles) -> TaskData | None:
        if paths := files.find_splits(r"cna_{}_unass(?:_competition)?\.json"):
            return _read_contest(files, paths)
        if not (names := whoiswho.read_labelled_names(files)):
            return None
        papers = whoiswho.read_papers(files, (p for people in names.values() for ids in people.values() for p in ids))
        rows, profiles = _hold_out_newest_papers(names, papers, files.seed)
        labels = "derived: the newest papers of labelled people are held out, and some people have no profile"
        return TaskData({UNSPLIT: rows}, labels, {"papers": papers.values(), "profiles": profiles})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        profiles = {p["author_id"]: {"name": p["name"], "papers": p["papers"]} for p in benchmark.table("profiles")}
        yield "whole_author_profile.json", as_json(profiles)
        yield "whole_author_profile_pub.json", format_papers_json(benchmark, listed_papers(profiles.values()))
        for split, rows in splits.items():
            yield f"cna_{split}_unass.json", as_json([row["id"] for row in rows])
            yield f"cna_{split}_pub.json", format_papers_json(benchmark, {row["paper_id"] for row in rows})
            if "author_id" in rows[0]:
                truth: whoiswho.LabelledNames = defaultdict(lambda: defaultdict(list))
                for row in filter(lambda row: row["author_id"], rows):
                    truth[row["name"]][row["author_id"]].append(row["paper_id"])
                yield f"cna_{split}_ground_truth.json", as_json(truth)

    def build(self, context: BuildContext) -> TaskData:
        """Sample people who share a name. Their newest papers become rows to assign, and the rest their profiles.

        A row goes to its paper's split. The profiles are what is already known, so all splits share them.
        """
        context.step("namesakes", sql.namesakes())
        context.require_rows("namesakes", whoiswho.NO_NAMESAKES)
        context.step("flagged", _QUERIES_FLAGGED)
        papers = context.table(sql.papers("SELECT paper_id, work FROM @flagged WHERE is_query OR NOT is_newcomer"))
        splits = context.splits(_ROWS)
        return TaskData(splits, whoiswho.LABELS, {"papers": papers, "profiles": context.table(_PROFILES)})

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Read a JSON object with each author's papers. A paper that is left out is assigned to nobody."""
        papers_of_author = read_json(file, dict[str, list[Id]])
        assignments = (("", author, paper) for author, papers in papers_of_author.items() for paper in papers)
        entries = list(_match_to_rows(rows, assignments))
        assigned = {row_id for row_id, _ in entries}
        return entries + [(row["id"], None) for row in rows if row["id"] not in assigned]

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        papers_of_author: dict[str, list[str]] = defaultdict(list)
        for row, author in zip(rows, predictions, strict=True):
            if author and row["paper_id"] not in papers_of_author[author]:
                papers_of_author[author].append(row["paper_id"])
        return as_json(papers_of_author)

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        is_known = prediction in (None, row.get("author_id")) or prediction in benchmark.ids("profiles")
        return [] if is_known else [("unknown author", prediction)]

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the precision, recall and F1 of the assignment of papers to authors.

        The official metrics weight each author by their true papers, and round to six digits. Papers given to an author
        who should get none therefore cost nothing. `micro_f1` does penalise them.
        """
        true, predicted = defaultdict(set), defaultdict(set)
        for row, author in zip(rows, predictions, strict=True):
            true[row["author_id"]].add(row["paper_id"])
            predicted[author].add(row["paper_id"])
        authors = sorted((true.keys() | predicted.keys()) - {None})
        sizes = [(len(true[a] & predicted[a]), len(predicted[a]), len(true[a])) for a in authors]
        n_correct, n_predicted, n_true = np.array(sizes, float).reshape(-1, 3).T
        weights = np.round(n_true / max(1, n_true.sum()), 6)
        per_author = np.round([n_correct / np.maximum(1, n_predicted), n_correct / np.maximum(1, n_true)], 6)

        def precision_recall(counts: Array) -> Array:
            """Return the weighted [precision, recall] in a bootstrap sample that has each author `counts` times."""
            return np.asarray(per_author @ (counts * weights) * weights.sum() / max(1e-12, counts @ weights))

        def f1(counts: Array) -> float:
            """Return the weighted F1 in a bootstrap sample that has each author `counts` times."""
            return 2 * (both := precision_recall(counts)).prod() / max(1e-12, both.sum())

        return {
            "weighted_f1": Metric(len(authors), f1),
            "weighted_precision": Metric(len(authors), lambda counts: precision_recall(counts)[0]),
            "weighted_recall": Metric(len(authors), lambda counts: precision_recall(counts)[1]),
            "micro_f1": micro_f1_scores(n_correct, n_predicted, n_true)["f1"],
        }

    def group_key(self, row: Row) -> object:
        return row["name"]


def _read_contest(files: InputFiles, paths: dict[str, Location]) -> TaskData:
    """Read the contest's files. `paths` has each split's list of `PAPER-POSITION` ids to assign."""
    known = read_json(files.require("whole_author_profile.json", r"whole_author_profiles?\.json"), dict[str, Profile])
    profiles = [{"author_id": key, "name": p.name, "papers": sorted(p.papers)} for key, p in known.items()]
    queries = {
        split: list(files.parse_each(file, enumerate(read_json(file, list[str]), 1), _parse_row_id))
        for split, file in paths.items()
    }
    wanted = listed_papers(profiles) | {row["paper_id"] for row in all_rows(queries)}
    patterns = (r"whole_author_profiles?_pub\.json", *(rf"cna_{split}_(?:unass_)?pub\.json" for split in paths))
    papers, splits = whoiswho.read_papers(files, wanted, *patterns), {}
    for split, rows in queries.items():
        for row in rows:
            byline = papers.get(row["paper_id"], {}).get("authors") or []
            row["name"] = byline[row["position"]]["name"] if row["position"] < len(byline) else ""
        if file := files.find_companion(rf"cna_{split}_ground_truth\.json"):
            truth = read_json(file, whoiswho.LabelledNames)
            triples = ((name, author, p) for name in truth for author, ids in truth[name].items() for p in set(ids))
            author_of = dict(_match_to_rows(rows, triples))
            files.count("true papers that are not asked about", len(author_of.keys() - {row["id"] for row in rows}))
            rows = [row | {"author_id": author_of.get(row["id"])} for row in rows]
        splits[split if file else BLIND + split] = rows
    return TaskData(splits, tables={"papers": papers.values(), "profiles": profiles})


def _hold_out_newest_papers(
    names: whoiswho.LabelledNames, papers: Mapping[str, Row], seed: int
) -> tuple[list[Row], list[Row]]:
    """Divide each labelled person's papers, and return (rows to assign, profiles of the known people).

    The newest fifth become rows, and the rest the profile. About one person in ten gets no profile, so that the right
    answer for their rows is None.
    """
    rows, profiles = dict[str, Row](), []
    for name, people in names.items():
        for person, ids in people.items():
            author_id = hashed_id(seed, name, person)
            is_newcomer = seeded_hash(seed, "new", name, person)[0] * PEOPLE_PER_NEWCOMER < 256  # A random byte.
            newest_first = sorted(set(ids), key=lambda p: (-(papers.get(p, {}).get("year") or 0), seeded_hash(seed, p)))
            count = ceil(len(newest_first) / PAPERS_PER_QUERY) if len(newest_first) > 1 or is_newcomer else 0
            for paper in newest_first[:count]:
                position = whoiswho.find_author(name, papers.get(paper))
                if position is not None and (row_id := f"{paper}-{position}") not in rows:
                    row = {"id": row_id, "paper_id": paper, "position": position, "name": name}
                    rows[row_id] = row | {"author_id": None if is_newcomer else author_id}
                    newest_first.remove(paper)
            if newest_first and not is_newcomer:
                profiles.append({"author_id": author_id, "name": name, "papers": sorted(newest_first)})
    return list(rows.values()), profiles


def _parse_row_id(row_id: str) -> Row:
    """Return the row for an official id such as `abc-2`, which means the third author of the paper `abc`."""
    paper, _, position = row_id.rpartition("-")
    if not paper or not position.isdecimal() or len(position) > 6:
        raise ValueError(f"{row_id!r} is not PAPER-POSITION")
    return {"id": row_id, "paper_id": paper, "position": int(position)}


def _match_to_rows(rows: list[Row], assignments: Iterable[tuple[str, str, str]]) -> Iterator[tuple[str, str]]:
    """Match each `(name, author id, paper id)` to one author position on that paper, and yield (row id, author id).

    The official files give no position. If a paper has several rows, prefer one that this author already has, then an
    unassigned one, then one whose name fits. A surplus assignment repeats a row's id, and an unknown paper yields its
    own id, so that both are reported.
    """
    rows_of_paper, author_of = defaultdict(list), dict[str, str]()
    for row in rows:
        rows_of_paper[row["paper_id"]].append(row)
    for name, author, paper in assignments:
        options = rows_of_paper.get(paper) or [{"id": paper, "name": ""}]
        if name and len(options) > 1:
            options = sorted(options, key=lambda row: whoiswho.find_author(name, {"authors": [row]}) is None)
        row_id = min((row["id"] for row in options), key=lambda key: (author_of.get(key) != author, key in author_of))
        author_of[row_id] = author
        yield row_id, author
