"""Refuse a lake that has lost a file on which its ids, its takedowns or its garbage collection depend.

A missing file usually means "none": no parent, no corrections, or a build that was never published. These checks find
the cases in which the rest of the lake shows that the file did exist.
"""

from oag.errors import InputError
from oag.graph.lake.inventory import INVENTORY
from oag.graph.lake.layout import MANIFEST, Lake, read_manifest
from oag.graph.lake.locations import Location, sorted_glob


def check_nothing_lost(lake: Lake) -> None:
    """Fail if a published snapshot has lost its manifest, or the current one its id registry or corrections.

    Call this before a build or `oag gc`.
    """
    names = {(snapshot.manifest or {})["parent"] for snapshot in lake.history()}
    names |= {file.stem for file in sorted_glob(lake.root / "withdrawn", "[!.]*.json")}
    names |= {file.parent.name for file in sorted_glob(lake.root / "work", "*/publish.json")}
    for snapshot in map(lake.snapshot, sorted(filter(None, names | {lake.current()}))):
        if snapshot.manifest is None and snapshot.path.is_dir():
            raise InputError(f"{snapshot.path / MANIFEST} is missing, though it was published: restore it")
    if lake.current():
        check_files_present(lake.published().path, "corrections.", "registry/")


def check_files_present(folder: Location, *prefixes: str) -> None:
    """Fail if a file is missing that the folder's inventory lists, and whose name starts with one of the prefixes."""
    listed = (name for name in (read_manifest(folder / INVENTORY) or {}).get("files", ()) if name.startswith(prefixes))
    if missing := [folder / name for name in listed if not (folder / name).is_file()]:
        raise InputError(f"{missing[0]} is missing: restore it, or the snapshot's ids and takedowns cannot be kept")


def check_first_build(lake: Lake) -> None:
    """Fail if a build without a parent is about to start in a lake that has a published snapshot.

    `Lake.current` cannot refuse a lake with one snapshot and no `CURRENT`, since an interrupted first build leaves
    just that. Only that same build may go on.
    """
    if lake.history():
        raise lake.missing_pointer_error()
