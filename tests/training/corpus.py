"""Small synthetic shards, and a model with random weights."""

from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from transformers import BertConfig, BertTokenizer

from oag.graph.schema.tables import SHARD
from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert
from oag.training.pretrain.adapter_start import name_keys

TOPICS = {
    "Graph Letters": "graph query cache index join vertex edge path shard plan",
    "Optics Review": "laser cavity photon lens beam mirror pulse fibre mode prism",
    "Soil Notes": "soil root clay nitrogen rain crop moss peat silt worm",
}
FILES = {"train": (7, 90, 143), "valid": (70,), "holdout": (10,)}
"""The number of papers in each file of each split. No two ranks could share the training files evenly."""


def shard_row(number, random):
    """Return a paper whose words, venue, authors and references all belong to one topic."""
    topic = number % len(TOPICS)
    venue, words = list(TOPICS.items())[topic]
    people = {topic + 3 * random.randrange(6) + 1 for _ in range(3)}
    return {
        "paper_id": number,
        "family_id": number,
        "title": " ".join(random.choices(words.split(), k=5)),
        "abstract": " ".join(random.choices([*words.split(), "the", "of"], k=random.randrange(0, 150))) or None,
        "venue": {"id": topic + 1, "name": venue},
        "authors": [{"id": author, "name": f"Ada Tamm{'abcdefghijklmnopqrs'[author]}"} for author in sorted(people)],
        "affiliations": [{"id": topic + 1, "name": f"The {words.split()[0]} Institute of the North"}],
        "fields": [{"id": topic + 1, "name": words.split()[1]}],
        "references": [number + 3, number + 6],
    }


def write_shards(folder):
    random, numbers = Random(0), iter(range(1, 1000))
    for split, sizes in FILES.items():
        (folder / f"split={split}").mkdir(parents=True)
        for part, size in enumerate(sizes):
            table = pa.Table.from_pylist([shard_row(next(numbers), random) for _ in range(size)], SHARD.arrow)
            pq.write_table(table, folder / f"split={split}" / f"part-{part}.parquet", row_group_size=64)
    return folder


def random_model(vocab_size, **options):
    torch.manual_seed(0)
    return OagBert(ModelConfig(vocab_size, 16, 2, 2, 32, 128, **options)).eval()


def stock_bert(kind, tokenizer, folder, **options):
    """Save a small BERT with random weights, as transformers does, and return it."""
    torch.manual_seed(1)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    bert = kind(BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes, **options)).eval()
    for tensor in bert.parameters():
        tensor.data.normal_(std=0.5)
    bert.save_pretrained(folder)
    BertTokenizer(tokenizer.get_vocab()).save_pretrained(folder)
    return bert


def random_adapter_model(paper_tokenizer, names=()):
    """Return a model with an adapter, which has an embedding for each (kind, name) in `names`."""
    keys = name_keys(list(names), paper_tokenizer).sort().values
    shape = {
        "adapter_size": 8,
        "adapter_layers": 2,
        "name_vocab_size": len(keys),
        "mask_token_id": paper_tokenizer.mask,
    }
    model = random_model(paper_tokenizer.vocab_size, **shape)
    model.adapter.name_keys.copy_(keys)
    return model
