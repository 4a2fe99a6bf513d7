"""The author linker's figures in docs/results/linking.md, for `python -m tools.measure`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy.special import expit

from oag.etl.link.scoring import Model
from oag.graph.lake.layout import Json, Snapshot
from tools import datasets
from tools.fit.authors import collect_decisions, load_blocks
from tools.scores import mean_over_names, pairwise_score

AUTHOR_IDS_QUERY = "SELECT source || ':' || source_id || '#' || position, author_id FROM mentions"
LABELLED_DUMPS = {"acl": "acl-people", "han-initials": "han-corrected/initials"}
PROBABILITY_BINS = (0.1, 0.3, 0.5, 0.7, 0.9)


def score_vis(lake: str, sources: tuple[str, ...], data: Path, work: Path) -> Json:
    """Link some sources of the `vis` dumps, and return the pairwise scores of the authors."""
    dumps = data / "dumps" / "vis"
    authors = datasets.fetch_dict(datasets.build(work / lake, dumps, "publish", sources), AUTHOR_IDS_QUERY)
    return pairwise_score(datasets.read_labels(dumps / "truth" / "authors.csv"), authors)._asdict()


def _build_arnetminer(data: Path, work: Path) -> tuple[Snapshot, datasets.Labels, datasets.Labels]:
    """Return the snapshot, all the labels, and the labels of the names that the model was not fitted on."""
    dumps = work / "dumps" / "arnetminer-109"
    labels = datasets.write_name_set(data, "arnetminer-109", dumps)
    held_out = {mention: label for mention, label in labels.items() if not datasets.is_training_name(label[0])}
    return datasets.build(work / "arnetminer-109", dumps, "publish"), labels, held_out


def score_arnetminer(data: Path, work: Path) -> Json:
    """Return the mean scores over the held-out names of `arnetminer-109`, and the mean F1 over all its names."""
    snapshot, labels, held_out = _build_arnetminer(data, work)
    authors, names = datasets.fetch_dict(snapshot, AUTHOR_IDS_QUERY), {name for name, _ in held_out.values()}
    scores = mean_over_names(held_out, authors)._asdict()
    return {**scores, "names": len(names), "f1_all_names": mean_over_names(labels, authors).f1}


def _build_labelled_dump(name: str, data: Path, work: Path) -> tuple[Snapshot, dict[str, str]]:
    dumps = data / "linking" / LABELLED_DUMPS[name]
    return datasets.build(work / name, dumps, "publish"), datasets.read_labels(dumps / "truth" / "authors.csv")


def score_labelled_dump(name: str, data: Path, work: Path) -> Json:
    """Return the pairwise scores on one of `LABELLED_DUMPS`, and the F1 on the half that was never inspected.

    The linker's mistakes were studied on the people, or in Han's set the names, that have an even checksum.
    """
    snapshot, labels = _build_labelled_dump(name, data, work)
    authors, unseen = datasets.fetch_dict(snapshot, AUTHOR_IDS_QUERY), {}
    for mention, label in labels.items():
        if crc32((label if name == "acl" else label.rpartition("-")[0]).encode()) % 2:
            unseen[mention] = label
    return {**pairwise_score(labels, authors)._asdict(), "f1_unseen_half": pairwise_score(unseen, authors).f1}


def measure_calibration(data: Path, work: Path) -> Json:
    """Bin the linker's decisions by their predicted probability, and return how often each bin's pairs are matches."""
    snapshot, _, held_out = _build_arnetminer(data, work)
    sets = {"arnetminer": (snapshot, {mention: person for mention, (_, person) in held_out.items()})}
    sets |= {name: _build_labelled_dump(name, data, work) for name in LABELLED_DUMPS}
    model, result = Model.load("authors"), {}
    for name, (snapshot, labels) in sets.items():
        examples = collect_decisions(model, load_blocks(snapshot, labels, weight=1))
        predicted = expit(np.concatenate([model.score(part.features) for part in examples]))
        observed, bins = np.concatenate([part.labels for part in examples]), np.digitize(predicted, PROBABILITY_BINS)
        result[name] = [_summarise_bin(predicted[bins == n], observed[bins == n]) for n in np.unique(bins)]
    return result


def _summarise_bin(predicted: np.ndarray, observed: np.ndarray) -> Json:
    return {"pairs": len(predicted), "predicted": round(predicted.mean(), 2), "observed": round(observed.mean(), 2)}


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    "authors-vis": partial(score_vis, "vis", datasets.SOURCES),
    "authors-vis-without-dblp": partial(score_vis, "vis-without-dblp", ("mag", "aminer")),
    "authors-arnetminer": score_arnetminer,
    **{f"authors-{name}": partial(score_labelled_dump, name) for name in LABELLED_DUMPS},
    "authors-calibration": measure_calibration,
}
