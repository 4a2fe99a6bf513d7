"""PubMed's XML: the yearly baseline, the daily update files, and what `efetch` answers."""

import datetime
import re
from collections.abc import Iterator, Sequence
from functools import partial
from xml.etree.ElementTree import Element

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import rejected
from oag.etl.io.splitting import Format
from oag.etl.io.xml_records import XmlLayout, content
from oag.etl.normalize import bylines, values, vocabulary
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.sources.common.entries import PAPER, Entry, checked
from oag.etl.sources.common.json_values import distinct
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed, Source
from oag.graph.flows.files import keep

DELETIONS = ("DeleteCitation", "DeleteDocument")
XML = XmlLayout(("PubmedArticle", "PubmedBookArticle", *DELETIONS), "PubmedArticleSet", ("PubmedBookArticleSet",))
ERRATUM_FOR = ("ErratumFor", "RetractionOf", "PartialRetractionOf", "ExpressionOfConcernFor")
ERRATUM_IN = ("ErratumIn", "RetractionIn", "PartialRetractionIn", "ExpressionOfConcernIn")
_NUMBERED = re.compile(r"(?:pubmed|medline)(\d\d)n(\d{4})[^/]*$", re.IGNORECASE)


def parse(file: DumpFile) -> Iterator[Entry]:
    """NLM's files are numbered, and a later one overrules an earlier one. A deletion in any other file is final.

    Both hold for each `Version` of a PMID separately, so an entry's `version` begins with that number.
    """
    numbered = _NUMBERED.search(file.name)
    sequence = numbered and f"20{numbered[1]}n{numbered[2]}"
    for one in XML.parse(file, partial(_record, sequence, file.name)):
        for written, edition in one.get("deletes", ()):
            version = f"{edition} {sequence or ''}~"
            tombstone = {"outcome": "deleted", "source_id": vocabulary.pmid(written), "version": version}
            yield (
                {"line": one["line"], **tombstone}
                if tombstone["source_id"]
                else rejected(one["line"], written, "bad_id")
            )
        if "deletes" not in one:
            yield one


def _record(sequence: str | None, file_name: str, root: Element) -> Entry:
    if root.tag in DELETIONS:
        return {"deletes": [(content(one), _edition(one)) for one in root.iterfind("PMID")]}
    citation = root.find("MedlineCitation" if root.tag == "PubmedArticle" else "BookDocument")
    if citation is None or (number := citation.find("PMID")) is None or plain(number.text) is None:
        raise BadRecord("missing_id")
    if (pmid := vocabulary.pmid(number.text)) is None:
        raise BadRecord("bad_id")
    revised = str(_day(citation.find("DateRevised")) or "0000")
    # A file without a number ranks after that year's update files, and its name breaks a tie.
    version = f"{_edition(number)} {sequence or revised[:4] + 'n9999'} {revised} {file_name}"
    return checked({"source_id": pmid, "pmid": pmid, "version": version, **_paper(root, citation)})


def _edition(pmid: Element) -> str:
    return f"{values.integer(pmid.get('Version')) or 1:03}"


def _paper(root: Element, citation: Element) -> Entry:
    article = next(citation.iterfind("Article"), citation)
    issue, book = article.find("Journal/JournalIssue"), citation.find("Book")
    published = next((one.find("PubDate") for one in (issue, book) if one is not None), None)
    online = article.find("ArticleDate")
    year = values.year(content(published, "Year") or content(published, "MedlineDate") or content(online, "Year"))
    types = [content(one) for one in article.iter("PublicationType")]
    title = _title(content(article, "ArticleTitle")) or _title(content(article, "VernacularTitle"))
    kind = vocabulary.kind(*types) if book is None else "chapter" if title else "book"
    corrected = _commented(citation, ERRATUM_FOR)
    # Each reference has a list of ids too.
    own_ids = [*root.iterfind("*/ArticleIdList/ArticleId"), *article.iterfind("ELocationID")]
    updates = (
        citation.iterfind("CommentsCorrectionsList/*[@RefType='UpdateIn']/RefSource") if kind == "preprint" else ()
    )
    first_page, last_page = _pages(article.find("Pagination"))
    people = (one for some in article.iterfind("AuthorList") if some.get("Type") != "editors" for one in some)
    headings = citation.iterfind("MeshHeadingList/MeshHeading/DescriptorName")
    return {
        "title": title or _title(content(book, "BookTitle")),
        "abstract": text(" ".join(map(_section, article.iterfind("Abstract/AbstractText")))),
        "keywords": distinct(text(content(one)) for one in citation.iterfind("KeywordList/Keyword")),
        "year": year,
        "date": next((day for day in map(_day, (published, online)) if day and day.year == year), None),
        "language": vocabulary.language(content(article, "Language")),
        "doi": _doi(own_ids),
        "published_doi": next(filter(None, (values.doi(content(one)) for one in updates)), None),
        "kind": "erratum" if corrected else kind,
        "retracted": "Retracted Publication" in types or None,
        "venue": _venue(citation, kind),
        "publisher": text(content(book, "Publisher/PublisherName")),
        "volume": text(content(issue, "Volume")),
        "issue": text(content(issue, "Issue")),
        "first_page": first_page,
        "last_page": last_page,
        # An invalid name is a misspelling that is kept beside its correction.
        "authors": bylines.numbered(_author(one) for one in people if one.get("ValidYN") != "N"),
        "fields": [
            {"source_id": plain(one.get("UI")), "name": name} for one in headings if (name := text(content(one)))
        ],
        "references": distinct(_cited(list(one.iter("ArticleId"))) for one in root.iter("Reference")),
        "erratum_for": corrected,
        "erratum_in": _commented(citation, ERRATUM_IN),
    }


