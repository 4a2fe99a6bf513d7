"""The publish stage: the database, the manifest that makes a snapshot immutable, and last the pointer."""

from graph.database import write_database
from graph.errors import OagError
from graph.inventory import write_inventory
from graph.lake import MANIFEST, Json, Lake, Snapshot, now, write_manifest
from graph.settings import PublishSettings


def publish(lake: Lake, snapshot: Snapshot, parent: str | None, content: Json, settings: PublishSettings) -> Json:
    _check_turn(lake, snapshot, parent)
    if snapshot.manifest is None:
        size = sum(file.stat().st_size for file in snapshot.table_files)
        copy = size < settings.copy_below_mb * 2**20
        write_database(snapshot, copy)
        write_inventory(snapshot.path)
        described = {"snapshot": snapshot.name, "parent": parent, "database": "tables" if copy else "views"}
        _check_turn(lake, snapshot, parent)
        write_manifest(snapshot.path / MANIFEST, described | {"published": now()} | content)
    lake.point_to(snapshot.name)
    return {"database": str(snapshot.database)}


def _check_turn(lake: Lake, snapshot: Snapshot, parent: str | None) -> None:
    lake.confirm()
    if lake.current() not in (parent, snapshot.name):
        raise OagError(
            f"{snapshot.name} was built on {parent or 'an empty lake'}, but {lake.current()} is now current: "
            "run it again, so that it keeps that snapshot's ids"
        )
