"""Map each source's terms for kinds of paper, kinds of organisation, languages and countries to the graph's."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import pycountry

from oag.etl.normalize.cleaning import clean_scalar
from oag.graph.schema.tables import AFFILIATION_KINDS

_TERMS_BY_KIND = {
    "article": "article journalarticle journal journalpaper researcharticle originalarticle review reviewarticle "
    "letter note shortsurvey datapaper softwarepaper articleinpress casereports j",
    "conference": "conference conferencepaper proceedingsarticle proceedingspaper inproceedings conferencearticle "
    "conferenceproceeding workshop workshoppaper proceeding c",
    "preprint": "preprint postedcontent workingpaper",
    "book": "book monograph editedbook referencebook b",
    "chapter": "chapter bookchapter booksection bookpart incollection inbook referenceentry encyclopediaarticle",
    "proceedings": "proceedings conferencereview",
    "thesis": "thesis dissertation phdthesis mastersthesis doctoralthesis academicdissertation",
    "report": "report techreport technicalreport",
    "dataset": "dataset database data",
    "patent": "patent p",
    "editorial": "editorial editorialmaterial",
    "erratum": "erratum correction corrigendum publishederratum retraction retractionnotice retractionofpublication "
    "expressionofconcern",
}
KIND_BY_TERM = {word: kind for kind, words in _TERMS_BY_KIND.items() for word in words.split()}
"""The kind of paper for each source's term, written in lower case without spaces or punctuation."""
VENUE_KIND_BY_PAPER_KIND = {
    "article": "journal", "editorial": "journal", "conference": "conference", "proceedings": "conference",
    "preprint": "repository", "chapter": "other", "book": "other",
}  # fmt: skip
NON_PAPER_TYPES = frozenset(
    "component grant peer-review journal journal-issue journal-volume book-series book-set proceedings-series "
    "report-series report-component supplementary-materials libguides".split()
)
"""Crossref's and OpenAlex's types for a part of a publication, a container of publications, or something else."""
DELETED_DOIS_JOURNAL = "crossref listing of deleted dois"
"""The journal to which Crossref moves a withdrawn DOI."""


def parse_paper_kind(*terms: object) -> str | None:
    """Return the most specific kind of paper among a source's terms.

    For example, `Journal Article` and `Published Erratum` give `erratum`. An unknown term counts as `other`.
    """
    kinds = {KIND_BY_TERM.get(re.sub(r"[\W_]", "", term.lower()), "other") for term in map(clean_scalar, terms) if term}
    return min(kinds, key=lambda name: (name == "other", name == "article", name != "erratum", name), default=None)


def parse_language(value: object) -> str | None:
    """Return the two-letter language code, from a value such as `en`, `en-GB`, `ger` or `German`."""
    text = clean_scalar(value)
    return text and _language_code(re.split(r"[-_;,.]", unicodedata.normalize("NFKC", text).lower())[0].strip()[:40])


@lru_cache(maxsize=1_000)
def _language_code(word: str) -> str | None:
    """Look up a language's code. An unknown word is kept, and `und` (undetermined) gives None."""
    if len(word) == 2:
        return word
    lookups = (pycountry.languages.get(**{key: word}) for key in ("bibliographic", "alpha_3", "name"))
    known = next(filter(None, lookups), None)
    return None if word == "und" else getattr(known, "alpha_2", word) or None


def parse_organization_kind(types: Iterable[object]) -> str | None:
    """Return an organisation's kind. ROR lists `funder` beside the main type, so it counts only if it is alone."""
    terms = {(clean_scalar(term) or "").lower() for term in types}
    return next((kind for kind in AFFILIATION_KINDS if kind in terms), None)


def parse_country(value: object) -> str | None:
    """Return a two-letter country code in upper case, or None for anything else."""
    code = (clean_scalar(value) or "").upper()
    return code if re.fullmatch("[A-Z]{2}", code) else None


@lru_cache(maxsize=1_000)
def parse_country_name(name: str | None) -> str | None:
    """Return the two-letter code for the English name of a country, or None for anything else."""
    try:
        return str(pycountry.countries.lookup(clean_scalar(name) or "").alpha_2)
    except LookupError:
        return None
