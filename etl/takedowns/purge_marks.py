"""Which takedowns a stored folder is already free of. This needs no Spark."""

from collections.abc import Sequence

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import Correction, removals_of
from oag.etl.corrections.stored import load_corrections
from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location

PURGED = "purged"
"""In the manifest of a parsed dump: the `takedowns` with their marks, and the `counts` of what they took out."""


def marks_of(takedowns: Sequence[Correction]) -> Json:
    """Later lines may extend a takedown, by more of our ids or by ending an exemption, so those are in its mark."""
    return {
        str(line): {"ids": sorted(known.ids), "exemptions": sorted(known.exemptions)}
        for line in takedowns
        if (known := line.fingerprint)
    }


def pending_in_snapshot(folder: Location, takedowns: Sequence[Correction]) -> list[Correction]:
    """Those that it was neither built with nor purged of."""
    return unmarked(marks_of(removals_of(load_corrections(folder))), takedowns)


def pending_in_parsed(folder: Location, takedowns: Sequence[Correction]) -> list[Correction]:
    return unmarked(_purged(folder).get("takedowns", {}), takedowns)


def purged_counts(folder: Location) -> Json:
    return dict(_purged(folder).get("counts", {}))


def unmark_if_outdated(folder: Location, corrections: Sequence[Correction]) -> None:
    """Have a parsed dump read again if something that was purged from it is wanted back."""
    purged, removals = _purged(folder).get("takedowns", {}), removals_of(corrections)
    apart = [
        (line.kind, side) for line in corrections if line.new and line.action == "different" for side in line.sides
    ]
    is_narrowed = any(str(line) in purged and line.covers(*subject) for line in removals for subject in apart)
    if is_narrowed or purged.keys() - set(map(str, removals)):
        (folder / MANIFEST).unlink()


def _purged(folder: Location) -> Json:
    return dict((read_manifest(folder / MANIFEST) or {}).get(PURGED, {}))


def unmarked(marks: Json, takedowns: Sequence[Correction]) -> list[Correction]:
    def is_marked(line: Correction) -> bool:
        mark, known = marks.get(str(line)), line.fingerprint or Fingerprint()
        return mark is not None and known.ids <= set(mark["ids"]) and known.exemptions >= set(mark["exemptions"])

    return [line for line in takedowns if not is_marked(line)]
