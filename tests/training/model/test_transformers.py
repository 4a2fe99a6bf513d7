"""Loading Hugging Face BERTs into oag, and loading oag's models in transformers."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, BertForMaskedLM, BertModel, BertTokenizer, RobertaTokenizer

import oag
from oag.errors import InputError
from oag.training.data.batches import pack
from oag.training.data.shards import paper_stream
from oag.training.data.spans import PaperTokenizer, Span
from oag.training.model.card import write_imported_card
from oag.training.model.papers import EntityType
from oag.training.model.pretrained import load_pretrained
from oag.training.model.storage import save
from oag.training.pretrain.objectives import MaskedObjective, document_spans, network_spans
from tests.training.corpus import TOPICS, random_adapter_model, random_model, stock_bert

WITHOUT_OAG = """
import sys
sys.modules.update(dict.fromkeys(["oag", "training", "graph", "deepspeed"]))
FOLDER, COPY, OUT = sys.argv[1:]
{card}
from transformers import AutoModelForMaskedLM
lm = AutoModelForMaskedLM.from_pretrained(FOLDER, trust_remote_code=True)
for saved, folder in ((lm, COPY), (model, COPY + "-bare")):
    saved.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
lm = AutoModelForMaskedLM.from_pretrained(COPY, trust_remote_code=True)
padded = tokenizer(["soil [MASK]", "laser cavity of the lens"], padding=True, return_tensors="pt")
labels = padded.input_ids.where(padded.input_ids == tokenizer.mask_token_id, -100)
from sentence_transformers import SentenceTransformer
sentences = SentenceTransformer(FOLDER, trust_remote_code=True)
texts = ["Query caching in graphs", "laser cavity of the lens"]
assert torch.allclose(sentences.encode(texts, convert_to_tensor=True)[0], text_vector[0], atol=1e-5)
assert sentences.get_embedding_dimension() == len(text_vector[0]), sentences.get_embedding_dimension()
torch.save([text_vector, paper_vector, model(**padded).pooler_output, lm(**padded, labels=labels).loss], OUT)
"""


@pytest.mark.parametrize("has_adapter", [pytest.param(False, marks=pytest.mark.acceptance), True])
@pytest.mark.slow
def test_stock_libraries_follow_the_card_without_oag(tokenizer, paper_tokenizer, tmp_path, monkeypatch, has_adapter):
    names, folder = [(EntityType.AUTHOR, "Wei Wang")], tmp_path / "model"
    model = random_adapter_model(paper_tokenizer, names) if has_adapter else random_model(tokenizer.get_vocab_size())
    save(model, tokenizer, folder)
    write_imported_card(folder, model.config, "random", 2)
    script = WITHOUT_OAG.format(card=re.search(r"```python(.*?)```", (folder / "README.md").read_text(), re.S)[1])
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    subprocess.run(
        [sys.executable, "-c", script, folder, tmp_path / "copy", tmp_path / "out"], check=True, cwd=tmp_path
    )
    text_vector, paper_vector, padded_vectors, loss = (tensor.detach() for tensor in torch.load(tmp_path / "out"))

    text = {"title": "Query caching in graphs"}
    papers = [text, text | {"venue": "Graph Letters", "authors": ["Wei Wang"]}, {"title": "laser cavity of the lens"}]
    for saved in (folder, tmp_path / "copy", tmp_path / "copy-bare"):
        assert np.allclose(
            oag.load_model(saved).embed(papers), torch.cat([text_vector, paper_vector, padded_vectors[1:]]), atol=1e-5
        )
    soil, mask = map(tokenizer.token_to_id, ("soil", "[MASK]"))
    hidden = model.encode(pack([[Span(EntityType.TEXT, [soil, mask])]]))[1:]
    assert loss == pytest.approx(model.token_losses(hidden, torch.tensor([mask])).item(), abs=1e-4)


def test_a_stock_bert_keeps_its_layer_order(tokenizer, tmp_path):
    bert = stock_bert(BertForMaskedLM, tokenizer, tmp_path)
    model, bert_tokenizer = load_pretrained(str(tmp_path), 0)
    tokens = bert_tokenizer.encode("Laser cavity of the soil").ids
    assert (tokens, model.config.pre_norm) == ([2, *tokenizer.encode("laser cavity of the soil").ids, 3], False)
    logits = model.logits(model.encode(pack([[Span(EntityType.AUTHOR, tokens)]])))
    assert torch.allclose(logits, bert(torch.tensor([tokens])).logits[0], atol=1e-4)


def test_a_stock_bert_gets_its_cls_and_sep_and_is_never_asked_for_them(shards, tokenizer, tmp_path):
    stock_bert(BertForMaskedLM, tokenizer, tmp_path)
    paper_tokenizer = PaperTokenizer(load_pretrained(str(tmp_path), 0)[1], 32)
    for to_spans in (network_spans, document_spans):
        batch = MaskedObjective(paper_stream(shards, "train", 0), paper_tokenizer, 0, to_spans).batch(range(50))
        assert [batch.inputs.tokens.tolist().count(token) for token in (2, 3)] == [50, 50]
        assert max(batch.inputs.lengths) == 32


def test_a_bert_without_a_head_gets_one(tokenizer, tmp_path):
    bert, tokens = stock_bert(BertModel, tokenizer, tmp_path), [7, 8, 9]
    model = load_pretrained(str(tmp_path), 0)[0]
    hidden = model.encode(pack([[Span(EntityType.TEXT, tokens)]]))
    assert torch.allclose(hidden, bert(torch.tensor([tokens])).last_hidden_state[0], atol=1e-4)
    assert model.token_losses(hidden, torch.tensor(tokens)).isfinite().all()


@pytest.mark.parametrize("family", ["bert", "distilbert", "mpnet", "roberta"])
def test_any_encoder_gives_its_own_vectors_and_can_be_saved(tokenizer, tmp_path, family):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_act": "relu"}
    encoder = AutoModel.from_config(AutoConfig.for_model(family, vocab_size=400, pad_token_id=1, **sizes)).eval()
    words = BertTokenizer(tokenizer.get_vocab())
    if family == "roberta":
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        words = RobertaTokenizer().train_new_from_iterator(list(TOPICS.values()), 330, new_special_tokens=special)
    for part in (encoder, words):
        part.save_pretrained(tmp_path / "stock")
    titles = ["Laser cavity of the soil", "graph"]
    states = [encoder(words(title, return_tensors="pt").input_ids).last_hidden_state[0].detach() for title in titles]
    save(*load_pretrained(str(tmp_path / "stock"), 0), tmp_path / "ours")
    for folder in ("stock", "ours"):
        vectors = oag.load_model(tmp_path / folder).embed({"title": title} for title in titles)
        assert np.allclose(vectors, [rows.mean(0) for rows in states], atol=1e-5)
    (tmp_path / "stock/1_Pooling").mkdir()
    (tmp_path / "stock/1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert np.allclose(oag.load_model(tmp_path / "stock").embed([{"title": "graph"}]), states[1][0], atol=1e-5)


def test_an_encoder_without_a_head_ranks_by_vectors_and_generates_nothing(tokenizer, tmp_path):
    stock_bert(BertModel, tokenizer, tmp_path)
    model, papers = oag.load_model(tmp_path), [{"title": "Soil Notes"}]
    assert model.rank(papers, ["Graph Letters", "soil notes", "laser"], "venue")[0][0].name == "soil notes"
    for call in (lambda: model.generate(papers), lambda: model.rank(papers, ["laser"], by="tokens")):
        with pytest.raises(InputError, match="has no token head"):
            call()


@pytest.mark.parametrize("missing", ["model.safetensors", "tokenizer*"])
def test_an_incomplete_encoder_is_refused(tokenizer, tmp_path, missing):
    stock_bert(BertModel, tokenizer, tmp_path)
    for file in tmp_path.glob(missing):
        file.unlink()
    with pytest.raises(InputError, match="cannot be loaded as a text encoder"):
        load_pretrained(str(tmp_path), 0)
