"""Which name in a byline, if any, is of a person who was taken down.

Only a sure match teaches the fingerprint new ids and co-authors. Otherwise one source's id that lumps namesakes
together would lead to their papers, those to their other ids, and so on.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from oag.etl.corrections.fingerprint import Fingerprint, Trait, deletions, id_digests, quote_digest
from oag.etl.normalize.folding import fold, key
from oag.etl.normalize.names import Name, parse_name
from oag.etl.takedowns.records import Match, Mention, Record, full_names, is_common, short_name, squeezed
from oag.graph.schema.tables import HOMONYM_NUMBER

LONGEST_BYLINE = 50
"""On a longer one, a shared co-author says nothing."""
ENOUGH_EVIDENCE = 2
YEARS_APART = 10


class Level(IntEnum):
    UNRELATED = 0
    EXEMPT = 1
    NAMESAKE = 2
    BY_INITIALS = 3
    """Only the initial and a rare surname fit, in the person's years. A namesake in the same dumps rules it out."""
    LIKELY = 4
    """The name fits, and so do the circumstances."""
    ON_OWN_PAPER = 5
    IDENTIFIED = 6


def name_keys(name: Name) -> set[str]:
    return {short_name(name), *full_names(name)} if name.surname else set()


def matches(known: Fingerprint, record: Record) -> Iterator[Match]:
    """Every mention that is identified, or else the likeliest one."""
    levels = {mention.position: _level(known, record, mention) for mention in record.byline}
    best = max(record.byline, key=lambda one: (levels[one.position], _is_in_place(known, record, one)), default=None)
    for mention in record.byline:
        level = levels[mention.position]
        if level == Level.IDENTIFIED or (level >= Level.LIKELY and mention is best):
            yield Match(True, set(_digests(record, mention, level, _is_sure(known, record, mention))), mention.position)
        elif level == Level.BY_INITIALS and mention is best:
            yield Match(True, set(), mention.position)
        elif level == Level.NAMESAKE:
            yield Match(False, set(_namesake_digests(known, record, mention)), mention.position)
        elif level == Level.EXEMPT:
            places = {key(Trait.EXEMPT_POSITION, f"{paper} {mention.position}") for paper in _paper_keys(record)}
            yield Match(False, places, mention.position, is_exempt=True)
        elif _shares_only_the_initial(known, mention.name):
            yield Match(False, {key(Trait.HAS, "shared initial")})


def lookalikes(known: Fingerprint, record: Record) -> Iterator[Match]:
    """In the snapshot in which the person was named. Its other authors are other people, whatever their names."""
    for mention in record.byline:
        if mention.row["author_id"] in known.ids:
            yield Match(True, set(_digests(record, mention, Level.IDENTIFIED, is_sure=True)), mention.position)
        elif _fits(known, mention.name):
            yield Match(False, set(_namesake_digests(known, record, mention)), mention.position)
        elif _shares_only_the_initial(known, mention.name):
            yield Match(False, {key(Trait.HAS, "shared initial")})


def prints_name(known: Fingerprint, text: str) -> bool:
    """Whether a text has the person's surname beside their given name or initial."""
    words = fold(text).split()
    names = (
        parse_name(f"{given.title()} {word.title()}")
        for at, word in enumerate(words)
        for given in (*words[max(0, at - 2) : at], *words[at + 1 : at + 2])
        if len(given) == 1 or known.has(Trait.GIVEN_NAME, given)
    )
    return any(known.has(Trait.SHORT_NAME, short_name(name)) for name in names)


