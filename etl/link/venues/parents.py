"""Compute the keys by which the merge connects a workshop or a side track to its main conference."""

from collections import Counter
from collections.abc import Sequence

from oag.etl.link.rows import Row
from oag.etl.link.venues.items import CURATED_SOURCES
from oag.etl.link.venues.parsing import VenueName, parse_venue
from oag.etl.link.venues.tracks import SUPPLEMENT
from oag.etl.link.venues.words import core_words

ID_WEIGHT = 2
"""The id that a workshop is filed under counts for more than a conference that its name mentions."""


def parent_keys(items: Sequence[Row]) -> tuple[Counter[str], set[str]]:
    """Return keys that connect workshops to conferences: (votes for this venue's parent, this venue's own keys).

    A key is an acronym, a name or a source id. A workshop's parent is a conference that has one of its keys. Only one
    of the two results is ever filled, so the hierarchy is one level deep and has no cycles.
    """
    tracks = [(item, parse_venue(item["name"]).track) for item in items]
    side = [(item, track.host) for item, track in tracks if item["is_guest"] or track.kind not in (None, SUPPLEMENT)]
    if 2 * sum(item["uses"] for item, _ in side) > sum(item["uses"] for item in items):
        votes: Counter[str] = Counter()
        for item, host in side:
            votes.update(dict.fromkeys(_name_keys(parse_venue(host)) if host else (), item["uses"]))
            votes.update(dict.fromkeys(_id_keys(item), ID_WEIGHT * item["uses"]))
        return votes, set()
    if any(item["kind"] in ("journal", "repository") for item in items):
        return Counter(), set()
    main = [item for item, track in tracks if not item["is_guest"] and not track.kind]
    names = {name for item in main for name in (item["name"], *(item["aliases"] or ()))}
    return Counter(), set().union(*(_name_keys(parse_venue(name)) for name in names), *map(_id_keys, main))


def _name_keys(name: VenueName) -> set[str]:
    """Return the name's acronym, and its titles without boilerplate."""
    return {name.acronym or "", *(" ".join(core_words(words)) for words in (name.words, *name.titles))} - {""}


def _id_keys(item: Row) -> set[str]:
    """Return the item's `source:source_id`, if it has one from a source that files workshops under their conference."""
    source, source_id = item["source"], item["source_id"]
    return {f"{source}:{source_id}"} if source in CURATED_SOURCES and source_id else set()
