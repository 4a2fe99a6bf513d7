"""Fit the author model on the very decisions that it meets, with the sources' author ids hidden."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.linker import AuthorLinker, best_partners
from oag.etl.link.authors.profiles import Comparison
from oag.etl.link.authors.tokens import ID_BAGS
from oag.etl.link.scoring import Model
from oag.graph.lake.layout import Snapshot
from oag.progress import note
from tools import datasets, local
from tools.fit import dblp_people
from tools.fit.logistic import Examples, fit

FITTED_ON = (
    "pubmed-song; half the names of arnetminer-109; dblp-qian without what it shares with arnetminer-109 or the scored "
    "dumps; four corrupted copies of DBLP's papers in cs, without the venues of vis and acl-people or the names of "
    "han-corrected and arnetminer-109. The weights of ids and of the earlier snapshot are set, not fitted"
)
PASSES = 4
WEIGHTS = {
    **{"arnetminer-109": 3_000, "pubmed-song": 1_000, "dblp-qian": 1_000},
    **{"some-initials": 3_000, "variants": 5_000, "all-initials": 2_000, "searched": 4_000},
}
"""How many examples each set counts as."""


@dataclass(frozen=True)
class Labelled:
    blocks: list[pa.Table]
    """With each slot's `person`, or -1."""
    frequencies: Frequencies
    weight: float
    """How many examples the whole set counts as."""


def labelled(snapshot: Snapshot, labels: dict[str, str], weight: float) -> Labelled:
    items = pq.read_table(snapshot.evidence / "author" / "items").sort_by("id")
    numbers = {label: number for number, label in enumerate(sorted(set(labels.values())))}
    person = [
        next((numbers[labels[m]] for m in members if m in labels), -1) for members in items["members"].to_pylist()
    ]
    for name in (*ID_BAGS, "id_sources", "marks"):
        kind = items.schema.field(name).type
        items = items.drop_columns(name).append_column(name, pa.array([[]] * len(items), kind))
    keys = items["keys"].to_pylist()
    wanted = {key for own, one in zip(keys, person, strict=True) if one >= 0 for key in own}
    keys = [[key for key in own if key in wanted] for own in keys]
    items = items.drop_columns("keys").append_column("keys", pa.array(keys, pa.list_(pa.int64())))
    frequencies = Frequencies.load(snapshot.evidence / "author")
    return Labelled(
        local.blocks(AuthorLinker(frequencies), items.append_column("person", [person])), frequencies, weight
    )


def decisions(model: Model, data: Labelled) -> list[Examples]:
    """Each profile with its best partner, in every round. Joins of large profiles weigh more, as they do in F1."""
    seen: set[tuple[int, ...]] = set()
    found: list[Examples] = []

    def watch(items: pa.Table, root: Array, compared: Comparison, score: Array) -> None:
        person, ids = items["person"].to_numpy(), items["id"].to_numpy()
        known = person >= 0
        majority, size = np.full(len(root), -1), np.bincount(root[known], minlength=len(root))
        for (profile, one), _ in reversed(Counter(zip(root[known], person[known], strict=True)).most_common()):
            majority[profile] = one
        left, right, chosen = compared.left, compared.right, []
        for pair in best_partners(compared, score):
            state = (ids[left[pair]], ids[right[pair]], size[left[pair]], size[right[pair]])
            if min(state[2:]) > 0 and np.isfinite(score[pair]) and state not in seen:
                seen.add(state)
                chosen.append(pair)
        same = majority[left] == majority[right]
        weights = (size[left] * size[right]) ** 0.3
        found.append(Examples.of(compared.features, same, np.array(chosen, int), weights))

    linker = AuthorLinker(data.frequencies, model)
    linker.watch = watch
    for table in data.blocks:
        linker.propose(table, table["block"].to_numpy())
    total = sum(one.weights.sum() for one in found)
    return [Examples(one.features, one.labels, one.weights * data.weight / total) for one in found]


def training_sets(data: Path, work: Path) -> list[Labelled]:
    papers, people = datasets.namesakes(data, "arnetminer-109")
    titles = set(map(datasets.title_key, papers.values())) | datasets.scored_titles(data)
    dumps, sets = work / "dumps", {}
    for name, is_wanted, is_fitted in (
        ("arnetminer-109", bool, datasets.is_fitted_name),
        ("pubmed-song", bool, bool),
        ("dblp-qian", lambda paper: datasets.title_key(paper) not in titles, lambda name: name not in people),
    ):
        labels = datasets.namesake_dump(data, name, dumps / name, is_wanted)
        sets[name] = {mention: person for mention, (block, person) in labels.items() if is_fitted(block)}
    han = datasets.truth(data / "linking" / "han-corrected" / "truth" / "authors.csv").values()
    scored = {dblp_people.block_of(name.replace("_", " ")) for name in people} | {one.split("-")[0] for one in han}
    records = dblp_people.read_records(data)
    sets |= {kind: dblp_people.write_dump(records, kind, scored, dumps / kind) for kind in dblp_people.COPIES}
    return [
        labelled(datasets.build(work / name, dumps / name, "link"), labels, WEIGHTS[name])
        for name, labels in sets.items()
    ]


def fit_authors(prior: Model, data: Path, work: Path) -> Model:
    sets, model = training_sets(data, work), prior
    for number in range(PASSES):
        note(f"pass {number + 1} of {PASSES}")
        model = fit(prior, [examples for one in sets for examples in decisions(model, one)], spread=0.5)
    return model
