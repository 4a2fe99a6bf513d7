"""Name disambiguation from scratch (SND): divide the papers under one name among the people who have that name."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pyarrow as pa

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Id, Row, read_json
from oag.benchmarks.sampling import hash_shuffle
from oag.benchmarks.sets import BLIND, BenchmarkSet, Splits, all_rows, keep_listed_papers, listed_papers
from oag.benchmarks.task import TEXTS, Metrics, Problems, Task, TaskData, TextFiles
from oag.benchmarks.tasks.common import whoiswho
from oag.benchmarks.tasks.common.papers import PAPERS, format_papers_json
from oag.graph.schema.tables import TEXT
from oag.metrics import mean, pair_counts

# One row for each name in each pool. `papers` is sorted by opaque id, so that its order does not reveal `people`.
_ROWS = f"""
    SELECT name_key AS name, is_held_out, sort_array(flatten(people)) AS papers, people FROM (
        SELECT name_key, is_held_out, sort_array(collect_list(ids)) AS people
        FROM (SELECT name_key, is_held_out, {sql.sorted_set("paper_id")} AS ids FROM @namesakes GROUP BY 1, 2, person)
        GROUP BY 1, 2
    )"""


class Snd(Task):
    """Name disambiguation from scratch: divide the papers under one name into a list of paper ids for each person."""

    name, family, metric, row_noun = "snd", whoiswho.FAMILY, "pairwise_f1", "name"
    inputs = pa.schema({"name": TEXT, "papers": TEXTS})
    answers = pa.schema({"people": pa.list_(TEXTS)})
    tables = {"papers": PAPERS}
    prediction_type = list[list[Id]]
    expected_files = "train_author.json with train_pub.json, or sna_{valid,test}_{raw,pub,ground_truth}.json"

    def read_official(self, files: InputFiles) -> TaskData | None:
        def make_row(name: str, papers: Iterable[str]) -> Row:
            """Return the row of one author name, with its paper ids shuffled."""
            return {"name": name, "papers": hash_shuffle(papers, files.seed)}

        def labelled_row(name: str, people: dict[str, list[str]]) -> Row:
            """Return the row of one author name with its answer, `people`: a list of paper ids for each person."""
            clusters = sorted(sorted(papers) for papers in people.values() if papers)
            return make_row(name, chain(*clusters)) | {"people": clusters}

        labelled = {"train": names} if (names := whoiswho.read_labelled_names(files)) else {}
        answer_files = files.find_splits(r"sna_{}(?:_author)?_ground_truth\.json")
        labelled |= {split: read_json(file, whoiswho.LabelledNames) for split, file in answer_files.items()}
        splits = {split: [labelled_row(*item) for item in names.items()] for split, names in labelled.items()}
        unlabelled = files.find_for_split("test", r"sna(?:_author)?_raw\.json")
        unlabelled |= files.find_splits(r"sna_{}(?:_author)?_raw\.json")
        for split, file in unlabelled.items():
            if split not in answer_files:
                splits[BLIND + split] = [make_row(*item) for item in read_json(file, dict[str, list[Id]]).items()]
        if not splits:
            return None
        wanted = listed_papers(all_rows(splits))
        papers = whoiswho.read_papers(files, wanted, r"sna(?:_valid)?_pub\.json", r"sna_test_pub\.json")
        return TaskData(splits, tables={"papers": papers.values()})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            stem = "train" if split == "train" else f"sna_{split}"
            yield f"{stem}_pub.json", format_papers_json(benchmark, listed_papers(rows))
            if split != "train" or "people" not in rows[0]:
                yield f"sna_{split}_raw.json", as_json({row["name"]: row["papers"] for row in rows})
            if "people" in rows[0]:
                truth = {r["name"]: {f"{r['name']}-{i}": papers for i, papers in enumerate(r["people"])} for r in rows}
                yield f"{stem}_{'author' if split == 'train' else 'ground_truth'}.json", as_json(truth)

    def build(self, context: BuildContext) -> TaskData:
        papers, labels = whoiswho.build_namesakes(context)
        splits = self.split_pools(context.rows(_ROWS), context.seed)
        return TaskData(splits, labels, {"papers": keep_listed_papers(papers, splits)})

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        """Yield a (problem, paper) pair for each paper that the predicted clusters omit, repeat or should not have.

        A paper that two people with the same name wrote together is listed twice, and may be given once or twice.
        """
        predicted, expected = Counter[str](chain(*prediction)), Counter[str](row["papers"])
        for paper in sorted(predicted | expected):
            if not 0 < predicted[paper] <= expected[paper]:
                kind = "missing" if not predicted[paper] else "repeated" if expected[paper] else "unknown"
                yield f"{kind} paper", f"{paper} of {row['name']}"

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the precision, recall and F1 over pairs of papers in the same cluster, averaged over the names.

        As in the official code, a name with no correct pair scores 0, even if it has no true pair.
        `pairwise_f1_of_pairs` leaves out the names that have no true pair.
        """
        counts = [_count_pairs(row["people"], clusters) for row, clusters in zip(rows, predictions, strict=True)]
        f1 = [correct and 2 * correct / (predicted + true) for correct, predicted, true in counts]
        return {
            "pairwise_f1": mean(f1),
            "pairwise_precision": mean([correct and correct / predicted for correct, predicted, _ in counts]),
            "pairwise_recall": mean([correct and correct / true for correct, _, true in counts]),
            "pairwise_f1_of_pairs": mean([value for value, (*_, true) in zip(f1, counts, strict=True) if true]),
        }


def _count_pairs(people: list[list[str]], clusters: list[list[str]]) -> tuple[int, int, int]:
    """Return the numbers of correct, predicted and true pairs of papers."""
    cluster_of = {paper: cluster for cluster, papers in enumerate(clusters) for paper in papers}
    return pair_counts((cluster_of[paper], person) for person, papers in enumerate(people) for paper in papers)
