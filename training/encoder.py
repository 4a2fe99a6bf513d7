"""A trained model, for use."""

from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from graph.errors import InputError
from training.batches import pack
from training.papers import Paper
from training.saved import load
from training.spans import Speller

PAPERS_AT_ONCE = 64


class Encoder:
    def __init__(self, folder: Path) -> None:
        model, tokenizer = load(folder)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._model = model.to(self._device)
        self._speller = Speller(tokenizer, model.config.max_position_embeddings)

    @torch.inference_mode()
    def embed(self, papers: Iterable[Mapping[str, Any]]) -> NDArray[np.float32]:
        """One row for each paper: the mean of its tokens' vectors.

        A paper has any of `title`, `abstract` and `venue` as text, and `authors`, `fields` and `affiliations` as lists.
        """
        if isinstance(papers, str | Mapping):
            raise InputError('embed takes a list of papers, such as [{"title": "…"}]')
        spelt = (self._speller.spans(_paper(number, row)) for number, row in enumerate(papers))
        vectors = [torch.zeros(0, self._model.config.hidden_size)]
        while some := list(islice(spelt, PAPERS_AT_ONCE)):
            vectors.append(self._model.embed(pack(some).to(self._device)).cpu())
        return torch.cat(vectors).numpy()


def _paper(number: int, row: object) -> Paper:
    if not isinstance(row, Mapping):
        raise InputError(f'paper {number} must be a dict, such as {{"title": "…"}}, not {type(row).__name__}')
    try:
        return Paper.of(row)
    except InputError as error:
        raise InputError(f"paper {number}: {error}") from None
