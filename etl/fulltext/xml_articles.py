"""Read articles in XML: JATS, which PubMed Central and publishers use, and TEI, which GROBID writes."""

import re
from collections.abc import Iterable, Iterator
from html.entities import html5
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from oag.etl.fulltext.documents import Document
from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.identifiers import parse_arxiv_id, parse_doi
from oag.etl.normalize.markup import format_script
from oag.etl.normalize.types import BadRecord

SKIPPED_TAGS = frozenset(
    "fig fig-group figure table table-wrap supplementary-material media ref-list fn note label object-id email code "
    "disp-formula inline-formula formula math tex-math".split()
)
SPACED_TAGS = frozenset("p s list-item item break lb surname given-names forename suffix".split())
"""Elements whose text is separated from the surrounding text by spaces."""
_ROOT = re.compile(rb"<(?:\w+:)?(?:article|pmc-articleset|TEI|teiCorpus)[\s>]")
_EMPTY_BRACKETS = re.compile(r"\s*[\[(][\s,;–−-]*[\])]")


def is_xml_article(content: bytes) -> bool:
    """Return whether a file starts like JATS or TEI, in UTF-8 or UTF-16, rather than like a web page."""
    head = content[:4096].replace(b"\0", b"")
    return bool(_ROOT.search(head)) and not re.search(rb"<html[\s>]", head, re.IGNORECASE)


def read_xml_articles(content: bytes) -> list[Document]:
    """Return a document for each JATS or TEI article in a file."""
    root = parse_xml(content)
    articles = [node for node in root.iter() if node.tag in ("article", "TEI")]
    try:
        return [(_read_jats if node.tag == "article" else _read_tei)(node) for node in articles]
    except RecursionError:
        raise BadRecord("too_deep") from None


def parse_xml(content: bytes) -> Element:
    """Parse XML, dropping namespace prefixes. No DTD or other file is fetched, and entities are resolved as in HTML."""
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


def _read_jats(article: Element) -> Document:
    """Extract the paragraphs of the abstract and body, the title, the authors and the ids of a JATS article."""
    meta = "front/article-meta"
    people = (node for node in article.iterfind(f"{meta}//contrib") if node.get("contrib-type", "author") == "author")
    names = (name for person in people if (name := person.find(".//name")) is not None)
    # The main abstract has no `abstract-type`, unlike a lay summary, for example.
    abstracts = sorted(article.iterfind(f"{meta}/abstract"), key=lambda node: "abstract-type" in node.attrib)
    return Document(
        _find_paragraphs([*abstracts[:1], *article.iterfind("body")]),
        _clean_prose(article.find(f"{meta}/title-group/article-title")),
        _clean_texts(f"{name.findtext('given-names', '')} {name.findtext('surname', '')}" for name in names),
        _parse_identifiers((node.get("pub-id-type", ""), node.text) for node in article.iterfind(f"{meta}/article-id")),
    )


def _read_tei(article: Element) -> Document:
    """Extract the paragraphs of the abstract and body, the title, the authors and the ids of a TEI article."""
    source = "teiHeader/fileDesc/sourceDesc"
    return Document(
        _find_paragraphs([*article.iterfind("teiHeader/profileDesc/abstract"), *article.iterfind("text/body")]),
        _clean_prose(article.find("teiHeader/fileDesc/titleStmt/title")),
        _clean_texts(map(_clean_prose, article.iterfind(f"{source}//analytic/author/persName"))),
        _parse_identifiers((node.get("type", ""), node.text) for node in article.iterfind(f"{source}//idno")),
    )


def _parse_identifiers(typed_ids: Iterable[tuple[str, str | None]]) -> list[str]:
    """Return the recognised `(type, text)` pairs as sorted `type:value` strings, with DOIs first."""
    parsers = {"doi": parse_doi, "pmid": clean_scalar, "arxiv": parse_arxiv_id}
    parsed = ((kind.lower(), parsers[kind.lower()](text)) for kind, text in typed_ids if kind.lower() in parsers)
    return sorted({f"{kind}:{value}" for kind, value in parsed if value}, key=lambda key: (key[0] != "d", key))


def _clean_texts(texts: Iterable[str | None]) -> list[str]:
    """Return the texts without markup or e-mail addresses, dropping those that are left empty."""
    return [text for text in map(clean_text, texts) if text]


def _find_paragraphs(parents: Iterable[Element]) -> list[str]:
    """Return the text of the paragraphs at or below the elements, skipping figures, tables and notes."""
    paragraphs = []
    for parent in parents:
        if parent.tag == "p" or (parent.tag == "abstract" and parent.find(".//p") is None):
            paragraphs += _clean_texts([_clean_prose(parent)])
        elif parent.tag not in SKIPPED_TAGS:
            paragraphs += _find_paragraphs(parent)
    return paragraphs


def _clean_prose(element: Element | None) -> str | None:
    """Return an element's prose, without the empty brackets that removed citations leave behind."""
    return None if element is None else clean_text(_EMPTY_BRACKETS.sub("", "".join(_prose_fragments(element))))


def _prose_fragments(element: Element) -> Iterator[str]:
    """Yield the fragments of an element's text, leaving out formulas, figures and numeric citations."""
    preceding = element.text or ""
    yield preceding
    for child in element:
        is_citation = "bibr" in (child.get("ref-type"), child.get("type"))
        is_reference = is_citation or (child.tag == "sup" and child.find("xref") is not None)
        is_number = is_reference and not any(map(str.isalpha, "".join(child.itertext())))
        if child.tag in ("sup", "sub") and preceding[-1:].isdecimal() and not is_number:
            yield format_script(child.tag, "".join(_prose_fragments(child)))
        elif child.tag not in SKIPPED_TAGS and not is_number:  # Otherwise `cells12` would become a word.
            yield from (" ", *_prose_fragments(child), " ") if child.tag in SPACED_TAGS else _prose_fragments(child)
        # Also drop the comma or dash between two citation numbers.
        if not (is_number and (child.tail or "").strip() in (",", "–", "-")):
            yield child.tail or ""
        preceding = child.tail or ""
