"""Find the names of which a string prints only a part, such as "MD Anderson Cancer Center"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.lexicon import UNITS
from oag.etl.link.institutions.parsing.words import PARTS
from oag.etl.link.institutions.registry.names import Name, is_proper
from oag.etl.link.institutions.registry.tokens import Token

MOST_NAMES = 60
"""A phrase is looked up only if one of its words is in at most this many names."""
MOST_HOLDERS = 3
_SORTS = (PARTS - UNITS) | {"university", "academy", "polytechnic"}


class LongerNames:
    def __init__(self, names: Iterable[Name], counts: Counter[str]) -> None:
        """`counts` has the number of names that each word is in."""
        self._counts = counts
        self._by_word: dict[str, list[Name]] = defaultdict(list)
        for name in names:
            for word in () if name.form.startswith("without_") else set(name.words):
                if counts[word] <= MOST_NAMES:
                    self._by_word[word].append(name)

    def holding(self, tokens: Sequence[Token], whole: set[tuple[int, int]]) -> Iterator[tuple[Name, int, int, int]]:
        """Each name that holds a phrase, with the phrase's span and the number of organisations that hold it.

        `whole` has the spans that are a name as they stand.
        """
        starts = [at for at, token in enumerate(tokens) if token.link == "break"]
        for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False):
            phrase = tokens[start:end]
            if _may_be_name(phrase) and not any(first <= start and end <= last for first, last in whole):
                rarest = min((token.text for token in phrase), key=self._counts.__getitem__)
                holders = {
                    name.organization.key: name for name in self._by_word.get(rarest, ()) if _holds(name, phrase)
                }
                if len(holders) <= MOST_HOLDERS:
                    yield from ((name, start, end, len(holders)) for name in holders.values())


def _may_be_name(phrase: Sequence[Token]) -> bool:
    words = [token.word for token in phrase]
    return len(words) > 1 and any(word.usual in _SORTS for word in words) and not all(word.common for word in words)


def _holds(name: Name, phrase: Sequence[Token]) -> bool:
    """Whether the name is the phrase with an eponym or an owner before it, or with a few more words anywhere.

    So "University of Arad" is Aurel Vlaicu's, but "Wenzhou People's Hospital" is not the town's seventh.
    """
    words = {token.text for token in phrase}
    absent, has_own_name = set(name.words) - words, any(map(is_proper, phrase))
    if not (absent and words.issubset(name.words) and absent.isdisjoint(PARTS)):
        return False
    if words == set(name.words[-len(words) :]):
        return has_own_name or (absent.isdisjoint(name.common) and not name.breaks)
    if any(map(gazetteer().has, absent)):  # It may be a branch: "Weill Cornell Medical College in Qatar".
        return False
    is_one_of_many = not words.isdisjoint(("university", "hospital"))
    return len(words) > 3 - has_own_name and (not is_one_of_many or (has_own_name and absent <= name.common))
