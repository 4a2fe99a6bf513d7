"""Parse OpenAlex's works and concepts. Ids are stored without their URL, as in `W2741809807`.

In this module, `source` is OpenAlex's word for a venue, and a `location` is a place where a copy of a work is hosted.
*Concepts* and their successors, *topics*, are fields of study. `is_xpac` marks the works of OpenAlex's "expansion
pack", which it leaves out of its own results by default.
"""

import json
import re

from oag.etl.normalize import bylines, dates, identifiers, numeric, vocabulary
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.records import ORCID
from oag.etl.sources.common.entries import validate_paper
from oag.etl.sources.common.funding import funding_rows
from oag.etl.sources.common.json_values import JsonObject, as_bool, as_list, as_object, as_objects, distinct, lower_text
from oag.etl.sources.openalex.access import access_columns
from oag.graph.schema.tables import TOPIC_LEVELS

DELETED_WORK = "W4285719527"
PLACEHOLDER_IDS = (DELETED_WORK, "A9999999999", "A5317838346", "A4317838346", "I4389424196", "S4317411217")
"""Placeholder ids, for an unknown author and for all deleted works, authors, institutions and sources."""
MIN_PAPER_CITATIONS = 10
"""A work marked as paratext (a cover, an index) is still a paper if it has authors and this many citations.

OpenAlex infers paratext by rules, which sometimes mistake a real paper for it.
"""
UNREAD_COLUMNS = frozenset(
    "counts_by_year related_works mesh institutions primary_topic sustainable_development_goals "
    "corresponding_author_ids corresponding_institution_ids apc_list apc_paid".split()
)
"""The large members of a work that oag does not use, and so skips in Parquet files."""
MAX_MAG_ID = 4_000_000_000
"""Up to this value, the number in an OpenAlex id is a MAG id. OpenAlex's own numbers start at 4.2 billion."""
VENUE_KINDS = ("journal", "conference", "repository")
_ID = re.compile(r"(?:https?://(?:api\.)?openalex\.org/(?:[a-z]+/)?)?([A-Z]?)([0-9]{1,18})", re.IGNORECASE)
_LINK = re.compile(r"(?i)[a-z]+://|www\.")
_FUNDING_KEYS = {
    "funders": ("id", "display_name", ""),
    "awards": ("funder_id", "funder_display_name", "funder_award_id"),
    "grants": ("funder", "funder_display_name", "award_id"),
}
"""The lists of a work that name funders, each with the keys of the funder's id, its name and the award."""


def short_id(value: object, letter: str = "") -> str | None:
    """Return an OpenAlex id such as `W123` without its URL, or None if invalid. `letter` prefixes a bare number."""
    match = _ID.fullmatch(clean_scalar(value) or "")
    return (match[1].upper() or letter) + match[2] if match else None


