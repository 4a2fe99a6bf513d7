"""The records of `dblp.xml`: publications, and the pages of the people who wrote them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from oag.etl.io import xml_records
from oag.etl.io.files import DumpFile
from oag.etl.io.xml_records import XmlLayout
from oag.etl.normalize import values
from oag.etl.normalize.values import plain
from oag.etl.sources.common.entries import Entry, checked
from oag.etl.sources.common.json_values import distinct
from oag.graph.schema.tables import HOMONYM_NUMBER

KINDS = {
    "article": "article", "inproceedings": "conference", "proceedings": "proceedings", "book": "book",
    "incollection": "chapter", "phdthesis": "thesis", "mastersthesis": "thesis", "data": "dataset",
}  # fmt: skip
XML = XmlLayout(records=(*KINDS, "www", "person"), root="dblp", wrappers=("r",))
_VENUE_KINDS = {"preprint": "repository", "report": "other"}
_HOMONYM = re.compile(HOMONYM_NUMBER)
_STREAM = re.compile(r"(?:db/)?((?:journals|conf)/[^/]+)/")
_ARXIV = "journals/corr"
_LOST_UNDERSCORE = re.compile(r"(?<=[0-9X]) (?=[0-9]+$)")
"""Older releases write the chapter `978-3-540-87877-3_3` with a space, which would leave the DOI of its book."""
# Records come by venue and year, so these values repeat.
_usual_text, _usual_year = lru_cache(256)(values.text), lru_cache(256)(values.year)


def parse(file: DumpFile) -> Iterator[Entry]:
    return XML.parse(file, record)


def record(root: Element) -> Entry:
    key = plain(root.get("key"))
    if root.tag in KINDS and not (key or "").startswith("dblpnote/"):
        return checked(_paper(root, key))
    if not (key or "").startswith("homepages/"):
        return {"outcome": "not_a_paper"}
    orcids = [*(_content(url) for url in root.findall("url") if "orcid.org/" in _content(url))]
    orcids += [author.get("orcid", "") for author in root.findall("author")]
    notes = [note for note in root.findall("note") if note.get("type") == "affiliation"]
    notes.sort(key=lambda note: note.get("label") is not None)  # A label says `former`, or gives the years.
    person = {
        "names": distinct(values.name(_content(author)) for author in root.findall("author")),
        "orcid": next(filter(None, map(values.orcid, orcids)), None),
        "affiliations": distinct(values.name(_content(note)) for note in notes) or None,
        "is_many": root.get("publtype") == "disambiguation",
    }
    return {"outcome": "not_a_paper", "person": person}


def _content(element: Element) -> str:
    return (xml_records.content(element) or "").strip()


def _paper(root: Element, source_id: str | None) -> Entry:
    key = source_id or ""
    one: dict[str, str] = {}
    authors, links, position = [], [], 0
    for child in root:
        tag, content = child.tag, _content(child) if len(child) else (child.text or "").strip()
        if tag == "author":
            position += 1
            if name := values.name(content):
                bare, orcid = _HOMONYM.sub("", name) if name[-1].isdigit() else name, child.get("orcid")
                orcid = values.orcid(orcid) if orcid else None
                authors.append({"position": position, "name": bare, "source_id": name, "orcid": orcid})
        elif tag == "ee":
            links.append(_LOST_UNDERSCORE.sub("_", content) if " " in content else content)
        elif tag not in one:
            one[tag] = content
    title, standing = values.text(one.get("title")), root.get("publtype", "")
    kind = _kind(root.tag, key, standing, one)
    is_on_arxiv = kind == "preprint" or key.startswith(f"{_ARXIV}/")
    first_page, last_page = values.pages(one.get("pages"))
    return {
        "source_id": source_id,
        "version": root.get("mdate"),
        "title": title if not title or title.endswith("..") else title.removesuffix(".") or None,  # DBLP adds the stop.
        "year": _usual_year(one.get("year")),
        "doi": values.doi_among(links) if links else None,
        "arxiv_id": values.arxiv_id([*links, one.get("volume")]) if is_on_arxiv else None,
        "kind": kind,
        "retracted": "withdrawn" in standing or None,
        "venue": _venue(kind, key, one),
        "publisher": _usual_text(one.get("publisher") or one.get("school")),
        "volume": _usual_text(one.get("volume")),
        "issue": _usual_text(one.get("number")),
        "first_page": first_page,
        "last_page": last_page,
        "authors": authors,
        "references": _references(root) if "cite" in one else None,
    }


def _kind(tag: str, key: str, standing: str, one: dict[str, str]) -> str:
    """Technical reports and preprints are filed as articles."""
    if tag != "article":
        return KINDS[tag]
    if key.startswith("tr/"):
        return "report"
    is_of_arxiv = key.startswith(f"{_ARXIV}/") and one.get("journal") == "CoRR"
    return "preprint" if is_of_arxiv or ("informal" in standing and "dagstuhl" not in key.lower()) else "article"


def _references(root: Element) -> list[str]:
    """`...` stands for one that DBLP does not hold."""
    return distinct(cited for cited in map(_content, root.findall("cite")) if cited.strip("."))


def _venue(kind: str, key: str, one: dict[str, str]) -> Entry | None:
    name = _usual_text(one.get("journal") or one.get("booktitle"))
    if name is None:
        return None
    usual = "journal" if "journal" in one else "conference" if kind in ("conference", "proceedings") else "other"
    return {"source_id": _stream(kind, key, one), "name": name, "kind": _VENUE_KINDS.get(kind, usual)}


def _stream(kind: str, key: str, one: dict[str, str]) -> str | None:
    """DBLP's id of the venue, such as `conf/iclr`.

    The key is the last resort, since a paper that was first listed as a preprint keeps its `journals/corr` key.
    A record may list several streams, so its volume (`crossref`) and its table of contents (`url`) come first.
    """
    stated = one.get("stream", "").removeprefix("streams/") + "/"
    paths = (one.get("crossref", ""), one.get("url", ""), stated, key)
    streams = (found[1] for path in paths if (found := _STREAM.match(path)))
    return next((stream for stream in streams if stream != _ARXIV or kind == "preprint"), None)
