import pytest

from oag.training.data.shards import paper_stream
from oag.training.data.spans import Speller
from oag.training.model.papers import Paper
from oag.training.model.vocabulary import train_tokenizer
from tests.training.corpus import write_shards


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("shards"))


@pytest.fixture(scope="session")
def tokenizer(shards):
    return train_tokenizer(map(Paper.of, paper_stream(shards, "train", 0).sample(999)), 400)


@pytest.fixture(scope="session")
def speller(tokenizer):
    return Speller(tokenizer, 128)
