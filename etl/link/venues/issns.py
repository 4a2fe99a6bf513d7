"""Which ISSNs belong to a venue item, and what a registry says of it. Nothing here needs Spark.

A *claim* is an item together with one of its identifiers. `check_claims` sees all the claims to one identifier, and
`settle` then sees all the items whose names abbreviate alike.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow as pa

from oag.etl.link.institutions.parsing.spelling import outline
from oag.etl.link.rows import Row
from oag.etl.link.venues.comparison import are_alike
from oag.etl.link.venues.describe import TEXTS, venue_kind
from oag.etl.link.venues.known_names import known_names
from oag.etl.link.venues.names import read_venue
from oag.etl.normalize.folding import fold
from oag.graph.schema.tables import LONG, TEXT

CHECKED = pa.schema(
    [
        ("item", LONG),
        ("identifier", TEXT),  # An ISSN, or `source:source_id`.
        ("is_disputed", pa.bool_()),  # Whether the ISSN stands at least as often, or in a registry, for another name.
        ("companions", TEXTS),  # The ISSNs that records of a like name give together with it.
        *(("listed_name", TEXT), ("listed_kind", TEXT), ("listed_aliases", TEXTS), ("listed_issns", TEXTS)),
    ]
)
RIVALS_COMPARED = 10
"""Of the names under one ISSN, only the commonest can dispute it."""
RARE = 0.05
"""An ISSN that a name bears this seldom, relative to another, is a slip unless something sets its records apart."""


def check_claims(claims: Sequence[Row], listed: Row | None) -> Iterator[Row]:
    """Rows of `CHECKED` for the claims to one identifier. `listed` is the registry's entry for it."""
    is_issn = ":" not in claims[0]["identifier"]
    if not (is_issn or listed):
        return
    uses: Counter[str] = Counter()
    for claim in claims:
        uses[claim["name"]] += claim["uses"]
    commonest = sorted(uses, key=lambda name: (-uses[name], name))[:RIVALS_COMPARED]
    together: dict[str, set[str]] = {name: set() for name in commonest}
    for claim in claims:
        together.get(claim["name"], set()).update(claim["issns"] or ())
    entry = {f"listed_{column}": listed[column] for column in ("name", "kind", "aliases", "issns")} if listed else {}
    for claim in claims:
        name = claim["name"]
        alike = [other for other in commonest if other == name or are_alike(name, other)]
        if listed:
            is_disputed = not any(are_alike(name, other) for other in (listed["name"], *(listed["aliases"] or ())))
        else:
            own = max(uses[name], sum(uses[other] for other in alike))
            is_disputed = any(uses[other] >= own for other in commonest if other not in alike)
        yield entry | {
            "item": claim["item"],
            "identifier": claim["identifier"],
            "is_disputed": is_disputed and is_issn,
            "companions": sorted(set().union(*(together[other] for other in alike))),
        }


def name_group(printed: str) -> str:
    """What a title shares with its abbreviations."""
    words = read_venue(printed).title
    return outline(words) if len(words) > 1 else "".join(words)


def settle(items: Sequence[Row]) -> list[Row]:
    """Complete the items of one `name_group`, each with its `claims` as in `CHECKED`.

    Each gets its trusted `issns`, the `related_issns` that do not set another item apart from it, and the registry's
    name, kind and aliases.
    """
    namesakes: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for item in items:
        namesakes[read_venue(item["name"]).words].append(item)
    settled = [_completed(item, namesakes[read_venue(item["name"]).words]) for item in items]
    for one, other in combinations([item for item in settled if item["issns"] and not _is_meeting(item)], 2):
        if _are_related(one, other) and are_alike(one["name"], other["name"]):
            shared = {*one["related_issns"], *other["related_issns"]}
            for item in settled:
                if not shared.isdisjoint(item["related_issns"]):
                    item["related_issns"] = sorted({*item["related_issns"], *shared})
    return settled


def _is_meeting(item: Row) -> bool:
    return venue_kind(item["kind"], read_venue(item["name"])) == "conference"


def _completed(item: Row, namesakes: Sequence[Row]) -> Row:
    order = [f"{item['source']}:{item['source_id']}", *(item["issns"] or ())]
    claims = sorted(item["claims"] or (), key=lambda claim: order.index(claim["identifier"]))
    trusted = [claim for claim in claims if not _is_stray(item, claim, namesakes)]
    entry = next((claim for claim in trusted if claim["listed_name"]), None) or dict.fromkeys(CHECKED.names)
    own = [claim["identifier"] for claim in trusted if claim["identifier"] != order[0]]
    issns = list(dict.fromkeys([*(entry["listed_issns"] or ()), *own]))
    aliases = {*(item["aliases"] or ()), *(entry["listed_aliases"] or ()), entry["listed_name"] or item["name"]}
    if item["kind"] != "journal":
        aliases.update(known_names(item["name"]))
    return item | {
        "issn": next(iter(issns), None),
        "issns": issns,
        "related_issns": sorted({*issns, *(issn for claim in trusted if own for issn in claim["companions"])}),
        "aliases": sorted(aliases - {item["name"]}),
        "listed_name": entry["listed_name"],
        "kind": item["kind"] if entry["listed_kind"] in (None, "other") else entry["listed_kind"],
    }


def _is_stray(item: Row, claim: Row, namesakes: Sequence[Row]) -> bool:
    """Whether the ISSN is another venue's: a book series' under a conference, or a slip in a few records.

    A disputed ISSN is kept if the name has no better one, since it may be the journal's title in another language.
    """
    if not claim["is_disputed"]:
        return False
    bearers = [other for other in namesakes if claim["identifier"] in (other["issns"] or ())]
    others = [other for other in namesakes if claim["identifier"] not in (other["issns"] or ())]
    against = [other for other in others if other["issns"] or other["source"] == item["source"]]
    return _is_meeting(item) or sum(other["uses"] for other in against) >= sum(other["uses"] for other in bearers)


def _are_related(one: Row, other: Row) -> bool:
    """Whether the ISSNs of two items of a like name are one journal's, though no record gives them together."""
    if one["listed_name"] and other["listed_name"]:
        return False
    publishers = [fold(item["publisher"]) for item in (one, other)]
    offsets = [set(item["volume_offsets"] or ()) for item in (one, other)]
    if not offsets[0].isdisjoint(offsets[1]) or (publishers[0] and publishers[0] == publishers[1]):
        return True
    is_rare = min(one["uses"], other["uses"]) <= RARE * max(one["uses"], other["uses"])
    return is_rare and not all(offsets) and not all(publishers)
