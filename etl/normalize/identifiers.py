"""Parse the identifiers of papers, people, venues, institutions and funders to one spelling each, or to None."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.emails import remove_emails
from oag.etl.normalize.markup import unescape_entities
from oag.graph.schema.tables import DOI_PATTERN

BARE_DOI = r"10\.[0-9]{4,9}/[A-Za-z0-9._()/:-]*[A-Za-z0-9]"
"""A DOI that needs no cleaning except to be put in lower case."""
_SIMPLE_DOI = re.compile(rf"(?:https?://(?:dx\.)?doi\.org/)?({BARE_DOI})")
_DOI_IN_TEXT = re.compile(r"(?<![0-9])10\.[0-9]{4,9}(?:\.[0-9]+)*/\S+")
_VALID_DOI = re.compile(DOI_PATTERN)
_ESCAPE_CHARACTER = re.compile(r"[%&{}\\]")
_DOI_RESOLVER = re.compile(r"https?://(?:[a-z]+\.)?doi\.(?:org|acm\.org|ieeecomputersociety\.org)/", re.IGNORECASE)
_ARXIV = re.compile(
    r"(?:arxiv\.org/(?:abs|pdf)/|10\.48550/arxiv\.|^abs/)(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})", re.IGNORECASE
)
_SUBJECT_CLASS = re.compile(r"\.[a-z]{2}/")
"""The `.AI` of `cs.AI/0101001`, which is not part of the id."""
_PMCID = re.compile(
    r"(?:^|(?:nih\.gov(?:/pmc)?|europepmc\.org)/articles?/(?:pmc/)?)(?:pmc)?([1-9][0-9]{0,9})(?:\.[0-9]+)?/?$", re.I
)
_ORCID = re.compile(r"(\d{4})-?(\d{4})-?(\d{4})-?(\d{3}[\dX])", re.ASCII)
_ISSN = re.compile(r"\b(\d{4})-?(\d{3}[\dX])\b", re.ASCII)


def parse_doi(value: object) -> str | None:
    """Return a bare DOI in lower case, from a value that may be a URL or contain BibTeX's escapes."""
    if type(value) is str and (simple := _SIMPLE_DOI.fullmatch(value)):
        return simple[1].lower()
    text = clean_scalar(value)
    if text is None:
        return None
    if _ESCAPE_CHARACTER.search(text):
        text = remove_emails(re.sub(r"[{}\\]", "", unescape_entities(unquote(text))))
    match = _DOI_IN_TEXT.search(text)
    doi = match[0].lower().rstrip(".,;") if match else ""
    return doi if _VALID_DOI.fullmatch(doi) else None


def find_doi_in_prose(text: str) -> str | None:
    """Return the first DOI in running text, without the punctuation or unmatched closing brackets that follow it."""
    doi, opener_of = parse_doi(unquote(text)), {")": "(", "]": "["}
    while doi and (doi[-1] in "\"'.,;>" or doi.count(doi[-1]) > doi.count(opener_of.get(doi[-1], doi[-1]))):
        doi = doi[:-1]
    return doi


def find_doi_in_urls(urls: Iterable[str]) -> str | None:
    """Return the first DOI among links to a resolver, preferring a registered DOI to ACM's 10.5555 numbers."""
    unregistered = None
    for url in urls:
        if _DOI_RESOLVER.match(url) and (doi := parse_doi(url)):
            if not doi.startswith("10.5555/"):
                return doi
            unregistered = unregistered or doi
    return unregistered


def find_arxiv_id(candidates: Iterable[str | None]) -> str | None:
    """Return the first arXiv id, without its version, among links, DOIs and DBLP's volumes such as `abs/1612.03651`."""
    for text in candidates:
        # A search that ignores case is slow, so first rule out the texts that cannot match.
        if text and ("x" in text or "X" in text or text[0] in "aA") and (match := _ARXIV.search(text)):
            return _SUBJECT_CLASS.sub("/", match[1].lower())
    return None


def parse_arxiv_id(text: str | None) -> str | None:
    """Return the arXiv id in a link, in a bare id, or in `arXiv:ID` as it is printed on a paper's first page."""
    return find_arxiv_id([re.sub(r"(?i)arxiv:\s*|^\s*(?=\S+\s*$)", "arxiv.org/abs/", text or "")])


def parse_pmid(value: object) -> str | None:
    """Return a PubMed id, from the number or from a link that ends in it."""
    match = re.search(r"(?:^|[/: ])0*([1-9][0-9]{0,9})(?:\.0+|/)?$", clean_scalar(value) or "")
    return match[1] if match else None


def parse_pmcid(value: object) -> str | None:
    """Return a PubMed Central id in the form `PMC123`, from the id, its number, or a link to the article."""
    match = _PMCID.search(clean_scalar(value) or "")
    return f"PMC{match[1]}" if match else None


def parse_funder_doi(value: object) -> str | None:
    """Return a DOI of Crossref's Open Funder Registry, from the DOI, its URL, or the number after its prefix."""
    match = re.search(r"(?:^|10\.13039/)([0-9]{9,12})$", clean_scalar(value) or "")
    return f"10.13039/{match[1]}" if match else None


def parse_orcid(value: object) -> str | None:
    """Return an ORCID in the form `0000-0002-1825-009X`. The check digit is not verified."""
    match = None if value is None else _ORCID.search((clean_scalar(value) or "").upper())
    return "-".join(match.groups()) if match else None


def parse_issn(value: object) -> str | None:
    """Return an ISSN in the form `1234-567X`, unless it is the placeholder `0000-0000`."""
    match = None if value is None else _ISSN.search((clean_scalar(value) or "").upper())
    return "-".join(match.groups()) if match and match[1] + match[2] != "00000000" else None


def parse_ror(value: object) -> str | None:
    """Return a bare ROR id, from the id or from its URL."""
    match = re.search(r"(?:^|ror\.org/)(0[a-z0-9]{6}[0-9]{2})$", (clean_scalar(value) or "").lower())
    return match[1] if match else None


def parse_grid(value: object) -> str | None:
    """Return a GRID id such as `grid.10939.32`, from the id or from its URL."""
    match = re.search(r"grid\.[0-9]+\.[0-9a-f]+$", (clean_scalar(value) or "").lower())
    return match[0] if match else None
