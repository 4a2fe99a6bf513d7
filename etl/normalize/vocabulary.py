"""Our words for what catalogues and reference managers each have their own for: kinds, languages, months."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import pycountry

from oag.etl.normalize import values
from oag.etl.normalize.values import plain
from oag.graph.schema.tables import AFFILIATION_KINDS

_KINDS = {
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
KINDS = {word: kind for kind, words in _KINDS.items() for word in words.split()}
VENUE_OF_KIND = {
    "article": "journal", "editorial": "journal", "conference": "conference", "proceedings": "conference",
    "preprint": "repository", "chapter": "other", "book": "other",
}  # fmt: skip
NOT_A_PAPER = frozenset(
    "component grant peer-review journal journal-issue journal-volume book-series book-set proceedings-series "
    "report-series report-component supplementary-materials libguides".split()
)
"""Crossref's and OpenAlex's types for what is part of a publication, holds publications, or is none."""
DELETED_DOIS = "crossref listing of deleted dois"
"""The journal to which Crossref moves a DOI that is withdrawn."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def kind(*written: object) -> str | None:
    """Of several, such as `Journal Article` and `Published Erratum`, the one that says most."""
    found = {KINDS.get(re.sub(r"[\W_]", "", word.lower()), "other") for word in map(plain, written) if word}
    return min(found, key=lambda one: (one == "other", one == "article", one != "erratum", one), default=None)


def language(value: object) -> str | None:
    """The two-letter code, from that, `en-GB`, `ger` or `German`."""
    written = plain(value)
    return written and _language(re.split(r"[-_;,.]", unicodedata.normalize("NFKC", written).lower())[0].strip()[:40])


@lru_cache(maxsize=1_000)
def _language(word: str) -> str | None:
    if len(word) == 2:
        return word
    found = (pycountry.languages.get(**{key: word}) for key in ("bibliographic", "alpha_3", "name"))
    known = next(filter(None, found), None)
    return None if word == "und" else getattr(known, "alpha_2", word) or None


def month(value: object) -> int | None:
    name = (plain(value) or "")[:3].lower()
    return MONTHS.index(name) + 1 if name in MONTHS else values.integer(value)


def day(year: object, its_month: object = None, its_day: object = None) -> datetime.date | None:
    """The date, where all three parts are given and make one."""
    try:
        return datetime.date(values.year(year) or 0, month(its_month) or 0, values.integer(its_day) or 0)
    except (ValueError, OverflowError):
        return None


def moment(value: object) -> str | None:
    """When a record was last changed, as text that sorts by time."""
    try:
        time = datetime.datetime.fromisoformat(plain(value) or "")
        return (time.astimezone(datetime.UTC) if time.tzinfo else time).replace(tzinfo=None).isoformat()
    except (ValueError, OverflowError):
        date = values.date(value)
        return f"{date}T00:00:00" if date else None


def ror(value: object) -> str | None:
    match = re.search(r"(?:^|ror\.org/)(0[a-z0-9]{6}[0-9]{2})$", (plain(value) or "").lower())
    return match[1] if match else None


def grid(value: object) -> str | None:
    match = re.search(r"grid\.[0-9]+\.[0-9a-f]+$", (plain(value) or "").lower())
    return match[0] if match else None


def organization_kind(types: Iterable[object]) -> str | None:
    """ROR lists `funder` beside an organisation's main type, so it counts only where it stands alone."""
    written = {(plain(one) or "").lower() for one in types}
    return next((kind for kind in AFFILIATION_KINDS if kind in written), None)


def pmid(value: object) -> str | None:
    """From the number, or from a link that ends in it."""
    match = re.search(r"(?:^|[/: ])0*([1-9][0-9]{0,9})(?:\.0+|/)?$", plain(value) or "")
    return match[1] if match else None


def country(value: object) -> str | None:
    code = (plain(value) or "").upper()
    return code if re.fullmatch("[A-Z]{2}", code) else None
