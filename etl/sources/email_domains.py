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
_WORDS = frozenset("al am as at be by do in is it me my no so to us name cat".split())
"""Top-level domains that may also be the next word of a text."""
_ELEMENT = (
    "A[cglmrstu]|B[aeikr]|C[adeflmorsu]|Dy|E[rsu]|F[emr]|G[ade]|H[efgo]|I[nr]|Kr|L[aiu]|M[gno]|N[abdeip]|Os"
    "|P[abdmortu]|R[abehnu]|S[bceimnr]|T[abcehilm]|Xe|Yb|Z[nr]"
)
_FORMULA = re.compile(rf"[a-z]?(?:{_ELEMENT}|[A-Z][sx]?|[\d.()-])++")
_CUTOFF = re.compile(r"\d+|[KkNn]")
_PROSE = re.compile(r" [a-z]")


@cache
def _top_level_domains() -> frozenset[str]:
    return _GENERIC | {"uk", "eu", "su", "ac"} | {country.alpha_2.lower() for country in pycountry.countries}


def domain_end(value: str, start: int, local: str, is_doubtful: bool) -> int | None:
    """Where the longest domain that begins at `start` ends, if one does. `local` is the name before the `@`.

    `is_doubtful` says that the `@` stands apart or is a word, so that only a real top-level domain counts.
    """
    for labels, dot, ending in reversed(list(_candidates(value, start))):
        written, is_prose = ending[0], bool(_PROSE.match(value, ending.end()))
        top = written.lower()
        is_real, is_short = top in _top_level_domains(), len(labels) == 1
        is_notation = is_short and bool(
            _CUTOFF.fullmatch(labels[0]) or (_FORMULA.fullmatch(local) and _FORMULA.fullmatch(labels[0]))
        )
        if re.search(SPELT_DOT, dot):
            is_phrase = not is_real or (is_doubtful and is_short and is_prose and top in _WORDS)  # `quantum dot in`
            is_domain = dot.lower() != " dot " or not is_phrase
        elif " " in dot or dot == "。":  # A sentence may have ended.
            is_domain = is_real and written.islower() and top not in _WORDS and (top in _GENERIC or not is_notation)
        elif written.istitle():
            begins_sentence = is_short and (is_notation or (top in _WORDS and is_prose))
            is_domain = is_real and (top in _GENERIC - _WORDS or not begins_sentence)
        else:
            is_clear = not (is_doubtful or is_notation) and not re.search(r"\. ", value[start : ending.end()])
            is_domain = is_real or (is_clear and written.isascii())
        if is_domain:
            return ending.end()
    return None


def _candidates(value: str, start: int) -> Iterator[tuple[list[str], str, re.Match[str]]]:
    """For each dot: the labels before it, the dot as it is written, and the letters after it."""
    found = _LABELS.match(value, start)
    labels: list[str] = []
    for dot in _DOT.finditer(value, start, found.end()) if found else ():
        labels = [*labels, value[start : dot.start()]]
        start = dot.end()
        if ending := _ENDING.match(value, start):
            yield labels, dot[0], ending
