"""Real-time name disambiguation: give a new paper to one of the known people of its name, or to nobody."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import AliasChoices, BaseModel, Field

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Row, document
from oag.benchmarks.sets import BLIND, Set, lot
from oag.benchmarks.task import TEXTS, WHOLE, Data, Fault, Parts, Task, Written
from oag.benchmarks.tasks.common import whoiswho
from oag.benchmarks.tasks.common.papers import PAPERS
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Array, Measure, pooled

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

ASKED, NEWCOMERS = 5, 10
"""The newest fifth of a person's papers are asked, and one person in ten has no profile."""
# Few papers are held out, so a person's questions go back to the oldest of those in their newer half.
_PARTED = f"""
    SELECT *, (papers > 1 OR is_new) AND age <= greatest(
        ceil(papers / {ASKED}), max(IF(split = 'test' AND age <= ceil(papers / 2), age, 0)) OVER (PARTITION BY person)
    ) AS is_asked
    FROM (
        SELECT *, pmod({sql.lot("person", repr("new"))}, {NEWCOMERS}) = 0 AS is_new,
            count(*) OVER (PARTITION BY person) AS papers,
            row_number() OVER (PARTITION BY person ORDER BY year DESC, paper_id) AS age
        FROM @namesakes
    )"""
_ASKED = """
    SELECT concat(paper_id, '-', place) AS id, paper_id, place AS position, block AS name, split,
        IF(is_new, NULL, person) AS author_id FROM @parted WHERE is_asked"""
_PROFILES = f"""
    SELECT person AS author_id, block AS name, {sql.listed("paper_id")} AS papers
    FROM @parted WHERE NOT is_asked AND NOT is_new GROUP BY 1, 2"""


class Profile(BaseModel):
    name: str
    papers: list[Id] = Field(validation_alias=AliasChoices("papers", "pubs"))


