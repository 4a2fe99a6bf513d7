"""Taking e-mail addresses out of text. `Recall@10`, `SETI@home` and `Fe3O4@SiO2.In water` are none."""

import re

_DOMAIN = re.compile(
    r"(?:[\w-]{1,63}\.){1,8}"
    r"(?:[a-z]{2,24}(?![a-z])|(?:[A-Z]{2,24}|(?:Com|Org|Net|Edu|Gov|Ac)(?:\.[A-Z][a-z])?)(?![A-Za-z]))"
    r"| (?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}\b"
)
# A name in Latin letters ends where another script begins, since Chinese puts no space between them.
_LATIN = "0-9A-Za-zÀ-ɏ_.+%'-"
_LOCAL = re.compile(
    r"(?i:(?:e-?mails?(?: address(?:es)?)?|electronic address)\s*:?\s*|mailto:)?"
    rf"(?:\{{[^{{}}@]+\}}|\[[^][@]+\]|(?<![{_LATIN}])[{_LATIN}]+|\b[^\W0-9A-Za-z]+) ?\Z"
)
_LONGEST_LOCAL = 250
_BRACKETS = ("()", "<>", "[]")
_ESCAPED_AT = re.compile(r"\\u0040|&(?:amp;)*(?:#0*64|#x0*40|commat);|%40", re.IGNORECASE)


def without_emails(value: str) -> str:
    """From each `@` outwards, which is far quicker than trying a pattern at every word."""
    kept, tail, done, at = [], "", 0, value.find("@")
    while at >= 0:
        if domain := _DOMAIN.match(value, at + 1):
            tail, done = tail + value[done:at], at
            kept.append(tail[:-_LONGEST_LOCAL])
            tail = tail[-_LONGEST_LOCAL:]
            if local := _LOCAL.search(tail):
                tail, done = tail[: local.start()], domain.end()
                if tail[-1:] + value[done : done + 1] in _BRACKETS:
                    tail, done = tail[:-1], done + 1
        at = value.find("@", max(at + 1, done))
    return "".join([*kept, tail, value[done:]]) if done else value


def without_escaped_emails(raw: str) -> str:
    """For text that is still JSON, XML or a URL."""
    return without_emails(_ESCAPED_AT.sub("@", raw))
