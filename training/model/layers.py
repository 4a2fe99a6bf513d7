"""The parts of the OAG-BERT network: its configuration, its input, and its embedding, transformer and output layers.

A paper is a sequence of *spans*: one for its text, and one for each entity, such as an author or the venue. The papers
of a batch are *packed*, which means concatenated without padding.

The modules' attribute names are the tensor names in every saved model, so never rename one. This file is copied into
each model's folder, so it may import nothing from oag.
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
    """The network's shape, with the names that transformers uses for BERT.

    A field that is added later needs a default under which saved models keep their meaning.
    """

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
    """False in a model that started from a stock BERT, which normalises after each residual sum."""
    has_pooler: bool = False
    """True in the authors' released models."""
    pooling: str = "mean"
    """How token vectors become one vector: their `mean`, the `first` of them, or the output of the `pooler`."""
    has_token_head: bool = True
    """False if the weights of the token head are random, as in a sentence encoder."""
    entity_kinds: list[str] | None = None
    """The kinds of entity that occurred in training, such as `venue`. None if that is not known."""
    external_config: dict[str, Any] | None = None
    """The transformers config of an encoder that is not a BERT, and so runs as transformers implements it."""
    adapter_size: int = 0
    """The number of dimensions that the adapter adds to a paper's vector. 0 in a model without an adapter."""
    adapter_layers: int = 0
    name_vocab_size: int = 0
    """The number of entity names that have an embedding of their own in the adapter."""
    mask_token_id: int = 0
    """The id of [MASK]. Only the adapter uses it."""

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "ModelConfig":
        """Build a config from the keys of `values` that are its fields, and ignore the other keys."""
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a CPU tensor to the device, without waiting for the work that a GPU has queued."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@dataclass(frozen=True)
class PackedPapers:
    """A batch of papers, concatenated without padding. Each tensor is [tokens]."""

    tokens: Tensor
    types: Tensor
    entity_positions: Tensor
    """The index of the token's span within its paper."""
    token_positions: Tensor
    """The index of the token within its span."""
    lengths: list[int]
    """The number of tokens in each paper."""

    def to(self, device: torch.device) -> "PackedPapers":
        columns = (self.tokens, self.types, self.entity_positions, self.token_positions)
        tokens, types, entity_positions, token_positions = (to_device(column, device) for column in columns)
        return PackedPapers(tokens, types, entity_positions, token_positions, self.lengths)

    @cached_property
    def bounds(self) -> Tensor:
        """The offset at which each paper starts, followed by the total number of tokens: [papers + 1]."""
        return to_device(torch.tensor([0, *accumulate(self.lengths)], dtype=torch.int32), self.tokens.device)

    @cached_property
    def papers(self) -> Tensor:
        """The index of each token's paper."""
        return torch.repeat_interleave(self.bounds.diff().long(), output_size=len(self.tokens))

    def select(self, keep: Tensor) -> "PackedPapers":
        """Return the tokens for which `keep` is true. A paper that keeps none of them gets the length 0."""
        lengths = self.papers[keep].bincount(minlength=len(self.lengths)).tolist()
        columns = (self.tokens, self.types, self.entity_positions, self.token_positions)
        tokens, types, entity_positions, token_positions = (column[keep] for column in columns)
        return PackedPapers(tokens, types, entity_positions, token_positions, lengths)


def _norm(config: ModelConfig) -> nn.LayerNorm:
    """Create a LayerNorm of the model's width."""
    return nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)


def attend(qkv: Tensor, inputs: PackedPapers) -> Tensor:
    """Compute self-attention within each paper: [tokens, 3, heads, head size] to [tokens, heads, head size]."""
    if not len(qkv):
        return qkv[:, 2]
    if not qkv.is_cuda:
        with torch.autocast(qkv.device.type, enabled=False):  # The CPU's kernel is slower in bf16.
            return attend_by_length(qkv.float(), inputs).to(qkv.dtype)
    has_flash = qkv.element_size() == 2 and qkv.shape[-1] % 8 == 0 and torch.cuda.get_device_capability()[0] >= 8
    return (attend_flash if has_flash else attend_padded)(qkv, inputs)


def attend_by_length(qkv: Tensor, inputs: PackedPapers) -> Tensor:
    """Attend with one call for each run of papers of equal length. On a CPU that is cheaper than any padding."""
    runs = [(len(list(papers)), length) for length, papers in groupby(filter(None, inputs.lengths))]
    attended = []
    for shape, run in zip(runs, qkv.split([count * length for count, length in runs]), strict=True):
        query, key, value = run.unflatten(0, shape).transpose(1, 3).unbind(2)  # [papers, heads, length, size]
        attended.append(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(0, 1))
    return torch.cat(attended)


def attend_flash(qkv: Tensor, inputs: PackedPapers) -> Tensor:
    """Attend with FlashAttention's variable-length kernel, which needs no padding."""
    from torch.nn.attention.varlen import varlen_attn

    (query, key, value), longest = qkv.unbind(1), max(inputs.lengths)
    attended = varlen_attn(query, key, value, inputs.bounds, inputs.bounds, longest, longest)
    assert isinstance(attended, Tensor)
    return attended


def attend_padded(qkv: Tensor, inputs: PackedPapers) -> Tensor:
    """Attend over padded papers. On a GPU without FlashAttention, that is cheaper than a kernel for each paper."""
    # Each is [papers, heads, longest, head size].
    query, key, value = pad_sequence(list(qkv.split(inputs.lengths)), batch_first=True).permute(2, 0, 3, 1, 4)
    mask = torch.arange(max(inputs.lengths), device=qkv.device) < inputs.bounds.diff()[:, None]
    return F.scaled_dot_product_attention(query, key, value, mask[:, None, None]).transpose(1, 2)[mask]


class Embeddings(nn.Module):
    """The input layer: the normalised sum of a token's embedding and those of its type and its two positions."""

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
    """One transformer layer.

    The parts before and after attention treat each token separately, so they can be compiled once for any batch size.
    """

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

    def forward(self, hidden: Tensor, inputs: PackedPapers, indices: Tensor | None = None) -> Tensor:
        """Transform `hidden`, which is [tokens, width]. If `indices` is given, return only those tokens."""
        attended = attend(self.before_attention(hidden).unflatten(1, (3, self.heads, -1)), inputs).flatten(1)
        if indices is not None:
            hidden, attended = hidden.index_select(0, indices), attended.index_select(0, indices)
        return self.after_attention(hidden, attended)

    def before_attention(self, hidden: Tensor) -> Tensor:
        """Project the hidden vectors to queries, keys and values, normalising them first in a pre-norm model."""
        return self.qkv(self.attention_norm(hidden) if self.pre_norm else hidden)

    def after_attention(self, hidden: Tensor, attended: Tensor) -> Tensor:
        """Finish the layer: project the attention's output, and apply the feed-forward block, norms and residuals."""
        hidden = hidden + self.dropout(self.attention_out(attended))
        if self.pre_norm:
            return hidden + self._feed_forward(self.feed_forward_norm(hidden))
        hidden = self.attention_norm(hidden)
        return self.feed_forward_norm(hidden + self._feed_forward(hidden))

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.dropout(self.feed_forward_out(F.gelu(self.feed_forward_in(hidden))))


class TokenHead(nn.Module):
    """The masked language model's output layer. Its weights are the token embeddings, which are stored only once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.norm = _norm(config)
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor, token_embeddings: Tensor) -> Tensor:
        """Return the logits: [tokens, width] to [tokens, vocabulary]."""
        return F.linear(self.norm(F.gelu(self.dense(hidden))), token_embeddings, self.bias)
