"""Fit the model of `oag match`: a conditional logit over a reference's candidates and "none of these".

A snapshot is simulated from one record of each labelled paper. The references are the papers' other records, and
corrupted copies. `python -m tools.fit.matching DATA` scores each set with a model that was fitted without it.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from scipy.optimize import minimize

from oag.etl.ingest.dumps import find_dump
from oag.etl.kernels.arrays import Array
from oag.etl.link.scoring import Model
from oag.etl.normalize.folding import fold
from oag.etl.sources.catalogue import SOURCES
from oag.graph.duckdb.indexes import INDEXES, words_sql
from oag.graph.lake.layout import Json
from oag.query.match.features import Features, pair_features
from oag.query.match.matching import BATCH_SIZE, find_candidates
from oag.query.match.references import reference_from_cells
from oag.query.match.scoring import score
from tools import datasets
from tools.fit import citations
from tools.fit.citations import Cells, Record, as_table, as_text, corrupt
from tools.fit.logistic import load_prior
from tools.scores import Score, calibration_error

LABELLED_SETS = ("dedupe-respiratory", "dedupe-stroke", "dedupe-cytology-screening", "dedupe-diabetes", "cora")
FITTED_ON = f"{', '.join(LABELLED_SETS)}, and corrupted copies of their papers and of dumps/science"
ABSENT_SHARE = 0.25
"""The share of cited papers that are left out of the snapshot. The confidence is calibrated for lists like that."""
SEQUEL_SHARE = 0.05
"""The share of cited papers for which a sequel with nearly the same title is cited too."""
MAX_PAPERS, MAX_CITED_PAPERS = 15_000, 2_500
"""The number of papers that are used from each set, and how many of those are cited."""
MAX_REFERENCES_PER_PAPER = 4
N_DECOYS = 2
"""The number of made-up papers in other journals that get each cited paper's volume and page."""
PRIOR_STD = 0.5
"""The standard deviation of the normal prior around each hand-set weight."""


class Example(NamedTuple):
    """One simulated reference with its candidates."""

    dataset: str
    form: str
    """How the reference is written. See `_reference_forms`."""
    candidates: list[Features]
    correct_index: int | None
    """The index of the cited paper among the candidates, if it is one of them."""
    is_present: bool
    """Whether the cited paper is in the snapshot."""


def fit_matching(prior: Model, data: Path, work: Path) -> Model:
    return fit_examples(prior, make_examples(data))


def fit_examples(prior: Model, examples: Sequence[Example]) -> Model:
    """Return the weights with the highest posterior probability, given a normal prior around the hand-set ones."""
    names = list(prior.weights)
    # `x` has one row for each candidate of each example, and `owner` says which example that is.
    x = np.array([[1, *(row.get(name, 0) for name in names)] for ex in examples for row in ex.candidates], float)
    owner = np.repeat(np.arange(len(examples)), [len(ex.candidates) for ex in examples])
    y = np.array([i == ex.correct_index for ex in examples for i in range(len(ex.candidates))])
    start = np.array([prior.bias, *prior.weights.values()])

    def loss_and_gradient(w: Array) -> tuple[float, Array]:
        scores, z = x @ w, (w - start) / PRIOR_STD
        totals = 1 + np.bincount(owner, np.exp(scores), len(examples))  # The 1 is for "none of these".
        loss = np.log(totals).sum() - scores[y].sum() + z @ z / 2
        return loss, x.T @ (np.exp(scores) / totals[owner] - y) + z / PRIOR_STD

    bias, *weights = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x.tolist()
    return Model(bias, dict(zip(names, weights, strict=True)))


def make_examples(data: Path) -> list[Example]:
    """Simulate a snapshot and references to it. Papers that the accuracy figures are measured on are left out."""
    random, held_out = Random(0), datasets.evaluation_titles(data)
    present: list[Record] = []
    cited: list[tuple[str, str, str, Cells]] = []
    for name in (*LABELLED_SETS, "science"):
        papers = [p for p in _read_papers(data, name) if datasets.title_key({"title": p[0].title}) not in held_out]
        random.shuffle(papers)
        present += [records[0] for records in papers[MAX_CITED_PAPERS:MAX_PAPERS]]
        for records in papers[:MAX_CITED_PAPERS]:
            paper, *duplicates = random.sample(records, len(records))
            other = random.choice(papers)[0]
            references = duplicates[:MAX_REFERENCES_PER_PAPER] or [corrupt(paper, random)]
            if random.random() < SEQUEL_SHARE:
                paper, sequel = citations.make_sequel(paper, other, random)
                references = [corrupt(paper, random), corrupt(sequel, random)]
            if random.random() >= ABSENT_SHARE:
                present.append(paper)
            if paper.volume and paper.first_page:
                present += [citations.make_decoy(paper, random.choice(papers)[0], random) for _ in range(N_DECOYS)]
            cited += [(name, record.label, *form) for record in references for form in _reference_forms(record, random)]
    return list(_find_examples(present, cited))


