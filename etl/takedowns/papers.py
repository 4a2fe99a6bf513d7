"""Decide whether a record is of a paper that was taken down. `subject` is that paper's fingerprint.

docs/guides/take-down-data.md states the rules in words.
"""

import re
from collections.abc import Iterator

from oag.etl.corrections.fingerprint import MAX_QUOTE_WORDS, Fingerprint, Trait, deletions, id_digests
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.papers.dois import PREPRINT, UNREGISTERED
from oag.etl.link.papers.notices import ERRATUM, SUPPLEMENT
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.records import Match, Record, Title, without_spaces

KEY_LETTERS = 12
"""A title's blocking keys are its first and last letters. In a title of twice this length, one survives a typo."""
MAX_YEARS_APART = 2


def title_keys(words: str) -> set[str]:
    """Return the blocking keys of a folded title: its first and its last `KEY_LETTERS` letters."""
    letters = without_spaces(words)
    return {letters[:KEY_LETTERS], letters[-KEY_LETTERS:]} - {""}


def paper_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match if the record is of the removed paper (`subject`), with the hashed facts that the record adds.

    A record that matches only by an id or a DOI adds no title, because that title may be another paper's.
    """
    if _is_subject(subject, record):
        is_confirmed = _has_title(subject, record.title) or subject.has(Trait.RECORD, *_signature(record))
        is_trusted = is_confirmed or not subject.has(Trait.IS_DESCRIBED)
        yield Match(True, set(_record_digests(subject, record) if is_trusted else id_digests(record.id)))


def snapshot_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match if a snapshot's record is of the removed paper, judged by its `paper_id`, or is a look-alike.

    The snapshot's other papers stay, unless they have exactly the subject's title and year. Those that share an
    identifier or the title are recorded as look-alikes.
    """
    is_duplicate = subject.has(Trait.VERSION, *_version(record)) and record.title.is_distinctive
    if record.row["paper_id"] in subject.ids or (is_duplicate and _is_subject(subject, record)):
        yield Match(True, set(_record_digests(subject, record)))
        return
    shared = {stable_hash(Trait.SHARED_ID, text) for text in record.identifiers if subject.has(Trait.ID, text)}
    if shared or _has_title(subject, record.title):
        other_record = stable_hash(Trait.OTHER_RECORD, *_signature(record))
        yield Match(False, shared | {other_record, stable_hash(Trait.OTHER_VERSION, *_version(record))})


def _is_subject(subject: Fingerprint, record: Record) -> bool:
    """Whether the record is of the removed paper. The strongest evidence is tested first."""
    if subject.has(Trait.EXEMPT_SIDE, stable_hash(Trait.SIDE, record.id)):
        return False
    has_id = subject.has_any(Trait.ID, (record.id, *(record.row["same_as"] or ())))
    has_id |= record.row.get("paper_id") in subject.ids
    if not subject.has(Trait.IS_DESCRIBED):
        return has_id
    is_known_record = subject.has(Trait.RECORD, *_signature(record))
    if is_known_record and not subject.has(Trait.PARSED_RECORD, *_signature(record)):
        return True
    # `shares_author` is None if it cannot be decided, so `is not False` means that the authors do not contradict.
    has_title, shares_author = _has_title(subject, record.title), _shares_author(subject, record)
    if subject.is_identified_by(record.identifiers):
        # The chapters of a book may have its DOI, and a source may have given a paper the wrong DOI.
        return has_title or shares_author is not False or not record.title.words
    version = _version(record)
    is_other = subject.has(Trait.OTHER_VERSION, *version) and not subject.has(Trait.VERSION, *version)
    if is_other or subject.has(Trait.OTHER_RECORD, *_signature(record)):
        return False
    if has_id and has_title and shares_author is not False:
        return True
    if _has_another_doi(subject, record) or not _is_near_in_time(subject, record, MAX_YEARS_APART):
        return False
    if is_known_record:
        return True
    if record.title.is_distinctive or (shares_author and not record.title.is_generic):
        return has_title and shares_author is not False
    # A short or generic title, such as "Editorial", also needs the same year and page.
    page = _page(record)
    has_other_page = bool(page) and subject.has(Trait.FLAG, "page") and not subject.has(Trait.PAGE, page)
    return has_title and bool(shares_author) and _is_near_in_time(subject, record, 0) and not has_other_page


def _has_title(subject: Fingerprint, title: Title) -> bool:
    """Whether the title is that of the removed paper: whole, cut at its colon, or with one typing error.

    The title of an erratum or a supplement also matches that of the paper that it belongs to.
    """
    forms = [letters for letters in (title.letters, without_spaces(title.head)) if letters]
    for notice in {title.notice, None if title.notice in (ERRATUM, SUPPLEMENT) else title.notice}:
        if subject.has_any(Trait.TITLE, (f"{notice} {letters}" for letters in forms)):
            return True
        if subject.has(Trait.MAIN_TITLE, f"{notice} {title.letters}"):
            return True
        if subject.has_any(Trait.TITLE_TYPO, _misspellings(title, notice)):
            return True
    return False


