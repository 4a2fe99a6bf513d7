"""The baselines' text encoders, which wrap an OAG-BERT from a lake or a folder, or any Hugging Face model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from math import ceil
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from oag.benchmarks.baselines.dataset import Dataset, number_distinct
from oag.benchmarks.baselines.networks import DEVICE, mixed_precision, tensor, train
from oag.benchmarks.baselines.texts import paper_text
from oag.benchmarks.reading import Row
from oag.errors import InputError, one_line
from oag.graph.lake.locations import locate
from oag.graph.lake.models import model_folder
from oag.metrics import Array
from oag.progress import track
from oag.training.inference.loading import load_predictor
from oag.training.inference.predictor import Predictor
from oag.training.model import storage
from oag.training.model.modeling_oag_bert import OagBertConfig, OagBertModel
from oag.training.model.papers import Paper
from oag.training.model.vocabulary import special_tokens

TOKENS_PER_BATCH = 4_096 if DEVICE.type == "cpu" else 65_536
PAIRS_PER_BATCH = 32
Tokens = dict[str, list[int]]
"""A transformers tokenizer's output for one text, such as `input_ids` and `attention_mask`."""


class TextEncoder(nn.Module):
    """A pretrained transformer and its tokenizer, which turn texts into vectors."""

    def __init__(self, name: str, max_length: int = 512, loader: Any = transformers.AutoModel) -> None:
        """Load the model `name` with the transformers class `loader`. Only safetensors are read, and no code is run."""
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.predictor: Predictor | None = None
        """Set only for an OAG-BERT, which can also read a paper's entities."""
        self.model: Any
        self.tokenizer: Any
        if (location := locate(name)).is_dir() and storage.is_oag_bert(model_folder(location)):
            if loader is not transformers.AutoModel:
                raise InputError(f"{name} is an OAG-BERT, and this method needs a model that was trained to rerank")
            self.predictor = load_predictor(name)
            oag_bert, tokenizer = self.predictor.model, Tokenizer.from_str(self.predictor.tokenizer.to_str())
            options: dict[str, Any] = {
                "model_input_names": ["input_ids", "attention_mask"],
                **special_tokens(tokenizer),
            }
            self.tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **options)
            self.model = OagBertModel(OagBertConfig(**asdict(oag_bert.config)))
            self.model.load_state_dict(oag_bert.state_dict(), strict=False)
        else:
            try:
                options = {"use_safetensors": True, "trust_remote_code": False, "dtype": torch.float32}
                self.model = loader.from_pretrained(name, **options)
                self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{name} is neither a lake with a model, a model's folder nor a Hugging Face model that can be "
                    f"fetched: {one_line(error)[:200]}"
                ) from None
        self.width: int = self.model.config.hidden_size
        self.vector_size = self.predictor.vector_size if self.predictor else self.width
        positions = getattr(self.model.config, "max_position_embeddings", max_length)
        self.max_length = min(max_length, self.tokenizer.model_max_length, positions)
        self.to(DEVICE).eval()

    def tokenize(self, texts: Sequence[str], paired: Sequence[str] | None = None) -> list[Tokens]:
        """Tokenize and truncate the texts. With `paired`, each input is a text and the corresponding paired text."""
        if not texts:
            return []
        encoded = self.tokenizer(list(texts), paired and list(paired), truncation=True, max_length=self.max_length)
        return [dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True)]

    def run_model(self, batch: Sequence[Tokens]) -> tuple[Any, Tensor]:
        """Pad a batch and run the model. Return its outputs, and a mask that is false for padding."""
        inputs = self.tokenizer.pad(list(batch), return_tensors="pt").to(DEVICE)
        with mixed_precision():
            return self.model(**inputs), inputs["attention_mask"].bool()

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        """Return each text's vector, [texts, vector size]: an adapter's, or else the mean of its token vectors."""
        outputs, mask = self.run_model(batch)
        if self.vector_size > self.width:
            return outputs.pooler_output.float()
        return (outputs.last_hidden_state.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def batches(self, inputs: Sequence[Tokens]) -> Iterator[list[int]]:
        """Group the inputs' indices into batches, the longest inputs first, so that there is little padding."""
        order = sorted(range(len(inputs)), key=lambda i: -len(inputs[i]["input_ids"]))
        batches, start = [], 0
        while start < len(order):
            size = max(1, TOKENS_PER_BATCH // len(inputs[order[start]]["input_ids"]))
            batches.append(order[start : start + size])
            start += size
        return track(batches, "batches of text", len(batches))

    @torch.no_grad()
    def map_batches(self, inputs: Sequence[Tokens], compute: Callable[[list[Tokens]], Tensor]) -> Array:
        """Apply `compute` to the inputs in batches, and return one result for each input, in the original order."""
        parts = [(batch, compute([inputs[i] for i in batch]).float().cpu().numpy()) for batch in self.batches(inputs)]
        if not parts:
            return np.zeros((0, self.vector_size), np.float32)
        return np.concatenate([rows for _, rows in parts])[np.argsort(np.concatenate([batch for batch, _ in parts]))]

    def embed(self, texts: Sequence[str]) -> Array:
        """Return a unit vector for each text. A repeated text is encoded only once."""
        distinct = number_distinct(texts)
        vectors = self.map_batches(self.tokenize(list(distinct)), lambda batch: F.normalize(self(batch)))
        return vectors[[distinct[text] for text in texts]]

    def embed_papers(self, papers: Sequence[Row]) -> Array:
        """Return a unit vector for each paper. An OAG-BERT also reads the authors, venue and keywords as entities."""
        if self.predictor is None or not papers:
            return self.embed([paper_text(paper) for paper in papers])
        vectors = self.predictor.embed(map(_to_paper, track(papers, "papers", len(papers))))
        # Without similarity tuning, all the vectors share one direction. Centring removes it.
        return np.asarray(normalize(vectors - vectors.mean(0)))


def _to_paper(row: Row) -> Paper:
    """Convert a benchmark's paper to OAG-BERT's input. Its keywords serve as fields of study."""
    entities = {"venue": row.get("venue"), "authors": row.get("authors") or [], "fields": row.get("keywords") or []}
    return Paper.from_row({"title": row["title"], "abstract": row["abstract"], **entities})


class CrossEncoder(nn.Module):
    """Reads a pair of texts as one input, and gives the log-odds that they match."""

    def __init__(self, name: str, max_length: int) -> None:
        super().__init__()
        self.encoder = TextEncoder(name, max_length)
        self.head = nn.Linear(self.encoder.vector_size, 1, device=DEVICE)

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        return self.head(self.encoder(batch))[:, 0]

    def logits(self, left: Sequence[str], right: Sequence[str]) -> Array:
        """Return the log-odds for each pair of a `left` and a `right` text."""
        return self.encoder.map_batches(self.encoder.tokenize(left, right), self)

    def fit(
        self,
        dataset: Dataset,
        examples: Callable[[], list[tuple[str, str, bool]]],
        score: Callable[[], float],
        epochs: int,
        rate: float,
    ) -> None:
        """Fine-tune the model to tell matching pairs of texts from others.

        `examples` draws one epoch's `(left, right, is_match)` triples, and `score` validates an epoch.
        """

        def losses() -> Iterator[Tensor]:
            """Draw one epoch's examples, and yield the binary cross-entropy of each batch."""
            left, right, labels = zip(*examples(), strict=True)
            inputs = self.encoder.tokenize(left, right)
            lengths = torch.tensor([len(tokens["input_ids"]) for tokens in inputs])
            # Batch examples of similar length to limit padding. The noise varies the batches between epochs.
            batches = (lengths * (1 + 0.3 * torch.rand(len(inputs)))).argsort().split(PAIRS_PER_BATCH)
            for index in torch.randperm(len(batches)).tolist():
                batch = batches[index].tolist()
                logits = self([inputs[i] for i in batch])
                yield F.binary_cross_entropy_with_logits(logits, tensor([labels[i] for i in batch]))

        train(self, losses, dataset, score, epochs, rate, steps=ceil(len(examples()) / PAIRS_PER_BATCH))
