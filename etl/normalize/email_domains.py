"""Distinguish the domain of an e-mail address from the text after any other `@`, as in `Fe3O4@SiO2.In water`.

A domain consists of *labels* separated by dots, and ends in a top-level domain (TLD) such as `org`.
"""

import re
from collections.abc import Iterator
from functools import cache

import pycountry

SPELT_DOT = r"(?i: ?[\[({<] ?(?:dot|\.) ?[\])}>] ?| dot |_dot_|-dot-)"
"""A dot that is disguised from spammers, as in `example [dot] org`."""
_ANY_DOT = rf"(?:{SPELT_DOT}| ?\. ?|[．。]|%2[Ee])"
_LABELS = re.compile(rf"(?:[\w-]{{1,63}}?{_ANY_DOT}){{1,8}}[\w-]")
_DOT = re.compile(_ANY_DOT)
_TLD_CANDIDATE = re.compile(
    r"[a-z]{2,24}(?![a-z])|[A-Z]{2,24}(?![A-Za-z])|[A-Z][a-z]{1,23}(?![a-z])|[^\W\d_A-Za-z]{2,4}\b"
)
"""A word in lower case, in capitals, in title case or in another script."""
_GENERIC_TLDS = frozenset("com org net edu gov mil int info biz name pro email dev xyz eus cat asia рф 中国".split())
_NEWER_TLDS = frozenset(
    "academy aero africa agency amsterdam app bayern berlin bio brussels bzh care center cloud club college company "
    "consulting coop cymru design digital earth eco education energy engineering foundation gal global gmbh group "
    "hamburg health institute jobs koeln law link live london media mobi moscow museum network ngo nrw nyc one online "
    "paris quebec saarland school science scot shop site social software solutions space store studio swiss sydney "
    "systems taipei team tech technology tirol tokyo top travel university vip wales wien work world zone".split()
)
"""The common newer TLDs. Most are ordinary words, so they count only in an address that has no spaces."""
_PROJECT_WORDS = frozenset("home run runtime scale school work".split())
"""Words that follow `@` in the names of projects, such as `Folding@home` and `Models@run.time`."""
_WORD_TLDS = frozenset("al am as at be by do in is it me my no so to us name cat".split())
"""TLDs that may also be the first word of the next sentence."""
_CHEMICAL_ELEMENT = (
    "A[cglmrstu]|B[aeikr]|C[adeflmorsu]|Dy|E[rsu]|F[emr]|G[ade]|H[efgo]|I[nr]|Kr|L[aiu]|M[gno]|N[abdeip]|Os"
    "|P[abdmortu]|R[abehnu]|S[bceimnr]|T[abcehilm]|Xe|Yb|Z[nr]"
)
_CHEMICAL_FORMULA = re.compile(rf"[a-z]?(?:{_CHEMICAL_ELEMENT}|[A-Z][sx]?|[\d.()-])++")
_METRIC_CUTOFF = re.compile(r"\d+|[KkNn]")
"""What follows `@` in a metric such as `Recall@10` or `Recall@K`."""
_SENTENCE_CONTINUES = re.compile(r" (?!(?:for|or|and|if|to)\b)[a-z]")
"""Text that is more likely to follow the first word of a sentence than an address."""


@cache
def _top_level_domains() -> frozenset[str]:
    """Return the TLDs that count as real: the older generic ones, and those of countries."""
    return _GENERIC_TLDS | {"uk", "eu", "su", "ac"} | {country.alpha_2.lower() for country in pycountry.countries}


def domain_end(text: str, start: int, user: str, needs_real_tld: bool, is_announced: bool) -> int | None:
    """Return the offset at which the longest e-mail domain that begins at `start` ends, or None if there is none.

    `user` is the name before the `@`. `needs_real_tld` is set when the `@` is spelt as a word or has spaces around it.
    `is_announced` means that the preceding text, such as `E-mail:`, introduces an address.
    """
    for labels, dot, ending in reversed(list(_candidate_endings(text, start))):
        word, is_prose = ending[0], not is_announced and bool(_SENTENCE_CONTINUES.match(text, ending.end()))
        tld = word.lower()
        is_real, has_one_label = tld in _top_level_domains(), len(labels) == 1
        is_chemical = _CHEMICAL_FORMULA.fullmatch(user) and _CHEMICAL_FORMULA.fullmatch(labels[0])
        is_notation = has_one_label and bool(is_chemical or _METRIC_CUTOFF.fullmatch(labels[0]))
        is_project = has_one_label and not is_announced and labels[0].lower() in _PROJECT_WORDS
        if re.search(SPELT_DOT, dot):  # Only a bare ` dot ` can be ordinary text, as in `quantum dot in`.
            is_phrase = not is_real or (needs_real_tld and has_one_label and is_prose and tld in _WORD_TLDS)
            is_domain = dot.lower() != " dot " or not is_phrase
        elif " " in dot or dot == "。":  # The dot may be the end of a sentence.
            is_word = tld in _WORD_TLDS or (is_notation and tld not in _GENERIC_TLDS)
            is_domain = is_real and word.islower() and not is_word
        elif word.istitle():  # The word may start a sentence whose space is missing, as in `Au@Pt.It works`.
            is_word = is_notation or is_project or (tld in _WORD_TLDS and is_prose) or _is_chemical(user, labels, word)
            is_known = is_real or (tld in _NEWER_TLDS and labels[-1][:1].isupper() and not needs_real_tld)
            is_domain = is_known and (tld in _GENERIC_TLDS - _WORD_TLDS or not (has_one_label and is_word))
        else:  # An ordinary ending need not be a known TLD, if nothing else is in doubt.
            is_clear = not (needs_real_tld or is_notation) and not re.search(r"\. ", text[start : ending.end()])
            is_word = is_project or (has_one_label and is_prose and user.istitle() and tld not in _NEWER_TLDS)
            is_domain = is_real or (is_clear and word.isascii() and not is_word)
        if is_domain:
            return ending.end()
    return None


def _is_chemical(user: str, labels: list[str], ending: str) -> bool:
    """Return whether an apparent address is a compound, as `Fe3O4@chitosan.Cu` is and `Li@Example.Ca` is not."""
    is_name = user.isalpha() and user.istitle() and labels[0].istitle()
    return bool(_CHEMICAL_FORMULA.fullmatch(user) and re.fullmatch(_CHEMICAL_ELEMENT, ending)) and not is_name


def _candidate_endings(text: str, start: int) -> Iterator[tuple[list[str], str, re.Match[str]]]:
    """Yield each dot at which a domain could end, as `(labels before it, the dot as written, the word after it)`."""
    match = _LABELS.match(text, start)
    labels: list[str] = []
    for dot in _DOT.finditer(text, start, match.end()) if match else ():
        labels = [*labels, text[start : dot.start()]]
        start = dot.end()
        if ending := _TLD_CANDIDATE.match(text, start):
            yield labels, dot[0], ending
