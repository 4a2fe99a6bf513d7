"""Record why a stage failed, and which failed gates an operator has accepted with `oag accept`."""

import errno
import os
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from oag.errors import DISK_FULL, GateRefusal, InputError, NothingToDo, OagError, root_cause
from oag.etl.normalize.emails import remove_emails
from oag.graph.lake.layout import Json, Lake, current_user, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, free_disk, replace_text
from oag.pipeline.runs import ACCEPTED_FILE, FAILURE_FILE, RUN_FILE, Run, unfinished_run_name


def explain_error(run: Run, stage: str, error: Exception) -> OagError | OSError:
    """Return a one-line error for the user in place of any exception that a stage raised.

    A JVM's stack trace runs to hundreds of lines. So the trace goes to a file, and only its root cause is shown.
    """
    if os.strerror(errno.ENOSPC) in str(error) or (free_disk(run.lake.root) == 0 and not isinstance(error, InputError)):
        return OagError(f"{stage} failed: {DISK_FULL}")
    if isinstance(error, OagError | OSError) and not isinstance(error, BrokenPipeError):
        return error
    log = run.work / f"{stage}.error.log"
    replace_text(log, remove_emails("".join(traceback.format_exception(error))))
    advice = "; raise spark.memory" if "OutOfMemory" in str(error) else ""
    return OagError(f"{stage} failed: {remove_emails(root_cause(error))[:300]}{advice} (see {log})")


def record_failure(run: Run, stage: str, error: Exception) -> None:
    """Store the failure in the run's folder, for `oag status` and `oag accept`."""
    gates = error.gates if isinstance(error, GateRefusal) else ()
    content = {"stage": stage, "inputs": run.input_digest, "at": now(), "reason": str(error), "gates": gates}
    with suppress(OSError):  # The failure itself, such as a full disk, may prevent this.
        write_manifest(run.work / FAILURE_FILE, content)


def clear_failure(run: Run, stage: str) -> None:
    """Delete the recorded failure before `stage` runs.

    It is kept only if it concerns another stage of the same published snapshot, such as a training that failed.
    """
    failure = read_manifest(run.work / FAILURE_FILE)
    if failure and (failure["stage"] == stage or failure["inputs"] != run.input_digest or not run.snapshot.manifest):
        (run.work / FAILURE_FILE).unlink()


def refused_dumps_file(lake: Lake) -> Location:
    """Return the file that says why the last scheduled build's dumps were refused. Such a build has no run folder."""
    return lake.root / "work" / FAILURE_FILE


@contextmanager
def recording_refused_dumps(lake: Lake) -> Iterator[None]:
    """Record an `InputError` from the block for `oag status`. Clear it once the dumps prove to be readable."""
    try:
        yield
    except InputError as error:
        write_manifest(refused_dumps_file(lake), {"stage": "ingest", "at": now(), "reason": str(error)})
        raise
    except (NothingToDo, GateRefusal):
        refused_dumps_file(lake).unlink(missing_ok=True)
        raise


def accept_gates(lake: Lake, name: str | None, gates: Sequence[str], reason: str) -> tuple[str, list[str]]:
    """Accept failed gates of the named snapshot, or of the last one begun, so that its next build passes them.

    Return the snapshot's name, and its failed gates that are still not accepted.
    """
    name = name or unfinished_run_name(lake)
    failure = read_manifest(lake.work(name) / FAILURE_FILE) if name else None
    if not name or not failure or not (failure["gates"] or failure["stage"] == "check"):
        raise InputError(f"{f'snapshot {name}' if name else 'the last run'} was not refused: see `oag status`")
    if unknown := [gate for gate in gates if gate not in failure["gates"]]:
        failed = ", ".join(failure["gates"])
        hint = f"the gates that failed are {failed}" if failed else "its tables are invalid, which cannot be accepted"
        raise InputError(f"snapshot {name} was not refused by {unknown[0]}: {hint}")
    parent = (read_manifest(lake.work(name) / RUN_FILE) or {})["parent"]
    acceptances = load_acceptances(lake, name, failure["inputs"], parent)
    acceptances |= {gate: {"reason": reason, "by": current_user(), "at": now()} for gate in gates}
    content = {"inputs": failure["inputs"], "parent": parent, "gates": acceptances}
    write_manifest(lake.work(name) / ACCEPTED_FILE, content)
    return name, [gate for gate in failure["gates"] if gate not in acceptances]


def load_acceptances(lake: Lake, name: str, input_digest: str, parent: str | None) -> Json:
    """Return who accepted each gate of the snapshot, and why. This applies only to the same inputs and parent."""
    stored = read_manifest(lake.work(name) / ACCEPTED_FILE)
    return dict(stored["gates"]) if stored and (stored["inputs"], stored["parent"]) == (input_digest, parent) else {}


def run_acceptances(run: Run) -> Json:
    """Return the failed gates that an operator has accepted for this run, each with who accepted it, when and why."""
    return load_acceptances(run.lake, run.snapshot.name, run.input_digest, run.parent_name)
