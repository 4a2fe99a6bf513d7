"""Reading a biography by scoring every span, so that spans may nest. The encoder is frozen, and an LSTM reads on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oag.benchmarks.baselines.dataset import Exam, chosen, training_rows
from oag.benchmarks.baselines.encoders import Encoder
from oag.benchmarks.baselines.networks import DEVICE, shuffled, tensor, train
from oag.benchmarks.baselines.texts import ENCODER
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.biographies import spans_of
from oag.progress import counted

Span = tuple[int, int, str]
WIDTH, WINDOW, SHAPES = 128, 256, 16
LOWEST = -4.0
"""No span that scores less is ever given."""


def _shape(token: str) -> int:
    return token[:1].isupper() + 2 * token.isupper() + 4 * any(map(str.isdigit, token)) + 8 * (not token.isalnum())


def _band(values: Tensor, longest: int) -> Tensor:
    """From [tokens, ...] to [start, ..., length - 1], the value at each span's last token."""
    return torch.cat([values, values.new_zeros(longest - 1, *values.shape[1:])]).unfold(0, longest, 1)


class _Pointer(nn.Module):
    """The efficient GlobalPointer (Su et al., 2022): one rotary product for being a span, and each end's type."""

    def __init__(self, types: int, longest: int) -> None:
        super().__init__()
        self.ends, self.types, self.longest = nn.Linear(2 * WIDTH, 2 * 64), nn.Linear(2 * WIDTH, 2 * types), longest

    def forward(self, states: Tensor) -> Tensor:
        places = torch.arange(len(states), device=DEVICE)
        angles = places[:, None, None] * 10_000 ** -torch.linspace(0, 1, 32, device=DEVICE)
        turned = torch.view_as_complex(self.ends(states).view(-1, 2, 32, 2)) * torch.polar(
            torch.ones_like(angles), angles
        )
        starts, ends = torch.view_as_real(turned).flatten(2).unbind(1)
        last = (places[:, None] + torch.arange(self.longest, device=DEVICE)).clamp(max=len(states) - 1)
        opens, closes = self.types(states).chunk(2, 1)
        return (starts @ ends.T / 8).gather(1, last)[:, None] + opens[..., None] + _band(closes, self.longest)


class _Biaffine(nn.Module):
    """Yan et al., 2023: biaffine features of each span, and a convolution over the spans next to it."""

    def __init__(self, types: int, longest: int, channels: int = 16) -> None:
        super().__init__()
        self.ends, self.linear = nn.Linear(2 * WIDTH, 2 * channels * 8), nn.Linear(2 * WIDTH, 2 * channels)
        self.lengths, self.channels = nn.Parameter(torch.zeros(channels, longest)), channels
        self.around, self.out = nn.Conv2d(channels, channels, 3, padding=1), nn.Conv2d(channels, types, 1)

    def forward(self, states: Tensor) -> Tensor:
        longest, (opens, closes) = self.lengths.shape[1], self.linear(states).chunk(2, 1)
        starts, ends = self.ends(states).view(len(states), 2, self.channels, 8).permute(1, 2, 0, 3)
        blocks = F.pad(starts, (0, 0, 0, -len(states) % longest)).unflatten(1, (-1, longest))
        # A block of starts meets twice as many ends, and each row is then moved left by its number.
        met = blocks @ F.pad(ends, (0, 0, 0, -len(states) % longest + longest)).unfold(1, 2 * longest, longest)
        products = F.pad(met.flatten(2), (0, longest)).unflatten(2, (longest, -1))[..., :longest].flatten(1, 2)
        grid = products[:, : len(states)] + (opens[..., None] + _band(closes, longest) + self.lengths).transpose(0, 1)
        logits: Tensor = self.out(F.relu(grid + self.around(F.relu(grid)[None])[0])[None])[0].transpose(0, 1)
        return logits


