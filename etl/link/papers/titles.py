"""What a title says about the paper, apart from its words."""

import re
from operator import ne
from typing import NamedTuple

from rapidfuzz import fuzz

from etl.link.text import STOP_WORDS, fold

LONGEST = 600
ERRATUM, COMMENT, REPLY, SUPPLEMENT = "erratum", "comment", "reply", "supplement"
_ERRATUM = r"(?:errat(?:um|a)|corrigend(?:um|a)|addendum|retraction(?: note| notice)?|notice of retraction)"
_CORRECTION = r"(?:(?:author|publisher)'?s? )?corrections?"
_NOTICES = {
    ERRATUM: re.compile(
        rf"^\W*(?:{_ERRATUM}(?: (?:to|for|on|of))?\b|{_CORRECTION}(?: ?:| to\b| for(?= ?[:\"“‘'])))\W*"
        rf"|\W+{_ERRATUM}\W*$|\s*[:(\[-]\s*{_CORRECTION}\W*$|\s*\(vol\.? \d+, pg .*\)$",
        re.IGNORECASE,
    ),
    REPLY: re.compile(r"^\W*(?:authors?'?s?'? )?(?:reply|response|rejoinder) to\b(?: comments? on)?\W*", re.IGNORECASE),
    COMMENT: re.compile(r"(?i)^\W*(?:(?:a )?(?:comments?|commentary|remarks?) on\b|re:|discussion of ?[:\"“])\W*"),
    SUPPLEMENT: re.compile(r"^\W*supplementa(?:l|ry)(?: materials?| information)?(?: to| for|:)\W*", re.IGNORECASE),
}  # fmt: skip
_BREAK = re.compile(r"[:：?!]\s*|\.\s+(?=[A-Z])|\s[-–]+\s|—|--")
_ASIDE = re.compile(
    r"\s[(\[][^()\[\]]*[)\]]|(?::|\s[-–]+)\s(?:book review|(?:extended )?abstract|poster|demo|panel|tutorial)\W*$",
    re.IGNORECASE,
)
_LATEX = re.compile(r"\\(?:math|text)[a-z]*|\\(?:emph|rm|it|bf)\b")
_GENERIC = re.compile(
    r"(?:guest |general |program |the |a )*(?:editorial(?: board| notes?| comments?)?|preface|foreword|introduction"
    r"|(?:editors?|chairs?|presidents?)(?: in chiefs?)? (?:notes?|introduction|message|corner|comments?|preface)"
    r"|(?:message|letter|note|welcome)s? (?:from|to) the [a-z ]{4,30}|from the editors?(?: in chief)?"
    r"|(?:front|back) (?:matter|cover)|cover|(?:table of )?contents|(?:author |subject )?index|title page|book reviews?"
    r"|(?:list of )?reviewers|acknowledge?ments?|announcements?|news|obituary|in memoriam|abstracts?|discussion|reply"
    r"|conclusions?|errat(?:um|a)|corrigendum|corrections?|committees?|call for papers|untitled|keynote(?: address)?)"
)
_NUMERALS = {
    word: str(number)
    for words in ("i ii iii iv v vi vii viii ix x xi xii", "one two three four five six seven eight nine ten")
    for number, word in enumerate(words.split(), 1)
}
_PART = re.compile(r"\b(?:part|pt|volume|vol|chapter|phase|type|paper) (\w+)|\b(i{2,3}|iv|vi{1,3}|ix|xii?)\b")
_LONE_NUMERAL = re.compile(r"\b([IV])\s*(?:[.:,)]|$)")


class Title(NamedTuple):
    words: str
    """Folded, and without the opening of a notice."""
    bare: str
    """Without asides, such as `(Extended Abstract)` and `- Book Review`."""
    head: str
    """What stands before the first colon or dash, if there is one."""
    tail: str
    notice: str | None
    """Set where the record is about another paper, whose title it quotes."""
    numbers: list[str]

    @property
    def is_generic(self) -> bool:
        return bool(_GENERIC.fullmatch(self.words))


def read_title(printed: str | None) -> Title:
    text, notice = _LATEX.sub("", (printed or "")[:LONGEST]).replace(" & ", " and "), None
    for kind, pattern in _NOTICES.items():
        if (found := pattern.search(text)) and (rest := text[: found.start()] + text[found.end() :]):
            text, notice = rest, kind
            break
    words = fold(text)
    bare = _ASIDE.sub("", text)
    head, tail = ([fold(part) for part in _BREAK.split(bare, maxsplit=1)] + [""])[:2]
    parts = [found[1] or found[2] for found in _PART.finditer(words)] + [n.lower() for n in _LONE_NUMERAL.findall(text)]
    numbers = {_NUMERALS.get(part, part) for part in parts if part in _NUMERALS or len(part) == 1}
    numbers |= {digits.lstrip("0") for digits in re.findall(r"\d+", words)}
    return Title(words, fold(bare), head if head and tail else "", tail if head else "", notice, sorted(numbers))


def telling_words(words: str) -> list[str]:
    return [word for word in words.split() if word not in STOP_WORDS]


def replaces_one_word(first: str, second: str) -> bool:
    """As the papers of a series do. Two wordings of one title seldom differ so neatly."""
    a, b = first.split(), second.split()
    return len(a) == len(b) and sum(map(ne, a, b)) == 1


def own_words(first: str, second: str) -> int:
    """How many of two titles have a word that the other lacks in any spelling: both, for `in mice` and `in rats`."""

    def has_own_word(words: str, other: str) -> bool:
        others, run_on = other.split(), other.replace(" ", "")
        return any(
            (len(word) < 4 or word not in run_on) and all(fuzz.ratio(word, known) < 75 for known in others)
            for word in set(telling_words(words)).difference(others)
        )

    return has_own_word(first, second) + has_own_word(second, first)
