"""Which tokens are hidden: BERT's masking for text, span-aware masking for entities (Liu et al. 2022, section 3.1)."""

from itertools import accumulate
from random import Random

from oag.training.data.spans import Span
from oag.training.model.papers import EntityType

RATE = 0.15
SPAN_LENGTHS = range(4, 11)
SPAN_WEIGHTS = list(accumulate(0.8**length for length in SPAN_LENGTHS))
"""Geo(0.2), cumulated, on the condition that it falls within the lengths."""


def shuffled(spans: list[Span], random: Random) -> list[Span]:
    """The text stays first. Entities have no order, and the model must not learn one."""
    entities = [span for span in spans if span.type != EntityType.TEXT]
    random.shuffle(entities)
    return [span for span in spans if span.type == EntityType.TEXT] + entities


def choose(spans: list[Span], random: Random, is_framed: bool = False) -> tuple[list[int], list[int]]:
    """The positions to predict, in the text and in the entities. [CLS] and [SEP] are never among them."""
    text: list[int] = []
    entities = []
    start = 0
    for span in spans:
        positions = range(start, start + len(span.tokens))
        if span.type == EntityType.TEXT:
            text += positions[1:-1] if is_framed else positions
        else:
            entities.append(positions)
        start = positions.stop
    return random.sample(text, int(RATE * len(text) + random.random())), _entity_positions(entities, random)


def _entity_positions(entities: list[range], random: Random) -> list[int]:
    budget = RATE * sum(map(len, entities))
    chosen: list[int] = []
    for entity in random.sample(entities, len(entities)):
        length = min(len(entity), random.choices(SPAN_LENGTHS, cum_weights=SPAN_WEIGHTS)[0])
        start = random.randint(0, len(entity) - length)
        # A span is never cut to fit. The one that overdraws the budget is taken just often enough to spend it on
        # average; always taking it would mask a third of a short byline, and never taking it would mask none.
        if random.random() * length < budget:
            chosen += entity[start : start + length]
        budget -= length
        if budget <= 0:
            break
    return chosen


def disguise(token: int, mask: int, ordinary: list[int], random: Random) -> int:
    """What stands in for a chosen token of the text: the mask 8 times in 10, else any token, or itself."""
    draw = random.random()
    return mask if draw < 0.8 else random.choice(ordinary) if draw < 0.9 else token
