"""OpenAlex's works and concepts. Ids are kept without their URL: `W2741809807`."""

import json
import re

from oag.etl.normalize import bylines, values, vocabulary
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.records import ORCID
from oag.etl.sources.common.entries import Entry, checked
from oag.etl.sources.common.json_values import Members, distinct, listed, members, objects

DELETED_WORK = "W4285719527"
SENTINELS = (DELETED_WORK, "A9999999999", "A5317838346", "A4317838346", "I4389424196", "S4317411217")
"""The ids that stand for an unknown author, and for all deleted works, authors, institutions and sources."""
CITED_AS_A_PAPER = 10
"""OpenAlex infers paratext by rules. A work with authors and this many citations is a paper that they mistook."""
TOPIC_LEVELS = ("domain", "field", "subfield")
"""What stands above a topic, the broadest first."""
UNREAD = frozenset(
    "best_oa_location counts_by_year related_works mesh awards funders institutions primary_topic open_access "
    "sustainable_development_goals corresponding_author_ids corresponding_institution_ids apc_list apc_paid".split()
)
"""The larger members of a work that are not read."""
LAST_FROM_MAG = 4_000_000_000
"""Up to here, the number in an id is MAG's id. OpenAlex's own begin at 4.2 billion."""
VENUE_KINDS = {"journal": "journal", "conference": "conference", "repository": "repository"}
_ID = re.compile(r"(?:https?://(?:api\.)?openalex\.org/(?:[a-z]+/)?)?([A-Z]?)([0-9]{1,18})", re.IGNORECASE)
_LINK = re.compile(r"(?i)[a-z]+://|www\.")


def short_id(value: object, letter: str = "") -> str | None:
    """`letter` is the kind of entity that a bare number stands for."""
    match = _ID.fullmatch(plain(value) or "")
    return (match[1].upper() or letter) + match[2] if match else None


def paper(work: Members, include_xpac: bool = False) -> Entry:
    ids, biblio = members(work.get("ids")), members(work.get("biblio"))
    written_id = plain(work.get("id")) or plain(ids.get("openalex"))
    source_id = short_id(written_id, "W")
    if written_id and not source_id:
        raise BadRecord("bad_id")
    if source_id and not source_id.startswith("W"):
        return {"outcome": "not_a_paper"}
    location, version = members(work.get("primary_location")), vocabulary.moment(work.get("updated_date"))
    source = members(location.get("source")) or members(work.get("host_venue"))  # The second until 2023.
    source = {} if short_id(source.get("id"), "S") in SENTINELS else source
    if source_id == DELETED_WORK or _is_no_paper(work, source):
        return {"outcome": "not_a_paper", "source_id": source_id, "version": version}
    if _flag(work.get("is_xpac")) and not include_xpac:
        return {"outcome": "excluded", "source_id": source_id, "version": version}
    doi, pmid = values.doi(work.get("doi")) or values.doi(ids.get("doi")), vocabulary.pmid(ids.get("pmid"))
    arxiv_id = values.arxiv_id([doi, plain(location.get("landing_page_url")), plain(source.get("url"))])
    mag, date = values.integer(ids.get("mag")), values.date(work.get("publication_date"))
    kind, concepts = _kind(work, location, source), objects(work.get("concepts"))
    kind = "preprint" if arxiv_id and kind == "article" and not _is_published(source) else kind
    topics, references = (
        objects(work.get("topics")),
        (short_id(one, "W") for one in listed(work.get("referenced_works"))),
    )
    title = text(work.get("title")) or text(work.get("display_name"))
    if title is None and kind == "other":  # Grants, issues and figures have DOIs too.
        return {"outcome": "not_a_paper"}
    keywords = (members(one) if isinstance(one, dict) else {"keyword": one} for one in listed(work.get("keywords")))
    venue = _venue(source) or _printed_venue(location, kind)
    authors = bylines.numbered(map(_author, objects(work.get("authorships"))))
    for one in filter(None, (venue, *authors) if mag else ()):
        if one["source_id"] and int(number := one["source_id"][1:]) <= LAST_FROM_MAG:
            one["same_as"] = [f"mag:{number}", *(one.get("same_as") or ())]
    return checked(
        {
            "source_id": source_id,
            "version": version,
            "title": title,
            "abstract": _abstract(work.get("abstract_inverted_index")) or text(work.get("abstract")),
            "keywords": distinct(text(one.get("display_name") or one.get("keyword")) for one in keywords),
            "year": values.year(work.get("publication_year")) or (date and date.year),
            "date": date,
            "language": vocabulary.language(work.get("language")),
            "doi": doi,
            "pmid": pmid,
            "arxiv_id": arxiv_id or _arxiv_copy(work),
            "kind": kind,
            "retracted": _flag(work.get("is_retracted")),
            "venue": venue,
            "publisher": text(source.get("host_organization_name")) or text(source.get("publisher")),
            **{name: text(biblio.get(name)) for name in ("volume", "issue", "first_page", "last_page")},
            "n_citations": values.integer(work.get("cited_by_count")),
            "same_as": [f"{name}:{its_id}" for name, its_id in (("mag", mag), ("pubmed", pmid)) if its_id],
            "authors": authors,
            "fields": [*_fields(concepts, "C"), *_fields(topics, "T")],
            "concepts": [one for one in (*map(_concept, concepts), *_topic_hierarchy(topics)) if one["source_id"]],
            "references": distinct(one for one in references if one != DELETED_WORK),
        }
    )


