"""Inference on a GPU, in both precisions, against the CPU."""

from random import Random

import numpy as np
import pytest
import torch

import oag
from oag.api import load_predictor
from oag.training.inference.encoder import PretrainedOagBert
from oag.training.inference.predictor import PRECISION_VARIABLE
from tests.small_world import FIELDS, VENUES, title
from tests.training.inference.test_classifiers import labelled_papers

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
RANDOM = Random(0)
PAPERS = [{"title": title(i % 3, RANDOM), "abstract": "lens " * i, "authors": ["Ada Tamm"]} for i in range(70)]
PAPERS.append({})
TOLERANCES = {"fp32": 1e-4, "auto": 0.03}


@pytest.fixture(scope="module")
def on_cpu(small_model):
    predictor = load_predictor(small_model)
    predictor.model.cpu()
    return PretrainedOagBert(predictor)


@pytest.fixture(params=TOLERANCES)
def precision(request, monkeypatch):
    monkeypatch.setenv(PRECISION_VARIABLE, request.param)
    return request.param


def test_vectors_match_the_cpu(small_model, on_cpu, precision):
    vectors = oag.load_model(small_model).embed(PAPERS)
    difference = abs(vectors - on_cpu.embed(PAPERS)).max()
    assert (vectors.dtype, difference < TOLERANCES[precision]) == (np.float32, True)
    assert (difference > TOLERANCES["fp32"]) == (precision == "auto" and torch.cuda.is_bf16_supported(False))


def test_scores_match_the_cpu(small_model, on_cpu, precision):
    """From left to right, since rounding may decide which of two tokens is revealed first."""
    for call in (
        lambda model: model.rank(PAPERS, VENUES, "venue", left_to_right=True),
        lambda model: model.generate(PAPERS, vocabulary=FIELDS, left_to_right=True),
    ):
        for gpu, cpu in zip(call(oag.load_model(small_model)), call(on_cpu), strict=True):
            assert dict(gpu) == pytest.approx(dict(cpu), abs=10 * TOLERANCES[precision])


def test_a_classifier_tuned_on_the_gpu_predicts_alike_on_the_cpu(small_model, tmp_path, monkeypatch):
    monkeypatch.delenv(PRECISION_VARIABLE)
    new = labelled_papers(60, 3, 1)
    predicted = oag.load_model(small_model).finetune(labelled_papers(150, 3, 0), tmp_path, batch_size=16).predict(new)
    assert np.mean([guess.label == paper["label"] for guess, paper in zip(predicted, new, strict=True)]) > 0.9
    loaded = oag.load_classifier(tmp_path)
    loaded._predictor.model.cpu()
    assert [guess.probability for guess in loaded.predict(new)] == pytest.approx([p for _, p in predicted], abs=0.02)
