"""Workshops and side tracks, and the conference that each one's name mentions."""

import re
from typing import NamedTuple

from oag.etl.link.institutions.parsing.spelling import is_acronym
from oag.etl.link.venues.editions import MEETING_WORD, PERIODICAL_WORD

WORKSHOP, SUPPLEMENT = "workshop", "supplement"
_TRACKS = {
    "student": r"student (?:research )?(?:workshop|session)s?(?: and doctoral consortium)?|students?",
    "doctoral": r"doctoral(?: consortium| symposium)?|ph\.?d\.? (?:symposium|workshop|forum)",
    "poster": r"posters?(?: sessions?| papers)?",
    "demo": r"(?:(?:system|software) )?demo(?:nstration)?s?(?: sessions?| papers| track)?",
    "tutorial": r"tutorials?(?: abstracts| notes)?",
    "industry": r"industr(?:y|ial) (?:track|papers)",
    "findings": r"findings",
    WORKSHOP: r"workshops?",
    "abstracts": r"(?:extended )?abstracts",
    "companion": r"companion(?: volume)?|adjunct",
    SUPPLEMENT: r"suppl(?:ements?|ementum)?",
}
"""A name that mentions several belongs to the first of them here."""
_PATTERNS = {track: re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE) for track, pattern in _TRACKS.items()}
_ANY_TRACK = re.compile(rf"\b(?:{'|'.join(_TRACKS.values())})\b", re.IGNORECASE)
_AT = re.compile(r"(.*\S) ?@ ?([A-Z].*)")
_HOSTED = re.compile(
    r"^(\S+) Workshop(?: on|:) |\((\S+) Workshops?\)$|(?:[Cc]o-located with|[Ii]n conjunction with) (?:the )?([^,(]+)"
)
_PUBLISHERS = ("ACM", "IEEE", "IFIP", "SIAM")


class Track(NamedTuple):
    kind: str | None = None
    """`workshop`, `demo` and so on, or None for a main conference or a journal."""
    host: str | None = None
    """The name of its conference."""
    is_generic: bool = False
    """Whether it has no name but its host's and its kind: `ACL (Demos)`, but not `BioNLP@ACL`."""


def read_track(name: str) -> Track:
    """From a name without its edition. `Chemical Abstracts` and `Companion Animal` mention no conference."""
    if at := _AT.fullmatch(name):
        return Track(WORKSHOP, re.split(r"[/ ]", at[2])[0])
    if not _ANY_TRACK.search(name):
        return Track()
    kind = next(track for track, pattern in _PATTERNS.items() if pattern.search(name))
    if kind == SUPPLEMENT:
        return Track(kind)
    if kind == WORKSHOP and not re.search(r"workshops\b(?! on)|^\S+ \(?workshop\)?$", name, re.IGNORECASE):
        hosted = _HOSTED.search(name)
        host = next(filter(None, hosted.groups())).strip() if hosted else ""
        return Track(kind, host if _is_conference(host) else None)
    rest = re.sub(r"\(\W*(?:and|Conference)?\W*\)", " ", _ANY_TRACK.sub(" ", name))
    host = re.sub(r"^\W*(?:(?:of|at) (?:the )?)?|(?:[\s,:;&–-]|\band\b)+$", "", " ".join(rest.split()))
    # `Findings of the Association …: EMNLP` and `COLING: Kernel Methods - Tutorial` name it on one side of a colon.
    hosts = [part for part in (host, *host.split(": ")) if _is_conference(part)]
    if hosts and not PERIODICAL_WORD.search(name):
        return Track(kind, hosts[0], is_generic=True)
    first = re.split(r"[ :]", name)[0]
    if kind == WORKSHOP or (_is_conference(first) and re.search(r"[(:]", name)):
        return Track(kind, first if _is_conference(first) else None)
    return Track()


def _is_conference(name: str) -> bool:
    words = [word for word in re.split(r"[\s/:,-]+", name) if word and word not in _PUBLISHERS]
    return bool(MEETING_WORD.search(name) or (0 < len(words) <= 3 and all(map(is_acronym, words))))
