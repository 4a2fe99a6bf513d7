"""Decide which ISSNs of a venue item to trust, and add what a registry says about the item.

An item *claims* each ISSN and source id that its records give, and a claim may be wrong. `check_claims` compares the
names of all the items that claim one identifier. `resolve_issns` then compares the items that have similar names.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow as pa

from oag.etl.link.rows import Row
from oag.etl.link.spelling import outline_of
from oag.etl.link.venues.comparison import are_alike
from oag.etl.link.venues.items import venue_kind
from oag.etl.link.venues.known_names import known_names
from oag.etl.link.venues.parsing import parse_venue
from oag.etl.normalize.folding import fold
from oag.etl.registries import TEXTS
from oag.graph.schema.tables import LONG, TEXT

CHECKED_CLAIM = pa.schema(
    [
        ("item", LONG),
        ("identifier", TEXT),  # An ISSN, or `source:source_id`.
        ("is_disputed", pa.bool_()),  # The registry, or at least as many records, give this ISSN another name.
        ("companions", TEXTS),  # The ISSNs that records with a similar name give together with this one.
        # The registry's entry for the identifier, if it has one.
        *(("listed_name", TEXT), ("listed_kind", TEXT), ("listed_aliases", TEXTS), ("listed_issns", TEXTS)),
    ]
)
MAX_RIVAL_NAMES = 10
"""Only the most frequent names under an ISSN can dispute a claim to it."""
RARE_SHARE = 0.05
"""An ISSN that a name has this seldom, relative to another ISSN, is taken for a typo unless other details differ."""


def check_claims(claims: Sequence[Row], listed: Row | None) -> Iterator[Row]:
    """Yield a row for each item that gives one ISSN or source id, flagging an ISSN that does not fit the item's name.

    `listed` is the registry's entry for the identifier. A source id with no entry yields nothing.
    """
    is_issn = ":" not in claims[0]["identifier"]
    if not (is_issn or listed):
        return
    uses: Counter[str] = Counter()
    for claim in claims:
        uses[claim["name"]] += claim["uses"]
    frequent = sorted(uses, key=lambda name: (-uses[name], name))[:MAX_RIVAL_NAMES]
    issns_by_name: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        issns_by_name[claim["name"]].update(claim["issns"] or ())
    entry = {f"listed_{column}": listed[column] for column in ("name", "kind", "aliases", "issns")} if listed else {}
    for claim in claims:
        name = claim["name"]
        alike = [other for other in frequent if other == name or are_alike(name, other)]
        if listed:
            is_disputed = not any(are_alike(name, other) for other in (listed["name"], *(listed["aliases"] or ())))
        else:
            support = max(uses[name], sum(uses[other] for other in alike))
            is_disputed = any(uses[other] >= support for other in frequent if other not in alike)
        yield entry | {
            "item": claim["item"],
            "identifier": claim["identifier"],
            "is_disputed": is_disputed and is_issn,
            "companions": sorted(set().union(*(issns_by_name[other] for other in alike))),
        }


def name_group(raw: str) -> str:
    """Return a key that a title shares with its abbreviations."""
    words = parse_venue(raw).title
    return outline_of(words) if len(words) > 1 else "".join(words)


def resolve_issns(items: Sequence[Row]) -> list[Row]:
    """Decide which ISSNs to trust for a group of venue rows with similar names, each with its checked `claims`.

    Each item gets its trusted `issns`, and the registry's name, kind and aliases. It also gets `related_issns`: those
    that another item may have and still be the same journal.
    """
    namesakes: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for item in items:
        namesakes[parse_venue(item["name"]).words].append(item)
    resolved = [_apply_claims(item, namesakes[parse_venue(item["name"]).words]) for item in items]
    for first, second in combinations([item for item in resolved if item["issns"] and not _is_meeting(item)], 2):
        if _are_one_journal(first, second) and are_alike(first["name"], second["name"]):
            shared = {*first["related_issns"], *second["related_issns"]}
            for item in resolved:
                if not shared.isdisjoint(item["related_issns"]):
                    item["related_issns"] = sorted({*item["related_issns"], *shared})
    return resolved


def _is_meeting(item: Row) -> bool:
    """Whether a venue is a conference, by its stated kind or else by its name."""
    return venue_kind(item["kind"], parse_venue(item["name"])) == "conference"


def _apply_claims(item: Row, namesakes: Sequence[Row]) -> Row:
    """Return a venue row with its wrong ISSNs dropped, and the name, kind and aliases that a registry lists for it.

    `namesakes` are the items whose names have the same words, including this one.
    """
    order = [f"{item['source']}:{item['source_id']}", *(item["issns"] or ())]  # The source id, then the ISSNs.
    claims = sorted(item["claims"] or (), key=lambda claim: order.index(claim["identifier"]))
    trusted = [claim for claim in claims if not _is_wrong_issn(item, claim, namesakes)]
    entry = next((claim for claim in trusted if claim["listed_name"]), None) or dict.fromkeys(CHECKED_CLAIM.names)
    claimed = [claim["identifier"] for claim in trusted if claim["identifier"] != order[0]]
    issns = list(dict.fromkeys([*(entry["listed_issns"] or ()), *claimed]))
    aliases = {*(item["aliases"] or ()), *(entry["listed_aliases"] or ()), entry["listed_name"] or item["name"]}
    if item["kind"] != "journal":
        aliases.update(known_names(item["name"]))
    return item | {
        "issn": next(iter(issns), None),
        "issns": issns,
        "related_issns": sorted({*issns, *(issn for claim in trusted if claimed for issn in claim["companions"])}),
        "aliases": sorted(aliases - {item["name"]}),
        "listed_name": entry["listed_name"],
        "kind": item["kind"] if entry["listed_kind"] in (None, "other") else entry["listed_kind"],
    }


def _is_wrong_issn(item: Row, claim: Row, namesakes: Sequence[Row]) -> bool:
    """Whether the ISSN belongs to another venue: to a conference's book series, or by a mistake in a few records.

    A disputed ISSN is kept if the name has no better one, because the name may be the title in another language.
    """
    if not claim["is_disputed"]:
        return False
    supporting = [other for other in namesakes if claim["identifier"] in (other["issns"] or ())]
    others = [other for other in namesakes if claim["identifier"] not in (other["issns"] or ())]
    against = [other for other in others if other["issns"] or other["source"] == item["source"]]
    return _is_meeting(item) or sum(other["uses"] for other in against) >= sum(other["uses"] for other in supporting)


def _are_one_journal(first: Row, second: Row) -> bool:
    """Whether the ISSNs of two items with similar names belong to one journal, although no record gives both.

    They do if the items number their volumes alike or have one publisher, or if one ISSN is rare enough to be a typo.
    """
    if first["listed_name"] and second["listed_name"]:
        return False
    publishers = [fold(item["publisher"]) for item in (first, second)]
    offsets = [set(item["volume_offsets"] or ()) for item in (first, second)]
    if not offsets[0].isdisjoint(offsets[1]) or (publishers[0] and publishers[0] == publishers[1]):
        return True
    is_rare = min(first["uses"], second["uses"]) <= RARE_SHARE * max(first["uses"], second["uses"])
    return is_rare and not all(offsets) and not all(publishers)
