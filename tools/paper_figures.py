"""The paper linker's figures. Each set is linked by `oag run` with a model that was fitted without it."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from zlib import crc32

from scipy.special import expit

from oag.etl.link.scoring import FOLDER, Model
from oag.graph.lake.layout import Json
from tools import datasets, paper_sets
from tools.fit.logistic import prior
from tools.fit.papers import FITTED_SETS, examples, fit_papers
from tools.scores import calibration_error

PAPERS = "SELECT source || ':' || source_id, paper_id FROM paper_sources"


@cache
def _held_out(name: str, data: Path, work: Path) -> Model:
    return fit_papers(prior("papers"), data, work / "fit", without=paper_sets.overlapping(name))


def papers(name: str, data: Path, work: Path) -> Json:
    code, folder = work / "code" / name, paper_sets.folder(data, name)
    if not code.exists():
        shutil.copytree(datasets.ROOT / "oag", code / "oag")
    _held_out(name, data, work).save("papers", f"all but {name}", code / FOLDER.relative_to(datasets.ROOT))
    found = datasets.fetch(datasets.build(work / f"{name}-held-out", folder, "publish", code=code), PAPERS)
    odd = paper_sets.score(folder, found, lambda label: crc32(label.encode()) % 2 == 1)
    return {**paper_sets.score(folder, found), "f1_odd_half": odd["f1"]}


def calibration(data: Path, work: Path) -> Json:
    """For each set, the expected calibration error of the pairs that are compared."""
    errors = {}
    for name in FITTED_SETS:
        pairs = examples(data, work / "fit")[name]
        probability = expit(_held_out(name, data, work).score(pairs.features))
        errors[name] = round(calibration_error(probability.tolist(), pairs.labels.tolist()), 3)
    return errors


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    **{f"papers-{name}": partial(papers, name) for name in (*FITTED_SETS, "vis")},
    "papers-calibration": calibration,
}
