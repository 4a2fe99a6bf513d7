import json
import shutil
from random import Random

import numpy as np
import pytest
import torch

import oag
from graph.errors import InputError
from training.batches import pack
from training.masking import choose, shuffled
from training.model import ModelConfig, OagBert, attend_each, attend_padded
from training.papers import EntityType, Paper
from training.shards import PaperStream
from training.spans import Span, Speller
from training.vocabulary import train_tokenizer

TEXT, AUTHOR, VENUE = EntityType.TEXT, EntityType.AUTHOR, EntityType.VENUE


def test_two_positions_say_which_entity_and_where_in_it():
    inputs = pack([[Span(TEXT, [5, 6]), Span(AUTHOR, [7, 8, 9])], [Span(VENUE, [5])]], torch.device("cpu"))
    assert inputs.types.tolist() == [0, 0, 1, 1, 1, 2]
    assert inputs.entity_positions.tolist() == [0, 0, 1, 1, 1, 0]
    assert inputs.token_positions.tolist() == [0, 1, 0, 1, 2, 0]


def test_short_entities_are_masked_whole_and_long_ones_by_a_span():
    spans, random, totals = [Span(TEXT, [1] * 40), Span(AUTHOR, [1] * 3), Span(VENUE, [1] * 20)], Random(0), np.zeros(2)
    for _ in range(5_000):
        text, entities = choose(spans, random)
        short, long = ([at for at in entities if (at < 43) == is_short] for is_short in (True, False))
        assert short in ([], [40, 41, 42])
        assert not long or (4 <= len(long) <= 10 and long == list(range(long[0], long[-1] + 1)))
        totals += len(text) / 40, len(entities) / 23
    assert totals / 5_000 == pytest.approx([0.15, 0.15], abs=0.01)


def test_entities_are_shuffled_behind_the_text():
    spans = [Span(TEXT, [0]), *(Span(AUTHOR, [n]) for n in (1, 2, 3))]
    orders = {tuple(span.tokens[0] for span in shuffled(spans, Random(seed))) for seed in range(100)}
    assert (len(orders), {order[0] for order in orders}) == (6, {0})


def test_neither_abstract_nor_byline_evicts_the_other():
    paper = Paper.of({"title": "word " * 999, "authors": ["Ada Tamm"] * 3_000, "venue": "Graphs"})
    spans = Speller(train_tokenizer([paper], 300), 64).spans(paper)
    assert sum(len(span.tokens) for span in spans) <= 64
    assert (len(spans[0].tokens) >= 32, {span.type for span in spans}) == (True, {TEXT, AUTHOR, VENUE})


def test_papers_in_a_batch_do_not_see_each_other():
    torch.manual_seed(0)
    model, device = OagBert(ModelConfig(20, 16, 2, 2, 32, 8)), torch.device("cpu")
    one, other = [Span(TEXT, [5, 6, 7])], [Span(TEXT, [8, 9])]
    assert torch.allclose(model.encode(pack([one, other], device))[:3], model.encode(pack([one], device)), atol=1e-5)
    qkv = torch.randn(9, 3, 2, 4)
    assert torch.allclose(attend_each(qkv, [2, 7]), attend_padded(qkv, [2, 7]), atol=1e-5)


def test_each_epoch_holds_every_paper_and_can_be_read_from_anywhere(scheduled):
    shards = next(scheduled.lake.glob("shards/*"))
    size = PaperStream(shards, "train", 0).size
    texts = [paper.text for paper in PaperStream(shards, "train", 0).read(range(2 * size))]
    assert texts[:size] != texts[size:]
    assert sorted(texts[:size]) == sorted(texts[size:])
    assert [paper.text for paper in PaperStream(shards, "train", 0).read(range(size - 5, size + 5))] == texts[
        size - 5 : size + 5
    ]


def test_the_trained_model_beats_a_unigram(scheduled):
    manifest = json.loads(next(scheduled.lake.glob("models/*/manifest.json")).read_text())
    assert manifest["validation_loss"] < manifest["typed_unigram_loss"] < manifest["unigram_loss"]
    assert set(manifest["by_type"]) == {kind.name.lower() for kind in EntityType}


def test_the_model_embeds_from_a_lake_or_a_folder(scheduled):
    papers = [{"title": "Query caching"}, {"title": "Laser cavity", "authors": ["Wei Wang"], "venue": None}]
    vectors = oag.load_model(scheduled.lake).embed(papers)
    assert vectors.shape == (2, 128)
    assert not np.allclose(vectors[0], vectors[1])
    folder = next(scheduled.lake.glob("models/*/model.safetensors")).parent
    assert np.allclose(oag.load_model(folder).embed(papers[1:]), vectors[1:], atol=1e-5)
    with pytest.raises(InputError, match="did you mean 'authors'"):
        oag.load_model(folder).embed([{"title": "T", "author": ["A"]}])


def test_transformers_reads_the_tokenizer_and_a_later_format_is_refused(scheduled, tmp_path):
    from transformers import PreTrainedTokenizerFast

    folder = shutil.copytree(next(scheduled.lake.glob("models/*/config.json")).parent, tmp_path / "model")
    assert PreTrainedTokenizerFast.from_pretrained(folder).tokenize("Query [MASK]") == ["query", "[MASK]"]
    (folder / "config.json").write_text((folder / "config.json").read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="upgrade oag"):
        oag.load_model(folder)
