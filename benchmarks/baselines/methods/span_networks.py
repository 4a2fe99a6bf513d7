"""Neural methods for `profiling`. They score every span of a biography, so spans may nest.

A frozen text encoder gives each token a vector, an LSTM runs over those, and a *head* scores the spans. Span scores
have the shape [start, type, length - 1].
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oag.benchmarks.baselines.dataset import Dataset, best_option, training_rows
from oag.benchmarks.baselines.encoders import TextEncoder
from oag.benchmarks.baselines.networks import DEVICE, random_batches, tensor, train
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.biographies import Span, true_spans
from oag.progress import track

LSTM_WIDTH, WINDOW_TOKENS, WORD_SHAPES = 128, 256, 16
MIN_SPAN_SCORE = -4.0


def _word_shape(token: str) -> int:
    """Return four bits that say whether a token is capitalised, is all capitals, has a digit, and has punctuation."""
    return token[:1].isupper() + 2 * token.isupper() + 4 * any(map(str.isdigit, token)) + 8 * (not token.isalnum())


def _at_span_ends(values: Tensor, max_length: int) -> Tensor:
    """Return the value at each span's last token: `result[start, ..., n]` is `values[start + n]`, or 0 past the end."""
    return torch.cat([values, values.new_zeros(max_length - 1, *values.shape[1:])]).unfold(0, max_length, 1)


class _PointerHead(nn.Module):
    """The efficient GlobalPointer (Su et al., 2022): a rotary product of a span's ends, plus a type score for each."""

    def __init__(self, types: int, max_length: int) -> None:
        super().__init__()
        self.ends, self.types = nn.Linear(2 * LSTM_WIDTH, 2 * 64), nn.Linear(2 * LSTM_WIDTH, 2 * types)
        self.max_length = max_length

    def forward(self, states: Tensor) -> Tensor:
        """Score every span from the tokens' vectors: [start, type, length - 1]."""
        positions = torch.arange(len(states), device=DEVICE)
        angles = positions[:, None, None] * 10_000 ** -torch.linspace(0, 1, 32, device=DEVICE)
        rotations = torch.polar(torch.ones_like(angles), angles)
        rotated = torch.view_as_complex(self.ends(states).view(-1, 2, 32, 2)) * rotations
        starts, ends = torch.view_as_real(rotated).flatten(2).unbind(1)
        last_tokens = (positions[:, None] + torch.arange(self.max_length, device=DEVICE)).clamp(max=len(states) - 1)
        start_types, end_types = self.types(states).chunk(2, 1)
        is_span = (starts @ ends.T / 8).gather(1, last_tokens)
        return is_span[:, None] + start_types[..., None] + _at_span_ends(end_types, self.max_length)


class _BiaffineHead(nn.Module):
    """The head of Yan et al., 2023: biaffine features of each span, and a convolution over neighbouring spans."""

    def __init__(self, types: int, max_length: int, channels: int = 16) -> None:
        super().__init__()
        self.ends, self.linear = nn.Linear(2 * LSTM_WIDTH, 2 * channels * 8), nn.Linear(2 * LSTM_WIDTH, 2 * channels)
        self.length_bias = nn.Parameter(torch.zeros(channels, max_length))
        self.conv, self.out = nn.Conv2d(channels, channels, 3, padding=1), nn.Conv2d(channels, types, 1)

    def forward(self, states: Tensor) -> Tensor:
        """Score every span from the tokens' vectors: [start, type, length - 1]."""
        channels, max_length = self.length_bias.shape
        start_terms, end_terms = self.linear(states).chunk(2, 1)
        starts, ends = self.ends(states).view(len(states), 2, channels, 8).permute(1, 2, 0, 3)
        # Only a band of the start-by-end products is needed. Each block of `max_length` starts is multiplied by twice
        # as many ends, and row i of the block is then shifted left by i, so that its columns become span lengths.
        padding = -len(states) % max_length
        start_blocks = F.pad(starts, (0, 0, 0, padding)).unflatten(1, (-1, max_length))
        blocks = start_blocks @ F.pad(ends, (0, 0, 0, padding + max_length)).unfold(1, 2 * max_length, max_length)
        band = F.pad(blocks.flatten(2), (0, max_length)).unflatten(2, (max_length, -1))[..., :max_length].flatten(1, 2)
        linear = start_terms[..., None] + _at_span_ends(end_terms, max_length) + self.length_bias
        grid = band[:, : len(states)] + linear.transpose(0, 1)
        logits: Tensor = self.out(F.relu(grid + self.conv(F.relu(grid)[None])[0])[None])[0].transpose(0, 1)
        return logits


