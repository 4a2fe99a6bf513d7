"""Walk the stages, skipping those whose fingerprint has not changed. Recovery is the same command again."""

import re
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version

from etl.sources.values import without_emails
from graph.errors import InputError, OagError
from graph.lake import Json, Lake, read_manifest, replace_text, write_manifest
from graph.locations import Location, remove_tree
from graph.progress import duration, note
from graph.transfers import on_disk
from oag.runs import Run, digest, open_run, published_run
from oag.settings import Settings
from oag.stages import STAGES, Stage
from oag.undo import undone_if_refused

BUILD = ("ingest", "link", "merge", "check", "publish")
"""The stages that make the snapshot. Once it is published they never run again."""


def run_stages(lake: Lake, name: str | None, settings: Settings, stages: Sequence[str]) -> Run:
    with ExitStack() as building, ExitStack() as ingesting:
        if stages[0] in BUILD:
            hold = building.enter_context(lake.writing("build"))
            ingesting.enter_context(undone_if_refused(lake))
            run = open_run(lake, name, settings)
            hold.sign(run.snapshot.name)
        else:  # What is cut from a snapshot does not depend on what has become of its dumps.
            run = published_run(lake, lake.published(name), settings)
        note(f"Snapshot {run.snapshot.name} in {lake.root}")
        for stage in (STAGES[one] for one in stages):
            if stage.name != "ingest":
                ingesting.close()
            if stage.name in BUILD:
                _perform(run, stage)
            else:
                building.close()  # The next month may be built while this one's model trains.
                with lake.writing(stage.name) as hold:
                    hold.sign(run.snapshot.name)
                    _perform(run, stage)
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
    return "skipped" in manifest["result"] or stage.is_intact(run, manifest["result"])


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
    try:
        result = stage.work(run, scratch)
    except (OagError, OSError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise _failure(run, stage, error) from error
    finally:
        _clear(run, scratch)
    seconds = time.monotonic() - started
    settings = getattr(run.settings, stage.name, None)
    content: Json = {
        "stage": stage.name,
        "fingerprint": _fingerprint(run, stage),
        "version": version("oag"),
        "settings": vars(settings) if settings else {},
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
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


def _failure(run: Run, stage: Stage, error: Exception) -> OagError:
    """A JVM's trace runs to hundreds of lines, so it goes to a file, and its deepest cause to the terminal."""
    log = run.work / f"{stage.name}.error.log"
    replace_text(log, without_emails("".join(traceback.format_exception(error))))
    causes = re.findall(r"^(?:Caused by: |: )?([\w.]+(?:Error|Exception)\b.*)", str(error), re.MULTILINE)
    cause = causes[-1] if causes else f"{type(error).__name__}: {error}".splitlines()[0]
    advice = "; raise spark.memory" if "OutOfMemory" in str(error) else ""
    return OagError(f"{stage.name} failed: {without_emails(cause)[:300]}{advice} (see {log})")
