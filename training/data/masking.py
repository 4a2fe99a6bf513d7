"""Choose the tokens to mask: as in BERT for text, and in whole spans for entities (Liu et al. 2022, section 3.1)."""

from collections.abc import Sequence
from itertools import accumulate
from random import Random

from oag.training.data.spans import Span
from oag.training.model.papers import EntityType

MASK_RATE = 0.15
SPAN_LENGTHS = range(4, 11)
SPAN_WEIGHTS = list(accumulate(0.8**length for length in SPAN_LENGTHS))
"""The cumulative weights of the distribution Geo(0.2), restricted to `SPAN_LENGTHS`."""


def shuffle_entities(spans: list[Span], random: Random) -> list[Span]:
    """Shuffle the entities, so that the model learns no order for them. The text stays first."""
    entities = [span for span in spans if span.type != EntityType.TEXT]
    random.shuffle(entities)
    return [span for span in spans if span.type == EntityType.TEXT] + entities


def choose_masked(spans: list[Span], random: Random, has_cls_sep: bool = False) -> tuple[list[int], list[int]]:
    """Choose about 15% of a paper's tokens to predict, and return (positions in the text, positions in entities).

    [CLS] and [SEP] are never chosen.
    """
    text: list[int] = []
    entities = []
    start = 0
    for span in spans:
        positions = range(start, start + len(span.tokens))
        if span.type == EntityType.TEXT:
            text += positions[1:-1] if has_cls_sep else positions
        else:
            entities.append(positions)
        start = positions.stop
    return random.sample(text, int(MASK_RATE * len(text) + random.random())), _entity_positions(entities, random)


def _entity_positions(entities: list[range], random: Random) -> list[int]:
    """Choose one run of tokens in each of some random entities, to cover 15% of the entity tokens on average."""
    budget = MASK_RATE * sum(map(len, entities))
    chosen: list[int] = []
    for entity in random.sample(entities, len(entities)):
        length = min(len(entity), random.choices(SPAN_LENGTHS, cum_weights=SPAN_WEIGHTS)[0])
        start = random.randint(0, len(entity) - length)
        # A span is never shortened to fit. A span that exceeds the budget is taken with the probability that meets
        # the budget on average. Always taking it would mask a third of a short author list, and never taking it would
        # leave such a list unmasked.
        if random.random() * length < budget:
            chosen += entity[start : start + length]
        budget -= length
        if budget <= 0:
            break
    return chosen


def choose_in_name(length: int, random: Random) -> Sequence[int]:
    """Choose the positions to mask in one name: half of the time all, and otherwise a span or scattered tokens.

    Decoding starts from a wholly masked name, and then meets every kind of partly revealed one.
    """
    draw, count = random.random(), random.randint(1, length)
    if draw < 0.5:
        return range(length)
    start = random.randint(0, length - count)
    return range(start, start + count) if draw < 0.75 else random.sample(range(length), count)


def corrupt_token(token: int, mask: int, ordinary: list[int], random: Random) -> int:
    """Return the input for a masked text token: [MASK] (80%), a random ordinary token (10%), or the token itself."""
    draw = random.random()
    return mask if draw < 0.8 else random.choice(ordinary) if draw < 0.9 else token
