"""Decide which mention in an author list, if any, is of a person who was taken down.

`subject` is that person's fingerprint, and a *namesake* is another author with the same name.
docs/guides/take-down-data.md states the rules in words.

Only a sure match adds new ids and co-authors to the fingerprint. Otherwise a source's author id that lumps namesakes
together would lead to their papers, those papers to their other ids, and so on.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from oag.etl.corrections.fingerprint import Fingerprint, Trait, deletions, id_digests, quote_digest
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import Name, parse_name
from oag.etl.takedowns.records import Match, Mention, Record, full_names, is_common, short_name, without_spaces
from oag.graph.schema.tables import HOMONYM_NUMBER

MAX_BYLINE_LENGTH = 50
"""In a longer author list, a shared co-author is no evidence."""
MIN_EVIDENCE = 2
"""The points of evidence, from the name, co-authors and affiliation, that make a match likely."""
MAX_YEARS_APART = 10


class MatchLevel(IntEnum):
    """How surely a mention is the person who was taken down. Mentions from `BY_INITIALS` up can be removed."""

    UNRELATED = 0
    EXEMPT = 1
    """A `different` line says that it is someone else."""
    NAMESAKE = 2
    BY_INITIALS = 3
    """Only the initial and a rare surname fit, near the person's years. A namesake in the dumps rules this out."""
    LIKELY = 4
    """The name fits, and there is enough other evidence."""
    ON_OWN_PAPER = 5
    """The name fits or resembles the person's, on a paper that is known to be theirs."""
    IDENTIFIED = 6
    """The mention is already known, or has one of the person's ids."""


def name_keys(name: Name) -> set[str]:
    """Return the blocking keys of a name: its initial with its surname, and its spelt-out forms."""
    return {short_name(name), *full_names(name)} if name.surname else set()


def person_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match for each author of the record who is certainly the removed person, or else for the likeliest.

    Look-alikes, such as other people with the same name, are yielded too, with `is_removed` false.
    """
    levels = {mention.position: _match_level(subject, record, mention) for mention in record.byline}
    best = max(record.byline, key=lambda m: (levels[m.position], _has_known_position(subject, record, m)), default=None)
    for mention in record.byline:
        level = levels[mention.position]
        if level == MatchLevel.IDENTIFIED or (level >= MatchLevel.LIKELY and mention is best):
            digests = _mention_digests(record, mention, level, _is_sure(subject, record, mention))
            yield Match(True, set(digests), mention.position)
        elif level == MatchLevel.BY_INITIALS and mention is best:
            yield Match(True, set(), mention.position)
        elif level == MatchLevel.NAMESAKE:
            yield Match(False, set(_namesake_digests(subject, record, mention)), mention.position)
        elif level == MatchLevel.EXEMPT:
            traits = {Trait.EXEMPT_POSITION, _sparing_trait(subject, record, mention)}
            positions = {stable_hash(trait, value) for trait in traits for value in _position_keys(record, mention)}
            yield Match(False, positions, mention.position, is_exempt=True)
        elif _shares_only_the_initial(subject, mention.name):
            yield Match(False, {stable_hash(Trait.FLAG, "shared initial")})


def snapshot_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match for each author in a snapshot's record who has the removed person's `author_id`.

    The snapshot's other authors are other people, whatever their names, and are recorded as look-alikes.
    """
    for mention in record.byline:
        if mention.row["author_id"] in subject.ids:
            digests = _mention_digests(record, mention, MatchLevel.IDENTIFIED, is_sure=True)
            published = stable_hash(Trait.PUBLISHED_MENTION, *_signature(record, mention))
            yield Match(True, {published, *digests}, mention.position)
        elif _name_fits(subject, mention.name):
            # A snapshot has only the paper's title, which the record's own may differ from.
            own_record = stable_hash(Trait.OTHER_RECORD, *_signature(record, mention))
            yield Match(False, {own_record, *_namesake_digests(subject, record, mention)}, mention.position)
        elif _shares_only_the_initial(subject, mention.name):
            yield Match(False, {stable_hash(Trait.FLAG, "shared initial")})


def contains_name(subject: Fingerprint, text: str) -> bool:
    """Whether a text has the removed person's surname next to their given name or initial."""
    words = fold(text).split()
    names = (
        parse_name(f"{given.title()} {word.title()}")
        for i, word in enumerate(words)
        for given in (*words[max(0, i - 2) : i], *words[i + 1 : i + 2])
        if len(given) == 1 or subject.has(Trait.GIVEN_NAME, given)
    )
    return any(subject.has(Trait.SHORT_NAME, short_name(name)) for name in names)


