"""Recommendation: rank papers for a reader, or reviewers for a submission.

In both tasks a *user* (a reader or a submission) is recommended *items* (papers or reviewers). The same user may be in
several splits, with different items in each.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.logs import PAPER_HEADINGS, LogFormat
from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Id, Row, read_json, read_lines, split_ids
from oag.benchmarks.sampling import hash_shuffle
from oag.benchmarks.sets import BenchmarkSet, Splits, all_rows
from oag.benchmarks.task import TEXTS, Metrics, Problems, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common.papers import PAPERS, format_papers_json, read_papers_json
from oag.benchmarks.tasks.common.rankings import RankingTask
from oag.graph.schema.tables import TEXT
from oag.metrics import mean, ndcg_at, relevant_ranks

TOP_K, MIN_PAPERS_READ, MAX_PROFILE_PAPERS = 20, 5, 20
_TIME_HEADINGS = "date timestamp datetime year clicked_at created_at"
CLICKS = LogFormat({"user": "user_id reader", "paper": PAPER_HEADINGS, "time?": _TIME_HEADINGS}, time_columns=("time",))
REVIEWS = LogFormat({"reviewer": "reviewer_id user", "paper": PAPER_HEADINGS})

# Both builders make the step `@edges`, with one row for each user and item. An `age` of 1 is the user's newest item.
_ROWS = "SELECT user, split, sort_array(collect_list(struct(-age, item))).item AS items FROM @edges GROUP BY 1, 2"

# Without a click log, a sample of authors are the readers, and they have read what they cite.
_CITATIONS_AS_READS = f"""
    SELECT person AS user, cited AS work, c.year AS time FROM @person_works SEMI JOIN (
        SELECT DISTINCT person FROM @person_works SEMI JOIN @cites ON citing = work
        ORDER BY {sql.random_key("person")} LIMIT @rows
    ) USING (person) JOIN @cites c ON citing = work"""

# A paper is dated by its first read. The newest fifth of a reader's papers are to be predicted, each in the split of
# its family. If that split is `train`, the paper is left out. It cannot be an answer, because a model may have been
# trained on it, nor part of the reader's history, because it is newer than some answers.
_READER_EDGES = f"""
    WITH first_reads AS (SELECT user, work, min(time) AS time FROM @reads GROUP BY 1, 2), ranked AS (
        SELECT *, row_number() OVER (PARTITION BY user ORDER BY time DESC, {sql.random_key("user", "work")}) AS age,
            ceil(least(count(*) OVER (PARTITION BY user), {sql.MAX_PAPERS_PER_PERSON}) / 5) AS fifth
        FROM first_reads SEMI JOIN (
            SELECT user FROM first_reads GROUP BY 1 HAVING count(*) >= {MIN_PAPERS_READ}
            ORDER BY {sql.random_key("user")} LIMIT @rows_div4
        ) USING (user)
    )
    SELECT {sql.opaque_id("user")} AS user, {sql.PAPER_ID} AS item, work, age,
        IF(age <= fifth, w.split, 'train') AS split FROM ranked JOIN @works w USING (work)
    WHERE age <= {sql.MAX_PAPERS_PER_PERSON} AND (age > fifth OR w.split <> 'train')"""

# A submission's reviewers go to the split of its family, except for one who goes to `train`, as in the official data.
# Otherwise a method that reads no text would know nothing about a held-out submission.
_SUBMISSION_EDGES = f"""
    WITH eligible AS (
        SELECT DISTINCT reviewer, work, split FROM @reviews JOIN @works USING (work)
        SEMI JOIN (SELECT reviewer FROM @history GROUP BY 1 HAVING count(*) > 1) USING (reviewer) WHERE NOT is_repeat
    ), sampled AS (
        SELECT work FROM eligible GROUP BY 1 HAVING count(*) BETWEEN 2 AND 20
        ORDER BY {sql.random_key("work")} LIMIT @rows
    )
    SELECT {sql.PAPER_ID} AS user, {sql.opaque_id("reviewer")} AS item, work, reviewer, 0 AS age, IF(
        row_number() OVER (PARTITION BY work ORDER BY {sql.random_key("work", "reviewer")}) = 1, 'train', split
    ) AS split FROM eligible SEMI JOIN sampled USING (work)"""
# The papers written by the reviewers whom the log names by an ORCID or by `source:id`.
_AUTHORED = """
    SELECT reviewer, paper_id AS work FROM (SELECT DISTINCT reviewer FROM @reviews)
    JOIN @author_sources ON reviewer IN (concat(source, ':', source_id), IF(source = 'orcid', source_id, NULL))
    JOIN @authorships USING (author_id)"""
_REVIEWERS = f"""
    SELECT {sql.opaque_id("reviewer")} AS item, {sql.sorted_set(sql.PAPER_ID)} AS papers FROM @profiles GROUP BY 1"""


class Recommendation(RankingTask):
    """The base class of the tasks that rank items for a user: papers for a reader, or reviewers for a submission."""

    metric = "recall@20"
    inputs = pa.schema({"user": TEXT})
    answers = pa.schema({"items": TEXTS})
    """The items are in the order of the imported line or, in a built set, with the oldest first."""
    tables = {"papers": PAPERS, "items": pa.schema({"item": TEXT, "papers": TEXTS})}
    """An item's `papers` describe it. They are the paper itself, or the reviewer's papers."""
    prediction_type = list[Id]
    expected_files = "{train,valid,test}.txt with lines of `user item item ...`, or CiteULike's users.dat"

    def read_official(self, files: InputFiles) -> TaskData | None:
        def parse_line(line: str) -> Row:
            """Parse a line of `user item item ...` into a row, dropping and counting repeated items."""
            user, *items = split_ids(line) or [""]
            files.count("repeated items of one user", len(items) - len(set(items)))
            return {"user": user, "items": list(dict.fromkeys(items))}

        if paths := files.find_splits(r"{}\.txt"):
            splits = {split: files.parse_lines(file, parse_line) for split, file in paths.items()}
        elif file := files.find(r"users\.dat"):
            libraries = files.parse_numbered_lines(file, _parse_library)
            splits = self.split_rows(libraries, {"train": 8, "valid": 1, "test": 1}, files.seed)
        else:
            return None
        files.count("lines with no item", sum(not row["items"] for row in all_rows(splits)))
        splits = {split: [row for row in rows if row["items"]] for split, rows in splits.items()}
        return TaskData(splits, tables=_read_item_tables(files, splits))

    def exclusive_keys(self, row: Row) -> Iterable[object]:
        return [(row["user"], item) for item in row["items"]]

    def split_rows(self, rows: list[Row], shares: Mapping[str, int], seed: int) -> dict[str, list[Row]]:
        """Divide each user's items among the splits, always leaving at least one for `train`."""
        splits: dict[str, list[Row]] = {split: [] for split in shares}
        for row in rows:
            remaining = hash_shuffle(row["items"], seed, row["user"])
            for split in sorted(shares, key=lambda split: split == "train"):  # `train` comes last, and takes the rest.
                quota = round(len(row["items"]) * shares[split] / sum(shares.values()))
                size = len(remaining) if split == "train" else min(len(remaining) - 1, quota)
                taken, remaining = set(remaining[:size]), remaining[size:]
                if taken:
                    splits[split].append({"user": row["user"], "items": [i for i in row["items"] if i in taken]})
        return splits

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            yield f"{split}.txt", self.format_submission(rows, [row["items"] for row in rows])
        yield "item_papers.json", as_json({row["item"]: row["papers"] for row in benchmark.table("items")})
        yield "papers.json", format_papers_json(benchmark)

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        return check_list("item", prediction, benchmark.ids("items"))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the recall and NDCG of the first 20 papers or reviewers that are recommended to each user.

        As in the official code, a user's training items are removed from the ranking, but validation items stay.
        """
        train = benchmark.table("train") if "train" in benchmark.splits else []
        seen = {row["user"]: set(row["items"]) for row in train}
        all_ranks = [
            relevant_ranks([item for item in ranking if item not in seen.get(row["user"], ())], row["items"])
            for row, ranking in zip(rows, predictions, strict=True)
        ]
        recall = mean([(ranks <= TOP_K).mean() for ranks in all_ranks])
        return {"recall@20": recall, "ndcg@20": mean([ndcg_at(ranks, TOP_K) for ranks in all_ranks])}


class PaperRecommendation(Recommendation):
    """Rank papers for a reader, given what the reader has read before."""

    name, family, row_noun = "paper-rec", "Paper recommendation", "user"

    def build(self, context: BuildContext) -> TaskData:
        if context.settings.clicks:
            context.load_log("clicks", context.settings.clicks, CLICKS)
            reads, labels = "SELECT user, paper_work AS work, time FROM @clicks", "the user's click log"
            if not context.scalar("SELECT count(time) FROM @clicks"):
                labels += ", divided at random, since it has no column `time`"
        else:
            reads = _CITATIONS_AS_READS
            labels = "derived: each author id of a source is a reader of the papers that it cites"
        context.step("reads", reads)
        context.step("edges", _READER_EDGES)
        context.require_rows("edges", f"nobody has clicked or cited {MIN_PAPERS_READ} papers of the graph")
        papers = context.table(sql.papers("SELECT item AS paper_id, work FROM @edges"))
        items = context.table("SELECT DISTINCT item, array(item) AS papers FROM @edges")
        return TaskData(context.splits(_ROWS), labels, {"papers": papers, "items": items})


class ReviewerRecommendation(Recommendation):
    """Rank reviewers for a submission. A reviewer's profile is a sample of their training papers."""

    name, family, row_noun = "reviewer-rec", "Reviewer recommendation", "submission"

    def build(self, context: BuildContext) -> TaskData:
        history = "SELECT reviewer, work FROM @reviews"
        if context.settings.reviews:
            context.load_log("log", context.settings.reviews, REVIEWS)
            context.step("reviews", "SELECT reviewer, paper_work AS work FROM @log")
            history, labels = f"{history} UNION ALL {_AUTHORED}", "the user's review log"
        else:
            context.step("reviews", "SELECT person AS reviewer, work FROM @person_works")
            labels = "derived: authorship is a proxy for reviewing, and author lists are hidden"
        in_train = f"SELECT DISTINCT reviewer, work FROM ({history}) JOIN @works USING (work) WHERE split = 'train'"
        context.step("history", in_train)
        context.step("edges", _SUBMISSION_EDGES)
        context.require_rows("edges", "no paper has two reviewers, or identified authors, who have two training papers")
        used_history = "(SELECT * FROM @history SEMI JOIN @edges USING (reviewer))"
        context.step("profiles", sql.top_rows(used_history, "reviewer", sql.random_key("work"), MAX_PROFILE_PAPERS))
        works = "SELECT work FROM @edges UNION SELECT work FROM @profiles"
        papers = sql.papers(f"SELECT {sql.PAPER_ID} AS paper_id, work FROM ({works})", author_filter="false")
        tables = {"papers": context.table(papers), "items": context.table(_REVIEWERS)}
        return TaskData(context.splits(_ROWS), labels, tables)


