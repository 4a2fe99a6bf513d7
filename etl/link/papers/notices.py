"""Errata, replies, comments and supplements, whose titles quote that of the paper they are about."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.columns import matches

ERRATUM, COMMENT, REPLY, SUPPLEMENT = "erratum", "comment", "reply", "supplement"
RETRACTED = r"(?i)^\W*(?:retracted(?: article| chapter| paper)?|withdrawn)\s*(?:[:\]—]|[–-]\s)\W*|(?-i:^RETRACTED\b\W+)"
"""What a publisher puts before the title of the retracted paper itself."""
_ERRATUM = (
    r"(?:errat(?:um|a)|corrigend(?:um|a)|addendum|retraction (?:note|notice|statement)|withdrawal notice"
    r"|(?:notice|statement) of (?:retraction|withdrawal)|(?:editorial )?expression of concern)"
)
_REPLY = r"(?:(?:the )?authors?['’]?s?['’]? |in |a )?(?:reply|replies|respon(?:se|ds?)|rejoinder)"
_CORRECTION = r"(?:(?:(?:author|publisher)'?s? )?corrections?|retraction)"
"""These are also ordinary words, as in `eyelid retraction`, so they count only where punctuation sets them off."""
_NOTICES = {
    ERRATUM: re.compile(
        rf"^\W*(?:{_ERRATUM}(?: (?:to|for|on|of))?\b|{_CORRECTION}(?: ?[:.—]| [-–] | to\b"
        r"| (?:for|of|on)(?= ?[:\"“‘'])| for [^,]{1,40} (?:et al\.?|and \w+),))\W*"
        rf"|\W+{_ERRATUM}\W*$|(?:\s*[:.(\[—]|\s[-–])\s*{_CORRECTION}\W*$|\s*\(vol\.? \d+, pg .*\)$",
        re.IGNORECASE,
    ),
    REPLY: re.compile(
        rf"^\W*{_REPLY}(?: by [^,]{{1,40}}?)?"
        r"(?: to\b(?: (?:the )?(?:comments?|letter)(?: to the editor)? (?:on|regarding(?: article)?))?| ?:| re:)\W*"
        rf"|(?:[.:?(\[–—]|\s-|-(?=(?-i:[A-Z]))(?!response))\s*{_REPLY}(?: to (?:the )?(?:letter|comment)s?)?\W*$"
        r"|(?-i:(?<=[a-z]) (?:Reply|REPLY|RESPONSE))$",
        re.IGNORECASE,
    ),
    COMMENT: re.compile(
        r"^\W*(?:(?:an? )?(?:editorial |invited )?(?:comments?|commentary|remarks?|correspondence) (?:on\b|re\b|:)"
        r"|letter(?: to the editor)?(?: regarding| re\b| on\b)|re:|discussion of ?[:\"“]"
        r"|(?:peer review report|referee report|decision letter|review|recommendation)(?: for| of)?(?::| [\"“])"
        r"|editor['’]?s? note ?:|faculty opinions recommendation of)\W*|[.:]\s*(?:editorial )?comment(?:ary)?\W*$",
        re.IGNORECASE,
    ),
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


def without_notices(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each title without the words that make it a notice, and the kind of notice or null."""

    def read(text: str) -> tuple[str, str | None]:
        for kind, pattern in _NOTICES.items():
            if (found := pattern.search(text)) and (rest := text[: found.start()] + text[found.end() :]):
                return rest, kind
        return text, None

    suspect = matches(texts, _MAYBE_NOTICE)
    found = list(map(read, texts.filter(suspect).to_pylist()))
    rests, kinds = (pa.array([one[part] for one in found], pa.string()) for part in (0, 1))
    no_notices = pa.nulls(len(texts), pa.string())
    return pc.replace_with_mask(texts, suspect, rests), pc.replace_with_mask(no_notices, suspect, kinds)
