"""Compute a frozen encoder's vectors of texts, and remember them. The encoder is most of an adapter model's cost."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from oag.training.data.batches import pack
from oag.training.data.spans import Span
from oag.training.model.execution import batches_by_length, inference
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType

Text = bytes
"""The token ids of a text span, as int32 values. This form is small and hashable."""


def text_of(spans: Sequence[Span]) -> Text:
    """Return the text of a tokenized paper."""
    return np.array(spans[0].tokens if spans and spans[0].type == EntityType.TEXT else [], np.int32).tobytes()


class TextVectors:
    """A cache of up to `capacity` text vectors, which is emptied when it is full. The encoder must not change."""

    def __init__(self, model: OagBert, capacity: int) -> None:
        self._model, self._capacity = model, capacity
        self._vectors: dict[Text, Tensor] = {}

    def __call__(self, texts: Sequence[Text]) -> Tensor:
        """Return the vectors of the texts: [texts, width]."""
        model, device = self._model, self._model.device
        if len(self._vectors) > self._capacity:
            self._vectors.clear()
        missing = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        tokens = [np.frombuffer(text, np.int32).tolist() for text in missing]
        for batch in batches_by_length(list(map(len, tokens)), device):
            inputs = pack([[Span(EntityType.TEXT, tokens[i])] for i in batch]).to(device)
            with inference(device):
                vectors = model.pool(model.run_encoder(inputs), inputs)
            self._vectors.update(zip((missing[i] for i in batch), vectors, strict=True))
        return torch.stack([self._vectors[text] for text in texts])
