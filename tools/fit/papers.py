"""Fit the paper model, which is boosted trees, on labelled sets, on records labelled by DOI, and on synthetic lists."""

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
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.arrays import factorize
from oag.etl.link.papers.audit import SAMPLE_SIZE, doi_sample_filter, hide_identifiers
from oag.etl.link.papers.items import paper_items
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.scoring import Model
from oag.etl.link.trees import MAX_LEAVES, Tree
from oag.etl.takedowns.remaining import remaining_records
from oag.graph.lake.layout import Json
from oag.graph.settings import SparkSettings
from oag.graph.spark.session import start_spark
from tools import datasets, local, paper_sets
from tools.fit.corruptions import Paper, write_lists
from tools.fit.logistic import Examples, stack_examples

FITTED_ON = (
    "the dedupe-* sets, dblp-scholar, cora, dblp-acm and vis-without-dois; DOIs of dumps/cs; and corrupted copies "
    "of records in dumps/cs and dumps/science. The weights of identifiers are set, not fitted"
)
TRAINING_SETS = (*paper_sets.CSV_SETS, "vis-without-dois", "dblp-acm")
PAPERS_COPIED = 5_000
"""The number of real records from each dump that the synthetic lists are made from."""
SYNTHETIC_WEIGHT = 0.2
"""There are more synthetic pairs than real ones, and the real ones should prevail where the two disagree."""
TREE_COUNT = 200
PARAMETERS = {
    **{"objective": "binary", "num_leaves": MAX_LEAVES, "learning_rate": 0.1, "lambda_l2": 5, "min_data_in_leaf": 20},
    **{"max_bin": 63, "max_delta_step": 2, "feature_fraction": 0.6, "use_missing": False},
    **{"deterministic": True, "num_threads": 1, "seed": 0, "verbosity": -1},
}
NEGATIVE_FEATURES = (
    "words_swapped main_words_swapped main_words_added words_added one_word_replaced one_title_numbered "
    "recurring_title exact_title_elsewhere first_author_missing authors_swapped no_author_shared other_venue "
    "venue_known_to_differ journal_and_conference other_pages other_last_page only_one_is_brief "
    "only_one_in_supplement other_volume other_issue years_apart same_source"
).split()
"""These may only lower a score, and other features only raise it, so that the trees stay sensible on unusual data."""
Truth = Mapping[Any, Any]
"""Either each record's label, or whether each labelled pair of records is a match."""


def fit_papers(prior: Model, data: Path, work: Path, without: Collection[str] = ()) -> Model:
    """Fit the trees on all the sets except those named in `without`.

    The features in `prior` are those of identifiers, and keep its weights. They cannot be learnt, because the labels
    of the largest set are its identifiers.
    """
    sets = [examples for name, examples in training_examples(data, work).items() if name not in without]
    names = [name for name in sets[0].features if name not in prior.weights]
    x, labels, weights = stack_examples(sets, names)
    parameters = PARAMETERS | {"monotone_constraints": [-1 if name in NEGATIVE_FEATURES else 1 for name in names]}
    booster = lightgbm.train(parameters, lightgbm.Dataset(x.astype(np.float32), labels, weight=weights), TREE_COUNT)

    def convert(node: Json) -> Tree:
        if "leaf_value" in node:
            return round(node["leaf_value"], 3)
        children = convert(node["left_child"]), convert(node["right_child"])
        return [names[node["split_feature"]], round(node["threshold"], 4), *children]

    return Model(0, prior.weights, [convert(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]])


@cache
def training_examples(data: Path, work: Path) -> dict[str, Examples]:
    """Return the labelled pairs of each of `TRAINING_SETS`, of `cs`, and of the synthetic lists as `corrupted`."""
    sets = {}
    for name in TRAINING_SETS:
        folder = paper_sets.folder_of(data, name)
        clusters = folder / "truth" / "papers.csv"
        truth: Truth = datasets.read_labels(clusters) if clusters.exists() else paper_sets.labelled_pairs(folder)
        sets[name] = _label_pairs(_build_items(work, name, folder), truth)
    test_titles = datasets.evaluation_titles(data)
    sets["cs"] = _label_pairs_by_doi(_build_items(work, "cs", data / "dumps" / "cs"), test_titles)
    papers = [paper for name in ("cs", "science") for paper in _sample_papers(data, work, name, test_titles)]
    labels = write_lists(papers, work / "dumps" / "corrupted" / "csv")
    synthetic = _label_pairs(_build_items(work, "corrupted", work / "dumps" / "corrupted"), labels)
    return sets | {"corrupted": replace(synthetic, weights=synthetic.weights * SYNTHETIC_WEIGHT)}


