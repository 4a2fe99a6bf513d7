"""Decide what a run builds: which snapshot, from which dumps and corrections, and on which parent.

The decision is recorded in `work/NAME/run.json`, so that a later command can continue the run without naming the dumps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING

from oag.errors import InputError, NothingToDo
from oag.graph.lake.layout import Json, Lake, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location, locate, sorted_glob
from oag.graph.lake.rollback import recently_withdrawn
from oag.pipeline.earlier_builds import find_build_by_file_times, find_same_build, refuse_withdrawn_dumps
from oag.pipeline.landing import newest_deliveries
from oag.pipeline.parsed import digest_cache, parsed_folder
from oag.pipeline.settings import Settings
from oag.pipeline.versions import digest, dump_version

if TYPE_CHECKING:
    from oag.etl.corrections.lines import Correction
    from oag.etl.ingest.dumps import Dump

RUN_FILE = "run.json"


@dataclass(frozen=True)
class Run:
    """All that a stage needs to know about the snapshot that it works on. A published snapshot's run has no dumps."""

    lake: Lake
    snapshot: Snapshot
    settings: Settings
    parent: Snapshot | None = None
    dumps: Sequence["Dump"] = ()
    corrections: Sequence["Correction"] = ()
    inputs: str = ""
    """The *input digest*, of the dumps, corrections and merge settings. The code and the parent decide the rest."""
    is_scheduled: bool = False

    @property
    def parent_name(self) -> str | None:
        return self.parent.name if self.parent else None

    @property
    def work(self) -> Location:
        """The folder of the run's stage manifests and intermediate files."""
        return self.lake.work(self.snapshot.name)

    @property
    def shards(self) -> Location:
        """The folder of the snapshot's shards."""
        return self.lake.shards(self.snapshot.name)

    def manifest_file(self, stage: str) -> Location:
        return self.work / f"{stage}.json"


def with_deliveries(lake: Lake, settings: Settings, scheduled: bool = False) -> Settings:
    """Return the settings, with the newest delivery in the landing folder for each source that they do not name."""
    if settings.landing is None:
        return settings
    from oag.etl.sources.catalogue import SOURCES

    recorded = read_manifest(lake.work(current) / RUN_FILE) if (current := lake.current()) else None
    in_use = [path for paths in recorded["sources"].values() for path in paths] if recorded else []
    sources = newest_deliveries(settings.landing, SOURCES, settings.deliveries, in_use) | settings.sources
    if not sources:
        raise (NothingToDo if scheduled else InputError)(f"{settings.landing} holds no complete delivery")
    return replace(settings, sources=sources)


def open_run(lake: Lake, name: str | None, settings: Settings, scheduled: bool = False) -> Run:
    """Return the run that builds the settings' sources. Without sources, continue the named run, or else the latest.

    If those dumps have been built already, the result is the run of that published snapshot. A `scheduled` run counts
    them as built even if oag has been upgraded since.
    """
    if not settings.sources:
        if name and lake.snapshot(name).manifest and not settings.corrections:
            return _reuse_snapshot(lake, lake.snapshot(name), settings, scheduled)
        name = name or unfinished_run_name(lake) or lake.current()
        if recorded := name and read_manifest(lake.work(name) / RUN_FILE):
            sources = {source: list(map(locate, paths)) for source, paths in recorded["sources"].items()}
            corrections = settings.corrections or (recorded["corrections"] and locate(recorded["corrections"]))
            settings = replace(settings, sources=sources, corrections=corrections)
            name = None if lake.snapshot(recorded["snapshot"]).manifest else name
    return _plan_run(lake, name, settings, scheduled)


