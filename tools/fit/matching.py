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
from oag.graph.duckdb.indexes import INDEXES, words
from oag.graph.lake.layout import Json
from oag.query.match.features import Features, features
from oag.query.match.matching import ROWS_AT_ONCE, candidates
from oag.query.match.references import of_cells
from oag.query.match.scoring import score
from tools import datasets
from tools.fit.citations import Cells, Record, as_table, as_text, corrupted, in_another_journal, sequel, translated
from tools.scores import Score, calibration_error

LABELLED = ("dedupe-respiratory", "dedupe-stroke", "dedupe-cytology-screening", "dedupe-diabetes", "cora")
FITTED_ON = f"{', '.join(LABELLED)}, and corrupted copies of their papers and of dumps/science"
SHARE_ABSENT = 0.25
"""Of the papers that are cited. The confidence is calibrated for lists with about this share outside the snapshot."""
SHARE_WITH_SEQUEL = 0.05
PAPERS_KEPT, PAPERS_CITED = 15_000, 2_500
"""Of each set."""
RECORDS_CITED = 4
"""Of each paper."""
NEIGHBOURS = 2
"""Papers of other journals that are given each paper's volume and page."""
SPREAD = 0.5


class Example(NamedTuple):
    dataset: str
    form: str
    evidence: list[Features]
    """Of each candidate."""
    right: int | None
    """The place of the right candidate."""
    is_present: bool


def fit_matching(prior: Model, data: Path, work: Path) -> Model:
    return fitted(prior, examples(data))


def fitted(prior: Model, given: Sequence[Example]) -> Model:
    """The likeliest weights, given a normal prior around each of those set by hand."""
    names = list(prior.weights)
    x = np.array([[1, *(row.get(name, 0) for name in names)] for one in given for row in one.evidence], float)
    owner = np.repeat(np.arange(len(given)), [len(one.evidence) for one in given])
    y = np.array([at == one.right for one in given for at in range(len(one.evidence))])
    start = np.array([prior.bias, *prior.weights.values()])

    def loss(w: Array) -> tuple[float, Array]:
        scores, away = x @ w, (w - start) / SPREAD
        totals = 1 + np.bincount(owner, np.exp(scores), len(given))
        value = np.log(totals).sum() - scores[y].sum() + away @ away / 2
        return value, x.T @ (np.exp(scores) / totals[owner] - y) + away / SPREAD

    bias, *found = minimize(loss, start, jac=True, method="L-BFGS-B").x.tolist()
    return Model(bias, dict(zip(names, found, strict=True)))


def examples(data: Path) -> list[Example]:
    random, scored = Random(0), datasets.scored_titles(data)
    present: list[Record] = []
    cited: list[tuple[str, str, str, Cells]] = []
    for name in (*LABELLED, "science"):
        papers = [one for one in _papers(data, name) if datasets.title_key({"title": one[0].title}) not in scored]
        random.shuffle(papers)
        present += [records[0] for records in papers[PAPERS_CITED:PAPERS_KEPT]]
        for records in papers[:PAPERS_CITED]:
            kept, *others = random.sample(records, len(records))
            other, references = random.choice(papers)[0], others[:RECORDS_CITED] or [corrupted(kept, random)]
            if random.random() < SHARE_WITH_SEQUEL:
                kept, later = sequel(kept, other, random)
                references = [corrupted(kept, random), corrupted(later, random)]
            if random.random() >= SHARE_ABSENT:
                present.append(kept)
            if kept.volume and kept.first_page:
                present += [in_another_journal(kept, random.choice(papers)[0], random) for _ in range(NEIGHBOURS)]
            cited += [(name, one.label, *form) for one in references for form in _forms(one, random)]
    return list(_looked_up(present, cited))


def _papers(data: Path, name: str) -> list[list[Record]]:
    """The records of each paper. `science` has no labels, so there a title stands for a paper."""
    source, folder = ("csv", data / "linking" / name) if name in LABELLED else ("aminer", data / "dumps" / name)
    labels = datasets.truth(folder / "truth" / "papers.csv") if name in LABELLED else {}
    papers = defaultdict(list)
    for file in find_dump(source, [folder / source]).files:
        for one in SOURCES[source].papers[file.role].parse(file):
            if fold(one.get("title")):
                label = f"{name} {labels.get(f'{source}:' + one['source_id']) or fold(one['title'])}"
                authors = tuple(author["name"] for author in one.get("authors") or ())
                place = (one.get(key) or "" for key in ("volume", "issue", "first_page", "last_page"))
                venue = (one.get("venue") or {}).get("name") or ""
                papers[label].append(Record(label, one["title"], authors, one.get("year"), venue, *place))
    return list(papers.values())


