"""Recommendation: papers for a reader, or reviewers for a submission. Either is a `user`, and is given `items`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Row, document, lines, words
from oag.benchmarks.sets import Set, lot
from oag.benchmarks.task import TEXTS, Data, Fault, Parts, Task, Written, listing_faults
from oag.benchmarks.tasks.common.logs import PAPER, Log
from oag.benchmarks.tasks.common.papers import PAPERS, as_record, papers_by_id
from oag.benchmarks.tasks.common.rankings import as_lines, read_rankings
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, mean, ndcg, ranks_of

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

CUT, FEWEST = 20, 5
CLICKS = Log(
    {"user": "user_id reader", "paper": PAPER, "time?": "date timestamp datetime year clicked_at created_at"},
    times=("time",),
)
REVIEWS = Log({"reviewer": "reviewer_id user", "paper": PAPER})
_ROWS = "SELECT user, split, sort_array(collect_list(struct(-age, item))).item AS items FROM @edges GROUP BY 1, 2"

_CITED = f"""
    SELECT person AS user, cited AS work, c.year AS time FROM @people SEMI JOIN (
        SELECT DISTINCT person FROM @people SEMI JOIN @cites ON citing = work ORDER BY {sql.lot("person")} LIMIT @rows
    ) USING (person) JOIN @cites c ON citing = work"""

# A paper counts when it is first met. The newest fifth of a reader's papers are asked, each in its own split.
# Those of them that a model may have trained on are left out: as history they would be newer than some answers.
_BY_TIME = f"""
    WITH met AS (SELECT user, work, min(time) AS time FROM @seen GROUP BY 1, 2), placed AS (
        SELECT *, row_number() OVER (PARTITION BY user ORDER BY time DESC, {sql.lot("user", "work")}) AS age,
            ceil(least(count(*) OVER (PARTITION BY user), {sql.MOST_PAPERS}) / 5) AS fifth
        FROM met SEMI JOIN (
            SELECT user FROM met GROUP BY 1 HAVING count(*) >= {FEWEST} ORDER BY {sql.lot("user")} LIMIT @some
        ) USING (user)
    )
    SELECT {sql.opaque("user")} AS user, {sql.opaque("work")} AS item, work, age,
        IF(age <= fifth, w.split, 'train') AS split
    FROM placed JOIN @works w USING (work) WHERE age <= {sql.MOST_PAPERS} AND (age > fifth OR w.split <> 'train')"""

# A held-out submission keeps one known reviewer, as Frontiers' do, or a method without text could say nothing.
_BY_FAMILY = f"""
    WITH able AS (
        SELECT DISTINCT reviewer, work, split FROM @reviews JOIN @works USING (work)
        SEMI JOIN (SELECT reviewer FROM @known GROUP BY 1 HAVING count(*) > 1) USING (reviewer) WHERE NOT is_repeat
    ), chosen AS (
        SELECT work FROM able GROUP BY 1 HAVING count(*) BETWEEN 2 AND 20 ORDER BY {sql.lot("work")} LIMIT @rows
    )
    SELECT {sql.opaque("work")} AS user, {sql.opaque("reviewer")} AS item, work, reviewer, 0 AS age,
        IF(row_number() OVER (PARTITION BY work ORDER BY {sql.lot("work", "reviewer")}) = 1, 'train', split) AS split
    FROM able SEMI JOIN chosen USING (work)"""
_KNOWN = "SELECT DISTINCT reviewer, work FROM ({}) JOIN @works USING (work) WHERE split = 'train'"
_SHOWN = f"""
    SELECT {sql.opaque("work")} AS paper_id, work FROM (SELECT work FROM @edges UNION SELECT work FROM @profiles)"""
_PROFILES = f"""
    SELECT {sql.opaque("reviewer")} AS item, {sql.listed(sql.opaque("work"))} AS papers FROM @profiles GROUP BY 1"""
_AUTHORED = """
    SELECT reviewer, paper_id AS work FROM (SELECT DISTINCT reviewer FROM @reviews)
    JOIN @author_sources ON reviewer IN (concat(source, ':', source_id), IF(source = 'orcid', source_id, NULL))
    JOIN @authorships USING (author_id)"""


class Recommendation(Task):
    metric = "recall@20"
    inputs = pa.schema([("user", TEXT)])
    answers = pa.schema([("items", TEXTS)])
    """In the order of the imported line or, in a built set, the oldest first."""
    tables = {"papers": PAPERS, "items": pa.schema([("item", TEXT), ("papers", TEXTS)])}
    """An item's papers describe it: a paper itself, or a reviewer's own."""
    prediction = list[Id]
    files = "{train,valid,test}.txt with lines of `user item item ...`, or CiteULike's users.dat"

    def read(self, files: Files) -> Data | None:
        def row(line: str) -> Row:
            user, *items = words(line) or [""]
            files.count("repeated items of one user", len(items) - len(set(items)))
            return {"user": user, "items": list(dict.fromkeys(items))}

        def library(line: str) -> list[str]:
            if not (found := words(line)) or found[0] != str(len(found) - 1):
                raise ValueError("its first number is not the count of the others")
            return sorted(set(found[1:]))

        if parts := files.parts(r"{}\.txt"):
            splits = {split: list(files.each(file, lines(file), row)) for split, file in parts.items()}
        elif file := files.find(r"users\.dat"):
            numbered = ((at, (at, line)) for at, line in lines(file))
            rows = files.each(file, numbered, lambda one: {"user": str(one[0] - 1), "items": library(one[1])})
            splits = self.divide(list(rows), {"train": 8, "valid": 1, "test": 1}, files.seed)
        else:
            return None
        files.count("lines with no item", sum(not one["items"] for rows in splits.values() for one in rows))
        splits = {split: [one for one in rows if one["items"]] for split, rows in splits.items()}
        items = {item: [] for rows in splits.values() for one in rows for item in one["items"]}  # type: ignore[var-annotated]
        if file := files.beside(r"item_list\.txt"):
            items |= {
                found[1]: [] for _, line in lines(file) if len(found := words(line)) > 1 and found[1] != "remap_id"
            }
        if file := files.beside(r"item_papers\.json"):
            items |= document(file, dict[str, list[Id]])
        papers = papers_by_id(files, [files.beside(r"papers\.json")])
        described = [{"item": item, "papers": own or [item] * (item in papers)} for item, own in items.items()]
        return Data(splits, tables={"papers": papers.values(), "items": described})

    def owned(self, row: Row) -> Iterable[object]:
        """A user is in every split, with other items."""
        return [(row["user"], item) for item in row["items"]]

    def divide(self, rows: list[Row], shares: Mapping[str, int], seed: int) -> dict[str, list[Row]]:
        """Each user's items are divided, and some always stay for training."""
        splits: dict[str, list[Row]] = {split: [] for split in shares}
        for row in rows:
            rest = sorted(row["items"], key=lambda item: lot(seed, row["user"], item))
            order = {item: at for at, item in enumerate(row["items"])}.__getitem__
            for split in sorted(shares, key=lambda one: one == "train"):
                size = (
                    len(rest)
                    if split == "train"
                    else min(len(rest) - 1, round(len(row["items"]) * shares[split] / sum(shares.values())))
                )
                splits[split] += [{"user": row["user"], "items": sorted(rest[:size], key=order)}] * (size > 0)
                rest = rest[size:]
        return splits

    def export(self, exam: Set, parts: Parts) -> Written:
        for split, rows in parts.items():
            yield f"{split}.txt", self.submission(rows, [row["items"] for row in rows])
        yield "item_papers.json", as_json({row["item"]: row["papers"] for row in exam.table("items")})
        yield "papers.json", as_json({paper["paper_id"]: as_record(paper) for paper in exam.table("papers")})

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        return read_rankings(file)

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_lines((row["user"] for row in rows), predictions)

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        return listing_faults("item", prediction, exam.ids("items"))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """As officially, a user's training items take up no rank, and the validation items do."""
        known = {row["user"]: set(row["items"]) for row in exam.table("train")} if "train" in exam.splits else {}
        ranks = [
            ranks_of([item for item in ranking if item not in known.get(row["user"], ())], row["items"])
            for row, ranking in zip(rows, predictions, strict=True)
        ]
        return {
            "recall@20": mean([(own <= CUT).mean() for own in ranks]),
            "ndcg@20": mean([ndcg(own, CUT) for own in ranks]),
        }


