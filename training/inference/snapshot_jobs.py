"""Run a model over a whole snapshot, and write its outputs as a Parquet table.

The table is written one part file at a time, so an interrupted job resumes at the first missing part.
"""

import json
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError
from oag.graph.duckdb.connection import fetch_count
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import is_under, remove_tree
from oag.graph.lake.locks import try_lock
from oag.progress import info, step, track
from oag.training.inference import snapshots
from oag.training.inference.entities import EntityGenerator
from oag.training.inference.options import KINDS, parse_papers
from oag.training.inference.predictor import PAPERS_PER_CHUNK, Predictor, Vectors, chunks
from oag.training.inference.snapshots import Database
from oag.training.model.papers import EntityType

FIELDS_SCHEMA = pa.schema([
    ("paper_id", pa.int64()), ("rank", pa.int32()), ("field_id", pa.int64()), ("name", pa.string()),
    ("score", pa.float64()), ("predicted", pa.bool_()),
])  # fmt: skip
"""The schema of the table `predicted_fields`."""
Predict = Callable[[list[Json]], pa.Table]
"""A function that computes the output table for a batch of papers or entities."""
Select = Callable[[Database], tuple[str, str]]
"""A function that selects a job's inputs. It returns a table with one row for each, and the SQL for their name rows."""