def _plan_run(lake: Lake, name: str | None, settings: Settings, scheduled: bool) -> Run:
    """Read the dumps and corrections. Return the run of a snapshot that was built from them, or record a new run."""
    from oag.etl.corrections.in_force import corrections_in_force, inherited_corrections
    from oag.etl.corrections.lines import removals_of
    from oag.etl.ingest.dumps import find_dumps, with_digests
    from oag.etl.sources.catalogue import SOURCES
    from oag.etl.takedowns.purge_marks import invalidate_if_restored

    if unknown := [source for source in settings.merge.precedence if source not in SOURCES]:
        raise InputError(f"merge.precedence names {unknown[0]!r}, but the sources are {', '.join(SOURCES)}")
    dumps, parent = find_dumps(settings.sources, settings.ingest), _current_snapshot(lake)
    published = lake.snapshot(name) if name and lake.snapshot(name).manifest else None
    earlier = inherited_corrections(published or parent, () if published else recently_withdrawn(lake))
    corrections = corrections_in_force(settings.corrections, earlier, lake.kept_lineage(name if published else None))

    # Release 8b17508 applied takedowns less widely, so a scheduled build that has any does not reuse its snapshots.
    may_reuse = published or (scheduled and name is None and not removals_of(corrections))
    if may_reuse and (same := find_build_by_file_times(lake, published, dumps, corrections, settings)):
        lake.check_reservation()
        return _reuse_snapshot(lake, same, settings, scheduled)

    dumps = with_digests(dumps, digest_cache(lake))
    inputs = digest(list(map(dump_version, dumps)), sorted(map(str, corrections)), asdict(settings.merge))
    lake.check_reservation(inputs)
    if published:
        if (published.manifest or {})["inputs"] != inputs:
            raise InputError(f"snapshot {name} was published from other dumps or settings: choose another --snapshot")
        return _reuse_snapshot(lake, published, settings, scheduled)
    if name is None and (same := find_same_build(lake, inputs, ignore_code=scheduled)):
        _update_dump_paths(lake, same, settings.sources)
        return _reuse_snapshot(lake, same, settings, scheduled)
    if name is None and not (name := unfinished_run_name(lake, inputs)):
        refuse_withdrawn_dumps(lake, dumps, corrections, settings.landing is not None)
        name = _new_snapshot_name(lake)

    run = Run(lake, lake.snapshot(name), settings, parent, dumps, corrections, inputs)
    for dump in dumps:
        invalidate_if_restored(parsed_folder(lake, dump.source, dump.fingerprints), corrections)
    record = {"snapshot": name, "sources": settings.sources, "corrections": settings.corrections}
    write_manifest(run.work / RUN_FILE, record | {"parent": lake.current(), "inputs": inputs})
    return run


def published_run(lake: Lake, snapshot: Snapshot, settings: Settings) -> Run:
    """Return a run for the stages that read a published snapshot."""
    manifest: Json = snapshot.manifest or {}
    parent = lake.snapshot(manifest["parent"]) if manifest["parent"] else None
    return Run(lake, snapshot, settings, parent, inputs=manifest["inputs"])


def _reuse_snapshot(lake: Lake, snapshot: Snapshot, settings: Settings, scheduled: bool) -> Run:
    """Return the run of a snapshot that needs no rebuilding. Refuse it if it was rolled back."""
    if lake.is_withdrawn(snapshot.name):
        raise (NothingToDo if scheduled else InputError)(
            f"these dumps gave snapshot {snapshot.name}, which was rolled back: use other dumps or corrections, "
            f"build them again under a new --snapshot, or restore it with `oag rollback {snapshot.name}`"
        )
    return published_run(lake, lake.published(snapshot.name), settings)


def _current_snapshot(lake: Lake) -> Snapshot | None:
    """Return the current snapshot, or None in a new lake.

    A lake that has lost its `CURRENT` file is refused, since treating it as new would give every entity a new id.
    """
    if lake.current():
        return lake.published()
    if later := [snapshot.name for snapshot in lake.history() if (snapshot.manifest or {})["parent"]]:
        pointer = lake.root / "CURRENT"
        raise InputError(f"{pointer} is missing: write the newest snapshot's name in it, such as {later[-1]}")
    return None


def _update_dump_paths(lake: Lake, snapshot: Snapshot, sources: Mapping[str, Sequence[Location]]) -> None:
    """Record where a snapshot's dumps are now, for a later run that names no dumps."""
    paths = {source: list(map(str, locations)) for source, locations in sources.items()}
    if (recorded := read_manifest(lake.work(snapshot.name) / RUN_FILE)) and recorded["sources"] != paths:
        write_manifest(lake.work(snapshot.name) / RUN_FILE, recorded | {"sources": paths})


def recorded_runs(lake: Lake) -> list[Json]:
    """Return the content of each run's `run.json`, newest first."""
    files = sorted(sorted_glob(lake.root / "work", f"*/{RUN_FILE}"), key=lambda file: -file.stat().st_mtime_ns)
    return list(filter(None, map(read_manifest, files)))


def unfinished_run_name(lake: Lake, inputs: str | None = None) -> str | None:
    """Return the name of the latest unpublished run on the current snapshot, optionally with these `inputs`."""
    for recorded in recorded_runs(lake):
        matches = recorded["parent"] == lake.current() and inputs in (None, recorded["inputs"])
        if matches and not lake.snapshot(recorded["snapshot"]).manifest:
            return str(recorded["snapshot"])
    return None


def _new_snapshot_name(lake: Lake) -> str:
    """Return today's date, with `.2`, `.3` and so on if a published snapshot has that name."""
    today = datetime.now(UTC).date().isoformat()
    names = (today if number == 1 else f"{today}.{number}" for number in count(1))
    return next(name for name in names if not lake.snapshot(name).manifest)
