"""The adapter's network, and inference with it, on random weights."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import oag
from oag.training.data.batches import pack
from oag.training.data.spans import Span
from oag.training.inference.predictor import Predictor
from oag.training.model.adapter import GRAPH_LENGTH, number_spans, span_keys
from oag.training.model.papers import EntityType, Paper
from oag.training.model.storage import save
from tests.training.corpus import random_adapter_model
from tests.training.inference.reference import span_score

PAPER = {"title": "graph query cache", "venue": "Graph Letters", "authors": ["Ada Tammb", "Ada Tammc"]}
VENUES = ["Graph Letters", "Optics Review", "Soil", "Notes of the North"]


@pytest.fixture(scope="module")
def network(paper_tokenizer):
    names = [(EntityType.AUTHOR, "Ada Tammb"), (EntityType.VENUE, "Graph Letters")]
    return random_adapter_model(paper_tokenizer, names).requires_grad_(False)


@pytest.fixture(scope="module")
def model(network, tokenizer, tmp_path_factory):
    save(network, tokenizer, folder := tmp_path_factory.mktemp("adapter"))
    return oag.load_model(folder)


def test_a_name_has_the_same_key_wherever_it_stands():
    name, others = Span(EntityType.AUTHOR, [7, 8]), [Span(EntityType.AUTHOR, [8, 7]), Span(EntityType.VENUE, [7, 8])]
    spans, is_first = number_spans(inputs := pack([[name], [*others, name]]))
    alone, reordered, other_kind, last = span_keys(inputs, spans)[is_first].tolist()
    assert len({alone, reordered, other_kind}) == 3
    assert alone == last == 5712573296124534913  # Saved models store these keys.


def test_a_vector_is_the_encoders_followed_by_the_adapters(model, network, tokenizer):
    (vector,) = model.embed([PAPER])
    text = Predictor(network, tokenizer).without_adapter().embed([Paper(PAPER["title"], {})])
    assert np.allclose(vector[:16] * (1 + GRAPH_LENGTH**2) ** 0.5, F.normalize(torch.from_numpy(text))[0], atol=1e-5)
    assert (len(vector), np.linalg.norm(vector)) == (24, pytest.approx(1, abs=1e-5))


def test_a_known_author_changes_the_vector_and_an_unknown_one_does_not(model):
    bare, known, unknown = model.embed(
        {"title": "graph", "authors": names} for names in ([], ["ADA TAMMB"], ["Ada Tammc"])
    )
    assert (np.allclose(bare, known, atol=1e-4), np.allclose(bare, unknown, atol=1e-6)) == (False, True)


def test_a_vector_does_not_depend_on_the_rest_of_its_batch(model):
    papers = [PAPER, {"venue": "Soil Notes"}, {"title": "laser " * 300}, {"authors": ["Ada Tammb"]}]
    assert np.allclose(model.embed(papers), np.concatenate([model.embed([paper]) for paper in papers]), atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_a_paper_without_text_does_not_borrow_that_of_the_next(network, monkeypatch, pooling):
    monkeypatch.setattr(network, "pooling", pooling)
    name = [Span(EntityType.AUTHOR, [7, 8])]
    in_batch = network.embed(pack([name, [Span(EntityType.TEXT, [9])]]))[:1]
    assert torch.allclose(in_batch, network.embed(pack([name])), atol=1e-6)


def test_decoding_with_cached_texts_equals_the_whole_network_plus_the_length(model, network, paper_tokenizer):
    (scores,) = map(dict, model.rank([PAPER], VENUES, "venue", by="tokens"))
    context = paper_tokenizer.spans(Paper.from_row(PAPER | {"venue": None}))
    lengths = network.adapter.length_log_probabilities(network.embed(pack([context])))[0, EntityType.VENUE]
    for name in VENUES:
        tokens = paper_tokenizer.name_tokens(name)
        expected = (
            span_score(network, paper_tokenizer.mask, context, EntityType.VENUE, tokens) + lengths[len(tokens) - 1]
        )
        assert scores[name] == pytest.approx(float(expected), abs=1e-3)
    (generated,) = model.generate([PAPER], "venue", vocabulary=VENUES, lengths=range(1, 20), top=1)
    assert generated[0].name == max(scores, key=scores.get)


def test_ranking_compares_vectors_and_hides_the_papers_own_answer(model, network):
    (ranked,) = model.rank([PAPER], VENUES, "venue")
    vectors = map(torch.from_numpy, (model.embed([PAPER], without="venue"), model.embed_names(VENUES, "venue")))
    (logits,) = network.adapter.name_logits(*vectors, EntityType.VENUE)
    assert [name for name, _ in ranked] == [VENUES[i] for i in logits.argsort(descending=True)]
    assert np.exp([score for _, score in ranked]).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_classifier_on_it_is_saved_and_loaded(model, tmp_path, frozen):
    papers = [{"title": f"{word} {word} of", "label": word} for word in ("graph", "laser") * 10]
    tuned = model.finetune(papers, tmp_path / "out", frozen=frozen, epochs=1)
    assert oag.load_classifier(tmp_path / "out").predict(papers) == tuned.predict(papers)
