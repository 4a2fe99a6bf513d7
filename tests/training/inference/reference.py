"""Decoding as the paper tells it: one input at a time, through the whole model, with nothing shared."""

import torch

from oag.training.data.batches import pack
from oag.training.data.spans import Span


@torch.no_grad()
def log_probabilities(model, before, kind, tokens):
    inputs = pack([[*before, Span(kind, tokens)]]).to(model.head.bias.device)
    logits = model.head(model.encode(inputs), model.embeddings.tokens.weight)
    return logits[-len(tokens) :].log_softmax(1)


def span_score(model, mask, before, kind, tokens, left_to_right=False):
    shown, left, total = [mask] * len(tokens), list(range(len(tokens))), 0.0
    while left:
        found = log_probabilities(model, before, kind, shown)
        at = left[0] if left_to_right else max(left, key=lambda one: found[one, tokens[one]])
        total += found[at, tokens[at]].item()
        shown[at] = tokens[at]
        left.remove(at)
    return total


def beam_search(model, mask, before, kind, length, width, left_to_right=False, may_be=lambda partial: True):
    beams = [((None,) * length, 0.0)]
    for _ in range(length):
        proposed = []
        for partial, score in beams:
            found = log_probabilities(model, before, kind, [mask if one is None else one for one in partial]).tolist()
            places = [at for at, one in enumerate(partial) if one is None][: 1 if left_to_right else None]
            options = [
                ((*partial[:at], token, *partial[at + 1 :]), score + value)
                for at in places
                for token, value in enumerate(found[at])
            ]
            proposed += sorted((one for one in options if may_be(one[0])), key=lambda one: -one[1])[:width]
        best = {}
        for partial, score in sorted(proposed, key=lambda one: -one[1]):
            best.setdefault(partial, score)
        beams = list(best.items())[:width]
    return beams
