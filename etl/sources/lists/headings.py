"""Map the column headings of a list of papers to fields.

Both plain words and the headings of Zotero, Scopus, Web of Science and other tools are recognised.
"""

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
    "pmcid": "pmcid, pmc id, pmc",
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
"""For each field, the headings that may give it, in order of preference. A column gives at most one field."""
WEB_OF_SCIENCE = {
    "UT": "id", "TI": "title", "AF": "full_names", "AU": "authors", "PY": "year", "PD": "date", "SO": "venue",
    "DI": "doi", "PM": "pmid", "AB": "abstract", "DE": "keywords", "SC": "fields", "DT": "kind", "LA": "language",
    "PU": "publisher", "VL": "volume", "IS": "issue", "BP": "first_page", "EP": "last_page", "SN": "issn",
    "TC": "n_citations", "CR": "references", "C1": "addresses",
}  # fmt: skip
"""The field for each of Web of Science's two-letter tags, which it also uses as headings."""
_ONE_AUTHOR = re.compile(r"authors?\d+|(?:first|second|third|last|senior|other|co)authors?")
"""The normalised heading of a column with a single author, such as `Author 2` or `Senior author`."""


def _words(heading: str) -> list[str]:
    """Return the words of a heading in lower-case ASCII, without any text in brackets."""
    return re.findall(r"[a-z0-9]+", re.sub(r"\(.*?\)|\[.*?\]", "", anyascii(heading[:200]).lower()))


_FILLERS = frozenset({"of", "the", "or", "and", "name", "names", "list"})
_BY_WORDS = {
    frozenset(words) - _FILLERS: "".join(words)
    for headings in HEADINGS.values()
    for words in map(_words, reversed(headings.split(",")))
}
"""The normal form of each known heading, keyed by its set of words, so that word order does not matter."""


def normalize_heading(heading: str) -> str:
    """Return the normal form of a heading: `Author(s):` becomes `author`, and `Title of the paper` `papertitle`."""
    words = _words(heading)
    return _BY_WORDS.get(frozenset(words) - _FILLERS, "".join(words))


_NORMAL_HEADINGS = {field: list(map(normalize_heading, headings.split(","))) for field, headings in HEADINGS.items()}


def find_columns(headings: Sequence[str]) -> dict[str, list[int]]:
    """Map each field that the headings name, such as `title` or `year`, to the indexes of its columns.

    Only `authors` may have several columns (`Author 1`, `Author 2`). `sheets.check_headings` refuses other repeats.
    """
    indexes = defaultdict(list)
    for index, heading in enumerate(headings):
        indexes[normalize_heading(heading)].append(index)
    if {"ti", "au"} <= indexes.keys():
        return {field: indexes[tag.lower()] for tag, field in WEB_OF_SCIENCE.items() if tag.lower() in indexes}
    if "volume" not in indexes and "vol" not in indexes:
        indexes.pop("number", None)  # Without a volume, `Number` is the row's number and not the issue.
    if "author" in indexes and "author1" not in indexes and indexes.keys() & {"author2", "coauthor", "coauthors"}:
        indexes["author1"] = indexes.pop("author")
    author_columns = sorted(index for heading in filter(_ONE_AUTHOR.fullmatch, indexes) for index in indexes[heading])
    columns = {}
    for field, known in _NORMAL_HEADINGS.items():
        if best := next((heading for heading in known if heading in indexes), None):
            columns[field] = indexes.pop(best)
    if author_columns and columns.get("authors", author_columns)[0] in author_columns:
        columns["authors"] = author_columns
    return columns
