"""Recognise *notices*: corrections, replies, comments and supplements, whose titles quote the paper they are about."""

import re
from functools import lru_cache

from oag.etl.normalize.folding import fold

_START = r"(?:^|[.,:;?!)–—]\s*|[(\[\"“‘]|\s-+\s*|(?<=\d{4})\s)"
"""Where a title or a part of one may begin, also inside a free-text reference. `_END` is where it may end."""
_END = r"(?=\s*(?:$|[.,:;()\[\]\"“”–—]|-\s))"
_REPLY = r"(?:(?:the )?authors?['’]?s?['’]? |in |a )?(reply|replies|respon(?:se|ds?)|rejoinder)"
_MARKERS = {
    "erratum": (
        r"\b(errat(?:um|a)|corrigend(?:um|a)|addendum|retraction|expression of concern)\b(?! (?:appears )?in\b)"
        rf"|\b(corrections?) to\b|{_START}(?:(?:author|publisher)['’]?s? )?(corrections?)(?: for)?{_END}"
        r"|\b(withdrawal notice|notice of withdrawal)\b"
    ),
    "reply": rf"\b(reply) to\b|{_START}{_REPLY}(?: to\b|{_END})",
    "comment": (
        rf"\b(comments?|commentary) on\b|{_START}(?:(?:editorial |invited )?(comments?|commentary){_END}|(re):"
        r"|(letter)(?: to the editor)? (?:regarding|on)\b|(peer review report|referee report|decision letter)\b"
        r"|(faculty opinions) recommendation\b)"
    ),
    "supplement": (
        rf"{_START}(?:(?:replication |raw |source )?(data|dataset|code) (?:from|for):|(additional file) \d"
        r"|(supplementa(?:l|ry))(?: materials?| information| data| (?:file|table|figure) \w+)?"
        r"(?: to\b| for\b| from\b|:))"
    ),
}
"""The pattern for each kind of notice. The one group that takes part in a match captures the marker words."""
_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _MARKERS.items()}


def only_one_is_notice(first: str, second: str) -> bool:
    """Whether just one of two titles reads as an erratum, a reply, a comment or a supplement, as `Reply to: …` does.

    Each of those kinds is tested separately. Punctuation alone makes no difference.
    """
    return any(
        kind not in _find_markers(other) and fold(text).count(words) > fold(other).count(words)
        for text, other in ((first, second), (second, first))
        for kind, words in _find_markers(text).items()
    )


@lru_cache(maxsize=1024)
def _find_markers(text: str) -> dict[str, str]:
    """Return the words that show a title to be an erratum, reply, comment or supplement: `{"reply": "response"}`."""
    return {kind: fold("".join(m.groups(""))) for kind, pattern in _PATTERNS.items() if (m := pattern.search(text))}
