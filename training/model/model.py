"""OAG-BERT (Liu et al. 2022, section 3.1): a Pre-LN BERT with entity type embeddings and 2D positions.

The attribute names are the tensor names of every saved model. Never rename one. This file is copied into each model's
folder, so it imports torch alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence


@dataclass(frozen=True)
class ModelConfig:
    """Named as transformers names them for BERT. A field added later needs a default that keeps old models' meaning."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = 5
    hidden_dropout_prob: float = 0.0
    layer_norm_eps: float = 1e-12
    pre_norm: bool = True
    """False in a model that began as a stock BERT, which normalises after each residual sum."""
    has_pooler: bool = False
    """True in the authors' released models, whose similarity is the cosine of its outputs."""

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "ModelConfig":
        return cls(**{one.name: values[one.name] for one in fields(cls) if one.name in values})


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """From the CPU, without waiting for the work that a GPU has queued."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@dataclass(frozen=True)
class Packed:
    """Papers laid end to end. Each tensor has one entry for every token of every paper."""

    tokens: Tensor
    types: Tensor
    entity_positions: Tensor
    """The first position: which span of its paper the token is in."""
    token_positions: Tensor
    """The second position: where it is in that span."""
    lengths: list[int]
    """Tokens in each paper."""

    def to(self, device: torch.device) -> "Packed":
        columns = (self.tokens, self.types, self.entity_positions, self.token_positions)
        tokens, types, entity_positions, token_positions = (sent(one, device) for one in columns)
        return Packed(tokens, types, entity_positions, token_positions, self.lengths)

    @cached_property
    def bounds(self) -> Tensor:
        """Where each paper starts, and where the last one ends."""
        return sent(torch.tensor([0, *accumulate(self.lengths)], dtype=torch.int32), self.tokens.device)


def _norm(config: ModelConfig) -> nn.LayerNorm:
    return nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)


def attend(qkv: Tensor, inputs: Packed) -> Tensor:
    """Attention within each paper: [tokens, 3, heads, size] to [tokens, heads, size]."""
    if not qkv.is_cuda:
        with torch.autocast(qkv.device.type, enabled=False):  # The CPU's kernel is slower in bf16.
            return attend_by_length(qkv.float(), inputs).to(qkv.dtype)
    has_flash = qkv.element_size() == 2 and qkv.shape[-1] % 8 == 0 and torch.cuda.get_device_capability()[0] >= 8
    return (attend_flash if has_flash else attend_padded)(qkv, inputs)


def attend_by_length(qkv: Tensor, inputs: Packed) -> Tensor:
    """One call for each run of papers of the same length. On a CPU that costs less than any padding."""
    runs = [(len(list(papers)), length) for length, papers in groupby(inputs.lengths)]
    attended = []
    for shape, run in zip(runs, qkv.split([count * length for count, length in runs]), strict=True):
        query, key, value = run.unflatten(0, shape).transpose(1, 3).unbind(2)
        attended.append(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(0, 1))
    return torch.cat(attended)


def attend_flash(qkv: Tensor, inputs: Packed) -> Tensor:
    from torch.nn.attention.varlen import varlen_attn

    (query, key, value), longest = qkv.unbind(1), max(inputs.lengths)
    attended = varlen_attn(query, key, value, inputs.bounds, inputs.bounds, longest, longest)
    assert isinstance(attended, Tensor)
    return attended


def attend_padded(qkv: Tensor, inputs: Packed) -> Tensor:
    """A GPU without FlashAttention loses less to the padding than to a kernel launch for each paper."""
    query, key, value = pad_sequence(list(qkv.split(inputs.lengths)), batch_first=True).permute(2, 0, 3, 1, 4)
    real = torch.arange(max(inputs.lengths), device=qkv.device) < inputs.bounds.diff()[:, None]
    return F.scaled_dot_product_attention(query, key, value, real[:, None, None]).transpose(1, 2)[real]


class Embeddings(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.types = nn.Embedding(config.type_vocab_size, config.hidden_size)
        self.entity_positions = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.token_positions = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.norm = _norm(config)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, tokens: Tensor, types: Tensor, entity_positions: Tensor, token_positions: Tensor) -> Tensor:
        positions = self.entity_positions(entity_positions) + self.token_positions(token_positions)
        return self.dropout(self.norm(self.tokens(tokens) + self.types(types) + positions))


class Layer(nn.Module):
    """What comes before and after attention works on each token alone, so it can be compiled for any number of them."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, self.pre_norm = config.num_attention_heads, config.pre_norm
        self.attention_norm = _norm(config)
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size)
        self.attention_out = nn.Linear(config.hidden_size, config.hidden_size)
        self.feed_forward_norm = _norm(config)
        self.feed_forward_in = nn.Linear(config.hidden_size, config.intermediate_size)
        self.feed_forward_out = nn.Linear(config.intermediate_size, config.hidden_size)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, hidden: Tensor, inputs: Packed, only: Tensor | None = None) -> Tensor:
        attended = attend(self.before_attention(hidden).unflatten(1, (3, self.heads, -1)), inputs).flatten(1)
        if only is not None:
            hidden, attended = hidden.index_select(0, only), attended.index_select(0, only)
        return self.after_attention(hidden, attended)

    def before_attention(self, hidden: Tensor) -> Tensor:
        return self.qkv(self.attention_norm(hidden) if self.pre_norm else hidden)

    def after_attention(self, hidden: Tensor, attended: Tensor) -> Tensor:
        hidden = hidden + self.dropout(self.attention_out(attended))
        if self.pre_norm:
            return hidden + self._feed_forward(self.feed_forward_norm(hidden))
        hidden = self.attention_norm(hidden)
        return self.feed_forward_norm(hidden + self._feed_forward(hidden))

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.dropout(self.feed_forward_out(F.gelu(self.feed_forward_in(hidden))))