def _read_papers(data: Path, name: str) -> list[list[Record]]:
    """Return the records of each paper in a set. `science` has no labels, so its records are grouped by title."""
    source, folder = ("csv", data / "linking" / name) if name in LABELLED_SETS else ("aminer", data / "dumps" / name)
    labels = datasets.read_labels(folder / "truth" / "papers.csv") if name in LABELLED_SETS else {}
    papers = defaultdict(list)
    for file in find_dump(source, [folder / source]).files:
        for row in SOURCES[source].paper_formats[file.role].parse(file):
            if title := fold(row.get("title")):
                label = f"{name} {labels.get(f'{source}:' + row['source_id']) or title}"
                authors = tuple(author["name"] for author in row.get("authors") or ())
                numbers = (row.get(key) or "" for key in ("volume", "issue", "first_page", "last_page"))
                venue = (row.get("venue") or {}).get("name") or ""
                papers[label].append(Record(label, row["title"], authors, row.get("year"), venue, *numbers))
    return list(papers.values())


def _reference_forms(record: Record, random: Random) -> Iterator[tuple[str, Cells]]:
    """Yield the record as a table row, as free text and as a bare title, and sometimes also without its own title."""
    yield "table", as_table(record)
    yield "reference", as_text(record, random)
    yield "title", {"title": record.title}
    if record.volume and record.first_page and random.random() < 0.4:
        is_translated = random.random() < 0.15
        changed = citations.translate_title(record) if is_translated else replace(record, title="")
        cells = as_table(changed) if random.random() < 0.3 else as_text(changed, random)
        yield "translated" if is_translated else "no title", cells


def _find_examples(present: Sequence[Record], cited: Sequence[tuple[str, str, str, Cells]]) -> Iterator[Example]:
    """Find the candidates for each reference, which is given as its set, its paper's label, its form and its cells."""
    labels = {record.label for record in present}
    with _simulate_snapshot(present) as db:
        for start in range(0, len(cited), BATCH_SIZE):
            batch = cited[start : start + BATCH_SIZE]
            references = [reference_from_cells(cells) for *_, cells in batch]
            candidates = find_candidates(db, references)
            for (name, label, form, _), reference, papers in zip(batch, references, candidates, strict=True):
                kept = [(p.paper_id, features) for p, _ in papers if (features := pair_features(reference, p))]
                correct = next((i for i, (paper_id, _) in enumerate(kept) if present[paper_id].label == label), None)
                yield Example(name, form, [features for _, features in kept], correct, label in labels)


def _simulate_snapshot(records: Sequence[Record]) -> duckdb.DuckDBPyConnection:
    """Create in memory the tables that `oag match` reads. Each paper gets a venue and authors of its own."""
    rows = pa.Table.from_pylist([{"paper_id": i, **asdict(record)} for i, record in enumerate(records)])
    db = duckdb.connect().register("records", rows)
    return db.execute(f"""
        CREATE MACRO words_of(text) AS {words_sql("text")};
        CREATE TABLE papers AS
        SELECT paper_id, paper_id AS family_id, paper_id AS venue_id, title, year, volume,
            nullif(first_page, '') AS first_page, NULL::TEXT AS doi, NULL::TEXT AS kind
        FROM records;
        CREATE TABLE venues AS SELECT paper_id AS venue_id, venue AS name FROM records WHERE venue != '';
        CREATE TABLE venue_names AS FROM venues LIMIT 0;
        CREATE TABLE mentions AS SELECT *, row_number() OVER () AS author_id
        FROM (SELECT paper_id, unnest(authors) AS name, generate_subscripts(authors, 1) AS position FROM records);
        CREATE VIEW authors AS SELECT author_id, name FROM mentions;
        CREATE VIEW authorships AS SELECT paper_id, position, author_id FROM mentions;
        CREATE TABLE paper_keys (key TEXT, scheme TEXT, paper_id BIGINT);
        CREATE TABLE title_words AS {INDEXES["title_words"].sql}""")


def cross_validate(prior: Model, examples: Sequence[Example]) -> Json:
    """Report accuracy and calibration by set and by form. Each example is scored by a model fitted without its set."""
    names = dict.fromkeys(example.dataset for example in examples)
    models = {name: fit_examples(prior, [ex for ex in examples if ex.dataset != name]) for name in names}
    groups = defaultdict(list)
    for example in examples:
        model = models[example.dataset]
        odds = np.exp([score(features, model.bias, model.weights) for features in example.candidates] or [-np.inf])
        outcome = (odds.max() / (1 + odds.sum()), odds.argmax() == example.correct_index, example.is_present)
        for group in ("all", example.dataset, example.form):
            groups[group].append(outcome)
    return {group: _figures(*np.array(outcomes).T) for group, outcomes in groups.items()}


def _figures(confidences: Array, are_right: Array, are_present: Array) -> Json:
    """Score the matches at a confidence of 0.5 or more, and the calibration of all the confidences."""
    is_matched, has_candidate = confidences >= 0.5, confidences >= 0.001
    accuracy = Score.from_counts(int(are_right[is_matched].sum()), int(is_matched.sum()), int(are_present.sum()))
    error = calibration_error(confidences[has_candidate].tolist(), are_right[has_candidate].tolist())
    return {"rows": len(confidences), **accuracy._asdict(), "calibration_error": error}


if __name__ == "__main__":
    hand_set = load_prior("matching")
    for group, figures in cross_validate(hand_set, make_examples(Path(sys.argv[1]))).items():
        print(group, json.dumps(figures))
