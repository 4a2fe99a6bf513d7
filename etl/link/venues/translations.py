"""Split a name that gives a journal's title in several languages."""

import re

from oag.etl.link.venues.words import FUNCTION_WORDS
from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import is_pinyin

_GENRE = r"journal|transactions|acta|bulletin|annals|archives|review|proceedings"
_PARALLEL = re.compile(
    r"\s*=\s*"
    r"|(?<=\w{3})[\s.:/-]+(?=(?:la )?(?:revue|revista|rivista|journal (?:canadien|international de|europ[ée]en d))\b)"
    r"|(?<=\w{3})\. (?=(?:\w+ )?zeitschrift\b)|(?<=zhi|shi)\. (?=[\w ]*journal\b)"
    r"|(?<=\w{6})\. (?=(?:the )?journal \w+ \w)",
    re.IGNORECASE,
)
"""What precedes a parallel title: an equals sign, or the usual first word of a title in another language."""
_SLASHED = re.compile(rf"([^/]+ [^/]+)/([^/]*\b(?:{_GENRE})\b[^/]*)", re.IGNORECASE)
"""`Nitan Gongye/Journal of Peat`"""
_CHINESE_OR_ACADEMIC = re.compile(r"\b(?:chin(?:a|ese)|sinica|taiwan|university|college|academy)\b")
_BRACKETED = re.compile(r"(?<=\w)\.? \[(?:translation of )?([A-Z]\S*(?: \S+){2,})\]$")
"""`Zhurnal Torfa [Soviet Peat Journal]`"""
_ROMANCE_ENDING = re.compile(r"(?:ique|ie|ienne|aire|ale|ia|ica|cion|zione)s?$")
_ROOT_LENGTH = 4
"""Words that start with this many letters in common may be translations of each other."""


def split_translations(name: str) -> list[str]:
    """Return the main title, and then those of its translations that identify the journal."""
    if slashed := _SLASHED.fullmatch(name):
        return list(slashed.groups())
    romanised, _, english = map(str.strip, name.partition("/"))
    if " " in romanised and " " in english and all(map(is_pinyin, fold(romanised).split())):
        return [romanised, english]
    name = _BRACKETED.sub(r" = \1", name)
    first, *others = [part for part in _PARALLEL.split(name) if fold(part)] or [name]
    if not others:
        return _split_cognates(first)
    if " " not in first and "=" not in name:  # `Nueva Revista de …` is one title.
        return [name]
    # The literal translation of a Chinese title is often the title of an unrelated journal.
    if all(map(is_pinyin, fold(first).split())):
        others = [title for title in others if _is_specific(fold(title))]
    return [first, *others]


def _is_specific(title: str) -> bool:
    """Whether a folded title mentions China or an institution, or starts with a word in pinyin."""
    return bool(_CHINESE_OR_ACADEMIC.search(title)) or is_pinyin(title.split()[0])


def _split_cognates(name: str) -> list[str]:
    """Split `Canadian Psychology-Psychologie Canadienne`, whose second half has the roots of the first."""
    words = [word for word in re.finditer(r"\w{2,}", name) if fold(word[0]) not in FUNCTION_WORDS]
    half, is_odd = divmod(len(words), 2)
    if is_odd or not half or not re.fullmatch(r"[\s./-]+", name[words[half - 1].end() : words[half].start()]):
        return [name]
    first, second = ([fold(word[0]) for word in part] for part in (words[:half], words[half:]))
    shared = {word[:_ROOT_LENGTH] for word in first} & {word[:_ROOT_LENGTH] for word in second}
    if len(shared) < half - half // 3 or not any(_ROMANCE_ENDING.search(word) for word in {*second} - {*first}):
        return [name]
    if half == 1 and not second[0].startswith(first[0][:-1]):  # `Botany-Botanique`, but not `Psychiatry Psychologie`.
        return [name]
    return [name[: words[half - 1].end()], name[words[half].start() :]]
