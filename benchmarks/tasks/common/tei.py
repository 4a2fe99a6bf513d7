"""Reads and writes a paper's bibliography in GROBID's TEI. A *context* is the text around one citation of an entry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from oag.benchmarks.reading import Row
from oag.etl.fulltext.xml_articles import parse_xml
from oag.etl.normalize import cleaning, identifiers

CONTEXT_CHARS = 200
"""The number of characters that a context keeps on each side of the citation."""
CITATION_MARK = "[CITED]"
MAX_ENTRIES = 10_000


@dataclass(frozen=True)
class Bibliography:
    """A paper's own title and DOI, and its references, each with a `title` and its `contexts`."""

    title: str | None
    doi: str | None
    references: list[Row]
    """Entry `b<i>` is at index i. An entry without `analytic/title` has no title, so it never matches a source."""


def _element_text(element: Element | None) -> str | None:
    return None if element is None else cleaning.clean_text("".join(element.itertext()))


def _entry_index(xml_id: str | None) -> int | None:
    """Return the index in the bibliography that an XML id names: 12 for `b12` or `#b12`, and None for any other id."""
    match = re.fullmatch(r"#?b(\d{1,9})", xml_id or "")
    return int(match[1]) if match and int(match[1]) < MAX_ENTRIES else None


def _citation_contexts(paragraph: Element) -> Iterator[tuple[int, str]]:
    """Yield, for each citation in a paragraph, the reference's index in the bibliography and the surrounding text."""
    segments: list[tuple[int | None, str]] = [(None, paragraph.text or "")]
    for child in paragraph:
        entry = _entry_index(child.get("target")) if child.get("type") == "bibr" else None
        segments += [(entry, "".join(child.itertext())), (None, child.tail or "")]
    texts = [text for _, text in segments]
    for i, (entry, _) in enumerate(segments):
        if entry is not None:
            before, after = "".join(texts[:i])[-CONTEXT_CHARS:], "".join(texts[i + 1 :])[:CONTEXT_CHARS]
            yield entry, " ".join(f"{before} {CITATION_MARK} {after}".split())


def parse_bibliography(content: bytes) -> Bibliography:
    """Extract a paper's title, DOI and references from TEI XML, with the text around each citation of a reference."""
    root = parse_xml(content)
    titles = {
        index: _element_text(entry.find("analytic/title"))
        for entry in root.iterfind(".//listBibl/biblStruct")
        if (index := _entry_index(entry.get("xml:id"))) is not None
    }
    references: list[Row] = [{"title": titles.get(i), "contexts": []} for i in range(max(titles, default=-1) + 1)]
    for paragraph in (element for element in root.iterfind("text//*") if element.find("ref") is not None):
        for index, context in _citation_contexts(paragraph):
            if index < len(references):
                references[index]["contexts"].append(context)
    doi = next((idno.text for idno in root.iterfind("teiHeader//idno") if idno.get("type", "").lower() == "doi"), None)
    title = _element_text(root.find("teiHeader/fileDesc/titleStmt/title"))
    return Bibliography(title, identifiers.parse_doi(doi), references)


def format_tei(title: str | None, references: list[Row]) -> str:
    """Return a minimal TEI document with these references, and a paragraph for each passage that cites one."""
    paragraphs, entries = "", ""
    for index, reference in enumerate(references):
        for before, _, after in (escape(context).partition(CITATION_MARK) for context in reference["contexts"]):
            paragraphs += f'<p>{before}<ref type="bibr" target="#b{index}"/>{after}</p>\n'
        analytic = f"<analytic><title>{escape(reference['title'])}</title></analytic>" if reference["title"] else ""
        entries += f'<biblStruct xml:id="b{index}">{analytic}</biblStruct>\n'
    return (
        '<TEI xmlns="http://www.tei-c.org/ns/1.0">\n'
        f"<teiHeader><fileDesc><titleStmt><title>{escape(title or '')}</title></titleStmt></fileDesc></teiHeader>\n"
        f"<text><body>\n{paragraphs}</body><back><listBibl>\n{entries}</listBibl></back></text>\n</TEI>\n"
    )