def _parse_library(number: int, line: str) -> Row:
    """Parse a line of CiteULike's `users.dat`: a count and that many items. Users are numbered by line, from 0."""
    if not (ids := split_ids(line)) or ids[0] != str(len(ids) - 1):
        raise ValueError("its first number is not the count of the others")
    return {"user": str(number - 1), "items": sorted(set(ids[1:]))}


def _read_item_tables(files: InputFiles, splits: Splits) -> dict[str, Any]:
    """Read the tables `items` (the papers or reviewers to recommend) and `papers` (the texts that describe them).

    The items are those of the splits, and any that other files list.
    """
    papers_of_item: dict[str, list[str]] = {item: [] for row in all_rows(splits) for item in row["items"]}
    if file := files.find_companion(r"item_list\.txt"):  # Its two columns are the original id and `remap_id`.
        entries = (split_ids(line) for _, line in read_lines(file))
        papers_of_item |= {ids[1]: [] for ids in entries if len(ids) > 1 and ids[1] != "remap_id"}
    if file := files.find_companion(r"item_papers\.json"):
        papers_of_item |= read_json(file, dict[str, list[Id]])
    papers = read_papers_json(files, [files.find_companion(r"papers\.json")])
    items = [{"item": item, "papers": ids or [item] * (item in papers)} for item, ids in papers_of_item.items()]
    return {"papers": papers.values(), "items": items}