def _match_level(subject: Fingerprint, record: Record, mention: Mention) -> MatchLevel:
    """Decide how surely a mention is the removed person (`subject`). The strongest evidence is tested first."""
    if _is_exempt(subject, record, mention):
        return MatchLevel.EXEMPT
    signature = _signature(record, mention)
    if subject.has(Trait.OTHER_RECORD, *signature) and not subject.has(Trait.PUBLISHED_MENTION, *signature):
        return MatchLevel.NAMESAKE
    has_id = subject.is_identified_by(mention.ids) or mention.row.get("author_id") in subject.ids
    if subject.has(Trait.MENTION, *signature) or (has_id and not subject.has(Trait.IS_DESCRIBED)):
        return MatchLevel.IDENTIFIED
    papers, name_fits = _paper_keys(record), _name_fits(subject, mention.name)
    is_own_paper, is_likely_paper = subject.has_any(Trait.PAPER, papers), subject.has_any(Trait.LIKELY_PAPER, papers)
    is_coauthor = subject.has_any(Trait.COAUTHOR, full_names(mention.name) or [short_name(mention.name)])
    if subject.has_any(Trait.NAMESAKE_PAPER, papers):
        if not (is_own_paper or is_likely_paper):
            return MatchLevel.NAMESAKE if name_fits else MatchLevel.UNRELATED
        # Both the person and a namesake are authors of this paper.
        is_distinguished = bool(full_names(mention.name)) and not is_coauthor
        if not (name_fits and (has_id or is_distinguished or _has_known_position(subject, record, mention))):
            return MatchLevel.UNRELATED
    if has_id and (name_fits or (not is_coauthor and _is_renamed(subject, record, mention, is_own_paper))):
        return MatchLevel.IDENTIFIED
    if is_own_paper and (name_fits or (not is_coauthor and _resembles(subject, record, mention))):
        return MatchLevel.ON_OWN_PAPER
    if not name_fits or _is_someone_else(subject, mention):
        return MatchLevel.UNRELATED
    if is_likely_paper or _total_evidence(subject, record, mention) >= MIN_EVIDENCE:
        return MatchLevel.LIKELY
    has_unique_name = _name_evidence(subject, mention.name) and not is_common(mention.name)
    return MatchLevel.BY_INITIALS if has_unique_name and _is_in_active_years(subject, record) else MatchLevel.UNRELATED


def _is_in_active_years(subject: Fingerprint, record: Record) -> bool:
    """Whether the record has no year, or is within `MAX_YEARS_APART` of one of the removed person's papers."""
    year = record.row["year"]
    return year is None or subject.has_any(Trait.YEAR, range(year - MAX_YEARS_APART, year + MAX_YEARS_APART + 1))


def _shares_only_the_initial(subject: Fingerprint, name: Name) -> bool:
    """Whether the name has the removed person's initial and surname, but another given name."""
    return subject.has(Trait.SHORT_NAME, short_name(name)) and not _name_fits(subject, name)


def _is_exempt(subject: Fingerprint, record: Record, mention: Mention) -> bool:
    """Whether a `different` line says that this author of this paper, in any source, is not the removed person."""
    sides = (stable_hash(Trait.SIDE, side) for side in (*mention.ids, f"{record.id}#{mention.position}"))
    trait, positions = _sparing_trait(subject, record, mention), _position_keys(record, mention)
    return subject.has_any(Trait.EXEMPT_SIDE, sides) or subject.has_any(trait, positions)


def _sparing_trait(subject: Fingerprint, record: Record, mention: Mention) -> Trait:
    """Return the trait by which the exemption of another record's author extends to this mention.

    Two papers may have one title. So an author whom the graph already told apart from the removed person does not spare
    a mention that the graph gave to that person.
    """
    is_published = subject.has(Trait.PUBLISHED_MENTION, *_signature(record, mention))
    return Trait.OVERRULED_POSITION if is_published else Trait.EXEMPT_POSITION


def _name_fits(subject: Fingerprint, name: Name) -> bool:
    """Whether the name is the removed person's: in full if both are spelt out, or else by initial and surname."""
    if (full := full_names(name)) and subject.has(Trait.FLAG, "full name"):
        return subject.has_any(Trait.FULL_NAME, full)
    return subject.has(Trait.SHORT_NAME, short_name(name))


