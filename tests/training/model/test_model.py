import json
import shutil

import numpy as np
import pytest
import torch
from tensorboardX.proto.event_pb2 import Event
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import oag
from oag.errors import InputError
from oag.training.data.batches import pack
from oag.training.data.shards import paper_stream
from oag.training.data.spans import Span
from oag.training.model.layers import attend, attend_by_length, attend_padded
from oag.training.model.papers import EntityType
from oag.training.pretrain.meter import count_flops
from oag.training.pretrain.objectives import MaskedObjective
from tests.training.corpus import random_model

TEXT, AUTHOR, VENUE = EntityType.TEXT, EntityType.AUTHOR, EntityType.VENUE


def test_positions_index_the_span_and_the_token():
    inputs = pack([[Span(TEXT, [5, 6]), Span(AUTHOR, [7, 8, 9])], [Span(VENUE, [5])]])
    assert inputs.types.tolist() == [0, 0, 1, 1, 1, 2]
    assert inputs.entity_positions.tolist() == [0, 0, 1, 1, 1, 0]
    assert inputs.token_positions.tolist() == [0, 1, 0, 1, 2, 0]


def test_packing_does_not_change_the_losses(shards, paper_tokenizer):
    papers = MaskedObjective(paper_stream(shards, "train", 0), paper_tokenizer, 0)
    model = random_model(paper_tokenizer.vocab_size)
    packed = papers.batch(range(24))
    assert 1 < len(set(packed.inputs.lengths)) < 24
    alone = torch.cat([papers.batch(range(i, i + 1)).losses(model) for i in range(24)])
    assert torch.allclose(packed.losses(model).sort().values, alone.sort().values, atol=1e-4)


def test_the_kinds_of_attention_agree():
    inputs, qkv = pack([[Span(TEXT, [1] * length)] for length in (2, 7, 7, 3)]), torch.randn(19, 3, 2, 8)
    assert torch.allclose(attend_by_length(qkv, inputs), attend_padded(qkv, inputs), atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_gpu_attends_as_the_cpu_does():
    inputs, device = pack([[Span(TEXT, [1] * length)] for length in (2, 7, 7, 3)]), torch.device("cuda")
    qkv = torch.randn(19, 3, 2, 8, requires_grad=True)
    both = attend(qkv, inputs), attend(qkv.to(device, torch.bfloat16), inputs.to(device)).float().cpu()
    assert torch.allclose(*both, atol=0.05)
    assert torch.allclose(*(torch.autograd.grad(output.square().sum(), qkv)[0] for output in both), atol=0.3)


def test_the_flop_count_matches_torch(shards, paper_tokenizer):
    batch = MaskedObjective(paper_stream(shards, "train", 0), paper_tokenizer, 0).batch(range(8))
    model = random_model(paper_tokenizer.vocab_size)
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        batch.losses(model).sum().backward()
    assert count_flops(batch, model.config) == counter.get_total_flops()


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


def test_a_later_format_is_refused(scheduled, tmp_path):
    folder = shutil.copytree(next(scheduled.lake.glob("models/*/config.json")).parent, tmp_path / "model")
    (folder / "config.json").write_text((folder / "config.json").read_text().replace('"format": 3', '"format": 4'))
    with pytest.raises(InputError, match="upgrade oag"):
        oag.load_model(folder)


def test_tensorboard_gets_the_losses_by_type_and_the_speed(scheduled):
    content, points = next(scheduled.lake.glob("models/*/tensorboard/events.out.tfevents.*")).read_bytes(), {}
    while content:  # A record is its length, a checksum, the event, and another checksum.
        end = 12 + int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12:end]), content[end + 4 :]
        points |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    assert {f"loss/{kind.name.lower()}" for kind in EntityType} < {tag for tag, _ in points}
    assert ("loss/author", 1) not in points
    assert points["loss/text", 100] < points["loss/text", 1]
    assert points["speed/tokens_per_second", 50] > 0 < points["speed/utilisation", 50]
