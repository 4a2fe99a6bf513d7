"""Papers to named entities: chosen among candidates, or generated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oag.errors import InputError
from oag.progress import note
from oag.training.data.spans import MAX_ENTITY_TOKENS
from oag.training.inference.beams import AnyWords, KnownNames, search
from oag.training.inference.options import PROMPTS, within
from oag.training.inference.predictor import Blank, Reader, Tokens, chunks
from oag.training.inference.ranking import best, decode
from oag.training.model.papers import EntityType, Paper

MOST_CANDIDATES = 10_000
WIDEST_BEAM = 256
PASSES_AT_ONCE = 2_000
LENGTHS = range(1, 7)


class Entity(NamedTuple):
    name: str
    score: float
    """Its log-probability, divided by its number of tokens to the power `length_norm`."""


@dataclass(frozen=True)
class Question:
    kind: EntityType
    prompt: str | bool = False
    """Words after the paper's text. True is those of Liu et al."""
    length_norm: float = 0.0
    left_to_right: bool = False

    def __post_init__(self) -> None:
        within("the length norm", self.length_norm, 0, 1)

    def blanks(self, reader: Reader, papers: Iterable[Paper], longest: int) -> list[Blank]:
        prompt = PROMPTS[self.kind] if self.prompt is True else self.prompt or ""
        return [reader.blank(paper, self.kind, prompt, longest) for paper in papers]


def rank(
    reader: Reader, papers: Iterable[Paper], candidates: Sequence[str], question: Question, top: int | None = None
) -> Iterator[list[Entity]]:
    names = list(dict.fromkeys(candidates))
    spelt = list(map(reader.name_tokens, names))
    if not names or not all(spelt):
        raise InputError("a candidate is empty" if names else "there are no candidates to rank")
    if len(names) > MOST_CANDIDATES:
        raise InputError(f"{len(names):,} candidates are past the limit of {MOST_CANDIDATES:,}: generate among them")
    within("top", count := len(names) if top is None else top, 1)
    for some in chunks(papers, max(1, PASSES_AT_ONCE // len(names))):
        blanks = question.blanks(reader, some, max(map(len, spelt)))
        for row in decode(reader, blanks, spelt, question.length_norm, question.left_to_right, best(count)):
            scored = (Entity(name, one.score) for name, one in zip(names, row, strict=True))
            yield sorted(scored, key=lambda one: -one.score)[:count]


class Generator:
    def __init__(
        self,
        reader: Reader,
        question: Question,
        lengths: Iterable[int] = LENGTHS,
        beam_width: int = 16,
        top: int = 5,
        vocabulary: Iterable[str] | None = None,
    ) -> None:
        self._reader, self._question, self._width, self._top = reader, question, beam_width, top
        self._lengths = sorted(set(lengths)) or [0]
        for length in self._lengths:
            within("an entity's length in tokens", length, 1, MAX_ENTITY_TOKENS)
        within("the beam's width", beam_width, 1, WIDEST_BEAM)
        within("top", top, 1)
        self._names: dict[Tokens, str] = {}
        self._spelling = AnyWords(reader) if vocabulary is None else self._known(vocabulary)

    def _known(self, vocabulary: Iterable[str]) -> KnownNames:
        """Of names that the model spells alike, the first is used."""
        names, left_out = list(vocabulary), 0
        for name in names:
            if len(tokens := self._reader.name_tokens(name)) in self._lengths:
                self._names.setdefault(tokens, name)
            else:
                left_out += 1
        if not self._names:
            raise InputError(f"none of the vocabulary's {len(names):,} names has one of the lengths asked for")
        if left_out:
            note(f"  {left_out:,} of the vocabulary's {len(names):,} names have other lengths than those searched")
        known = KnownNames(self._names)
        self._lengths = sorted(known.lengths)
        return known

    def entities(self, papers: Iterable[Paper]) -> Iterator[list[Entity]]:
        reader, question, lengths = self._reader, self._question, self._lengths
        for some in chunks(papers, max(1, PASSES_AT_ONCE // (self._width * len(lengths)))):
            gaps = [(blank, length) for blank in question.blanks(reader, some, lengths[-1]) for length in lengths]
            found = search(reader, gaps, self._width, question.left_to_right, self._spelling)
            for of_paper in chunks(found, len(lengths)):
                yield self._best({tokens: score for beams in of_paper for tokens, score in beams.items()})

    def _best(self, found: dict[Tokens, float]) -> list[Entity]:
        scores = {tokens: score / len(tokens) ** self._question.length_norm for tokens, score in found.items()}
        named: dict[str, float] = {}
        for tokens in sorted(scores, key=lambda one: -scores[one]):
            named.setdefault(self._names.get(tokens) or self._reader.tokenizer.decode(list(tokens)), scores[tokens])
        return [Entity(*one) for one in named.items()][: self._top]
