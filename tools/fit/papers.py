"""Fit the paper model: boosted trees on labelled lists, on DOIs and on corrupted copies."""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from oag.etl.kernels.arrays import codes
from oag.etl.link.papers.audit import RECORDS_SAMPLED, is_sampled, without_identifiers
from oag.etl.link.papers.items import paper_items
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.scoring import Model
from oag.etl.link.trees import MAX_LEAVES, Tree
from oag.etl.records import RECORDS
from oag.graph.flows.files import scan
from oag.graph.flows.flow import Flow
from oag.graph.lake.layout import Json
from oag.graph.settings import SparkSettings
from oag.graph.spark import start
from tools import datasets, local, paper_sets
from tools.fit.corruptions import Paper, write_lists
from tools.fit.logistic import Examples

FITTED_ON = (
    "the dedupe-* sets, dblp-scholar, cora, dblp-acm and vis-without-dois; DOIs of dumps/cs; and corrupted copies "
    "of records in dumps/cs and dumps/science. The weights of identifiers are set, not fitted"
)
FITTED_SETS = (*paper_sets.SETS, "vis-without-dois", "dblp-acm")
COPIED = 5_000
"""How many real records of each dump the corrupted copies start from."""
SYNTHETIC_WEIGHT = 0.2
"""There are more synthetic pairs than real ones, and the real ones should prevail where the two disagree."""
TREES = 200
PARAMETERS = {
    **{"objective": "binary", "num_leaves": MAX_LEAVES, "learning_rate": 0.1, "lambda_l2": 5, "min_data_in_leaf": 20},
    **{"max_bin": 63, "max_delta_step": 2, "feature_fraction": 0.6, "use_missing": False},
    **{"deterministic": True, "num_threads": 1, "seed": 0, "verbosity": -1},
}
AGAINST = (
    *(
        "words_swapped",
        "main_words_swapped",
        "main_words_added",
        "words_added",
        "one_word_replaced",
        "one_title_numbered",
        "recurring_title",
    ),
    *("exact_title_elsewhere", "first_author_missing", "authors_swapped", "no_author_shared"),
    *("other_venue", "venue_known_to_differ", "journal_and_conference", "other_pages", "other_last_page"),
    *("only_one_is_brief", "only_one_in_supplement", "other_volume", "other_issue", "years_apart", "same_source"),
)
"""These features may only lower a score, and the others only raise it, so that the trees are sane far from the data."""


def fit_papers(prior: Model, data: Path, work: Path, without: Collection[str] = ()) -> Model:
    """`prior` has the weights that no labels can teach: the labels of the largest set are its identifiers."""
    return boosted(prior, [one for name, one in examples(data, work).items() if name not in without])


def boosted(prior: Model, sets: list[Examples]) -> Model:
    names = [name for name in sets[0].features if name not in prior.weights]
    x = np.vstack([np.column_stack([one.features[name] for name in names]) for one in sets]).astype(np.float32)
    labels, weights = (np.concatenate([getattr(one, part) for one in sets]) for part in ("labels", "weights"))
    constraints = {"monotone_constraints": [-1 if name in AGAINST else 1 for name in names]}
    booster = lightgbm.train(PARAMETERS | constraints, lightgbm.Dataset(x, labels, weight=weights), TREES)

    def tree(node: Json) -> Tree:
        if "leaf_value" in node:
            return round(node["leaf_value"], 3)
        sides = tree(node["left_child"]), tree(node["right_child"])
        return [names[node["split_feature"]], round(node["threshold"], 4), *sides]

    return Model(0, prior.weights, [tree(one["tree_structure"]) for one in booster.dump_model()["tree_info"]])


@cache
def examples(data: Path, work: Path) -> dict[str, Examples]:
    found = {name: labelled(*one) for name, one in labelled_items(data, work).items()}
    return found | {"corrupted": replace(found["corrupted"], weights=found["corrupted"].weights * SYNTHETIC_WEIGHT)}


Truth = Mapping[Any, Any]
"""Each record's label, or whether each labelled pair of records matches."""


