"""A run gives the same model however DeepSpeed distributes it, and however often it is stopped."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from transformers import BertModel, MPNetConfig, MPNetModel

import oag
from oag.errors import OagError
from oag.training.data.shards import paper_stream, passage_stream
from oag.training.model.papers import Paper
from oag.training.model.vocabulary import train_tokenizer
from oag.training.pretrain import auto
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.hardware import plan_job
from oag.training.pretrain.launcher import run_first_node
from oag.training.pretrain.preset_start import first_checkpoint
from oag.training.pretrain.settings import PretrainSettings
from tests.lakes import cli
from tests.training.corpus import stock_bert, write_shards
from tests.training.runs import arguments, await_step, distance, manifest, saved_step, start_oag, trained

pytestmark = pytest.mark.acceptance
ROUNDING = 1e-4
"""The tolerance for summing in another order. One step moves a parameter by ten times this."""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("shards"))


@pytest.fixture(scope="module")
def single_rank(shards, tmp_path_factory):
    return trained(shards, tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="module")
def adapter(shards, tmp_path_factory):
    """The settings of the default recipe, with a small local encoder."""
    tokenizer = train_tokenizer(map(Paper.from_row, paper_stream(shards, "train", 0).sample(999)), 400)
    stock_bert(BertModel, tokenizer, folder := tmp_path_factory.mktemp("encoder"))
    return {"preset": "auto", "start": folder}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def stop_after(step, shards, out, **settings):
    """Start a run and stop it after `step`, as a scheduler does: with SIGTERM to every process."""
    with start_oag(*arguments(shards, out, checkpoint_minutes=0, **settings)) as process:
        await_step(process, out, step)
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait() == 130, process.stderr.read()
    assert step <= saved_step(out) < 28


def weights_after(shards, work, ranks=1, **changes):
    """Return the weights of a short run on the CPU. `changes` sets job fields that the settings set only on a GPU."""
    settings = PretrainSettings(
        "tiny", steps=8, batch_size=15, learning_rate=1e-3, text_share=0.5, device="cpu", ranks=ranks
    )
    papers, passages = paper_stream(shards, "train", 0), passage_stream(shards, 0)
    (state := first_checkpoint(papers, passages, settings, {}, None)).write(work)
    run_first_node(replace(plan_job(settings, state, shards, work, work / "events"), **changes), "", work / "log")
    return torch.cat([tensor.flatten() for _, tensor in sorted(Checkpoint.read(work).tensors["weights"].items())])


@pytest.mark.parametrize("stage", range(4))
def test_two_ranks_give_the_parameters_of_one(shards, single_rank, tmp_path, stage):
    print(difference := distance(trained(shards, tmp_path, ranks=2, zero_stage=stage, micro_batch_size=4), single_rank))
    assert difference < ROUNDING


@pytest.mark.parametrize("stage", range(4))
def test_phases_may_have_different_numbers_of_micro_batches(shards, tmp_path, stage):
    counts = {"short text": 2, "entities": 3}
    split = weights_after(shards, tmp_path / "cut", 2, zero_stage=stage, micro_batches=counts)
    assert (split - weights_after(shards, tmp_path / "whole")).abs().max() < ROUNDING


def test_a_failure_to_compile_ends_the_run_only_if_compiling_was_demanded(shards, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "compiled"))
    monkeypatch.setenv("CXX", str(tmp_path / "no-compiler"))
    assert torch.equal(
        weights_after(shards, tmp_path / "auto", compiles=True), weights_after(shards, tmp_path / "never")
    )
    assert capfd.readouterr().err.count("training in eager mode") == 1
    with pytest.raises(OagError, match="could not be compiled"):
        weights_after(shards, tmp_path / "always", compiles=True, must_compile=True)


def test_a_resumed_run_is_the_unbroken_one_to_the_bit_with_dropout_too(shards, single_rank, tmp_path):
    config = json.loads((single_rank / "config.json").read_text())
    start = tmp_path / "start"
    start.mkdir()
    for name in ("model.safetensors", "tokenizer.json"):
        (start / name).symlink_to(single_rank / name)
    (start / "config.json").write_text(json.dumps(config | {"hidden_dropout_prob": 0.1}))
    stop_after(9, shards, tmp_path / "out", start=start, loaders=1)
    assert (
        distance(trained(shards, tmp_path / "out", start=start), trained(shards, tmp_path / "whole", start=start)) == 0
    )


def test_a_checkpoint_moves_between_ranks_and_stages(shards, single_rank, tmp_path):
    stop_after(3, shards, tmp_path, ranks=2, zero_stage=3)
    stop_after(10, shards, tmp_path, ranks=3, zero_stage=2)
    stop_after(16, shards, tmp_path, ranks=1, zero_stage=0)
    print(difference := distance(trained(shards, tmp_path, ranks=2, zero_stage=3), single_rank))
    assert difference < ROUNDING


def test_sigterm_alone_makes_the_checkpoint(shards, tmp_path):
    with start_oag(*arguments(shards, tmp_path, steps=100_000)) as process:
        assert any("tokens/s" in line for line in process.stderr)
        assert saved_step(tmp_path) == 0
        process.terminate()
        assert process.wait() == 130
        assert f"saved a checkpoint at step {saved_step(tmp_path):,}\n" in process.stderr.read()
    assert saved_step(tmp_path) > 0


def test_two_nodes_give_the_parameters_of_one(shards, single_rank, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with start_oag("pretrain", "--join", address) as second:
        try:
            trained(shards, tmp_path, nodes=2, address=address)
            assert second.wait(30) == 0, second.stderr.read()
        finally:
            second.kill()
    assert (manifest(tmp_path)["ranks"], distance(tmp_path, single_rank) < ROUNDING) == (2, True)


def test_torchrun_starts_two_nodes(shards, single_rank, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    command = [f"--master-port={free_port()}", "-m", "oag", *arguments(shards, tmp_path)]
    with subprocess.Popen([*launcher, "--node-rank=1", *command]) as second:
        try:
            subprocess.run([*launcher, "--node-rank=0", *command], check=True, timeout=300)
            assert second.wait(30) == 0
        finally:
            second.terminate()
    assert (manifest(tmp_path)["ranks"], distance(tmp_path, single_rank) < ROUNDING) == (2, True)


@pytest.fixture(scope="module")
def single_rank_adapter(shards, adapter, tmp_path_factory):
    """Its two micro-batches have the same negatives as two ranks would."""
    return trained(shards, tmp_path_factory.mktemp("adapter"), micro_batch_size=24, **adapter)


@pytest.mark.parametrize("stage", range(4))
def test_an_adapter_on_two_ranks_has_the_parameters_of_one(shards, adapter, single_rank_adapter, tmp_path, stage):
    print(difference := distance(trained(shards, tmp_path, ranks=2, zero_stage=stage, **adapter), single_rank_adapter))
    assert difference < ROUNDING


def test_a_resumed_adapter_is_the_unbroken_one_to_the_bit(shards, adapter, single_rank_adapter, tmp_path):
    stop_after(5, shards, tmp_path, micro_batch_size=24, **adapter)
    assert distance(trained(shards, tmp_path, micro_batch_size=24, **adapter), single_rank_adapter) == 0


def test_an_adapter_on_an_mpnet_learns_in_bf16_as_in_fp32(shards, adapter, tmp_path):
    start = shutil.copytree(adapter["start"], tmp_path / "mpnet")  # This supplies the tokenizer.
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    MPNetModel(MPNetConfig(vocab_size=400, **sizes)).save_pretrained(start)
    bf16, fp32 = (
        manifest(trained(shards, tmp_path / precision, preset="auto", start=start, precision=precision, loaders=1))
        for precision in ("bf16", "fp32")
    )
    assert bf16["validation_loss"] == pytest.approx(fp32["validation_loss"], abs=0.05)


def test_the_encoder_for_gpus_keeps_what_it_knows(shards, tmp_path):
    trained(shards, tmp_path, preset="auto", start=auto.GPU_ENCODER, steps=2, batch_size=4)
    car, automobile, protein = oag.load_model(tmp_path).embed([{"title": w} for w in ("car", "automobile", "protein")])
    assert (len(car), car @ automobile > car @ protein + 0.1) == (896, True)


@pytest.mark.parametrize(
    "settings", [{"ranks": 1}, {"ranks": 2, "zero_stage": 2}, {"ranks": 2, "zero_stage": 3}], ids=str
)
def test_bf16_learns_as_fp32_does(shards, single_rank, tmp_path, settings):
    assert distance(trained(shards, tmp_path, precision="bf16", **settings), single_rank) > ROUNDING
    assert manifest(tmp_path)["validation_loss"] == pytest.approx(manifest(single_rank)["validation_loss"], abs=0.02)


def test_the_gpus_defaults_learn_the_same_on_the_cpu(shards, single_rank, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "compiled"))
    out = trained(shards, tmp_path / "out", compile="always", precision="bf16", zero_stage=1, loaders=1)
    assert list((tmp_path / "compiled").rglob("*.so"))
    assert manifest(out)["validation_loss"] == pytest.approx(manifest(single_rank)["validation_loss"], abs=0.02)


def test_validation_curves_under_zero_3_show_each_phase_at_work(shards, tmp_path):
    trained(shards, tmp_path, steps=360, similarity_steps=40, batch_size=8, zero_stage=3, learning_rate=3e-3)
    points = json.loads((tmp_path / "curves.json").read_text())
    ends = {point["phase"]: point["figures"] for point in points if "validation/all" in point["figures"]}
    print(ends)
    assert list(ends) == ["short text", "long text", "entities", "similarity"]
    assert ends["entities"]["validation/venue"] < ends["long text"]["validation/venue"] / 2
    assert ends["similarity"]["validation/all"] == pytest.approx(manifest(tmp_path)["validation_loss"], abs=1e-3)
    tuning = [point["figures"]["loss/similarity"] for point in points if "loss/similarity" in point["figures"]]
    assert sum(tuning[-5:]) < sum(tuning[:5])


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_checkpoint(shards, tmp_path):
    outcome = cli(*arguments(shards, tmp_path, learning_rate=1e6, checkpoint_minutes=0, ranks=2))
    kept = Checkpoint.read(tmp_path / "_unfinished")
    assert (outcome.status, f"The checkpoint of step {kept.progress.step} is kept" in outcome.err) == (1, True), (
        outcome.err
    )
    assert kept.progress.step > 0
    assert all(torch.isfinite(tensor).all() for part in kept.tensors.values() for tensor in part.values())
    assert not (tmp_path / "model.safetensors").exists()


def test_a_run_resumes_at_a_lower_rate(shards, tmp_path):
    stop_after(2, shards, tmp_path)
    curves = json.loads((trained(shards, tmp_path, learning_rate=1e-5) / "curves.json").read_text())
    assert curves[1]["figures"]["learning_rate"] == 1e-3
    assert curves[-5]["figures"]["learning_rate"] < 1e-5


def test_a_hugging_face_bert_is_trained_on_by_name(shards, tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    trained(shards, tmp_path, start=name, steps=6, similarity_steps=0, batch_size=4, learning_rate=0)
    curves = json.loads((tmp_path / "curves.json").read_text())
    assert curves[-1]["figures"]["loss/all"] < curves[0]["figures"]["loss/all"]
    assert json.loads((tmp_path / "config.json").read_text())["pre_norm"] is False
    vectors = oag.load_model(tmp_path).embed([{"title": word} for word in ("car", "automobile", "protein")])
    car, automobile, protein = torch.nn.functional.normalize(torch.from_numpy(vectors))
    assert car @ automobile > car @ protein + 0.1


@needs_gpu
@pytest.mark.parametrize("stage", range(4))
def test_a_gpu_in_fp32_gives_the_parameters_of_the_cpu(shards, single_rank, tmp_path, stage):
    settings = {"device": "gpu", "ranks": 1, "precision": "fp32", "compile": "never", "micro_batch_size": 8}
    print(difference := distance(trained(shards, tmp_path, zero_stage=stage, loaders=0, **settings), single_rank))
    assert (manifest(tmp_path)["device"], difference < ROUNDING) == ("GPU", True)


@needs_gpu
@pytest.mark.parametrize("stage", range(4))
def test_a_gpu_with_its_defaults_learns_as_the_cpu_does(shards, single_rank, tmp_path, stage, capfd):
    result = manifest(trained(shards, tmp_path, device="gpu", ranks=1, zero_stage=stage))
    assert "eager mode" not in capfd.readouterr().err
    print(result["validation_loss"], manifest(single_rank)["validation_loss"])
    assert result["validation_loss"] == pytest.approx(manifest(single_rank)["validation_loss"], abs=0.02)


@needs_gpu
def test_an_adapter_on_a_gpu_learns_as_on_the_cpu(shards, adapter, single_rank_adapter, tmp_path):
    result = manifest(trained(shards, tmp_path, device="gpu", ranks=1, micro_batch_size=24, **adapter))
    assert result["validation_loss"] == pytest.approx(manifest(single_rank_adapter)["validation_loss"], abs=0.05)


@needs_gpu
def test_a_checkpoint_moves_between_a_gpu_and_the_cpu(shards, single_rank, tmp_path):
    on_gpu = {"device": "gpu", "ranks": 1, "precision": "fp32"}
    stop_after(3, shards, tmp_path, zero_stage=1, **on_gpu)
    stop_after(saved_step(tmp_path) + 1, shards, tmp_path, ranks=2)
    print(difference := distance(trained(shards, tmp_path, zero_stage=3, **on_gpu), single_rank))
    assert difference < ROUNDING


@needs_gpu
def test_a_gpu_trains_without_a_compiler(shards, single_rank, tmp_path, monkeypatch, capfd):
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CC"):
        monkeypatch.setenv(name, str(tmp_path / name))
    result = manifest(trained(shards, tmp_path / "out", device="gpu", ranks=1))
    assert capfd.readouterr().err.count("training in eager mode") == 1
    assert result["validation_loss"] == pytest.approx(manifest(single_rank)["validation_loss"], abs=0.02)


@needs_gpu
def test_a_gpu_with_its_defaults_resumes_and_validates(shards, tmp_path):
    settings = {"device": "gpu", "ranks": 1, "steps": 400, "similarity_steps": 20, "batch_size": 8}
    with start_oag(*arguments(shards, tmp_path, checkpoint_minutes=0, **settings)) as process:
        await_step(process, tmp_path, 3)
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait() == 130, process.stderr.read()
    assert 3 <= saved_step(tmp_path) < 420
    result = manifest(trained(shards, tmp_path, **settings))
    last = json.loads((tmp_path / "curves.json").read_text())[-1]["figures"]
    assert last["validation/all"] == pytest.approx(result["validation_loss"], abs=0.02)
    assert result["validation_loss"] < result["unigram_loss"]
