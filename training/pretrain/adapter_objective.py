"""Build an adapter's batches from a stream of pairs of related papers.

Each paper is shown in a random *view*, with some of its parts hidden, because users give anything from a bare title to
a whole record. A batch depends only on its positions in the stream and on the seed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from zlib import crc32

import torch

from oag.training.data.adapter_batches import AdapterBatch, NameTargets
from oag.training.data.batches import MaskedBatch, pack, token_count
from oag.training.data.masking import choose_in_name
from oag.training.data.shards import RowStream
from oag.training.data.spans import PaperTokenizer, Span
from oag.training.data.text_vectors import text_of
from oag.training.model.papers import EntityType, Paper

COLUMNS = ("paper", "partner", "shared_author")
TEXT_ONLY_SHARE = 0.5
"""The share of the views that hide every entity."""
SHOWN_SHARE = 0.75
"""The chance that another view shows one kind of entity, and that any view shows an abstract that is in use."""
MAX_NAMES = 12
"""The most entities of one kind in a view."""
PAPERS_PER_MASKED = 6
"""One in this many papers predicts masked tokens, which costs far more than the other objectives."""
MASKED_KIND_WEIGHTS = {EntityType.VENUE: 4, EntityType.FIELD: 4, EntityType.AFFILIATION: 2, EntityType.AUTHOR: 1}
Hidden = dict[EntityType, str]
"""One name of each kind that a paper has and its view does not show."""


@dataclass(frozen=True)
class AdapterObjective:
    """Builds the batches of the adapter phase."""

    stream: RowStream
    tokenizer: PaperTokenizer
    seed: int
    abstract_share: float
    """The share of the papers whose abstract is in use. They are always the same, so their text vectors are cached."""
    validates: bool = False
    """Whether to show only titles, and to mask one whole name of every paper."""

    def batch(self, positions: range) -> AdapterBatch:
        """Build the batch of the pairs at these positions."""
        rows, random = list(self.stream.read(positions)), Random(positions.start << 32 | self.seed)
        papers, hidden = [], []
        for row in rows:
            paper = Paper.from_row(row["paper"])
            view = self._view(row["paper"]["title"], paper, random)
            missing = {kind: names for kind, names in paper.entities.items() if names and kind not in view.entities}
            missing |= {EntityType.AUTHOR: [row["shared_author"]]} if row["shared_author"] else {}
            papers.append(self.tokenizer.spans(view))
            chosen = {kind: random.choice(names) for kind, names in missing.items()}
            hidden.append({kind: name for kind, name in chosen.items() if self.tokenizer.name_tokens(name)})
        partners = (self._view(row["partner"]["title"], Paper.from_row(row["partner"]), random) for row in rows)
        inputs = [*papers, *map(self.tokenizer.spans, partners)]
        targets = {}
        for kind in MASKED_KIND_WEIGHTS:
            if answers := {index: names[kind] for index, names in enumerate(hidden) if kind in names}:
                numbers = {name: number for number, name in enumerate(dict.fromkeys(answers.values()))}
                lengths = [len(self.tokenizer.name_tokens(name)) for name in answers.values()]
                indices, classes, sizes = torch.tensor(
                    [list(answers), list(map(numbers.get, answers.values())), lengths]
                )
                targets[kind] = NameTargets(indices, classes, sizes, range(len(inputs), len(inputs) + len(numbers)))
                inputs += [self.tokenizer.spans(Paper.of_name(kind, name)) for name in numbers]
        count = len(rows) if self.validates else -(-len(rows) // PAPERS_PER_MASKED)
        masked = self._mask_names(papers[:count], hidden[:count], random)
        return AdapterBatch(pack(inputs), list(map(text_of, inputs)), len(rows), targets, masked)

    def _view(self, title: str | None, paper: Paper, random: Random) -> Paper:
        """Return the paper with some of its parts hidden."""
        title = title or ""
        if self.validates:
            return Paper(title, {})
        has_abstract = crc32(title.encode()) < self.abstract_share * 2**32 and random.random() < SHOWN_SHARE
        kinds = (
            [] if random.random() < TEXT_ONLY_SHARE else [k for k in paper.entities if random.random() < SHOWN_SHARE]
        )
        return Paper(paper.text if has_abstract else title, {kind: paper.entities[kind][:MAX_NAMES] for kind in kinds})

    def _mask_names(self, papers: Sequence[list[Span]], hidden: Sequence[Hidden], random: Random) -> MaskedBatch:
        """Append one hidden name to each paper's entities, and mask it, as ranking a candidate does."""
        inputs: list[list[Span]] = []
        masked: list[int] = []
        start = 0
        for spans, names in zip(papers, hidden, strict=True):
            # An empty span stands in for the text, so that the entities keep their positions.
            entities = [Span(kind, tokens if kind != EntityType.TEXT else []) for kind, tokens in spans]
            if names:
                (kind,) = random.choices(list(names), [MASKED_KIND_WEIGHTS[kind] for kind in names])
                tokens = self.tokenizer.name_tokens(names[kind])
                chosen = range(len(tokens)) if self.validates else choose_in_name(len(tokens), random)
                masked += [start + token_count(entities) + position for position in chosen]
                entities.append(Span(kind, tokens))
            inputs.append(entities)
            start += token_count(entities)
        packed, indices = pack(inputs), torch.tensor(masked, dtype=torch.int64)
        labels = packed.tokens[indices]
        packed.tokens[indices] = self.tokenizer.mask
        return MaskedBatch(packed, indices, labels)
