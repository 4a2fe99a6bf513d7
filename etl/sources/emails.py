"""Taking e-mail addresses out of text. `Recall@10`, `SETI@home` and `Fe3O4@SiO2.In water` are none."""

import re
from urllib.parse import unquote

from etl.sources.email_domains import SPELT_DOT, domain_end
from etl.sources.markup import without_markup

MAY_SPELL_AT = r"(?i:\bat\b.*(?:\.|dot))"
"""For Arrow: it matches every text with an address in which `at` stands between spaces or punctuation."""
_SPELT_AT = re.compile(
    r"at(?<![^\W_]at)(?: ?[])}>）】$_'\"]|-\S{0,80}dot|- "
    r"|[ -][\w-]++(?:[.．][^\W\d]|%2|(?i: ?[\[({<] ?(?:dot|\.)| dot )|\. (?:edu|org|com)\b))"
)
"""It begins with fixed letters, which makes the search quick."""
_SIGN = r"(?:[@＠﹫]|%(?:25)*40|&(?:amp;)*(?:#0*64|#x0*40|commat);)"
_AT = re.compile(
    rf"(?P<marked>[\[({{<（【$] ?(?:at|{_SIGN}) ?[\])}}>）】$] ?)|\\?(?P<sign>{_SIGN})(?P<gap>(?<!40) )?"
    r"""|(?P<joined>(?P<mark>[_'"-])at(?P=mark) ?)|(?<= )(?P<word>at) """,
    re.IGNORECASE,
)
# A name in Latin letters ends where another script begins, since Chinese puts no space between them.
_LATIN = "0-9A-Za-zÀ-ɏḀ-ỿ_.+%'’-"
_NAME = rf"[{_LATIN}]++(?:{SPELT_DOT}[{_LATIN}]++)*"
_GROUP = "|".join(
    rf'\\?{re.escape(left)}[^{re.escape(left + right)}@":]+{re.escape(right)}'
    for left, right in ("{}", "[]", "()", "<>", "｛｝", "（）", "【】", "⟨⟩", "〈〉", "«»", "“”")
)
_LABEL = r"(?i:(?:e-?mails?(?: address(?:es)?)?|electronic (?:address|mail))\s*[:：]?\s*|mailto:)"
_LOCAL = re.compile(
    rf"(?P<label>{_LABEL})?(?P<name>(?:(?<![{_LATIN}])[a-z.]+)?(?:{_GROUP})[{_LATIN}]*"
    rf'|"[\w.][\w. ]*"|(?<![{_LATIN}])(?:(?:[a-z][\w.-]*[,;|] ?)*[\w.-]+[]}})]|{_NAME})|\b[^\W0-9A-Za-z]+)[*†‡]? ?\Z'
)
_LONGEST_LOCAL = 250
_BRACKETS = ("()", "<>", "[]", "{}", "（）")
_BEFORE_A_SITE = frozenset(
    "available accessible accessed online hosted found located published released registered archived deposited "
    "maintained code data demo software website page site us me it or and is are look looking".split()
)
_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})|\\([\"\\])")
_INVISIBLE = re.compile("[\x00\xad\u200b\ufeff]")


def may_hold_email(value: str) -> bool:
    """A quick test that nearly every text without an address fails."""
    if "@" in value or "%40" in value or "%25" in value or ("&" in value and re.search(_SIGN, value)):
        return True
    if not value.isascii() and ("＠" in value or "﹫" in value):
        return True
    if "AT" in value or "At" in value:
        value = value.lower()
    return "at" in value and bool(_SPELT_AT.search(value))


def without_emails(value: str) -> str:
    """From each `@` outwards, which is far quicker than trying a pattern at every word."""
    if not may_hold_email(value):
        return value
    kept, tail, done, end = [], "", 0, None
    for at in _AT.finditer(value):
        if at.start() < done or not (longest := domain_end(value, at.end(), "", False)):
            continue
        if at.start() == end:  # A second domain.
            done = end = longest
            continue
        tail, done = tail + value[done : at.start()], at.start()
        kept.append(tail[:-_LONGEST_LOCAL])
        tail = tail[-_LONGEST_LOCAL:]
        if (local := _LOCAL.search(tail)) and (end := _address_end(local, at)):
            tail, done = tail[: local.start()], end
            if tail[-1:] + value[done : done + 1] in _BRACKETS:
                tail, done = tail[:-1], done + 1
    return "".join([*kept, tail, value[done:]])


def _address_end(local: re.Match[str], at: re.Match[str]) -> int | None:
    """Where the address with this name and this spelling of `@` ends, unless they are ordinary text."""
    value, is_apart = at.string, bool(at["gap"] or at["word"] or at["joined"])
    end = domain_end(value, at.end(), local["name"], is_apart)
    if end is None or local["label"] or not is_apart:
        return end
    domain = value[at.end() : end]
    if at["word"]:
        return end if value[end : end + 1] != "/" and _is_spelt_out(local, at["word"], domain) else None
    is_brand = not domain.islower() and domain.count(".") == 1 and domain.lower().endswith((".com", ".net"))
    return None if is_brand else end  # `Research @ Amazon.com`


def _is_spelt_out(local: re.Match[str], word: str, domain: str) -> bool:
    """Whether `NAME at DOMAIN` is an address, unlike `available at example.org` and `a look at the dot com boom`."""
    name = local["name"]
    if name.lower() in _BEFORE_A_SITE or re.match(r"(?i)(?:the|an?|one|each) ", domain):
        return False
    if re.search(SPELT_DOT, domain):
        return True
    is_set_off = bool(re.search(r"(?:^|[,;:(<\[]) ?\Z", local.string[: local.start()])) and name.isalnum()
    is_user_name = name[0] == "{" or bool(re.fullmatch(r"[a-z]+[._][a-z]{3,}\d*|[a-z]{3,}\d+", name))
    return domain.islower() and ((name.islower() and (is_set_off or is_user_name)) or word == "AT")


def without_escaped_emails(raw: str) -> str:
    """For text that is still JSON, XML or a URL. It is decoded only if that reveals an address."""
    kept = without_emails(raw)
    decoded = _ESCAPE.sub(lambda escape: escape[3] or chr(int(escape[1] or escape[2], 16)), kept)
    decoded = _INVISIBLE.sub("", without_markup(unquote(decoded))).replace("\xa0", " ")
    cleaned = without_emails(decoded)
    return kept if cleaned == decoded else cleaned
