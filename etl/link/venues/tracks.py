"""Recognise workshops and side tracks, and find the *host*: the main conference that such a name mentions."""

import re
from typing import NamedTuple

from oag.etl.link.spelling import is_acronym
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
"""The pattern for each kind of track. A name that matches several gets the first."""
_PATTERNS = {track: re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE) for track, pattern in _TRACKS.items()}
_ANY_TRACK = re.compile(rf"\b(?:{'|'.join(_TRACKS.values())})\b", re.IGNORECASE)
_AT = re.compile(r"(.*\S) ?@ ?([A-Z].*)")
"""`BioNLP@ACL`"""
_HOSTED = re.compile(
    r"^(\S+) Workshop(?: on|:) |\((\S+) Workshops?\)$|(?:[Cc]o-located with|[Ii]n conjunction with) (?:the )?([^,(]+)"
)
"""The host in `ACL Workshop on …`, `… (ACL Workshop)` or `… co-located with ACL`."""
_PUBLISHERS = ("ACM", "IEEE", "IFIP", "SIAM")


class Track(NamedTuple):
    """What a name says about being a workshop or a side track."""

    kind: str | None = None
    """`workshop`, `demo` and so on, or None for a main conference or a journal."""
    host: str | None = None
    """The name of its main conference."""
    is_generic: bool = False
    """Whether its name is only its host and its kind: true for `ACL (Demos)`, and false for `BioNLP@ACL`."""


def parse_track(name: str) -> Track:
    """Find the track in a series' name. `Chemical Abstracts` is no track, because it mentions no conference."""
    if at_sign := _AT.fullmatch(name):
        return Track(WORKSHOP, re.split(r"[/ ]", at_sign[2])[0])
    if not _ANY_TRACK.search(name):
        return Track()
    kind = next(track for track, pattern in _PATTERNS.items() if pattern.search(name))
    if kind == SUPPLEMENT:
        return Track(kind)
    # One workshop with a name of its own, unlike `ACL Workshops` or `ACL (Workshop)`.
    if kind == WORKSHOP and not re.search(r"workshops\b(?! on)|^\S+ \(?workshop\)?$", name, re.IGNORECASE):
        hosted = _HOSTED.search(name)
        host = next(filter(None, hosted.groups())).strip() if hosted else ""
        return Track(kind, host if _is_conference(host) else None)
    # Otherwise the host is what remains without the track's words, and without the punctuation around them.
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
    """Whether a name has a word such as `Conference`, or consists of up to three acronyms."""
    words = [word for word in re.split(r"[\s/:,-]+", name) if word and word not in _PUBLISHERS]
    return bool(MEETING_WORD.search(name) or (0 < len(words) <= 3 and all(map(is_acronym, words))))
