"""Fetch several sources into the landing folder, and protect the deliveries that a lake still needs."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from oag.errors import InputError, OagError
from oag.fetch.settings import FETCHABLE, explain_unfetchable
from oag.graph.lake.layout import Lake, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.lake.rollback import recently_withdrawn
from oag.pipeline.runs import RUN_FILE, unfinished_run_name
from oag.pipeline.settings import Settings
from oag.progress import info


def fetch_sources(sources: Sequence[str], settings: Settings, lake: Lake | None) -> Iterator[Path]:
    """Fetch each source, and yield its new delivery if it has one.

    A source that fails does not stop the others. The failures are raised together at the end. Old deliveries are
    deleted only if there is a `lake` to say which of them are needed.
    """
    from oag.fetch.catalogue import fetch_source

    if unfetchable := [source for source in sources if source not in FETCHABLE]:
        raise InputError(explain_unfetchable(unfetchable[0]))
    landing, failures = _local_landing(settings), dict[str, OagError]()
    for source in sources:
        info(f"Fetching {source}")
        needed = partial(needed_deliveries, lake, source)
        try:
            delivery = fetch_source(source, landing, settings.fetch, needed, settings.ingest.include_xpac)
        except (OagError, OSError) as error:
            failures[source] = error if isinstance(error, OagError) else _explain_os_error(error, landing)
            if len(sources) > 1:
                info(f"  failed: {failures[source]}")
        else:
            yield from [delivery] if delivery else []
    if failures:
        is_permanent = all(isinstance(error, InputError) for error in failures.values())
        reasons = "; ".join(f"{source} was not fetched: {error}" for source, error in failures.items())
        raise (InputError if is_permanent else OagError)(reasons)


def fetch_for_build(settings: Settings, lake: Lake) -> list[Path]:
    """Fetch the sources that the settings name, and return the new deliveries. Record a failure for `oag status`."""
    try:
        if shadowed := [source for source in settings.fetch.sources if source in settings.sources]:
            raise InputError(f"{shadowed[0]} is in fetch.sources, but builds read the path given for it: remove one")
        deliveries = list(fetch_sources(settings.fetch.sources, settings, lake)) if settings.fetch.sources else []
    except OagError as error:
        with suppress(OSError):  # The failure itself, such as a full disk, may prevent this.
            write_manifest(failed_fetch_file(lake), {"at": now(), "reason": str(error)})
        raise
    failed_fetch_file(lake).unlink(missing_ok=True)
    return deliveries


def failed_fetch_file(lake: Lake) -> Location:
    """Return the file that says why the last fetch for a build failed. It is absent if that fetch succeeded."""
    return lake.root / "work" / "fetch-failure.json"


def needed_deliveries(lake: Lake | None, source: str) -> set[str] | None:
    """Return a set that includes the name of each delivery of the source that the lake needs.

    Those are the deliveries of the current snapshot, of an unfinished build, and of a snapshot that was just rolled
    back. Deleting the last kind would tell the next build that the operator had removed the faulty dump.

    The result has every part of those paths, so it does not depend on where the landing folder is mounted. It is None
    for a lake without a snapshot, whose path may have been mistyped.
    """
    if lake is None or not lake.current():
        return None
    snapshots, paths = [lake.published(), *recently_withdrawn(lake)], []
    for snapshot in snapshots:
        if dump := (snapshot.manifest or {}).get("dumps", {}).get(source):
            paths.append(dump["file"])
    for name in filter(None, [*(snapshot.name for snapshot in snapshots), unfinished_run_name(lake)]):
        paths += (read_manifest(lake.work(name) / RUN_FILE) or {}).get("sources", {}).get(source, [])
    return {part for path in paths for part in PurePosixPath(path).parts}


def _local_landing(settings: Settings) -> Path:
    """Return the landing folder. It must be local, because a fetch appends to files, links them and renames folders."""
    if settings.landing is None:
        raise InputError("name the landing folder with --landing DIR, or as `landing` in the settings file")
    if not isinstance(settings.landing, Path):
        raise InputError(
            f"oag cannot fetch into {settings.landing}: fetch into a local or mounted folder, and copy each delivery"
        )
    if settings.landing.is_file():
        raise InputError(f"{settings.landing} is a file, but the landing folder must be a folder")
    return settings.landing


def _explain_os_error(error: OSError, landing: Path) -> OagError:
    """Return a one-line error for a failure to write the landing folder."""
    if error.errno == errno.ENOSPC:
        return OagError(f"the disk of {landing} is full; free some space, and run this again to continue")
    is_permanent = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST)
    return (InputError if is_permanent else OagError)(str(error))
