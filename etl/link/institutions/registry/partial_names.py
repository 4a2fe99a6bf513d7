"""Find the registry names of which a string gives only a part, such as "MD Anderson Cancer Center"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.lexicon import UNITS
from oag.etl.link.institutions.parsing.words import ALL_TYPES, PART_TYPES, are_generic
from oag.etl.link.institutions.registry.names import Name, is_distinctive
from oag.etl.link.institutions.registry.tokens import Token, is_within, phrase_spans

MAX_NAMES_PER_WORD = 60
"""A phrase is looked up only if one of its words occurs in at most this many names."""
MAX_ORGANIZATIONS = 3
"""A phrase that is part of the names of more organisations than this identifies none."""


class PartialNameIndex:
    """The registry's names, indexed by their rare words."""

    def __init__(self, names: Iterable[Name], counts: Counter[str]) -> None:
        """`counts` has the number of names that each word occurs in."""
        self._counts = counts
        self._by_word: dict[str, list[Name]] = defaultdict(list)
        for name in names:
            for word in () if name.is_shortened else set(name.words):
                if counts[word] <= MAX_NAMES_PER_WORD:
                    self._by_word[word].append(name)

    def search(self, tokens: Sequence[Token], exact: set[tuple[int, int]]) -> Iterator[tuple[Name, int, int, int]]:
        """Yield each name that contains a phrase, the phrase's start and end, and how many organisations contain it.

        Phrases inside the `exact` spans, which match a name in full, are skipped.
        """
        for start, end in phrase_spans(tokens):
            phrase = tokens[start:end]
            if _may_be_name(phrase) and not is_within(start, end, exact):
                rarest = min((token.text for token in phrase), key=self._counts.__getitem__)
                names = {n.organization.key: n for n in self._by_word.get(rarest, ()) if _extends(n, phrase)}
                if len(names) <= MAX_ORGANIZATIONS:
                    yield from ((name, start, end, len(names)) for name in names.values())


def _may_be_name(phrase: Sequence[Token]) -> bool:
    """Whether a phrase has several words, among them a type such as "institute" and a word that is not generic."""
    words = [token.word for token in phrase]
    return len(words) > 1 and not (ALL_TYPES - UNITS).isdisjoint(word.norm for word in words) and not are_generic(words)


def _extends(name: Name, phrase: Sequence[Token]) -> bool:
    """Whether the name is the phrase with a founder or an owner before it, or with a few more words anywhere.

    "Aurel Vlaicu University of Arad" extends "University of Arad", but "Wenzhou Seventh People's Hospital" does not
    extend "Wenzhou People's Hospital".
    """
    words = {token.text for token in phrase}
    extra, has_own_name = set(name.words) - words, any(map(is_distinctive, phrase))
    if not (extra and words.issubset(name.words) and extra.isdisjoint(PART_TYPES)):
        return False
    if words == set(name.words[-len(words) :]):
        return has_own_name or (extra.isdisjoint(name.generic_words) and not name.n_breaks)
    if any(map(gazetteer().has, extra)):  # The name may be that of a branch: "Weill Cornell Medical College in Qatar".
        return False
    is_one_of_many = not words.isdisjoint(("university", "hospital"))
    return len(words) > 3 - has_own_name and (not is_one_of_many or (has_own_name and extra <= name.generic_words))
