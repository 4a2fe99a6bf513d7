"""What the venue linker knows of each item, and the keys under which it meets others. Nothing here needs Spark."""

import re

import pyarrow as pa

from oag.etl.link.institutions.parsing.spelling import joined, outline
from oag.etl.link.linker import ITEM_FIELDS
from oag.etl.link.rows import Row
from oag.etl.link.venues.editions import MAIN_VOLUME
from oag.etl.link.venues.known_names import read_host
from oag.etl.link.venues.linker import alias_words
from oag.etl.link.venues.names import VenueName, read_venue
from oag.etl.link.venues.prefixes import possible_titles
from oag.etl.link.venues.tracks import WORKSHOP
from oag.etl.link.venues.words import Words, content_words, core, essential, initials
from oag.etl.normalize.folding import fold, key
from oag.graph.schema.tables import LONG, TEXT

CURATED = ("dblp",)
"""Sources in which two venue ids are always two venues."""
TEXTS = pa.list_(TEXT)
ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        *((name, TEXT) for name in ("source", "source_id", "name", "kind", "issn", "listed_name")),
        ("series", TEXT),  # The source's id. A workshop or track that is filed under it adds its own name.
        *((name, pa.bool_()) for name in ("is_meeting", "is_curated", "is_guest")),
        *(("uses", LONG), ("peers", pa.list_(LONG)), ("issns", TEXTS), ("aliases", TEXTS)),
    ]
)


def describe(row: Row) -> Row:
    """A row of `ITEM`. `peers` are the items that hold most of its papers, and `held` those whose papers it holds."""
    source, source_id, printed, peers = row["source"], row["source_id"], row["name"], row["peers"] or []
    name, is_curated = read_venue(printed), source in CURATED
    kind = venue_kind(row["kind"], name)
    stream = (source_id or "").rpartition("/")[2]
    is_guest = bool(row.get("is_beside")) and core(name.words) != (stream,) and not MAIN_VOLUME.search(printed)
    owns_id = bool(source_id) and not is_guest
    series = _series(source_id, stream, name, printed, is_guest) if is_curated and source_id else source_id
    item = row | {
        "id": row["item"],
        # A conference's id covers its workshops too, and a correction that names it means the conference.
        "members": [f"{source}:{source_id}"] * (owns_id and not (name.track.kind and is_curated))
        + [f"text:{fold(printed)}"],
        "label": printed,
        "order": f"{name} {printed}",
        "kind": kind,
        "series": series,
        "is_meeting": name.is_meeting or kind == "conference",
        "is_curated": is_curated,
        "is_guest": is_guest,
        "peers": peers,
        "issns": row.get("issns") or [],
    }
    # `BioNLP` and `BioNLP@ACL` are one workshop, though only the second says that it is a workshop.
    is_hosted = is_curated and "@" in printed and _own_words(printed) == (stream,)
    is_unmarked = is_hosted or (is_guest and not name.track.kind)
    marks = [("one is a workshop or side track of the other", name.track.kind or "")] * (not is_unmarked)
    marks += [("they are different kinds of venue", str(kind))] * (kind not in (None, "other"))
    marks += [(f"{source} lists both", source_id)] * (owns_id and is_curated)
    marks += _identity_marks(item, name)
    return item | {"marks": marks, "keys": _keys(item, name)}


def venue_kind(stated: str | None, name: VenueName) -> str | None:
    if name.is_repository:
        return "repository"
    is_journal = "journal" in name.words or "transactions" in name.words
    return stated or ("journal" if is_journal else "conference" if name.is_meeting else None)


def _own_words(printed: str) -> Words:
    """Without the conference that `Maps@WWW` or `Maps (WWW Workshop)` mentions."""
    return content_words(re.split(r"@|\(\S+ Workshop\)$", printed)[0])


def _series(source_id: str, stream: str, name: VenueName, printed: str, is_guest: bool) -> str:
    is_track = name.track.is_generic or name.track.kind not in (None, WORKSHOP)
    if is_track and stream in name.words:
        return f"{source_id} {name.track.kind}"
    if is_guest or (name.track.kind and _own_words(printed) != (stream,)):
        return f"{source_id} {joined([word for word in _own_words(printed) if word != stream])}"
    return source_id


def _identity_marks(item: Row, name: VenueName) -> list[tuple[str, str]]:
    """Journals with ISSNs, or with places, must have one in common. A shared id or shared papers serve as well."""
    if item["is_meeting"]:
        return []
    ties = [f"item {one}" for one in (item["id"], *item["peers"])]
    ties += [f"{item['source']}:{item['series']}"] * bool(item["series"])
    issns = sorted({*item["issns"], *(item.get("related_issns") or ())}) if item["issns"] else []
    marks = [("they have unrelated ISSNs", value) for value in issns + ties] * bool(issns)
    if name.place:
        town = name.place.split()  # Abbreviations have `Lond` for London, and `N Y` for New York.
        spellings = ("".join(word[0] for word in town), town[0][:4]) if len(town) > 1 else (town[0][:4],)
        marks += [("they are published in different places", one) for one in (*spellings, *issns, *ties)]
    return marks


def _keys(item: Row, name: VenueName) -> list[int]:
    keys = [*item["issns"], item["series"] and f"{item['source']}:{item['series']}"]
    host = read_host(name.track.host) if name.track.host and name.track.is_generic else None
    keys += [f"{one} {name.track.kind}" for one in _name_keys(host, [])] if host else []
    keys += _name_keys(name, alias_words(item.get("aliases")))
    partners = [*item["peers"], *(item.get("held") or ())]
    return sorted({key(one) for one in keys if one} | {key(*sorted((item["id"], peer))) for peer in partners})


def _name_keys(name: VenueName, aliases: list[Words]) -> set[str]:
    keys = {name.acronym or "", outline(name.heading), outline(sorted(name.unsectioned)) if name.unsectioned else ""}
    keys.update(map(joined, possible_titles(name)))
    for words in (name.words, *name.titles, *aliases):
        keys |= {joined(words), outline(core(words)), outline(essential(words)), *initials(words)}
        # `Z Phys` and `Q Rev Surg` cut a word to its first letter.
        keys.add("".join(word[0] for word in words[:-1]) + " " + joined(words[-1:])[:3])
    return {one for one in keys if one.strip()}
