"""Extract the DOI from a reference, undoing the damage from typesetting and the additions in publishers' links."""

import re
import unicodedata

from oag.etl.normalize import identifiers

_TYPOGRAPHY = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-") | dict.fromkeys("⁄∕", "/") | dict.fromkeys("”’»。", " "))
_SPACED = re.compile(r"(?<!\d)10\. ?\d{4,9} ?/ ?(?:\S*[./_-] (?=[a-z0-9]))*\S+")
"""A DOI with spaces in it. Text that is copied from a PDF has a space wherever a line could break."""
_URL_QUERY = re.compile(r"/*(?:(?:[?#&]|;jsessionid).*)?$")
_VIEW_SUFFIX = re.compile(
    r"[./](?:full|full-text|fulltext|abstract|abs|short|long|summary|meta|html?|xml|e?pdf|epub|pdf\+html|figures?"
    r"|tables?|references|citations?|metrics|download|supplementary-material|supplemental|article-info|asset|suppl_file)"
    r"(?:[./+].*)?$"
)
"""The end of a link that selects one view of an article, such as `/full` or `.pdf`."""
_PUBLISHER_SUFFIX = re.compile(r"^(10\.(?:1101|64898)/.*\d)v\d+$|^(10\.1093/.+/.+)/\d{5,}(?:/.*)?$")
"""A DOI followed by bioRxiv's or medRxiv's version, or by Oxford's own number for the article."""
_PREFIXES = {
    r"nature\.com/articles/([\w.-]+?)(?:\.pdf)?(?![\w-]|\.\w)": "10.1038/",
    r"elifesciences\.org/articles/(\d+)": "10.7554/elife.",
    r"aclanthology\.org/([\w.-]*\d)": "10.18653/v1/",
}
"""The start of the DOI, for each kind of link that contains only its end."""


def repair_dois(text: str) -> str:
    """Return the text with each DOI in plain characters and without spaces."""

    def to_plain(word: re.Match[str]) -> str:
        """Replace typographic dashes, slashes and quotes in a word, if it contains a DOI."""
        normal = unicodedata.normalize("NFKC", word[0])
        return normal.translate(_TYPOGRAPHY) if re.search(r"10\.\d{4}", normal) else word[0]

    def remove_spaces(doi: re.Match[str]) -> str:
        """Remove all spaces from a matched DOI, if it has one after `10.` or after its first slash."""
        return doi[0].replace(" ", "") if re.match(r"10\. |10\.\d+ ?/ ", doi[0]) else doi[0]

    text = re.sub(r"https?:// ?(?:dx\. ?)?doi\. ?org/ ?", "https://doi.org/", text)
    return re.sub(r"\S+", to_plain, _SPACED.sub(remove_spaces, text))


def possible_dois(text: str) -> list[str]:
    """Return the DOIs to try for a text: its first DOI as written, and then without a link's suffix such as `/full`.

    If it has no DOI, one is derived from any link to Nature, eLife or the ACL Anthology.
    """
    if doi := identifiers.find_doi_in_prose(text):
        article = _VIEW_SUFFIX.sub("", _URL_QUERY.sub("", doi))
        return list(dict.fromkeys((doi, _PUBLISHER_SUFFIX.sub(r"\1\2", article))))
    return [prefix + match[1] for link, prefix in _PREFIXES.items() if (match := re.search(link, text.lower()))]
