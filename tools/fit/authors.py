"""Fit the author model on the decisions that the linker actually faces, with the sources' author ids hidden.

Those decisions depend on the model, so fitting alternates between running the linker and refitting. A *slot* is one
author of one paper, and a *profile* is the slots that the linker has joined into one person so far.
"""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.linker import AuthorLinker, best_pairs
from oag.etl.link.authors.profiles import ProfilePairs
from oag.etl.link.authors.tokens import ID_BAGS
from oag.etl.link.scoring import Model
from oag.graph.lake.layout import Snapshot
from oag.progress import info
from tools import datasets, local
from tools.fit import dblp_people
from tools.fit.logistic import Examples, fit_logistic

FITTED_ON = (
    "pubmed-song; half the names of arnetminer-109; dblp-qian without what it shares with arnetminer-109 or the scored "
    "dumps; four corrupted copies of DBLP's papers in cs, without the venues of vis and acl-people or the names of "
    "han-corrected and arnetminer-109. The weights of ids and of the earlier snapshot are set, not fitted"
)
PASSES = 4
SET_WEIGHTS = {
    **{"arnetminer-109": 3_000, "pubmed-song": 1_000, "dblp-qian": 1_000},
    **{"some-initials": 3_000, "variants": 5_000, "all-initials": 2_000, "searched": 4_000},
}
"""The total weight of the examples from each set."""


@dataclass(frozen=True)
class LabelledBlocks:
    """The blocks of one labelled set, ready for the linker."""

    blocks: list[pa.Table]
    """Tables of whole blocks. Each slot has the number of its true `person`, or -1 if it has no label."""
    frequencies: Frequencies
    weight: float
    """The total weight of the set's examples."""


def load_blocks(snapshot: Snapshot, labels: dict[str, str], weight: float) -> LabelledBlocks:
    """Return the snapshot's blocks that contain a labelled mention.

    The sources' author ids and the cannot-link marks are removed, because they would give the answer away.
    """
    items = pq.read_table(snapshot.evidence / "author" / "items").sort_by("id")
    numbers = {label: number for number, label in enumerate(sorted(set(labels.values())))}
    members, key_lists = items["members"].to_pylist(), items["keys"].to_pylist()
    people = [next((numbers[labels[name]] for name in names if name in labels), -1) for names in members]
    wanted = {key for keys, person in zip(key_lists, people, strict=True) if person >= 0 for key in keys}
    replacements: dict[str, list] = {name: [[]] * len(items) for name in (*ID_BAGS, "id_sources", "marks")}
    replacements["keys"] = [[key for key in keys if key in wanted] for keys in key_lists]
    for name, values in replacements.items():
        items = items.drop_columns(name).append_column(name, pa.array(values, items[name].type))
    frequencies = Frequencies.load(snapshot.evidence / "author")
    blocks = local.local_blocks(AuthorLinker(frequencies), items.append_column("person", [people]))
    return LabelledBlocks(blocks, frequencies, weight)


def collect_decisions(model: Model, data: LabelledBlocks) -> list[Examples]:
    """Run the linker, and return an example for each profile with its best partner in each round.

    A pair is a match if most labelled slots of both profiles are the same person's. It is used again only after one of
    them gains labelled slots. Pairs of large profiles weigh more, as they do in the pairwise F1.
    """
    seen: set[tuple[int, ...]] = set()
    examples: list[Examples] = []

    def on_round(items: pa.Table, root: Array, pairs: ProfilePairs, score: Array) -> None:
        people, ids = items["person"].to_numpy(), items["id"].to_numpy()
        labelled = people >= 0
        # `root` is each slot's profile. Find each profile's commonest person, and its number of labelled slots.
        majority, size = np.full(len(root), -1), np.bincount(root[labelled], minlength=len(root))
        for (profile, person), _ in reversed(Counter(zip(root[labelled], people[labelled], strict=True)).most_common()):
            majority[profile] = person
        left, right, chosen = pairs.left, pairs.right, []
        for pair in best_pairs(left, right, score):
            state = (ids[left[pair]], ids[right[pair]], size[left[pair]], size[right[pair]])
            if min(state[2:]) > 0 and np.isfinite(score[pair]) and state not in seen:
                seen.add(state)
                chosen.append(pair)
        is_match, weights = majority[left] == majority[right], (size[left] * size[right]) ** 0.3
        examples.append(Examples.select(pairs.features, is_match, np.array(chosen, int), weights))

    linker = AuthorLinker(data.frequencies, model)
    linker.on_round = on_round
    for table in data.blocks:
        linker.find_links(table, table["block"].to_numpy())
    total = sum(part.weights.sum() for part in examples)
    return [replace(part, weights=part.weights * data.weight / total) for part in examples]


def training_sets(data: Path, work: Path) -> list[LabelledBlocks]:
    """Write and link the dumps of `SET_WEIGHTS`, leaving out the papers and names that the test sets use."""
    test_papers, test_names = datasets.read_name_set(data, "arnetminer-109")
    test_titles = set(map(datasets.title_key, test_papers.values())) | datasets.evaluation_titles(data)
    dumps, sets = work / "dumps", {}
    for name, keeps_paper, keeps_name in (
        ("arnetminer-109", bool, datasets.is_training_name),
        ("pubmed-song", bool, bool),
        ("dblp-qian", lambda paper: datasets.title_key(paper) not in test_titles, lambda name: name not in test_names),
    ):
        labels = datasets.write_name_set(data, name, dumps / name, keeps_paper)
        sets[name] = {mention: person for mention, (block, person) in labels.items() if keeps_name(block)}
    han_labels = datasets.read_labels(data / "linking" / "han-corrected" / "truth" / "authors.csv").values()
    test_blocks = {dblp_people.block_of(name.replace("_", " ")) for name in test_names}
    test_blocks |= {label.split("-")[0] for label in han_labels}
    records = dblp_people.read_records(data)
    sets |= {kind: dblp_people.write_dump(records, kind, test_blocks, dumps / kind) for kind in dblp_people.COPIES}
    snapshots = {name: datasets.build(work / name, dumps / name, "link") for name in sets}
    return [load_blocks(snapshots[name], labels, SET_WEIGHTS[name]) for name, labels in sets.items()]


def fit_authors(prior: Model, data: Path, work: Path) -> Model:
    """Fit the author model `PASSES` times, each time on the decisions that the previous model faces."""
    sets, model = training_sets(data, work), prior
    for number in range(PASSES):
        info(f"pass {number + 1} of {PASSES}")
        examples = [part for blocks in sets for part in collect_decisions(model, blocks)]
        model = fit_logistic(prior, examples, prior_std=0.5)
    return model
