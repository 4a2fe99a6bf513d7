"""Whether a record is of a paper that was taken down."""

import re
from collections.abc import Iterator

from oag.etl.corrections.fingerprint import QUOTED_WORDS, Fingerprint, Trait, deletions, id_digests
from oag.etl.link.papers.dois import PREPRINT, UNREGISTERED
from oag.etl.link.papers.notices import ERRATUM, SUPPLEMENT
from oag.etl.normalize.folding import fold, key
from oag.etl.takedowns.records import Match, Record, Title, squeezed

END_LETTERS = 12
"""A title of twice this length keeps one of its ends through a typing error."""
YEARS_APART = 2


def title_keys(words: str) -> set[str]:
    letters = squeezed(words)
    return {letters[:END_LETTERS], letters[-END_LETTERS:]} - {""}


def matches(known: Fingerprint, record: Record) -> Iterator[Match]:
    """A record that only an id or a DOI ties to the paper teaches no title, since that may be another paper's."""
    if _is_it(known, record):
        is_confirmed = _has_title(known, record.title) or known.has(Trait.RECORD, *_signature(record))
        is_trusted = is_confirmed or not known.has(Trait.IS_DESCRIBED)
        yield Match(True, set(_digests(known, record) if is_trusted else id_digests(record.name)))


def lookalikes(known: Fingerprint, record: Record) -> Iterator[Match]:
    """In the snapshot in which the paper was named. Other papers stay, unless they repeat its very title and year."""
    is_duplicate = known.has(Trait.VERSION, *_version(record)) and record.title.is_distinctive
    if record.row["paper_id"] in known.ids or (is_duplicate and _is_it(known, record)):
        yield Match(True, set(_digests(known, record)))
        return
    shared = {key(Trait.SHARED_ID, one) for one in record.identifiers if known.has(Trait.ID, one)}
    if shared or _has_title(known, record.title):
        others = {key(Trait.OTHER_RECORD, *_signature(record)), key(Trait.OTHER_VERSION, *_version(record))}
        yield Match(False, shared | others)


def _is_it(known: Fingerprint, record: Record) -> bool:
    if known.has(Trait.EXEMPT_SIDE, key(Trait.SIDE, record.name)):
        return False
    has_id = known.has_any(Trait.ID, (record.name, *(record.row["same_as"] or ())))
    has_id |= record.row.get("paper_id") in known.ids
    if not known.has(Trait.IS_DESCRIBED):
        return has_id
    is_member = known.has(Trait.RECORD, *_signature(record))
    if is_member and not known.has(Trait.PARSED_RECORD, *_signature(record)):
        return True
    has_title, shares_author = _has_title(known, record.title), _shares_author(known, record)
    if any(known.has(Trait.ID, one) and not known.has(Trait.SHARED_ID, one) for one in record.identifiers):
        # The chapters of a book may bear its DOI, and a source may have given a paper the wrong one.
        return has_title or shares_author is not False or not record.title.words
    version = _version(record)
    is_other = known.has(Trait.OTHER_VERSION, *version) and not known.has(Trait.VERSION, *version)
    if is_other or known.has(Trait.OTHER_RECORD, *_signature(record)):
        return False
    if has_id and has_title and shares_author is not False:
        return True
    if _has_another_doi(known, record) or not _is_near_in_time(known, record, YEARS_APART):
        return False
    if is_member:
        return True
    if record.title.is_distinctive or (shares_author and not record.title.is_generic):
        return has_title and shares_author is not False
    page = _page(record)
    is_elsewhere = bool(page) and known.has(Trait.HAS, "page") and not known.has(Trait.PAGE, page)
    return has_title and bool(shares_author) and _is_near_in_time(known, record, 0) and not is_elsewhere


def _has_title(known: Fingerprint, title: Title) -> bool:
    """Whole, cut at its colon, or with one typing error. An erratum or a supplement goes with its paper."""
    for notice in {title.notice, None if title.notice in (ERRATUM, SUPPLEMENT) else title.notice}:
        if known.has_any(Trait.TITLE, (f"{notice} {one}" for one in (title.letters, squeezed(title.head)) if one)):
            return True
        if known.has(Trait.MAIN_TITLE, f"{notice} {title.letters}"):
            return True
        if known.has_any(Trait.TITLE_TYPO, _misspellings(title, notice)):
            return True
    return False


