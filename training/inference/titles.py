"""Generate a paper's title by beam search, as CogDL does with the checkpoint `oagbert-v2-lm`.

The text is [CLS], [MASK], the title so far, [SEP] and the abstract. The *title block* is the [MASK] and the title, and
all its tokens have the position 1. The block's last token predicts the next one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from oag.training.data.batches import pack
from oag.training.data.spans import Span
from oag.training.model.layers import Layer
from oag.training.model.model import OagBert

END_TOKEN = 1
"""The id of [EOS] in the released vocabulary."""
Title = tuple[tuple[int, ...], float]
"""A title's tokens, and their summed log-probability."""


@dataclass(frozen=True)
class TitleSearch:
    """The options of the search, under CogDL's names."""

    num_beams: int
    no_repeat_ngram_size: int
    num_return_sequences: int
    min_length: int
    max_length: int
    early_stopping: bool


@torch.no_grad()
def generate_titles(model: OagBert, spans: Sequence[Span], search: TitleSearch) -> list[Title]:
    """Return the finished titles, the likeliest first. `spans` is the input before any token has been generated."""
    beams: list[Title] = [((), 0.0)]
    finished: list[Title] = []
    proposed: dict[tuple[int, ...], list[int]] = {}  # The tokens that any beam has put after each run of tokens.
    run = search.no_repeat_ngram_size - 1
    for length in range(search.max_length + 1):
        extended: list[Title] = []
        all_log_probs = next_token_log_probabilities(model, spans, [title for title, _ in beams])
        for (title, score), log_probs in zip(beams, all_log_probs, strict=True):
            followers = proposed.setdefault(title[length - run :], []) if 0 <= run <= length else []
            log_probs[[*followers, *title[-1:], *[END_TOKEN] * (length < search.min_length)]] = -torch.inf
            values, tokens = log_probs.topk(min(search.num_beams, int(log_probs.isfinite().sum())))
            for value, token in zip(values.tolist(), tokens.tolist(), strict=True):
                if token == END_TOKEN:
                    finished.append((title, score + value))
                else:
                    followers.append(token)
                    extended.append(((*title, token), score + value))
        beams = sorted(extended, key=lambda beam: -beam[1])[: search.num_beams]
        finished = sorted(finished, key=lambda beam: -beam[1])[: search.num_return_sequences]
        has_enough = len(finished) == search.num_return_sequences
        if not beams or (has_enough and (search.early_stopping or beams[0][1] <= finished[-1][1])):
            break
    return finished


def next_token_log_probabilities(model: OagBert, spans: Sequence[Span], titles: Sequence[tuple[int, ...]]) -> Tensor:
    """Return [titles, vocabulary] for unfinished titles of equal length.

    Within the title block, a token attends only to those before it. All other attention is unrestricted.
    """
    inputs, length = pack([list(spans)]).to(model.device), len(titles[0])
    order = [0, *[1] * (1 + length), *range(2, len(inputs.tokens))]  # Each title token copies the [MASK]'s positions.
    tokens = inputs.tokens[order].repeat(len(titles), 1)
    tokens[:, 2 : 2 + length] = tokens.new_tensor(titles)
    allowed = torch.ones(len(order), len(order), dtype=torch.bool, device=model.device)
    allowed[1 : 2 + length, 1 : 2 + length].tril_()
    hidden = model.embeddings(
        tokens, inputs.types[order], inputs.entity_positions[order], inputs.token_positions[order]
    )
    for layer in model.layers:
        assert isinstance(layer, Layer)
        heads = layer.before_attention(hidden).unflatten(2, (3, model.config.num_attention_heads, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)  # Each is [titles, heads, tokens, head size].
        attended = F.scaled_dot_product_attention(query, key, value, allowed)
        hidden = layer.after_attention(hidden, attended.transpose(1, 2).flatten(2))
    last = hidden[:, 1 + length]
    return model.logits(model.final_norm(last) if model.final_norm else last).log_softmax(1)
