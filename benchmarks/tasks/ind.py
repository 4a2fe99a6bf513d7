"""Incorrect assignment detection (IND): which papers in an author's profile are by someone else?

Those papers are the profile's *outliers*. Where no real errors are labelled, they are simulated.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Id, Number, Row, read_json
from oag.benchmarks.sampling import hash_shuffle, hashed_id, seeded_hash
from oag.benchmarks.sets import BLIND, UNSPLIT, BenchmarkSet, Splits, all_rows, keep_listed_papers, listed_papers
from oag.benchmarks.task import TEXTS, Metrics, Problems, Task, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common import whoiswho
from oag.benchmarks.tasks.common.papers import PAPERS, format_papers_json
from oag.graph.schema.tables import TEXT
from oag.metrics import area_under_curve, average_precision, mean

PAPERS_PER_OUTLIER = 8
"""A simulated profile has up to one outlier for this many correct papers."""
MIN_PAPERS_IMPORTED, MIN_PAPERS_BUILT = 5, 3
"""A person needs this many papers for a simulated profile. In a built set, a person has few held-out papers."""
_SIMULATED = "the errors are simulated, by mixing namesakes' papers into labelled people's"
_PEOPLE = f"""
    SELECT is_held_out, name_key, person, {sql.sorted_set("paper_id")} AS papers FROM @namesakes GROUP BY 1, 2, 3"""

# The *cross-check* of the OAG-Bench paper finds real errors: the profiles of another source whose papers DBLP gives to
# several people. The commonest of those people is the profile's owner, and the others' papers are outliers.
_PROFILES = """
    WITH authored AS (
        SELECT o.id, work, min(person) AS person, min(name_key) AS name_key
        FROM @mentions LATERAL VIEW explode(other_ids) AS o WHERE is_verified GROUP BY 1, 2 HAVING count(*) = 1
    ), owners AS (
        SELECT id, mode(person, true) AS owner, mode(name_key, true) AS name FROM authored
        GROUP BY 1 HAVING count(DISTINCT person) > 1 AND count(*) <= 500
    )
    SELECT id, name, work, person <> owner AS is_outlier, is_held_out
    FROM authored JOIN owners USING (id) JOIN @works USING (work)"""


def _cross_checked_query(pool: str) -> str:
    """Return a query for other sources' author profiles in which DBLP gives a minority of papers to someone else.

    Those papers are the `outliers`. `pool` is the SQL condition on the papers that are used.
    """
    return f"""
        SELECT {sql.opaque_id("id")} AS author_id, name, {sql.WORK_LIST} AS works,
            {sql.sorted_set(sql.PAPER_ID, "is_outlier")} AS outliers
        FROM @profiles WHERE {pool} GROUP BY id, name HAVING size(outliers) > 0 AND 2 * size(outliers) < count(*)
        ORDER BY {sql.random_key("id")} LIMIT @rows_div20"""


class LabelledProfile(BaseModel):
    """A profile in an official file with answers. `normal_data` lists the papers that are correctly assigned."""

    name: str
    normal_data: list[Id]
    outliers: list[Id]


class UnlabelledProfile(BaseModel):
    """A profile in an official file without answers."""

    name: str
    papers: list[Id]


class Ind(Task):
    """Incorrect assignment detection: score each of an author's papers, high if it is really theirs."""

    name, family, metric, row_noun = "ind", whoiswho.FAMILY, "weighted_auc", "author"
    inputs = pa.schema({"author_id": TEXT, "name": TEXT, "papers": TEXTS})
    answers = pa.schema({"outliers": TEXTS})
    tables = {"papers": PAPERS}
    prediction_type = dict[Id, Number]
    expected_files = "train_author.json or ind_{valid,test}_author.json with pid_to_info_all.json, or the files of snd"

    def read_official(self, files: InputFiles) -> TaskData | None:
        def make_row(author_id: str, name: str, papers: list[str], outliers: list[str]) -> Row:
            """Return an author's row, with the correct papers and the wrongly assigned `outliers` shuffled together."""
            mixed = hash_shuffle({*papers, *outliers}, files.seed, author_id)
            files.count("papers listed twice in a profile", len(papers) + len(outliers) - len(mixed))
            return {"author_id": author_id, "name": name, "papers": mixed, "outliers": sorted(set(outliers))}

        data = TaskData({})
        answer_files = files.find_splits(r"ind_{}_author_ground_truth\.json")
        labelled = {split: read_json(file, dict[str, LabelledProfile]) for split, file in answer_files.items()}
        if (names := whoiswho.read_labelled_names(files)) is not None:
            labelled[UNSPLIT] = dict(_simulate_profiles(names, files.seed, MIN_PAPERS_IMPORTED))
            data.labels = f"derived: {_SIMULATED}"
        elif file := whoiswho.find_training_file(files):
            labelled["train"] = read_json(file, dict[str, LabelledProfile])
        for split, profiles in labelled.items():
            data.splits[split] = [make_row(key, p.name, p.normal_data, p.outliers) for key, p in profiles.items()]
        for split, file in files.find_splits(r"ind_{}_author(?:_filter_public)?\.json").items():
            if split not in answer_files:
                profiles = read_json(file, dict[str, UnlabelledProfile])
                data.splits[BLIND + split] = [make_row(key, p.name, p.papers, []) for key, p in profiles.items()]
        if not data.splits:
            return None
        data.tables["papers"] = whoiswho.read_papers(files, listed_papers(all_rows(data.splits))).values()
        return data

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        def answer(row: Row) -> Row:
            """Return an author's name, correctly assigned papers and outliers, in the official format."""
            correct = [paper for paper in row["papers"] if paper not in row["outliers"]]
            return {"name": row["name"], "normal_data": correct, "outliers": row["outliers"]}

        yield "pid_to_info_all.json", format_papers_json(benchmark, listed_papers(all_rows(splits)))
        for split, rows in splits.items():
            if split != "train" or "outliers" not in rows[0]:
                profiles = {row["author_id"]: {"name": row["name"], "papers": row["papers"]} for row in rows}
                yield f"ind_{split}_author.json", as_json(profiles)
            if "outliers" in rows[0]:
                name = "train_author.json" if split == "train" else f"ind_{split}_author_ground_truth.json"
                yield name, as_json({row["author_id"]: answer(row) for row in rows})

    def build(self, context: BuildContext) -> TaskData:
        """Build author profiles that contain some papers by other people.

        Real errors, where DBLP disagrees with another source, are used if enough are on held-out papers. Otherwise the
        errors are simulated.
        """
        context.step("profiles", _PROFILES)
        context.step("cross_checked", sql.in_both_pools(_cross_checked_query))
        if context.has_enough_held_out("cross_checked", "name"):
            papers = context.table(sql.papers("SELECT inline(works) FROM @cross_checked"))
            labels = "derived: a paper is wrong where DBLP gives it to another person than most of the profile"
            rows = context.rows("SELECT *, works.paper_id AS papers FROM @cross_checked")
        else:
            papers, labels = whoiswho.build_namesakes(context)
            labels, people = f"{labels}; {_SIMULATED}", context.rows(_PEOPLE)
            rows = [row for flag in (True, False) for row in _simulate_pool(people, flag, context.seed)]
        splits = self.split_pools(rows, context.seed)
        return TaskData(splits, labels, {"papers": keep_listed_papers(papers, splits)})

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        problems = check_list("paper", list(prediction), set(row["papers"]), require_all=True)
        return ((kind, f"{paper} of {row['author_id']}") for kind, paper in problems)

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the AUC and average precision of telling each author's own papers from wrongly assigned ones.

        An author's weight is their number of wrong papers. An author whose papers are all right or all wrong is left
        out.
        """
        weights, auc, ap_correct, ap_outliers = [], [], [], []
        for row, score_of in zip(rows, predictions, strict=True):
            if 0 < len(outliers := set(row["outliers"])) < len(score_of):
                scores, is_correct = np.array(list(score_of.values())), np.array([p not in outliers for p in score_of])
                weights.append(len(outliers))
                auc.append(area_under_curve(scores, is_correct).value)
                ap_correct.append(average_precision(scores, is_correct))
                ap_outliers.append(average_precision(-scores, ~is_correct))
        return {
            "weighted_auc": mean(auc, weights),
            "weighted_map": mean(ap_correct, weights),
            "weighted_map_outliers": mean(ap_outliers, weights),
            "macro_auc": mean(auc),
            "macro_map_outliers": mean(ap_outliers),
        }

    def group_key(self, row: Row) -> object:
        return row["name"]


def _simulate_pool(people: list[Row], is_held_out: bool, seed: int) -> Iterator[Row]:
    """Yield author profiles with other people's papers mixed in, using only the held-out people or only the others."""
    names: whoiswho.LabelledNames = defaultdict(dict)
    for person in sorted(people, key=itemgetter("person")):
        if person["is_held_out"] == is_held_out:
            names[person["name_key"]][person["person"]] = person["papers"]
    for author_id, profile in _simulate_profiles(names, seed, MIN_PAPERS_BUILT):
        row = {"author_id": author_id, "name": profile.name, "is_held_out": is_held_out}
        yield row | {"papers": sorted(profile.normal_data + profile.outliers), "outliers": sorted(profile.outliers)}


def _simulate_profiles(
    names: whoiswho.LabelledNames, seed: int, min_papers: int
) -> Iterator[tuple[str, LabelledProfile]]:
    """Yield ids and profiles in which some papers come from other people with the same name.

    Each person donates an eighth of their papers, or all if they have fewer than `min_papers`. A paper is moved and
    never copied, because a paper that appeared in two profiles would obviously be wrong in one of them.
    """
    for name, people in names.items():
        kept, donated = {}, list[tuple[str, str]]()
        for person, papers in people.items():
            order = hash_shuffle(papers, seed)
            count = ceil(len(papers) / PAPERS_PER_OUTLIER) if len(papers) >= min_papers else len(papers)
            kept[person] = order[count:]
            donated += [(person, paper) for paper in order[:count]]
        donated.sort(key=lambda donation: seeded_hash(seed, *donation))
        for person, papers in kept.items():
            eligible = [(donor, paper) for donor, paper in donated if paper not in people[person]]
            if taken := eligible[: ceil(len(papers) / PAPERS_PER_OUTLIER)]:
                donated = [donation for donation in donated if donation not in taken]
                profile = LabelledProfile(name=name, normal_data=papers, outliers=[paper for _, paper in taken])
                yield hashed_id(seed, name, person), profile
