"""The OAG-BERT network (Liu et al. 2022, section 3.1): a BERT with entity type embeddings and 2D positions.

It has two forms. In the paper's form, one encoder reads the text and the entities together. In the other, a pretrained
encoder reads the text, and an adapter reads its result and the entities.

The modules' attribute names are the tensor names in every saved model, so never rename one. This file is copied into
each model's folder, so it may import nothing from oag.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .adapter import TEXT, Adapter
from .layers import Embeddings, Layer, ModelConfig, PackedPapers, TokenHead


def build_external(values: dict[str, Any]) -> Any:
    """Build one of transformers' own encoders from its config. No value can make it fetch or run other code."""
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(**{key: value for key, value in values.items() if "implementation" not in key})
    return AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)


class Backbone(nn.Module):
    """The network, from tokens to their vectors. It has no `__init__`, so that transformers' classes can inherit it."""

    def add_layers(self, config: ModelConfig) -> None:
        """Create the encoder, and any pooler or adapter, in place of `__init__`."""
        self.pooling = config.pooling
        self.external = build_external(config.external_config) if config.external_config else None
        if self.external is None:
            self.embeddings = Embeddings(config)
            self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
            self.final_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps) if config.pre_norm else None
        self.pooler = nn.Linear(config.hidden_size, config.hidden_size) if config.has_pooler else None
        self.adapter = Adapter(config) if config.adapter_size else None

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.tokens if self.external is None else self.external.get_input_embeddings()

    def run_encoder(self, inputs: PackedPapers, indices: Tensor | None = None) -> Tensor:
        """Return the encoder's token vectors, [tokens, width]. Giving `indices` saves most of the last layer's work."""
        if self.external is not None:
            padding = self.external.config.pad_token_id or 0
            tokens = pad_sequence(list(inputs.tokens.split(inputs.lengths)), batch_first=True, padding_value=padding)
            mask = torch.arange(tokens.shape[1], device=tokens.device) < inputs.bounds.diff()[:, None]
            hidden = self.external(input_ids=tokens, attention_mask=mask.long()).last_hidden_state[mask]
            return hidden if indices is None else hidden[indices]
        hidden = self.embeddings(inputs.tokens, inputs.types, inputs.entity_positions, inputs.token_positions)
        *lower, last = self.layers
        for layer in lower:
            hidden = layer(hidden, inputs)
        hidden = last(hidden, inputs, indices)
        return hidden if self.final_norm is None else self.final_norm(hidden)

    def pool(self, hidden: Tensor, inputs: PackedPapers, pooling: str | None = None) -> Tensor:
        """Reduce the encoder's token vectors to [papers, width], by the model's own pooling or by another."""
        lengths = inputs.bounds.diff().long()
        if (pooling := pooling or self.pooling) == "mean":
            return torch.segment_reduce(hidden.float(), "sum", lengths=lengths) / lengths.clamp(min=1)[:, None]
        # A paper with no tokens gets a row of zeros.
        first = F.pad(hidden, (0, 0, 0, 1))[inputs.bounds[:-1].long().where(lengths > 0, len(hidden))]
        return (self.pooler(first).tanh() if self.pooler and pooling == "pooler" else first).float()

    def embed(self, inputs: PackedPapers) -> Tensor:
        """Return each paper's vector: [papers, width + the adapter's size]."""
        if self.adapter is None:
            return self.pool(self.run_encoder(inputs), inputs)
        text = inputs.select(inputs.types == TEXT)
        return self.adapter.embed(inputs, self.pool(self.run_encoder(text), text))

    def encode(self, inputs: PackedPapers, indices: Tensor | None = None) -> Tensor:
        """Return the vectors of all tokens, or of those at `indices`: [tokens, width]."""
        if self.adapter is None:
            return self.run_encoder(inputs, indices)
        hidden, _ = self._encode_with_adapter(self.adapter, inputs)
        return hidden if indices is None else hidden[indices]

    def _encode_with_adapter(self, adapter: Adapter, inputs: PackedPapers) -> tuple[Tensor, Tensor]:
        """Return the tokens' vectors, from the encoder for text and the adapter for entities, and the papers'."""
        is_text = inputs.types == TEXT
        text_states = self.run_encoder(text := inputs.select(is_text)).float()
        vectors = adapter.embed(inputs, self.pool(text_states, text))
        entity_states = adapter.encode_entities(inputs.select(~is_text), vectors, self.get_input_embeddings().weight)
        hidden = text_states.new_zeros(len(is_text), text_states.shape[1]).index_put((is_text,), text_states)
        return hidden.index_put((~is_text,), entity_states.float()), vectors

    def encode_padded(self, tokens: Tensor, keep: Tensor | None, *ids: Tensor | None) -> tuple[Tensor, Tensor]:
        """Encode padded [papers, length] input. Return the tokens' vectors, zero for padding, and the papers' vectors.

        `keep` is the attention mask. `ids` are the types, the entity positions and the token positions, and any that is
        None takes its values for plain text. A model that has a pooler uses it here, as CogDL does.
        """
        mask = torch.ones_like(tokens, dtype=torch.bool) if keep is None else keep.bool()
        defaults = (torch.zeros_like(tokens), torch.zeros_like(tokens), mask.cumsum(1) - 1)
        types, entities, positions = (
            (default if value is None else value.expand_as(tokens))[mask]
            for value, default in zip(ids, defaults, strict=True)
        )
        inputs = PackedPapers(tokens[mask], types, entities, positions, mask.sum(1).tolist())
        if self.adapter is None:
            hidden = self.run_encoder(inputs)
            vectors = self.pool(hidden, inputs, "pooler" if self.pooler else None)
        else:
            hidden, vectors = self._encode_with_adapter(self.adapter, inputs)
        return hidden.new_zeros(*tokens.shape, hidden.shape[1]).index_put((mask,), hidden), vectors


class OagBert(Backbone):
    """The network together with its masked language model head."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.add_layers(config)
        self.head = TokenHead(config)

    @property
    def device(self) -> torch.device:
        return self.get_input_embeddings().weight.device

    def logits(self, hidden: Tensor) -> Tensor:
        """Score the whole vocabulary for each token vector."""
        return self.head(hidden, self.get_input_embeddings().weight)

    def token_losses(self, hidden: Tensor, labels: Tensor) -> Tensor:
        """Return the cross-entropy of each token's prediction, in nats."""
        return F.cross_entropy(self.logits(hidden).float(), labels, reduction="none")
