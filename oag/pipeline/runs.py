"""A run: which snapshot is being built, from what, and on which parent."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING

from oag.errors import InputError, NothingToDo
from oag.graph.lake.layout import Json, Lake, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location, locate, matching
from oag.graph.lake.rollback import withdrawn_since
from oag.pipeline.earlier_builds import built_before, built_by_times, refuse_withdrawn_dumps
from oag.pipeline.landing import newest_deliveries
from oag.pipeline.parsed import digest_cache, parsed_folder
from oag.pipeline.reservations import respect_reservation
from oag.pipeline.settings import Settings
from oag.pipeline.versions import digest, dump_version

if TYPE_CHECKING:
    from oag.etl.corrections.lines import Correction
    from oag.etl.ingest.dumps import Dump

RUN = "run.json"


@dataclass(frozen=True)
class Run:
    lake: Lake
    snapshot: Snapshot
    settings: Settings
    parent: Snapshot | None = None
    dumps: Sequence["Dump"] = ()
    corrections: Sequence["Correction"] = ()
    inputs: str = ""
    """A digest of all that decides the snapshot's tables, but for the code and the parent."""
    is_scheduled: bool = False

    @property
    def work(self) -> Location:
        return self.lake.work(self.snapshot.name)


def delivered(lake: Lake, settings: Settings, scheduled: bool = False) -> Settings:
    """With the landing folder's newest delivery of each source that the settings do not name."""
    if settings.landing is None:
        return settings
    from oag.etl.sources.catalogue import SOURCES

    before = (read_manifest(lake.work(current) / RUN) if (current := lake.current()) else None) or {"sources": {}}
    in_use = [path for paths in before["sources"].values() for path in paths]
    sources = newest_deliveries(settings.landing, SOURCES, settings.deliveries, in_use) | settings.sources
    if not sources:
        raise (NothingToDo if scheduled else InputError)(f"{settings.landing} holds no complete delivery")
    return replace(settings, sources=sources)


def open_run(lake: Lake, name: str | None, settings: Settings, scheduled: bool = False) -> Run:
    """The run that the settings' sources call for. Without sources, the named or else the latest run is continued.

    A scheduled run does not build the same dumps again just because oag was upgraded.
    """
    sources, file = settings.sources, settings.corrections
    if not sources:
        if name and lake.snapshot(name).manifest and not file:
            return _standing_run(lake, lake.snapshot(name), settings, scheduled)
        name = name or unfinished(lake) or lake.current()
        if recorded := name and read_manifest(lake.work(name) / RUN):
            sources = {source: list(map(locate, paths)) for source, paths in recorded["sources"].items()}
            file = file or (recorded["corrections"] and locate(recorded["corrections"]))
            name = None if lake.snapshot(recorded["snapshot"]).manifest else name

    from oag.etl.corrections.in_force import in_force, inherited
    from oag.etl.corrections.lines import removals_of
    from oag.etl.ingest.dumps import find_dumps, with_digests
    from oag.etl.sources.catalogue import SOURCES
    from oag.etl.takedowns.purge_marks import unmark_if_outdated

    if unknown := [source for source in settings.merge.precedence if source not in SOURCES]:
        raise InputError(f"merge.precedence names {unknown[0]!r}, and the sources are {', '.join(SOURCES)}")
    dumps = find_dumps(sources, settings.ingest)
    current = _current(lake)
    named = lake.snapshot(name) if name and lake.snapshot(name).manifest else None
    earlier = inherited(named or current, () if named else withdrawn_since(lake))
    corrections = in_force(file, earlier, lake.kept_lineage(name if named else None))
    may_stand = named or (scheduled and name is None and not removals_of(corrections))
    if may_stand and (same := built_by_times(lake, named, dumps, corrections, settings)):
        respect_reservation(lake)
        return _standing_run(lake, same, settings, scheduled)
    dumps = with_digests(dumps, digest_cache(lake))
    inputs = digest(list(map(dump_version, dumps)), sorted(map(str, corrections)), asdict(settings.merge))
    respect_reservation(lake, inputs)
    if named:
        if (named.manifest or {})["inputs"] != inputs:
            raise InputError(f"snapshot {name} is published, from other dumps or settings: choose another --snapshot")
        return _standing_run(lake, named, settings, scheduled)
    if name is None:
        if same := built_before(lake, inputs, scheduled):
            _follow_dumps(lake, same, sources)
            return _standing_run(lake, same, settings, scheduled)
        if not (name := unfinished(lake, inputs)):
            refuse_withdrawn_dumps(lake, dumps, corrections, settings.landing is not None)
        name = name or _new_name(lake)
    run = Run(lake, lake.snapshot(name), settings, current, dumps, corrections, inputs)
    for dump in dumps:
        unmark_if_outdated(parsed_folder(lake, dump.source, dump.stamps), corrections)
    begun = {"snapshot": name, "sources": sources, "corrections": file, "parent": lake.current(), "inputs": inputs}
    write_manifest(run.work / RUN, begun)
    return run


def published_run(lake: Lake, snapshot: Snapshot, settings: Settings) -> Run:
    manifest: Json = snapshot.manifest or {}
    parent = lake.snapshot(manifest["parent"]) if manifest["parent"] else None
    return Run(lake, snapshot, settings, parent, inputs=manifest["inputs"])


def _standing_run(lake: Lake, snapshot: Snapshot, settings: Settings, scheduled: bool) -> Run:
    if lake.is_withdrawn(snapshot.name):
        raise (NothingToDo if scheduled else InputError)(
            f"these dumps gave snapshot {snapshot.name}, which was rolled back: bring other dumps or corrections, "
            f"build them again under a new --snapshot, or restore it with `oag rollback {snapshot.name}`"
        )
    return published_run(lake, lake.published(snapshot.name), settings)


def _current(lake: Lake) -> Snapshot | None:
    """A lake that has lost its pointer is not taken for an empty one, which would give everything a new id."""
    if lake.current():
        return lake.published()
    if later := [one.name for one in lake.history() if (one.manifest or {})["parent"]]:
        raise InputError(
            f"{lake.root / 'CURRENT'} is missing: write the newest snapshot's name in it, such as {later[-1]}"
        )
    return None


def _follow_dumps(lake: Lake, snapshot: Snapshot, sources: Mapping[str, Sequence[Location]]) -> None:
    """Record where a snapshot's dumps are now, for a later run that names none."""
    paths = {source: list(map(str, places)) for source, places in sources.items()}
    if (recorded := read_manifest(lake.work(snapshot.name) / RUN)) and recorded["sources"] != paths:
        write_manifest(lake.work(snapshot.name) / RUN, recorded | {"sources": paths})


def unfinished(lake: Lake, inputs: str | None = None) -> str | None:
    """The run last begun on the current snapshot, and from `inputs` if they are given, that has not published."""
    for path in sorted(matching(lake.root / "work", f"*/{RUN}"), key=lambda path: -path.stat().st_mtime_ns):
        recorded = read_manifest(path) or {}
        is_alike = recorded["parent"] == lake.current() and inputs in (None, recorded.get("inputs"))
        if is_alike and not lake.snapshot(recorded["snapshot"]).manifest:
            return str(recorded["snapshot"])
    return None


def _new_name(lake: Lake) -> str:
    today = datetime.now(UTC).date().isoformat()
    names = (today if number == 1 else f"{today}.{number}" for number in count(1))
    return next(name for name in names if not lake.snapshot(name).manifest)
