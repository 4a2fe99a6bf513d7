"""The figures of docs/people.md, for `python -m tools.measure`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy.special import expit

from oag.etl.link.scoring import Model
from oag.graph.lake.layout import Json, Snapshot
from tools import datasets
from tools.datasets import fetch
from tools.fit.authors import decisions, labelled
from tools.scores import mean_over_names, pairwise

MENTIONS = "SELECT source || ':' || source_id || '#' || position, author_id FROM mentions"
LABELLED_DUMPS = {"acl": "acl-people", "han-initials": "han-corrected/initials"}
PROBABILITY_BINS = (0.1, 0.3, 0.5, 0.7, 0.9)


def vis(lake: str, sources: tuple[str, ...], data: Path, work: Path) -> Json:
    dumps = data / "dumps" / "vis"
    found = fetch(datasets.build(work / lake, dumps, "publish", sources), MENTIONS)
    return pairwise(datasets.truth(dumps / "truth" / "authors.csv"), found)._asdict()


def _arnetminer(data: Path, work: Path) -> tuple[Snapshot, datasets.Labels, datasets.Labels]:
    """The snapshot, all the labels, and those of the names that are not fitted on."""
    dumps = work / "dumps" / "arnetminer-109"
    labels = datasets.namesake_dump(data, "arnetminer-109", dumps)
    unfitted = {mention: label for mention, label in labels.items() if not datasets.is_fitted_name(label[0])}
    return datasets.build(work / "arnetminer-109", dumps, "publish"), labels, unfitted


def arnetminer(data: Path, work: Path) -> Json:
    snapshot, labels, unfitted = _arnetminer(data, work)
    found = fetch(snapshot, MENTIONS)
    return {
        **mean_over_names(unfitted, found)._asdict(),
        "names": len({name for name, _ in unfitted.values()}),
        "f1_all_names": mean_over_names(labels, found).f1,
    }


def _labelled_dump(name: str, data: Path, work: Path) -> tuple[Snapshot, dict[str, str]]:
    dumps = data / "linking" / LABELLED_DUMPS[name]
    return datasets.build(work / name, dumps, "publish"), datasets.truth(dumps / "truth" / "authors.csv")


def labelled_dump(name: str, data: Path, work: Path) -> Json:
    """Mistakes were studied on the people, or in Han's set the names, with an even checksum. The others are unseen."""
    snapshot, labels = _labelled_dump(name, data, work)
    found, unseen = fetch(snapshot, MENTIONS), {}
    for mention, label in labels.items():
        if crc32((label if name == "acl" else label.rpartition("-")[0]).encode()) % 2:
            unseen[mention] = label
    return {**pairwise(labels, found)._asdict(), "f1_unseen_half": pairwise(unseen, found).f1}


def calibration(data: Path, work: Path) -> Json:
    """For each profile's best partner in every round: how often they are one person, by the score's probability."""
    snapshot, _, unfitted = _arnetminer(data, work)
    sets = {"arnetminer": (snapshot, {mention: person for mention, (_, person) in unfitted.items()})}
    sets |= {name: _labelled_dump(name, data, work) for name in ("acl", "han-initials")}
    model, result = Model.load("authors"), {}
    for name, (snapshot, labels) in sets.items():
        examples = decisions(model, labelled(snapshot, labels, weight=1))
        predicted = expit(np.concatenate([model.score(one.features) for one in examples]))
        same, bins = np.concatenate([one.labels for one in examples]), np.digitize(predicted, PROBABILITY_BINS)
        result[name] = [
            {"pairs": int(at.sum()), "predicted": round(predicted[at].mean(), 2), "observed": round(same[at].mean(), 2)}
            for at in (bins == number for number in np.unique(bins))
        ]
    return result


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    "authors-vis": partial(vis, "vis", datasets.SOURCES),
    "authors-vis-without-dblp": partial(vis, "vis-without-dblp", ("mag", "aminer")),
    "authors-arnetminer": arnetminer,
    **{f"authors-{name}": partial(labelled_dump, name) for name in LABELLED_DUMPS},
    "authors-calibration": calibration,
}
