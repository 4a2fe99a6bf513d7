"""Read PubMed's XML: the yearly baseline, the daily update files, and responses from its API, EFetch.

An entry's `version` sorts as text. It starts with the three-digit `Version` attribute of the PMID, which is called its
*edition* here, and continues with the number of the file.
"""

import datetime
import re
from collections.abc import Iterator, Sequence
from functools import partial
from xml.etree.ElementTree import Element

from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import rejected_entry
from oag.etl.io.splitting import FileFormat
from oag.etl.io.xml_records import XmlLayout
from oag.etl.normalize import bylines, dates, identifiers, numeric, vocabulary
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.markup import element_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common.entries import PAPER_COLUMNS, validate_paper
from oag.etl.sources.common.json_values import distinct, first_present
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.lists.medline import bare_title
from oag.etl.sources.pubmed.grants import parse_grants
from oag.graph.spark.files import checkpoint, count_rows

DELETIONS = ("DeleteCitation", "DeleteDocument")
XML = XmlLayout(("PubmedArticle", "PubmedBookArticle", *DELETIONS), "PubmedArticleSet", ("PubmedBookArticleSet",))
ERRATUM_FOR = ("ErratumFor", "RetractionOf", "PartialRetractionOf", "ExpressionOfConcernFor")
ERRATUM_IN = ("ErratumIn", "RetractionIn", "PartialRetractionIn", "ExpressionOfConcernIn")
"""The `RefType`s that link a notice to its paper, and a paper to its notice."""
_MESH_HEADINGS = "MeshHeadingList/MeshHeading/DescriptorName"
_PUBLISHED_VERSIONS = "CommentsCorrectionsList/*[@RefType='UpdateIn']/RefSource"
_RETRACTIONS = "CommentsCorrectionsList/*[@RefType='RetractionIn']/RefSource"
_DAY_IN_REFERENCE = re.compile(r"\b(\d{4}) ([A-Z][a-z]{2}) (\d\d?)\b")
"""The date in a reference such as `Lancet. 2010 Feb 6;375(9713):445`."""
_NUMBERED_FILE = re.compile(r"(?:pubmed|medline)(\d\d)n(\d{4})[^/]*$", re.IGNORECASE)
"""NLM's name for a file, such as `pubmed26n0001.xml.gz`, with the year and the file's number."""


def parse_file(file: DumpFile) -> Iterator[Entry]:
    """Yield a parsed paper or a reject for each article, and a `deleted` row for each PMID in a list of deletions.

    NLM's files are numbered, and a later file overrides an earlier one. A deletion in an unnumbered file is final. Both
    rules apply to each edition of a PMID separately.
    """
    numbered = _NUMBERED_FILE.search(file.name)
    sequence = numbered and f"20{numbered[1]}n{numbered[2]}"
    for parsed in XML.parse(file, partial(_parse_record, sequence, file.name)):
        for raw_pmid, edition in parsed.get("deletes", ()):
            version = f"{edition} {sequence or ''}~"  # `~` sorts after the versions of the same file.
            pmid = identifiers.parse_pmid(raw_pmid)
            tombstone = {"line": parsed["line"], "outcome": "deleted", "source_id": pmid, "version": version}
            yield tombstone if pmid else rejected_entry(parsed["line"], raw_pmid, "bad_id")
        if "deletes" not in parsed:
            yield parsed


def _parse_record(sequence: str | None, file_name: str, root: Element) -> Entry:
    """Convert an article to a record's columns, or a list of deletions to `{"deletes": [(PMID, Version), ...]}`.

    `sequence` is the year and number of the file, such as `2026n0001`, if its name has them.
    """
    if root.tag in DELETIONS:
        return {"deletes": [(element_text(node), _edition(node)) for node in root.iterfind("PMID")]}
    citation = root.find("MedlineCitation" if root.tag == "PubmedArticle" else "BookDocument")
    if citation is None or (number := citation.find("PMID")) is None or clean_scalar(number.text) is None:
        raise BadRecord("missing_id")
    if (pmid := identifiers.parse_pmid(number.text)) is None:
        raise BadRecord("bad_id")
    revised = str(_parse_date(citation.find("DateRevised")) or "0000")
    # A file without a number ranks after that year's update files, and its name breaks a tie.
    version = f"{_edition(number)} {sequence or revised[:4] + 'n9999'} {revised} {file_name}"
    return validate_paper({"source_id": pmid, "pmid": pmid, "version": version, **_paper_columns(root, citation)})


def _edition(pmid: Element) -> str:
    """Return the PMID's `Version`, by default 1, padded with zeros so that versions sort as text."""
    return f"{numeric.parse_integer(pmid.get('Version')) or 1:03}"