def _misspellings(title: Title, notice: str | None) -> set[str]:
    """Return keys for a long title with up to one letter deleted, so that titles one typo apart share a key.

    The keys include the title's numbers, so `Part I` is not `Part II`. A short title has none.
    """
    is_long = len(title.letters) >= 2 * KEY_LETTERS
    return {f"{notice} {title.numbers} {text}" for text in deletions(title.letters)} if is_long else set()


def _shares_author(subject: Fingerprint, record: Record) -> bool | None:
    """Whether the record shares a surname with the removed paper, or None if either has no author list.

    The first word of each name is tried too, because a source may put the surname first.
    """
    if not record.surnames or not subject.has(Trait.FLAG, "byline"):
        return None
    first_words = {mention.name.rotated.surname for mention in record.byline if mention.name.has_full_given_name}
    return subject.has_any(Trait.SURNAME, record.surnames | first_words)


def _primary_doi(record: Record) -> str | None:
    """Return the record's DOI, unless it is of a type that a paper may have besides that of its published version."""
    doi: str | None = record.row["doi"]
    is_secondary = not doi or record.title.notice or re.search(f"{PREPRINT}|{UNREGISTERED}", doi)
    return None if is_secondary else doi


def _has_another_doi(subject: Fingerprint, record: Record) -> bool:
    """Whether the record and the removed paper both have a DOI, and the record's is not one of that paper's."""
    doi = _primary_doi(record)
    is_known = subject.has(Trait.ID, f"doi:{doi}") or subject.has(Trait.SECOND_DOI, doi)
    return bool(doi) and subject.has(Trait.FLAG, "doi") and not is_known


def _is_near_in_time(subject: Fingerprint, record: Record, years: int) -> bool:
    """Whether the record is within `years` of the removed paper. True too for a missing year, or a notice (erratum)."""
    year = record.row["year"]
    if year is None or record.title.notice or not subject.has(Trait.FLAG, "year"):
        return True
    return subject.has_any(Trait.YEAR, range(year - years, year + years + 1))


def _page(record: Record) -> str | None:
    """Return the volume and first page, if the record has a page."""
    return record.row["first_page"] and f"{record.row['volume']} {record.row['first_page']}"


def _version(record: Record) -> tuple[object, ...]:
    """Return the values that distinguish the versions of a work: the type of notice, the title and the year."""
    return record.title.notice, record.title.letters, record.row["year"]


def _signature(record: Record) -> tuple[str, ...]:
    """Return the record's id with its authors' names. The id alone is not enough, because a source may reuse it."""
    return record.id, *(fold(mention.row["name"]) for mention in record.byline)


def _record_digests(subject: Fingerprint, record: Record) -> Iterator[int]:
    """Yield hashes of the ids, title, authors, year and page of a removed paper's record, to recognise it elsewhere.

    A second DOI is not recorded as an id, because it may be a source's mistake, and belong to another paper.
    """
    title, year, page = record.title, record.row["year"], _page(record)
    yield from id_digests(record.id)
    yield stable_hash(Trait.IS_DESCRIBED)
    yield stable_hash(Trait.RECORD, *_signature(record))
    yield stable_hash(Trait.VERSION, *_version(record))
    if "paper_id" not in record.row:
        yield stable_hash(Trait.PARSED_RECORD, *_signature(record))
    if _has_another_doi(subject, record) or subject.has(Trait.SECOND_DOI, record.row["doi"]):
        yield stable_hash(Trait.SECOND_DOI, record.row["doi"])
    else:
        yield from (digest for name in record.identifiers for digest in id_digests(name))
    yield from (stable_hash(Trait.SURNAME, surname) for surname in record.surnames)
    yield from (stable_hash(trait, value) for trait, value in ((Trait.YEAR, year), (Trait.PAGE, page)) if value)
    present = {"byline": record.surnames, "doi": _primary_doi(record), "year": year, "page": page}
    yield from (stable_hash(Trait.FLAG, name) for name, value in present.items() if value)
    for trait, letters in ((Trait.TITLE, title.letters), (Trait.MAIN_TITLE, without_spaces(title.head))):
        if letters:
            yield stable_hash(trait, f"{title.notice} {letters}")
            yield from (stable_hash(Trait.BLOCKING_KEY, text) for text in title_keys(letters))
    yield from (stable_hash(Trait.TITLE_TYPO, text) for text in _misspellings(title, title.notice))
    if words := [] if title.is_generic else title.words.split():
        yield stable_hash(Trait.QUOTE, *words[:2])
        for start in range(len(words) - MAX_QUOTE_WORDS + 1):
            yield stable_hash(Trait.QUOTE, *words[start : start + MAX_QUOTE_WORDS])
