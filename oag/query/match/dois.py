"""The DOI in a reference, as typesetting and publishers' links present it."""

import re
import unicodedata

from oag.etl.normalize import values

_TYPOGRAPHY = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-") | dict.fromkeys("⁄∕", "/") | dict.fromkeys("”’»。", " "))
_SPACED = re.compile(r"(?<!\d)10\. ?\d{4,9} ?/ ?(?:\S*[./_-] (?=[a-z0-9]))*\S+")
"""Text that is copied from a PDF has a space wherever a line could break."""
_QUERY = re.compile(r"/*(?:(?:[?#&]|;jsessionid).*)?$")
_PAGE_OF_ARTICLE = re.compile(
    r"[./](?:full|full-text|fulltext|abstract|abs|short|long|summary|meta|html?|xml|e?pdf|epub|pdf\+html|figures?"
    r"|tables?|references|citations?|metrics|download|supplementary-material|supplemental|article-info|asset|suppl_file)"
    r"(?:[./+].*)?$"
)
_NOT_OF_THE_DOI = re.compile(r"^(10\.(?:1101|64898)/.*\d)v\d+$|^(10\.1093/.+/.+)/\d{5,}(?:/.*)?$")
"""bioRxiv's and medRxiv's version, and Oxford's own number for the article."""
_PREFIXES = {
    r"nature\.com/articles/([\w.-]+?)(?:\.pdf)?(?![\w-]|\.\w)": "10.1038/",
    r"elifesciences\.org/articles/(\d+)": "10.7554/elife.",
    r"aclanthology\.org/([\w.-]*\d)": "10.18653/v1/",
}
"""For links that hold only the end of the DOI."""


def repaired(text: str) -> str:
    """The text with each DOI in plain characters and in one piece."""

    def plain(word: re.Match[str]) -> str:
        normal = unicodedata.normalize("NFKC", word[0])
        return normal.translate(_TYPOGRAPHY) if re.search(r"10\.\d{4}", normal) else word[0]

    def joined(doi: re.Match[str]) -> str:
        return doi[0].replace(" ", "") if re.match(r"10\. |10\.\d+ ?/ ", doi[0]) else doi[0]

    text = re.sub(r"https?:// ?(?:dx\. ?)?doi\. ?org/ ?", "https://doi.org/", text)
    return re.sub(r"\S+", plain, _SPACED.sub(joined, text))


def possible_dois(text: str) -> list[str]:
    """The first DOI as it is written, and then without what a publisher's link adds to it."""
    if written := values.doi_in_prose(text):
        article = _PAGE_OF_ARTICLE.sub("", _QUERY.sub("", written))
        bare = _NOT_OF_THE_DOI.sub(lambda found: found[1] or found[2], article)
        return list(dict.fromkeys((written, bare)))
    return [prefix + found[1] for link, prefix in _PREFIXES.items() if (found := re.search(link, text.lower()))]
