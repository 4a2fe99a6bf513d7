"""Predict a paper's entities, either by ranking given candidates or by generating names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from oag.errors import InputError
from oag.progress import info
from oag.training.data.spans import MAX_ENTITY_TOKENS
from oag.training.inference.generation import AnyWords, KnownNames, generate_names
from oag.training.inference.options import PROMPTS, check_range
from oag.training.inference.predictor import Blank, Predictor, Tokens, chunks
from oag.training.inference.ranking import decode, select_top
from oag.training.model.papers import EntityType, Paper

MAX_CANDIDATES = 10_000
MAX_BEAM_WIDTH = 256
INPUTS_PER_CHUNK = 2_000
"""Papers are decoded in chunks that need about this many model inputs at each step."""
LENGTHS = range(1, 7)
"""The default lengths of generated names, in tokens."""


class Entity(NamedTuple):
    """A predicted entity."""

    name: str
    score: float
    """The name's log-probability, divided by its number of tokens raised to the power `length_norm`."""


@dataclass(frozen=True)
class DecodingOptions:
    """The kind of entity to predict, and how to decode it. The field names are stored in the manifest of `tag`."""

    kind: EntityType
    prompt: str | bool = False
    """Words to append to the paper's text. True selects the prompt of Liu et al."""
    length_norm: float = 0.0
    left_to_right: bool = False

    def __post_init__(self) -> None:
        check_range("the length norm", self.length_norm, 0, 1)

    def blanks(self, predictor: Predictor, papers: Iterable[Paper], max_length: int) -> list[Blank]:
        """Tokenize each paper with the prompt, leaving space to predict an entity of up to `max_length` tokens."""
        prompt = PROMPTS[self.kind] if self.prompt is True else self.prompt or ""
        return [predictor.blank(paper, self.kind, prompt, max_length) for paper in papers]


def rank_candidates(
    predictor: Predictor, papers: Iterable[Paper], names: list[str], options: DecodingOptions, top: int | None = None
) -> Iterator[list[Entity]]:
    """Yield, for each paper, the `top` likeliest of the candidate `names`, or all of them."""
    names = list(dict.fromkeys(names))
    tokenized = list(map(predictor.name_tokens, names))
    if not names or not all(tokenized):
        raise InputError("a candidate is empty" if names else "there are no candidates to rank")
    if len(names) > MAX_CANDIDATES:
        raise InputError(f"{len(names):,} candidates exceed the limit of {MAX_CANDIDATES:,}: use `generate`")
    check_range("top", count := len(names) if top is None else top, 1)
    for chunk in chunks(papers, max(1, INPUTS_PER_CHUNK // len(names))):
        blanks = options.blanks(predictor, chunk, max(map(len, tokenized)))
        for row in decode(predictor, blanks, tokenized, options.length_norm, options.left_to_right, select_top(count)):
            scored = (Entity(name, decoding.score) for name, decoding in zip(names, row, strict=True))
            yield sorted(scored, key=lambda entity: -entity.score)[:count]


class EntityGenerator:
    """Generates entity names for papers by beam search, optionally only from a `vocabulary` of names."""

    def __init__(
        self,
        predictor: Predictor,
        options: DecodingOptions,
        lengths: Iterable[int] = LENGTHS,
        beam_width: int = 16,
        top: int = 5,
        vocabulary: Iterable[str] | None = None,
    ) -> None:
        self._predictor, self._options, self._width, self._top = predictor, options, beam_width, top
        self._lengths = sorted(set(lengths)) or [0]  # An empty list fails the check too.
        for length in self._lengths:
            check_range("an entity's length in tokens", length, 1, MAX_ENTITY_TOKENS)
        check_range("the beam's width", beam_width, 1, MAX_BEAM_WIDTH)
        check_range("top", top, 1)
        self._names: dict[Tokens, str] = {}
        """The vocabulary's names, by their tokens."""
        self._constraint = AnyWords(predictor) if vocabulary is None else self._restrict_to(vocabulary)

    def _restrict_to(self, vocabulary: Iterable[str]) -> KnownNames:
        """Limit the search to the vocabulary's names and lengths. Of names with equal tokens, the first is used."""
        names = list(vocabulary)
        usable = [(key, name) for name in names if len(key := self._predictor.name_tokens(name)) in self._lengths]
        for tokens, name in usable:
            self._names.setdefault(tokens, name)
        if not self._names:
            raise InputError(f"none of the vocabulary's {len(names):,} names has a length within --lengths")
        if skipped := len(names) - len(usable):
            info(f"  {skipped:,} of the vocabulary's {len(names):,} names are skipped, as outside --lengths")
        self._lengths = sorted(set(map(len, self._names)))
        return KnownNames(self._names)

    def entities(self, papers: Iterable[Paper]) -> Iterator[list[Entity]]:
        """Yield the likeliest entities of each paper, over all the lengths."""
        predictor, options, lengths = self._predictor, self._options, self._lengths
        for chunk in chunks(papers, max(1, INPUTS_PER_CHUNK // (self._width * len(lengths)))):
            blanks = [(blank, length) for blank in options.blanks(predictor, chunk, lengths[-1]) for length in lengths]
            results = generate_names(predictor, blanks, self._width, options.left_to_right, self._constraint)
            for by_length in chunks(results, len(lengths)):
                yield self._top_entities({tokens: score for beams in by_length for tokens, score in beams.items()})

    def _top_entities(self, beams: dict[Tokens, float]) -> list[Entity]:
        """Normalise the scores by length, and return the top distinct names."""
        scores = {tokens: score / len(tokens) ** self._options.length_norm for tokens, score in beams.items()}
        by_name: dict[str, float] = {}
        for tokens in sorted(scores, key=lambda tokens: -scores[tokens]):
            name = self._names.get(tokens) or self._predictor.tokenizer.decode(list(tokens))
            by_name.setdefault(name, scores[tokens])
        return [Entity(name, score) for name, score in by_name.items()][: self._top]
