"""Train the WordPiece vocabulary on a sample of papers, and find the special tokens of any vocabulary."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from oag.training.model.papers import Paper

SPECIAL_TOKENS = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}
ROBERTA_TOKENS = {
    "pad_token": "<pad>",
    "unk_token": "<unk>",
    "cls_token": "<s>",
    "sep_token": "</s>",
    "mask_token": "<mask>",
}
"""The other common spelling of the special tokens."""
UNKNOWN = SPECIAL_TOKENS["unk_token"]
ASCII_ALPHABET = [chr(code) for code in range(33, 127) if not chr(code).isupper()]
MAX_TEXT_CHARACTERS = 5000
MAX_NAMES_PER_TYPE = 50
"""These two limits stop a huge author list, or a book pasted as an abstract, from shaping the vocabulary."""


def special_tokens(tokenizer: Tokenizer) -> dict[str, str]:
    """Return the tokenizer's special tokens by role, such as `mask_token`. A role that it lacks is left out."""
    added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    spellings = [*ROBERTA_TOKENS.items(), *SPECIAL_TOKENS.items()]
    return {role: token for role, token in spellings if token in added}


def train_tokenizer(papers: Iterable[Paper], size: int) -> Tokenizer:
    """Train an uncased BERT tokenizer of at most `size` tokens. The order of the papers does not affect the result."""
    words = _count_words(papers)
    alphabet = _alphabet(words, size // 4)
    # The library numbers the `##x` tokens in hash order, and breaks ties between merges by those numbers. Passing
    # them as special tokens fixes their numbers, which makes the result repeatable. `inner` has the characters that
    # can continue a word.
    inner = {character for word in words for character in word[1:]} | set(filter(str.isalnum, ASCII_ALPHABET))
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=[*SPECIAL_TOKENS.values(), *(f"##{character}" for character in alphabet if character in inner)],
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    learner = Tokenizer(models.WordPiece(unk_token=UNKNOWN))
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    learner.train_from_iterator(_repeat_words(words), trainer)
    tokenizer = _bert_tokenizer(learner.get_vocab(with_added_tokens=False))
    tokenizer.add_special_tokens(list(SPECIAL_TOKENS.values()))
    return tokenizer


def _bert_tokenizer(vocabulary: dict[str, int]) -> Tokenizer:
    """Build an uncased WordPiece tokenizer with this vocabulary, which normalises and splits text as BERT does."""
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=UNKNOWN))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def _count_words(papers: Iterable[Paper]) -> Counter[str]:
    """Count the normalised words. Normalising is slow, so it is done once for each distinct spelling."""
    spellings: Counter[str] = Counter()
    for paper in papers:
        names = [name for names in paper.entities.values() for name in names[:MAX_NAMES_PER_TYPE]]
        spellings.update(" ".join([paper.text[:MAX_TEXT_CHARACTERS], *names]).split(" "))
    words, tokenizer = Counter[str](), _bert_tokenizer({})
    for spelling, count in spellings.items():
        for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(spelling)):
            words[word] += count
    return words


def _alphabet(words: Counter[str], limit: int) -> list[str]:
    """Return printable ASCII and the commonest other characters, up to `limit`.

    Without a limit, Chinese text would fill a small vocabulary by itself.
    """
    counts: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            counts[character] += count
    commonest = sorted(counts, key=lambda character: (-counts[character], character))
    return sorted(list(dict.fromkeys(ASCII_ALPHABET + commonest))[:limit])


def _repeat_words(words: Counter[str], chunk_size: int = 1000) -> Iterator[str]:
    """Yield text in which each word occurs as often as it was counted. The library accepts text, but not counts."""
    for word, count in words.items():
        for done in range(0, count, chunk_size):
            yield f"{word} " * min(chunk_size, count - done)
