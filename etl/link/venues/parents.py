"""The keys by which a workshop or a side track finds its main conference. Nothing here needs Spark."""

from collections import Counter
from collections.abc import Sequence

from oag.etl.link.rows import Row
from oag.etl.link.venues.describe import CURATED
from oag.etl.link.venues.names import VenueName, read_venue
from oag.etl.link.venues.tracks import SUPPLEMENT
from oag.etl.link.venues.words import core

ID_WEIGHT = 2
"""The id that a workshop is filed under is surer than a conference that its name mentions."""


def parent_keys(items: Sequence[Row]) -> tuple[Counter[str], set[str]]:
    """For the items of one venue: the keys of its parent with their votes, and the keys by which it is a parent.

    A venue has only the one or the other, so the hierarchy is one level deep and has no cycles.
    """
    side = [item for item in items if item["is_guest"] or read_venue(item["name"]).track.kind not in (None, SUPPLEMENT)]
    if 2 * sum(item["uses"] for item in side) > sum(item["uses"] for item in items):
        votes: Counter[str] = Counter()
        for item in side:
            host = read_venue(item["name"]).track.host
            votes.update(dict.fromkeys(_name_keys(read_venue(host)) if host else (), item["uses"]))
            votes.update(dict.fromkeys(_id_keys(item), ID_WEIGHT * item["uses"]))
        return votes, set()
    if any(item["kind"] in ("journal", "repository") for item in items):
        return Counter(), set()
    main = [item for item in items if not item["is_guest"] and not read_venue(item["name"]).track.kind]
    names = {name for item in main for name in (item["name"], *(item["aliases"] or ()))}
    keys = [*(_name_keys(read_venue(name)) for name in names), *map(_id_keys, main)]
    return Counter(), set().union(*keys)


def _name_keys(name: VenueName) -> set[str]:
    return {" ".join(core(words)) for words in (name.words, *name.titles) if core(words)} | {name.acronym or ""} - {""}


def _id_keys(item: Row) -> set[str]:
    return {f"{item['source']}:{item['source_id']}"} if item["source"] in CURATED and item["source_id"] else set()
