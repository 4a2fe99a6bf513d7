"""Articles in JATS, as PubMed Central and publishers give them, and in TEI, as GROBID writes it."""

import re
from collections.abc import Iterable, Iterator
from html.entities import html5
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from oag.etl.fulltext.documents import Document, arxiv_id
from oag.etl.normalize import values
from oag.etl.normalize.markup import as_script
from oag.etl.normalize.values import BadRecord

NOT_PROSE = frozenset(
    "fig fig-group figure table table-wrap supplementary-material media ref-list fn note label object-id email code "
    "disp-formula inline-formula formula math tex-math".split()
)
APART = frozenset("p s list-item item break lb surname given-names forename suffix".split())
"""Elements whose text is never part of a word beside them."""
_ROOT = re.compile(rb"<(?:\w+:)?(?:article|pmc-articleset|TEI|teiCorpus)[\s>]")
_EMPTY_BRACKETS = re.compile(r"\s*[\[(][\s,;–−-]*[\])]")


def is_markup(content: bytes) -> bool:
    head = content[:4096].replace(b"\0", b"")
    return bool(_ROOT.search(head)) and not re.search(rb"<html[\s>]", head, re.IGNORECASE)


def read_markup(content: bytes) -> list[Document]:
    root = parse_xml(content)
    articles = [one for one in root.iter() if one.tag in ("article", "TEI")]
    try:
        return [(_jats if one.tag == "article" else _tei)(one) for one in articles]
    except RecursionError:
        raise BadRecord("too_deep") from None


def parse_xml(content: bytes) -> Element:
    """Without prefixes. No DTD or other file is fetched, and the entities that one would declare are HTML's."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.UseForeignDTD(True)
    parser.StartElementHandler = lambda tag, attributes: builder.start(tag.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    parser.SkippedEntityHandler = lambda name, _: builder.data(html5.get(f"{name};", " "))
    try:
        parser.Parse(content.lstrip(b" \t\r\n"), True)
    except (expat.ExpatError, ValueError, LookupError):
        raise BadRecord("bad_xml") from None
    return builder.close()


def _jats(article: Element) -> Document:
    meta = "front/article-meta"
    people = (one for one in article.iterfind(f"{meta}//contrib") if one.get("contrib-type", "author") == "author")
    names = (name for person in people if (name := person.find(".//name")) is not None)
    abstracts = sorted(article.iterfind(f"{meta}/abstract"), key=lambda one: "abstract-type" in one.attrib)
    return Document(
        _paragraphs([*abstracts[:1], *article.iterfind("body")]),
        _text(article.find(f"{meta}/title-group/article-title")),
        _present(f"{name.findtext('given-names', '')} {name.findtext('surname', '')}" for name in names),
        _identifiers((one.get("pub-id-type", ""), one.text) for one in article.iterfind(f"{meta}/article-id")),
    )


def _tei(article: Element) -> Document:
    source = "teiHeader/fileDesc/sourceDesc"
    return Document(
        _paragraphs([*article.iterfind("teiHeader/profileDesc/abstract"), *article.iterfind("text/body")]),
        _text(article.find("teiHeader/fileDesc/titleStmt/title")),
        _present(map(_text, article.iterfind(f"{source}//analytic/author/persName"))),
        _identifiers((one.get("type", ""), one.text) for one in article.iterfind(f"{source}//idno")),
    )


def _identifiers(given: Iterable[tuple[str, str | None]]) -> list[str]:
    readers = {"doi": values.doi, "pmid": values.plain, "arxiv": arxiv_id}
    found = ((kind.lower(), readers[kind.lower()](text)) for kind, text in given if kind.lower() in readers)
    return sorted({f"{kind}:{value}" for kind, value in found if value}, key=lambda one: (one[0] != "d", one))


def _present(texts: Iterable[str | None]) -> list[str]:
    return [text for one in texts if (text := values.text(one))]


def _paragraphs(parents: Iterable[Element]) -> list[str]:
    found = []
    for parent in parents:
        if parent.tag == "p" or (parent.tag == "abstract" and parent.find(".//p") is None):
            found += _present([_text(parent)])
        elif parent.tag not in NOT_PROSE:
            found += _paragraphs(parent)
    return found


def _text(element: Element | None) -> str | None:
    return None if element is None else values.text(_EMPTY_BRACKETS.sub("", "".join(_prose(element))))


def _prose(element: Element) -> Iterator[str]:
    yield element.text or ""
    before = element.text or ""
    for child in element:
        is_citation = "bibr" in (child.get("ref-type"), child.get("type"))
        is_number = (is_citation or (child.tag == "sup" and child.find("xref") is not None)) and not any(
            map(str.isalpha, "".join(child.itertext()))
        )
        if child.tag in ("sup", "sub") and before[-1:].isdecimal() and not is_number:
            yield as_script(child.tag, "".join(_prose(child)))
        elif child.tag not in NOT_PROSE and not is_number:  # "cells12" would be a word.
            yield from (" ", *_prose(child), " ") if child.tag in APART else _prose(child)
        if not (is_number and (child.tail or "").strip() in (",", "–", "-")):
            yield child.tail or ""
        before = child.tail or ""