def _misspellings(title: Title, notice: str | None) -> set[str]:
    """Numbers must agree, so that `Part I` is not taken for `Part II`."""
    is_long = len(title.letters) >= 2 * END_LETTERS
    return {f"{notice} {title.numbers} {one}" for one in deletions(title.letters)} if is_long else set()


def _shares_author(known: Fingerprint, record: Record) -> bool | None:
    """None where either has no byline. A name may be printed with its surname first."""
    if not record.surnames or not known.has(Trait.HAS, "byline"):
        return None
    first_words = {mention.name.turned.surname for mention in record.byline if mention.name.is_spelt_out}
    return known.has_any(Trait.SURNAME, record.surnames | first_words)


def _own_doi(record: Record) -> str | None:
    """Unless it is one that a paper may have beside the DOI of its published version."""
    doi: str | None = record.row["doi"]
    is_secondary = not doi or record.title.notice or re.search(f"{PREPRINT}|{UNREGISTERED}", doi)
    return None if is_secondary else doi


def _has_another_doi(known: Fingerprint, record: Record) -> bool:
    doi = _own_doi(record)
    is_known = known.has(Trait.ID, f"doi:{doi}") or known.has(Trait.SECOND_DOI, doi)
    return bool(doi) and known.has(Trait.HAS, "doi") and not is_known


def _is_near_in_time(known: Fingerprint, record: Record, years: int) -> bool:
    year = record.row["year"]
    if year is None or record.title.notice or not known.has(Trait.HAS, "year"):
        return True
    return known.has_any(Trait.YEAR, range(year - years, year + years + 1))


def _page(record: Record) -> str | None:
    return record.row["first_page"] and f"{record.row['volume']} {record.row['first_page']}"


def _version(record: Record) -> tuple[object, ...]:
    return record.title.notice, record.title.letters, record.row["year"]


def _signature(record: Record) -> tuple[str, ...]:
    """A record's id with its byline, since a source may give the id to another paper."""
    return record.name, *(fold(mention.row["name"]) for mention in record.byline)


def _digests(known: Fingerprint, record: Record) -> Iterator[int]:
    """A second DOI identifies nothing by itself, since it may be a source's mistake, and another paper's."""
    title, year = record.title, record.row["year"]
    yield from id_digests(record.name)
    yield from (key(Trait.IS_DESCRIBED), key(Trait.RECORD, *_signature(record)), key(Trait.VERSION, *_version(record)))
    if "paper_id" not in record.row:
        yield key(Trait.PARSED_RECORD, *_signature(record))
    if _has_another_doi(known, record) or known.has(Trait.SECOND_DOI, record.row["doi"]):
        yield key(Trait.SECOND_DOI, record.row["doi"])
    else:
        yield from (digest for name in record.identifiers for digest in id_digests(name))
    yield from (key(Trait.SURNAME, surname) for surname in record.surnames)
    yield from (key(trait, value) for trait, value in ((Trait.YEAR, year), (Trait.PAGE, _page(record))) if value)
    present = {"byline": record.surnames, "doi": _own_doi(record), "year": year, "page": _page(record)}
    yield from (key(Trait.HAS, name) for name, value in present.items() if value)
    for trait, letters in ((Trait.TITLE, title.letters), (Trait.MAIN_TITLE, squeezed(title.head))):
        if letters:
            yield key(trait, f"{title.notice} {letters}")
            yield from (key(Trait.BLOCKING_KEY, one) for one in title_keys(letters))
    yield from (key(Trait.TITLE_TYPO, one) for one in _misspellings(title, title.notice))
    if words := [] if title.is_generic else title.words.split():
        yield key(Trait.QUOTE, *words[:2])
        yield from (key(Trait.QUOTE, *words[at : at + QUOTED_WORDS]) for at in range(len(words) - QUOTED_WORDS + 1))