def parse_work(work: JsonObject, include_xpac: bool = False) -> Entry:
    """Convert an OpenAlex work to the columns of a record.

    A work that is not a paper, or is excluded, keeps only its outcome, id and version, so older versions are dropped.
    """
    ids, biblio = as_object(work.get("ids")), as_object(work.get("biblio"))
    raw_id = clean_scalar(work.get("id")) or clean_scalar(ids.get("openalex"))
    source_id = short_id(raw_id, "W")
    if raw_id and not source_id:
        raise BadRecord("bad_id")
    if source_id and not source_id.startswith("W"):
        return {"outcome": "not_a_paper"}
    location, version = as_object(work.get("primary_location")), dates.parse_timestamp(work.get("updated_date"))
    source = as_object(location.get("source")) or as_object(work.get("host_venue"))  # `host_venue` until 2023.
    source = {} if short_id(source.get("id"), "S") in PLACEHOLDER_IDS else source
    if source_id == DELETED_WORK or _is_not_a_paper(work, source):
        return {"outcome": "not_a_paper", "source_id": source_id, "version": version}
    if as_bool(work.get("is_xpac")) and not include_xpac:
        return {"outcome": "excluded", "source_id": source_id, "version": version}
    doi = identifiers.parse_doi(work.get("doi")) or identifiers.parse_doi(ids.get("doi"))
    pmid = identifiers.parse_pmid(ids.get("pmid"))
    links = [doi, clean_scalar(location.get("landing_page_url")), clean_scalar(source.get("url"))]
    arxiv_id = identifiers.find_arxiv_id(links)
    mag_id, date = numeric.parse_integer(ids.get("mag")), dates.parse_date(work.get("publication_date"))
    kind, concepts = _kind(work, location, source), as_objects(work.get("concepts"))
    kind = "preprint" if arxiv_id and kind == "article" and not _is_journal_or_conference(source) else kind
    topics = as_objects(work.get("topics"))
    references = (short_id(cited, "W") for cited in as_list(work.get("referenced_works")))
    title = clean_text(work.get("title")) or clean_text(work.get("display_name"))
    if title is None and kind == "other":  # Grants, issues and figures have DOIs too.
        return {"outcome": "not_a_paper"}
    keywords = (as_object(tag) if isinstance(tag, dict) else {"keyword": tag} for tag in as_list(work.get("keywords")))
    venue = _venue(source) or _raw_venue(location, kind)
    authors = bylines.number_authors(map(_author, as_objects(work.get("authorships"))))
    # In a work that came from MAG, the venue and the authors kept their MAG ids as well.
    for entity in filter(None, (venue, *authors) if mag_id else ()):
        if entity["source_id"] and int(number := entity["source_id"][1:]) <= MAX_MAG_ID:
            entity["same_as"] = [f"mag:{number}", *(entity.get("same_as") or ())]
    paper = {
        "source_id": source_id,
        "version": version,
        "title": title,
        "abstract": _abstract(work.get("abstract_inverted_index")) or clean_text(work.get("abstract")),
        "keywords": distinct(clean_text(item.get("display_name") or item.get("keyword")) for item in keywords),
        "year": dates.parse_year(work.get("publication_year")) or (date and date.year),
        "date": date,
        "language": vocabulary.parse_language(work.get("language")),
        "doi": doi,
        "pmid": pmid,
        "arxiv_id": arxiv_id or _arxiv_id_of_copy(work),
        "kind": kind,
        "retracted": as_bool(work.get("is_retracted")),
        "venue": venue,
        "publisher": clean_text(source.get("host_organization_name")) or clean_text(source.get("publisher")),
        **{name: clean_text(biblio.get(name)) for name in ("volume", "issue", "first_page", "last_page")},
        "n_citations": numeric.parse_integer(work.get("cited_by_count")),
        "same_as": [f"{name}:{other_id}" for name, other_id in (("mag", mag_id), ("pubmed", pmid)) if other_id],
        "authors": authors,
        "fields": [*_fields(concepts, "C"), *_fields(topics[:1], "T", is_primary=True), *_fields(topics[1:], "T")],
        "concepts": [node for node in (*map(_concept_node, concepts), *_topic_hierarchy(topics)) if node["source_id"]],
        "references": distinct(cited for cited in references if cited != DELETED_WORK),
        "funding": _funding(work),
        **access_columns(work),
    }
    return validate_paper(paper)


def _is_not_a_paper(work: JsonObject, source: JsonObject) -> bool:
    """Return whether a work has a withdrawn DOI, is paratext, or has a type such as `grant` or `peer-review`."""
    if lower_text(source.get("display_name")) == vocabulary.DELETED_DOIS_JOURNAL:
        return True
    kind = lower_text(work.get("type"))
    if kind != "paratext" and not as_bool(work.get("is_paratext")):
        return kind in vocabulary.NON_PAPER_TYPES
    return not work.get("authorships") or (numeric.parse_integer(work.get("cited_by_count")) or 0) < MIN_PAPER_CITATIONS


def _arxiv_id_of_copy(work: JsonObject) -> str | None:
    """Return the arXiv id among the work's locations. If there are several, OpenAlex merged papers, so return None."""
    links = (
        str(location.get(key)).lower().replace("oai:arxiv.org:", "arxiv.org/abs/")
        for location in as_objects(work.get("locations"))
        for key in ("id", "landing_page_url", "pdf_url")
    )
    ids = distinct(identifiers.find_arxiv_id([link]) for link in links if "arxiv" in link)
    return ids[0] if len(ids) == 1 else None


