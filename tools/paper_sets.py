"""The labelled sets of papers under `DATA`, and the score that is usual for each."""

import csv
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path

from oag.graph.lake.layout import Json
from tools import datasets
from tools.scores import Score, pairwise

REVIEWS = tuple(f"dedupe-{name}" for name in ("respiratory", "stroke", "cytology-screening", "diabetes"))
"""The searches of systematic reviews, each merged from several databases."""
SETS = (*REVIEWS, "dblp-scholar", "cora")
"""These are lists in CSV, under `linking`."""
OVERLAPPING = ({"dblp-scholar", "dblp-acm"}, {"vis", "vis-without-dois"})
Clusters = Mapping[str, Hashable]


def folder(data: Path, name: str) -> Path:
    return data / ("linking" if name in SETS else "dumps") / name


def overlapping(name: str) -> set[str]:
    """A set, and those that share records with it."""
    return next((group for group in OVERLAPPING if name in group), {name})


def labelled_pairs(folder: Path) -> dict[tuple[str, str], bool]:
    with (folder / "truth" / "pairs.csv").open(encoding="utf-8", newline="") as lines:
        return {(f"csv:{row['left']}", f"csv:{row['right']}"): row["same"] == "1" for row in csv.DictReader(lines)}


def score(folder: Path, found: Clusters, is_counted: Callable[[str], bool] = bool) -> Json:
    """On the labels, or the left ends of the labelled pairs, that are counted."""
    if (folder / "truth" / "pairs.csv").exists():
        pairs = {ends: same for ends, same in labelled_pairs(folder).items() if is_counted(ends[0])}
        joined = [same for (a, b), same in pairs.items() if found.get(a, a) == found.get(b, b)]
        return Score.of(sum(joined), len(joined), sum(pairs.values()))._asdict()
    labels = {one: label for one, label in datasets.truth(folder / "truth" / "papers.csv").items() if is_counted(label)}
    return removed(labels, found) if folder.name in REVIEWS else pairwise(labels, found)._asdict()


def removed(labels: Mapping[str, str], found: Clusters) -> Json:
    """Keep each cluster's first record. A duplicate that is left is missed, and a paper with no record left is lost."""
    first: dict[Hashable, str] = {}
    for record, label in labels.items():
        first.setdefault(found.get(record, record), label)
    papers, left = len(set(labels.values())), Counter(first.values())
    lost, missed, due = papers - len(left), left.total() - len(left), len(labels) - papers
    return {**Score.of(due - missed, due - missed + lost, due)._asdict(), "missed": missed, "lost": lost}
