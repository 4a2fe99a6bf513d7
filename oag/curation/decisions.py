"""Record, undo and list curators' decisions. `oag.etl.corrections.journal` describes how they are stored."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from oag.curation.actions import Proposal
from oag.errors import InputError, OagError
from oag.etl.corrections.decided import Obstacle, with_decisions
from oag.etl.corrections.dependence import built_on_undone, dependent_lines, lines_after
from oag.etl.corrections.journal import Outcomes, lines_of, pending_entries, undos_by_decision
from oag.etl.corrections.lines import Correction
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.stored import as_csv, line_as_json, load_corrections
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import CORRECTIONS, Json, Lake, Snapshot

LOCK_WAIT_SECONDS = 60
REMOTE_CACHE_SECONDS = 5
"""An object store has no cheap sign that a folder has changed, so other processes' entries may appear this late."""
MAX_WHO_LENGTH, MAX_WHY_LENGTH = 200, 2_000
_UNRECORDED = "~"
"""The id of a proposal while it is checked. It sorts after every real id."""
Status = Literal["pending", "applied", "set aside", "undo pending", "undone"]


class Conflict(InputError):
    """A decision contradicts another decision, or a correction that is in force."""


@dataclass(frozen=True)
class Decision:
    """A recorded decision, with its status as of one snapshot."""

    id: str
    at: str
    who: str
    why: str
    action: str
    kind: str
    entity_ids: list[int]
    summary: str
    lines: list[str]
    """The correction lines, as CSV text."""
    status: Status
    note: str
    """The snapshot that applied it, or why it was set aside."""
    undone_by: str | None
    undone_at: str | None
    undo_why: str | None


@dataclass(frozen=True)
class _SnapshotState:
    """The corrections of a snapshot, and what its builds made of the decisions."""

    corrections: list[Correction]
    outcomes: Outcomes
    applied_in: dict[str | None, str | None]
    """The snapshot that first applied each decision."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "_SnapshotState":
        lines = load_corrections(snapshot.path)
        return cls(lines, Outcomes.of(snapshot), {line.decision: line.since for line in lines})

    def describe(self, entry: Json, undo: Json | None) -> Decision:
        """Return the decision in a journal entry. `undo` is the entry that undid it, if any."""
        status: Status = "set aside" if entry["id"] in self.outcomes.set_aside else "pending"
        note = self.outcomes.set_aside.get(entry["id"], "")
        if entry["id"] in self.applied_in:
            status, note = "undo pending" if undo else "applied", self.applied_in[entry["id"]] or ""
        elif undo:
            status = "undone"
        return Decision(
            **{name: entry[name] for name in ("id", "at", "who", "why", "action", "kind", "entity_ids", "summary")},
            lines=[as_csv([line.cells]).rstrip("\n") for line in lines_of(entry)],
            status=status,
            note=note,
            undone_by=undo["who"] if undo else None,
            undone_at=undo["at"] if undo else None,
            undo_why=undo["why"] if undo else None,
        )


class DecisionLog:
    """A lake's decisions. Any number of threads and processes may use it, also while a build runs."""

    def __init__(self, lake: Lake) -> None:
        self._lake, self._journal = lake, Journal(lake.decisions)
        self._write_mutex, self._cache_mutex = threading.Lock(), threading.RLock()
        self._state: tuple[object, _SnapshotState] | None = None
        self._listing: tuple[object, _SnapshotState, list[Decision]] | None = None

    def record(self, proposal: Proposal, who: str, why: str) -> Decision:
        """Store a decision for the next build. Raise `Conflict` if it contradicts a pending or an applied one.

        If the same decision is pending already, that one is returned.
        """
        signature = _signature(who, why)
        lines = [replace(line, line=number, decision=_UNRECORDED) for number, line in enumerate(proposal.lines, 1)]
        with self._writing():
            snapshot, entries = self._lake.published(), self._journal.entries()
            state = self._state_of(snapshot)
            pending = pending_entries(entries, state.corrections, state.outcomes)
            related = _related_decisions(proposal, [entry for entry in pending if "lines" in entry])
            for entry in related:
                if set(map(str, lines_of(entry))) == set(map(str, lines)):
                    return state.describe(entry, None)
            undone = {entry["undoes"] for entry in pending if "undoes" in entry}
            in_force = [line for line in state.corrections if line.decision not in undone]
            new_lines = [*(line for entry in related for line in lines_of(entry)), *lines]
            lookup = Lookup(snapshot)
            if base := built_on_undone(lookup, state.corrections, undone, lines).get(_UNRECORDED):
                made = _describe(next(entry for entry in entries if entry["id"] == base))
                raise Conflict(f"the next build undoes the decision {made}: decide this after that build")
            _, obstacles = with_decisions(in_force, new_lines, (), [lookup])
            if obstacle := obstacles.get(_UNRECORDED):
                raise _conflict(obstacle, entries)
            content = {name: getattr(proposal, name) for name in ("action", "kind", "entity_ids", "summary")}
            entry = self._journal.append(signature | content | {"lines": list(map(line_as_json, proposal.lines))})
        return state.describe(entry, None)

    def undo(self, decision_id: str, who: str, why: str) -> Decision:
        """Cancel a pending decision, or have the next build take back an applied one. A second undo changes nothing.

        Raise `Conflict` if a later decision or correction builds on this one's result.
        """
        signature = _signature(who, why)
        with self._writing():
            entries = self._journal.entries()
            if not (entry := next((one for one in entries if one["id"] == decision_id and "lines" in one), None)):
                raise InputError(f"there is no decision {decision_id}")
            if not (undo := undos_by_decision(entries).get(decision_id)):
                self._check_nothing_builds_on(decision_id, entries)
                undo = self._journal.append(signature | {"undoes": decision_id})
        return self._state_of(self._lake.published()).describe(entry, undo)

    def decisions(self, snapshot: Snapshot) -> list[Decision]:
        """Return every decision, newest first, with its status as of the snapshot."""
        with self._cache_mutex:
            version, state = self._journal_version(), self._state_of(snapshot)
            if not self._listing or self._listing[0] != version or self._listing[1] is not state:
                entries = self._journal.entries()
                undos, decided = undos_by_decision(entries), (one for one in reversed(entries) if "lines" in one)
                self._listing = version, state, [state.describe(entry, undos.get(entry["id"])) for entry in decided]
            return list(self._listing[2])

    def _check_nothing_builds_on(self, decision_id: str, entries: Sequence[Json]) -> None:
        """Raise `Conflict` if the decision is applied, and a later line that still stands builds on its result."""
        snapshot = self._lake.published()
        state, undone = self._state_of(snapshot), undos_by_decision(entries)
        if not (applied := [line for line in state.corrections if line.decision == decision_id]):
            return
        pending = (entry for entry in pending_entries(entries, state.corrections, state.outcomes) if "lines" in entry)
        later = [*lines_after(decision_id, state.corrections), *(line for entry in pending for line in lines_of(entry))]
        standing = [line for line in later if line.decision not in undone]
        if dependent := dependent_lines(Lookup(snapshot), applied, standing):
            raise _undo_conflict(dependent, entries)

    def _journal_version(self) -> object:
        """Return a value that changes when an entry is added or rewritten."""
        folder = self._lake.decisions
        if not isinstance(folder, Path):
            return time.monotonic() // REMOTE_CACHE_SECONDS
        if not folder.is_dir():
            return None
        with os.scandir(folder) as files:  # Two writes may fall within one tick of the clock, so count the files too.
            return folder.stat().st_mtime_ns, sum(not file.name.startswith(".") for file in files)

    def _state_of(self, snapshot: Snapshot) -> _SnapshotState:
        """Return the snapshot's state, which is read again only if a purge has changed it."""
        file = snapshot.path / CORRECTIONS
        version = snapshot, file.is_file() and file.stat().st_mtime_ns
        with self._cache_mutex:
            if not self._state or self._state[0] != version:
                self._state = version, _SnapshotState.of(snapshot)
            return self._state[1]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Wait for the other writers, so that each decision is checked against all those before it."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        with self._write_mutex, ExitStack() as stack:
            while True:
                try:  # The lock is kept beside the journal, apart from the locks of builds.
                    stack.enter_context(Lake(self._lake.decisions.parent).write_lock("decisions"))
                    break
                except (OagError, FileNotFoundError, FileExistsError):  # A holder removes the folder as it leaves.
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)
            yield
        with self._cache_mutex:
            self._listing = None