@dataclass
class GlobalPointer:
    encoder: str = ENCODER
    epochs: PositiveInt = 12
    rate: PositiveFloat = 3e-3
    longest: PositiveInt = 64
    """Tokens in a span."""

    def head(self, types: int) -> nn.Module:
        return _Pointer(types, self.longest)

    def fit(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        rows, self.reader = training_rows(exam), Encoder(self.encoder, WINDOW)
        self.types = sorted({span["type"] for row in rows for span in row["spans"]})
        lstm = nn.LSTM(self.reader.width + SHAPES, WIDTH, bidirectional=True)
        self.model = nn.ModuleDict({"lstm": lstm, "head": self.head(len(self.types))}).to(DEVICE)
        known, valid = self._features(rows), self._features(exam.valid)

        def losses() -> Iterator[Tensor]:
            for (at,) in shuffled(len(rows), 1):
                spans = [
                    (a, self.types.index(kind), b - a - 1) for a, b, kind in spans_of(rows[at]) if b - a <= self.longest
                ]
                yield _loss(self._logits(known[at]), tensor(spans, torch.long).reshape(-1, 3))

        def cuts() -> tuple[float, float]:
            found = list(map(self._spans, valid))
            cut = chosen(exam, [0.0, -0.5, -1.0, -1.5, -2.0], lambda one: [_decoded(own, one) for own in found])
            return cut, exam.validate(_decoded(own, cut) for own in found) if valid else 0.0

        train(self.model, losses, exam, lambda: cuts()[1], self.epochs, self.rate, every=2, steps=len(rows))
        self.cut = cuts()[0]

    @torch.no_grad()
    def _features(self, rows: list[Row]) -> list[Tensor]:
        """Each token's vector is that of its first piece, in the window that has it furthest from an edge."""
        found = []
        for row in counted(rows, "biographies", len(rows)):
            options: dict[str, Any] = {
                "is_split_into_words": True,
                "truncation": True,
                "return_overflowing_tokens": True,
            }
            windows = self.reader.tokenizer(
                row["tokens"], max_length=self.reader.longest, stride=self.reader.longest // 8, **options
            )
            states = self.reader.outputs([{"input_ids": ids} for ids in windows["input_ids"]])[0].last_hidden_state
            best: dict[int, tuple[int, int, int]] = {}
            for window in range(len(states)):
                words = windows.word_ids(window)
                for at, word in enumerate(words):
                    if word is not None and (not at or words[at - 1] != word):
                        best[word] = max(best.get(word, (-1, 0, 0)), (min(at, len(words) - at), window, at))
            _, window_of, place = np.array([best.get(word, (0, 0, 0)) for word in range(len(row["tokens"]))]).T
            shapes = F.one_hot(tensor(list(map(_shape, row["tokens"])), torch.long), SHAPES)
            found.append(torch.cat([F.normalize(states[window_of, place].float()) * 8, shapes], 1).half())
        return found

    def _logits(self, features: Tensor) -> Tensor:
        """[start, type, length - 1]."""
        states = self.model["lstm"](F.dropout(features.float(), 0.2, self.model.training)[:, None])[0][:, 0]
        ends = torch.arange(len(states), device=DEVICE)[:, None] + torch.arange(self.longest, device=DEVICE)
        logits: Tensor = self.model["head"](F.dropout(states, 0.2, self.model.training))
        return logits - 1e4 * (ends >= len(states))[:, None] - 6

    @torch.no_grad()
    def _spans(self, features: Tensor) -> list[tuple[float, Span]]:
        logits = self._logits(features).flatten()
        best = logits.topk(min(200, len(logits)))
        places = np.unravel_index(best.indices.cpu().numpy(), (len(features), len(self.types), self.longest))
        found = zip(best.values.tolist(), *(one.tolist() for one in places), strict=True)
        return [
            (score, (start, start + more + 1, self.types[kind])) for score, start, kind, more in found if score > LOWEST
        ]

    def predict(self, rows: list[Row]) -> list[list[Span]]:
        return [_decoded(self._spans(features), self.cut) for features in self._features(rows)]


@dataclass
class CnnBiaffine(GlobalPointer):
    def head(self, types: int) -> nn.Module:
        return _Biaffine(types, self.longest)


def _loss(logits: Tensor, spans: Tensor) -> Tensor:
    """For each type, its true spans should score above 0 and all others below, however many those are."""
    start, kind, length = spans.T
    true = logits.new_zeros(logits.shape[1]).index_add(0, kind, (-logits[start, kind, length]).clamp(max=60).exp())
    others = logits.index_put((start, kind, length), logits.new_tensor(-1e4)).clamp(min=-60).logsumexp((0, 2))
    return (true.log1p() + F.softplus(others)).mean()


def _decoded(found: list[tuple[float, Span]], cut: float) -> list[Span]:
    """The best first. Spans of one type do not overlap."""
    kept: list[Span] = []
    for score, (start, end, kind) in found:
        if score > cut and not any(kind == other and start < b and a < end for a, b, other in kept):
            kept.append((start, end, kind))
    return kept
