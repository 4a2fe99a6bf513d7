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
from oag.graph.lake.losses import check_first_build, check_nothing_lost
from oag.pipeline.earlier_builds import find_build_by_file_times, find_same_build, refuse_withdrawn_dumps
from oag.pipeline.landing import newest_deliveries
from oag.pipeline.parsed import digest_cache, listing_cache, parsed_folder
from oag.pipeline.settings import Settings
from oag.pipeline.versions import digest, dump_version
from oag.progress import format_count, info

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from oag.etl.corrections.journal import Outcomes
    from oag.etl.corrections.lines import Correction
    from oag.etl.ingest.dumps import Dump

RUN_FILE, FAILURE_FILE, ACCEPTED_FILE = "run.json", "failure.json", "accepted.json"
PARQUET_COMPRESSION = 4
"""Roughly how many times larger a table is in Spark than as Parquet files."""


@dataclass(frozen=True)
class Run:
    """All that a stage needs to know about the snapshot that it works on. A published snapshot's run has no dumps."""

    lake: Lake
    snapshot: Snapshot
    settings: Settings
    parent: Snapshot | None = None
    dumps: Sequence["Dump"] = ()
    corrections: Sequence["Correction"] = ()
    input_digest: str = ""
    """A digest of the dumps, corrections and merge settings. Manifests store it under the key `inputs`."""
    is_scheduled: bool = False
    """Whether a scheduler such as Airflow started the run."""
    outcomes: "Outcomes | None" = None
    """What has become of curators' decisions, including those that this run has set aside before its first stage."""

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

    @property
    def parsed_folders(self) -> dict[str, Location]:
        """The folder of each source's parsed dump, whether or not it exists yet."""
        return {dump.source: parsed_folder(self.lake, dump.source, dump.fingerprints) for dump in self.dumps}

    def manifest_file(self, stage: str) -> Location:
        """Return the JSON file that records the stage's result, and that exists once the stage has finished."""
        return self.work / f"{stage}.json"

    def result_of(self, stage: str) -> Json:
        """Return the result of a stage that has finished."""
        return dict((read_manifest(self.manifest_file(stage)) or {})["result"])

    def spark(self) -> "SparkSession":
        """Start Spark, or return its session. It is sized for the dumps or else for the tables, once uncompressed."""
        from oag.graph.spark.session import start_spark

        input_bytes = sum(dump.size for dump in self.dumps) or PARQUET_COMPRESSION * self.snapshot.table_bytes
        return start_spark(self.settings.spark, self.lake.scratch / "spark", input_bytes)


def with_deliveries(lake: Lake, settings: Settings, scheduled: bool = False) -> Settings:
    """Return the settings, with the newest delivery in the landing folder for each source that they do not name."""
    if settings.landing is None:
        return settings
    from oag.etl.sources.catalogue import SOURCES

    recorded = read_manifest(lake.work(current) / RUN_FILE) if (current := lake.current()) else None
    in_use = [path for paths in recorded["sources"].values() for path in paths] if recorded else []
    sources = newest_deliveries(settings.landing, SOURCES, settings.deliveries, in_use) | settings.sources
    if missing := [source for source in settings.fetch.sources if source not in sources]:
        raise InputError(
            f"{missing[0]} is in fetch.sources, but has no delivery in {settings.landing}: run `oag fetch`"
        )
    if not sources:
        raise (NothingToDo if scheduled else InputError)(f"{settings.landing} has no complete delivery")
    return replace(settings, sources=sources)