def _flag(value: object) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())


def _is_no_paper(work: Members, source: Members) -> bool:
    if (plain(source.get("display_name")) or "").lower() == vocabulary.DELETED_DOIS:
        return True
    kind = (plain(work.get("type")) or "").lower()
    if kind == "paratext" or _flag(work.get("is_paratext")):
        return not work.get("authorships") or (values.integer(work.get("cited_by_count")) or 0) < CITED_AS_A_PAPER
    return kind in vocabulary.NOT_A_PAPER


def _arxiv_copy(work: Members) -> str | None:
    """The arXiv id among its locations. Several are of works that OpenAlex merged, and none is taken."""
    links = (
        str(one.get(key)).lower().replace("oai:arxiv.org:", "arxiv.org/abs/")
        for one in objects(work.get("locations"))
        for key in ("id", "landing_page_url", "pdf_url")
    )
    found = distinct(values.arxiv_id([link]) for link in links if "arxiv" in link)
    return found[0] if len(found) == 1 else None


def _topic_hierarchy(topics: list[Members]) -> list[Entry]:
    """Each topic with its subfield, field and domain. Their ids are plain numbers, so they are kept as `fields/17`."""
    found: list[Entry] = []
    for topic in topics:
        parents = None
        for level, name in enumerate((*TOPIC_LEVELS, None)):
            one = members(topic.get(name)) if name else topic
            number = (plain(one.get("id")) or "").rpartition("/")[2]
            if source_id := (number and f"{name}s/{number}") if name else short_id(number, "T"):
                found.append(
                    {"source_id": source_id, "name": text(one.get("display_name")), "level": level, "parents": parents}
                )
                parents = [source_id]
    return found


def concept(record: Members) -> Entry:
    """Its ancestors one level up are its parents. Since 2026 they are null."""
    own = _concept(record)
    if own["source_id"] is None:
        raise BadRecord("missing_id")
    ancestors = [one for one in map(_concept, objects(record.get("ancestors"))) if one["source_id"]]
    if record.get("ancestors") is not None:
        own["parents"] = [one["source_id"] for one in ancestors if one["level"] == (own["level"] or 0) - 1]
    return {
        "outcome": "not_a_paper",
        "concepts": [own, *ancestors],
        "version": vocabulary.moment(record.get("updated_date")),
    }


def _concept(record: Members) -> Entry:
    level = values.integer(record.get("level"))
    return {
        "source_id": short_id(record.get("id"), "C"),
        "name": text(record.get("display_name")),
        "level": level if level in range(100) else None,
    }


def _abstract(index: object) -> str | None:
    """The index is a bare map, or MAG's wrapping of one. `InvertedIndex` may also be a word.

    In Parquet it is JSON text, which may have been cut at a length. OpenAlex's JSON then has null.
    """
    if isinstance(index, str) and index.startswith("{"):
        try:
            index = json.loads(index, strict=False)
        except (ValueError, RecursionError):
            return None
    if not index or (isinstance(index, str) and plain(index) is None):
        return None
    is_wrapped = isinstance(index, dict) and isinstance(index.get("InvertedIndex"), dict)
    return values.abstract_from(index if is_wrapped else {"InvertedIndex": index})


