"""Check what a lake stores against its manifests."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError
from oag.graph.lake.inventory import differences
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import Location, matching, reader
from oag.graph.lake.models import current_model, finished_models, trained_on


@dataclass(frozen=True)
class Finding:
    folder: Location
    method: str
    faults: list[str]


def verify(lake: Lake, snapshot: Snapshot) -> Iterator[Finding]:
    """The snapshot, and all that is finished of what was made from it."""
    rows = (snapshot.manifest or {})["merge"]["rows"]
    counted = {f"tables/{name}": count for name, count in rows.items()}
    if registry := read_manifest(snapshot.registry / MANIFEST):
        counted |= {f"registry/{name}": count for name, count in registry["rows"].items()}
    yield _finding(snapshot.path, counted, ("oag.duckdb", f"registry/{MANIFEST}"))
    if cut := read_manifest((shards := lake.shards(snapshot.name)) / SHARD_MANIFEST):
        yield _finding(shards, {f"split={name}": count for name, count in cut["rows"].items()})
    for card in matching(lake.benchmarks(snapshot.name), f"*/{MANIFEST}"):
        parts = (read_manifest(card) or {})["rows"]
        yield _finding(card.parent, {f"{name}.parquet": count for name, count in parts.items()})
    is_current, model = snapshot.name == lake.current(), current_model(lake)
    for one in finished_models(lake):
        if trained_on(one) == snapshot.name or (is_current and one == model):
            yield _finding(lake.model(one["model"]), {}, ("config.json", "model.safetensors", "tokenizer.json"))
    if is_current and model is None and lake.model_pointer.is_file():
        yield Finding(lake.model_pointer, "name", ["it names no finished model"])


def _finding(folder: Location, rows: Json, needed: tuple[str, ...] = ()) -> Finding:
    """A folder with no inventory still has its manifest's counts of rows."""
    try:
        if (faults := differences(folder)) is not None:
            return Finding(folder, "checksums", faults)
    except InputError as error:
        return Finding(folder, "checksums", [str(error)])
    faults = [f"{name} is missing" for name in needed if not (folder / name).is_file()]
    for name, count in rows.items():
        try:
            if (found := _rows(folder / name)) != count:
                faults.append(f"{name} has {found:,} rows, and should have {count:,}")
        except (pa.ArrowException, OSError):
            faults.append(f"{name} cannot be read")
    return Finding(folder, "row counts" if rows else "file names", faults)


def _rows(place: Location) -> int:
    total = 0
    for file in [place] if place.is_file() else matching(place, "*.parquet"):
        with reader(file) as content:
            total += sum(len(batch) for batch in pq.ParquetFile(content).iter_batches())
    return total
