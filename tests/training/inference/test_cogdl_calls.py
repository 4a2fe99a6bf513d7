import math

import pytest
import torch

import oag
from oag.training.data.spans import Span
from oag.training.model.papers import EntityType
from tests.training.inference.reference import beam_search, span_score
from tests.training.model.test_cogdl import write_checkpoint

PAPER = {"title": "Graphs", "abstract": "graph", "venue": "Letters", "authors": ["", "Wei Wang"], "concepts": ["graph"]}
SPANS = [Span(0, [6, 7, 6]), Span(2, [10]), Span(1, [8, 9]), Span(4, [6])]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    write_checkpoint(folder := tmp_path_factory.mktemp("cogdl") / "oagbert-v2")
    return oag.oagbert(folder)[1]


def test_inputs_are_laid_out_and_truncated_as_in_cogdl(model):
    assert model.build_inputs(**PAPER, decode_span_type="AFF", decode_span_length=2) == (
        [6, 7, 6, 10, 8, 9, 6, 5, 5], [1] * 9, [0, 0, 0, 2, 1, 1, 4, 3, 3], [-1] * 7 + [3, 3],
        [0, 0, 0, 1, 2, 2, 3, 4, 4], [0, 1, 2, 0, 0, 1, 0, 0, 1], [7, 8], 5,
    )  # fmt: skip
    cut = model.build_inputs(**PAPER, decode_span_length=1, max_seq_length=5, mask_propmt_text="wei wang")
    assert (cut[0], cut[-1]) == ([6, 7, 6, 8, 5], 2)


def test_items_are_slices_of_the_forward_pass(model):
    ids, mask, types, _, spans, offsets = (torch.tensor([value]) for value in model.build_inputs(**PAPER)[:6])
    states, pooled = model.bert.forward(
        input_ids=ids, token_type_ids=types, attention_mask=mask, output_all_encoded_layers=False,
        checkpoint_activations=False, position_ids=spans, position_ids_second=offsets,
    )  # fmt: skip
    logits = model(ids, types, mask, position_ids=spans, position_ids_second=offsets)
    labels = ids.masked_fill(types != 2, -1)
    loss = model(ids, types, mask, masked_lm_labels=labels, position_ids=spans, position_ids_second=offsets)
    assert loss.item() == pytest.approx(-logits[0, 3].log_softmax(0)[10].item(), abs=1e-5)
    (author,) = model.encode_paper(**PAPER, reduction="mean")["authors"]
    assert (author["originalText"], author["inputText"], author["tokens"]) == ("Wei Wang", "wei wang", ["wei", "wang"])
    assert torch.allclose(author["pooled_output"], states[0, 4:6].mean(0))
    assert torch.equal(model.encode_paper(**PAPER)["text"][0]["pooled_output"], pooled)
    assert model(**model.tokenizer(["graph", "wei wang"], return_tensors="pt", padding=True))[1].shape == (2, 24)


def test_decoding_equals_the_reference(model):
    bert = model.bert.model
    probability, steps = model.calculate_span_prob(**PAPER, decode_span_type="FOS", decode_span="graphs letters")
    assert sum(steps) == pytest.approx(span_score(bert, 5, SPANS, EntityType.FIELD, [6, 7, 10]), abs=1e-4)
    assert (probability, len(steps)) == (pytest.approx(math.exp(sum(steps))), 3)
    beams = model.decode_beamsearch(**PAPER, decode_span_type="VENUE", decode_span_length=2, beam_width=4)
    expected = beam_search(bert, 5, SPANS, EntityType.VENUE, 2, 4)
    assert [math.log(value) for _, value in beams] == pytest.approx([score for _, score in expected], abs=1e-4)


def test_a_model_trained_by_oag_has_the_same_methods(small_model):
    assert oag.oagbert(small_model)[1].encode_paper(title="graph query")["text"][0]["pooled_output"].shape == (1, 32)