def _is_published(source: Members) -> bool:
    return plain(source.get("type")) in ("journal", "conference")


def _kind(work: Members, location: Members, source: Members) -> str | None:
    """Since July 2023, a conference paper's type is `article`."""
    kind = vocabulary.kind(work.get("type"))
    registered = (plain(work.get("type_crossref")), plain(location.get("raw_type")), plain(source.get("type")))
    return "conference" if kind == "article" and {"proceedings-article", "conference"} & set(registered) else kind


def venue_kind(source: Members) -> str | None:
    kind = plain(source.get("type"))
    return None if kind is None or kind == "publisher" else VENUE_KINDS.get(kind, "other")


def _venue(source: Members) -> Entry | None:
    name = text(source.get("display_name"))
    if name is None:
        return None
    issns = distinct(map(values.issn, [source.get("issn_l"), *listed(source.get("issn"))]))
    return {
        "source_id": short_id(source.get("id"), "S"),
        "name": name,
        "kind": venue_kind(source),
        "issn": next(iter(issns), None),
        "other_issns": issns[1:] or None,
    }


def _printed_venue(location: Members, kind: str | None) -> Entry | None:
    """Of a work whose source OpenAlex does not know. Repositories often give a link in place of a name."""
    name = values.name(location.get("raw_source_name"))
    if name is None or _LINK.match(name):
        return None
    # An article may also be a conference paper, and a preprint may name the journal that it was sent to.
    is_known = kind in ("conference", "chapter") or plain(location.get("raw_type")) == "journal-article"
    return {"source_id": None, "name": name, "kind": vocabulary.VENUE_OF_KIND.get(kind or "") if is_known else None}


def _author(authorship: Members) -> Entry:
    """`raw_orcid` is the paper's own. The profile's ORCID is copied to every work that OpenAlex files under it."""
    author = members(authorship.get("author"))
    source_id, profile_name = short_id(author.get("id"), "A"), values.name(author.get("display_name"))
    is_known = source_id not in SENTINELS
    orcid, inferred = values.orcid(authorship.get("raw_orcid")), values.orcid(author.get("orcid"))
    return {
        "name": values.name(authorship.get("raw_author_name")) or profile_name,
        "source_id": source_id if is_known else None,
        "profile_name": profile_name if is_known and source_id else None,
        "orcid": orcid,
        "same_as": [f"{ORCID}:{inferred}"] if is_known and inferred and not orcid else None,
        "affiliations": _affiliations(authorship) or None,
    }


def _affiliations(authorship: Members) -> list[Entry]:
    """Each printed string with each institution that it was resolved to, and those of either that are left over."""
    known: dict[str | None, Entry] = {}
    for one in objects(authorship.get("institutions")):
        name, source_id = values.name(one.get("display_name")), short_id(one.get("id"), "I")
        if name and source_id not in SENTINELS:
            details = {"country": vocabulary.country(one.get("country_code"))}
            institution = {"source_id": source_id, "name": name, "ror": vocabulary.ror(one.get("ror")), **details}
            known[source_id or name] = institution if source_id else {"printed": name}
    resolved = {
        values.name(one.get("raw_affiliation_string")): [short_id(to, "I") for to in listed(one.get("institution_ids"))]
        for one in objects(authorship.get("affiliations"))
    }
    written = listed(authorship.get("raw_affiliation_strings")) or listed(authorship.get("raw_affiliation_string"))
    strings = distinct([*map(values.name, written), *resolved])
    if not resolved and 1 in (len(strings), len(known)):  # Until 2024, which is which was not said.
        resolved = {string: list(known) for string in strings}
    pairs = [
        (string, to) for string in strings for to in [to for to in resolved.get(string, ()) if to in known] or [None]
    ]
    unprinted = [one for key, one in known.items() if all(key != to for _, to in pairs)]
    return [known.get(to, {}) | {"printed": string} for string, to in pairs] + unprinted


def _fields(listed_fields: list[Members], letter: str) -> list[Entry]:
    """A concept with a score of 0 is listed only as the ancestor of another."""
    return [
        {"source_id": short_id(one.get("id"), letter), "name": name, "score": score}
        for one in listed_fields
        if (name := text(one.get("display_name"))) and (score := values.score(one.get("score"))) != 0
    ]