def _signature(who: str, why: str) -> Json:
    """Return who makes an entry and why, each on one line."""
    who, why = " ".join(who.split()), " ".join(why.split())
    if not who:
        raise InputError("a decision needs the name of the person who makes it")
    for label, text, limit in (("name", who, MAX_WHO_LENGTH), ("reason", why, MAX_WHY_LENGTH)):
        if len(text) > limit:
            raise InputError(f"the {label} may have at most {limit:,} characters")
    return {"who": who, "why": why}


def _related_decisions(proposal: Proposal, pending: Sequence[Json]) -> list[Json]:
    """Return the pending decisions that a chain of shared entities connects to the proposal.

    Takedowns of papers are always included, because they extend to a paper's other versions. So are the
    decisions that set the same ORCID.
    """
    by_entity = defaultdict(list)
    for entry in pending:
        for entity_id in entry["entity_ids"]:
            by_entity[entity_id].append(entry)
    takedowns = (entry for entry in pending if entry["action"] == "take_down")
    related = {entry["id"] for entry in takedowns if proposal.kind == entry["kind"] == "paper"}
    if orcids := {line.value for line in proposal.lines if line.value and line.value.column == "orcid"}:
        related |= {entry["id"] for entry in pending if any(line.value in orcids for line in lines_of(entry))}
    queue = list(proposal.entity_ids)
    while queue:
        for entry in by_entity.pop(queue.pop(), ()):
            related.add(entry["id"])
            queue += entry["entity_ids"]
    return [entry for entry in pending if entry["id"] in related]


def _conflict(obstacle: Obstacle, entries: Sequence[Json]) -> Conflict:
    """Return the error for a proposal that a build would set aside."""
    if entry := next((one for one in entries if obstacle.line and one["id"] == obstacle.line.decision), None):
        return Conflict(f"this contradicts the decision {_describe(entry)}: undo that decision ({entry['id']}) first")
    advice = ", which a `revoke` line in a corrections file can undo" if obstacle.line else ""
    return Conflict(f"this decision cannot apply, because {obstacle.reason}{advice}")


def _undo_conflict(dependent: Sequence[Correction], entries: Sequence[Json]) -> Conflict:
    """Return the error for an undo that later lines stand in the way of. It lists them from the newest."""
    summaries = {entry["id"]: entry["summary"] for entry in entries if "lines" in entry}
    steps = dict.fromkeys(
        f'undo "{summaries[line.decision]}" ({line.decision})'
        if line.decision in summaries
        else f"revoke `{line}` in a corrections file and build"
        for line in reversed(dependent)
    )
    return Conflict(f"later changes build on this decision: first {', then '.join(steps)}")


def _describe(entry: Json) -> str:
    return f'"{entry["summary"]}", which {entry["who"]} made on {entry["at"][:10]}'
