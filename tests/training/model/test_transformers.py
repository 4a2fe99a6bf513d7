"""Loading Hugging Face BERTs into oag, and loading oag's models in transformers."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertForMaskedLM, BertModel, BertTokenizer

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
from tests.training.corpus import random_model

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
torch.save([text_vector, paper_vector, model(**padded).pooler_output, lm(**padded, labels=labels).loss], OUT)
"""


def test_stock_transformers_follows_the_card_without_oag(tokenizer, tmp_path, monkeypatch):
    model, folder = random_model(tokenizer.get_vocab_size()), tmp_path / "model"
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


def stock_bert(kind, tokenizer, folder, **options):
    torch.manual_seed(1)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    bert = kind(BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes, **options)).eval()
    for tensor in bert.parameters():
        tensor.data.normal_(std=0.5)
    bert.save_pretrained(folder)
    BertTokenizer(tokenizer.get_vocab()).save_pretrained(folder)
    return bert


def test_a_stock_bert_keeps_its_layer_order(tokenizer, tmp_path):
    bert = stock_bert(BertForMaskedLM, tokenizer, tmp_path)
    model, bert_tokenizer = load_pretrained(str(tmp_path), 0)
    tokens = bert_tokenizer.encode("Laser cavity of the soil").ids
    assert (tokens, model.config.pre_norm) == ([2, *tokenizer.encode("laser cavity of the soil").ids, 3], False)
    logits = model.head(model.encode(pack([[Span(EntityType.AUTHOR, tokens)]])), model.embeddings.tokens.weight)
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


def test_a_bert_that_would_be_misread_is_refused(tokenizer, tmp_path):
    stock_bert(BertModel, tokenizer, tmp_path, hidden_act="relu")
    with pytest.raises(InputError, match='hidden_act="relu"'):
        load_pretrained(str(tmp_path), 0)
    with pytest.raises(InputError, match="no such folder"):
        load_pretrained(str(tmp_path / "typo"), 0)
