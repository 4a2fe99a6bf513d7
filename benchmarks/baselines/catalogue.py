"""The list of each task's methods, and their construction. A method's module is imported only when it is run."""

import inspect
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from oag.benchmarks.reading import validate_as
from oag.errors import InputError


def _methods(module: str, **classes: str) -> dict[str, str]:
    """Map method names to the `module:Class` paths of their classes in one module of the `methods` package.

    A `_` in a method's name becomes `-`.
    """
    return {name.replace("_", "-"): f"oag.benchmarks.baselines.methods.{module}:{cls}" for name, cls in classes.items()}


_PAIRS = _methods("pairs", floor="AlwaysMatch", svm="Svm")
_PAIRS |= _methods("pair_networks", encoder="Cosine", lstm="LinkgLstm", ditto="Ditto", ensemble="Ensemble")
_PAIRS_AND_LINKER = _PAIRS | _methods("linking", linker="LinkerPairs")
_TAXONOMY = _methods("taxonomy", floor="MostChildren", nearest_name="NearestName")
_TAXONOMY |= _methods("taxonomy_networks", encoder="NearestVector", bilinear="BiLinear", taxoexpan="TaxoExpan")
_RECOMMENDERS = _methods("filters", floor="Popular", gf_cf="GfCf", ridge="Ridge")
_RECOMMENDERS |= _methods("graph_recommenders", lightgcn="LightGcn", ngcf="Ngcf", mult_vae="MultVae")
_RECOMMENDERS |= _methods("affinity", tf_idf="TfIdf", tpms="Tpms", encoder="Embeddings")
_RETRIEVERS = _methods("retrieval", floor="RandomOrder", bm25="Bm25")
_RETRIEVERS |= _methods("dense_retrieval", encoder="DualEncoder", late_interaction="LateInteraction", hybrid="Hybrid")
METHODS = {
    "venue-alignment": _PAIRS_AND_LINKER,
    "affiliation-alignment": _PAIRS_AND_LINKER,
    "author-alignment": _PAIRS_AND_LINKER,
    "paper-alignment": _PAIRS,
    "snd": _methods("clustering", floor="OneCluster", dbscan="Dbscan", encoder="EncoderDbscan")
    | _methods("linking", linker="LinkerClusters"),
    "rnd": _methods("assignment", floor="LargestProfile", boosted="Boosted")
    | _methods("linking", linker="LinkerAssignments"),
    "ind": _methods("outliers", floor="AllCorrect", logistic="Logistic", gcn="Gcn")
    | _methods("linking", linker="LinkerOutliers"),
    "profiling": _methods("span_rules", floor="CommonestSpan", rules="Rules")
    | _methods("span_networks", global_pointer="GlobalPointer", cnn_biaffine="CnnBiaffine"),
    "search-profiling": _methods("homepages", floor="FirstResult", features="Features"),
    "interests": _methods("interests", floor="Commonest", lsi="Lsi", aca="Aca", encoder="Embeddings"),
    "paper-topics": _methods(
        "topics", floor="Commonest", encoder="Embeddings", sgc="Sgc", sign="Sign", graphsage="GraphSage"
    ),
    "taxonomy": _TAXONOMY,
    "taxonomy-positions": _TAXONOMY,
    "paper-rec": _RECOMMENDERS,
    "reviewer-rec": _RECOMMENDERS,
    "reviewer-expertise": _methods(
        "affinity", floor="Constant", tf_idf="TfIdf", tpms="Tpms", encoder="Embeddings", hybrid="Hybrid"
    ),
    "qa": _RETRIEVERS,
    "aqa": _RETRIEVERS,
    "source-tracing": _methods(
        "sources", floor="Constant", rules="SignalWords", forest="Forest", graph="GraphVectors", context="Context"
    ),
    "paper-influence": _methods(
        "awards", floor="Constant", citations="Citations", pagerank="PageRank", forest="Forest", gbdt="Gbdt"
    ),
    "author-influence": _methods("careers", floor="NoChange", linear="Linear", gbrt="Gbrt", lstm="Lstm"),
}
"""For each task, the `module:Class` of each built-in method. `floor` is always the trivial baseline."""


def resolve_method_name(task: str, text: str) -> str:
    """Return the standard spelling of a built-in method's name, or a user's `module:Class` as it was given."""
    if ":" in text:
        return text.strip()
    if (name := text.strip().lower().replace("_", "-")) not in METHODS[task]:
        raise InputError(f"{task} has no method {text}: choose from {', '.join(METHODS[task])}, or give file.py:Class")
    return name


def make_method(task: str, name: str, options: Mapping[str, str]) -> Any:
    """Construct a method, with `options` as its arguments.

    A dataclass's options are converted to its fields' types. Other classes get JSON values, or else plain text.
    """
    cls = _import_class(METHODS[task].get(name, name), is_user_class=":" in name)
    signature = inspect.signature(cls)
    takes_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    if not takes_kwargs and (unknown := options.keys() - signature.parameters.keys()):
        raise InputError(f"{name} has no option {min(unknown)}: it has {', '.join(signature.parameters) or 'none'}")
    try:
        if is_dataclass(cls):
            return validate_as(dict(options), cls)
        signature.bind(**options)
    except (ValueError, TypeError) as error:
        raise InputError(f"the options of {name}: {error}") from None
    return cls(**{key: _json_or_text(text) for key, text in options.items()})


def _json_or_text(text: str) -> Any:
    """Parse a text as JSON, or return it unchanged if it is not valid JSON."""
    with suppress(ValueError):
        return json.loads(text)
    return text


def _import_class(reference: str, is_user_class: bool) -> Any:
    """Import `module:Class`. A user's module may also be in the working folder, or be given as `file.py`."""
    module, _, name = reference.rpartition(":")
    if is_user_class:
        file = Path(module).expanduser()
        folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
        sys.path.insert(0, str(folder.absolute()))
        if not all(map(str.isidentifier, module.split("."))):
            raise InputError(f"{reference}: write it as module:Class or file.py:Class")
    try:
        cls = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not is_user_class or not f"{module}.".startswith(f"{error.name}."):  # Something else is missing.
            raise
        raise InputError(f"{reference}: there is no module {module}, here or installed") from None
    if not isinstance(cls, type) or not hasattr(cls, "predict"):
        raise InputError(f"{reference}: {module} has no class {name} with a method `predict`")
    return cls
