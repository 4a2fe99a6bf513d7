"""Walk the stages, skipping those whose fingerprint has not changed. Recovery is the same command again."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version

from oag.errors import InputError, NothingToDo
from oag.graph.lake.layout import SHARD_MANIFEST, Json, Lake, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.lake.transfers import on_disk
from oag.pipeline.failures import explained, forget_failure, record_failure, recording_refused_dumps, refused_dumps
from oag.pipeline.reservations import release, reserve
from oag.pipeline.runs import Run, delivered, open_run, published_run
from oag.pipeline.settings import Settings
from oag.pipeline.stages import STAGES, Stage, result_of
from oag.pipeline.undo import undone_if_refused
from oag.pipeline.versions import digest
from oag.progress import duration, note

BUILD = ("ingest", "link", "merge", "check", "publish")
"""The stages that make the snapshot. Once it is published they never run again."""


def run_stages(lake: Lake, name: str | None, settings: Settings, stages: Sequence[str], scheduled: bool = False) -> Run:
    with ExitStack() as building, ExitStack() as ingesting:
        if stages[0] in BUILD:
            hold = building.enter_context(lake.writing("build"))
            if scheduled and stages[0] == "ingest":
                ingesting.enter_context(recording_refused_dumps(lake))
            ingesting.enter_context(undone_if_refused(lake))
            run = replace(_opened(lake, name, settings, stages[0], scheduled), is_scheduled=scheduled)
            hold.sign(run.snapshot.name)
            release(lake)
        else:  # What is cut from a snapshot does not depend on what has become of its dumps.
            run = published_run(lake, lake.published(name), settings)
        note(f"Snapshot {run.snapshot.name} in {lake.root}")
        for stage in (STAGES[one] for one in stages):
            if stage.name != "ingest":
                ingesting.close()
            if stage.name in BUILD:
                _perform(run, stage)
                refused_dumps(lake).unlink(missing_ok=True)
            else:
                building.close()  # The next month may be built while this one's model trains.
                with lake.writing(stage.name) as hold:
                    hold.sign(run.snapshot.name)
                    _perform(run, stage)
        if scheduled and not run.snapshot.manifest:
            reserve(lake, run.snapshot.name, run.inputs)
    if scheduled and stages[-1] not in BUILD and (reason := result_of(run, stages[-1]).get("skipped")):
        raise NothingToDo(reason)
    return run


def _opened(lake: Lake, name: str | None, settings: Settings, first_stage: str, scheduled: bool) -> Run:
    if first_stage != "ingest":  # A delivery that lands in mid-run waits for the next run.
        return open_run(lake, name, replace(settings, sources={}) if settings.landing else settings)
    run = open_run(lake, name, delivered(lake, settings, scheduled), scheduled)
    if (
        scheduled
        and run.snapshot.name == lake.current()
        and (lake.shards(run.snapshot.name) / SHARD_MANIFEST).is_file()
    ):
        raise NothingToDo(f"nothing is new since snapshot {run.snapshot.name}")
    return run


def _fingerprint(run: Run, stage: Stage) -> str:
    if stage.name == "publish":
        return run.inputs
    return digest(stage.after and _fingerprint(run, STAGES[stage.after]), stage.depends_on(run))


def _is_done(run: Run, stage: Stage) -> bool:
    if stage.name in BUILD and run.snapshot.manifest:
        is_pointed_to = run.lake.current() != (run.parent and run.parent.name)
        return stage.name != "publish" or is_pointed_to
    manifest = read_manifest(run.work / f"{stage.name}.json")
    if manifest is None or manifest["fingerprint"] != _fingerprint(run, stage):
        return False
    return stage.is_intact(run, manifest["result"])


def _perform(run: Run, stage: Stage) -> None:
    heading = f"[{list(STAGES).index(stage.name) + 1}/{len(STAGES)}] {stage.name}"
    if _is_done(run, stage):
        note(f"{heading}: skipped, up to date")
        return
    if stage.after and not _is_done(run, STAGES[stage.after]):
        raise InputError(f"{stage.name} comes after {stage.after}, which is not up to date: run that stage first")
    note(heading)
    started, manifest = time.monotonic(), run.work / f"{stage.name}.json"
    # A stage that fails leaves no manifest, and what was built on its old output is no longer done.
    for later in BUILD[BUILD.index(stage.name) :] if stage.name in BUILD else (stage.name,):
        (run.work / f"{later}.json").unlink(missing_ok=True)
    scratch = run.lake.scratch / stage.name
    _clear(run, scratch)
    forget_failure(run, stage.name)
    try:
        try:
            result = stage.work(run, scratch)
        finally:
            _clear(run, scratch)
    except ModuleNotFoundError:
        raise
    except Exception as error:
        failure = explained(run, stage.name, error)
        record_failure(run, stage.name, failure)
        raise failure from None
    seconds = time.monotonic() - started
    settings = getattr(run.settings, stage.name, None)
    content: Json = {
        "stage": stage.name,
        "fingerprint": _fingerprint(run, stage),
        "version": version("oag"),
        "settings": vars(settings) if settings else {},
        "finished": now(),
        "seconds": round(seconds, 1),
    }
    write_manifest(manifest, content | {"result": result})
    outcome = f"nothing to do, since {result['skipped']}" if "skipped" in result else stage.summary(result)
    note(f"  done in {duration(seconds)}: {outcome}")


def _clear(run: Run, scratch: Location) -> None:
    """A writer that has lost the lake stops here, before it removes its successor's files or marks a stage as done."""
    run.lake.confirm()
    for folder in {scratch, on_disk(scratch)}:
        remove_tree(folder)
