"""Compare an imported random checkpoint in CogDL's layout with a plain NumPy forward pass."""

import io
import json
import math
import shutil
from fractions import Fraction
from random import Random

import numpy as np
import pytest
import sentencepiece
import torch

import oag
from oag.training.data.batches import pack
from oag.training.data.spans import PaperTokenizer, Span
from oag.training.inference.titles import TitleSearch, generate_titles
from oag.training.model.papers import EntityType
from oag.training.model.storage import load
from tests.lakes import cli

WORDS = ["[PAD]", "[EOS]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "graph", "##s", "wei", "wang", "letters"]
WIDTH, INNER, HEADS, LAYERS, POSITIONS = 24, 40, 3, 2, 16


def write_checkpoint(folder, version=2, words=None):
    """Write a checkpoint with random weights in CogDL's layout, and return the weights as NumPy arrays."""
    torch.manual_seed(version)
    tables = {"word": words or len(WORDS) + 1, "position": POSITIONS, "token_type": 8 if version == 2 else 2}
    shapes = {f"bert.embeddings.{name}_embeddings.weight": (rows, WIDTH) for name, rows in tables.items()}
    if version == 2:
        shapes["bert.embeddings.position_embeddings_second.weight"] = (POSITIONS, WIDTH)
    square, norm = (WIDTH, WIDTH), (WIDTH,)
    modules = {
        "bert.embeddings.LayerNorm": norm,
        "bert.encoder.FinalLayerNorm": norm,
        "bert.pooler.dense_act": square,
        "cls.predictions.transform.dense_act": square,
        "cls.predictions.transform.LayerNorm": norm,
        "cls.seq_relationship": (2, WIDTH),
    }
    in_layer = {f"attention.{name}": square for name in ("self.query", "self.key", "self.value", "output.dense")}
    in_layer |= {"PreAttentionLayerNorm": norm, "PostAttentionLayerNorm": norm}
    in_layer |= {"intermediate.dense_act": (INNER, WIDTH), "output.dense": (WIDTH, INNER)}
    modules |= {f"bert.encoder.layer.{n}.{name}": shape for n in range(LAYERS) for name, shape in in_layer.items()}
    for name, shape in modules.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    state = {name: 0.4 * torch.randn(shape) for name, shape in shapes.items()}
    state["cls.predictions.bias"] = torch.randn(tables["word"])
    state["cls.predictions.decoder.weight"] = state["bert.embeddings.word_embeddings.weight"]
    folder.mkdir()
    torch.save(state, folder / "pytorch_model.bin")
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "vocab_size": len(WORDS)}
    config = sizes | {"intermediate_size": INNER, "hidden_act": "gelu", "hidden_dropout_prob": 0.1}
    (folder / "bert_config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    if version == 2:
        (folder / "version").write_text("2\n")
    return {name: tensor.double().numpy() for name, tensor in state.items()}


def reference(state, tokens, types, *positions, allowed=1):
    """Return the tokens' vectors, the pooler's output and the logits."""

    def linear(name, x):
        return x @ state[f"{name}.weight"].T + state[f"{name}.bias"]

    def norm(name, x):
        plain = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return plain * state[f"{name}.weight"] + state[f"{name}.bias"]

    def gelu(x):
        return x * 0.5 * (1 + np.vectorize(math.erf)(x / 1.41421))

    words, position_table, kinds = (
        state[f"bert.embeddings.{part}_embeddings.weight"] for part in ("word", "position", "token_type")
    )
    x = norm("bert.embeddings.LayerNorm", words[tokens] + kinds[types] + sum(position_table[ids] for ids in positions))
    for layer in (f"bert.encoder.layer.{n}" for n in range(LAYERS)):
        seen, heads = norm(f"{layer}.PreAttentionLayerNorm", x), []
        parts = (np.hsplit(linear(f"{layer}.attention.self.{part}", seen), HEADS) for part in ("query", "key", "value"))
        for query, key, value in zip(*parts, strict=True):
            weights = np.exp(query @ key.T / math.sqrt(WIDTH / HEADS)) * allowed
            heads.append(weights / weights.sum(1, keepdims=True) @ value)
        x = x + linear(f"{layer}.attention.output.dense", np.hstack(heads))
        inner = gelu(linear(f"{layer}.intermediate.dense_act", norm(f"{layer}.PostAttentionLayerNorm", x)))
        x = x + linear(f"{layer}.output.dense", inner)
    x = norm("bert.encoder.FinalLayerNorm", x)
    head = norm("cls.predictions.transform.LayerNorm", gelu(linear("cls.predictions.transform.dense_act", x)))
    return x, np.tanh(linear("bert.pooler.dense_act", x[0])), head @ words.T + state["cls.predictions.bias"]


@pytest.mark.parametrize("version", [1, 2])
@torch.no_grad()
def test_an_imported_checkpoint_computes_what_it_did(tmp_path, version):
    state = write_checkpoint(tmp_path / "oagbert", version)
    zipped = shutil.make_archive(tmp_path / "released", "zip", tmp_path, "oagbert")
    outcome = cli("model", "import", zipped if version == 2 else tmp_path / "oagbert", "--out", tmp_path / "out")
    assert outcome.status == 0, outcome.err
    spans = [Span(EntityType.TEXT, [6, 7]), Span(EntityType.VENUE, [6, 10]), Span(EntityType.AUTHOR, [8, 9])]
    if version == 2:
        inputs, paper = pack([spans]), {"title": "Graphs", "venue": "Graph Letters", "authors": ["Wei Wang"]}
        expected = reference(state, [6, 7, 6, 10, 8, 9], [0, 0, 2, 2, 1, 1], [0, 0, 1, 1, 2, 2], [0, 1] * 3)
    else:
        inputs, paper = pack([[Span(EntityType.TEXT, [3, 6, 7, 4])]]), {"title": "Graphs"}
        expected = reference(state, [3, 6, 7, 4], [0] * 4, [0, 1, 2, 3])
    model, tokenizer = load(tmp_path / "out")
    hidden = model.encode(inputs)
    actual = hidden, model.pooler(hidden[0]).tanh(), model.logits(hidden)
    assert max(np.abs(a.numpy() - b).max() for a, b in zip(actual, expected, strict=True)) < 1e-4
    assert np.allclose(oag.load_model(tmp_path / "out").embed([paper])[0], expected[0].mean(0), atol=1e-4)
    assert tokenizer.encode("Graphs").ids == ([6, 7] if version == 2 else [3, 6, 7, 4])


def test_a_sim_checkpoint_embeds_through_its_pooler(tmp_path):
    state = write_checkpoint(tmp_path / "oagbert-v2-sim")
    hidden, pooled, _ = reference(state, [6, 7], [0, 0], [0, 0], [0, 1])
    for number, (flags, expected) in enumerate([([], pooled), (["--pooling=mean"], hidden.mean(0))]):
        assert cli("model", "import", tmp_path / "oagbert-v2-sim", "--out", tmp_path / str(number), *flags).status == 0
        assert np.allclose(oag.load_model(tmp_path / str(number)).embed([{"title": "Graphs"}])[0], expected, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_a_sentencepiece_vocabulary_gives_the_librarys_ids(tmp_path, algorithm):
    random, stored = Random(0), io.BytesIO()
    words = ["知识", "图谱", "神经网络", "的", "研究", "graph", "graphs", "net", "network", " ", " ", "  ", "，", "Ａ"]
    texts = ["".join(random.choices(words, k=12)).strip() for _ in range(300)]
    options = {
        "vocab_size": 60,
        "control_symbols": ["[CLS]", "[SEP]", "[MASK]"],
        "unk_piece": "[UNK]",
        "minloglevel": 2,
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=stored, model_type=algorithm, hard_vocab_limit=False, **options
    )
    write_checkpoint(tmp_path / "oagbert-v2-zh", words=60)
    (tmp_path / "oagbert-v2-zh/vocab.txt").unlink()
    (tmp_path / "oagbert-v2-zh/vocab.model").write_bytes(stored.getvalue())
    assert cli("model", "import", tmp_path / "oagbert-v2-zh", "--out", tmp_path / "out").status == 0
    library = sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())
    ours = PaperTokenizer(load(tmp_path / "out")[1], 512)
    for text in [*texts, "未知 graph"]:
        assert ours.tokens(text, 512) == library.encode(text), text
    assert ours.mask == library.piece_to_id("[MASK]")


def test_a_title_is_generated_token_by_token_with_causal_attention_within_it(tmp_path):
    state = write_checkpoint(tmp_path / "oagbert-v2-lm")
    model = oag.oagbert(tmp_path / "oagbert-v2-lm")[1]
    options = {"num_beams": 12, "num_return_sequences": 3, "min_length": 2, "max_length": 4, "no_repeat_ngram_size": 0}
    titles = model.generate_title(abstract="graphs", venue="Letters", **options)
    assert [score for _, score in titles] == sorted((score for _, score in titles), reverse=True)
    assert len(titles) == 3
    for _, score in titles:
        search = TitleSearch(**options, early_stopping=False)
        spans = [Span(EntityType.TEXT, [3, 5, 4, 6, 7]), Span(EntityType.VENUE, [10])]
        (title,) = (tokens for tokens, value in generate_titles(model.bert.model, spans, search) if value == score)
        expected = 0
        for size, token in enumerate([*title, 1]):
            allowed = np.ones((6 + size, 6 + size))
            allowed[1 : 2 + size, 1 : 2 + size] = np.tri(1 + size)
            inputs = [3, 5, *title[:size], 4, 6, 7, 10], [0] * (5 + size) + [2], [0] * (5 + size) + [1]
            logits = reference(state, *inputs, [0, *[1] * (1 + size), 2, 3, 4, 0], allowed=allowed)[2][1 + size]
            expected += logits[token] - np.log(np.exp(logits).sum())
        assert (2 <= len(title) <= 4, score) == (True, pytest.approx(expected, abs=1e-3))


def edit_config(folder, **changes):
    file = folder / "bert_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: torch.save({"a": Fraction(1, 2)}, folder / "pytorch_model.bin"), "contains more than tensors"),
        (lambda folder: (folder / "pytorch_model.bin").write_text("<html>Gone</html>"), "is damaged"),
        (lambda folder: (folder / "pytorch_model.bin").unlink(), "has no pytorch_model.bin"),
        (lambda folder: (folder / "vocab.txt").rename(folder / "vocab.model"), "SentencePiece"),
        (lambda folder: (folder / "vocab.txt").unlink(), "has no vocab.txt or vocab.model"),
        (lambda folder: (folder / "version").unlink(), "no file `version`"),
        (lambda folder: (folder / "bert_config.json").unlink(), "must contain one bert_config.json"),
        (lambda folder: edit_config(folder, num_hidden_layers=1), "more layers"),
        (lambda folder: edit_config(folder, num_hidden_layers=3), "has no tensor"),
        (lambda folder: edit_config(folder, hidden_size=12), "does not fit"),
        (lambda folder: edit_config(folder, hidden_act="relu"), "hidden_act"),
    ],
)
def test_a_checkpoint_that_would_be_misread_gets_one_line(tmp_path, damage, cause):
    write_checkpoint(tmp_path / "oagbert")
    damage(tmp_path / "oagbert")
    outcome = cli("model", "import", tmp_path / "oagbert", "--out", tmp_path / "out")
    assert (outcome.status, outcome.err.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)
    assert cause in outcome.err
