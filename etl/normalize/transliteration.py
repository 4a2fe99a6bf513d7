"""Compare the different ways in which one word of a name is spelt in Latin letters."""

import re
from functools import lru_cache

from rapidfuzz.distance import OSA

_LOOKALIKES = str.maketrans(
    "АВЕКМНОРСТХУІЈЅаеорсухіјѕΑΒΕΖΗΙΚΜΝΟΡΤΥΧοινρ", "ABEKMHOPCTXYIJSaeopcyxijsABEZHIKMNOPTYXoivp"
)
_WORD = re.compile(r"[^\W\d_]+")
_CYRILLIC_OR_GREEK = re.compile(r"[\u0370-\u04ff]")
_STANDARD_LETTERS = {
    **{"shch": "sh", "tsch": "ch", "sch": "sh", "tch": "ch", "ch": "ch", "cz": "ch", "sz": "sh", "dzh": "i", "dj": "i"},
    **{"kh": "h", "gh": "h", "g": "h", "ph": "f", "th": "t", "dh": "d", "ck": "k", "c": "k", "q": "k", "x": "ks"},
    **{"w": "v", "z": "s", "y": "i", "j": "i", "ou": "u", "oo": "u", "eev": "ev", "ee": "i", "eong": "unh"},
}
"""One standard spelling for each group of letters that transliteration schemes write differently."""
_LETTERS = re.compile("|".join(sorted(_STANDARD_LETTERS, key=len, reverse=True)))
_RUSSIAN_YO = re.compile(r"(?<=[dflmnpst])yo")
_OPTIONAL_LETTERS = re.compile(r"(.)(?=\1)|^i(?=e)|e(?=i$)|ei(?=ev)|(?<=[aou])i(?=e)|(?<=a)h$")
"""A doubled letter, or a letter that only some spellings of Yevgeny, Sergei, Andreyev, Nikolayev or Fatimah have."""
_CLOSE_VOWELS = str.maketrans("eo", "iu")
_INNER_VOWELS = re.compile(r"[aeiou]+(?=.)")


def replace_homoglyphs(name: str) -> str:
    """Replace the Cyrillic and Greek letters that look Latin, in a name that is otherwise in Latin letters."""
    if not _CYRILLIC_OR_GREEK.search(name) or not re.search("[A-Za-z]", name):
        return name
    return _WORD.sub(lambda word: _to_latin(word[0]), name)


def _to_latin(word: str) -> str:
    """Return the word in Latin letters if all its Cyrillic and Greek letters look Latin, or else unchanged."""
    latin = word.translate(_LOOKALIKES)
    return word if _CYRILLIC_OR_GREEK.search(latin) else latin


@lru_cache(maxsize=200_000)
def standard_spelling(word: str) -> str:
    """Return one spelling for the common transliterations of a lower-case word, such as `dmitry` and `dmitrii`."""
    word = word[:-2] + "v" if word.endswith(("off", "eff")) else word
    word = _LETTERS.sub(lambda letters: _STANDARD_LETTERS[letters[0]], _RUSSIAN_YO.sub("e", word))
    return _OPTIONAL_LETTERS.sub("", word)


@lru_cache(maxsize=200_000)
def consonant_key(word: str) -> str:
    """Return a blocking key for a word: its `standard_spelling` without vowels, except for a final one."""
    return _INNER_VOWELS.sub("", standard_spelling(word))


def sound_alike(first: str, second: str) -> bool:
    """Return whether two words have the same consonants and nearly the same vowels, as Yousef and Yusuf do."""
    if consonant_key(first) != consonant_key(second):
        return False
    return OSA.distance(*(standard_spelling(word).translate(_CLOSE_VOWELS) for word in (first, second))) <= 1
