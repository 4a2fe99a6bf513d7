"""Whole pre-training runs. `tests/acceptance/test_training.py` covers the other ZeRO stages, and more ways to stop."""

import pytest

from tests.lakes import cli
from tests.training.runs import arguments, await_step, distance, saved_step, start_oag, trained


@pytest.mark.slow
def test_a_run_stopped_on_one_rank_and_resumed_on_two_equals_an_unbroken_one(shards, tmp_path):
    unbroken, out = trained(shards, tmp_path / "unbroken"), tmp_path / "out"
    with start_oag(*arguments(shards, out, checkpoint_minutes=0)) as process:
        await_step(process, out, 2)
        process.terminate()
        assert (process.wait(), "saved a checkpoint at step" in process.stderr.read()) == (130, True)
    assert 2 <= saved_step(out) < 28
    refused = cli(*arguments(shards, out, seed=1))
    assert (refused.status, "contains a run with seed=0, not 1" in refused.err) == (2, True)
    assert distance(trained(shards, out, ranks=2, micro_batch_size=4), unbroken) < 1e-4
    assert not (out / "_unfinished").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--shards={shards}", "needs --out"),
        ("--shards={shards}/split=train --out={out}", "has no folder split=train"),
        ("--shards={shards} --out={shards}", "already contains"),
        ("--shards={shards} --out={out} --set=pretrain.zero_stage=4", "at most 3"),
        ("--shards={shards} --out={out} --set=pretrain.nodes=2", "address=HOST:PORT"),
        ("--shards={shards} --out={out} --set=pretrain.start={out}/gone", "no such folder"),
        ("--join=node1", "HOST:PORT"),
        ("--join=localhost:1 --set=pretrain.steps=1", "takes no other flag"),
    ],
)
def test_a_mistake_gets_one_line(shards, tmp_path, flags, cause):
    outcome = cli("pretrain", *(flag.format(shards=shards, out=tmp_path) for flag in flags.split()))
    assert (outcome.status, cause in outcome.err.splitlines()[-1], list(tmp_path.iterdir())) == (2, True, [])


def test_a_run_that_asks_for_a_gpu_does_not_train_on_the_cpu(shards, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with start_oag(*arguments(shards, tmp_path, device="gpu", similarity_steps=0)) as process:
        assert (process.wait(), "pretrain.device is gpu" in process.stderr.read()) == (2, True)
