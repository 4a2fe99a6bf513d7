"""Train the WordPiece vocabulary."""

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
UNKNOWN, MASK = SPECIAL_TOKENS["unk_token"], SPECIAL_TOKENS["mask_token"]
ALWAYS_SPELLABLE = [chr(code) for code in range(33, 127) if not chr(code).isupper()]
CHARACTERS_A_PAPER = 5000
NAMES_A_TYPE = 50
"""With the limit above, keeps a consortium's byline or a book pasted as an abstract from shaping the vocabulary."""


def train_tokenizer(papers: Iterable[Paper], size: int) -> Tokenizer:
    """An uncased BERT tokenizer of at most `size` tokens. The same papers give the same one, in any order."""
    draft = _tokenizer({})
    words = _count_words(papers, draft)
    alphabet = _alphabet(words, size // 4)
    # The library numbers word-inner characters in hash order, and breaks ties between merges by those numbers.
    # Handing it them ready numbered is what makes the result repeatable.
    inner = {character for word in words for character in word[1:]} | set(filter(str.isalnum, ALWAYS_SPELLABLE))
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
    learner.train_from_iterator(_repeated(words), trainer)
    tokenizer = _tokenizer(learner.get_vocab(with_added_tokens=False))
    tokenizer.add_special_tokens(list(SPECIAL_TOKENS.values()))
    return tokenizer


def _tokenizer(vocabulary: dict[str, int]) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=UNKNOWN))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def _count_words(papers: Iterable[Paper], tokenizer: Tokenizer) -> Counter[str]:
    """Normalising is the slow part, so it is done once for each distinct spelling."""
    printed: Counter[str] = Counter()
    for paper in papers:
        names = [name for names in paper.entities.values() for name in names[:NAMES_A_TYPE]]
        printed.update(" ".join([paper.text[:CHARACTERS_A_PAPER], *names]).split(" "))
    words: Counter[str] = Counter()
    for spelling, count in printed.items():
        for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(spelling)):
            words[word] += count
    return words


def _alphabet(words: Counter[str], limit: int) -> list[str]:
    """The commonest characters. Without a limit, Chinese text would fill a small vocabulary by itself."""
    counts: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            counts[character] += count
    commonest = sorted(counts, key=lambda character: (-counts[character], character))
    return sorted(list(dict.fromkeys(ALWAYS_SPELLABLE + commonest))[:limit])


def _repeated(words: Counter[str], piece: int = 1000) -> Iterator[str]:
    """The library takes text and no counts."""
    for word, count in words.items():
        for done in range(0, count, piece):
            yield f"{word} " * min(piece, count - done)