def labelled_items(data: Path, work: Path) -> dict[str, tuple[pa.Table, Truth]]:
    found: dict[str, tuple[pa.Table, Truth]] = {}
    for name in FITTED_SETS:
        folder = paper_sets.folder(data, name)
        clusters = folder / "truth" / "papers.csv"
        truth = datasets.truth(clusters) if clusters.exists() else paper_sets.labelled_pairs(folder)
        found[name] = _items(work, name, folder).collect().sort_by("id"), truth
    barred = datasets.scored_titles(data)
    found["cs"] = _by_doi(_items(work, "cs", data / "dumps" / "cs"), barred)
    papers = [one for name in ("cs", "science") for one in _real_papers(work, name, data / "dumps" / name, barred)]
    labels = write_lists(papers, work / "dumps" / "corrupted" / "csv")
    found["corrupted"] = _items(work, "corrupted", work / "dumps" / "corrupted").collect().sort_by("id"), labels
    return found


def _records(work: Path, name: str, dumps: Path) -> list[Path]:
    return datasets.parsed(work / f"{name}-parsed", dumps)


def _items(work: Path, name: str, dumps: Path) -> Flow:
    records = scan(start(SparkSettings(), work / "spark", 0), RECORDS, *_records(work, name, dumps))
    shutil.rmtree(work / "items" / name, ignore_errors=True)
    return paper_items(records, work / "items" / name)


def _by_doi(items: Flow, barred: set[str]) -> tuple[pa.Table, Truth]:
    """Without the audit's sample, and without the papers of the dumps that are scored."""
    items = items.where("doi IS NOT NULL AND NOT shared_doi").with_columns(truth="doi")
    [(count,)] = items.sql("SELECT count(*) AS n FROM piece").totals()
    table = without_identifiers(items.where(f"NOT ({is_sampled(RECORDS_SAMPLED / count)})")).collect().sort_by("id")
    rows = table.select(["members", "title", "truth"]).to_pylist()
    return table, {row["members"][0]: row["truth"] for row in rows if row["title"].replace(" ", "") not in barred}


def _real_papers(work: Path, name: str, dumps: Path, barred: set[str]) -> list[Paper]:
    """One record of each title. They are drawn by first author, so that a person's similar papers come together."""
    files = [file for folder in _records(work, name, dumps) for file in folder.glob("*.parquet")]
    columns = ["source_id", "title", "authors", "year", "venue", "volume", "issue", "first_page", "last_page"]
    usable = ds.field("venue").is_valid() & ds.field("authors").is_valid() & ds.field("title").is_valid()
    rows = ds.dataset(files).to_table(columns, usable).sort_by("source_id").to_pylist()
    rows = sorted(rows, key=lambda row: crc32(row["authors"][0]["name"].encode()))[: 2 * COPIED]
    papers = {
        key: Paper(
            *(row["title"], tuple(one["name"] for one in row["authors"][:20]), row["year"], row["venue"]["name"]),
            *(row["volume"] or "", row["issue"] or "", "-".join(filter(None, (row["first_page"], row["last_page"])))),
        )
        for key, row in zip(datasets.title_keys(rows), rows, strict=True)
        if key not in barred
    }
    return list(papers.values())[:COPIED]


def labelled(items: pa.Table, truth: Truth) -> Examples:
    """Every pair that is compared and has a label. A paper's many copies share the weight of a few pairs.

    A vetoed pair is left out unless its features show what is wrong: other pages, volumes or words.
    """
    linker = PaperLinker(Model(0, {}))
    left, right = local.compared_pairs(linker, items)
    members = [one[0] for one in items["members"].to_pylist()]
    if isinstance(next(iter(truth)), tuple):
        ends = (tuple(sorted((members[a], members[b]))) for a, b in zip(left, right, strict=True))
        answers = np.array([truth.get(pair, np.nan) for pair in ends], np.float64)
        weights = np.ones(len(left))
    else:
        label = codes(pa.array(list(map(truth.get, members)), pa.string()))
        answers = np.where((label[left] < 0) | (label[right] < 0), np.nan, label[left] == label[right])
        size = np.bincount(label + 1)[label + 1]
        weights = np.minimum(1, 4 / np.maximum(size[left], size[right]))
    known = ~np.isnan(answers)
    evidence = linker.evidence(items, left[known], right[known])
    is_vetoed = np.any(list(evidence.vetoes.values()), axis=0)
    is_shown = np.any([evidence.features[name] for name in ("other_pages", "other_volume", "words_swapped")], axis=0)
    return Examples.of(evidence.features, answers[known] == 1, ~is_vetoed | is_shown, weights[known])