def _resembles(subject: Fingerprint, record: Record, mention: Mention) -> bool:
    """Whether the name could be the removed person's with a nickname, a second surname or a typing error.

    That is enough only on one of the subject's own papers.
    """
    name = mention.name
    if subject.has_any(Trait.NAME_TYPO, _misspellings(name)) or subject.has(Trait.SHORT_NAME, short_name(name)):
        return True
    has_surname = subject.has_any(Trait.SURNAME, (*name.given, name.surname))
    return has_surname and (not is_common(name) or _has_known_position(subject, record, mention))


def _is_renamed(subject: Fingerprint, record: Record, mention: Mention, is_own: bool) -> bool:
    """Whether a mention with the removed person's id but another name is still that person. A source may reuse an id.

    `is_own` says that the record is of one of the subject's papers.
    """
    has_part = subject.has(Trait.SURNAME, mention.name.surname) or subject.has_any(Trait.GIVEN_NAME, mention.name.given)
    return has_part and (is_own or _shares_orcid(subject, mention) or _coauthor_evidence(subject, record, mention) > 0)


def _shares_orcid(subject: Fingerprint, mention: Mention) -> bool:
    return bool(mention.orcid) and subject.has(Trait.ID, mention.orcid)


def _is_someone_else(subject: Fingerprint, mention: Mention) -> bool:
    """Whether the mention has another ORCID than the removed person, or another of DBLP's numbered names."""
    ids = {"orcid": mention.orcid, "dblp": next(filter(_is_numbered, mention.ids), None)}
    return any(ids[name] and subject.has(Trait.FLAG, name) and not subject.has(Trait.ID, ids[name]) for name in ids)


def _is_numbered(author_id: str) -> bool:
    """Whether the id is a DBLP name with a number that distinguishes namesakes, as in `dblp:Wei Wang 0001`."""
    return author_id.startswith("dblp:") and bool(re.search(HOMONYM_NUMBER, author_id))


def _has_known_position(subject: Fingerprint, record: Record, mention: Mention) -> bool:
    """Whether the removed person is known to be at this position in the paper's author list."""
    return subject.has_any(Trait.POSITION, _position_keys(record, mention))


def _name_evidence(subject: Fingerprint, name: Name) -> int:
    """Score from 0 to 2 how well a name identifies the removed person: 1 for the full name, 1 for a rare surname.

    The score is 0 if another author is known to have the name.
    """
    is_full = subject.has_any(Trait.FULL_NAME, full_names(name))
    if subject.has(Trait.FLAG, "namesake") or (not is_full and subject.has(Trait.FLAG, "shared initial")):
        return 0
    ordered = name if subject.has(Trait.SHORT_NAME, short_name(name)) else name.rotated
    return int(is_full) + (not is_common(ordered))


def _coauthor_evidence(subject: Fingerprint, record: Record, mention: Mention) -> int:
    """Score the co-authors shared with the removed person: `MIN_EVIDENCE` for each rare name, 1 for each common one."""
    names = [other.name for other in record.byline if other is not mention and len(record.byline) <= MAX_BYLINE_LENGTH]
    rare = sum(subject.has(Trait.COAUTHOR, short_name(name)) for name in names if not is_common(name))
    common = sum(subject.has_any(Trait.COAUTHOR, full_names(name)) for name in names if is_common(name))
    return MIN_EVIDENCE * rare + common


def _total_evidence(subject: Fingerprint, record: Record, mention: Mention) -> int:
    """Score the evidence that a mention is the removed person: name, co-authors, and 1 for a known affiliation."""
    shares_affiliation = subject.has_any(Trait.AFFILIATION, mention.affiliations)
    return _name_evidence(subject, mention.name) + _coauthor_evidence(subject, record, mention) + shares_affiliation


def _paper_keys(record: Record) -> list[str]:
    """Return the values that identify a paper in any source: its identifiers, and its title if that is distinctive."""
    return record.identifiers + ([record.title.letters] if record.title.is_distinctive else [])


def _position_keys(record: Record, mention: Mention) -> list[str]:
    """Return keys that identify a position in a paper's author list, in any source's record of the paper."""
    return [f"{paper} {mention.position}" for paper in _paper_keys(record)]


def _signature(record: Record, mention: Mention) -> tuple[object, ...]:
    """Return the values that identify a mention: its record's id, its position and its folded name."""
    return record.id, mention.position, fold(mention.row["name"])