def _level(known: Fingerprint, record: Record, mention: Mention) -> Level:
    if _is_exempt(known, record, mention):
        return Level.EXEMPT
    if known.has(Trait.OTHER_RECORD, *_signature(record, mention)):
        return Level.NAMESAKE
    has_id = any(known.has(Trait.ID, one) and not known.has(Trait.SHARED_ID, one) for one in mention.ids)
    has_id |= mention.row.get("author_id") in known.ids
    if known.has(Trait.MENTION, *_signature(record, mention)) or (has_id and not known.has(Trait.IS_DESCRIBED)):
        return Level.IDENTIFIED
    papers, fits = _paper_keys(record), _fits(known, mention.name)
    is_own, is_likely = known.has_any(Trait.PAPER, papers), known.has_any(Trait.LIKELY_PAPER, papers)
    is_coauthor = known.has_any(Trait.COAUTHOR, full_names(mention.name) or [short_name(mention.name)])
    if known.has_any(Trait.NAMESAKE_PAPER, papers):
        if not (is_own or is_likely):
            return Level.NAMESAKE if fits else Level.UNRELATED
        # The person and a namesake both signed it.
        is_told_apart = bool(full_names(mention.name)) and not is_coauthor
        if not (fits and (has_id or is_told_apart or _is_in_place(known, record, mention))):
            return Level.UNRELATED
    if has_id and (fits or (not is_coauthor and _is_renamed(known, record, mention, is_own))):
        return Level.IDENTIFIED
    if is_own and (fits or (not is_coauthor and _resembles(known, record, mention))):
        return Level.ON_OWN_PAPER
    if not fits or _is_someone_else(known, mention):
        return Level.UNRELATED
    if is_likely or _evidence(known, record, mention) >= ENOUGH_EVIDENCE:
        return Level.LIKELY
    is_only_bearer = _name_evidence(known, mention.name) and not is_common(mention.name)
    return Level.BY_INITIALS if is_only_bearer and _is_in_their_years(known, record) else Level.UNRELATED


def _is_in_their_years(known: Fingerprint, record: Record) -> bool:
    year = record.row["year"]
    return year is None or known.has_any(Trait.YEAR, range(year - YEARS_APART, year + YEARS_APART + 1))


def _shares_only_the_initial(known: Fingerprint, name: Name) -> bool:
    return known.has(Trait.SHORT_NAME, short_name(name)) and not _fits(known, name)


def _is_exempt(known: Fingerprint, record: Record, mention: Mention) -> bool:
    """By a `different` line that names it, or the same place in another source's record of the paper."""
    sides = (key(Trait.SIDE, side) for side in (*mention.ids, f"{record.name}#{mention.position}"))
    places = (f"{paper} {mention.position}" for paper in _paper_keys(record))
    return known.has_any(Trait.EXEMPT_SIDE, sides) or known.has_any(Trait.EXEMPT_POSITION, places)


def _fits(known: Fingerprint, name: Name) -> bool:
    if (full := full_names(name)) and known.has(Trait.HAS, "full name"):
        return known.has_any(Trait.FULL_NAME, full)
    return known.has(Trait.SHORT_NAME, short_name(name))


def _resembles(known: Fingerprint, record: Record, mention: Mention) -> bool:
    """Enough on one of the person's own papers: a nickname, a second surname or a typing error."""
    name = mention.name
    if known.has_any(Trait.NAME_TYPO, _misspellings(name)) or known.has(Trait.SHORT_NAME, short_name(name)):
        return True
    has_surname = known.has_any(Trait.SURNAME, (*name.given, name.surname))
    return has_surname and (not is_common(name) or _is_in_place(known, record, mention))


def _is_renamed(known: Fingerprint, record: Record, mention: Mention, is_own: bool) -> bool:
    """Whether a known id under another name is still the person's. A source may have given it to someone else."""
    has_part = known.has(Trait.SURNAME, mention.name.surname) or known.has_any(Trait.GIVEN_NAME, mention.name.given)
    return has_part and (is_own or _has_orcid(known, mention) or _coauthor_evidence(known, record, mention) > 0)


def _has_orcid(known: Fingerprint, mention: Mention) -> bool:
    return bool(mention.orcid) and known.has(Trait.ID, mention.orcid)


def _is_someone_else(known: Fingerprint, mention: Mention) -> bool:
    """By an ORCID, or by the number with which DBLP tells namesakes apart."""
    proofs = {"orcid": mention.orcid, "dblp": next((one for one in mention.ids if _is_numbered(one)), None)}
    return any(one and known.has(Trait.HAS, name) and not known.has(Trait.ID, one) for name, one in proofs.items())


def _is_numbered(author_id: str) -> bool:
    return author_id.startswith("dblp:") and bool(re.search(HOMONYM_NUMBER, author_id))


def _is_in_place(known: Fingerprint, record: Record, mention: Mention) -> bool:
    return known.has_any(Trait.POSITION, (f"{paper} {mention.position}" for paper in _paper_keys(record)))


def _name_evidence(known: Fingerprint, name: Name) -> int:
    """A rare name that no other author bore is enough by itself. Its initials, or a common one, count for half."""
    is_full = known.has_any(Trait.FULL_NAME, full_names(name))
    if known.has(Trait.HAS, "namesake") or (not is_full and known.has(Trait.HAS, "shared initial")):
        return 0
    upright = name if known.has(Trait.SHORT_NAME, short_name(name)) else name.turned
    return int(is_full) + (not is_common(upright))


