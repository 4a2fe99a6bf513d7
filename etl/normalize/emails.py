"""Remove e-mail addresses from text, including disguised ones such as `ada (at) example.org`.

Other uses of `@`, such as `Recall@10`, `SETI@home` and `Fe3O4@SiO2.In water`, are kept.
"""

import re
from urllib.parse import unquote

from oag.etl.normalize.email_domains import SPELT_DOT, domain_end
from oag.etl.normalize.markup import strip_markup

MAY_SPELL_AT = r"(?i:\bat\b.*(?:\.|dot))"
"""A pattern for Arrow's filter. It matches every text with an address that has `at` between spaces or punctuation."""
_SPELT_AT = re.compile(
    r"at(?<![^\W_]at)(?: ?[])}>）】$_'\"]|-\S{0,80}dot|- "
    r"|[ -][\w-]++(?:[.．][^\W\d]|%2|(?i: ?[\[({<] ?(?:dot|\.)| dot )|\. (?:edu|org|com)\b))"
)
"""`at` followed by a closing bracket or the start of a domain. Beginning with fixed letters makes the search fast."""
_AT_SIGN = r"(?:[@＠﹫]|%(?:25)*40|&(?:amp;)*(?:#0*64|#x0*40|commat);)"
"""`@` itself, its wide forms, and its escapes in URLs and HTML."""
_ANY_AT = re.compile(
    rf"(?P<marked>[\[({{<（【$] ?(?:at|{_AT_SIGN}) ?[\])}}>）】$] ?)|\\?(?P<sign>{_AT_SIGN})(?P<gap>(?<!40) )?"
    r"(?:\\?[{\[(][\w.-]+(?: ?[,;|/] ?[\w.-]+)+\\?[}\])]\.(?=[\w-]+\.))?"  # `@{cs,ee}.example.org`
    r"""|(?P<joined>(?P<mark>[_'"-])at(?P=mark) ?)|(?<= )(?P<word>at) """,
    re.IGNORECASE,
)
"""Any spelling of `@`: `marked` as in `[at]`, a `sign` with an optional `gap`, `joined` as in `_at_`, or a `word`."""
# A user name in Latin letters ends where another script begins, since Chinese puts no space between them.
_LATIN = "0-9A-Za-zÀ-ɏḀ-ỿ_.+%'’-"
_USER = rf"[{_LATIN}]++(?:{SPELT_DOT}[{_LATIN}]++)*"
_USER_GROUP = "|".join(
    rf'\\?{re.escape(left)}[^{re.escape(left + right)}@":]+{re.escape(right)}'
    for left, right in ("{}", "[]", "()", "<>", "｛｝", "（）", "【】", "⟨⟩", "〈〉", "«»", "“”")
)
"""Several user names in brackets that share a domain, as in `{ada, bo}@example.org`."""
_LABEL = r"(?i:(?:e-?mails?(?: address(?:es)?)?|electronic (?:address|mail))\s*[:：]?\s*|mailto:)"
_LOCAL_PART = re.compile(
    rf"(?P<label>{_LABEL})?(?P<user>(?:(?<![{_LATIN}])[a-z.]+)?(?:{_USER_GROUP})[{_LATIN}]*"
    rf'|"[\w.][\w. ]*"|(?<![{_LATIN}])(?:(?:[a-z][\w.-]*[,;|] ?)*[\w.-]+[]}})]|{_USER})|\b[^\W0-9A-Za-z]+)[*†‡]? ?\Z'
)
"""The part of an address before its `@`, at the end of a text: an optional `label` such as `E-mail:`, and a `user`."""
_ANNOUNCEMENT = re.compile(r"(?i)\b(?:contact|correspondence|(?:write|e?mail|requests|correspondence) to)(:?) \Z")
"""Words that introduce an address, at the end of a text. Unlike a label, they are not removed with it."""
_MAIL_DOMAIN = re.compile(r"(?i)(?:gmail|googlemail|hotmail|protonmail|163|126|qq)\W.*|.*\W(?:edu|(?:ac|edu)\W.*)")
"""The domains of universities and of some large mail providers."""
_MAX_LOCAL_LENGTH = 250
_BRACKETS = ("()", "<>", "[]", "{}", "（）")
_WORDS_BEFORE_WEBSITE = frozenset(
    "available accessible accessed online hosted found located published released registered archived deposited "
    "maintained code data demo software website page site us me it or and is are look looking".split()
)
"""Words after which `at example.org` is a website, as in `available at example.org`."""
_BACKSLASH_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})|\\([\"\\])")
_INVISIBLE = re.compile("[\x00\xad\u200b\ufeff]")


def may_contain_email(text: str) -> bool:
    """Return whether a text may contain an address. This is fast, and false for nearly every text without one."""
    if "@" in text or "%40" in text or "%25" in text or ("&" in text and re.search(_AT_SIGN, text)):
        return True
    if not text.isascii() and ("＠" in text or "﹫" in text):
        return True
    if "AT" in text or "At" in text:
        text = text.lower()
    return "at" in text and bool(_SPELT_AT.search(text))


def remove_emails(text: str) -> str:
    """Return the text without its e-mail addresses and their labels.

    It searches outwards from each `@`, which is far faster than trying a pattern at every word.
    """
    if not may_contain_email(text):
        return text
    # `kept` is finished output. `tail` is the most recent output, from which a user name may still be removed. `done`
    # is the offset reached in the input, and `end` is the end of the last address.
    kept, tail, done, end = [], "", 0, None
    for at_sign in _ANY_AT.finditer(text):
        longest = domain_end(text, at_sign.end(), "", needs_real_tld=False, is_announced=True)
        if at_sign.start() < done or not longest:
            continue
        if at_sign.start() == end:  # A second `@domain` follows the address just removed.
            done = end = longest
            continue
        tail, done = tail + text[done : at_sign.start()], at_sign.start()
        kept.append(tail[:-_MAX_LOCAL_LENGTH])
        tail = tail[-_MAX_LOCAL_LENGTH:]
        if (local := _LOCAL_PART.search(tail)) and (end := _address_end(local, at_sign)):
            tail, done = tail[: local.start()], end
            # Also remove the brackets that enclosed the address.
            if tail[-1:] + text[done : done + 1] in _BRACKETS:
                tail, done = tail[:-1], done + 1
    return "".join([*kept, tail, text[done:]])


def _address_end(local: re.Match[str], at_sign: re.Match[str]) -> int | None:
    """Return the offset at which an e-mail address ends, or None if this user name and `@` are ordinary text."""
    text = at_sign.string
    is_apart = bool(at_sign["gap"] or at_sign["word"] or at_sign["joined"])  # Not a plain `@`, or spaced.
    is_word = bool(at_sign["word"]) or (at_sign[0].lower() == "-at-" and not local[0].endswith(" "))
    prefix = local.string[: local.start()]
    announcement = _ANNOUNCEMENT.search(prefix)
    # Before a bare `at`, a label needs a colon: `Email marketing at example.com` is not an address.
    has_colon = bool(re.search("[:：]", local["label"] or "") or (announcement and announcement[1]))
    is_announced = has_colon or (not is_word and bool(local["label"] or announcement))
    end = domain_end(text, at_sign.end(), local["user"], is_apart and not (has_colon and local["label"]), is_announced)
    if end is None or not is_apart or (is_announced and local["label"]):
        return end
    domain, after = text[at_sign.end() : end], text[end : end + 2]
    if is_word:
        is_site = after[:1] == "/" or local["user"].lower() in _WORDS_BEFORE_WEBSITE
        is_address = is_announced or _is_disguised_address(prefix, local["user"], at_sign[0], domain, after)
        return end if is_address and not is_site else None
    # With spaces around the `@`, a capitalised `.com` or `.net` domain is more likely to be a company.
    is_brand = not domain.islower() and domain.count(".") == 1 and domain.lower().endswith((".com", ".net"))
    is_workplace = local[0].endswith(" ") and not is_announced and not _MAIL_DOMAIN.fullmatch(domain)
    return None if is_brand and is_workplace else end  # `Research @ Amazon.com`


def _is_disguised_address(before: str, user: str, at_word: str, domain: str, after: str) -> bool:
    """Return whether `USER at DOMAIN` shows a clear sign of being an address, unlike `ranking at booking.com`.

    `before` and `after` are the text around it.
    """
    if re.match(r"(?i)(?:the|an?|one|each) ", domain):  # `A look at the dot com boom`
        return False
    is_lower = user.islower() and domain.islower()
    is_set_off = bool(re.search(r"(?:^|[,;(<\[]) ?\Z", before))
    is_mail_domain, ends_phrase = bool(_MAIL_DOMAIN.fullmatch(domain)), not re.match(r"[ -][a-z]", after)
    dots = [dot.lower() for dot in re.findall(SPELT_DOT, f"{user}@{domain}")]
    if len(dots) > 1 or set(dots) - {" dot "}:
        return True
    if dots and (is_mail_domain or domain.lower().endswith((" org", " gov"))):
        return True
    if dots and is_lower and ends_phrase and (is_set_off or domain.endswith(" com")):
        return True
    is_user_name = user[0] == "{" or bool(re.fullmatch(r"[a-z]+[._][a-z]{3,}\d*", user))
    is_bracketed = before[-1:] + after[:1] in _BRACKETS
    return is_lower and (is_user_name or is_bracketed or "AT" in at_word or (is_set_off and is_mail_domain))


def remove_escaped_emails(raw: str) -> str:
    """Remove the addresses from raw JSON, XML or a URL. The text is unescaped only if that reveals an address."""
    kept = remove_emails(raw)
    decoded = _BACKSLASH_ESCAPE.sub(lambda escape: escape[3] or chr(int(escape[1] or escape[2], 16)), kept)
    decoded = _INVISIBLE.sub("", strip_markup(unquote(decoded))).replace("\xa0", " ")
    cleaned = remove_emails(decoded)
    return kept if cleaned == decoded else cleaned
