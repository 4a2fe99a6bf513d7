"""Track which takedowns a stored folder is already free of. This module needs no Spark.

A *mark* records that a folder was built with a takedown or purged of it. A takedown without a valid mark is *pending*.
"""

from collections.abc import Sequence
from dataclasses import replace

from oag.etl.corrections.lines import Correction, covering_lines, removals_of, sides_of
from oag.etl.corrections.stored import load_corrections
from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location

PURGED = "purged"
"""A key in a parsed dump's manifest. It has the marks of the purged `takedowns`, and `counts` of what was removed."""


def takedown_marks(takedowns: Sequence[Correction]) -> Json:
    """Return {text of the line: its `ids` and `exemptions`}, to record which takedowns a folder is free of.

    The ids and exemptions are recorded because later lines can widen a takedown by adding an id or ending an
    exemption.
    """
    return {
        str(line): {"ids": sorted(fingerprint.ids), "exemptions": sorted(fingerprint.exemptions)}
        for line in takedowns
        if (fingerprint := line.fingerprint)
    }


def with_exemptions_in_force(searched: Sequence[Correction], in_force: Sequence[Correction]) -> list[Correction]:
    """Return the takedowns that a purge has `searched` for, each with only the exemptions of its line `in_force`.

    A search of older data may derive more. In a mark, those would look like exemptions that have ended since.
    """
    return [
        replace(line, fingerprint=replace(line.facts, exemptions=given.facts.exemptions))
        for line, given in zip(searched, in_force, strict=True)
    ]


def pending_in_snapshot(folder: Location, takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the takedowns that the snapshot in `folder` was neither built with nor purged of."""
    return pending_takedowns(takedown_marks(removals_of(load_corrections(folder))), takedowns)


def pending_in_parsed(folder: Location, takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the takedowns that the parsed dump in `folder` was not purged of."""
    return pending_takedowns(_read_purge_record(folder).get("takedowns", {}), takedowns)


def purged_counts(folder: Location) -> Json:
    """Return the `records` and `mentions` that were purged from a parsed dump, by source."""
    return dict(_read_purge_record(folder).get("counts", {}))


def invalidate_if_restored(folder: Location, corrections: Sequence[Correction]) -> None:
    """Delete a parsed dump's manifest, so that it is parsed again, if something that was purged from it is needed.

    That is so if a purged takedown is no longer in force, or if a new `different` line narrows it.
    """
    purged, removals = _read_purge_record(folder).get("takedowns", {}), removals_of(corrections)
    distinguished = sides_of(line for line in corrections if line.new and line.action == "different")
    narrowed = covering_lines(distinguished, (line for line in removals if str(line) in purged))
    if narrowed or purged.keys() - set(map(str, removals)):
        (folder / MANIFEST).unlink()


def _read_purge_record(folder: Location) -> Json:
    """Return what the folder's manifest says about earlier purges, or an empty dict."""
    return dict((read_manifest(folder / MANIFEST) or {}).get(PURGED, {}))


def pending_takedowns(marks: Json, takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the takedowns that a folder is not yet free of: those missing from `marks`, or widened since.

    `marks` is the folder's record of the takedowns applied to it, from `takedown_marks`.
    """

    def is_marked(line: Correction) -> bool:
        """Return whether a takedown was applied here already, and has neither gained an id nor lost an exemption."""
        mark, facts = marks.get(str(line)), line.facts
        return mark is not None and facts.ids <= set(mark["ids"]) and facts.exemptions >= set(mark["exemptions"])

    return [line for line in takedowns if not is_marked(line)]
