"""Incorrect assignment detection: which papers of a profile are somebody else's?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Number, Row, at, document, shaped
from oag.benchmarks.sets import BLIND, Set, lot
from oag.benchmarks.task import TEXTS, WHOLE, Data, Fault, Parts, Task, Written, listing_faults, of_listed_papers
from oag.benchmarks.tasks.common import whoiswho
from oag.benchmarks.tasks.common.papers import PAPERS
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, area_under_curve, average_precision, mean

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

FEWEST, WRONG_ONE_IN = 5, 8
"""A simulated profile has at least so many right papers, and a wrong one for each eight of them."""
FEWEST_BUILT = 3
"""In place of `FEWEST` in a built set, where a person has few held-out papers."""
_SIMULATED = "the errors are simulated, by mixing namesakes' papers into labelled people's"
_PEOPLE = f"SELECT is_held_out, block, person, {sql.listed('paper_id')} AS papers FROM @namesakes GROUP BY 1, 2, 3"

# The paper's cross-check: another source's profile, whose papers DBLP gives to more than one person.
_PROFILES = """
    WITH seen AS (
        SELECT o.id, work, min(person) AS person, min(block) AS block FROM @slots LATERAL VIEW explode(others) AS o
        WHERE is_vouched GROUP BY 1, 2 HAVING count(*) = 1
    ), owned AS (
        SELECT id, mode(person, true) AS owner, mode(block, true) AS name FROM seen
        GROUP BY 1 HAVING count(DISTINCT person) > 1 AND count(*) <= 500
    )
    SELECT id, name, work, person <> owner AS is_wrong, is_held_out
    FROM seen JOIN owned USING (id) JOIN @works USING (work)"""


def _checked(pool: str) -> str:
    """A query for the profiles that have wrong papers in a pool, and more right ones."""
    return f"""
        SELECT {sql.opaque("id")} AS author_id, name,
            {sql.listed(f"struct({sql.opaque('work')} AS paper_id, work)")} AS held,
            {sql.listed(sql.opaque("work"), "is_wrong")} AS outliers
        FROM @profiles WHERE {pool} GROUP BY id, name HAVING size(outliers) > 0 AND 2 * size(outliers) < count(*)
        ORDER BY {sql.lot("id")} LIMIT @few"""


class Labelled(BaseModel):
    name: str
    normal_data: list[Id]
    outliers: list[Id]


class Unlabelled(BaseModel):
    name: str
    papers: list[Id]


class Ind(Task):
    name, title, metric, unit = "ind", whoiswho.TITLE, "weighted_auc", "author"
    inputs = pa.schema([("author_id", TEXT), ("name", TEXT), ("papers", TEXTS)])
    answers = pa.schema([("outliers", TEXTS)])
    tables = {"papers": PAPERS}
    prediction = dict[Id, Number]
    files = "train_author.json or ind_{valid,test}_author.json with pid_to_info_all.json, or the files of snd"

    def read(self, files: Files) -> Data | None:
        def row(key: str, name: str, papers: list[str], outliers: list[str]) -> Row:
            order = sorted({*papers, *outliers}, key=lambda paper: lot(files.seed, key, paper))
            files.count("papers listed twice in a profile", len(papers) + len(outliers) - len(order))
            return {"author_id": key, "name": name, "papers": order, "outliers": sorted(set(outliers))}

        truths = files.parts(r"ind_{}_author_ground_truth\.json")
        labelled = {split: document(file, dict[str, Labelled]) for split, file in truths.items()}
        data = Data({})
        if found := whoiswho.training_file(files):
            with at(found[0]):
                if whoiswho.holds_profiles(found[1]):
                    labelled["train"] = shaped(found[1], dict[str, Labelled])
                else:
                    labelled[WHOLE] = dict(_mixed(shaped(found[1], whoiswho.Names), files.seed))
                    data.labels = f"derived: {_SIMULATED}"
        for split, some in labelled.items():
            data.splits[split] = [row(key, one.name, one.normal_data, one.outliers) for key, one in some.items()]
        for split, file in files.parts(r"ind_{}_author(?:_filter_public)?\.json").items():
            if split not in truths:
                unlabelled = document(file, dict[str, Unlabelled])
                data.splits[BLIND + split] = [row(key, one.name, one.papers, []) for key, one in unlabelled.items()]
        if not data.splits:
            return None
        wanted = (paper for rows in data.splits.values() for one in rows for paper in one["papers"])
        data.tables["papers"] = whoiswho.papers_of(files, wanted).values()
        return data

    def export(self, exam: Set, parts: Parts) -> Written:
        yield (
            "pid_to_info_all.json",
            whoiswho.paper_file(exam, (p for rows in parts.values() for r in rows for p in r["papers"])),
        )
        for split, rows in parts.items():
            if split != "train":
                yield (
                    f"ind_{split}_author.json",
                    as_json({r["author_id"]: {"name": r["name"], "papers": r["papers"]} for r in rows}),
                )
            if "outliers" in rows[0]:
                truth = {
                    r["author_id"]: {
                        "name": r["name"],
                        "normal_data": [p for p in r["papers"] if p not in r["outliers"]],
                        "outliers": r["outliers"],
                    }
                    for r in rows
                }
                yield (
                    "train_author.json" if split == "train" else f"ind_{split}_author_ground_truth.json",
                    as_json(truth),
                )

    def build(self, shop: "Workshop") -> Data:
        shop.step("profiles", _PROFILES)
        shop.step("checked", sql.in_both_pools(_checked))
        if shop.has_enough_held_out("checked", "name"):
            papers = shop.table(sql.papers("SELECT inline(held) FROM @checked"))
            labels = "derived: a paper is wrong where DBLP gives it to another person than most of the profile"
            splits = shop.pooled(self, "SELECT *, held.paper_id AS papers FROM @checked")
        else:
            papers, labels = whoiswho.pooled_namesakes(shop)
            labels += f"; {_SIMULATED}"
            people, seed = shop.table(_PEOPLE).to_pylist(), shop.settings.seed
            splits = self.divide_pools([row for pool in (True, False) for row in _simulated(people, pool, seed)], seed)
        return Data(splits, labels, {"papers": of_listed_papers(papers, splits)})

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        found = listing_faults("paper", list(prediction), set(row["papers"]), is_whole=True)
        return ((kind, f"{paper} of {row['author_id']}") for kind, paper in found)

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """A high score means rightly assigned. A profile with only one class counts for nothing."""
        weights, auc, of_right, of_wrong = [], [], [], []
        for row, given in zip(rows, predictions, strict=True):
            if 0 < len(outliers := set(row["outliers"])) < len(given):
                scores, is_right = list(given.values()), [paper not in outliers for paper in given]
                weights.append(len(outliers))
                auc.append(area_under_curve(scores, is_right).value)
                of_right.append(average_precision(scores, is_right))
                of_wrong.append(average_precision([-one for one in scores], [not one for one in is_right]))
        return {
            "weighted_auc": mean(auc, weights),
            "weighted_map": mean(of_right, weights),
            "weighted_map_outliers": mean(of_wrong, weights),
            "macro_auc": mean(auc),
            "macro_map_outliers": mean(of_wrong),
        }

    def group(self, row: Row) -> object:
        return row["name"]


def _simulated(people: list[Row], is_held_out: bool, seed: int) -> Iterator[Row]:
    """Rows with simulated errors, from the `_PEOPLE` of one pool."""
    names: whoiswho.Names = defaultdict(dict)
    for one in sorted(people, key=itemgetter("person")):
        if one["is_held_out"] == is_held_out:
            names[one["block"]][one["person"]] = one["papers"]
    for key, profile in _mixed(names, seed, FEWEST_BUILT):
        wrong = sorted(profile.outliers)
        row = {"author_id": key, "name": profile.name, "papers": sorted(profile.normal_data + wrong), "outliers": wrong}
        yield row | {"is_held_out": is_held_out}


def _mixed(names: whoiswho.Names, seed: int, fewest: int = FEWEST) -> Iterator[tuple[str, Labelled]]:
    """A paper is moved, never copied: one that stood in two profiles would be known to be wrong in one."""
    for name, people in names.items():
        kept, spare = {}, list[tuple[str, str]]()
        for person, own in people.items():
            order = sorted(own, key=lambda paper: lot(seed, paper))
            given = -(-len(own) // WRONG_ONE_IN) if len(own) >= fewest else len(own)
            kept[person], spare = order[given:], spare + [(person, paper) for paper in order[:given]]
        spare.sort(key=lambda one: lot(seed, *one))
        for person, own in kept.items():
            wrong = [one for one in spare if one[1] not in people[person]][: -(-len(own) // WRONG_ONE_IN)]
            spare = [one for one in spare if one not in wrong]
            if wrong:
                profile = Labelled(name=name, normal_data=own, outliers=[paper for _, paper in wrong])
                yield lot(seed, name, person).hex()[:16], profile
