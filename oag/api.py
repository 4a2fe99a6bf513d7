"""The public functions."""

import os
from typing import TYPE_CHECKING

from graph.errors import InputError, needing_extras
from graph.lake import Lake
from graph.models import model_folder
from graph.transfers import fetched

if TYPE_CHECKING:
    import duckdb

    from training.encoder import Encoder


def connect(lake: str | os.PathLike[str], snapshot: str | None = None) -> "duckdb.DuckDBPyConnection":
    """A read-only DuckDB connection to the lake's current snapshot, or to a named one."""
    from graph.database import open_database

    return open_database(Lake.at(lake).published(snapshot))


def load_model(lake_or_folder: str | os.PathLike[str]) -> "Encoder":
    """The lake's current model, or the model in a folder. Its `embed(papers)` gives one vector for each paper."""
    folder = model_folder(root := Lake.at(lake_or_folder).root)
    if folder == root and not (folder / "config.json").is_file():
        raise InputError(f"{root} holds no model: train one with `oag pretrain`")
    with needing_extras():
        from training.encoder import Encoder

    with fetched(folder) as local:
        return Encoder(local)
