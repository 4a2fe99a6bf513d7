"""The models under test, and the controls."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import locate
from oag.graph.lake.models import model_folder
from oag.training.inference.predictor import Reader, is_text_only
from oag.training.model.initial import initial_model
from oag.training.model.papers import Paper
from oag.training.model.starts import starting_model


class Contender(NamedTuple):
    name: str
    reader: Reader | None
    """None for TF-IDF."""
    manifest: Json | None = None


def loaded(written: str, flag: str) -> Contender:
    """A lake, a model's folder or a Hugging Face BERT. One that has had no entity stage reads entities as text."""
    model, tokenizer = starting_model(written, 0, flag)
    folder = model_folder(locate(written))
    manifest = read_manifest(folder / MANIFEST) or {}
    return Contender(written, Reader(model, tokenizer, is_text_only(model, folder)), manifest)


def contenders(model: str, controls: Sequence[str]) -> list[Contender]:
    found = [loaded(model, "--model")._replace(name="model")]
    ours = found[0].reader
    assert ours
    for written in dict.fromkeys(controls):
        if written.lower().replace("-", "") == "tfidf":
            found.append(Contender("TF-IDF", None))
        elif written.lower() == "untrained":
            fresh = initial_model(ours.model.config, torch.zeros(ours.model.config.vocab_size), seed=0)
            found.append(Contender("untrained", Reader(fresh, ours.tokenizer, ours.flat)))
        else:
            is_taken = Path(written).name in {one.name for one in found}
            found.append(loaded(written, "--control")._replace(name=written if is_taken else Path(written).name))
    return found


def tfidf(papers: Sequence[Paper]) -> Any:
    """Sparse rows of unit length, over words, and over whole names as well, so that a person is one term."""
    words = TfidfVectorizer(strip_accents="unicode", stop_words="english").build_analyzer()

    def terms(paper: Paper) -> list[str]:
        names = [(kind, name) for kind, some in paper.entities.items() for name in some]
        whole = [f"{kind}:{name.lower()}" for kind, name in names]
        return [*words(" ".join([paper.text, *(name for _, name in names)])), *whole] or [""]

    return TfidfVectorizer(analyzer=terms, sublinear_tf=True).fit_transform(papers)
