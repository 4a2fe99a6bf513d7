"""The paper linker's figures in docs/results/linking.md, for `python -m tools.measure`.

Each set is linked by `oag run`, with a model that was fitted without that set.
"""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from zlib import crc32

from scipy.special import expit

from oag.etl.link.scoring import Model
from oag.graph.lake.layout import Json
from tools import datasets, paper_sets
from tools.fit.logistic import load_prior
from tools.fit.papers import TRAINING_SETS, fit_papers, training_examples
from tools.scores import calibration_error

PAPER_IDS_QUERY = "SELECT source || ':' || source_id, paper_id FROM paper_sources"


@cache
def _fit_without(name: str, data: Path, work: Path) -> Model:
    return fit_papers(load_prior("papers"), data, work / "fit", without=paper_sets.overlapping_sets(name))


def score_held_out(name: str, data: Path, work: Path) -> Json:
    """Link one set, using a copy of the package that has the held-out model, and score the result.

    `f1_odd_half` is the F1 on only the labels with an odd checksum.
    """
    code, folder = work / "code" / name, paper_sets.folder_of(data, name)
    if not code.exists():
        shutil.copytree(datasets.ROOT / "oag", code / "oag")
    _fit_without(name, data, work).save("papers", f"all but {name}", code / "oag/etl/link/models")
    snapshot = datasets.build(work / f"{name}-held-out", folder, "publish", code=code)
    clusters = datasets.fetch_dict(snapshot, PAPER_IDS_QUERY)
    odd_half = paper_sets.score_clusters(folder, clusters, lambda label: crc32(label.encode()) % 2 == 1)
    return {**paper_sets.score_clusters(folder, clusters), "f1_odd_half": odd_half["f1"]}


def measure_calibration(data: Path, work: Path) -> Json:
    """Return for each set the expected calibration error of its held-out model on its candidate pairs."""
    errors = {}
    for name in TRAINING_SETS:
        pairs = training_examples(data, work / "fit")[name]
        probability = expit(_fit_without(name, data, work).score(pairs.features))
        errors[name] = round(calibration_error(probability.tolist(), pairs.labels.tolist()), 3)
    return errors


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    **{f"papers-{name}": partial(score_held_out, name) for name in (*TRAINING_SETS, "vis")},
    "papers-calibration": measure_calibration,
}