def open_run(
    lake: Lake, name: str | None, settings: Settings, scheduled: bool = False, is_later_stage: bool = False
) -> Run:
    """Return the run that builds the settings' sources. Without sources, continue the named run, or else the latest.

    If those dumps have been built already, the result is the run of that published snapshot. A `scheduled` run counts
    them as built even if oag has been upgraded since. A stage after `ingest` (`is_later_stage`) takes up no new
    decisions of curators, unless its dumps or corrections have changed.
    """
    if not settings.sources:
        if name and lake.snapshot(name).manifest and not settings.corrections:
            return _reuse_snapshot(lake, lake.snapshot(name), settings, scheduled)
        name = name or unfinished_run_name(lake) or lake.current()
        if recorded := name and read_manifest(lake.work(name) / RUN_FILE):
            sources = {source: list(map(locate, paths)) for source, paths in recorded["sources"].items()}
            corrections = settings.corrections or (recorded["corrections"] and locate(recorded["corrections"]))
            settings = replace(settings, sources=sources, corrections=corrections)
            # A published snapshot is never changed, so its dumps with new corrections get a new name.
            name = None if lake.snapshot(recorded["snapshot"]).manifest else name
    return _plan_run(lake, name, settings, scheduled, is_later_stage)


def _plan_run(lake: Lake, name: str | None, settings: Settings, scheduled: bool, is_later_stage: bool) -> Run:
    """Read the dumps and corrections. Return the run of a snapshot that was built from them, or record a new run."""
    from oag.etl.corrections.lines import removals_of
    from oag.etl.ingest.dumps import find_dumps, with_digests
    from oag.etl.sources.catalogue import SOURCES
    from oag.etl.takedowns.purge_marks import invalidate_if_restored
    from oag.pipeline.decisions import plan_corrections, unapplied_entries, undone_decisions

    if unknown := [source for source in settings.merge.precedence if source not in SOURCES]:
        raise InputError(f"merge.precedence names {unknown[0]!r}, but the sources are {', '.join(SOURCES)}")
    check_nothing_lost(lake)
    dumps = find_dumps(settings.sources, settings.ingest, listing_cache(lake))
    parent = lake.published() if lake.current() else None
    published = lake.snapshot(name) if name and lake.snapshot(name).manifest else None
    begun = None if published else _run_under_way(lake, name, is_later_stage)
    entry_ids = begun.get("decisions", ()) if begun else () if is_later_stage else None
    plan = plan_corrections(lake, published, settings.corrections, entry_ids)

    # Release 8b17508 applied takedowns less widely, so a scheduled build that has any does not reuse its snapshots.
    may_reuse = published or (scheduled and name is None and not removals_of(plan.lines) and not plan.entry_ids)
    if may_reuse and (same := find_build_by_file_times(lake, published, dumps, plan.lines, settings)):
        lake.check_reservation()
        return _reuse_snapshot(lake, same, settings, scheduled)

    dumps = with_digests(dumps, digest_cache(lake))
    versions = list(map(dump_version, dumps))
    input_digest = digest(versions, plan.digest_parts, asdict(settings.merge))
    is_resumed = begun and not is_later_stage
    if begun and (input_digest != begun["inputs"] or (is_resumed and undone_decisions(lake) & {*plan.entry_ids})):
        # The build starts again anyway, or would apply a decision that has been undone.
        plan = plan_corrections(lake, published, settings.corrections, None)
        input_digest = digest(versions, plan.digest_parts, asdict(settings.merge))
    elif is_resumed and (waiting := {entry["id"] for entry in unapplied_entries(lake)} - {*plan.entry_ids}):
        info(f"This build had begun before {format_count(len(waiting), 'decision')}, which the next one applies.")
    lake.check_reservation(input_digest)
    if published:
        if (published.manifest or {})["inputs"] != input_digest:
            raise InputError(f"snapshot {name} was published from other dumps or settings: choose another --snapshot")
        return _reuse_snapshot(lake, published, settings, scheduled)
    if name is None and (same := find_same_build(lake, input_digest, ignore_code=scheduled)):
        _update_dump_paths(lake, same, settings.sources)
        return _reuse_snapshot(lake, same, settings, scheduled)
    if parent is None:
        check_first_build(lake)
    if name is None and not (name := unfinished_run_name(lake, input_digest)):
        refuse_withdrawn_dumps(lake, dumps, plan.lines, settings.landing is not None)
        name = _new_snapshot_name(lake)

    run = Run(lake, lake.snapshot(name), settings, parent, dumps, plan.lines, input_digest, outcomes=plan.outcomes)
    for folder in run.parsed_folders.values():
        invalidate_if_restored(folder, plan.lines)
    record: Json = {"snapshot": name, "sources": settings.sources, "corrections": settings.corrections}
    record |= {"decisions": plan.entry_ids} if plan.entry_ids else {}
    write_manifest(run.work / RUN_FILE, record | {"parent": lake.current(), "inputs": input_digest})
    return run


