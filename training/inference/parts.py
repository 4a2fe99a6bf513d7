"""A model's answers for a whole snapshot, as Parquet tables that are written part by part and can be resumed."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import is_under, remove_tree
from oag.graph.lake.locks import try_lock
from oag.progress import counted, note, step
from oag.training.inference.entities import Generator
from oag.training.inference.networks import (
    Database,
    choose_papers,
    count_parts,
    count_rows,
    deal_out,
    entity_ids,
    identity,
    names_of_papers,
    opened,
    part_of,
)
from oag.training.inference.options import KINDS, papers_of
from oag.training.inference.predictor import PAPERS_AT_ONCE, Reader, Vectors, chunks
from oag.training.model.papers import EntityType

PREDICTED = pa.schema(
    [
        ("paper_id", pa.int64()), ("rank", pa.int32()), ("field_id", pa.int64()), ("name", pa.string()),
        ("score", pa.float64()), ("predicted", pa.bool_()),
    ]
)  # fmt: skip
Answer = Callable[[list[Json]], pa.Table]


def vector_table(key: str, ids: pa.Array, vectors: Vectors) -> pa.Table:
    return pa.table({key: ids, "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])})


def vectors_in(batch: pa.RecordBatch) -> Vectors:
    return np.array(batch["vector"].flatten()).reshape(len(batch), -1)


def write_whole(file: Path, tables: Iterable[pa.Table]) -> None:
    """The file appears complete or not at all. There must be one table at least, if only an empty one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft, rest = file.with_name(f".{file.name}.draft"), iter(tables)
    try:
        first = next(rest)
        with pq.ParquetWriter(draft, first.schema) as writer:
            writer.write_table(first)
            for table in rest:
                writer.write_table(table)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def embed_snapshot(
    reader: Reader, snapshot: Snapshot, out: Path, kind: str, where: Sequence[str], without: Sequence[str]
) -> Json:
    """`kind` is `paper`, or a kind of entity. Each has a table of its own, and several may share one folder."""
    if kind != "paper" and (where or without):
        raise InputError(f"--where and --without apply to papers, not to {kind}s")

    def answer(rows: list[Json]) -> pa.Table:
        if kind == "paper":
            vectors = reader.embed(papers_of(rows, without))
        else:
            vectors = reader.embed_names(KINDS[kind], [row["title"] for row in rows])
        return vector_table(f"{kind}_id", pa.array([row["id"] for row in rows], pa.int64()), vectors)

    def inputs(db: Database) -> tuple[str, str]:
        if kind != "paper":
            return f"{kind}s", f"SELECT {kind}_id AS id, 'title' AS key, 0 AS place, name FROM {kind}s"
        choose_papers(db, where)
        return "chosen", names_of_papers("chosen")

    job = {"model": reader.fingerprint, "where": list(where), "without": list(without)}
    return _in_parts(snapshot, out / f"{kind}s", job, inputs, answer)


def tag_snapshot(
    generator: Generator, snapshot: Snapshot, out: Path, where: Sequence[str], without: Sequence[str], job: Json
) -> Json:
    ids = entity_ids(snapshot, EntityType.FIELD)
    ids = {name.casefold(): one for name, one in ids.items()} | ids

    def answer(papers: list[Json]) -> pa.Table:
        rows = [
            dict(zip(PREDICTED.names, (paper["id"], rank, ids.get(name), name, score, True), strict=True))
            for paper, found in zip(papers, generator.entities(papers_of(papers, without)), strict=True)
            for rank, (name, score) in enumerate(found, 1)
        ]
        return pa.Table.from_pylist(rows, PREDICTED)

    def inputs(db: Database) -> tuple[str, str]:
        choose_papers(db, where)
        db.execute("DELETE FROM chosen WHERE paper_id IN (SELECT paper_id FROM paper_fields)")
        return "chosen", names_of_papers("chosen")

    job = job | {"where": list(where), "without": list(without)}
    return _in_parts(snapshot, out / "predicted_fields", job, inputs, answer, rows_at_once=32)


def _in_parts(
    snapshot: Snapshot,
    folder: Path,
    job: Json,
    inputs: Callable[[Database], tuple[str, str]],
    answer: Answer,
    rows_at_once: int = PAPERS_AT_ONCE,
) -> Json:
    """`inputs` gives the table that lists them, and the SQL of their names. Returns the manifest."""
    if is_under(folder.resolve(), snapshot.path.parent.resolve()):
        raise InputError(f"{folder.parent} is among the lake's snapshots, which never change: name another folder")
    job = json.loads(json.dumps({"snapshot": identity(snapshot), **job}))
    marker, work = folder / f"_{MANIFEST}", folder / UNFINISHED
    with _alone_in(folder):
        state = _resumed(folder, read_manifest(marker), job)
        if not state.get("finished"):
            work.mkdir(exist_ok=True)
            with opened(snapshot, work) as db:
                if not state:
                    with step(f"gathering the input of {folder.name}"):
                        table, names = inputs(db)
                        count = count_rows(db, table)
                        state = {**job, "inputs": count, "parts": count_parts(count)}
                        deal_out(db, names, state["parts"], work / "inputs")
                    write_manifest(marker, state)
                _write_parts(db, folder, state, answer, rows_at_once)
            write_manifest(marker, state := state | {"finished": True})
        remove_tree(work)
    return state


def _write_parts(db: Database, folder: Path, state: Json, answer: Answer, rows_at_once: int) -> None:
    files = [folder / f"part-{number:05}.parquet" for number in range(state["parts"])]
    left = [number for number, file in enumerate(files) if not file.is_file()]
    if len(left) < len(files):
        note(f"  resuming after {len(files) - len(left):,} of {len(files):,} parts")
    for number in left:
        note(f"  {folder.name}: part {number + 1:,} of {len(files):,}")
        rows = counted(part_of(db, folder / UNFINISHED / "inputs", number), "read of this part")
        write_whole(files[number], _answers(answer, chunks(rows, rows_at_once)))


def _answers(answer: Answer, batches: Iterable[list[Json]]) -> Iterator[pa.Table]:
    yield answer([])
    yield from map(answer, batches)


def _resumed(folder: Path, state: Json | None, job: Json) -> Json:
    if state is None:
        if others := [one.name for one in folder.iterdir() if one.name not in (UNFINISHED, ".lock")]:
            raise InputError(f"{folder} already holds {others[0]!r}: name another folder")
        return {}
    if changed := [key for key in job if state.get(key) != job[key]]:
        raise InputError(f"{folder} was made with a different `{changed[0]}`: remove it, or name another folder")
    return state


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        if not try_lock(lock):
            raise InputError(f"another command is writing {folder}")
        yield
