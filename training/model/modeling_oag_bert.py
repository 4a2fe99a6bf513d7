"""OAG-BERT's classes for Hugging Face transformers. This file is copied into each model's folder, beside `model.py`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPooling, MaskedLMOutput

from .adapter import Adapter as Adapter  # transformers copies only the files that this one imports.
from .layers import ModelConfig, TokenHead
from .model import Backbone


class OagBertConfig(PretrainedConfig):
    """The fields of `ModelConfig`, as a transformers config."""

    model_type = "oag-bert"


class OagBertBase(PreTrainedModel, Backbone):
    """The encoder that the two model classes share."""

    config_class = OagBertConfig

    def __init__(self, config: OagBertConfig) -> None:
        super().__init__(config)
        self.add_layers(ModelConfig.from_dict(config.to_dict()))

    def get_input_embeddings(self) -> torch.nn.Embedding:
        return Backbone.get_input_embeddings(self)


class OagBertModel(OagBertBase):
    """The encoder without its token head, which `AutoModel` loads."""

    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    def __init__(self, config: OagBertConfig) -> None:
        super().__init__(config)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        entity_position_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        return_dict: bool | None = None,
    ) -> Any:
        """Encode a padded batch. Without types and positions, the input is read as plain text.

        `pooler_output` is each paper's vector.
        """
        ids = (token_type_ids, entity_position_ids, position_ids)
        hidden, vectors = self.encode_padded(input_ids, attention_mask, *ids)
        states: Any = {"last_hidden_state": hidden, "pooler_output": vectors}
        return BaseModelOutputWithPooling(**states)[:] if return_dict is False else BaseModelOutputWithPooling(**states)


class OagBertForMaskedLM(OagBertBase):
    """The encoder with its token head, which `AutoModelForMaskedLM` loads."""

    def __init__(self, config: OagBertConfig) -> None:
        super().__init__(config)
        self.head = TokenHead(ModelConfig.from_dict(config.to_dict()))
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        entity_position_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        labels: Tensor | None = None,
        return_dict: bool | None = None,
    ) -> Any:
        """Return the vocabulary logits of every token in a padded batch and, with `labels`, their cross-entropy."""
        hidden, _ = self.encode_padded(input_ids, attention_mask, token_type_ids, entity_position_ids, position_ids)
        logits = self.head(hidden, self.get_input_embeddings().weight)
        loss: Any = None if labels is None else F.cross_entropy(logits.flatten(0, 1), labels.flatten())
        output = MaskedLMOutput(loss=loss, logits=logits)
        return output[:] if return_dict is False else output
