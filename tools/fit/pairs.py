"""Fit the models that judge one pair at a time: venues and institutions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.etl.kernels.arrays import Array, pairs_within
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.linker import Evidence, Linker
from oag.etl.link.scoring import Model
from oag.etl.link.venues import describe as venues
from oag.etl.link.venues.linker import VenueLinker
from tools import datasets, local
from tools.fit.logistic import Examples, fit

VENUES_FITTED_ON = "the training pairs of oag-venue. The weights of ids, ISSNs and shared papers are set, not fitted"
AFFILIATIONS_FITTED_ON = "the train and val strings of s2aff-gold. The weights of ids and of uses are set"


def blocked_examples(linker: Linker, items: pa.Table, labels: Sequence[str | None]) -> list[Examples]:
    """Every pair that blocking proposes, once, where both have a label and nothing vetoes it."""
    label = np.array([one or "" for one in labels], dtype=object)
    seen: set[tuple[int, int]] = set()
    examples = []
    for table in local.blocks(linker, items):
        left, right = pairs_within(table["block"].to_numpy())
        rows, evidence = table["row"].to_numpy(), linker.evidence(table, left, right)
        usable = (
            (label[rows[left]] != "") & (label[rows[right]] != "") & ~np.any(list(evidence.vetoes.values()), axis=0)
        )
        marks = [{(one["label"], one["value"]) for one in own} for own in table["marks"].to_pylist()]
        fresh = {
            (rows[left[pair]], rows[right[pair]]): pair
            for pair in np.flatnonzero(usable)
            if not any(a == b and x != y for a, x in marks[left[pair]] for b, y in marks[right[pair]])
        }
        chosen = np.array([pair for ends, pair in fresh.items() if ends not in seen], int)
        seen.update(fresh)
        examples.append(Examples.of(evidence.features, label[rows[left]] == label[rows[right]], chosen))
    return examples


def venue_evidence(pairs: list[dict[str, str]], linker: VenueLinker) -> tuple[Evidence, Array]:
    """For pairs of bare names: the evidence, and whether their marks forbid the join."""
    blank = {"source_id": None, "kind": None, "issn": None, "peers": None, "uses": 1}
    rows = [
        venues.describe(blank | {"item": 2 * number + side, "source": str(side), "name": pair[f"venue{side + 1}"]})
        for number, pair in enumerate(pairs)
        for side in (0, 1)
    ]
    marks = [dict(row["marks"]) for row in rows]
    clash = [
        any(b.get(label, value) != value for label, value in a.items())
        for a, b in zip(marks[::2], marks[1::2], strict=True)
    ]
    left = np.arange(0, len(rows), 2)
    return linker.evidence(pa.table(pa.RecordBatch.from_pylist(rows, venues.ITEM)), left, left + 1), np.array(clash)


def venues_joined(pairs: list[dict[str, str]], linker: VenueLinker) -> Array:
    evidence, clash = venue_evidence(pairs, linker)
    is_vetoed = clash | np.any(list(evidence.vetoes.values()), axis=0)
    return np.asarray((linker.model.score(evidence.features) >= 0) & ~is_vetoed)


def fit_venues(prior: Model, data: Path, work: Path) -> Model:
    pairs = datasets.venue_pairs(data, "train")
    evidence, clash = venue_evidence(pairs, VenueLinker(prior))
    labels = np.array([pair["label"] == 1 for pair in pairs])
    # A false join spreads through a cluster and a miss does not, so a wrong yes costs more.
    return fit(
        prior, [Examples.of(evidence.features, labels, ~clash, np.where(labels, 1.0, 4.0))], 0.05, keep_bias=True
    )


def fit_affiliations(prior: Model, data: Path, work: Path) -> Model:
    strings = datasets.affiliation_dump(data, work / "dumps" / "s2aff")
    snapshot = datasets.build(work / "s2aff", work / "dumps" / "s2aff", "link")
    rors = {f"aminer:{key}": min(known) for key, split, known in strings if split != "test" and len(known) == 1}
    papers = pq.read_table(snapshot.evidence / "paper" / "items", columns=["id", "members"]).to_pylist()
    ror_of = {paper["id"]: rors.get(paper["members"][0]) for paper in papers}
    used = pq.read_table(work / "s2aff" / "work" / snapshot.name / "link" / "mention_affiliations")
    by_record = used.group_by("record").aggregate([("item", "list")]).sort_by("record").to_pylist()
    labels = {
        row["item_list"][0]: ror for row in by_record if len(row["item_list"]) == 1 and (ror := ror_of[row["record"]])
    }
    items = pq.read_table(snapshot.evidence / "affiliation" / "items").sort_by("id")
    # The set is a sample of distinct strings, so its counts say nothing of real use, and those weights stay as set.
    items = items.set_column(items.schema.get_field_index("uses"), "uses", pa.repeat(1, len(items)))
    labelled = list(map(labels.get, items["id"].to_pylist()))
    return fit(prior, blocked_examples(AffiliationLinker(prior), items, labelled), 0.5)