def _topic_hierarchy(topics: list[JsonObject]) -> list[Entry]:
    """Return each topic with its subfield, field and domain. Those get ids such as `fields/17`, not bare numbers."""
    nodes: list[Entry] = []
    for topic in topics:
        parents = None
        for level, kind in enumerate(TOPIC_LEVELS):
            node = topic if kind == "topic" else as_object(topic.get(kind))
            number = (clean_scalar(node.get("id")) or "").rpartition("/")[2]
            if source_id := short_id(number, "T") if kind == "topic" else number and f"{kind}s/{number}":
                place = {"level": level, "topic_level": kind, "parents": parents}
                nodes.append({"source_id": source_id, "name": clean_text(node.get("display_name")), **place})
                parents = [source_id]
    return nodes


def parse_concept(record: JsonObject) -> Entry:
    """Parse an OpenAlex concept (a field of study) and its ancestors into nodes of the hierarchy of fields.

    Its parents are its ancestors one level up. They are null since 2026.
    """
    concept = _concept_node(record)
    if concept["source_id"] is None:
        raise BadRecord("missing_id")
    ancestors = [other for other in map(_concept_node, as_objects(record.get("ancestors"))) if other["source_id"]]
    if record.get("ancestors") is not None:
        parent_level = (concept["level"] or 0) - 1
        concept["parents"] = [other["source_id"] for other in ancestors if other["level"] == parent_level]
    version = dates.parse_timestamp(record.get("updated_date"))
    return {"outcome": "not_a_paper", "concepts": [concept, *ancestors], "version": version}


def _concept_node(record: JsonObject) -> Entry:
    """Return a concept as a node of the hierarchy of fields, without its parents."""
    level = numeric.parse_integer(record.get("level"))
    return {
        "source_id": short_id(record.get("id"), "C"),
        "name": clean_text(record.get("display_name")),
        "level": level if level in range(100) else None,
    }


def _abstract(index: object) -> str | None:
    """Rebuild an abstract from its inverted index: a map from words to positions, or MAG's wrapper around such a map.

    `InvertedIndex` is the wrapper's key, but may also be a word of the abstract. In Parquet the index is JSON text that
    may have been truncated. OpenAlex's JSON has null in that case, so this returns None too.
    """
    if isinstance(index, str) and index.startswith("{"):
        try:
            index = json.loads(index, strict=False)
        except (ValueError, RecursionError):
            return None
    if not index or (isinstance(index, str) and clean_scalar(index) is None):
        return None
    is_wrapped = isinstance(index, dict) and isinstance(index.get("InvertedIndex"), dict)
    return numeric.parse_inverted_index(index if is_wrapped else {"InvertedIndex": index})


def _is_journal_or_conference(source: JsonObject) -> bool:
    """Return whether an OpenAlex source is a journal or a conference, as opposed to a repository or other host."""
    return clean_scalar(source.get("type")) in ("journal", "conference")


def _kind(work: JsonObject, location: JsonObject, source: JsonObject) -> str | None:
    """Return the kind of paper. Since July 2023 a conference paper has the type `article`, so other keys are used."""
    kind = vocabulary.parse_paper_kind(work.get("type"))
    other_types = set(map(clean_scalar, (work.get("type_crossref"), location.get("raw_type"), source.get("type"))))
    return "conference" if kind == "article" and {"proceedings-article", "conference"} & other_types else kind


def venue_kind(source: JsonObject) -> str | None:
    """Return the kind of venue for what OpenAlex calls a source."""
    kind = clean_scalar(source.get("type"))
    if kind is None or kind == "publisher":
        return None
    return kind if kind in VENUE_KINDS else "other"


def _venue(source: JsonObject) -> Entry | None:
    """Convert an OpenAlex source to a record's venue, with its id, name, kind and ISSNs. None if it has no name."""
    name = clean_text(source.get("display_name"))
    if name is None:
        return None
    issns = distinct(map(identifiers.parse_issn, [source.get("issn_l"), *as_list(source.get("issn"))]))
    return {
        "source_id": short_id(source.get("id"), "S"),
        "name": name,
        "kind": venue_kind(source),
        "issn": next(iter(issns), None),
        "other_issns": issns[1:] or None,
    }


def _raw_venue(location: JsonObject, kind: str | None) -> Entry | None:
    """Return the venue by its raw name, for a work without a known source. Repositories often give a link instead."""
    name = clean_name(location.get("raw_source_name"))
    if name is None or _LINK.match(name):
        return None
    # An article may also be a conference paper, and a preprint may name the journal that it was sent to.
    is_certain = kind in ("conference", "chapter") or clean_scalar(location.get("raw_type")) == "journal-article"
    kind_of_venue = vocabulary.VENUE_KIND_BY_PAPER_KIND.get(kind or "") if is_certain else None
    return {"source_id": None, "name": name, "kind": kind_of_venue}


