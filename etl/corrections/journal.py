"""The stored form of curators' decisions: the entries of the lake's journal, and what each snapshot made of them.

An entry is a *decision*, which has correction `lines`, or an *undo*, which has the id of the decision that it `undoes`.
Both say `who` made them, when (`at`) and `why`. A decision is

- *applied* in a snapshot if the snapshot's corrections have its lines;
- *set aside* if a build could not apply it, or withdrew its lines. No later build tries it again;
- *pending* otherwise, unless it is undone.

All but the entries are stored in the snapshot, so a rollback makes the later decisions pending again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from oag.etl.corrections.lines import Correction, Side, covering_lines, removals_of, sides_of
from oag.etl.corrections.stored import anonymise, line_as_json, line_from_json
from oag.graph.lake.layout import Json, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location

OUTCOMES_FILE = "decisions.json"
ERASED_REASON = "(erased by a takedown)"


@dataclass(frozen=True)
class Outcomes:
    """What the builds up to one snapshot have done with the journal, apart from applying lines."""

    version: str = ""
    """A digest that changes with each build that applies, undoes or sets aside a decision. Empty until one does."""
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """The reason for each decision that was set aside, by its id. A reason names no person and quotes no value."""
    undo_lines: Sequence[str] | None = None
    """The sorted keys (`undo_key`) of the `revoke` and `restore` lines that builds have read, which undo no later
    decision. None if the snapshot is of a release that did not record them."""

    @classmethod
    def load(cls, folder: Location) -> "Outcomes":
        stored = read_manifest(folder / OUTCOMES_FILE)
        return cls(stored["version"], stored["set_aside"], stored.get("undo_lines")) if stored else cls()

    @classmethod
    def of(cls, snapshot: Snapshot | None) -> "Outcomes":
        return cls.load(snapshot.registry) if snapshot else cls()

    def save(self, folder: Location) -> None:
        write_manifest(folder / OUTCOMES_FILE, asdict(self))

    def with_set_aside(self, reasons: Mapping[str, str]) -> "Outcomes":
        return replace(self, set_aside={**self.set_aside, **reasons})


def lines_of(decision: Json) -> list[Correction]:
    """Return the lines of a decision, as new lines."""
    lines = (line_from_json(stored, number, "decisions") for number, stored in enumerate(decision["lines"], 1))
    return [replace(line, new=True, decision=decision["id"]) for line in lines]


def undos_by_decision(entries: Sequence[Json]) -> dict[str, Json]:
    """Map the id of each decision that was undone to the first entry that undid it."""
    return {entry["undoes"]: entry for entry in reversed(entries) if "undoes" in entry}


def pending_entries(entries: Sequence[Json], corrections: Iterable[Correction], outcomes: Outcomes) -> list[Json]:
    """Return the decisions and undos that a build has yet to act on, given its parent's corrections and outcomes."""
    applied, undos = {line.decision for line in corrections}, undos_by_decision(entries)
    settled = {*applied, *undos, *outcomes.set_aside}
    return [
        entry for entry in entries if (entry["undoes"] in applied if "undoes" in entry else entry["id"] not in settled)
    ]


def scrubbed_entries(entries: Sequence[Json], takedowns: Sequence[Correction]) -> list[tuple[Json, list[Correction]]]:
    """Find the entries that may still describe the subject of a takedown. Return each without that, and the takedowns.

    Such an entry loses its reason, any value that it sets on the subject, and any DBLP name or ORCID.
    """
    lines = {entry["id"]: lines_of(entry) for entry in entries if "lines" in entry}
    named = {
        entry["id"]: [*sides_of(lines[entry["id"]]), *((entry["kind"], Side(id=id_)) for id_ in entry["entity_ids"])]
        for entry in entries
        if "lines" in entry
    }
    covering = covering_lines((side for sides in named.values() for side in sides), removals_of(takedowns))
    found = []
    for entry in entries:
        sides = named.get(entry.get("undoes", entry["id"]), ())
        if concerned := list(dict.fromkeys(line for side in sides for line in covering.get(side, ()))):
            scrubbed = entry | {"why": entry["why"] and ERASED_REASON}
            if "lines" in entry:
                scrubbed["lines"] = list(map(line_as_json, anonymise(lines[entry["id"]], concerned)))
                if (value := lines[entry["id"]][0].value) and value.text:
                    scrubbed["summary"] = f"Set {value.column}"
            if scrubbed != entry:
                found.append((scrubbed, concerned))
    return found
