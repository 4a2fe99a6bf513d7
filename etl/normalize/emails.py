"""Taking e-mail addresses out of text. `Recall@10`, `SETI@home` and `Fe3O4@SiO2.In water` are none."""

import re
from urllib.parse import unquote

from oag.etl.normalize.email_domains import SPELT_DOT, domain_end
from oag.etl.normalize.markup import without_markup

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
    r"(?:\\?[{\[(][\w.-]+(?: ?[,;|/] ?[\w.-]+)+\\?[}\])]\.(?=[\w-]+\.))?"  # `@{cs,ee}.example.org`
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
_ANNOUNCEMENT = re.compile(r"(?i)\b(?:contact|correspondence|(?:write|e?mail|requests|correspondence) to)(:?) \Z")
_MAIL_DOMAIN = re.compile(r"(?i)(?:gmail|googlemail|hotmail|protonmail|163|126|qq)\W.*|.*\W(?:edu|(?:ac|edu)\W.*)")
"""Those of universities and of some mail providers."""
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
        if at.start() < done or not (longest := domain_end(value, at.end(), "", is_doubtful=False, is_announced=True)):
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
    is_word = bool(at["word"]) or (at[0].lower() == "-at-" and not local[0].endswith(" "))
    before = local.string[: local.start()]
    announcement = _ANNOUNCEMENT.search(before)
    # `Email marketing at example.com` and `Contact tracing at example.org` have no label.
    has_colon = bool(re.search("[:：]", local["label"] or "") or (announcement and announcement[1]))
    is_announced = has_colon or (not is_word and bool(local["label"] or announcement))
    end = domain_end(value, at.end(), local["name"], is_apart and not (has_colon and local["label"]), is_announced)
    if end is None or not is_apart or (is_announced and local["label"]):
        return end
    domain, after = value[at.end() : end], value[end : end + 2]
    if is_word:
        is_site = after[:1] == "/" or local["name"].lower() in _BEFORE_A_SITE
        is_address = is_announced or _is_spelt_out(before, local["name"], at[0], domain, after)
        return end if is_address and not is_site else None
    is_brand = not domain.islower() and domain.count(".") == 1 and domain.lower().endswith((".com", ".net"))
    is_place = local[0].endswith(" ") and not is_announced and not _MAIL_DOMAIN.fullmatch(domain)
    return None if is_brand and is_place else end  # `Research @ Amazon.com`


def _is_spelt_out(before: str, name: str, at: str, domain: str, after: str) -> bool:
    """Whether `NAME at DOMAIN` has a clear sign of an address, unlike `ranking at booking.com`."""
    if re.match(r"(?i)(?:the|an?|one|each) ", domain):  # `A look at the dot com boom`
        return False
    is_lower = name.islower() and domain.islower()
    is_set_off = bool(re.search(r"(?:^|[,;(<\[]) ?\Z", before))
    is_mail_domain, is_last = bool(_MAIL_DOMAIN.fullmatch(domain)), not re.match(r"[ -][a-z]", after)
    dots = [dot.lower() for dot in re.findall(SPELT_DOT, f"{name}@{domain}")]
    if len(dots) > 1 or set(dots) - {" dot "}:
        return True
    if dots and (is_mail_domain or domain.lower().endswith((" org", " gov"))):
        return True
    if dots and is_lower and is_last and (is_set_off or domain.endswith(" com")):
        return True
    is_user_name = name[0] == "{" or bool(re.fullmatch(r"[a-z]+[._][a-z]{3,}\d*", name))
    is_bracketed = before[-1:] + after[:1] in _BRACKETS
    return is_lower and (is_user_name or is_bracketed or "AT" in at or (is_set_off and is_mail_domain))


def without_escaped_emails(raw: str) -> str:
    """For text that is still JSON, XML or a URL. It is decoded only if that reveals an address."""
    kept = without_emails(raw)
    decoded = _ESCAPE.sub(lambda escape: escape[3] or chr(int(escape[1] or escape[2], 16)), kept)
    decoded = _INVISIBLE.sub("", without_markup(unquote(decoded))).replace("\xa0", " ")
    cleaned = without_emails(decoded)
    return kept if cleaned == decoded else cleaned
