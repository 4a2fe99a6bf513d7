"""Crossref: its public data files and its API's answers. A work's id is its DOI."""

import re
from collections.abc import Sequence

import pyarrow as pa

from oag.etl.io.files import DumpFile
from oag.etl.normalize import bylines, values, vocabulary
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER, Entry, checked
from oag.etl.sources.common.json_values import Members, distinct, listed, members, objects
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed, Source
from oag.graph.flows.files import keep
from oag.graph.schema.tables import TEXT

RETRACTIONS = ("retraction", "withdrawal", "removal")
REINSTATEMENT = "reinstatement"
CORRECTIONS = (
    *RETRACTIONS,
    REINSTATEMENT,
    *("correction", "erratum", "corrigendum", "addendum", "clarification"),
    *("partial_retraction", "expression_of_concern"),
)
STANDING = pa.struct([("source_id", TEXT), ("day", TEXT), ("is_reinstated", pa.bool_())])
"""That a work was retracted or reinstated, and when."""
DATES = ("issued", "published", "published-print", "published-online", "posted", "approved")
_OWN_KEY = re.compile(r'"DOI"\s*:|"(?i:container-title|date-parts|is-referenced-by-count)"\s*:')
_HEADING = re.compile(r"^\s*<(?:jats:)?title>\s*(?:abstract|summary)\W*?</(?:jats:)?title>", re.IGNORECASE)


def paper(work: Members) -> Entry:
    work = members(work["message"]) if "message" in work else work  # The API's answer for one DOI.
    source_id, written_kind = _id(work.get("doi")), (plain(work.get("type")) or "").lower()
    if source_id and not source_id.startswith("10."):
        raise BadRecord("bad_id")
    version = vocabulary.moment(members(work.get("indexed") or work.get("deposited")).get("date-time"))
    if source_id and vocabulary.DELETED_DOIS in map(str.lower, _texts(work, "container-title")):
        return {"outcome": "deleted", "source_id": source_id, "version": version}
    if written_kind in vocabulary.NOT_A_PAPER:
        return {"outcome": "not_a_paper"}
    corrected, notices = (_corrections(work.get(key), source_id) for key in ("update-to", "updated-by"))
    standings = _standings(work, source_id)
    own = [(one["day"], one["is_reinstated"]) for one in standings if one["source_id"] == source_id]
    is_other = written_kind == "posted-content" and plain(work.get("subtype")) not in (None, "preprint")
    kind = "other" if is_other else vocabulary.kind(written_kind)
    first_page, last_page = values.pages(work.get("page"))
    published = objects(members(work.get("relation")).get("is-preprint-of"))
    return checked(
        {
            "source_id": source_id,
            "version": version,
            "title": _title(work),
            "abstract": text(_HEADING.sub("", plain(work.get("abstract")) or "")),
            **_dated(work),
            "language": vocabulary.language(work.get("language")),
            "doi": values.doi(source_id),
            "kind": "erratum" if corrected else kind,
            "retracted": not max(own)[1] if own else None,
            "standings": standings,
            "erratum_for": corrected,
            "erratum_in": notices,
            "published_doi": next((doi for one in published if (doi := values.doi(one.get("id")))), None),
            "venue": _venue(work, kind),
            "publisher": text(work.get("publisher")),
            "volume": text(work.get("volume")),
            "issue": text(work.get("issue")),
            "first_page": first_page,
            "last_page": last_page,
            "n_citations": values.integer(work.get("is-referenced-by-count")),
            "authors": bylines.numbered(map(_author, objects(work.get("author")))),
            "fields": [{"name": name} for name in distinct(map(text, listed(work.get("subject"))))],
            "references": distinct(_id(one.get("doi")) for one in objects(work.get("reference"))),
        }
    )


def _id(doi: object) -> str | None:
    written = plain(doi)
    return written and (values.doi(written) or written.lower())


def _type(update: Members) -> str:
    return re.sub("[ -]", "_", (plain(update.get("type")) or "").lower())


def _corrections(updates: object, source_id: str | None) -> list[str]:
    """The DOIs at the other end. Some publishers let a work update itself."""
    dois = distinct(_id(one.get("doi")) for one in objects(updates) if _type(one) in CORRECTIONS)
    return [doi for doi in dois if doi != source_id]