def _commented(citation: Element, types: Sequence[str]) -> list[str]:
    """The PMID, or else the DOI, of each record that it is linked to in one of these ways."""
    links = (one for one in citation.iterfind("CommentsCorrectionsList/*") if one.get("RefType") in types)
    return distinct(vocabulary.pmid(content(one, "PMID")) or values.doi(content(one, "RefSource")) for one in links)


def _title(written: str | None) -> str | None:
    """Without the closing full stop, and without the brackets that mark a translation."""
    title = re.sub(r"(?<!\.)\.$", "", text(written) or "")
    title = re.sub(r"^\[((?:[^][]|\[[^][]*\])*)\]$", r"\1", title).removesuffix(" (author's transl)")
    return None if title.lower().rstrip(".") in ("", "not available", "in process citation") else title


def _section(section: Element) -> str:
    label, words = plain(section.get("Label")), plain(content(section)) or ""
    return f"{label}: {words}" if words and label not in (None, "UNLABELLED") else words


def _day(date: Element | None) -> datetime.date | None:
    return vocabulary.day(*(content(date, part) for part in ("Year", "Month", "Day")))


def _doi(ids: list[Element]) -> str | None:
    valid = (one for one in ids if "doi" in (one.get("IdType"), one.get("EIdType")) and one.get("ValidYN") != "N")
    return next(filter(None, (values.doi(content(one)) for one in valid)), None)


def _cited(ids: list[Element]) -> str | None:
    return next((vocabulary.pmid(one.text) for one in ids if one.get("IdType") == "pubmed"), None) or _doi(ids)


def _pages(pagination: Element | None) -> tuple[str | None, str | None]:
    """`1234-9` ends on page 1239."""
    first, last = values.pages(re.split(r"[;[]", content(pagination, "MedlinePgn") or "")[0])
    first, last = first or plain(content(pagination, "StartPage")), last or plain(content(pagination, "EndPage"))
    is_short = first and last and last.isdigit() and first[-len(last) :].isdigit() and len(last) < len(first)
    return first, first[: -len(last)] + last if first and last and is_short else last


def _venue(citation: Element, kind: str | None) -> Entry | None:
    journal, listing = citation.find("Article/Journal"), citation.find("MedlineJournalInfo")
    name = text(content(journal, "Title") or content(listing, "MedlineTA"))
    if name is None:
        name = text(content(citation, "Book/BookTitle")) if kind == "chapter" else None
        return {"name": name, "kind": "other"} if name else None
    issns = distinct(map(values.issn, (content(listing, "ISSNLinking"), content(journal, "ISSN"))))
    abbreviations = distinct(map(text, (content(listing, "MedlineTA"), content(journal, "ISOAbbreviation"))))
    return {
        "source_id": plain(content(listing, "NlmUniqueID")),
        "name": name,
        "kind": "repository" if kind == "preprint" else "journal",
        "issn": next(iter(issns), None),
        "other_issns": issns[1:] or None,
        "aliases": [one for one in abbreviations if one != name] or None,
    }


def _author(author: Element) -> Entry:
    given = content(author, "ForeName") or content(author, "Initials")
    orcids = (values.orcid(one.text) for one in author.findall("Identifier") if one.get("Source") == "ORCID")
    printed = distinct(values.name(content(one)) for one in author.iter("Affiliation"))
    return {
        "name": bylines.joined(given, content(author, "LastName"), content(author, "Suffix"))
        or values.name(content(author, "CollectiveName")),
        "orcid": next(orcids, None),
        "affiliations": [{"printed": one} for one in printed] or None,
    }


FORMATS = {"xml": Format(parse, XML.last_cut)}


def role_of(file: DumpFile) -> str | None:
    head = file.head().lstrip()
    return "xml" if head.startswith("<") and re.search(r"<Pubmed(?:Book)?Article(?:Set)?[\s/>]", head) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    """The highest version of a PMID wins. One that is deleted ranks last, so that an earlier one takes its place."""
    entries, edition = parser.entries(files, FORMATS, PAPER), "source_id || ' ' || version[:3]"
    deletions = entries.select("source_id", "outcome", "version").sql(
        f"SELECT {edition} AS edition, version FROM piece WHERE outcome = 'deleted' AND version[:3] > '001'"
    )
    last = deletions.by("edition").sql("SELECT edition, max(version) AS deleted_at FROM piece GROUP BY edition")
    if not (last := keep(last, parser.scratch / "deletions")).rows:
        return Parsed(entries)
    marked = entries.with_columns(edition=edition).looked_up(last, "edition", outer=True)
    demoted = marked.with_columns(
        outcome="IF(piece.version <= deleted_at, 'deleted', outcome)",
        version="IF(piece.version <= deleted_at, '', piece.version)",
    )
    return Parsed(demoted.drop("edition", "deleted_at"))


PUBMED = Source("PubMed", "XML with PubmedArticle records", role_of, read, FORMATS)
