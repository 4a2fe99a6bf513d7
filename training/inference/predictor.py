"""Run a trained model in batches, on a GPU if there is one.

To predict an entity, the model fills a `Blank`. A *partial name* is the entity's tokens, of which some are `MASKED`.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError
from oag.training.data.batches import pack, token_count
from oag.training.data.spans import PaperTokenizer, Span
from oag.training.data.text_vectors import TextVectors, text_of
from oag.training.model.adapter import MAX_ENTITY_TOKENS
from oag.training.model.execution import batches_by_length, inference
from oag.training.model.layers import PackedPapers, to_device
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType, Paper

CLASSIFIER_FILE = "classifier.json"
"""The file that describes a fine-tuned classifier. Its key `flat` records whether the model is text-only."""
MASKED = -1
"""Marks a token of a partial name that is still masked."""
CACHED_TEXTS = 8192
PAPERS_PER_CHUNK = 1024
PRECISION_VARIABLE = "OAG_INFERENCE_PRECISION"
"""The environment variable that selects `auto` or `fp32`."""
T = TypeVar("T")
Tokens = tuple[int, ...]
Vectors = NDArray[np.float32]


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Split the items into lists of `size`. The last list may be shorter."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def masked_positions(partial: Tokens) -> list[int]:
    """Return the positions in a partly decoded name whose tokens are still `MASKED`."""
    return [position for position, token in enumerate(partial) if token == MASKED]


@dataclass(frozen=True, eq=False)
class Blank:
    """A tokenized paper with space at its end for one entity, as in a fill-in-the-blank question."""

    context: list[Span]
    """The paper's spans, which come before the entity."""
    kind: EntityType | None
    """The type of the entity's span. If None, the entity's tokens continue the last span as plain text."""
    closing: Sequence[int] = ()
    """The tokens that follow the entity in that case: [SEP], if the model uses it."""

    @cached_property
    def start(self) -> int:
        """The position of the entity's first token."""
        return token_count(self.context)

    def fill(self, tokens: list[int]) -> list[Span]:
        """Return the paper's spans with these tokens as the entity."""
        if self.kind is not None:
            return [*self.context, Span(self.kind, tokens)]
        *others, last = self.context
        return [*others, Span(last.type, [*last.tokens, *tokens, *self.closing])]


def _allows_bf16() -> bool:
    """Return whether the user's `PRECISION_VARIABLE` allows bf16."""
    if (precision := os.environ.get(PRECISION_VARIABLE) or "auto") not in ("auto", "fp32"):
        raise InputError(f"{PRECISION_VARIABLE} must be auto or fp32, not {precision!r}")
    return precision == "auto"


