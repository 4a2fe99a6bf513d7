"""Why a run stopped, and which of its gates' failures an operator has accepted."""

import errno
import os
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from oag.errors import DISK_FULL, GateRefusal, InputError, NothingToDo, OagError
from oag.etl.normalize.emails import without_emails
from oag.graph.lake.layout import Json, Lake, now, read_manifest, user, write_manifest
from oag.graph.lake.locations import Location, free_disk, replace_text
from oag.pipeline.runs import RUN, Run, unfinished

FAILURE, ACCEPTED = "failure.json", "accepted.json"


def explained(run: Run, stage: str, error: Exception) -> OagError | OSError:
    """A JVM's trace runs to hundreds of lines, so it goes to a file, and its deepest cause to the terminal."""
    if os.strerror(errno.ENOSPC) in str(error) or (free_disk(run.lake.root) == 0 and not isinstance(error, InputError)):
        return OagError(f"{stage} failed: {DISK_FULL}")
    if isinstance(error, OagError | OSError) and not isinstance(error, BrokenPipeError):
        return error
    log = run.work / f"{stage}.error.log"
    replace_text(log, without_emails("".join(traceback.format_exception(error))))
    causes = re.findall(r"^(?:Caused by: |: )?([\w.]+(?:Error|Exception)\b.*)", str(error), re.MULTILINE)
    cause = causes[-1] if causes else f"{type(error).__name__}: {error}".splitlines()[0]
    advice = "; raise spark.memory" if "OutOfMemory" in str(error) else ""
    return OagError(f"{stage} failed: {without_emails(cause)[:300]}{advice} (see {log})")


def record_failure(run: Run, stage: str, error: Exception) -> None:
    """For `oag status` and `oag accept`. The fault may be the very one that keeps this from being written."""
    gates = error.gates if isinstance(error, GateRefusal) else ()
    content = {"stage": stage, "inputs": run.inputs, "at": now(), "reason": str(error), "gates": gates}
    with suppress(OSError):
        write_manifest(run.work / FAILURE, content)


def refused_dumps(lake: Lake) -> Location:
    """Says why the last scheduled build's dumps were refused. Such a build leaves no run to say it in."""
    return lake.root / "work" / FAILURE


@contextmanager
def recording_refused_dumps(lake: Lake) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        write_manifest(refused_dumps(lake), {"stage": "ingest", "at": now(), "reason": str(error)})
        raise
    except (NothingToDo, GateRefusal):
        refused_dumps(lake).unlink(missing_ok=True)
        raise


def forget_failure(run: Run, stage: str) -> None:
    failure = read_manifest(run.work / FAILURE)
    if failure and (failure["stage"] == stage or failure["inputs"] != run.inputs or not run.snapshot.manifest):
        (run.work / FAILURE).unlink()


def accept(lake: Lake, name: str | None, gates: Sequence[str], reason: str) -> tuple[str, list[str]]:
    """Returns the snapshot's name, and the failures of its gates that are still not accepted."""
    name = name or unfinished(lake)
    failure = read_manifest(lake.work(name) / FAILURE) if name else None
    if not name or not failure or not (failure["gates"] or failure["stage"] == "check"):
        raise InputError(f"{f'snapshot {name}' if name else 'the last run'} was not refused: see `oag status`")
    if unknown := [gate for gate in gates if gate not in failure["gates"]]:
        known = f"the gates that failed are {', '.join(failure['gates'])}"
        why = known if failure["gates"] else "its tables are unsound, and that cannot be accepted"
        raise InputError(f"snapshot {name} was not refused by {unknown[0]}: {why}")
    begun = read_manifest(lake.work(name) / RUN) or {}
    waived = accepted(lake, name, failure["inputs"], begun["parent"])
    waived |= {gate: {"reason": reason, "by": user(), "at": now()} for gate in gates}
    content = {"inputs": failure["inputs"], "parent": begun["parent"], "gates": waived}
    write_manifest(lake.work(name) / ACCEPTED, content)
    return name, [gate for gate in failure["gates"] if gate not in waived]


def accepted(lake: Lake, name: str, inputs: str, parent: str | None) -> Json:
    """An acceptance holds only for the dumps and the parent that the operator saw."""
    stored = read_manifest(lake.work(name) / ACCEPTED)
    return dict(stored["gates"]) if stored and (stored["inputs"], stored["parent"]) == (inputs, parent) else {}
