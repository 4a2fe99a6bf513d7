"""The adapter: the layers that learn the graph, on top of a pretrained text encoder that stays frozen.

The encoder reads only a paper's text, and gives its *text vector*. The paper's vector is the text vector followed by a
*graph vector*, which the adapter computes from the text vector, the paper's tokens and its entities' names. Both parts
have a fixed length, so the cosine of two papers is a weighted mean of two cosines, and training changes only one.

This file is copied into each model's folder, so it may import nothing from oag.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Layer, ModelConfig, PackedPapers

TEXT, AUTHOR = 0, 1
"""Two of the entity types."""
MAX_ENTITY_TOKENS = 32
GRAPH_LENGTH = 0.6
"""The length of the graph vector, if that of the text vector is 1. It gives the graph 26% of a cosine."""
NAME_TEMPERATURE = 0.1
TABLE_SCALE = 30.0
"""Multiplies the word and name embeddings. Under Adam that raises their learning rate, which rare rows need."""
DROPOUT = 0.1


def number_spans(inputs: PackedPapers) -> tuple[Tensor, Tensor]:
    """Return the index of each token's span within the batch, and whether the token is the first of its span."""
    is_first = torch.ones_like(inputs.tokens, dtype=torch.bool)
    is_first[1:] = (inputs.papers.diff() != 0) | (inputs.entity_positions.diff() != 0)
    return is_first.cumsum(0) - 1, is_first


def span_keys(inputs: PackedPapers, spans: Tensor) -> Tensor:
    """Return, for each token, a 64-bit hash of its span's type and tokens. Saved models depend on the values."""
    mixed = (inputs.tokens << 20 | inputs.token_positions << 4 | inputs.types) + 1
    for multiplier in (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D):
        mixed = mixed * multiplier  # The product wraps around.
        mixed = mixed ^ (mixed >> 29 & 2**35 - 1)
    return torch.zeros_like(mixed).index_add(0, spans, mixed)[spans]


class Adapter(nn.Module):
    """Computes papers' vectors from their text vectors, and predicts their entities."""

    name_keys: Tensor
    """The sorted `span_keys` of the names that have an embedding."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, size, self.config = config.hidden_size, config.adapter_size, config
        self.words = nn.EmbeddingBag(config.vocab_size, size, mode="sum")
        self.names = nn.EmbeddingBag(config.name_vocab_size, size, mode="sum")
        self.register_buffer("name_keys", torch.zeros(config.name_vocab_size, dtype=torch.int64))
        self.linear = nn.Linear(width, size)
        self.mlp = _mlp(width, 4 * size, size, DROPOUT)
        self.name_head = nn.Linear(width + size, config.type_vocab_size * size)
        self.length_head = _mlp(width + size, 4 * size, config.type_vocab_size * MAX_ENTITY_TOKENS, DROPOUT)

        self.context = _mlp(width + size, 4 * size, width, DROPOUT)
        self.types = nn.Embedding(config.type_vocab_size, width)
        self.entity_positions = nn.Embedding(config.max_position_embeddings, width)
        self.token_positions = nn.Embedding(config.max_position_embeddings, width)
        shape = replace(config, intermediate_size=2 * width, pre_norm=True, hidden_dropout_prob=0.0)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(config.adapter_layers))
        self.final_norm = nn.LayerNorm(width)

    def embed(self, inputs: PackedPapers, text_vectors: Tensor) -> Tensor:
        """Return the papers' unit vectors: [papers, width + size]. An entity with a masked token is left out."""
        spans, is_first = number_spans(inputs)
        masks = torch.zeros_like(spans).index_add(0, spans, (inputs.tokens == self.config.mask_token_id).long())
        is_visible = (masks[spans] == 0) | (inputs.types == TEXT)
        keys = span_keys(inputs, spans)
        rows = torch.searchsorted(self.name_keys, keys).clamp(max=len(self.name_keys) - 1)
        is_name = is_first & (self.name_keys[rows] == keys)
        is_word = is_visible & (inputs.types != AUTHOR)  # The spelling of a person's name says nothing of the subject.
        offsets = inputs.bounds[:-1].long()
        words = self.words(inputs.tokens, offsets, self._weights(inputs, is_word))
        names = self.names(rows, offsets, self._weights(inputs, is_name))
        text_vectors = F.normalize(text_vectors.float())
        scaled = _unit_variance(text_vectors)
        graph_vectors = TABLE_SCALE * (words + names) + self.linear(scaled) + self.mlp(scaled)
        return F.normalize(torch.cat([text_vectors, GRAPH_LENGTH * F.normalize(graph_vectors.float())], 1))

    def _weights(self, inputs: PackedPapers, is_used: Tensor) -> Tensor:
        """Weight the used tokens by one over the root of their number, within each paper and entity type."""
        groups, used = inputs.papers * self.config.type_vocab_size + inputs.types, is_used.float()
        counts = used.new_zeros(len(inputs.lengths) * self.config.type_vocab_size).index_add(0, groups, used)
        return used * counts[groups].clamp(min=1).rsqrt()

    def name_logits(self, vectors: Tensor, name_vectors: Tensor, kind: int) -> Tensor:
        """Score names of one type as each paper's entity: [papers, names].

        A score is the two vectors' scaled cosine, plus a learnt correction that separates similar names.
        """
        size = self.config.adapter_size
        queries = self.name_head(_unit_variance(vectors)).float().unflatten(1, (-1, size))[:, kind]
        with torch.autocast(vectors.device.type, enabled=False):  # bf16 is too coarse to separate the cosines.
            return vectors @ name_vectors.T / NAME_TEMPERATURE + queries @ F.normalize(name_vectors[:, -size:]).T

    def length_log_probabilities(self, vectors: Tensor) -> Tensor:
        """Predict how many tokens each paper's entity of each type has: [papers, types, MAX_ENTITY_TOKENS].

        The masks of a name reveal its length. Without this term, a name of an unusual length would always seem likely.
        """
        logits = self.length_head(_unit_variance(vectors)).float()
        return logits.unflatten(1, (-1, MAX_ENTITY_TOKENS)).log_softmax(2)

    def encode_entities(
        self, entities: PackedPapers, vectors: Tensor, token_embeddings: Tensor, indices: Tensor | None = None
    ) -> Tensor:
        """Return the vectors of the tokens of `entities`, or of those at `indices`, given the papers' `vectors`."""
        words = F.layer_norm(token_embeddings[entities.tokens], token_embeddings.shape[1:])
        positions = self.entity_positions(entities.entity_positions) + self.token_positions(entities.token_positions)
        context = self.context(_unit_variance(vectors)).index_select(0, entities.papers)
        hidden = words + self.types(entities.types) + positions + context
        *lower, last = self.layers
        for layer in lower:
            hidden = layer(hidden, entities)
        return self.final_norm(last(hidden, entities, indices))


def _mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, outputs))


def _unit_variance(unit_vectors: Tensor) -> Tensor:
    """Scale vectors of length 1 so that the mean square of their values is 1."""
    return unit_vectors * unit_vectors.shape[1] ** 0.5
