"""Roll a lake back to another published snapshot.

The snapshots that are left behind become *withdrawn*. Their ids are never given out again.
"""

from oag.errors import InputError
from oag.graph.lake.layout import Lake, Snapshot, current_user, now, read_manifest, write_manifest
from oag.graph.lake.models import model_for_snapshot, promote_model


def rollback_target(lake: Lake, name: str | None) -> Snapshot:
    """Return the snapshot to roll back to: the named one, or else the parent of the current one."""
    lineage = lake.lineage()
    if name is None and len(lineage) == 1:
        raise InputError(f"{lineage[0]} is the first snapshot, so there is none to go back to")
    return lake.published(name or (lineage[1] if lineage else None))


def roll_back(lake: Lake, target: Snapshot, reason: str) -> None:
    """Make `target` and its model current. The caller must hold the build lock.

    An interrupted rollback can simply be run again: `CURRENT` changes after the withdrawal files are written, and such
    a file has no effect while its snapshot is in the current lineage.
    """
    old_lineage, new_lineage = lake.lineage(), lake.lineage(target.name)
    for name in set(old_lineage) - set(new_lineage):
        withdrawal = {"snapshot": name, "reason": reason, "by": current_user(), "at": now()}
        write_manifest(lake.withdrawal_file(name), withdrawal)
    if model := model_for_snapshot(lake, target.name):
        promote_model(lake, model["model"])
    else:  # A model that was trained on a withdrawn snapshot must not stay current.
        lake.model_pointer.unlink(missing_ok=True)
    lake.set_current(target.name)
    for name in new_lineage:
        lake.withdrawal_file(name).unlink(missing_ok=True)


def recently_withdrawn(lake: Lake) -> list[Snapshot]:
    """Return the snapshots that were withdrawn after the current one was published."""
    return [
        snapshot
        for snapshot in lake.history()
        if lake.is_withdrawn(snapshot.name)
        and (withdrawal := read_manifest(lake.withdrawal_file(snapshot.name)))
        and withdrawal["at"] >= (lake.published().manifest or {})["published"]
    ]
