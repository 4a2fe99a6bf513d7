"""The default recipe. A small local BERT stands in for the pretrained encoder."""

import pytest
import torch
from safetensors.torch import load_file
from transformers import BertModel

import oag
from oag.graph.shards.pairs import write_pairs
from oag.training.data.shards import RowStream, paper_stream
from oag.training.data.text_vectors import TextVectors
from oag.training.model.layers import ModelConfig
from oag.training.model.papers import EntityType
from oag.training.model.pretrained import load_pretrained
from oag.training.model.storage import save
from oag.training.pretrain import auto
from oag.training.pretrain.adapter_objective import COLUMNS, AdapterObjective
from oag.training.pretrain.adapter_start import first_adapter_checkpoint
from oag.training.pretrain.cluster import Placement, find_placement
from oag.training.pretrain.hardware import Hardware
from oag.training.pretrain.settings import PretrainSettings
from tests.lakes import cli
from tests.training.corpus import TOPICS, random_adapter_model, stock_bert
from tests.training.runs import manifest, trained

MINI_LM = ModelConfig(30_522, 384, 6, 12, 1536, 512)
LAPTOP, GPUS = Hardware(1, 1, False, 2), Hardware(2, 8, True, 64)


@pytest.fixture(scope="module")
def encoder(tokenizer, tmp_path_factory):
    stock_bert(BertModel, tokenizer, folder := tmp_path_factory.mktemp("encoder"))
    return folder


