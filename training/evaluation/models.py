"""Load the model under evaluation, and the *controls* that it is compared with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import locate
from oag.graph.lake.models import model_folder
from oag.training.inference.loading import load_predictor
from oag.training.inference.predictor import Predictor
from oag.training.model.initialisation import initial_model
from oag.training.model.papers import Paper


class NamedModel(NamedTuple):
    """The model under evaluation or a baseline to compare it with, under the name that the results show."""

    name: str
    predictor: Predictor | None
    """None for the TF-IDF control."""
    manifest: Json | None = None
    """None for a control that has read no papers, and empty for a model without a manifest."""


def _load_model(name: str, source: str, flag: str) -> NamedModel:
    """Load a lake's current model, a model's folder or a Hugging Face encoder. Error messages begin with `flag`."""
    predictor = load_predictor(source, flag)
    return NamedModel(name, predictor, read_manifest(model_folder(locate(source)) / MANIFEST) or {})


def load_models(model: str, controls: Sequence[str]) -> list[NamedModel]:
    """Load the model, followed by the `controls` to compare it with: `tfidf`, `untrained` or other models."""
    models = [_load_model("model", model, "--model")]
    main = models[0].predictor
    assert main
    for control in dict.fromkeys(controls):
        if control.lower().replace("-", "") == "tfidf":
            models.append(NamedModel("TF-IDF", None))
        elif control.lower() == "untrained":
            untrained = initial_model(main.model.config, torch.zeros(main.model.config.vocab_size), seed=0)
            models.append(NamedModel("untrained", Predictor(untrained, main.tokenizer, main.text_only)))
        else:
            is_taken = Path(control).name in {other.name for other in models}
            models.append(_load_model(control if is_taken else Path(control).name, control, "--control"))
    return models


def paper_tfidf(papers: Sequence[Paper]) -> Any:
    """Return a sparse TF-IDF row of unit length for each paper.

    The terms are its words and also its entities' whole names, so that each person is one term.
    """
    words = TfidfVectorizer(strip_accents="unicode", stop_words="english").build_analyzer()

    def terms(paper: Paper) -> list[str]:
        """Return the words of a paper's text and entities, and one further term for each entity's whole name."""
        names = [(kind, name) for kind, group in paper.entities.items() for name in group]
        whole = [f"{kind}:{name.lower()}" for kind, name in names]
        return [*words(" ".join([paper.text, *(name for _, name in names)])), *whole] or [""]

    return TfidfVectorizer(analyzer=terms, sublinear_tf=True).fit_transform(papers)