def _build_items(work: Path, name: str, dumps: Path) -> DataFrame:
    """Parse the dumps, and turn their records into the paper linker's items."""
    spark = start_spark(SparkSettings(), work / "spark", 0)
    parsed = [records.parent for records in datasets.parse_dumps(work / f"{name}-parsed", dumps)]
    shutil.rmtree(scratch := work / "items" / name, ignore_errors=True)
    return paper_items(remaining_records(spark, parsed, scratch), scratch)


def _label_pairs_by_doi(items: DataFrame, test_titles: set[str]) -> Examples:
    """Label pairs by their DOIs, with identifiers hidden. The audit's sample and the test sets' papers are left out."""
    items = items.where("doi IS NOT NULL AND NOT shared_doi").withColumn("truth", F.col("doi"))
    items = hide_identifiers(items.where(f"NOT ({doi_sample_filter(SAMPLE_SIZE / items.count())})"))
    rows = items.select("members", "title", "truth").toArrow().to_pylist()
    truth = {row["members"][0]: row["truth"] for row in rows if row["title"].replace(" ", "") not in test_titles}
    return _label_pairs(items, truth)


def _sample_papers(data: Path, work: Path, name: str, test_titles: set[str]) -> list[Paper]:
    """Return a dump's papers to copy, one per title. Sampling by first author keeps a person's similar papers."""
    folders = datasets.parse_dumps(work / f"{name}-parsed", data / "dumps" / name)
    files = [file for folder in folders for file in folder.glob("*.parquet")]
    columns = ["source_id", "title", "authors", "year", "venue", "volume", "issue", "first_page", "last_page"]
    usable = ds.field("venue").is_valid() & ds.field("authors").is_valid() & ds.field("title").is_valid()
    rows = ds.dataset(files).to_table(columns, usable).sort_by("source_id").to_pylist()
    rows = sorted(rows, key=lambda row: crc32(row["authors"][0]["name"].encode()))[: 2 * PAPERS_COPIED]
    by_title = {key: row for key, row in zip(datasets.title_keys(rows), rows, strict=True) if key not in test_titles}
    return [_as_paper(row) for row in by_title.values()][:PAPERS_COPIED]


def _as_paper(row: Json) -> Paper:
    authors = tuple(author["name"] for author in row["authors"][:20])
    numbering = row["volume"] or "", row["issue"] or "", "-".join(filter(None, (row["first_page"], row["last_page"])))
    return Paper(row["title"], authors, row["year"], row["venue"]["name"], *numbering)


def _label_pairs(frame: DataFrame, truth: Truth) -> Examples:
    """Return every candidate pair of the items that has a label. The pairs of a paper with many copies weigh less.

    A vetoed pair is left out, unless its features show the difference: other pages, volumes or words.
    """
    linker, items = PaperLinker(Model(0, {})), frame.toArrow().sort_by("id")
    left, right = local.candidate_pairs(linker, items)
    names = [members[0] for members in items["members"].to_pylist()]
    if isinstance(next(iter(truth)), tuple):  # The set labels pairs, not records.
        pairs = (tuple(sorted((names[a], names[b]))) for a, b in zip(left, right, strict=True))
        is_match, weights = np.array([truth.get(pair, np.nan) for pair in pairs], np.float64), np.ones(len(left))
    else:
        label = factorize(pa.array(list(map(truth.get, names)), pa.string()))
        is_match = np.where((label[left] < 0) | (label[right] < 0), np.nan, label[left] == label[right])
        copies = np.bincount(label + 1)[label + 1]
        weights = np.minimum(1, 4 / np.maximum(copies[left], copies[right]))
    labelled = ~np.isnan(is_match)
    comparison = linker.compare(items, left[labelled], right[labelled])
    differs = np.any([comparison.features[name] for name in ("other_pages", "other_volume", "words_swapped")], axis=0)
    is_used = ~comparison.is_vetoed | differs
    return Examples.select(comparison.features, is_match[labelled] == 1, is_used, weights[labelled])
