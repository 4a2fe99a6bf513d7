"""The publish stage: the database, the manifest that makes a snapshot immutable, and last the pointer."""

from graph.database import write_database
from graph.errors import OagError
from graph.lake import MANIFEST, Json, Lake, Snapshot, write_manifest
from graph.settings import PublishSettings


def publish(lake: Lake, snapshot: Snapshot, parent: str | None, content: Json, settings: PublishSettings) -> Json:
    if lake.current() not in (parent, snapshot.name):
        raise OagError(
            f"{snapshot.name} was built on {parent or 'an empty lake'}, but {lake.current()} is now current: "
            "run it again, so that it keeps that snapshot's ids"
        )
    if snapshot.manifest is None:
        size = sum(file.stat().st_size for file in snapshot.path.glob("tables/*/*.parquet"))
        copy = size < settings.copy_below_mb * 2**20
        write_database(snapshot, copy)
        described = {"snapshot": snapshot.name, "parent": parent, "database": "tables" if copy else "views"}
        write_manifest(snapshot.path / MANIFEST, described | content)
    lake.point_to(snapshot.name)
    return {"database": str(snapshot.database)}
