"""OAG-BERT (Liu et al. 2022, section 3.1): a Pre-LN BERT with entity type embeddings and 2D positions.

The attribute names are the tensor names of every saved model. Never rename one.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from training.batches import MaskedBatch, Packed
from training.papers import EntityType


@dataclass(frozen=True)
class ModelConfig:
    """Named as transformers names them for BERT. A field added later needs a default that keeps old models' meaning."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = len(EntityType)
    hidden_dropout_prob: float = 0.0
    layer_norm_eps: float = 1e-12


def _norm(config: ModelConfig) -> nn.LayerNorm:
    return nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)


def attend_each(qkv: Tensor, lengths: list[int]) -> Tensor:
    """Attention within each paper, one paper at a time: [tokens, 3, heads, size] to [tokens, heads, size]."""
    papers = zip(*(part.transpose(0, 1)[None].split(lengths, dim=2) for part in qkv.unbind(1)), strict=True)
    return torch.cat([F.scaled_dot_product_attention(*paper)[0].transpose(0, 1) for paper in papers])


def attend_padded(qkv: Tensor, lengths: list[int]) -> Tensor:
    """The same in one call. A GPU loses less to the padding than to a kernel launch for each paper."""
    query, key, value = pad_sequence(list(qkv.split(lengths)), batch_first=True).permute(2, 0, 3, 1, 4)
    real = torch.arange(max(lengths), device=qkv.device) < torch.tensor(lengths, device=qkv.device)[:, None]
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

    def forward(self, inputs: Packed) -> Tensor:
        positions = self.entity_positions(inputs.entity_positions) + self.token_positions(inputs.token_positions)
        return self.dropout(self.norm(self.tokens(inputs.tokens) + self.types(inputs.types) + positions))


class Layer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.attention_norm = _norm(config)
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size)
        self.attention_out = nn.Linear(config.hidden_size, config.hidden_size)
        self.feed_forward_norm = _norm(config)
        self.feed_forward_in = nn.Linear(config.hidden_size, config.intermediate_size)
        self.feed_forward_out = nn.Linear(config.intermediate_size, config.hidden_size)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, hidden: Tensor, lengths: list[int], only: Tensor | None = None) -> Tensor:
        qkv = self.qkv(self.attention_norm(hidden)).unflatten(1, (3, self.heads, -1))
        attended = (attend_padded if qkv.is_cuda else attend_each)(qkv, lengths).flatten(1)
        if only is not None:
            hidden, attended = hidden.index_select(0, only), attended.index_select(0, only)
        hidden = hidden + self.dropout(self.attention_out(attended))
        expanded = F.gelu(self.feed_forward_in(self.feed_forward_norm(hidden)))
        return hidden + self.dropout(self.feed_forward_out(expanded))


class TokenHead(nn.Module):
    """Scores the vocabulary. Its output weights are the token embeddings, which are stored once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.norm = _norm(config)
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor, token_embeddings: Tensor) -> Tensor:
        return F.linear(self.norm(F.gelu(self.dense(hidden))), token_embeddings, self.bias)


class OagBert(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
        self.final_norm = _norm(config)
        self.head = TokenHead(config)

    def encode(self, inputs: Packed, only: Tensor | None = None) -> Tensor:
        """The vector of every token, or of the tokens at `only`, which spares most of the last layer's work."""
        hidden = self.embeddings(inputs)
        *lower, last = self.layers
        for layer in lower:
            hidden = layer(hidden, inputs.lengths)
        return self.final_norm(last(hidden, inputs.lengths, only))

    def forward(self, batch: MaskedBatch) -> Tensor:
        """The loss of each masked token, in nats."""
        logits = self.head(self.encode(batch.inputs, batch.masked), self.embeddings.tokens.weight)
        return F.cross_entropy(logits.float(), batch.labels, reduction="none")
