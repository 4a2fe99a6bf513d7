"""Predict a paper's entities, either by ranking given candidates or by generating names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from oag.errors import InputError
from oag.progress import info
from oag.training.data.batches import TEMPERATURE
from oag.training.inference.generation import AnyWords, KnownNames, generate_names
from oag.training.inference.options import METHODS, PROMPTS, check_range
from oag.training.inference.predictor import PAPERS_PER_CHUNK, Blank, Predictor, Tokens, chunks
from oag.training.inference.ranking import Selector, decode, select_to_answer, select_top
from oag.training.model.adapter import MAX_ENTITY_TOKENS
from oag.training.model.papers import EntityType, Paper

MAX_CANDIDATES = 10_000
MAX_BEAM_WIDTH = 256
INPUTS_PER_CHUNK = 2_000
"""Papers are decoded in chunks that need about this many model inputs at each step."""
LENGTHS = range(1, 7)
"""The default lengths of generated names, in tokens."""
RANK_INSTEAD = "give your own candidates to `oag model rank`"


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
    predictor: Predictor,
    papers: Iterable[Paper],
    names: list[str],
    options: DecodingOptions,
    top: int | None = None,
    by: str = "auto",
) -> Iterator[list[Entity]]:
    """Yield, for each paper, the `top` likeliest of the candidate `names`, or all of them. `by` is one of `METHODS`."""
    names = list(dict.fromkeys(names))
    if not names or not all(map(predictor.name_tokens, names)):
        raise InputError("a candidate is empty" if names else "there are no candidates to rank")
    if len(names) > MAX_CANDIDATES:
        raise InputError(f"{len(names):,} candidates exceed the limit of {MAX_CANDIDATES:,}: use `generate`")
    check_range("top", count := len(names) if top is None else top, 1)
    if by not in METHODS:
        raise InputError(f"candidates are ranked by {', '.join(METHODS)}, not by {by!r}")
    if by == "tokens" and not predictor.can_decode(options.kind):
        raise InputError(f"{_why_not_decoded(predictor, options.kind)}, so it can rank only by vectors")
    for scores in _score_names(predictor, papers, names, options, by, lambda _: select_top(count)):
        yield sorted(map(Entity, names, scores.tolist()), key=lambda entity: -entity.score)[:count]


def score_to_answers(
    predictor: Predictor,
    papers: Iterable[Paper],
    names: Sequence[str],
    answers: Sequence[int],
    options: DecodingOptions,
    by: str = "auto",
) -> Iterator[np.ndarray]:
    """Yield the scores of the `names` for each paper, given the index of its true name.

    Only the scores at or above the true name's are exact, since its rank depends on no others.
    """
    return _score_names(predictor, papers, names, options, by, lambda first: select_to_answer(answers[first:]))


def ranks_by_tokens(predictor: Predictor, options: DecodingOptions, by: str) -> bool:
    """Return whether candidates are scored by decoding their tokens, and not by their vectors.

    An adapter ranks better by vectors, so by default it decodes only if the options concern decoding.
    """
    if by == "vectors" or not predictor.can_decode(options.kind):
        return False
    return by == "tokens" or not predictor.model.adapter or bool(options.length_norm or options.left_to_right)


def _score_names(
    predictor: Predictor,
    papers: Iterable[Paper],
    names: Sequence[str],
    options: DecodingOptions,
    by: str,
    select_from: Callable[[int], Selector],
) -> Iterator[np.ndarray]:
    """Yield the names' log-probabilities for each paper.

    `select_from` gives the selector for the chunk of papers that starts at an index.
    """
    if not ranks_by_tokens(predictor, options, by):
        yield from _score_by_vectors(predictor, papers, names, options.kind)
        return
    tokenized, size = list(map(predictor.name_tokens, names)), max(1, INPUTS_PER_CHUNK // len(names))
    for number, chunk in enumerate(chunks(papers, size)):
        blanks, select = options.blanks(predictor, chunk, max(map(len, tokenized))), select_from(number * size)
        for row in decode(predictor, blanks, tokenized, options.length_norm, options.left_to_right, select):
            yield np.array([decoding.score if decoding.tokens else -np.inf for decoding in row])


def _score_by_vectors(
    predictor: Predictor, papers: Iterable[Paper], names: Sequence[str], kind: EntityType
) -> Iterator[np.ndarray]:
    """Yield, for each paper, the log-softmax over the names of how well their vectors fit its vector."""
    adapter = predictor.model.adapter

    def embed(inputs: Iterable[Paper]) -> torch.Tensor:
        return F.normalize(torch.from_numpy(predictor.embed(inputs))).to(predictor.device)

    name_vectors = embed(Paper.of_name(kind, name) if adapter else Paper(name, {}) for name in names)
    for chunk in chunks(papers, PAPERS_PER_CHUNK):
        vectors = embed(replace(paper, entities=paper.entities | {kind: []}) for paper in chunk)
        with predictor.inference():
            logits = (
                adapter.name_logits(vectors, name_vectors, kind) if adapter else vectors @ name_vectors.T / TEMPERATURE
            )
        yield from logits.log_softmax(1).cpu().numpy()


def _why_not_decoded(predictor: Predictor, kind: EntityType) -> str:
    if predictor.model.config.has_token_head:
        return f"this model saw no {kind.name.lower()}s in training"
    return "this model has no token head"


def check_can_tag(predictor: Predictor) -> None:
    """Refuse a model that never saw a field. One that knows only text would generate words, but not fields."""
    if predictor.text_only or not predictor.can_decode(EntityType.FIELD):
        raise InputError(f"this model saw no fields in training, so it cannot tag papers: {RANK_INSTEAD}")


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
        if not predictor.can_decode(options.kind):
            raise InputError(f"{_why_not_decoded(predictor, options.kind)}, so it cannot generate any: {RANK_INSTEAD}")
        if isinstance(lengths, str):
            raise InputError("lengths must be numbers, such as range(1, 7)")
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
