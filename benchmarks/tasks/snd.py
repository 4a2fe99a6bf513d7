"""Name disambiguation from scratch: divide one name's papers among the people who bear it."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Row, document
from oag.benchmarks.sets import BLIND, Set, lot
from oag.benchmarks.task import TEXTS, Data, Fault, Parts, Task, Written, of_listed_papers
from oag.benchmarks.tasks.common import whoiswho
from oag.benchmarks.tasks.common.papers import PAPERS
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, mean, pair_counts

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

_NAMES = f"""
    SELECT block AS name, is_held_out, sort_array(flatten(people)) AS papers, people FROM (
        SELECT block, is_held_out, sort_array(collect_list(own)) AS people
        FROM (SELECT block, is_held_out, {sql.listed("paper_id")} AS own FROM @namesakes GROUP BY 1, 2, person)
        GROUP BY 1, 2
    )"""


class Snd(Task):
    name, title, metric, unit = "snd", whoiswho.TITLE, "pairwise_f1", "name"
    inputs = pa.schema([("name", TEXT), ("papers", TEXTS)])
    answers = pa.schema([("people", pa.list_(TEXTS))])
    tables = {"papers": PAPERS}
    prediction = list[list[Id]]
    files = "train_author.json with train_pub.json, or sna_{valid,test}_{raw,pub,ground_truth}.json"

    def read(self, files: Files) -> Data | None:
        labelled = {"train": names} if (names := whoiswho.labelled_names(files)) else {}
        truths = files.parts(r"sna_{}(?:_author)?_ground_truth\.json")
        labelled |= {split: document(file, whoiswho.Names) for split, file in truths.items()}
        splits: dict[str, list[Row]] = {
            split: [
                _row(name, [p for own in people.values() for p in own], files)
                | {"people": sorted(sorted(own) for own in people.values() if own)}
                for name, people in some.items()
            ]
            for split, some in labelled.items()
        }
        unnamed = {"test": file} if (file := files.find(r"sna(?:_author)?_raw\.json")) else {}
        for split, file in (unnamed | files.parts(r"sna_{}(?:_author)?_raw\.json")).items():
            if split not in truths:
                splits[BLIND + split] = [
                    _row(name, own, files) for name, own in document(file, dict[str, list[Id]]).items()
                ]
        if not splits:
            return None
        wanted = (paper for rows in splits.values() for row in rows for paper in row["papers"])
        papers = whoiswho.papers_of(files, wanted, r"sna(?:_valid)?_pub\.json", r"sna_test_pub\.json")
        return Data(splits, tables={"papers": papers.values()})

    def export(self, exam: Set, parts: Parts) -> Written:
        for split, rows in parts.items():
            stem = "train" if split == "train" else f"sna_{split}"
            yield f"{stem}_pub.json", whoiswho.paper_file(exam, (paper for row in rows for paper in row["papers"]))
            if split != "train":
                yield f"{stem}_raw.json", as_json({row["name"]: row["papers"] for row in rows})
            if "people" in rows[0]:
                truth = {r["name"]: {f"{r['name']}-{at}": own for at, own in enumerate(r["people"])} for r in rows}
                yield f"{stem}_{'author' if split == 'train' else 'ground_truth'}.json", as_json(truth)

    def build(self, shop: "Workshop") -> Data:
        papers, labels = whoiswho.pooled_namesakes(shop)
        splits = shop.pooled(self, _NAMES)
        return Data(splits, labels, {"papers": of_listed_papers(papers, splits)})

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        """A paper that two namesakes wrote is listed twice, and may be given once or twice."""
        given, due = Counter(paper for own in prediction for paper in own), Counter[str](row["papers"])
        for paper in sorted(given | due):
            if not 0 < given[paper] <= due[paper]:
                kind = "missing" if not given[paper] else "repeated" if due[paper] else "unknown"
                yield f"{kind} paper", f"{paper} of {row['name']}"

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """As officially, a name with no right pair scores 0, even if it has no pairs. `_of_pairs` leaves those out."""
        counts = [_pair_counts(row["people"], found) for row, found in zip(rows, predictions, strict=True)]
        f1 = [right and 2 * right / (found + true) for right, found, true in counts]
        return {
            "pairwise_f1": mean(f1),
            "pairwise_precision": mean([right and right / found for right, found, _ in counts]),
            "pairwise_recall": mean([right and right / true for right, _, true in counts]),
            "pairwise_f1_of_pairs": mean([one for one, (*_, true) in zip(f1, counts, strict=True) if true]),
        }


def _row(name: str, papers: list[str], files: Files) -> Row:
    return {"name": name, "papers": sorted(papers, key=lambda paper: lot(files.seed, paper))}


def _pair_counts(people: list[list[str]], clusters: list[list[str]]) -> tuple[int, int, int]:
    cluster = {paper: at for at, own in enumerate(clusters) for paper in own}
    return pair_counts((cluster[paper], person) for person, own in enumerate(people) for paper in own)