def _misspellings(name: Name) -> set[str]:
    """Return the name's letters with up to one deleted, so that names one typo apart share a key.

    Initials and pinyin get no keys, because one letter then changes the person.
    """
    return deletions(without_spaces(str(name))) if name.has_full_given_name and not name.is_pinyin else set()


def _is_sure(subject: Fingerprint, record: Record, mention: Mention) -> bool:
    """Whether a match is certain enough to add the mention's ids and co-authors to the fingerprint."""
    if not subject.has(Trait.IS_DESCRIBED) or subject.has_any(Trait.PAPER, _paper_keys(record)):
        return True
    is_unique = bool(full_names(mention.name)) and _name_evidence(subject, mention.name) >= MIN_EVIDENCE
    return is_unique or _shares_orcid(subject, mention)


def _mention_digests(record: Record, mention: Mention, level: MatchLevel, is_sure: bool) -> Iterator[int]:
    """Yield hashes of the facts in a mention of the removed person, by which to recognise them in other records.

    These are its paper and position and, if the match `is_sure`, its name, ids, year, affiliations and co-authors.
    """
    name, papers, signature = mention.name, _paper_keys(record), _signature(record, mention)
    yield from (stable_hash(Trait.MENTION, *signature), stable_hash(Trait.SIDE, f"{record.id}#{mention.position}"))
    yield from (stable_hash(Trait.PAPER if is_sure else Trait.LIKELY_PAPER, paper) for paper in papers)
    others = [other.name for other in record.byline if other is not mention and other.name.surname]
    has_namesake = any(short_name(other) == short_name(name) for other in others)
    if has_namesake:
        yield from (stable_hash(Trait.NAMESAKE_PAPER, paper) for paper in papers)
    if level == MatchLevel.IDENTIFIED or not has_namesake:
        yield from (stable_hash(Trait.POSITION, value) for value in _position_keys(record, mention))
    if not is_sure:
        return
    yield from (*_name_digests(mention), stable_hash(Trait.YEAR, record.row["year"]))
    yield from (stable_hash(Trait.BLOCKING_KEY, key) for key in (*record.identifiers, record.title.letters, record.id))
    yield from (stable_hash(Trait.AFFILIATION, value) for value in mention.affiliations)
    for author_id in mention.ids:
        yield from id_digests(author_id)
        if _is_numbered(author_id):
            yield stable_hash(Trait.FLAG, "dblp")
    if mention.orcid:
        yield stable_hash(Trait.FLAG, "orcid")
    for other in others:
        if len(record.byline) <= MAX_BYLINE_LENGTH or other.surname == name.surname:
            yield from (stable_hash(Trait.COAUTHOR, value) for value in name_keys(other))


def _name_digests(mention: Mention) -> Iterator[int]:
    """Yield hashes of the removed person's name in all the forms that are matched: full, short, misspelt and quoted."""
    yield stable_hash(Trait.IS_DESCRIBED)
    if not (name := mention.name).surname:
        return
    yield from (stable_hash(Trait.SHORT_NAME, short_name(name)), stable_hash(Trait.SURNAME, name.surname))
    yield from (stable_hash(Trait.BLOCKING_KEY, value) for value in name_keys(name))
    yield from (stable_hash(Trait.GIVEN_NAME, word) for word in name.given if len(word) > 1)
    yield from (stable_hash(Trait.NAME_TYPO, value) for value in _misspellings(name))
    for full in full_names(name):
        yield from (stable_hash(Trait.FULL_NAME, full), stable_hash(Trait.FLAG, "full name"))
    words = fold(mention.row["name"]).split()
    yield from map(quote_digest, (name.surname, *(word for word in words if word[:2] == name.surname[:2])))


def _namesake_digests(subject: Fingerprint, record: Record, mention: Mention) -> Iterator[int]:
    """Yield hashes of the paper and ids of another author with the removed person's name, so that they are spared."""
    papers = _paper_keys(record)
    yield stable_hash(Trait.FLAG, "shared initial")
    if full_names(mention.name) or not subject.has(Trait.FLAG, "full name"):
        yield stable_hash(Trait.FLAG, "namesake")
    yield from (stable_hash(Trait.NAMESAKE_PAPER, paper) for paper in papers)
    yield from (stable_hash(Trait.SHARED_ID, value) for value in mention.ids)
    if not papers:
        yield stable_hash(Trait.OTHER_RECORD, *_signature(record, mention))
