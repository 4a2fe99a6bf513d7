"""Hold the lake for a scheduled build between its tasks, when no process of it is alive to hold the lock."""

import time

from oag.errors import OagError
from oag.graph.lake.layout import Lake, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.progress import duration

SECONDS = 600


def _file(lake: Lake) -> Location:
    return lake.root / "work" / "reserved.json"


def reserve(lake: Lake, snapshot: str, inputs: str) -> None:
    write_manifest(_file(lake), {"snapshot": snapshot, "inputs": inputs, "until": time.time() + SECONDS})


def release(lake: Lake) -> None:
    _file(lake).unlink(missing_ok=True)


def respect_reservation(lake: Lake, inputs: str | None = None) -> None:
    """A writer with the same inputs does the same work, so it may go on."""
    held = read_manifest(_file(lake))
    if held and held["inputs"] != inputs and (left := held["until"] - time.time()) > 0:
        raise OagError(
            f"{lake.root} is being written by the scheduled build of snapshot {held['snapshot']}, which is between "
            f"two tasks: if that has died, its hold ends in {duration(left)}"
        )