def _forms(record: Record, random: Random) -> Iterator[tuple[str, Cells]]:
    yield from {
        "table": as_table(record),
        "reference": as_text(record, random),
        "title": {"title": record.title},
    }.items()
    if record.volume and record.first_page and random.random() < 0.4:
        is_translated = random.random() < 0.15
        changed = translated(record) if is_translated else replace(record, title="")
        cells = as_table(changed) if random.random() < 0.3 else as_text(changed, random)
        yield "translated" if is_translated else "no title", cells


def _looked_up(present: Sequence[Record], cited: Sequence[tuple[str, str, str, Cells]]) -> Iterator[Example]:
    labels = {record.label for record in present}
    with _snapshot(present) as db:
        for start in range(0, len(cited), ROWS_AT_ONCE):
            batch = cited[start : start + ROWS_AT_ONCE]
            references = [of_cells(cells) for *_, cells in batch]
            for (name, label, form, _), reference, found in zip(
                batch, references, candidates(db, references), strict=True
            ):
                kept = [(paper.paper_id, one) for paper, _ in found if (one := features(reference, paper))]
                right = next((at for at, (paper_id, _) in enumerate(kept) if present[paper_id].label == label), None)
                yield Example(name, form, [one for _, one in kept], right, label in labels)


def _snapshot(records: Sequence[Record]) -> duckdb.DuckDBPyConnection:
    """The tables that `oag match` reads, in memory. Each paper has a venue and authors of its own."""
    rows = pa.Table.from_pylist([{"paper_id": at, **asdict(record)} for at, record in enumerate(records)])
    return (
        duckdb.connect()
        .register("records", rows)
        .execute(f"""
        CREATE MACRO words_of(text) AS {words("text")};
        CREATE TABLE papers AS
        SELECT paper_id, paper_id AS family_id, paper_id AS venue_id, title, year, volume,
            nullif(first_page, '') AS first_page, NULL::TEXT AS doi, NULL::TEXT AS kind
        FROM records;
        CREATE TABLE venues AS SELECT paper_id AS venue_id, venue AS name FROM records WHERE venue != '';
        CREATE TABLE venue_names AS FROM venues LIMIT 0;
        CREATE TABLE signed AS SELECT *, row_number() OVER () AS author_id
        FROM (SELECT paper_id, unnest(authors) AS name, generate_subscripts(authors, 1) AS position FROM records);
        CREATE VIEW authors AS SELECT author_id, name FROM signed;
        CREATE VIEW authorships AS SELECT paper_id, position, author_id FROM signed;
        CREATE TABLE paper_keys (key TEXT, scheme TEXT, paper_id BIGINT);
        CREATE TABLE title_words AS {INDEXES["title_words"].sql}""")
    )


def cross_validated(prior: Model, given: Sequence[Example]) -> Json:
    """Accuracy and calibration by set and by form, each example scored by a model fitted without its set."""
    names = dict.fromkeys(one.dataset for one in given)
    models = {name: fitted(prior, [one for one in given if one.dataset != name]) for name in names}
    groups = defaultdict(list)
    for one in given:
        model = models[one.dataset]
        odds = np.exp([score(evidence, model.bias, model.weights) for evidence in one.evidence] or [-np.inf])
        outcome = (odds.max() / (1 + odds.sum()), odds.argmax() == one.right, one.is_present)
        for group in ("all", one.dataset, one.form):
            groups[group].append(outcome)
    return {group: _figures(*np.array(outcomes).T) for group, outcomes in groups.items()}


def _figures(confidences: Array, are_right: Array, are_present: Array) -> Json:
    is_given, has_candidate = confidences >= 0.5, confidences >= 0.001
    found = Score.of(int(are_right[is_given].sum()), int(is_given.sum()), int(are_present.sum()))
    error = calibration_error(confidences[has_candidate].tolist(), are_right[has_candidate].tolist())
    return {"rows": len(confidences), **found._asdict(), "calibration_error": error}


if __name__ == "__main__":
    hand_set = Model(**json.loads(Path(__file__).with_name("priors.json").read_text(encoding="utf-8"))["matching"])
    for group, figures in cross_validated(hand_set, examples(Path(sys.argv[1]))).items():
        print(group, json.dumps(figures))