def _paper_columns(root: Element, citation: Element) -> Entry:
    """Return the columns of an article, a book or a chapter, apart from its id and version."""
    article = next(citation.iterfind("Article"), citation)
    issue, book = article.find("Journal/JournalIssue"), citation.find("Book")
    published = next((node.find("PubDate") for node in (issue, book) if node is not None), None)
    online = article.find("ArticleDate")
    issue_year = element_text(published, "Year") or element_text(published, "MedlineDate")
    year = dates.parse_year(issue_year or element_text(online, "Year"))
    types = [element_text(node) for node in article.iter("PublicationType")]
    title = _title(element_text(article, "ArticleTitle")) or _title(element_text(article, "VernacularTitle"))
    kind = vocabulary.parse_paper_kind(*types) if book is None else "chapter" if title else "book"
    erratum_for = _linked_ids(citation, ERRATUM_FOR)
    # The path is exact, because each reference has an `ArticleIdList` too.
    own_ids = [*root.iterfind("*/ArticleIdList/ArticleId"), *article.iterfind("ELocationID")]
    updates = citation.iterfind(_PUBLISHED_VERSIONS) if kind == "preprint" else ()
    first_page, last_page = _pages(article.find("Pagination"))
    people = (node for names in article.iterfind("AuthorList") if names.get("Type") != "editors" for node in names)
    mesh = ((node, clean_text(element_text(node))) for node in citation.iterfind(_MESH_HEADINGS))
    return {
        "title": title or _title(element_text(book, "BookTitle")),
        "abstract": clean_text(" ".join(map(_abstract_section, article.iterfind("Abstract/AbstractText")))),
        "keywords": distinct(clean_text(element_text(node)) for node in citation.iterfind("KeywordList/Keyword")),
        "year": year,
        "date": next((day for day in map(_parse_date, (published, online)) if day and day.year == year), None),
        "language": vocabulary.parse_language(element_text(article, "Language")),
        "doi": _first_doi(own_ids),
        "pmcid": first_present(identifiers.parse_pmcid(node.text) for node in own_ids if node.get("IdType") == "pmc"),
        "published_doi": first_present(identifiers.parse_doi(element_text(node)) for node in updates),
        "kind": "erratum" if erratum_for else kind,
        "retracted": "Retracted Publication" in types or None,
        "retraction_date": _retraction_date(citation) if "Retracted Publication" in types else None,
        "venue": _venue(citation, kind),
        "publisher": clean_text(element_text(book, "Publisher/PublisherName")),
        "volume": clean_text(element_text(issue, "Volume")),
        "issue": clean_text(element_text(issue, "Issue")),
        "first_page": first_page,
        "last_page": last_page,
        # An invalid name is a misspelling that is kept beside its correction.
        "authors": bylines.number_authors(_author(node) for node in people if node.get("ValidYN") != "N"),
        "fields": [{"source_id": clean_scalar(node.get("UI")), "name": name} for node, name in mesh if name],
        "references": distinct(_reference_id(list(node.iter("ArticleId"))) for node in root.iter("Reference")),
        "erratum_for": erratum_for,
        "erratum_in": _linked_ids(citation, ERRATUM_IN),
        "funding": parse_grants(article),
    }


def _retraction_date(citation: Element) -> datetime.date | None:
    """Return the date of the first retraction notice, if the reference to it gives the day."""
    matches = (_DAY_IN_REFERENCE.search(element_text(node) or "") for node in citation.iterfind(_RETRACTIONS))
    return min(filter(None, (dates.date_from_parts(*match.groups()) for match in matches if match)), default=None)


def _linked_ids(citation: Element, types: Sequence[str]) -> list[str]:
    """Return the PMID, or else the DOI, of each record that the citation links to with one of these `RefType`s."""
    links = (link for link in citation.iterfind("CommentsCorrectionsList/*") if link.get("RefType") in types)
    return distinct(
        identifiers.parse_pmid(element_text(link, "PMID")) or identifiers.parse_doi(element_text(link, "RefSource"))
        for link in links
    )


def _title(raw: str | None) -> str | None:
    """Return the clean title, or None if it is absent or a placeholder."""
    title = bare_title(clean_text(raw) or "")
    return title if title.rstrip(".") else None


def _abstract_section(section: Element) -> str:
    """Return the text of one section of an abstract, after its label if it has one."""
    label, words = clean_scalar(section.get("Label")), clean_scalar(element_text(section)) or ""
    return f"{label}: {words}" if words and label not in (None, "UNLABELLED") else words


def _parse_date(date: Element | None) -> datetime.date | None:
    """Return the date in an element with `Year`, `Month` and `Day`, or None unless all three are valid."""
    return dates.date_from_parts(*(element_text(date, part) for part in ("Year", "Month", "Day")))


