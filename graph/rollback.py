"""Make another published snapshot current. No snapshot is changed, and no id is given out again."""

from graph.errors import InputError
from graph.lake import Lake, Snapshot, now, user, write_manifest
from graph.models import current_model, finished_models, promote, trained_on


def roll_back(lake: Lake, name: str | None, reason: str) -> Snapshot:
    """For the lake's only builder. Without a name, go to the current snapshot's parent."""
    leaving = lake.lineage()
    if name is None and len(leaving) == 1:
        raise InputError(f"{leaving[0]} is the first snapshot, so there is none to go back to")
    target = lake.published(name or (leaving[1] if leaving else None))
    staying = lake.lineage(target.name)
    # The marks go first: one on the current snapshot means nothing, so a rollback that is cut off has done nothing.
    for one in set(leaving) - set(staying):
        write_manifest(lake.withdrawal(one), {"snapshot": one, "reason": reason, "by": user(), "at": now()})
    lake.point_to(target.name)
    for one in staying:
        lake.withdrawal(one).unlink(missing_ok=True)
    _follow_with_model(lake, staying)
    return target


def _follow_with_model(lake: Lake, lineage: list[str]) -> None:
    """The last model promoted on the nearest snapshot that has one. None may stay that learnt from a withdrawn one."""
    fit = [one for one in [*finished_models(lake), current_model(lake)] if one and trained_on(one) in lineage]
    if promoted := [one for one in reversed(fit) if one.get("promoted", True)]:
        promote(lake, min(promoted, key=lambda one: lineage.index(trained_on(one)))["model"])
    else:
        lake.model_pointer.unlink(missing_ok=True)


def withdrawn_since(lake: Lake) -> list[Snapshot]:
    """The snapshots that were built on the current one, and then withdrawn."""
    withdrawn = [one for one in lake.history() if lake.is_withdrawn(one.name)]
    return [one for one in withdrawn if lake.current() in lake.lineage(one.name)]
