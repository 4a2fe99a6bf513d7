"""The ways in which one word of a name is spelt in Latin letters."""

import re
from functools import lru_cache

from rapidfuzz.distance import OSA

_LOOKALIKES = str.maketrans(
    "АВЕКМНОРСТХУІЈЅаеорсухіјѕΑΒΕΖΗΙΚΜΝΟΡΤΥΧοινρ", "ABEKMHOPCTXYIJSaeopcyxijsABEZHIKMNOPTYXoivp"
)
_WORD = re.compile(r"[^\W\d_]+")
_CYRILLIC_OR_GREEK = re.compile(r"[\u0370-\u04ff]")
_USUAL_LETTERS = {
    **{"shch": "sh", "tsch": "ch", "sch": "sh", "tch": "ch", "ch": "ch", "cz": "ch", "sz": "sh", "dzh": "i", "dj": "i"},
    **{"kh": "h", "gh": "h", "g": "h", "ph": "f", "th": "t", "dh": "d", "ck": "k", "c": "k", "q": "k", "x": "ks"},
    **{"w": "v", "z": "s", "y": "i", "j": "i", "ou": "u", "oo": "u", "eev": "ev", "ee": "i", "eong": "unh"},
}
_LETTERS = re.compile("|".join(sorted(_USUAL_LETTERS, key=len, reverse=True)))
_RUSSIAN_YO = re.compile(r"(?<=[dflmnpst])yo")
_SILENT = re.compile(r"(.)(?=\1)|^i(?=e)|e(?=i$)|ei(?=ev)|(?<=[aou])i(?=e)|(?<=a)h$")
"""A doubled letter, and the letters by which Yevgeny, Sergei, Andreyev, Nikolayev and Fatimah differ from others."""
_CLOSE_VOWELS = str.maketrans("eo", "iu")
_INNER_VOWELS = re.compile(r"[aeiou]+(?=.)")


def without_homoglyphs(printed: str) -> str:
    """Replace the Cyrillic and Greek letters that look Latin, in a name that is otherwise in Latin letters."""
    if not _CYRILLIC_OR_GREEK.search(printed) or not re.search("[A-Za-z]", printed):
        return printed
    return _WORD.sub(lambda word: _in_latin(word[0]), printed)


def _in_latin(word: str) -> str:
    latin = word.translate(_LOOKALIKES)
    return word if _CYRILLIC_OR_GREEK.search(latin) else latin


@lru_cache(maxsize=200_000)
def standard_spelling(word: str) -> str:
    """One spelling for a folded word's usual transliterations, such as Dmitry, Dmitrii and Dmitrij."""
    word = word[:-2] + "v" if word.endswith(("off", "eff")) else word
    return _SILENT.sub("", _LETTERS.sub(lambda letters: _USUAL_LETTERS[letters[0]], _RUSSIAN_YO.sub("e", word)))


@lru_cache(maxsize=200_000)
def consonants(word: str) -> str:
    """A key for blocking: the `standard_spelling` with no vowel but a final one."""
    return _INNER_VOWELS.sub("", standard_spelling(word))


def sound_alike(first: str, second: str) -> bool:
    """Whether two words have the same consonants and nearly the same vowels, as Yousef and Yusuf do."""
    if consonants(first) != consonants(second):
        return False
    return OSA.distance(*(standard_spelling(word).translate(_CLOSE_VOWELS) for word in (first, second))) <= 1
