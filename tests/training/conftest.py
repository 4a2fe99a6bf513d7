import pytest

from oag.training.data.shards import paper_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.model.papers import Paper
from oag.training.model.vocabulary import train_tokenizer
from tests.training.corpus import write_shards


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("shards"))


@pytest.fixture(scope="session")
def tokenizer(shards):
    """A WordPiece vocabulary of 400 tokens, trained on the shards."""
    return train_tokenizer(map(Paper.from_row, paper_stream(shards, "train", 0).sample(999)), 400)


@pytest.fixture(scope="session")
def paper_tokenizer(tokenizer):
    return PaperTokenizer(tokenizer, 128)