@dataclass
class GlobalPointer:
    """Marks the attributes in a biography by scoring every span of tokens, with an LSTM and a GlobalPointer head.

    The threshold on the scores is tuned on the validation split.
    """

    encoder: str = DEFAULT_ENCODER
    epochs: PositiveInt = 12
    rate: PositiveFloat = 3e-3
    longest: PositiveInt = 64
    """The maximum number of tokens in a span."""

    def make_head(self, types: int) -> nn.Module:
        """Return the layer that scores every span of tokens for each of this number of attribute types."""
        return _PointerHead(types, self.longest)

    def fit(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        rows = training_rows(dataset)
        self.text_encoder = TextEncoder(self.encoder, WINDOW_TOKENS)
        self.types = sorted({span["type"] for row in rows for span in row["spans"]})
        lstm = nn.LSTM(self.text_encoder.width + WORD_SHAPES, LSTM_WIDTH, bidirectional=True)
        self.model = nn.ModuleDict({"lstm": lstm, "head": self.make_head(len(self.types))}).to(DEVICE)
        features, valid_features = self._features(rows), self._features(dataset.valid)

        def losses() -> Iterator[Tensor]:
            for (i,) in random_batches(len(rows), 1):
                spans = (span for span in true_spans(rows[i]) if span[1] - span[0] <= self.longest)
                cells = [(start, self.types.index(span_type), end - start - 1) for start, end, span_type in spans]
                yield _span_loss(self._logits(features[i]), tensor(cells, torch.long).reshape(-1, 3))

        def tune() -> tuple[float, float]:
            """Return the best threshold and its validation score."""
            scored = list(map(self._best_spans, valid_features))
            best = best_option(dataset, [0.0, -0.5, -1.0, -1.5, -2.0], lambda t: [_decode(s, t) for s in scored])
            return best, dataset.validate(_decode(spans, best) for spans in scored) if scored else 0.0

        train(self.model, losses, dataset, lambda: tune()[1], self.epochs, self.rate, every=2, steps=len(rows))
        self.threshold = tune()[0]

    def _features(self, rows: list[Row]) -> list[Tensor]:
        """Return a [tokens, features] tensor for each biography, of encoder vectors and word shapes."""
        return [self._token_features(row["tokens"]) for row in track(rows, "biographies", len(rows))]

    @torch.no_grad()
    def _token_features(self, tokens: list[str]) -> Tensor:
        """Return each token's encoder vector and word shape.

        A long text is encoded in overlapping windows. A token's vector is that of its first word piece, in the window
        where that piece is furthest from an edge.
        """
        size = self.text_encoder.max_length
        options = {"is_split_into_words": True, "truncation": True, "return_overflowing_tokens": True}
        windows = self.text_encoder.tokenizer(tokens, max_length=size, stride=size // 8, **options)
        states = self.text_encoder.run_model([{"input_ids": ids} for ids in windows["input_ids"]])[0].last_hidden_state
        best: dict[int, tuple[int, int, int]] = {}  # For each token: its distance from an edge, its window, its piece.
        for window in range(len(states)):
            token_of_piece = windows.word_ids(window)
            for piece, token in enumerate(token_of_piece):
                if token is not None and (not piece or token_of_piece[piece - 1] != token):
                    margin = min(piece, len(token_of_piece) - piece)
                    best[token] = max(best.get(token, (-1, 0, 0)), (margin, window, piece))
        _, window_of, piece_of = np.array([best.get(token, (0, 0, 0)) for token in range(len(tokens))]).T
        shapes = F.one_hot(tensor(list(map(_word_shape, tokens)), torch.long), WORD_SHAPES)
        return torch.cat([F.normalize(states[window_of, piece_of].float()) * 8, shapes], 1).half()

    def _logits(self, features: Tensor) -> Tensor:
        """Score every span. Spans that overrun the text are masked. All scores are lowered, as true spans are rare."""
        states = self.model["lstm"](F.dropout(features.float(), 0.2, self.model.training)[:, None])[0][:, 0]
        last_tokens = torch.arange(len(states), device=DEVICE)[:, None] + torch.arange(self.longest, device=DEVICE)
        logits: Tensor = self.model["head"](F.dropout(states, 0.2, self.model.training))
        return logits - 1e4 * (last_tokens >= len(states))[:, None] - 6

    @torch.no_grad()
    def _best_spans(self, features: Tensor) -> list[tuple[float, Span]]:
        """Return up to 200 of one biography's spans as (score, (start, end, type)), the best first."""
        logits = self._logits(features).flatten()
        best = logits.topk(min(200, len(logits)))
        cells = np.unravel_index(best.indices.cpu().numpy(), (len(features), len(self.types), self.longest))
        spans = ((start, start + extra + 1, self.types[t]) for start, t, extra in np.transpose(cells).tolist())
        return [pair for pair in zip(best.values.tolist(), spans, strict=True) if pair[0] > MIN_SPAN_SCORE]

    def predict(self, rows: list[Row]) -> list[list[Span]]:
        return [_decode(self._best_spans(features), self.threshold) for features in self._features(rows)]


@dataclass
class CnnBiaffine(GlobalPointer):
    """Marks the attributes in a biography as `GlobalPointer` does, but scores spans with a biaffine head."""

    def make_head(self, types: int) -> nn.Module:
        return _BiaffineHead(types, self.longest)


def _span_loss(logits: Tensor, true_cells: Tensor) -> Tensor:
    """Return a loss that pushes each type's true spans above 0 and all others below, however many the others are."""
    start, span_type, length = true_cells.T
    true_terms = (-logits[start, span_type, length]).clamp(max=60).exp()
    positives = logits.new_zeros(logits.shape[1]).index_add(0, span_type, true_terms)
    negatives = logits.index_put((start, span_type, length), logits.new_tensor(-1e4)).clamp(min=-60).logsumexp((0, 2))
    return (positives.log1p() + F.softplus(negatives)).mean()


def _decode(scored_spans: list[tuple[float, Span]], threshold: float) -> list[Span]:
    """Take the spans above a threshold, best first, skipping any that overlaps a better span of its own type."""
    kept: list[Span] = []
    for score, (start, end, span_type) in scored_spans:
        if score > threshold and not any(span_type == other and start < b and a < end for a, b, other in kept):
            kept.append((start, end, span_type))
    return kept