def _standings(work: Members, source_id: str | None) -> list[Entry]:
    """As `STANDING`, of the work and of those that it updates. Without a date, a reinstatement is the later."""
    found = []
    for key in ("update-to", "updated-by"):
        for update in objects(work.get(key)):
            is_reinstated = _type(update) == REINSTATEMENT
            if is_reinstated or _type(update) in RETRACTIONS:
                dated = _dated(update, ("updated",)) or (_dated(work) if key == "update-to" else {})
                day = str(dated.get("date") or dated.get("year") or (9999 if is_reinstated else 0))
                target = _id(update.get("doi")) if key == "update-to" else source_id
                found.append({"source_id": target, "day": day, "is_reinstated": is_reinstated})
    return [one for one in found if one["source_id"]]


def _texts(work: Members, key: str) -> list[str]:
    return distinct(map(text, listed(work.get(key))))


def _title(work: Members) -> str | None:
    title, subtitle = (next(iter(_texts(work, key)), None) for key in ("title", "subtitle"))
    if title and subtitle and subtitle.lower() not in title.lower():
        return f"{title} {subtitle}" if title[-1] in ":?!." else f"{title}: {subtitle}"
    return title or next(iter(_texts(work, "original-title")), subtitle)


def _dated(work: Members, keys: Sequence[str] = DATES) -> Entry:
    for key in keys:
        parts = listed(members(work.get(key)).get("date-parts"))
        parts = parts[0] if parts and isinstance(parts[0], list) else parts
        if parts and (year := values.year(parts[0])):
            return {"year": year, "date": vocabulary.day(*parts[:3])}
    return {}


def _venue(work: Members, kind: str | None) -> Entry | None:
    names, issns = _texts(work, "container-title"), distinct(map(values.issn, listed(work.get("issn"))))
    if kind == "preprint":
        names = names or distinct(text(one.get("name")) for one in objects(work.get("institution")))
    if not names:
        return None
    abbreviations = _texts(work, "short-container-title")
    if kind in ("chapter", "conference") and len(names) > 1:  # The series, whose ISSN it is, and then the book.
        names, issns, abbreviations = names[-1:], [], []
    return {
        "name": names[0],
        "kind": vocabulary.VENUE_OF_KIND.get(kind or ""),
        "issn": next(iter(issns), None),
        "other_issns": issns[1:] or None,
        "aliases": [one for one in abbreviations if one != names[0]] or None,
    }


def _author(author: Members) -> Entry:
    affiliations = []
    for one in objects(author.get("affiliation")):
        ror = next((ror for known in objects(one.get("id")) if (ror := vocabulary.ror(known.get("id")))), None)
        if (printed := values.name(one.get("name"))) or ror:
            affiliations.append({"printed": printed, "source_id": ror, "ror": ror})
    return {
        "name": bylines.joined(*map(author.get, ("given", "family", "suffix"))) or values.name(author.get("name")),
        "orcid": values.orcid(author.get("orcid")),
        "affiliations": affiliations or None,
    }


FORMATS = json_pages.formats(paper)


def role_of(file: DumpFile) -> str | None:
    return json_pages.layout_of(file) if _OWN_KEY.search(file.head()) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    """Until 2025, only the notice said that a work was retracted. Of a work's notices, the latest counts."""
    entries = parser.entries(files, FORMATS, [*PAPER, ("standings", pa.list_(STANDING))])
    standings = entries.select("standings").sql("SELECT unnest(standings, max_depth := 2) FROM piece").by("source_id")
    latest = standings.sql(
        "SELECT source_id, NOT first(is_reinstated ORDER BY day DESC, is_reinstated DESC) AS is_retracted "
        "FROM piece GROUP BY source_id"
    )
    marked = entries.drop("standings").looked_up(keep(latest, parser.scratch / "notices"), "source_id", outer=True)
    return Parsed(marked.with_columns(retracted="is_retracted").drop("is_retracted"))


CROSSREF = Source("Crossref", "its works as JSON: lines, `items` files or API pages", role_of, read, FORMATS)
