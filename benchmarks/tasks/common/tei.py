"""A bibliography in GROBID's TEI, with the text around each mention of its entries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from oag.benchmarks.reading import Row
from oag.etl.fulltext.markup import parse_xml
from oag.etl.normalize import values

AROUND = 200
"""Characters kept on each side of a mention."""
MARK = "[CITED]"
MOST_ENTRIES = 10_000


@dataclass(frozen=True)
class Bibliography:
    title: str | None
    doi: str | None
    references: list[Row]
    """Entry `b<i>` is at place i. One without `analytic/title` has no title, and officially is never a source."""


def _text(element: Element | None) -> str | None:
    return None if element is None else values.text("".join(element.itertext()))


def _number(key: str | None) -> int | None:
    found = re.fullmatch(r"#?b(\d{1,9})", key or "")
    return int(found[1]) if found and int(found[1]) < MOST_ENTRIES else None


def _mentions(paragraph: Element) -> Iterator[tuple[int, str]]:
    pieces = [(None, paragraph.text or "")]
    for child in paragraph:
        number = _number(child.get("target")) if child.get("type") == "bibr" else None
        pieces += [(number, "".join(child.itertext())), (None, child.tail or "")]  # type: ignore[list-item]
    texts = [text for _, text in pieces]
    for at, (number, _) in enumerate(pieces):
        if number is not None:
            before, after = "".join(texts[:at])[-AROUND:], "".join(texts[at + 1 :])[:AROUND]
            yield number, " ".join(f"{before} {MARK} {after}".split())


def read_tei(content: bytes) -> Bibliography:
    root = parse_xml(content)
    titles = {
        number: _text(entry.find("analytic/title"))
        for entry in root.iterfind(".//listBibl/biblStruct")
        if (number := _number(entry.get("xml:id"))) is not None
    }
    references: list[Row] = [{"title": titles.get(at), "contexts": []} for at in range(max(titles, default=-1) + 1)]
    for paragraph in (one for one in root.iterfind("text//*") if one.find("ref") is not None):
        for number, context in _mentions(paragraph):
            if number < len(references):
                references[number]["contexts"].append(context)
    doi = next((one.text for one in root.iterfind("teiHeader//idno") if one.get("type", "").lower() == "doi"), None)
    return Bibliography(_text(root.find("teiHeader/fileDesc/titleStmt/title")), values.doi(doi), references)


def as_tei(title: str | None, references: list[Row]) -> str:
    paragraphs, entries = "", ""
    for at, one in enumerate(references):
        for before, _, after in (escape(context).partition(MARK) for context in one["contexts"]):
            paragraphs += f'<p>{before}<ref type="bibr" target="#b{at}"/>{after}</p>\n'
        named = f"<analytic><title>{escape(one['title'])}</title></analytic>" if one["title"] else ""
        entries += f'<biblStruct xml:id="b{at}">{named}</biblStruct>\n'
    return (
        f'<TEI xmlns="http://www.tei-c.org/ns/1.0">\n<teiHeader><fileDesc><titleStmt>'
        f"<title>{escape(title or '')}</title>"
        f"</titleStmt></fileDesc></teiHeader>\n<text><body>\n{paragraphs}</body><back><listBibl>\n{entries}</listBibl>"
        "</back></text>\n</TEI>\n"
    )
