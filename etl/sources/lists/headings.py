"""What the headings of a list of papers mean: plain words, and those of Zotero, Scopus, Web of Science and others."""

import re
from collections import defaultdict
from collections.abc import Sequence

from anyascii import anyascii

HEADINGS = {
    "id": "id, paper id, source id, record id, publication id, article id, key, citation key, bibtex key, eid, ut",
    "title": "title, paper title, article title, document title, item title, titel, titre, titulo, titolo, 标题, 题名, "
    "题目, 论文题目, publication title, display name, paper, article",
    "full_names": "author full names",
    "authors": "authors, author, all authors, byline, creators, autor, autoren, autores, auteur, auteurs, autori, "
    "作者, first author",
    "year": "year, publication year, year published, pub year, yr, jahr, annee, ano, anno, 年份, 年",
    "date": "date, publication date, date published, published, published on, pub date, datum, fecha, 日期",
    "venue": "venue, journal, source title, publication title, journal title, journal/conference, journal/book, "
    "publication venue, published in, container title, zeitschrift, revue, revista, 期刊, publication, source",
    "conference": "conference, conference title, booktitle, proceedings",
    "doi": "doi, item doi, doi link, doi url, doi number, digital object identifier",
    "url": "url, link",
    "pmid": "pmid, pubmed id, pubmed",
    "arxiv_id": "arxiv, arxiv id, eprint",
    "abstract": "abstract, abstract note, summary, 摘要",
    "keywords": "keywords, keyword, author keywords, manual tags, tags, 关键词",
    "fields": "fields, field, fields of study, field of study, research areas, subjects, subject, topics, topic",
    "kind": "document type, item type, publication type, paper type, entry type, content type, kind, type",
    "language": "language, language of original document, lang",
    "publisher": "publisher",
    "volume": "volume, vol, journal volume",
    "issue": "issue, issue number, journal issue, number",
    "pages": "pages, page range, pp",
    "first_page": "first page, start page, page start",
    "last_page": "last page, end page, page end",
    "issn": "issn",
    "n_citations": "citations, cited by, times cited, times cited wos core, citation count, article citation count, "
    "cited by count, number of citations, n citations, cites",
    "references": "references, cited references",
    "retracted": "retracted, is retracted",
    "addresses": "authors with affiliations, addresses",
    "affiliations": "affiliations, affiliation, author affiliations, institutions, institution",
}
"""For each value, the headings that may give it, the surest first. A column gives one value."""
WEB_OF_SCIENCE = {
    "UT": "id", "TI": "title", "AF": "full_names", "AU": "authors", "PY": "year", "PD": "date", "SO": "venue",
    "DI": "doi", "PM": "pmid", "AB": "abstract", "DE": "keywords", "SC": "fields", "DT": "kind", "LA": "language",
    "PU": "publisher", "VL": "volume", "IS": "issue", "BP": "first_page", "EP": "last_page", "SN": "issn",
    "TC": "n_citations", "CR": "references", "C1": "addresses",
}  # fmt: skip
_ONE_AUTHOR = re.compile(r"authors?\d+|(?:first|second|third|last|senior|other|co)authors?")


def _words(heading: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"\(.*?\)|\[.*?\]", "", anyascii(heading[:200]).lower()))


_FILLERS = frozenset({"of", "the", "or", "and", "name", "names", "list"})
_BY_WORDS = {
    frozenset(words) - _FILLERS: "".join(words)
    for headings in HEADINGS.values()
    for words in map(_words, reversed(headings.split(",")))
}


def folded(heading: str) -> str:
    """`Author(s):` is `author`, and `Title of the paper` is `papertitle`."""
    words = _words(heading)
    return _BY_WORDS.get(frozenset(words) - _FILLERS, "".join(words))


_KNOWN = {value: list(map(folded, headings.split(","))) for value, headings in HEADINGS.items()}


def columns_of(headings: Sequence[str]) -> dict[str, list[int]]:
    """The columns that give each value. Only authors may rightly have several: `Author 1`, `Author 2`."""
    places = defaultdict(list)
    for at, heading in enumerate(headings):
        places[folded(heading)].append(at)
    if {"ti", "au"} <= places.keys():
        return {value: places[tag.lower()] for tag, value in WEB_OF_SCIENCE.items() if tag.lower() in places}
    if "volume" not in places and "vol" not in places:
        places.pop("number", None)  # That of the row.
    if "author" in places and "author1" not in places and places.keys() & {"author2", "coauthor", "coauthors"}:
        places["author1"] = places.pop("author")
    one_each = sorted(at for heading, some in places.items() if _ONE_AUTHOR.fullmatch(heading) for at in some)
    columns = {}
    for value, known in _KNOWN.items():
        if best := next((heading for heading in known if heading in places), None):
            columns[value] = places.pop(best)
    if one_each and columns.get("authors", one_each)[0] in one_each:
        columns["authors"] = one_each
    return columns
