"""Parse the records of `dblp.xml`: publications, and the person records of their authors."""

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from oag.etl.io.files import DumpFile
from oag.etl.io.xml_records import XmlLayout
from oag.etl.normalize import access, dates, identifiers, markup, numeric
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.entries import validate_paper
from oag.etl.sources.common.json_values import distinct, first_present
from oag.graph.schema.tables import HOMONYM_NUMBER

KINDS = {
    "article": "article", "inproceedings": "conference", "proceedings": "proceedings", "book": "book",
    "incollection": "chapter", "phdthesis": "thesis", "mastersthesis": "thesis", "data": "dataset",
}  # fmt: skip
"""The kind of paper for each of DBLP's record tags."""
XML = XmlLayout(records=(*KINDS, "www", "person"), root="dblp", wrappers=("r",))
_VENUE_KINDS = {"preprint": "repository", "report": "other"}
"""The kinds of paper that decide the kind of their venue."""
_HOMONYM = re.compile(HOMONYM_NUMBER)
_STREAM = re.compile(r"(?:db/)?((?:journals|conf)/[^/]+)/")
"""DBLP calls a venue a *stream*. Its id, such as `conf/iclr`, is at the start of keys and URLs."""
_ARXIV = "journals/corr"
"""The stream of arXiv, which DBLP lists as the journal CoRR."""
_LOST_UNDERSCORE = re.compile(r"(?<=[0-9X]) (?=[0-9]+$)")
"""Older releases write the chapter `978-3-540-87877-3_3` with a space, which would leave only the book's DOI."""
# The records are ordered by venue and year, so a small cache catches most of these values.
_cached_text, _cached_year = lru_cache(256)(clean_text), lru_cache(256)(dates.parse_year)


def parse_file(file: DumpFile) -> Iterator[Entry]:
    """Yield a parsed paper, a person or a reject for each record in `dblp.xml`, or in one chunk of it."""
    return XML.parse(file, parse_record)


def parse_record(root: Element) -> Entry:
    """Convert a DBLP publication to the columns of a record. Any other element gets the outcome `not_a_paper`.

    A person's home page also gives `person`, with the names, ORCID and affiliations.
    """
    key = clean_scalar(root.get("key"))
    if root.tag in KINDS and not (key or "").startswith("dblpnote/"):
        return validate_paper(_paper_columns(root, key))
    if not (key or "").startswith("homepages/"):
        return {"outcome": "not_a_paper"}
    orcids = [url for url in map(_text_of, root.findall("url")) if "orcid.org/" in url]
    orcids += [author.get("orcid", "") for author in root.findall("author")]
    notes = [note for note in root.findall("note") if note.get("type") == "affiliation"]
    notes.sort(key=lambda note: note.get("label") is not None)  # Past ones have a label, and go last.
    person = {
        "names": distinct(clean_name(_text_of(author)) for author in root.findall("author")),
        "orcid": first_present(map(identifiers.parse_orcid, orcids)),
        "affiliations": distinct(clean_name(_text_of(note)) for note in notes) or None,
        "is_many": root.get("publtype") == "disambiguation",
    }
    return {"outcome": "not_a_paper", "person": person}


def _text_of(element: Element) -> str:
    """Return an element's trimmed text, including that of inline markup such as `<i>`."""
    return (markup.element_text(element) or "").strip()


def _paper_columns(root: Element, source_id: str | None) -> Entry:
    """Return the columns of a publication. An author's `source_id` is the name with its homonym number."""
    key = source_id or ""
    tags: dict[str, str] = {}  # The text of the first child with each tag, other than `author` and `ee` (a link).
    authors, links, position, open_url = [], [], 0, None
    for child in root:
        tag, content = child.tag, _text_of(child) if len(child) else (child.text or "").strip()
        if tag == "author":
            position += 1
            if name := clean_name(content):
                bare_name = _HOMONYM.sub("", name) if name[-1].isdigit() else name
                orcid = identifiers.parse_orcid(raw_orcid) if (raw_orcid := child.get("orcid")) else None
                authors.append({"position": position, "name": bare_name, "source_id": name, "orcid": orcid})
        elif tag == "ee":
            links.append(_LOST_UNDERSCORE.sub("_", content) if " " in content else content)
            if not open_url and "oa" in child.get("type", "").split():
                open_url = access.parse_url(links[-1])
        elif tag not in tags:
            tags[tag] = content
    title, publtype = clean_text(tags.get("title")), root.get("publtype", "")
    kind = _kind(root.tag, key, publtype, tags)
    is_on_arxiv = kind == "preprint" or key.startswith(f"{_ARXIV}/")
    first_page, last_page = numeric.parse_pages(tags.get("pages"))
    return {
        "source_id": source_id,
        "version": root.get("mdate"),
        # DBLP ends every title with a full stop, which is removed unless it is part of an ellipsis.
        "title": title if not title or title.endswith("..") else title.removesuffix(".") or None,
        "year": _cached_year(tags.get("year")),
        "doi": identifiers.find_doi_in_urls(links) if links else None,
        "arxiv_id": identifiers.find_arxiv_id([*links, tags.get("volume")]) if is_on_arxiv else None,
        "kind": kind,
        "retracted": "withdrawn" in publtype or None,
        "venue": _venue(kind, key, tags),
        "publisher": _cached_text(tags.get("publisher") or tags.get("school")),
        "volume": _cached_text(tags.get("volume")),
        "issue": _cached_text(tags.get("number")),
        "first_page": first_page,
        "last_page": last_page,
        "authors": authors,
        "references": _references(root) if "cite" in tags else None,
        "url": access.first_url(links),
        "is_open_access": True if open_url else None,
        "open_access_url": open_url,
    }


def _kind(tag: str, key: str, publtype: str, tags: dict[str, str]) -> str:
    """Return the kind of paper. DBLP files technical reports and preprints as articles."""
    if tag != "article":
        return KINDS[tag]
    if key.startswith("tr/"):
        return "report"
    is_of_arxiv = key.startswith(f"{_ARXIV}/") and tags.get("journal") == "CoRR"
    return "preprint" if is_of_arxiv or ("informal" in publtype and "dagstuhl" not in key.lower()) else "article"


def _references(root: Element) -> list[str]:
    """Return the keys of the cited papers. DBLP writes `...` for a paper that it does not have."""
    return distinct(cited for cited in map(_text_of, root.findall("cite")) if cited.strip("."))


def _venue(kind: str, key: str, tags: dict[str, str]) -> Entry | None:
    """Return the journal, or the proceedings or book that contains the paper."""
    name = _cached_text(tags.get("journal") or tags.get("booktitle"))
    if name is None:
        return None
    venue_kind = "journal" if "journal" in tags else "conference" if kind in ("conference", "proceedings") else "other"
    return {"source_id": _stream_id(kind, key, tags), "name": name, "kind": _VENUE_KINDS.get(kind, venue_kind)}


def _stream_id(kind: str, key: str, tags: dict[str, str]) -> str | None:
    """Return DBLP's id of the venue, such as `conf/iclr`.

    A record may list several streams, so its volume (`crossref`) and its table of contents (`url`) are tried first. The
    key is tried last, because a paper that was first listed as a preprint keeps its `journals/corr` key.
    """
    stated = tags.get("stream", "").removeprefix("streams/") + "/"
    paths = (tags.get("crossref", ""), tags.get("url", ""), stated, key)
    streams = (match[1] for path in paths if (match := _STREAM.match(path)))
    return next((stream for stream in streams if stream != _ARXIV or kind == "preprint"), None)
