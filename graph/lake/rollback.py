"""Make another published snapshot current. No id is given out again."""

from oag.errors import InputError
from oag.graph.lake.layout import Lake, Snapshot, now, read_manifest, user, write_manifest
from oag.graph.lake.models import model_for, promote


def rollback_target(lake: Lake, name: str | None) -> Snapshot:
    """Without a name, the current snapshot's parent."""
    lineage = lake.lineage()
    if name is None and len(lineage) == 1:
        raise InputError(f"{lineage[0]} is the first snapshot, so there is none to go back to")
    return lake.published(name or (lineage[1] if lineage else None))


def roll_back(lake: Lake, target: Snapshot, reason: str) -> None:
    """For the lake's only builder."""
    leaving, staying = lake.lineage(), lake.lineage(target.name)
    # The pointer moves last, and a mark on the current snapshot means nothing. So a cut-off rollback is just run again.
    for one in set(leaving) - set(staying):
        write_manifest(lake.withdrawal(one), {"snapshot": one, "reason": reason, "by": user(), "at": now()})
    if model := model_for(lake, target.name):
        promote(lake, model["model"])
    else:  # None may stay that learnt from a withdrawn snapshot.
        lake.model_pointer.unlink(missing_ok=True)
    lake.point_to(target.name)
    for one in staying:
        lake.withdrawal(one).unlink(missing_ok=True)


def withdrawn_since(lake: Lake) -> list[Snapshot]:
    """The snapshots that were withdrawn after the current one was published."""
    marks = {one: read_manifest(lake.withdrawal(one.name)) for one in lake.history() if lake.is_withdrawn(one.name)}
    published = (lake.published().manifest or {}).get("published", "") if marks else ""
    return [one for one, mark in marks.items() if mark and mark["at"] >= published]
