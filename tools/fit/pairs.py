"""Fit the logistic models that score one pair of names at a time: those for venues and for institutions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.etl.kernels.arrays import Array, pairs_within_groups
from oag.etl.link.clustering import list_marks
from oag.etl.link.greedy import Marks
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.linker import Linker, PairComparison
from oag.etl.link.scoring import Model
from oag.etl.link.venues import items as venues
from oag.etl.link.venues.linker import VenueLinker
from tools import datasets, local
from tools.fit.logistic import Examples, fit_logistic

VENUES_FITTED_ON = "the training pairs of oag-venue. The weights of ids, ISSNs and shared papers are set, not fitted"
AFFILIATIONS_FITTED_ON = "the train and val strings of s2aff-gold. The weights of ids and of uses are set"


def _marks_conflict(first: Marks, second: Marks) -> bool:
    """Whether two items have marks with the same label and different values, such as two countries."""
    return any(label == other_label and value != other for label, value in first for other_label, other in second)


def _candidate_examples(linker: Linker, items: pa.Table, labels: Sequence[str | None]) -> list[Examples]:
    """Return each candidate pair once, if both of its items have a label and no veto or mark keeps them apart."""
    label = np.array([text or "" for text in labels], dtype=object)
    seen: set[tuple[int, int]] = set()
    examples = []
    for table in local.local_blocks(linker, items):
        left, right = pairs_within_groups(table["block"].to_numpy())
        comparison, marks = linker.compare(table, left, right), list_marks(table)
        a, b = (table["row"].to_numpy()[side] for side in (left, right))
        usable = np.flatnonzero((label[a] != "") & (label[b] != "") & ~comparison.is_vetoed)
        pairs = {(a[i], b[i]): i for i in usable if not _marks_conflict(marks[left[i]], marks[right[i]])}
        unseen = np.array([index for rows, index in pairs.items() if rows not in seen], int)
        seen.update(pairs)
        examples.append(Examples.select(comparison.features, label[a] == label[b], unseen))
    return examples


def _compare_venues(pairs: list[dict[str, str]], linker: VenueLinker) -> tuple[PairComparison, Array]:
    """Compare each pair's names `venue1` and `venue2`. Also return whether the pair's marks conflict."""
    blank = {"source_id": None, "kind": None, "issn": None, "peers": None, "uses": 1}
    rows = [
        venues.build_item(blank | {"item": 2 * number + side, "source": str(side), "name": pair[f"venue{side + 1}"]})
        for number, pair in enumerate(pairs)
        for side in (0, 1)
    ]
    marks = [list(dict(row["marks"]).items()) for row in rows]  # One value for each label.
    items, left = pa.table(pa.RecordBatch.from_pylist(rows, venues.ITEM)), np.arange(0, len(rows), 2)
    return linker.compare(items, left, left + 1), np.array(list(map(_marks_conflict, marks[::2], marks[1::2])))


def predict_venue_matches(pairs: list[dict[str, str]], linker: VenueLinker) -> Array:
    """Return whether the linker would join each pair's names `venue1` and `venue2`."""
    comparison, has_conflict = _compare_venues(pairs, linker)
    return np.asarray((linker.model.score(comparison.features) >= 0) & ~has_conflict & ~comparison.is_vetoed)


def fit_venues(prior: Model, data: Path, work: Path) -> Model:
    """Fit the venue model on the labelled pairs of names in `oag-venue`."""
    pairs = datasets.venue_pairs(data, "train")
    comparison, has_conflict = _compare_venues(pairs, VenueLinker(prior))
    labels = np.array([pair["label"] == 1 for pair in pairs])
    # A false link spreads through a cluster and a missed link does not, so non-matches weigh more.
    examples = Examples.select(comparison.features, labels, ~has_conflict, np.where(labels, 1.0, 4.0))
    return fit_logistic(prior, [examples], prior_std=0.05, keep_bias=True)


def fit_affiliations(prior: Model, data: Path, work: Path) -> Model:
    """Fit the institution model on the strings of `s2aff-gold` that have one ROR id and are parsed as one item."""
    strings = datasets.write_s2aff_dump(data, work / "dumps" / "s2aff")
    snapshot = datasets.build(work / "s2aff", work / "dumps" / "s2aff", "link")
    # Each string is the affiliation on a paper of its own, so its label reaches the item through that record.
    rors = {f"aminer:{key}": min(ids) for key, split, ids in strings if split != "test" and len(ids) == 1}
    papers = pq.read_table(snapshot.evidence / "paper" / "items", columns=["id", "members"]).to_pylist()
    ror_of = {paper["id"]: rors.get(paper["members"][0]) for paper in papers}
    mentions = pq.read_table(work / "s2aff" / "work" / snapshot.name / "link" / "mention_affiliations")
    by_record = mentions.group_by("record").aggregate([("item", "list")]).sort_by("record").to_pylist()
    with_one_item = (row for row in by_record if len(row["item_list"]) == 1)
    ror_of_item = {row["item_list"][0]: ror for row in with_one_item if (ror := ror_of[row["record"]])}
    items = pq.read_table(snapshot.evidence / "affiliation" / "items").sort_by("id")
    # The set is a sample of distinct strings, so its counts say nothing of real use. Those weights keep their priors.
    items = items.set_column(items.schema.get_field_index("uses"), "uses", pa.repeat(1, len(items)))
    labels = list(map(ror_of_item.get, items["id"].to_pylist()))
    return fit_logistic(prior, _candidate_examples(AffiliationLinker(prior), items, labels), prior_std=0.5)
