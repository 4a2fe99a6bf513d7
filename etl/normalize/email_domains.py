"""Telling the domain of an e-mail address from the text after any other `@`, as in `Fe3O4@SiO2.In water`."""

import re
from collections.abc import Iterator
from functools import cache

import pycountry

SPELT_DOT = r"(?i: ?[\[({<] ?(?:dot|\.) ?[\])}>] ?| dot |_dot_|-dot-)"
_ANY_DOT = rf"(?:{SPELT_DOT}| ?\. ?|[．。]|%2[Ee])"
_LABELS = re.compile(rf"(?:[\w-]{{1,63}}?{_ANY_DOT}){{1,8}}[\w-]")
_DOT = re.compile(_ANY_DOT)
_ENDING = re.compile(r"[a-z]{2,24}(?![a-z])|[A-Z]{2,24}(?![A-Za-z])|[A-Z][a-z]{1,23}(?![a-z])|[^\W\d_A-Za-z]{2,4}\b")
_GENERIC = frozenset("com org net edu gov mil int info biz name pro email dev xyz eus cat asia рф 中国".split())
_NEWER = frozenset(
    "academy aero africa agency amsterdam app bayern berlin bio brussels bzh care center cloud club college company "
    "consulting coop cymru design digital earth eco education energy engineering foundation gal global gmbh group "
    "hamburg health institute jobs koeln law link live london media mobi moscow museum network ngo nrw nyc one online "
    "paris quebec saarland school science scot shop site social software solutions space store studio swiss sydney "
    "systems taipei team tech technology tirol tokyo top travel university vip wales wien work world zone".split()
)
"""Common among the newer top-level domains. Most are words, so they count only in an address that has no gaps."""
_IN_PROJECT_NAMES = frozenset("home run runtime scale school work".split())
"""As in `Folding@home` and `Models@run.time`."""
_WORDS = frozenset("al am as at be by do in is it me my no so to us name cat".split())
"""Top-level domains that may also be the next word of a text."""
_ELEMENT = (
    "A[cglmrstu]|B[aeikr]|C[adeflmorsu]|Dy|E[rsu]|F[emr]|G[ade]|H[efgo]|I[nr]|Kr|L[aiu]|M[gno]|N[abdeip]|Os"
    "|P[abdmortu]|R[abehnu]|S[bceimnr]|T[abcehilm]|Xe|Yb|Z[nr]"
)
_FORMULA = re.compile(rf"[a-z]?(?:{_ELEMENT}|[A-Z][sx]?|[\d.()-])++")
_CUTOFF = re.compile(r"\d+|[KkNn]")
_PROSE = re.compile(r" (?!(?:for|or|and|if|to)\b)[a-z]")
"""What follows the first word of a sentence, rather than an address."""


@cache
def _top_level_domains() -> frozenset[str]:
    return _GENERIC | {"uk", "eu", "su", "ac"} | {country.alpha_2.lower() for country in pycountry.countries}


def domain_end(value: str, start: int, local: str, is_doubtful: bool, is_announced: bool) -> int | None:
    """Where the longest domain that begins at `start` ends, if one does. `local` is the name before the `@`.

    `is_doubtful` says that the `@` stands apart or is a word, so that only a real top-level domain counts.
    `is_announced` says that the text before it leads one to expect an address.
    """
    for labels, dot, ending in reversed(list(_candidates(value, start))):
        written, is_prose = ending[0], not is_announced and bool(_PROSE.match(value, ending.end()))
        top = written.lower()
        is_real, is_short = top in _top_level_domains(), len(labels) == 1
        is_notation = is_short and bool(
            _CUTOFF.fullmatch(labels[0]) or (_FORMULA.fullmatch(local) and _FORMULA.fullmatch(labels[0]))
        )
        is_project = is_short and not is_announced and labels[0].lower() in _IN_PROJECT_NAMES
        if re.search(SPELT_DOT, dot):
            is_phrase = not is_real or (is_doubtful and is_short and is_prose and top in _WORDS)  # `quantum dot in`
            is_domain = dot.lower() != " dot " or not is_phrase
        elif " " in dot or dot == "。":  # A sentence may have ended.
            is_domain = is_real and written.islower() and top not in _WORDS and (top in _GENERIC or not is_notation)
        elif written.istitle():
            is_word = is_notation or is_project or (top in _WORDS and is_prose) or _is_compound(local, labels, written)
            is_known = is_real or (top in _NEWER and labels[-1][:1].isupper() and not is_doubtful)
            is_domain = is_known and (top in _GENERIC - _WORDS or not (is_short and is_word))
        else:
            is_clear = not (is_doubtful or is_notation) and not re.search(r"\. ", value[start : ending.end()])
            is_word = is_project or (is_short and is_prose and local.istitle() and top not in _NEWER)
            is_domain = is_real or (is_clear and written.isascii() and not is_word)
        if is_domain:
            return ending.end()
    return None


def _is_compound(local: str, labels: list[str], ending: str) -> bool:
    """Such as `Fe3O4@chitosan.Cu`, but not `Li@Example.Ca`."""
    is_name = local.isalpha() and local.istitle() and labels[0].istitle()
    return bool(_FORMULA.fullmatch(local) and re.fullmatch(_ELEMENT, ending)) and not is_name


def _candidates(value: str, start: int) -> Iterator[tuple[list[str], str, re.Match[str]]]:
    """For each dot: the labels before it, the dot as it is written, and the letters after it."""
    found = _LABELS.match(value, start)
    labels: list[str] = []
    for dot in _DOT.finditer(value, start, found.end()) if found else ():
        labels = [*labels, value[start : dot.start()]]
        start = dot.end()
        if ending := _ENDING.match(value, start):
            yield labels, dot[0], ending