@pytest.fixture(scope="module")
def pairs(shards, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    write_pairs(shards, "train", folder / "train", 500, 0, folder / "scratch")
    return folder / "train"


def plan(shards, paper_tokenizer, hardware, papers, **settings):
    """Return the budget and the schedule for a corpus of this many papers like those of the shards."""
    stream = paper_stream(shards, "train", 0)
    sample = list(stream.sample(100))
    stream.size, stream.sample = papers, lambda count: sample
    settings = PretrainSettings(**settings)
    budget = auto.plan_budget(settings, hardware, MINI_LM, stream, paper_tokenizer)
    return budget, auto.plan_adapter_schedule(
        settings, hardware, MINI_LM, budget, min(budget.distinct_pairs, 3 * papers), False
    )


def test_a_cpu_reads_what_fits_its_time_and_gpus_read_everything(shards, paper_tokenizer):
    (short, _), (long, _) = (plan(shards, paper_tokenizer, LAPTOP, 200_000_000, minutes=time) for time in (30, 90))
    assert short.distinct_pairs < 250_000
    assert long.distinct_pairs == auto.MAX_CACHED_TEXTS // 4
    assert 0 < short.abstract_share < 0.1
    budget, schedule = plan(shards, paper_tokenizer, GPUS, 200_000_000)
    assert (budget.distinct_pairs, budget.abstract_share, schedule.batch_size) == (200_000_000, 1, 16 * 4096)


@pytest.mark.parametrize("hardware", [LAPTOP, GPUS])
@pytest.mark.parametrize("papers", [2_000, 20_000, 100_000])
def test_a_small_corpus_shrinks_the_batch_and_not_the_steps(shards, paper_tokenizer, hardware, papers):
    assert plan(shards, paper_tokenizer, hardware, papers)[1].total >= auto.MIN_STEPS


def test_no_paper_shows_the_name_that_it_has_to_find(pairs, paper_tokenizer):
    batch = AdapterObjective(RowStream(pairs, COLUMNS, 0), paper_tokenizer, 0, 0.5).batch(range(200))

    def names(paper, kind):
        inputs = batch.inputs
        own = (inputs.papers == paper) & (inputs.types == kind)
        return [
            inputs.tokens[own & (inputs.entity_positions == at)].tolist()
            for at in inputs.entity_positions[own].unique()
        ]

    assert len(batch.targets) == 4
    for kind, target in batch.targets.items():
        for paper, answer, length in zip(*target[:3], strict=True):
            (name,) = names(target.names[answer], kind)
            assert (name in names(paper, kind), len(name)) == (False, length)
    assert any(names(paper, EntityType.AUTHOR) for paper in batch.targets[EntityType.AUTHOR].papers)
    assert set(batch.masked.inputs.tokens[batch.masked.masked].tolist()) == {paper_tokenizer.mask}


def test_papers_without_entities_can_be_trained_on(paper_tokenizer, pairs):
    stream, model = RowStream(pairs, COLUMNS, 0), random_adapter_model(paper_tokenizer)
    stream.read = lambda positions: [{"paper": {"title": "a"}, "partner": {"title": None}, "shared_author": None}] * 2
    batch = AdapterObjective(stream, paper_tokenizer, 0, 1).batch(range(2))
    batch.total(losses := batch.losses(model, TextVectors(model, 9)(batch.texts))).backward()
    assert (len(losses), len(batch.kinds), bool(losses.isfinite().all())) == (2, 2, True)


def test_a_later_month_keeps_each_names_embedding(shards, pairs, encoder, tmp_path):
    def start(rows, earlier):
        settings, papers = PretrainSettings(start=str(encoder)), paper_stream(shards, "train", 0)
        return first_adapter_checkpoint(papers, settings, LAPTOP, {}, lambda _: rows, earlier)

    write_pairs(shards, "train", tmp_path / "few", 4, 0, tmp_path / "scratch")
    first = start(tmp_path / "few", None)
    (old := first.model()).adapter.names.weight.data.normal_()
    save(old, first.tokenizer, tmp_path / "model")
    new = start(pairs, tmp_path / "model").model().adapter
    is_kept = torch.isin(new.name_keys, old.adapter.name_keys)
    assert torch.equal(new.names.weight[is_kept], old.adapter.names.weight)
    assert (bool(is_kept.all()), bool(new.names.weight[~is_kept].any())) == (False, False)


@pytest.mark.slow
def test_it_learns_the_graph_and_leaves_the_encoder_unchanged(shards, encoder, tmp_path):
    folder = trained(shards, tmp_path, preset="auto", start=encoder, steps=80, learning_rate=3e-3)
    weights, result = load_file(folder / "model.safetensors"), manifest(folder)
    for name, original in load_pretrained(str(encoder), 0)[0].state_dict().items():
        assert name.startswith("head.") or torch.equal(weights[name], original)
    ranked = oag.load_model(folder).rank([{"title": words} for words in TOPICS.values()], TOPICS, "venue")
    assert [row[0].name for row in ranked] == list(TOPICS)
    related, *_ = result["comparison"]
    assert related["mrr"]["the new model"] > related["mrr"]["the starting encoder"]


def test_without_a_network_it_says_how_to_supply_the_encoder(shards, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(auto, "CPU_ENCODER", "example/not-in-the-cache")
    outcome = cli("pretrain", f"--shards={shards}", f"--out={tmp_path}", "--set=pretrain.device=cpu")
    assert (outcome.status, "set pretrain.start=DIR" in outcome.err.splitlines()[-1]) == (2, True)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("SLURM_JOB_ID=7 SLURM_NODEID=0", None),
        (
            "SLURM_JOB_ID=10007 SLURM_STEP_NODELIST=gpu[03-06,09]-ib,big1 SLURM_STEP_NUM_NODES=6 SLURM_NODEID=2 "
            "SLURM_LOCALID=1",
            Placement(2, 6, 1, "gpu03-ib:20007"),
        ),
        (
            "TORCHELASTIC_RUN_ID=none GROUP_WORLD_SIZE=2 GROUP_RANK=1 LOCAL_RANK=0 MASTER_ADDR=node1 MASTER_PORT=29500",
            Placement(1, 2, 0, "node1:29501"),
        ),
    ],
)
def test_a_node_finds_its_place_from_its_launcher(monkeypatch, variables, expected):
    monkeypatch.setattr("os.environ", dict(pair.split("=") for pair in variables.split()))
    assert find_placement() == expected
