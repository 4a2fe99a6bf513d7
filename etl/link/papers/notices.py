"""Recognise *notices*: errata, replies, comments and supplements, whose titles quote that of the paper they are about.

The patterns here match at the start or the end of a title, and cover all the text to remove from it. `oag match` has
looser patterns of its own, because it must find a notice anywhere in a whole reference.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.columns import regex_mask

ERRATUM, COMMENT, REPLY, SUPPLEMENT = "erratum", "comment", "reply", "supplement"
RETRACTED = r"(?i)^\W*(?:retracted(?: article| chapter| paper)?|withdrawn)\s*(?:[:\]—]|[–-]\s)\W*|(?-i:^RETRACTED\b\W+)"
"""The prefix that a publisher adds to the title of a retracted paper. Such a record is the paper, not a notice."""
_ERRATUM = (
    r"(?:errat(?:um|a)|corrigend(?:um|a)|addendum|retraction (?:note|notice|statement)|withdrawal notice"
    r"|(?:notice|statement) of (?:retraction|withdrawal)|(?:editorial )?expression of concern)"
)
_REPLY = r"(?:(?:the )?authors?['’]?s?['’]? |in |a )?(?:reply|replies|respon(?:se|ds?)|rejoinder)"
_CORRECTION = r"(?:(?:(?:author|publisher)'?s? )?corrections?|retraction)"
"""These are also ordinary words, as in `eyelid retraction`, so they count only if punctuation sets them apart."""
_NOTICES = {
    # `Erratum to: X`, `Correction: X`, `X: corrigendum`, `X (vol 12, pg 34, 2015)`
    ERRATUM: re.compile(
        rf"^\W*(?:{_ERRATUM}(?: (?:to|for|on|of))?\b|{_CORRECTION}(?: ?[:.—]| [-–] | to\b"
        r"| (?:for|of|on)(?= ?[:\"“‘'])| for [^,]{1,40} (?:et al\.?|and \w+),))\W*"
        rf"|\W+{_ERRATUM}\W*$|(?:\s*[:.(\[—]|\s[-–])\s*{_CORRECTION}\W*$|\s*\(vol\.? \d+, pg .*\)$",
        re.IGNORECASE,
    ),
    # `Reply to comments on X`, `X: the authors reply`, `X-Reply`
    REPLY: re.compile(
        rf"^\W*{_REPLY}(?: by [^,]{{1,40}}?)?"
        r"(?: to\b(?: (?:the )?(?:comments?|letter)(?: to the editor)? (?:on|regarding(?: article)?))?| ?:| re:)\W*"
        rf"|(?:[.:?(\[–—]|\s-|-(?=(?-i:[A-Z]))(?!response))\s*{_REPLY}(?: to (?:the )?(?:letter|comment)s?)?\W*$"
        r"|(?-i:(?<=[a-z]) (?:Reply|REPLY|RESPONSE))$",
        re.IGNORECASE,
    ),
    # `Comment on X`, `Re: X`, `Peer Review Report For: X`, `X. Commentary`
    COMMENT: re.compile(
        r"^\W*(?:(?:an? )?(?:editorial |invited )?(?:comments?|commentary|remarks?|correspondence) (?:on\b|re\b|:)"
        r"|letter(?: to the editor)?(?: regarding| re\b| on\b)|re:|discussion of ?[:\"“]"
        r"|(?:peer review report|referee report|decision letter|review|recommendation)(?: for| of)?(?::| [\"“])"
        r"|editor['’]?s? note ?:|faculty opinions recommendation of)\W*|[.:]\s*(?:editorial )?comment(?:ary)?\W*$",
        re.IGNORECASE,
    ),
    # `Supplementary material for X`, `Additional file 1 of X`, `Data from: X`
    SUPPLEMENT: re.compile(
        r"^\W*(?:supplementa(?:l|ry)(?: materials?| information| data| (?:file|table|figure) \w+)?(?: to| for| from|:)"
        r"|additional file \d+(?: of|:)|(?:replication |raw |source )?(?:data|dataset|code)(?: from| for):)\W*",
        re.IGNORECASE,
    ),
}
_MAYBE_NOTICE = (
    r"(?i)errat|endum|enda|retract|withdraw|concern|correction|\(vol|repl|respon|rejoin|comment|remark|re:|discuss"
    r"|supplem|letter|note ?:|review|report|recommendation|additional file|(?:from|for):"
)
"""A quick test that Arrow runs on every title, so that few titles need the slower patterns above."""


def strip_notices(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Remove words such as `Erratum to:` or `Reply to` from titles. Return the titles, and each one's kind or null."""

    def strip(text: str) -> tuple[str, str | None]:
        """Return the title without the first matching pattern, and its kind. A title that is only `Erratum` stays."""
        for kind, pattern in _NOTICES.items():
            if (match := pattern.search(text)) and (rest := text[: match.start()] + text[match.end() :]):
                return rest, kind
        return text, None

    is_candidate = regex_mask(texts, _MAYBE_NOTICE)
    stripped = list(map(strip, texts.filter(is_candidate).to_pylist()))
    rests, kinds = (pa.array([result[part] for result in stripped], pa.string()) for part in (0, 1))
    no_notices = pa.nulls(len(texts), pa.string())
    return pc.replace_with_mask(texts, is_candidate, rests), pc.replace_with_mask(no_notices, is_candidate, kinds)
