import pytest

from tests.training.corpus import write_shards
from training.papers import Paper
from training.shards import paper_stream
from training.spans import Speller
from training.vocabulary import train_tokenizer


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("shards"))


@pytest.fixture(scope="session")
def tokenizer(shards):
    return train_tokenizer(map(Paper.of, paper_stream(shards, "train", 0).sample(999)), 400)


@pytest.fixture(scope="session")
def speller(tokenizer):
    return Speller(tokenizer, 128)
