"""Recognise a file that was given under the wrong source's flag.

A source's *signature* is a pattern that no other source writes. The readers cannot do this check themselves, because
the JSON of several sources would pass for one another's.
"""

import re


def _any_key(names: str) -> str:
    """Return a pattern that matches any of these space-separated names as a JSON key."""
    return rf'"(?:{"|".join(names.split())})"\s*:'


_JSON = {
    "openalex": re.compile(_any_key("publication_year authorships") + r'|"id"\s*:\s*"https:\\?/\\?/openalex\.org'),
    "crossref": re.compile(_any_key("container-title date-parts is-referenced-by-count reference-count message-type")),
    "arxiv": re.compile(_any_key("submitter authors_parsed journal-ref update_date")),
    "ror": re.compile(_any_key("geonames_details geonames_city")),
    "aminer": re.compile(_any_key("n_citation page_start fos indexed_abstract n_pubs venue_id mid")),
}
_WEAK_AMINER = re.compile(_any_key("year venue"))
"""Keys that suggest AMiner's JSON, if no other signature matches."""
_XML = {"dblp": re.compile(r"<dblp[\s/>]"), "pubmed": re.compile(r"<PubmedArticle(?:Set)?[\s>]")}
_TEXT = {
    "aminer": re.compile(r"^#(?:\*|index)", re.MULTILINE),
    "mag": re.compile(r"\A\d+\t(?:\d+[\t\n]|\{)"),
    "csv": re.compile(r'\A(?:.*\n){0,5}?(?:.*[,;\t])?"?(?:\w+ )?title"?[,;\t\n]', re.IGNORECASE),
}
UNMISTAKABLE = ("openalex", "crossref", "arxiv", "dblp", "pubmed", "ror")
"""The sources whose signature is proof. For the others it is a hint, which the source's `role_of` must confirm."""
_CHARACTERS_SEARCHED = 2**16
PARQUET_MAGIC = "PAR1"
"""The first bytes of a Parquet file. Its other bytes could match any signature by chance."""


def other_source(head: str, source: str) -> str | None:
    """Return which other source a file that starts with `head` seems to come from, judging by typical keys or tags.

    Return None if the file looks like one of `source`'s, or like no source's.
    """
    head = "" if head.startswith(PARQUET_MAGIC) else head[:_CHARACTERS_SEARCHED].lstrip()
    signatures = {"{": _JSON, "[": _JSON, "<": _XML}.get(head[:1], _TEXT)
    if source in signatures and signatures[source].search(head):
        return None
    first_line = head.partition("\n")[0].rstrip()
    if signatures is _JSON and first_line.endswith("}"):
        head = first_line  # In JSON lines, another source's record further down is only a reject.
    other = next((name for name, signature in signatures.items() if signature.search(head)), None)
    if other is None and signatures is _JSON and source != "aminer" and _WEAK_AMINER.search(head):
        return "aminer"
    return other
