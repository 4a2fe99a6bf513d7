"""A model with its vocabulary, on the best device at hand, reading many inputs at once."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, read_manifest
from oag.graph.lake.locations import Location
from oag.training.data.batches import length_of, pack
from oag.training.data.spans import MAX_ENTITY_TOKENS, Span, Speller
from oag.training.model.model import OagBert, sent
from oag.training.model.papers import EntityType, Paper

DESCRIPTION = "classifier.json"
HIDDEN = -1
"""Stands for a token of an entity that is still masked."""
TOKENS_AT_ONCE = {"cpu": 2**12, "cuda": 2**15}
PAPERS_AT_ONCE = 1024
PRECISION = "OAG_INFERENCE_PRECISION"
T = TypeVar("T")
Tokens = tuple[int, ...]
Vectors = NDArray[np.float32]


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while some := list(islice(rest, size)):
        yield some


@dataclass(frozen=True, eq=False)
class Blank:
    """A paper with a gap for one entity."""

    before: list[Span]
    kind: EntityType | None
    """The entity is a span of this type after the others or, with None, goes on from the last one."""
    closing: Sequence[int] = ()

    @cached_property
    def start(self) -> int:
        return length_of(self.before)

    def filled(self, tokens: list[int]) -> list[Span]:
        if self.kind is not None:
            return [*self.before, Span(self.kind, tokens)]
        *others, last = self.before
        return [*others, Span(last.type, [*last.tokens, *tokens, *self.closing])]


class _OneDnn(TorchFunctionMode):
    """torch multiplies in fp32 with MKL, which on AMD's processors has half the speed of its other library."""

    def __torch_function__(self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **kwargs or {})


def is_text_only(model: OagBert, folder: Location) -> bool:
    """Whether it has had no entity stage. Text alone trains no entity position but the first."""
    if "schedule" in (manifest := read_manifest(folder / MANIFEST) or {}):
        return not manifest["schedule"]["steps"]["entities"]
    if (folder / DESCRIPTION).is_file():
        return bool(json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))["flat"])
    return not model.embeddings.entity_positions.weight[1:].any()


def _allows_bf16() -> bool:
    if (precision := os.environ.get(PRECISION) or "auto") not in ("auto", "fp32"):
        raise InputError(f"{PRECISION} must be auto or fp32, not {precision!r}")
    return precision == "auto"


class Reader:
    def __init__(self, model: OagBert, tokenizer: Tokenizer, flat: bool = False) -> None:
        """A `flat` one has learnt no entities, so it gets them as more text, as SciBERT does in the paper."""
        self.model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self.tokenizer, self.flat, self.allows_bf16 = tokenizer, flat, _allows_bf16()
        self.speller = Speller(tokenizer, model.config.max_position_embeddings)

    @property
    def device(self) -> torch.device:
        return self.model.head.bias.device

    @property
    def width(self) -> int:
        return self.model.config.hidden_size

    @cached_property
    def fingerprint(self) -> str:
        """Of the weights that vectors depend on."""
        digest = blake2b(digest_size=8)
        for name, weight in sorted(self.model.state_dict().items()):
            if not name.startswith("head."):
                digest.update(weight.cpu().numpy().tobytes())
        return digest.hexdigest()

    @contextmanager
    def predicting(self) -> Iterator[None]:
        has_one_dnn = self.device.type == "cpu" and torch.backends.mkldnn.is_available()
        with torch.inference_mode(), _OneDnn() if has_one_dnn else nullcontext():
            yield

    def _mixed_precision(self) -> torch.autocast:
        """bf16 on a GPU that has it, since FlashAttention needs it. The layers' output is fp32 all the same."""
        is_on = self.allows_bf16 and self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return torch.autocast(self.device.type, torch.bfloat16, enabled=is_on)

    def name_tokens(self, name: str) -> Tokens:
        """Cut where training cuts it."""
        return tuple(self.speller.tokens(name, min(MAX_ENTITY_TOKENS, self.speller.room)))

    def spans(self, paper: Paper, prompt: Sequence[int] = (), reserved: int = 0) -> list[Span]:
        if self.flat:
            paper = replace(paper, text=self._as_text(paper, self.speller.room - len(prompt) - reserved), entities={})
        return self.speller.spans(paper, prompt, reserved)

    def _as_text(self, paper: Paper, room: int) -> str:
        """A long abstract is cut to leave the names their half of the room."""
        names = ", ".join(name for some in paper.entities.values() for name in some[:room])
        if not names:
            return paper.text
        text = self.speller.tokens(paper.text, room - len(self.speller.tokens(names, room // 2)))
        return f"{self.tokenizer.decode(text)} {names}"

    def blank(self, paper: Paper, kind: EntityType, prompt: str, longest: int) -> Blank:
        """The paper's own entities of that kind are left out, or the answer would be in sight."""
        words = self.speller.tokens(prompt, self.speller.room)
        if len(words) + longest >= self.speller.room:
            raise InputError(f"the prompt and the entity fill all {self.speller.room} tokens that the model reads")
        spans = self.spans(replace(paper, entities=paper.entities | {kind: []}), words, longest)
        if not self.flat:
            return Blank(spans, kind)
        closing, (text,) = self.speller.frame[1:], spans
        return Blank([Span(text.type, text.tokens[: len(text.tokens) - len(closing)])], None, closing)

    def batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Indices, shortest input first, since those of one length attend in one call."""
        batch, tokens = list[int](), 0
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            if batch and tokens + lengths[index] > TOKENS_AT_ONCE[self.device.type]:
                yield batch
                batch, tokens = [], 0
            batch.append(index)
            tokens += lengths[index]
        if batch:
            yield batch

    def embed_spans(self, inputs: Iterable[list[Span]]) -> Vectors:
        parts = [np.zeros((0, self.width), np.float32)]
        for some in chunks(inputs, PAPERS_AT_ONCE):
            parts.append(np.empty((len(some), self.width), np.float32))
            for batch in self.batches(list(map(length_of, some))):
                with self.predicting(), self._mixed_precision():
                    parts[-1][batch] = self.model.embed(pack([some[at] for at in batch]).to(self.device)).cpu().numpy()
        return np.concatenate(parts)

    def embed(self, papers: Iterable[Paper]) -> Vectors:
        return self.embed_spans(map(self.spans, papers))

    def embed_names(self, kind: EntityType, names: Iterable[str]) -> Vectors:
        return self.embed(Paper("", {kind: [name]}) for name in names)

    def log_probabilities(self, gaps: Sequence[tuple[Blank, Tokens]]) -> Iterator[tuple[list[int], Tensor]]:
        """For each batch, which gaps it holds, and [their hidden tokens in order, vocabulary]."""
        mask = self.speller.mask
        for batch in self.batches([blank.start + len(shown) for blank, shown in gaps]):
            inputs, hidden, offset = [], [], 0
            for blank, shown in map(gaps.__getitem__, batch):
                inputs.append(blank.filled([mask if token == HIDDEN else token for token in shown]))
                hidden += [offset + blank.start + at for at, token in enumerate(shown) if token == HIDDEN]
                offset += blank.start + len(shown) + len(blank.closing)
            with self.predicting():
                with self._mixed_precision():  # Not the head: bf16 would round a logit of 16 to an eighth of a nat.
                    states = self.model.encode(pack(inputs).to(self.device), sent(torch.tensor(hidden), self.device))
                found = self.model.head(states, self.model.embeddings.tokens.weight).log_softmax(1)
            yield batch, found
