"""Convert a SentencePiece vocabulary, as the Chinese OAG-BERT checkpoints have, to a `tokenizers` tokenizer."""

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from oag.errors import InputError
from oag.training.model.vocabulary import SPECIAL_TOKENS

UNIGRAM, BPE = 1, 2


def read_sentencepiece(file: Path, source: Path) -> Tokenizer:
    """Return a tokenizer that gives the same ids as the model in `file`. Error messages name `source`."""
    stored: Any = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    try:
        stored.ParseFromString(file.read_bytes())
    except DecodeError:
        raise InputError(f"{source}: {file.name} is not a SentencePiece model") from None
    ids, training = {piece.piece: index for index, piece in enumerate(stored.pieces)}, stored.trainer_spec
    if SPECIAL_TOKENS["mask_token"] not in ids or training.model_type not in (UNIGRAM, BPE):
        raise InputError(f"{source}: {file.name} is not a unigram or BPE SentencePiece model with a [MASK]")
    if training.model_type == UNIGRAM:
        scores = [(piece.piece, piece.score) for piece in stored.pieces]
        tokenizer = Tokenizer(models.Unigram(scores, training.unk_id, training.byte_fallback))
    else:
        # The pieces are stored in the order in which they were merged.
        splits = ((piece[:at], piece[at:]) for piece in ids for at in range(1, len(piece)))
        merges, unknown = [pair for pair in splits if set(pair) <= ids.keys()], stored.pieces[training.unk_id].piece
        options = {"unk_token": unknown, "fuse_unk": True, "byte_fallback": training.byte_fallback}
        tokenizer = Tokenizer(models.BPE(ids, merges, **options))
    rules = stored.normalizer_spec
    steps: list[Any] = [normalizers.Precompiled(rules.precompiled_charsmap)] if rules.precompiled_charsmap else []
    if rules.remove_extra_whitespaces:
        steps += [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), " ")]
    scheme = "always" if rules.add_dummy_prefix else "never"
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    tokenizer.decoder = decoders.Metaspace(prepend_scheme=scheme)
    special = (piece.piece for piece in stored.pieces if piece.type in (piece.CONTROL, piece.UNKNOWN))
    tokenizer.add_special_tokens(
        [*special, *(name for name in (*SPECIAL_TOKENS.values(), "[EOS]", "[BOS]") if name in ids)]
    )
    return tokenizer