class TokenHead(nn.Module):
    """Scores the vocabulary. Its output weights are the token embeddings, which are stored once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.norm = _norm(config)
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor, token_embeddings: Tensor) -> Tensor:
        return F.linear(self.norm(F.gelu(self.dense(hidden))), token_embeddings, self.bias)


class Body(nn.Module):
    """From tokens to their vectors. It has no `__init__`, so that transformers' classes can share it."""

    def add_parts(self, config: ModelConfig) -> None:
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
        self.final_norm = _norm(config) if config.pre_norm else nn.Identity()
        self.pooler = nn.Linear(config.hidden_size, config.hidden_size) if config.has_pooler else None

    def encode(self, inputs: Packed, only: Tensor | None = None) -> Tensor:
        """The vector of every token, or of the tokens at `only`, which spares most of the last layer's work."""
        hidden = self.embeddings(inputs.tokens, inputs.types, inputs.entity_positions, inputs.token_positions)
        *lower, last = self.layers
        for layer in lower:
            hidden = layer(hidden, inputs)
        return self.final_norm(last(hidden, inputs, only))

    def padded_states(self, tokens: Tensor, mask: Tensor | None, *given: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each token's vector, with noughts for padding, and the mask."""
        real = torch.ones_like(tokens, dtype=torch.bool) if mask is None else mask.bool()
        as_text = (torch.zeros_like(tokens), torch.zeros_like(tokens), real.cumsum(1) - 1)
        types, entities, places = (
            (usual if one is None else one.expand_as(tokens))[real] for one, usual in zip(given, as_text, strict=True)
        )
        hidden = self.encode(Packed(tokens[real], types, entities, places, real.sum(1).tolist()))
        return hidden.new_zeros(*tokens.shape, hidden.shape[1]).index_put((real,), hidden), real

    def pooled(self, hidden: Tensor, real: Tensor) -> Tensor:
        """Of padded states: the pooler's output on the first token or, in a model without one, their mean."""
        if self.pooler is None:
            return hidden.sum(1) / real.sum(1, keepdim=True).clamp(min=1)
        return self.pooler(hidden[torch.arange(len(hidden)), real.int().argmax(1)]).tanh()


class OagBert(Body):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.add_parts(config)
        self.head = TokenHead(config)

    def embed(self, inputs: Packed) -> Tensor:
        """For each paper, the mean of its tokens' vectors."""
        return torch.segment_reduce(self.encode(inputs).float(), "mean", lengths=inputs.bounds.diff().long())

    def token_losses(self, hidden: Tensor, labels: Tensor) -> Tensor:
        """In nats."""
        return F.cross_entropy(self.head(hidden, self.embeddings.tokens.weight).float(), labels, reduction="none")
