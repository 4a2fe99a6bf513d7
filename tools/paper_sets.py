"""Find the labelled sets of papers in the data folder, and score a clustering in the way that is usual for each."""

import csv
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path

from oag.graph.lake.layout import Json
from tools import datasets
from tools.scores import Score, pairwise_score

REVIEW_SETS = tuple(f"dedupe-{name}" for name in ("respiratory", "stroke", "cytology-screening", "diabetes"))
"""The literature searches of systematic reviews, each merged from several databases."""
CSV_SETS = (*REVIEW_SETS, "dblp-scholar", "cora")
"""The sets that are CSV lists under `linking`. The others are dumps under `dumps`."""
OVERLAPPING = ({"dblp-scholar", "dblp-acm"}, {"vis", "vis-without-dois"})
Clusters = Mapping[str, Hashable]
"""The predicted cluster of each record."""


def folder_of(data: Path, name: str) -> Path:
    return data / ("linking" if name in CSV_SETS else "dumps") / name


def overlapping_sets(name: str) -> set[str]:
    """Return the name of a set, and the names of the sets that share records with it."""
    return next((group for group in OVERLAPPING if name in group), {name})


def labelled_pairs(folder: Path) -> dict[tuple[str, str], bool]:
    """Return whether each labelled pair of records is a match, for a set that is labelled by pairs."""
    with (folder / "truth" / "pairs.csv").open(encoding="utf-8", newline="") as lines:
        return {(f"csv:{row['left']}", f"csv:{row['right']}"): row["same"] == "1" for row in csv.DictReader(lines)}


def score_clusters(folder: Path, clusters: Clusters, is_counted: Callable[[str], bool] = bool) -> Json:
    """Score the clusters against a set's truth. `is_counted` selects labels, or the left records of labelled pairs."""
    if (folder / "truth" / "pairs.csv").exists():
        pairs = {records: same for records, same in labelled_pairs(folder).items() if is_counted(records[0])}
        joined = [same for (a, b), same in pairs.items() if clusters.get(a, a) == clusters.get(b, b)]
        return Score.from_counts(sum(joined), len(joined), sum(pairs.values()))._asdict()
    truth = datasets.read_labels(folder / "truth" / "papers.csv")
    labels = {record: label for record, label in truth.items() if is_counted(label)}
    if folder.name in REVIEW_SETS:
        return _score_removal(labels, clusters)
    return pairwise_score(labels, clusters)._asdict()


def _score_removal(labels: Mapping[str, str], clusters: Clusters) -> Json:
    """Score the removal of all but the first record of each cluster, as systematic reviews do.

    A duplicate that remains is `missed`, and a paper with no remaining record is `lost`.
    """
    first_labels: dict[Hashable, str] = {}
    for record, label in labels.items():
        first_labels.setdefault(clusters.get(record, record), label)
    papers, kept = len(set(labels.values())), Counter(first_labels.values())
    lost, missed, duplicates = papers - len(kept), kept.total() - len(kept), len(labels) - papers
    score = Score.from_counts(duplicates - missed, duplicates - missed + lost, duplicates)
    return {**score._asdict(), "missed": missed, "lost": lost}
