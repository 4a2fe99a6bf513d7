"""Build the items that the venue linker compares, with their blocking keys and marks.

An item is one name under one id of one source, or under one ISSN where the source has no id. A *guest* is a workshop
that DBLP files under the id of a larger conference.
"""

import re

import pyarrow as pa

from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.linker import ITEM_FIELDS
from oag.etl.link.rows import Row
from oag.etl.link.spelling import join_words, outline_of
from oag.etl.link.venues.editions import MAIN_VOLUME
from oag.etl.link.venues.known_names import parse_host
from oag.etl.link.venues.linker import alias_words
from oag.etl.link.venues.parsing import VenueName, parse_venue
from oag.etl.link.venues.prefixes import possible_titles
from oag.etl.link.venues.tracks import WORKSHOP
from oag.etl.link.venues.words import Words, content_words, core_words, drop_ambiguous, initialisms
from oag.etl.normalize.folding import fold
from oag.etl.registries import TEXTS
from oag.graph.schema.tables import LONG, TEXT

CURATED_SOURCES = ("dblp",)
"""Sources in which two venue ids always mean two venues."""
ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        *((name, TEXT) for name in ("source", "source_id", "name", "kind", "issn", "listed_name")),  # As in `outputs`.
        ("series", TEXT),  # The source's id. A workshop or track that is filed under that id adds its own name.
        # `is_curated` says that the source is one of `CURATED_SOURCES`.
        *((name, pa.bool_()) for name in ("is_meeting", "is_curated", "is_guest")),
        *(("uses", LONG), ("peers", pa.list_(LONG)), ("issns", TEXTS), ("aliases", TEXTS)),
    ]
)


def build_item(row: Row) -> Row:
    """Add the linker's columns, such as the kind, blocking keys and marks, to one venue name of one source.

    The row's `peers` are the items of other sources that have most of its papers, and `peer_of` is the reverse.
    `is_minor` says that a larger meeting has the same source id in the same years.
    """
    source, source_id, raw, peers = row["source"], row["source_id"], row["name"], row["peers"] or []
    name, is_curated = parse_venue(raw), source in CURATED_SOURCES
    kind = venue_kind(row["kind"], name)
    short_id = (source_id or "").rpartition("/")[2]  # `acl` for DBLP's `conf/acl`.
    is_guest = bool(row.get("is_minor")) and core_words(name.words) != (short_id,) and not MAIN_VOLUME.search(raw)
    owns_id = bool(source_id) and not is_guest
    # A conference's id covers its workshops too, but a correction that names the id means the conference.
    id_members = [f"{source}:{source_id}"] if owns_id and not (name.track.kind and is_curated) else []
    item = row | {
        "id": row["item"],
        "members": [*id_members, f"text:{fold(raw)}"],
        "label": raw,
        "order": f"{name} {raw}",
        "kind": kind,
        "series": _series(source_id, short_id, name, raw, is_guest) if is_curated and source_id else source_id,
        "is_meeting": name.is_meeting or kind == "conference",
        "is_curated": is_curated,
        "is_guest": is_guest,
        "peers": peers,
        "issns": row.get("issns") or [],
    }
    # `BioNLP` and `BioNLP@ACL` are one workshop, although only the second says so. Such items get no track mark.
    is_hosted = is_curated and "@" in raw and _words_without_host(raw) == (short_id,)
    is_unmarked = is_hosted or (is_guest and not name.track.kind)
    marks = [("one is a workshop or side track of the other", name.track.kind or "")] * (not is_unmarked)
    marks += [("they are different kinds of venue", str(kind))] * (kind not in (None, "other"))
    marks += [(f"{source} lists both", source_id)] * (owns_id and is_curated)
    marks += _identity_marks(item, name)
    return item | {"marks": marks, "keys": _blocking_keys(item, name)}


def venue_kind(stated: str | None, name: VenueName) -> str | None:
    """Return the kind of venue: `repository` if the name says so, else the stated kind, else a guess from the name."""
    if name.is_repository:
        return "repository"
    is_journal = "journal" in name.words or "transactions" in name.words
    return stated or ("journal" if is_journal else "conference" if name.is_meeting else None)


def _words_without_host(raw: str) -> Words:
    """Return the content words of `Maps@WWW` or `Maps (WWW Workshop)` without the host."""
    return content_words(re.split(r"@|\(\S+ Workshop\)$", raw)[0])


def _series(source_id: str, short_id: str, name: VenueName, raw: str, is_guest: bool) -> str:
    """Return the key of a venue's series: its DBLP id, plus the track or workshop if it uses its host's id."""
    is_track = name.track.is_generic or name.track.kind not in (None, WORKSHOP)
    if is_track and short_id in name.words:
        return f"{source_id} {name.track.kind}"
    if is_guest or (name.track.kind and _words_without_host(raw) != (short_id,)):
        return f"{source_id} {join_words([word for word in _words_without_host(raw) if word != short_id])}"
    return source_id


def _identity_marks(item: Row, name: VenueName) -> list[tuple[str, str]]:
    """Return the (label, value) pairs that keep apart journals with unrelated ISSNs or different towns in their names.

    Two items conflict if they have a label but none of its values in common. The item's source id and its peers are
    added as values, so that a shared id or shared papers lift the conflict.
    """
    if item["is_meeting"]:
        return []
    connections = [f"item {item_id}" for item_id in (item["id"], *item["peers"])]
    connections += [f"{item['source']}:{item['series']}"] if item["series"] else []
    issns = sorted({*item["issns"], *(item.get("related_issns") or ())}) if item["issns"] else []
    marks = [("they have unrelated ISSNs", value) for value in issns + connections] if issns else []
    if name.place:
        town = name.place.split()  # Abbreviations have `Lond` for London, and `N Y` for New York.
        spellings = ("".join(word[0] for word in town), town[0][:4]) if len(town) > 1 else (town[0][:4],)
        marks += [("they are published in different places", value) for value in (*spellings, *issns, *connections)]
    return marks


def _blocking_keys(item: Row, name: VenueName) -> list[int]:
    """Return a venue's blocking keys: hashes of its ISSNs, source id and forms of its name.

    It also shares one key with each peer, a venue that has mostly the same papers or is stated to be the same.
    """
    keys = [*item["issns"], item["series"] and f"{item['source']}:{item['series']}"]
    if name.track.host and name.track.is_generic:
        keys += [f"{text} {name.track.kind}" for text in _name_keys(parse_host(name.track.host), [])]
    keys += _name_keys(name, alias_words(item.get("aliases")))
    partners = [*item["peers"], *(item.get("peer_of") or ())]
    pair_keys = {stable_hash(*sorted((item["id"], peer))) for peer in partners}
    return sorted({stable_hash(text) for text in keys if text} | pair_keys)


def _name_keys(name: VenueName, aliases: list[Words]) -> set[str]:
    """Return forms of the name that its abbreviations, acronyms and variants are likely to share."""
    keys = {name.acronym or "", outline_of(name.heading), outline_of(sorted(name.without_section))}
    keys.update(map(join_words, possible_titles(name)))
    for words in (name.words, *name.titles, *aliases):
        keys |= {join_words(words), *initialisms(words)}
        keys |= {outline_of(core_words(words)), outline_of(drop_ambiguous(words))}
        # `Z Phys` and `Q Rev Surg` shorten a word to its first letter.
        keys.add("".join(word[0] for word in words[:-1]) + " " + join_words(words[-1:])[:3])
    return {text for text in keys if text.strip()}
