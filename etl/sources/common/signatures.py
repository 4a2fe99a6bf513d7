"""Whose file this is, going by what no other source writes. The JSON of several would pass for one another's."""

import re


def _keys(names: str) -> str:
    return rf'"(?:{"|".join(names.split())})"\s*:'


_JSON = {
    "openalex": re.compile(_keys("publication_year authorships") + r'|"id"\s*:\s*"https:\\?/\\?/openalex\.org'),
    "crossref": re.compile(_keys("container-title date-parts is-referenced-by-count reference-count message-type")),
    "arxiv": re.compile(_keys("submitter authors_parsed journal-ref update_date")),
    "ror": re.compile(_keys("geonames_details geonames_city")),
    "aminer": re.compile(_keys("n_citation page_start fos indexed_abstract n_pubs venue_id mid")),
}
_AMINER_AT_A_PINCH = re.compile(_keys("year venue"))
_XML = {"dblp": re.compile(r"<dblp[\s/>]"), "pubmed": re.compile(r"<PubmedArticle(?:Set)?[\s>]")}
_TEXT = {
    "aminer": re.compile(r"^#(?:\*|index)", re.MULTILINE),
    "mag": re.compile(r"\A\d+\t(?:\d+[\t\n]|\{)"),
    "csv": re.compile(r'\A(?:.*\n){0,5}?(?:.*[,;\t])?"?(?:\w+ )?title"?[,;\t\n]', re.IGNORECASE),
}
UNMISTAKABLE = ("openalex", "crossref", "arxiv", "dblp", "pubmed", "ror")
"""The marks of the others are a hint, which their readers must confirm."""
_LOOKED_AT = 2**16
PARQUET = "PAR1"
"""How a Parquet file begins. Its other bytes may look like any mark."""


def other_source(head: str, source: str) -> str | None:
    """The source whose marks a file's beginning bears, if it bears none of `source`."""
    head = "" if head.startswith(PARQUET) else head[:_LOOKED_AT].lstrip()
    signatures = {"{": _JSON, "[": _JSON, "<": _XML}.get(head[:1], _TEXT)
    if source in signatures and signatures[source].search(head):
        return None
    first = head.partition("\n")[0].rstrip()
    if signatures is _JSON and first.endswith("}"):
        head = first  # A stray line further down is a reject.
    other = next((name for name, signature in signatures.items() if signature.search(head)), None)
    if other is None and signatures is _JSON and source != "aminer" and _AMINER_AT_A_PINCH.search(head):
        return "aminer"
    return other