class PaperRecommendation(Recommendation):
    name, title, unit = "paper-rec", "Paper recommendation", "user"

    def build(self, shop: "Workshop") -> Data:
        if shop.settings.clicks:
            shop.log("clicks", shop.settings.clicks, CLICKS)
            seen, labels = "SELECT user, paper_work AS work, time FROM @clicks", "the user's click log"
            if not shop.table("SELECT count(time) FROM @clicks")[0][0].as_py():
                labels += ", divided at random, since it has no column `time`"
        else:
            seen = _CITED
            labels = "derived: an author, by a source's id, is taken to have read what they cite"
        shop.step("seen", seen)
        shop.step("edges", _BY_TIME)
        shop.need("edges", f"nobody has clicked or cited {FEWEST} papers of the graph")
        tables = {
            "papers": shop.table(sql.papers("SELECT item AS paper_id, work FROM @edges")),
            "items": shop.table("SELECT DISTINCT item, array(item) AS papers FROM @edges"),
        }
        return Data(shop.splits(_ROWS), labels, tables)


class ReviewerRecommendation(Recommendation):
    name, title, unit = "reviewer-rec", "Reviewer recommendation", "submission"

    def build(self, shop: "Workshop") -> Data:
        known = "SELECT reviewer, work FROM @reviews"
        if shop.settings.reviews:
            shop.log("log", shop.settings.reviews, REVIEWS)
            shop.step("reviews", "SELECT reviewer, paper_work AS work FROM @log")
            known, labels = f"{known} UNION ALL {_AUTHORED}", "the user's review log"
        else:
            shop.step("reviews", "SELECT person AS reviewer, work FROM @people")
            labels = "derived: authorship stands in for reviewing, as a proxy, and bylines are hidden"
        shop.step("known", _KNOWN.format(known))
        shop.step("edges", _BY_FAMILY)
        shop.need("edges", "no paper has two reviewers, or authors with a source's id, who have two training papers")
        chosen = "(SELECT * FROM @known SEMI JOIN @edges USING (reviewer))"
        shop.step("profiles", sql.first(chosen, "reviewer", sql.lot("work"), CUT))
        tables = {"papers": shop.table(sql.papers(_SHOWN, shown="false")), "items": shop.table(_PROFILES)}
        return Data(shop.splits(_ROWS), labels, tables)