def _first_doi(ids: list[Element]) -> str | None:
    """Return the first DOI among `ArticleId` or `ELocationID` elements, skipping those marked as invalid."""
    valid = (node for node in ids if "doi" in (node.get("IdType"), node.get("EIdType")) and node.get("ValidYN") != "N")
    return first_present(identifiers.parse_doi(element_text(node)) for node in valid)


def _reference_id(ids: list[Element]) -> str | None:
    """Return the PMID among a reference's ids, or else its DOI."""
    pmids = (identifiers.parse_pmid(node.text) for node in ids if node.get("IdType") == "pubmed")
    return next(pmids, None) or _first_doi(ids)


def _pages(pagination: Element | None) -> tuple[str | None, str | None]:
    """Return the first and last page. A shortened last page is completed, so `1234-9` ends on page 1239."""
    first, last = numeric.parse_pages(re.split(r"[;[]", element_text(pagination, "MedlinePgn") or "")[0])
    first = first or clean_scalar(element_text(pagination, "StartPage"))
    last = last or clean_scalar(element_text(pagination, "EndPage"))
    if first and last and last.isdigit() and first[-len(last) :].isdigit() and len(last) < len(first):
        return first, first[: -len(last)] + last
    return first, last


def _venue(citation: Element, kind: str | None) -> Entry | None:
    """Return the journal, or the book that a chapter is in."""
    journal, journal_info = citation.find("Article/Journal"), citation.find("MedlineJournalInfo")
    name = clean_text(element_text(journal, "Title") or element_text(journal_info, "MedlineTA"))
    if name is None:
        name = clean_text(element_text(citation, "Book/BookTitle")) if kind == "chapter" else None
        return {"name": name, "kind": "other"} if name else None
    raw_issns = element_text(journal_info, "ISSNLinking"), element_text(journal, "ISSN")
    short_names = element_text(journal_info, "MedlineTA"), element_text(journal, "ISOAbbreviation")
    issns, abbreviations = distinct(map(identifiers.parse_issn, raw_issns)), distinct(map(clean_text, short_names))
    return {
        "source_id": clean_scalar(element_text(journal_info, "NlmUniqueID")),
        "name": name,
        "kind": "repository" if kind == "preprint" else "journal",
        "issn": next(iter(issns), None),
        "other_issns": issns[1:] or None,
        "aliases": [alias for alias in abbreviations if alias != name] or None,
    }


def _author(author: Element) -> Entry:
    """Convert a PubMed `Author` element to a dict with the person's or group's name, ORCID and affiliations."""
    forenames = element_text(author, "ForeName") or element_text(author, "Initials")
    orcids = (identifiers.parse_orcid(node.text) for node in author.findall("Identifier[@Source='ORCID']"))
    affiliations = distinct(clean_name(element_text(node)) for node in author.iter("Affiliation"))
    name = bylines.join_name_parts(forenames, element_text(author, "LastName"), element_text(author, "Suffix"))
    return {
        "name": name or clean_name(element_text(author, "CollectiveName")),
        "orcid": next(orcids, None),
        "affiliations": [{"printed": raw} for raw in affiliations] or None,
    }


FORMATS = {"xml": FileFormat(parse_file, XML.last_boundary)}


def role_of(file: DumpFile) -> str | None:
    """Return the format name `xml` if the file is PubMed's, or None for any other file."""
    head = file.head().lstrip()
    return "xml" if head.startswith("<") and re.search(r"<Pubmed(?:Book)?Article(?:Set)?[\s/>]", head) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse PubMed's files, and rank last each deleted *edition* of a paper (the `Version` attribute of its PMID).

    The highest edition of a PMID normally wins. If that edition is deleted, an earlier one must take its place.
    """
    entries = parser.entries(files, FORMATS, PAPER_COLUMNS)
    editions = entries.withColumn("edition", F.substring("version", 1, 3))
    deletions = editions.where("outcome = 'deleted' AND edition > '001'").groupBy("source_id", "edition")
    latest = checkpoint(deletions.agg(F.max("version").alias("deleted_at")), folder := parser.scratch / "deletions")
    if not count_rows(folder):
        return ParsedDump(entries)
    demoted = editions.join(latest, ["source_id", "edition"], "left").withColumns(
        {
            "outcome": F.expr("IF(version <= deleted_at, 'deleted', outcome)"),
            "version": F.expr("IF(version <= deleted_at, '', version)"),
        }
    )
    return ParsedDump(demoted.drop("edition", "deleted_at"))


PUBMED = Source("PubMed", "XML with PubmedArticle records", role_of, read, FORMATS)