def held_out(names: whoiswho.Names, papers: Mapping[str, Row], seed: int) -> tuple[list[Row], list[Row]]:
    """Questions and profiles from labelled names."""
    asked, profiles = dict[str, Row](), []
    for name, people in names.items():
        for person, own in people.items():
            author, is_new = lot(seed, name, person).hex()[:16], lot(seed, "new", name, person)[0] * NEWCOMERS < 256
            order = sorted(set(own), key=lambda key: (-(papers.get(key, {}).get("year") or 0), lot(seed, key)))
            for paper in order[: -(-len(order) // ASKED) * (len(order) > 1 or is_new)]:
                position = whoiswho.place_of(name, papers.get(paper))
                if position is not None and (key := f"{paper}-{position}") not in asked:
                    row = {"id": key, "paper_id": paper, "position": position, "name": name}
                    asked[key] = row | {"author_id": None if is_new else author}
                    order.remove(paper)
            profiles += [{"author_id": author, "name": name, "papers": sorted(order)}] * (bool(order) and not is_new)
    return list(asked.values()), profiles


class Rnd(Task):
    name, title, metric, unit = "rnd", whoiswho.TITLE, "weighted_f1", "paper"
    inputs = pa.schema([("id", TEXT), ("paper_id", TEXT), ("position", INT), ("name", TEXT)])
    answers = pa.schema([("author_id", TEXT)])
    tables = {"papers": PAPERS, "profiles": pa.schema([("author_id", TEXT), ("name", TEXT), ("papers", TEXTS)])}
    prediction = Id | None
    files = "whole_author_profile.json with cna_{valid,test}_{unass,pub,ground_truth}.json, or the files of snd"

    def read(self, files: Files) -> Data | None:
        if not (parts := files.parts(r"cna_{}_unass(?:_competition)?\.json")):
            if not (names := whoiswho.labelled_names(files)):
                return None
            papers = whoiswho.papers_of(files, (p for people in names.values() for own in people.values() for p in own))
            asked, profiles = held_out(names, papers, files.seed)
            labels = "derived: the newest papers of labelled people are held out, and some people have no profile"
            return Data({WHOLE: asked}, labels, {"papers": papers.values(), "profiles": profiles})
        known = document(files.needed("whole_author_profile.json", r"whole_author_profiles?\.json"), dict[str, Profile])
        profiles = [{"author_id": key, "name": one.name, "papers": sorted(one.papers)} for key, one in known.items()]
        keys = {
            split: list(files.each(file, enumerate(document(file, list[str]), 1), _asked))
            for split, file in parts.items()
        }
        wanted = [p for one in profiles for p in one["papers"]] + [
            r["paper_id"] for rows in keys.values() for r in rows
        ]
        patterns = (r"whole_author_profiles?_pub\.json", *(rf"cna_{split}_(?:unass_)?pub\.json" for split in parts))
        papers, splits = whoiswho.papers_of(files, wanted, *patterns), {}
        for split, rows in keys.items():
            for row in rows:
                byline = papers.get(row["paper_id"], {}).get("authors") or []
                row["name"] = byline[row["position"]]["name"] if row["position"] < len(byline) else ""
            if file := files.beside(rf"cna_{split}_ground_truth\.json"):
                truth = document(file, whoiswho.Names)
                given = (
                    (name, author, p)
                    for name, people in truth.items()
                    for author, own in people.items()
                    for p in set(own)
                )
                placed = dict(_placed(rows, given))
                files.count("true papers that are not asked about", len(placed.keys() - {row["id"] for row in rows}))
                rows = [row | {"author_id": placed.get(row["id"])} for row in rows]
            splits[split if file else BLIND + split] = rows
        return Data(splits, tables={"papers": papers.values(), "profiles": profiles})

    def export(self, exam: Set, parts: Parts) -> Written:
        profiles = exam.table("profiles")
        yield (
            "whole_author_profile.json",
            as_json({o["author_id"]: {"name": o["name"], "papers": o["papers"]} for o in profiles}),
        )
        yield "whole_author_profile_pub.json", whoiswho.paper_file(exam, (p for one in profiles for p in one["papers"]))
        for split, rows in parts.items():
            yield f"cna_{split}_unass.json", as_json([row["id"] for row in rows])
            yield f"cna_{split}_pub.json", whoiswho.paper_file(exam, (row["paper_id"] for row in rows))
            if "author_id" in rows[0]:
                truth: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
                for row in filter(lambda row: row["author_id"], rows):
                    truth[row["name"]][row["author_id"]].append(row["paper_id"])
                yield f"cna_{split}_ground_truth.json", as_json(truth)

    def build(self, shop: "Workshop") -> Data:
        """A question is in its paper's split. The profiles are what is already known, so all splits share them."""
        shop.step("namesakes", sql.namesakes())
        shop.need("namesakes", whoiswho.NO_NAMESAKES)
        shop.step("parted", _PARTED)
        papers = sql.papers("SELECT paper_id, work FROM @parted WHERE is_asked OR NOT is_new")
        return Data(
            shop.splits(_ASKED),
            whoiswho.LABELS,
            {"papers": shop.table(papers), "profiles": shop.table(_PROFILES)},
        )

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """A paper that is left out is given to nobody."""
        given = (("", author, paper) for author, own in document(file, dict[str, list[Id]]).items() for paper in own)
        placed = list(_placed(rows, given))
        named = {key for key, _ in placed}
        return placed + [(row["id"], None) for row in rows if row["id"] not in named]

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        given: dict[str, list[str]] = defaultdict(list)
        for row, author in zip(rows, predictions, strict=True):
            if author and row["paper_id"] not in given[author]:
                given[author].append(row["paper_id"])
        return as_json(given)

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        is_known = prediction in (None, row.get("author_id")) or prediction in exam.ids("profiles")
        return [] if is_known else [("unknown author", prediction)]

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """Officially, papers given to an author who has none in the truth cost nothing. In `micro_f1` they do."""
        true, found = defaultdict(set), defaultdict(set)
        for row, author in zip(rows, predictions, strict=True):
            true[row["author_id"]].add(row["paper_id"])
            found[author].add(row["paper_id"])
        authors = sorted((true.keys() | found.keys()) - {None})
        counts = [(len(true[one] & found[one]), len(found[one]), len(true[one])) for one in authors]
        right, given, due = np.array(counts, float).reshape(-1, 3).T
        weight = np.round(due / max(1, due.sum()), 6)
        shares = np.round([right / np.maximum(1, given), right / np.maximum(1, due)], 6)

        def weighted(times: Array) -> Array:
            return np.asarray(shares @ (times * weight) * weight.sum() / max(1e-12, times @ weight))

        return {
            "weighted_f1": Measure(
                len(due), lambda times: 2 * (both := weighted(times)).prod() / max(1e-12, both.sum())
            ),
            "weighted_precision": Measure(len(due), lambda times: weighted(times)[0]),
            "weighted_recall": Measure(len(due), lambda times: weighted(times)[1]),
            "micro_f1": pooled(right, given, due)["f1"],
        }

    def group(self, row: Row) -> object:
        return row["name"]


def _asked(key: str) -> Row:
    paper, _, position = key.rpartition("-")
    if not paper or not position.isdecimal() or len(position) > 6:
        raise ValueError(f"{key!r} is not PAPER-POSITION")
    return {"id": key, "paper_id": paper, "position": int(position)}


def _placed(rows: list[Row], given: Iterable[tuple[str, str, str]]) -> Iterator[tuple[str, str]]:
    """The row of each (name, author, paper), since the files name no position. One too many is a repeat."""
    of_paper, taken = defaultdict(list), dict[str, str]()
    for row in rows:
        of_paper[row["paper_id"]].append(row)
    for name, author, paper in given:
        options = of_paper.get(paper) or [{"id": paper, "name": ""}]
        row = min(
            options,
            key=lambda one: (
                taken.get(one["id"]) != author,
                one["id"] in taken,
                len(options) > 1 and bool(name) and whoiswho.place_of(name, {"authors": [one]}) is None,
            ),
        )
        taken[row["id"]] = author
        yield row["id"], author