def vector_table(key: str, ids: pa.Array, vectors: Vectors) -> pa.Table:
    """Return a table with the ids in the column `key`, and their vectors in the column `vector`."""
    return pa.table({key: ids, "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])})


def write_atomically(file: Path, tables: Iterable[pa.Table]) -> None:
    """Write the tables to one Parquet file atomically. There must be at least one table, which may be empty."""
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary, rest = file.with_name(f".{file.name}.draft"), iter(tables)
    try:
        first = next(rest)
        with pq.ParquetWriter(temporary, first.schema) as writer:
            for table in chain([first], rest):
                writer.write_table(table)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)


def embed_snapshot(
    predictor: Predictor, snapshot: Snapshot, out: Path, kind: str, where: str | None, without: list[str]
) -> None:
    """Write the vectors of the snapshot's papers, or of one kind of entity, to a folder such as `out/papers`."""
    conditions = [] if where is None else [where]
    if kind != "paper" and (conditions or without):
        raise InputError(f"--where and --without apply to papers, not to {kind}s")

    def predict(rows: list[Json]) -> pa.Table:
        """Embed a batch of papers or entities, and return a table of their ids and vectors."""
        if kind == "paper":
            vectors = predictor.embed(parse_papers(rows, without))
        else:
            vectors = predictor.embed_names(KINDS[kind], [row["title"] for row in rows])
        return vector_table(f"{kind}_id", pa.array([row["id"] for row in rows], pa.int64()), vectors)

    def select_inputs(db: Database) -> tuple[str, str]:
        """Select what to embed. Return the table that lists it, and the SQL for its texts and entity names."""
        if kind != "paper":  # An entity is read like a paper whose title is the entity's name.
            return f"{kind}s", f"SELECT {kind}_id AS id, 'title' AS key, 0 AS place, name FROM {kind}s"
        snapshots.choose_papers(db, conditions)
        return "chosen", snapshots.name_rows_sql("chosen")

    job = {"model": predictor.fingerprint, "where": conditions, "without": without}
    _run_job(snapshot, out / f"{kind}s", job, select_inputs, predict, PAPERS_PER_CHUNK)


def tag_snapshot(
    generator: EntityGenerator, snapshot: Snapshot, out: Path, where: str | None, without: list[str], job: Json
) -> None:
    """Write generated fields for the papers that have none. `job` describes the model and its options."""
    conditions, ids = [] if where is None else [where], snapshots.entity_ids(snapshot, EntityType.FIELD)
    ids = {name.casefold(): field_id for name, field_id in ids.items()} | ids  # A generated name is in lower case.

    def predict(papers: list[Json]) -> pa.Table:
        """Generate fields of study for a batch of papers, and return a table with one row for each ranked field."""
        rows = [
            dict(zip(FIELDS_SCHEMA.names, (paper["id"], rank, ids.get(name), name, score, True), strict=True))
            for paper, entities in zip(papers, generator.entities(parse_papers(papers, without)), strict=True)
            for rank, (name, score) in enumerate(entities, 1)
        ]
        return pa.Table.from_pylist(rows, FIELDS_SCHEMA)

    def select_inputs(db: Database) -> tuple[str, str]:
        """Select the papers without fields. Return the table of their ids, and the SQL for their texts and names."""
        snapshots.choose_papers(db, conditions)
        db.execute("DELETE FROM chosen WHERE paper_id IN (SELECT paper_id FROM paper_fields)")
        return "chosen", snapshots.name_rows_sql("chosen")

    job = job | {"where": conditions, "without": without}
    _run_job(snapshot, out / "predicted_fields", job, select_inputs, predict, batch_size=32)


def _run_job(snapshot: Snapshot, folder: Path, job: Json, select: Select, predict: Predict, batch_size: int) -> None:
    """Run `predict` on the papers or entities that `select` chooses, and write the results to `folder` as Parquet.

    An interrupted run is resumed. `job` is stored in the manifest, and a folder that was started with a different job
    is refused.
    """
    if is_under(folder.resolve(), snapshot.path.parent.resolve()):
        raise InputError(f"{folder.parent} is among the lake's snapshots, which never change: name another folder")
    job = json.loads(json.dumps({"snapshot": snapshots.snapshot_identity(snapshot), **job}))  # As it will be read back.
    manifest, work = folder / f"_{MANIFEST}", folder / UNFINISHED
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        if not try_lock(lock):
            raise InputError(f"another command is writing {folder}")
        state = _check_resumable(folder, read_manifest(manifest), job)
        if not state.get("finished"):
            work.mkdir(exist_ok=True)
            with snapshots.open_snapshot(snapshot, work) as db:
                if not state:
                    with step(f"reading the input for {folder.name}"):
                        table, names_sql = select(db)
                        count = fetch_count(db, f"SELECT count(*) FROM {table}")
                        parts = snapshots.partition_names(db, names_sql, count, work / "inputs")
                    write_manifest(manifest, state := {**job, "inputs": count, "parts": parts})
                _write_parts(db, folder, state["parts"], predict, batch_size)
            write_manifest(manifest, state | {"finished": True})
        remove_tree(work)


def _write_parts(db: Database, folder: Path, parts: int, predict: Predict, batch_size: int) -> None:
    """Run `predict` on each part of the stored inputs and write a Parquet file, skipping the finished parts."""
    files = [folder / f"part-{number:05}.parquet" for number in range(parts)]
    missing = [number for number, file in enumerate(files) if not file.is_file()]
    if len(missing) < len(files):
        info(f"  resuming after {len(files) - len(missing):,} of {len(files):,} parts")
    for number in track(missing, f"parts of {folder.name}", len(missing)):
        rows = track(snapshots.read_part(db, folder / UNFINISHED / "inputs", number), f"rows of part {number + 1:,}")
        # The leading empty batch supplies the schema, even if the part has no rows.
        write_atomically(files[number], map(predict, chain([[]], chunks(rows, batch_size))))


def _check_resumable(folder: Path, state: Json | None, job: Json) -> Json:
    """Return the manifest of the job to resume, or {} for a new job. Refuse a folder that contains anything else."""
    if state is None:
        if others := [path.name for path in folder.iterdir() if path.name not in (UNFINISHED, ".lock")]:
            raise InputError(f"{folder} already contains {others[0]!r}: name another folder")
        return {}
    if changed := [key for key in job if state.get(key) != job[key]]:
        raise InputError(f"{folder} was made with a different `{changed[0]}`: remove it, or name another folder")
    return state