def _coauthor_evidence(known: Fingerprint, record: Record, mention: Mention) -> int:
    names = [other.name for other in record.byline if other is not mention and len(record.byline) <= LONGEST_BYLINE]
    rare = sum(known.has(Trait.COAUTHOR, short_name(name)) for name in names if not is_common(name))
    common = sum(known.has_any(Trait.COAUTHOR, full_names(name)) for name in names if is_common(name))
    return ENOUGH_EVIDENCE * rare + common


def _evidence(known: Fingerprint, record: Record, mention: Mention) -> int:
    same_place = known.has_any(Trait.AFFILIATION, mention.affiliations)
    return _name_evidence(known, mention.name) + _coauthor_evidence(known, record, mention) + same_place


def _paper_keys(record: Record) -> list[str]:
    return record.identifiers + [record.title.letters] * record.title.is_distinctive


def _signature(record: Record, mention: Mention) -> tuple[object, ...]:
    return record.name, mention.position, fold(mention.row["name"])


def _misspellings(name: Name) -> set[str]:
    return deletions(squeezed(str(name))) if name.is_spelt_out and not name.is_pinyin else set()


def _is_sure(known: Fingerprint, record: Record, mention: Mention) -> bool:
    if not known.has(Trait.IS_DESCRIBED) or known.has_any(Trait.PAPER, _paper_keys(record)):
        return True
    is_unique = bool(full_names(mention.name)) and _name_evidence(known, mention.name) >= ENOUGH_EVIDENCE
    return is_unique or _has_orcid(known, mention)


def _digests(record: Record, mention: Mention, level: Level, is_sure: bool) -> Iterator[int]:
    name, papers, signature = mention.name, _paper_keys(record), _signature(record, mention)
    yield from (key(Trait.MENTION, *signature), key(Trait.SIDE, f"{record.name}#{mention.position}"))
    yield from (key(Trait.PAPER if is_sure else Trait.LIKELY_PAPER, paper) for paper in papers)
    others = [other.name for other in record.byline if other is not mention and other.name.surname]
    has_twin = any(short_name(other) == short_name(name) for other in others)
    if has_twin:
        yield from (key(Trait.NAMESAKE_PAPER, paper) for paper in papers)
    if level == Level.IDENTIFIED or not has_twin:
        yield from (key(Trait.POSITION, f"{paper} {mention.position}") for paper in papers)
    if not is_sure:
        return
    yield from (*_name_digests(mention), key(Trait.YEAR, record.row["year"]))
    yield from (key(Trait.BLOCKING_KEY, one) for one in (*record.identifiers, record.title.letters, record.name))
    yield from (key(Trait.AFFILIATION, one) for one in mention.affiliations)
    for one in mention.ids:
        yield from id_digests(one)
        yield from [key(Trait.HAS, "dblp")] * _is_numbered(one) + [key(Trait.HAS, "orcid")] * (one == mention.orcid)
    for other in others:
        if len(record.byline) <= LONGEST_BYLINE or other.surname == name.surname:
            yield from (key(Trait.COAUTHOR, one) for one in name_keys(other))


def _name_digests(mention: Mention) -> Iterator[int]:
    yield key(Trait.IS_DESCRIBED)
    if not (name := mention.name).surname:
        return
    yield from (key(Trait.SHORT_NAME, short_name(name)), key(Trait.SURNAME, name.surname))
    yield from (key(Trait.BLOCKING_KEY, one) for one in name_keys(name))
    yield from (key(Trait.GIVEN_NAME, word) for word in name.given if len(word) > 1)
    yield from (key(Trait.NAME_TYPO, one) for one in _misspellings(name))
    for full in full_names(name):
        yield from (key(Trait.FULL_NAME, full), key(Trait.HAS, "full name"))
    printed = fold(mention.row["name"]).split()
    yield from map(quote_digest, (name.surname, *(word for word in printed if word[:2] == name.surname[:2])))


def _namesake_digests(known: Fingerprint, record: Record, mention: Mention) -> Iterator[int]:
    papers = _paper_keys(record)
    is_alike = bool(full_names(mention.name)) or not known.has(Trait.HAS, "full name")
    yield from (key(Trait.HAS, "shared initial"), *[key(Trait.HAS, "namesake")] * is_alike)
    yield from (key(Trait.NAMESAKE_PAPER, paper) for paper in papers)
    yield from (key(Trait.SHARED_ID, one) for one in mention.ids)
    if not papers:
        yield key(Trait.OTHER_RECORD, *_signature(record, mention))
