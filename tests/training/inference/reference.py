"""A plain implementation of the OAG-BERT paper's decoding: one input at a time, with no shared passes."""

import torch

from oag.training.data.batches import pack
from oag.training.data.spans import Span


@torch.no_grad()
def log_probabilities(model, context, kind, tokens):
    inputs = pack([[*context, Span(kind, tokens)]]).to(model.device)
    logits = model.logits(model.encode(inputs))
    return logits[-len(tokens) :].log_softmax(1)


def span_score(model, mask, context, kind, tokens, left_to_right=False):
    shown, masked, total = [mask] * len(tokens), list(range(len(tokens))), 0.0
    while masked:
        log_probs = log_probabilities(model, context, kind, shown)
        i = masked[0] if left_to_right else max(masked, key=lambda j: log_probs[j, tokens[j]])
        total += log_probs[i, tokens[i]].item()
        shown[i] = tokens[i]
        masked.remove(i)
    return total


def beam_search(model, mask, context, kind, length, width, left_to_right=False, is_allowed=lambda partial: True):
    beams = [((None,) * length, 0.0)]
    for _ in range(length):
        proposed = []
        for partial, score in beams:
            log_probs = log_probabilities(model, context, kind, [mask if t is None else t for t in partial]).tolist()
            positions = [i for i, token in enumerate(partial) if token is None][: 1 if left_to_right else None]
            options = [
                ((*partial[:i], token, *partial[i + 1 :]), score + value)
                for i in positions
                for token, value in enumerate(log_probs[i])
            ]
            proposed += sorted((beam for beam in options if is_allowed(beam[0])), key=lambda beam: -beam[1])[:width]
        best = {}
        for partial, score in sorted(proposed, key=lambda beam: -beam[1]):
            best.setdefault(partial, score)
        beams = list(best.items())[:width]
    return beams
