"""The methods of each task. A module is imported only when one of its methods runs."""

import inspect
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from oag.benchmarks.reading import shaped
from oag.errors import InputError


def _of(module: str, **classes: str) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"oag.benchmarks.baselines.methods.{module}:{kind}" for name, kind in classes.items()
    }


_PAIRS = _of("pairs", floor="AlwaysMatch", svm="Svm") | _of(
    "pair_networks", encoder="Cosine", lstm="LinkgLstm", ditto="Ditto", ensemble="Ensemble"
)
_LINKED = _PAIRS | _of("linking", linker="PairFeatures")
_TAXONOMY = _of("taxonomy", floor="Largest", nearest_name="NearestName") | _of(
    "taxonomy_networks", encoder="NearestVector", bilinear="BiLinear", taxoexpan="TaxoExpan"
)
_RECOMMENDERS = (
    _of("filters", floor="Popular", gf_cf="GfCf", ridge="Ridge")
    | _of("graph_recommenders", lightgcn="LightGcn", ngcf="Ngcf", mult_vae="MultVae")
    | _of("affinity", tf_idf="TfIdf", tpms="Tpms", encoder="Vectors")
)
_RETRIEVERS = _of("retrieval", floor="Shuffled", bm25="Bm25") | _of(
    "dense_retrieval", encoder="DualEncoder", late_interaction="LateInteraction", hybrid="Hybrid"
)
METHODS = {
    "venue-alignment": _LINKED,
    "affiliation-alignment": _LINKED,
    "author-alignment": _LINKED,
    "paper-alignment": _PAIRS,
    "snd": _of("clustering", floor="OneCluster", dbscan="Dbscan", encoder="EncoderDbscan")
    | _of("linking", linker="Clusters"),
    "rnd": _of("assignment", floor="Largest", boosted="Boosted") | _of("linking", linker="Assignments"),
    "ind": _of("outliers", floor="AllRight", logistic="Logistic", gcn="Gcn") | _of("linking", linker="Outliers"),
    "profiling": _of("span_rules", floor="CommonestSpan", rules="Rules")
    | _of("span_networks", global_pointer="GlobalPointer", cnn_biaffine="CnnBiaffine"),
    "search-profiling": _of("homepages", floor="FirstResult", features="Features"),
    "interests": _of("interests", floor="Commonest", lsi="Lsi", aca="Aca", encoder="Vectors"),
    "paper-topics": _of("topics", floor="Commonest", encoder="Vectors", sgc="Sgc", sign="Sign", graphsage="GraphSage"),
    "taxonomy": _TAXONOMY,
    "taxonomy-positions": _TAXONOMY,
    "paper-rec": _RECOMMENDERS,
    "reviewer-rec": _RECOMMENDERS,
    "reviewer-expertise": _of(
        "affinity", floor="Constant", tf_idf="TfIdf", tpms="Tpms", encoder="Vectors", hybrid="Hybrid"
    ),
    "qa": _RETRIEVERS,
    "aqa": _RETRIEVERS,
    "source-tracing": _of(
        "sources", floor="Constant", rules="SignalWords", forest="Forest", graph="GraphVectors", context="Context"
    ),
    "paper-influence": _of(
        "awards", floor="Constant", citations="Citations", pagerank="PageRank", forest="Forest", gbdt="Gbdt"
    ),
    "author-influence": _of("careers", floor="NoChange", linear="Linear", gbrt="Gbrt", lstm="Lstm"),
}


def method_name(task: str, written: str) -> str:
    if ":" in written:
        return written.strip()
    if (name := written.strip().lower().replace("_", "-")) not in METHODS[task]:
        raise InputError(
            f"{task} has no method {written}: choose from {', '.join(METHODS[task])}, or give module:Class"
        )
    return name


def make_method(task: str, name: str, options: Mapping[str, str]) -> Any:
    """The options are the arguments of its class."""
    kind = _class(METHODS[task].get(name, name), is_users=":" in name)
    known = inspect.signature(kind).parameters
    is_open = any(one.kind is one.VAR_KEYWORD for one in known.values())
    if not is_open and (unknown := options.keys() - known.keys()):
        raise InputError(f"{name} has no option {min(unknown)}: it has {', '.join(known) or 'none'}")
    try:
        if is_dataclass(kind):
            return shaped(dict(options), kind)
        inspect.signature(kind).bind(**options)
    except (ValueError, TypeError) as error:
        raise InputError(f"the options of {name}: {error}") from None
    return kind(**{key: _value(text) for key, text in options.items()})


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _class(reference: str, is_users: bool) -> Any:
    """A user's module may be in the working folder, or be named by its file."""
    module, _, name = reference.rpartition(":")
    if is_users:
        file = Path(module).expanduser()
        folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
        sys.path.insert(0, str(folder.absolute()))
        if not all(map(str.isidentifier, module.split("."))):
            raise InputError(f"{reference}: write it as module:Class or file.py:Class")
    try:
        found = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not is_users or not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"{reference}: there is no module {module}, here or installed") from None
    if not isinstance(found, type) or not hasattr(found, "predict"):
        raise InputError(f"{reference}: {module} has no class {name} with a method `predict`")
    return found