def _run_under_way(lake: Lake, name: str | None, is_later_stage: bool) -> Json | None:
    """Return the record of the named or latest unfinished run, if it should keep to the decisions that it began with.

    A run that failed and is started again from `ingest` takes up the later ones, which may mend it. But if an operator
    has accepted its gates, that holds only for the same inputs.
    """
    if not (run_name := name or unfinished_run_name(lake)) or not lake.current():
        return None
    work = lake.work(run_name)
    if not (recorded := read_manifest(work / RUN_FILE)) or recorded["parent"] != lake.current():
        return None
    failure, accepted = (read_manifest(work / file) or {} for file in (FAILURE_FILE, ACCEPTED_FILE))
    is_accepted = accepted.get("inputs") == recorded["inputs"] and {*failure.get("gates", ())} <= {*accepted["gates"]}
    has_failed = failure.get("inputs") == recorded["inputs"] and not is_accepted
    repeats_current = name is None and recorded["inputs"] == (lake.published().manifest or {})["inputs"]
    return recorded if is_later_stage or not (has_failed or repeats_current) else None


def published_run(lake: Lake, snapshot: Snapshot, settings: Settings) -> Run:
    """Return a run for the stages that read a published snapshot."""
    manifest: Json = snapshot.manifest or {}
    parent = lake.snapshot(manifest["parent"]) if manifest["parent"] else None
    return Run(lake, snapshot, settings, parent, input_digest=manifest["inputs"])


def _reuse_snapshot(lake: Lake, snapshot: Snapshot, settings: Settings, scheduled: bool) -> Run:
    """Return the run of a snapshot that needs no rebuilding. Refuse it if it was rolled back."""
    if lake.is_withdrawn(snapshot.name):
        raise (NothingToDo if scheduled else InputError)(
            f"these dumps produced snapshot {snapshot.name}, which was rolled back: change the dumps, corrections or "
            f"decisions, build them again under a new --snapshot, or restore it with `oag rollback {snapshot.name}`"
        )
    return published_run(lake, lake.published(snapshot.name), settings)


def _update_dump_paths(lake: Lake, snapshot: Snapshot, sources: Mapping[str, Sequence[Location]]) -> None:
    """Record where a snapshot's dumps are now, for a later run that names no dumps."""
    paths = {source: list(map(str, locations)) for source, locations in sources.items()}
    if (recorded := read_manifest(lake.work(snapshot.name) / RUN_FILE)) and recorded["sources"] != paths:
        write_manifest(lake.work(snapshot.name) / RUN_FILE, recorded | {"sources": paths})


def recorded_runs(lake: Lake) -> list[Json]:
    """Return the content of each run's `run.json`, newest first."""
    files = sorted(sorted_glob(lake.root / "work", f"*/{RUN_FILE}"), key=lambda file: -file.stat().st_mtime_ns)
    return list(filter(None, map(read_manifest, files)))


def unfinished_run_name(lake: Lake, input_digest: str | None = None) -> str | None:
    """Return the name of the latest unpublished run on the current snapshot, optionally with this input digest."""
    for recorded in recorded_runs(lake):
        matches = recorded["parent"] == lake.current() and input_digest in (None, recorded["inputs"])
        if matches and not lake.snapshot(recorded["snapshot"]).manifest:
            return str(recorded["snapshot"])
    return None


def _new_snapshot_name(lake: Lake) -> str:
    """Return today's date, with `.2`, `.3` and so on if a published snapshot has or had that name."""
    today = datetime.now(UTC).date().isoformat()
    names = (today if number == 1 else f"{today}.{number}" for number in count(1))
    parents = {(snapshot.manifest or {})["parent"] for snapshot in lake.history()}
    return next(name for name in names if not lake.snapshot(name).manifest and name not in parents)
