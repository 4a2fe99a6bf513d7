"""The public Python functions, which `oag` exports. Each imports its heavy libraries only when it is called."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oag.errors import InputError, explain_missing_extras
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import locate
from oag.graph.lake.transfers import download_folder

if TYPE_CHECKING:
    import duckdb

    from oag.training.inference.classifier import PaperClassifier
    from oag.training.inference.cogdl import CogdlModel
    from oag.training.inference.encoder import PretrainedOagBert
    from oag.training.inference.predictor import Predictor

PathLike = str | os.PathLike[str]


def connect(lake: PathLike, snapshot: str | None = None) -> "duckdb.DuckDBPyConnection":
    """Open a read-only DuckDB connection to the lake's current snapshot, to a named one, or to an `oag.duckdb` file."""
    from oag.graph.duckdb.file import open_database, open_file

    if isinstance(path := locate(lake), Path) and path.suffix == ".duckdb" and not path.is_dir():
        if not path.exists():
            raise InputError(f"{lake}: no such file")
        if snapshot:
            raise InputError(f"{lake} is one snapshot's file: name the lake's folder to choose a snapshot")
        return open_file(path)
    return open_database(Lake.at(lake).published(snapshot))


def load_model(lake_or_folder: PathLike) -> "PretrainedOagBert":
    """Load a lake's current model, a model's folder, or a Hugging Face encoder. Its `embed(papers)` gives vectors."""
    with explain_missing_extras():
        from oag.training.inference.encoder import PretrainedOagBert

    return PretrainedOagBert(load_predictor(lake_or_folder))


def load_classifier(folder: PathLike) -> "PaperClassifier":
    """Load a classifier that `finetune` saved. Its `predict(papers)` returns each paper's label and probability."""
    with explain_missing_extras():
        from oag.training.inference import classifier

    with download_folder(locate(folder)) as local:
        return classifier.load_classifier(local)


def oagbert(model_name_or_path: PathLike, load_weights: bool = True) -> tuple[Any, "CogdlModel"]:
    """Load a tokenizer and a model with CogDL's interface, from a lake, a model's folder or a CogDL checkpoint."""
    with explain_missing_extras():
        from oag.training.inference.cogdl import CogdlModel
        from oag.training.model.cogdl_import import CONFIG, convert

    if not load_weights:
        raise InputError("load_weights=False is not supported: `oag pretrain` starts from random weights")
    path = locate(model_name_or_path)
    if isinstance(path, Path) and (path.is_file() or (path / CONFIG).is_file()):
        imported = convert(path)
        model = CogdlModel(imported.model, imported.tokenizer)
    else:
        predictor = load_predictor(model_name_or_path)
        model = CogdlModel(predictor.model, predictor.tokenizer)
    return model.tokenizer, model


def read_papers(
    file_or_lake: PathLike, *, label: str | None = None, snapshot: str | None = None, where: str | None = None
) -> Iterator[dict[str, Any]]:
    """Stream the papers of a file or of a snapshot, as dicts that a model accepts, each with an `id`.

    The file may be in any format that `oag model --input` reads. The column named by `label` is returned under the key
    `label`. `where` is an SQL condition on the snapshot's table `papers`.
    """
    from oag.training.inference.files import read_file
    from oag.training.inference.snapshots import snapshot_papers

    if (path := locate(file_or_lake)).is_dir():
        if label:
            raise InputError("label names a column of a file, and this is a lake")
        return snapshot_papers(Lake.at(file_or_lake).published(snapshot), [] if where is None else [where])
    if snapshot or where:
        raise InputError(f"snapshot and where apply to a lake, and {path} is not one")
    return read_file(path, label)


def load_predictor(lake_or_folder: PathLike) -> "Predictor":
    """Load a model and its tokenizer, without the public wrapper that `load_model` adds."""
    if not os.fspath(lake_or_folder).strip():
        raise InputError("the model's path is empty")
    from oag.training.inference import loading

    return loading.load_predictor(os.fspath(lake_or_folder))