class Predictor:
    """A model with its tokenizer, ready for inference.

    A `text_only` model has not learnt entities, so it reads them as extra text, as SciBERT does in the OAG-BERT paper.
    """

    def __init__(self, model: OagBert, tokenizer: Tokenizer, text_only: bool = False, allows_gpu: bool = True) -> None:
        self.model = model.to("cuda" if allows_gpu and torch.cuda.is_available() else "cpu").eval()
        self.tokenizer, self.text_only, self.allows_bf16 = tokenizer, text_only, _allows_bf16()
        self.paper_tokenizer = PaperTokenizer(tokenizer, model.config.max_position_embeddings)
        self._text_vectors = TextVectors(self.model, CACHED_TEXTS)

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def width(self) -> int:
        """The number of dimensions in a token's vector."""
        return self.model.config.hidden_size

    @property
    def vector_size(self) -> int:
        """The number of dimensions in a paper's vector."""
        return self.width + self.model.config.adapter_size

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights that determine the vectors, which excludes the token head."""
        digest = blake2b(b"" if self.model.pooling == "mean" else self.model.pooling.encode(), digest_size=8)
        for name, weight in sorted(self.model.state_dict().items()):
            if not name.startswith("head."):
                digest.update(weight.cpu().numpy().tobytes())
        return digest.hexdigest()

    def inference(self) -> AbstractContextManager[None]:
        return inference(self.device)

    def can_decode(self, kind: EntityType) -> bool:
        """Return whether the model has learnt to predict the tokens of this kind of entity, or at least of any text."""
        kinds = self.model.config.entity_kinds
        return self.model.config.has_token_head and (self.text_only or kinds is None or kind.name.lower() in kinds)

    def without_adapter(self) -> "Predictor":
        """Return the frozen encoder below the adapter, as a model of plain text that shares its weights."""
        encoder = OagBert(replace(self.model.config, adapter_size=0, has_token_head=False))
        encoder.load_state_dict(self.model.state_dict(), strict=False, assign=True)
        return Predictor(encoder, self.tokenizer, text_only=True, allows_gpu=self.device.type == "cuda")

    def _mixed_precision(self) -> torch.autocast:
        """Use bf16 on a GPU that supports it, since FlashAttention needs it. The encoder's output is still fp32."""
        is_on = self.allows_bf16 and self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return torch.autocast(self.device.type, torch.bfloat16, enabled=is_on)

    def name_tokens(self, name: str) -> Tokens:
        """Tokenize an entity's name, truncated as in training."""
        return tuple(self.paper_tokenizer.name_tokens(name))

    def spans(self, paper: Paper, prompt: Sequence[int] = (), reserved: int = 0) -> list[Span]:
        """Tokenize a paper into spans for its text and entities, or into one text span for a text-only model.

        `prompt` is appended to the text, and space is left for `reserved` more tokens.
        """
        if self.text_only:
            paper = Paper(self._as_text(paper, self.paper_tokenizer.budget - len(prompt) - reserved), {})
        return self.paper_tokenizer.spans(paper, prompt, reserved)

    def _as_text(self, paper: Paper, budget: int) -> str:
        """Append the entities' names to the text. A long text is truncated to leave them up to half of the budget."""
        names = ", ".join(name for group in paper.entities.values() for name in group[:budget])
        if not names:
            return paper.text
        text = self.paper_tokenizer.tokens(paper.text, budget - len(self.paper_tokenizer.tokens(names, budget // 2)))
        return f"{self.tokenizer.decode(text)} {names}"

    def blank(self, paper: Paper, kind: EntityType, prompt: str, max_length: int) -> Blank:
        """Tokenize a paper and a prompt, leaving space at the end to predict an entity of up to `max_length` tokens.

        The paper's own entities of that kind are removed, because they would give the answer away.
        """
        budget = self.paper_tokenizer.budget
        prompt_tokens = self.paper_tokenizer.tokens(prompt, budget)
        if len(prompt_tokens) + max_length >= budget:
            raise InputError(f"the prompt and the entity fill all {budget} tokens of the model's input")
        spans = self.spans(replace(paper, entities=paper.entities | {kind: []}), prompt_tokens, max_length)
        if not self.text_only:
            return Blank(spans, kind)
        closing, (text,) = self.paper_tokenizer.cls_sep[1:], spans
        return Blank([Span(text.type, text.tokens[: len(text.tokens) - len(closing)])], None, closing)

    def embed_spans(self, inputs: Iterable[list[Span]]) -> Vectors:
        """Return the vectors of tokenized papers: [papers, width]."""
        parts = [np.zeros((0, self.vector_size), np.float32)]
        for chunk in chunks(inputs, PAPERS_PER_CHUNK):
            parts.append(np.empty((len(chunk), self.vector_size), np.float32))
            for batch in batches_by_length(list(map(token_count, chunk)), self.device):
                with self.inference(), self._mixed_precision():
                    parts[-1][batch] = self.model.embed(pack([chunk[i] for i in batch]).to(self.device)).cpu().numpy()
        return np.concatenate(parts)

    def embed(self, papers: Iterable[Paper]) -> Vectors:
        """Return the papers' vectors: [papers, width]."""
        return self.embed_spans(map(self.spans, papers))

    def embed_names(self, kind: EntityType, names: Iterable[str]) -> Vectors:
        """Return the vector of each name, which the model reads alone as an entity of this kind."""
        return self.embed(self.name_as_paper(kind, name) for name in names)

    def name_as_paper(self, kind: EntityType, name: str) -> Paper:
        return Paper.of_name(kind, name) if self.model.adapter else Paper("", {kind: [name]})

    def length_log_probabilities(self, blanks: Sequence[Blank]) -> list[list[float]]:
        """Return, for each blank, the log-probability that its entity has 0, 1, 2 and so on tokens.

        Only an adapter predicts lengths. Other models give zeros, as in the OAG-BERT paper.
        """
        rows = [[0.0] * (MAX_ENTITY_TOKENS + 1) for _ in blanks]
        if self.model.adapter is None:
            return rows
        for batch in batches_by_length([blank.start for blank in blanks], self.device):
            with self.inference(), self._mixed_precision():
                _, vectors = self._adapter_vectors([blanks[i].context for i in batch])
                by_type = self.model.adapter.length_log_probabilities(vectors).tolist()
            for index, values in zip(batch, by_type, strict=True):
                if kind := blanks[index].kind:
                    rows[index][1:] = values[kind]
        return rows

    def _adapter_vectors(self, papers: Sequence[list[Span]]) -> tuple[PackedPapers, Tensor]:
        """Pack and embed papers. The encoder reads a text only once, however many candidates it is paired with."""
        assert self.model.adapter
        inputs = pack(papers).to(self.device)
        return inputs, self.model.adapter.embed(inputs, self._text_vectors(list(map(text_of, papers))))

    def _encode_masked(self, papers: Sequence[list[Span]], indices: Tensor) -> Tensor:
        """Return the vectors of the masked tokens, which are at these indices of the packed papers."""
        if self.model.adapter is None or any(spans[-1].type == EntityType.TEXT for spans in papers):
            return self.model.encode(pack(papers).to(self.device), indices)
        inputs, vectors = self._adapter_vectors(papers)
        is_entity, embeddings = inputs.types != EntityType.TEXT, self.model.get_input_embeddings().weight
        among_entities = is_entity.cumsum(0)[indices] - 1
        return self.model.adapter.encode_entities(inputs.select(is_entity), vectors, embeddings, among_entities)

    def log_probabilities(self, queries: Sequence[tuple[Blank, Tokens]]) -> Iterator[tuple[list[int], Tensor]]:
        """Predict the masked tokens of entity names. Each query is a tokenized paper and a partly masked name.

        For each batch, yield the indices of its queries, and the log-probabilities as [masked tokens, vocabulary]. The
        rows are in order of query, and then of position.
        """
        mask = self.paper_tokenizer.mask
        for batch in batches_by_length([blank.start + len(partial) for blank, partial in queries], self.device):
            inputs, masked, offset = [], [], 0
            for blank, partial in map(queries.__getitem__, batch):
                inputs.append(blank.fill([mask if token == MASKED else token for token in partial]))
                masked += [offset + blank.start + position for position in masked_positions(partial)]
                offset += blank.start + len(partial) + len(blank.closing)
            with self.inference():
                with self._mixed_precision():  # The head stays in fp32: bf16 would round a logit of 16 to 1/8 nat.
                    states = self._encode_masked(inputs, to_device(torch.tensor(masked), self.device))
                log_probs = self.model.logits(states.float()).log_softmax(1)
            yield batch, log_probs
