"""Run stages in order, under the right write locks, and skip each stage that is up to date.

A finished stage leaves a manifest with its *fingerprint*, which is a digest of its inputs, settings and code. The stage
is up to date while that stays the same. So the way to recover from a failure is to run the same command again.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version

from oag.errors import InputError, NothingToDo
from oag.graph.lake.layout import SHARD_MANIFEST, Json, Lake, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.lake.transfers import local_scratch
from oag.pipeline import failures
from oag.pipeline.runs import Run, open_run, published_run, with_deliveries
from oag.pipeline.settings import Settings
from oag.pipeline.stages import STAGES, Stage
from oag.pipeline.undo import undo_if_refused
from oag.pipeline.versions import digest
from oag.progress import format_duration, info

BUILD_STAGES = ("ingest", "link", "merge", "check", "publish")
"""The stages that make the snapshot. They share the lock `build`, and never run again once it is published."""


def run_stages(lake: Lake, name: str | None, settings: Settings, stages: Sequence[str], scheduled: bool = False) -> Run:
    """Run consecutive `stages` for the snapshot `name`, or for the one that the settings imply.

    A `scheduled` run is one Airflow task. It raises `NothingToDo` if it has no work, and reserves the lake for the next
    task if its snapshot is not published yet.
    """
    # Both stacks close early: `during_ingest` after that stage, and `build_lock` once the snapshot is published.
    with ExitStack() as build_lock, ExitStack() as during_ingest:
        if stages[0] in BUILD_STAGES:
            lock = build_lock.enter_context(lake.write_lock("build"))
            if scheduled and stages[0] == "ingest":
                during_ingest.enter_context(failures.recording_refused_dumps(lake))
            during_ingest.enter_context(undo_if_refused(lake))
            run = replace(_open_build(lake, name, settings, stages[0], scheduled), is_scheduled=scheduled)
            lock.set_snapshot(run.snapshot.name)
            lake.cancel_reservation()
        else:  # The later stages read only the published snapshot, so its dumps need not exist any more.
            run = published_run(lake, lake.published(name), settings)
        info(f"Snapshot {run.snapshot.name} in {lake.root}")
        for stage in (STAGES[stage_name] for stage_name in stages):
            if stage.name != "ingest":
                during_ingest.close()
            if stage.name in BUILD_STAGES:
                _run_stage(run, stage)
                failures.refused_dumps_file(lake).unlink(missing_ok=True)
            else:
                build_lock.close()  # The next snapshot may be built while this one's model trains.
                with lake.write_lock(stage.name) as lock:
                    lock.set_snapshot(run.snapshot.name)
                    _run_stage(run, stage)
        if scheduled and not run.snapshot.manifest:
            lake.reserve(run.snapshot.name, run.input_digest)
    if scheduled and stages[-1] not in BUILD_STAGES and (reason := run.result_of(stages[-1]).get("skipped")):
        raise NothingToDo(reason)
    return run


def _open_build(lake: Lake, name: str | None, settings: Settings, first_stage: str, scheduled: bool) -> Run:
    """Return the `Run` for the build stages. Raise `NothingToDo` if a scheduled ingest finds nothing new.

    Only `ingest` looks at the landing folder, so a later delivery waits for the next run.
    """
    if first_stage != "ingest":
        return open_run(
            lake, name, replace(settings, sources={}) if settings.landing else settings, is_later_stage=True
        )
    run = open_run(lake, name, with_deliveries(lake, settings, scheduled), scheduled)
    if scheduled and run.snapshot.name == lake.current() and (run.shards / SHARD_MANIFEST).is_file():
        raise NothingToDo(f"nothing is new since snapshot {run.snapshot.name}")
    return run


def _fingerprint(run: Run, stage: Stage) -> str:
    """Return a digest of the inputs of the stage and of those before it. The stage runs again if this changes."""
    if stage.name == "publish":  # A published snapshot is never rebuilt, so the chain starts afresh here.
        return run.input_digest
    return digest(stage.previous and _fingerprint(run, STAGES[stage.previous]), stage.inputs(run))


def _is_up_to_date(run: Run, stage: Stage) -> bool:
    """Return whether the stage has finished with the same inputs, settings and code, and its output is still there."""
    if stage.name in BUILD_STAGES and run.snapshot.manifest:
        # If the parent is still current, then `publish` was interrupted before it wrote `CURRENT`.
        return stage.name != "publish" or run.lake.current() != run.parent_name
    manifest = read_manifest(run.manifest_file(stage.name))
    if manifest is None or manifest["fingerprint"] != _fingerprint(run, stage):
        return False
    return stage.output_exists(run, manifest["result"])


def _run_stage(run: Run, stage: Stage) -> None:
    """Run one stage unless it is up to date, and write its manifest."""
    heading = f"[{list(STAGES).index(stage.name) + 1}/{len(STAGES)}] {stage.name}"
    if _is_up_to_date(run, stage):
        info(f"{heading}: skipped, up to date")
        return
    if stage.previous and not _is_up_to_date(run, STAGES[stage.previous]):
        raise InputError(f"{stage.name} comes after {stage.previous}, which is not up to date: run that stage first")
    info(heading)
    started = time.monotonic()
    # Delete the old manifests first. If the stage fails, neither it nor a stage that used its output counts as done.
    for outdated in BUILD_STAGES[BUILD_STAGES.index(stage.name) :] if stage.name in BUILD_STAGES else (stage.name,):
        run.manifest_file(outdated).unlink(missing_ok=True)
    result = _execute(run, stage)
    seconds = time.monotonic() - started
    settings = getattr(run.settings, stage.name, None)  # The section of that name. `link` has none.
    manifest = {
        "stage": stage.name,
        "fingerprint": _fingerprint(run, stage),
        "version": version("oag"),
        "settings": vars(settings) if settings else {},
        "finished": now(),
        "seconds": round(seconds, 1),
    }
    write_manifest(run.manifest_file(stage.name), manifest | {"result": result})
    outcome = f"nothing to do, since {result['skipped']}" if "skipped" in result else stage.summary(result)
    info(f"  done in {format_duration(seconds)}: {outcome}")


def _execute(run: Run, stage: Stage) -> Json:
    """Call the stage with an empty scratch folder. If it fails, record why, and raise a one-line error."""
    scratch = run.lake.scratch / stage.name
    _clear_scratch(run, scratch)
    failures.clear_failure(run, stage.name)
    try:
        try:
            return stage.execute(run, scratch)
        finally:
            _clear_scratch(run, scratch)
    except ModuleNotFoundError:  # The command line turns this into advice on which extra to install.
        raise
    except Exception as error:
        failure = failures.explain_error(run, stage.name, error)
        failures.record_failure(run, stage.name, failure)
        raise failure from None


def _clear_scratch(run: Run, scratch: Location) -> None:
    """Delete a stage's scratch folder and any local counterpart, after checking that no write lock was lost."""
    # A process that has lost its lock stops here, before it deletes the new holder's files or marks a stage as done.
    run.lake.confirm_locks()
    for folder in {scratch, local_scratch(scratch)}:
        remove_tree(folder)
