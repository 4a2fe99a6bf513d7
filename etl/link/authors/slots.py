"""Slots: the places in a paper's merged byline, each with all that the paper's records say of that person."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from zlib import crc32

import pyarrow as pa

from etl.link.affiliations.lexicon import USUAL
from etl.link.authors.bylines import align
from etl.link.authors.frequencies import given_key
from etl.link.linker import MARK
from etl.link.names import in_byline_order, parse_name
from etl.link.rows import Row
from etl.link.surnames import COMMON
from etl.link.text import STOP_WORDS, fold, key
from graph.schema import INT, LONG, TEXT

NEIGHBOURS = 15
"""Co-authors are taken from this far on each side in the byline, so a slot's size does not grow with the byline's."""
TOPICS_KEPT = 60
SURNAME_START = 4
"""Surnames that begin with the same letters may be compared, as slips of each other."""
PRECEDENCE = ("dblp", "mag")
"""Whose order of authors is trusted most."""
_NUMBERED = re.compile(r" \d{4}$")
TOKENS = pa.list_(LONG)
BAGS = (
    "coauthors",  # Those with an uncommon surname, by it and an initial.
    "spelt_coauthors",  # The same tokens, for those whose given name is spelt out.
    "coauthor_names",  # And the latter, by the start of the given name.
    "common_coauthors",  # Those with a common surname, by the whole name.
    "coauthor_initials",  # The same, by an initial.
    *("institutions", "address", "venues", "topics"),
)
MENTION = pa.struct([("record", LONG), ("position", INT)])
SOURCE_ID = pa.struct([("source", TEXT), ("id", TEXT), ("is_person", pa.bool_())])
SLOT = pa.schema(
    [
        *(("id", LONG), ("members", pa.list_(TEXT)), ("label", TEXT), ("marks", pa.list_(MARK))),
        *(("paper", LONG), ("slot", INT), ("mentions", pa.list_(MENTION)), ("year", INT), ("earlier", LONG)),
        *(("given", TEXT), ("surname", TEXT), ("orcids", pa.list_(TEXT)), ("source_ids", pa.list_(SOURCE_ID))),
        *((bag, TOKENS) for bag in BAGS),
    ]
)


def slots(records: pa.Table, lines: Sequence[tuple[str, str, str]] = ()) -> pa.Table:
    """From records sorted by `paper`. `lines` are the corrections of authors, as action, left and right."""
    told: dict[str, list[tuple[str, str]]] = {}
    for action, left, right in lines:
        told.setdefault(left, []).append((action, right))
        told.setdefault(right, []).append((action, left))
    rows: list[Row] = []
    for _, group in groupby(records.to_pylist(), key=lambda record: record["paper"]):
        paper = sorted(group, key=_trust)
        bylines = [_mentions(record) for record in paper]
        for mention in chain.from_iterable(bylines) if told else ():
            mention["told"] = {line for member in mention["members"] for line in told.get(member, ())}
        rows += _slots(paper, align(bylines))
    return pa.Table.from_pylist(rows, SLOT)


def _trust(record: Row) -> tuple[int, int, str]:
    rank = PRECEDENCE.index(record["source"]) if record["source"] in PRECEDENCE else len(PRECEDENCE)
    return rank, -len(record["authors"]), f"{record['source']}:{record['source_id']}"


def _mentions(record: Row) -> list[Row]:
    source, earlier = record["source"], dict(record["earlier"] or ())
    institutions: dict[int, list[int]] = {}
    for one in record["institutions"] or ():
        institutions.setdefault(one["position"], []).append(one["cluster"])
    return [
        author
        | {
            "record": record["record"],
            "source": source,
            "members": [f"{source}:{record['source_id']}#{author['position']}"]
            + [f"{source}:{author['source_id']}"] * bool(author["source_id"]),
            "institutions": institutions.get(author["position"], ()),
            "earlier": earlier.get(f"{author['position']} {author['name']}"),
        }
        for author in record["authors"]
    ]


def _slots(records: list[Row], byline: list[list[Row]]) -> Iterator[Row]:
    names = in_byline_order([_fullest(mentions) for mentions in byline])
    initials = [_token(f"{''.join(name.given)[:1]} {name.surname}") for name in names]
    whole = [_token("".join(name.given) + name.surname) for name in names]
    short = [_token(f"{given_key(' '.join(name.given))[:5]} {name.surname}") for name in names]
    surnames = [name.surname for name in names]
    is_spelt_out = [name.is_spelt_out for name in names]
    starts = Counter(surname[:SURNAME_START] for surname in surnames)
    paper = {
        "paper": records[0]["paper"],
        "year": next((record["year"] for record in records if record["year"]), None),
        "venues": sorted({record["venue"] for record in records if record["venue"] is not None}),
        "topics": _topics(records),
    }
    for place, (name, mentions) in enumerate(zip(names, byline, strict=True)):
        near = range(max(0, place - NEIGHBOURS), min(len(names), place + NEIGHBOURS + 1))
        others = [other for other in {0, *near, len(names) - 1} if other != place and surnames[other]]
        common = [other for other in others if surnames[other] in COMMON]
        spelt = [other for other in others if surnames[other] not in COMMON and is_spelt_out[other]]
        orcids = sorted({mention["orcid"] for mention in mentions if mention["orcid"]})
        marks = [("they have different ORCIDs", orcid) for orcid in orcids]
        marks += [(f"both sign one paper|{paper['paper']}", str(place))] * (starts[name.surname[:SURNAME_START]] > 1)
        yield paper | {
            "id": key(mentions[0]["members"][0]),
            "members": list(dict.fromkeys(member for mention in mentions for member in mention["members"])),
            "label": f"{mentions[0]['name']}, on {(records[0]['title'] or 'a paper')[:80]}",
            "marks": marks,
            "slot": place + 1,
            "mentions": [(mention["record"], mention["position"]) for mention in mentions],
            "earlier": min((mention["earlier"] for mention in mentions if mention["earlier"]), default=None),
            "given": " ".join(name.given),
            "surname": name.surname,
            "orcids": orcids,
            "source_ids": sorted({_source_id(mention) for mention in mentions if mention["source_id"]}),
            "coauthors": sorted({initials[other] for other in others if surnames[other] not in COMMON}),
            "spelt_coauthors": sorted({initials[other] for other in spelt}),
            "coauthor_names": sorted({short[other] for other in spelt}),
            "common_coauthors": sorted({whole[other] for other in common if is_spelt_out[other]}),
            "coauthor_initials": sorted({initials[other] for other in common}),
            "institutions": sorted({one for mention in mentions for one in mention["institutions"]}),
            "address": _address(mentions),
        }


def _fullest(mentions: list[Row]) -> str:
    """The most trusted source's spelling, unless that is initials or another script and another's is not."""
    printed = [mention["name"] for mention in mentions] + [
        one["profile_name"] for one in mentions if one["profile_name"]
    ]
    return max(printed, key=lambda name: (parse_name(name).is_spelt_out, max(name) < "\u0370"))


def _source_id(mention: Row) -> tuple[str, str, bool]:
    """DBLP vouches for a person where it numbers a name or keeps a record of its aliases."""
    source, source_id = mention["source"], mention["source_id"]
    return source, source_id, source == "dblp" and bool(mention["profile_name"] or _NUMBERED.search(source_id))


def _token(text: str) -> int:
    return crc32(text.encode())


def _topics(records: list[Row]) -> list[int]:
    phrases = [phrase for record in records for phrase in (record["title"], *(record["topics"] or ()))]
    words = [word for phrase in dict.fromkeys(phrases) for word in fold(phrase).split()]
    stems = dict.fromkeys(word[:6].rstrip("s") for word in words if len(word) > 1 and word not in STOP_WORDS)
    return [_token(stem) for stem in list(stems)[:TOPICS_KEPT]]


def _address(mentions: list[Row]) -> list[int]:
    strings = {one["printed"] or one["name"] for mention in mentions for one in mention["affiliations"] or ()}
    return sorted({token for string in strings if string for token in _address_tokens(string[:300])})


@lru_cache(maxsize=20_000)
def _address_tokens(string: str) -> list[int]:
    words = (USUAL.get(word, word) for word in fold(string).split())
    return [_token(word[:6]) for word in words if word not in STOP_WORDS]
