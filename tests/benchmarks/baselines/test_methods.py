"""Every method finds what is planted in the made-up files, and its submission scores the same."""

import pytest

from oag.benchmarks.baselines.catalogue import METHODS
from oag.metrics import LOWER_IS_BETTER
from tests.benchmarks.sets import metrics
from tests.lakes import cli

WITH_ENCODER = (
    "encoder ditto ensemble hybrid late-interaction context bilinear taxoexpan global-pointer cnn-biaffine".split()
)
OPTIONS = {
    "ditto": ["rate=3e-3", "epochs=8"],
    "ensemble": ["rate=3e-3", "epochs=1"],
    "context": ["rate=3e-3", "epochs=8"],
    "lightgcn": ["epochs=20"],
    "ngcf": ["epochs=20"],
    "mult-vae": ["epochs=20", "rate=0.02"],
    "gf-cf": ["rank=6"],
    "global-pointer": ["epochs=4", "longest=4"],
    "cnn-biaffine": ["epochs=4", "longest=4"],
    "gcn": ["epochs=5"],
    **{name: ["epochs=30"] for name in ("sgc", "sign", "graphsage")},
}
METHODS_TO_TEST = {"affiliation-alignment": ["linker"], "paper-alignment": ["svm"], "aqa": ["bm25"]}
METHODS_TO_TEST |= {"author-alignment": ["svm", "linker", "lstm"], "reviewer-rec": ["gf-cf", "tpms", "encoder"]}
"""For a task that shares its methods with another task, the methods that behave differently in it."""
CASES = [(task, method) for task in METHODS for method in METHODS_TO_TEST.get(task, METHODS[task]) if method != "floor"]


def run(bench_set, method, *flags):
    """Run a method, and return the name and the value of the main metric."""
    return next(iter(metrics(cli("bench", "run", bench_set.folder, method, "--format=json", *flags)).items()))


@pytest.mark.slow
@pytest.mark.parametrize(("task", "method"), CASES)
def test_it_learns_a_planted_signal(made_set, small_model, tmp_path, task, method):
    bench_set, flags = made_set(task), [f"--set={option}" for option in OPTIONS.get(method, ())]
    if method in WITH_ENCODER:
        flags.append(f"--encoder={small_model}")
    if (task, method) == ("qa", "hybrid"):
        flags.append("--set=reranker=")
    name, baseline = run(bench_set, "floor")
    _, score = run(bench_set, method, *flags, "--submission", tmp_path / "out")
    if name in LOWER_IS_BETTER:
        assert score < baseline / 2
    else:
        assert score > baseline + (1 - baseline) / 3
    assert metrics(cli("bench", "score", bench_set.folder, tmp_path / "out", "--format=json"))[name] == score


@pytest.fixture(scope="module")
def plain_bert(small_model, tmp_path_factory):
    """Return the folder of a tiny transformers BERT with a ranking head."""
    import transformers

    folder = tmp_path_factory.mktemp("bert")
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(small_model)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=len(tokenizer), num_labels=1, **sizes)
    transformers.set_seed(0)
    model = transformers.BertForSequenceClassification(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_a_model_of_transformers_encodes_and_reranks(made_set, plain_bert):
    flags = f"--encoder={plain_bert}", f"--set=reranker={plain_bert}", "--set=epochs=1"
    assert run(made_set("qa"), "hybrid", *flags) == ("hit@20", 1)


def test_weights_in_a_pickle_are_refused(made_set, plain_bert, tmp_path):
    (tmp_path / "config.json").write_text((plain_bert / "config.json").read_text())
    (tmp_path / "pytorch_model.bin").write_bytes(b"never read")
    outcome = cli("bench", "run", made_set("qa").folder, "encoder", f"--encoder={tmp_path}")
    assert (outcome.status, "safetensors" in outcome.err) == (2, True)


def test_the_same_seed_gives_the_same_predictions(made_set, tmp_path):
    for number, seed in enumerate((1, 1, 2)):
        flags = "--set=epochs=1", f"--seed={seed}", "--submission", tmp_path / str(number)
        run(made_set("venue-alignment"), "lstm", *flags)
    assert (tmp_path / "0").read_text() == (tmp_path / "1").read_text() != (tmp_path / "2").read_text()