def _author(authorship: JsonObject) -> Entry:
    """Convert an authorship to an author mention.

    Only `raw_orcid` comes from the paper. OpenAlex copies the profile's ORCID to every work that it assigns to the
    profile, so that one is weaker evidence and goes into `same_as`.
    """
    author = as_object(authorship.get("author"))
    source_id, profile_name = short_id(author.get("id"), "A"), clean_name(author.get("display_name"))
    is_known = source_id not in PLACEHOLDER_IDS
    orcid = identifiers.parse_orcid(authorship.get("raw_orcid"))
    profile_orcid = identifiers.parse_orcid(author.get("orcid"))
    return {
        "name": clean_name(authorship.get("raw_author_name")) or profile_name,
        "source_id": source_id if is_known else None,
        "profile_name": profile_name if is_known and source_id else None,
        "orcid": orcid,
        "same_as": [f"{ORCID}:{profile_orcid}"] if is_known and profile_orcid and not orcid else None,
        "affiliations": _affiliations(authorship) or None,
        "is_corresponding": as_bool(authorship.get("is_corresponding")),
    }


def _affiliations(authorship: JsonObject) -> list[Entry]:
    """Pair each raw affiliation string with the institutions that OpenAlex resolved it to.

    Strings without an institution, and institutions without a string, are returned too.
    """
    institutions: dict[str | None, Entry] = {}
    for item in as_objects(authorship.get("institutions")):
        name, source_id = clean_name(item.get("display_name")), short_id(item.get("id"), "I")
        if name and source_id not in PLACEHOLDER_IDS:
            country, ror = vocabulary.parse_country(item.get("country_code")), identifiers.parse_ror(item.get("ror"))
            institution = {"source_id": source_id, "name": name, "ror": ror, "country": country}
            institutions[source_id or name] = institution if source_id else {"printed": name}
    resolved: dict[str | None, list[str | None]] = {}  # The keys of `institutions` for each raw string.
    for item in as_objects(authorship.get("affiliations")):
        string = clean_name(item.get("raw_affiliation_string"))
        resolved[string] = [short_id(key, "I") for key in as_list(item.get("institution_ids"))]
    raw = as_list(authorship.get("raw_affiliation_strings")) or as_list(authorship.get("raw_affiliation_string"))
    strings = distinct([*map(clean_name, raw), *resolved])
    if not resolved and 1 in (len(strings), len(institutions)):  # Pairs were not given until 2024.
        resolved = {string: list(institutions) for string in strings}
    matches = {string: [key for key in resolved.get(string, ()) if key in institutions] for string in strings}
    pairs = [(string, key) for string in strings for key in matches[string] or [None]]
    unpaired = [item for key, item in institutions.items() if all(key != paired for _, paired in pairs)]
    return [institutions.get(key, {}) | {"printed": string} for string, key in pairs] + unpaired


def _fields(items: list[JsonObject], letter: str, is_primary: bool | None = None) -> list[Entry]:
    """Return concepts or topics as fields of study. A score of 0 marks a mere ancestor of another, which is dropped."""
    return [
        {"source_id": short_id(item.get("id"), letter), "name": name, "score": score, "is_primary": is_primary}
        for item in items
        if (name := clean_text(item.get("display_name"))) and (score := numeric.parse_score(item.get("score"))) != 0
    ]


def _funding(work: JsonObject) -> list[Entry]:
    """Return a work's funders with their awards. Until 2025, both were in one list, `grants`."""
    funders: dict[str | None, Entry] = {}
    awards: dict[str | None, list[object]] = {}
    for key, (id_key, name_key, award_key) in _FUNDING_KEYS.items():
        for item in as_objects(work.get(key)):
            source_id, name = short_id(item.get(id_key), "F"), clean_name(item.get(name_key))
            ror = identifiers.parse_ror(item.get("ror"))
            funders.setdefault(source_id or name, {"source_id": source_id, "name": name, "ror": ror})
            awards.setdefault(source_id or name, []).append(item.get(award_key))
    return [row for key, funder in funders.items() for row in funding_rows(funder, awards[key])]
