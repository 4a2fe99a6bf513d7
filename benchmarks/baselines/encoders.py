"""A text encoder: our OAG-BERT, from a lake or a folder, or any Hugging Face model by name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn import functional as F

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.baselines.networks import DEVICE, mixed_precision, tensor, train
from oag.benchmarks.baselines.texts import text_of
from oag.benchmarks.reading import Row
from oag.errors import InputError, one_line
from oag.graph.lake.locations import locate
from oag.graph.lake.models import model_folder
from oag.graph.lake.transfers import fetched
from oag.metrics import Array
from oag.progress import counted
from oag.training.inference.predictor import Reader, is_text_only
from oag.training.model import saved
from oag.training.model.modeling_oag_bert import OagBertConfig, OagBertModel
from oag.training.model.papers import Paper
from oag.training.model.vocabulary import SPECIAL_TOKENS

TOKENS_AT_ONCE = 4_096 if DEVICE.type == "cpu" else 65_536
Tokens = dict[str, list[int]]


class Encoder(nn.Module):
    def __init__(self, name: str, longest: int = 512, kind: Any = transformers.AutoModel) -> None:
        """Only safetensors are loaded, and no code that comes with a model is run."""
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.reader: Reader | None = None
        self.model: Any
        self.tokenizer: Any
        if (place := locate(name)).is_dir() and saved.is_ours(folder := model_folder(place)):
            if kind is not transformers.AutoModel:
                raise InputError(f"{name} is an OAG-BERT, and this needs a model that was trained to rank")
            with fetched(folder) as local:
                own, tokenizer = saved.load(local)
                self.reader = Reader(own, tokenizer, is_text_only(own, local))
                options = {"model_input_names": ["input_ids", "attention_mask"], **SPECIAL_TOKENS}
                self.tokenizer = transformers.PreTrainedTokenizerFast(
                    tokenizer_file=str(local / saved.TOKENIZER), **options
                )
            self.model = OagBertModel(OagBertConfig(**asdict(own.config)))
            self.model.load_state_dict(own.state_dict(), strict=False)
        else:
            try:
                self.model = kind.from_pretrained(
                    name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
                )
                self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{name} is neither a lake with a model, a model's folder nor a Hugging Face model that can be "
                    f"fetched: {one_line(error)[:200]}"
                ) from None
        self.width: int = self.model.config.hidden_size
        self.longest = min(
            longest, self.tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", longest)
        )
        self.to(DEVICE).eval()

    def tokens(self, texts: Sequence[str], seconds: Sequence[str] | None = None) -> list[Tokens]:
        if not texts:
            return []
        found = self.tokenizer(list(texts), seconds and list(seconds), truncation=True, max_length=self.longest)
        return [dict(zip(found, values, strict=True)) for values in zip(*found.values(), strict=True)]

    def outputs(self, batch: Sequence[Tokens]) -> tuple[Any, Tensor]:
        """The model's, and which tokens are real."""
        inputs = self.tokenizer.pad(list(batch), return_tensors="pt").to(DEVICE)
        with mixed_precision():
            return self.model(**inputs), inputs["attention_mask"].bool()

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        """The mean of each text's token vectors."""
        found, real = self.outputs(batch)
        return (found.last_hidden_state.float() * real[..., None]).sum(1) / real.sum(1, keepdim=True)

    def batches(self, inputs: Sequence[Tokens]) -> Iterator[list[int]]:
        """Indices, the longest first, so that there is little padding."""
        order = sorted(range(len(inputs)), key=lambda at: -len(inputs[at]["input_ids"]))
        found, start = [], 0
        while start < len(order):
            found.append(
                order[start : (start := start + max(1, TOKENS_AT_ONCE // len(inputs[order[start]]["input_ids"])))]
            )
        return counted(found, "batches of text", len(found))

    @torch.no_grad()
    def each(self, inputs: Sequence[Tokens], read: Callable[[list[Tokens]], Tensor]) -> Array:
        """One result for each input, in order."""
        parts = [(batch, read([inputs[at] for at in batch]).float().cpu().numpy()) for batch in self.batches(inputs)]
        if not parts:
            return np.zeros((0, self.width), np.float32)
        return np.concatenate([found for _, found in parts])[np.argsort(np.concatenate([batch for batch, _ in parts]))]

    def embed(self, texts: Sequence[str]) -> Array:
        """Rows of length 1."""
        distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        return np.asarray(
            self.each(self.tokens(list(distinct)), lambda batch: F.normalize(self(batch)))[
                [distinct[text] for text in texts]
            ]
        )

    def embed_papers(self, papers: Sequence[Row]) -> Array:
        """OAG-BERT also reads the authors, the venue and the keywords, as entities."""
        if self.reader is None or not papers:
            return self.embed([text_of(paper) for paper in papers])
        vectors = self.reader.embed(Paper.of(_entities(paper)) for paper in counted(papers, "papers", len(papers)))
        return np.asarray(
            normalize(vectors - vectors.mean(0))
        )  # Untuned for similarity, its vectors share a direction.


def _entities(paper: Row) -> Row:
    people = paper.get("authors") or []
    found = {"venue": paper.get("venue"), "authors": people, "fields": paper.get("keywords") or []}
    return found | {"title": paper["title"], "abstract": paper["abstract"]}


class CrossEncoder(nn.Module):
    """Reads two texts together, and gives the log-odds that they belong together."""

    def __init__(self, name: str, longest: int) -> None:
        super().__init__()
        self.encoder = Encoder(name, longest)
        self.head = nn.Linear(self.encoder.width, 1, device=DEVICE)

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        logits: Tensor = self.head(self.encoder(batch))[:, 0]
        return logits

    def logits(self, left: Sequence[str], right: Sequence[str]) -> Array:
        return self.encoder.each(self.encoder.tokens(left, right), self)

    def fit(
        self,
        exam: Exam,
        examples: Callable[[], list[tuple[str, str, bool]]],
        score: Callable[[], float],
        epochs: int,
        rate: float,
        size: int = 32,
    ) -> None:
        """`examples` draws one epoch's. Those of like length share a batch."""

        def losses() -> Iterator[Tensor]:
            left, right, labels = zip(*examples(), strict=True)
            inputs = self.encoder.tokens(left, right)
            lengths = torch.tensor([len(one["input_ids"]) for one in inputs])
            batches = (lengths * (1 + 0.3 * torch.rand(len(inputs)))).argsort().split(size)
            for at in torch.randperm(len(batches)).tolist():
                batch = batches[at].tolist()
                yield F.binary_cross_entropy_with_logits(
                    self([inputs[one] for one in batch]), tensor([labels[one] for one in batch])
                )

        train(self, losses, exam, score, epochs, rate, steps=-(-len(examples()) // size))
