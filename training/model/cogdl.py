"""The checkpoints that OAG-BERT's authors released through CogDL, as models of ours."""

import json
import pickle
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError, one_line
from oag.training.model.card import write_imported_card
from oag.training.model.model import ModelConfig, OagBert
from oag.training.model.papers import EntityType
from oag.training.model.saved import save
from oag.training.model.starts import BERT_NAMES, POSITIONS, TYPES, WORDS, converted, plain_tokenizer, refuse_unusual

CONFIG, WEIGHTS, VOCABULARY = "bert_config.json", "pytorch_model.bin", "vocab.txt"
FILES = (CONFIG, WEIGHTS, VOCABULARY, "vocab.model", "version", "tokenizer_config.json")
LARGEST_FILE = 8 * 2**30
NAMES = BERT_NAMES | {
    "attention_norm": "PreAttentionLayerNorm",
    "feed_forward_norm": "PostAttentionLayerNorm",
    "feed_forward_in": "intermediate.dense_act",
    "final_norm": "bert.encoder.FinalLayerNorm",
    "pooler": "bert.pooler.dense_act",
    "head.dense": "cls.predictions.transform.dense_act",
}


class Imported(NamedTuple):
    model: OagBert
    tokenizer: Tokenizer
    name: str
    version: int


def write(imported: Imported, folder: Path) -> None:
    save(imported.model, imported.tokenizer, folder)
    write_imported_card(folder, imported.model.config, imported.name, imported.version)


def convert(source: Path) -> Imported:
    """`source` is the released zip, or the folder that it unpacks to."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    with TemporaryDirectory(prefix="oag-") as unpacked:
        root = source if source.is_dir() else _unzipped(source, Path(unpacked))
        found = sorted(root.glob(CONFIG)) or sorted(root.rglob(CONFIG))
        if len(found) != 1:
            raise InputError(f"{source} must hold one {CONFIG}, as a CogDL checkpoint does, and it has {len(found)}")
        return _read(found[0].parent, source)


def _unzipped(source: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(source) as archive:
            wanted = [info for info in archive.infolist() if info.filename.rpartition("/")[2] in FILES]
            if sum(info.file_size for info in wanted) > LARGEST_FILE:
                raise InputError(f"{source} unpacks to more than the limit of {LARGEST_FILE // 2**30} GiB")
            archive.extractall(folder, wanted)
    except (zipfile.BadZipFile, EOFError, RuntimeError) as error:
        raise InputError(f"{source} is neither a checkpoint's folder nor a whole zip of one: {error}") from None
    return folder


def _read(folder: Path, source: Path) -> Imported:
    from transformers import BertTokenizer

    if not (folder / VOCABULARY).is_file():
        why = (
            "; SentencePiece vocabularies, as the Chinese models have, are not read" * (folder / "vocab.model").exists()
        )
        raise InputError(f"{source} has no {VOCABULARY}{why}")
    marker = folder / "version"
    version = 2 if marker.is_file() and marker.read_text(encoding="utf-8-sig").split()[:1] == ["2"] else 1
    theirs = _weights(folder / WEIGHTS, source)
    if version == 1 and "bert.embeddings.position_embeddings_second.weight" in theirs:
        raise InputError(f"{source} has the weights of version 2, and no file `version` that says 2")
    try:
        given = json.loads((folder / CONFIG).read_text(encoding="utf-8-sig"))
        refuse_unusual(source, given, {"hidden_act": "gelu"})
        sizes = {
            "vocab_size": len(theirs[WORDS]),
            "max_position_embeddings": len(theirs[POSITIONS]),
            "type_vocab_size": max(len(EntityType), len(theirs[TYPES])),
        }
        config = ModelConfig.among(given | sizes | {"layer_norm_eps": 1e-12, "pre_norm": True, "has_pooler": True})
        if f"bert.encoder.layer.{config.num_hidden_layers}.output.dense.bias" in theirs:
            raise InputError(f"{source} has more layers than the {config.num_hidden_layers} of its {CONFIG}")
        if not torch.equal(theirs.get("cls.predictions.decoder.weight", theirs[WORDS]), theirs[WORDS]):
            raise InputError(f"{source} has output weights of its own, and oag ties them to the token embeddings")
        # Version 2 stores a second table of positions and never uses it: both positions are looked up in the first.
        model = converted(config, theirs, NAMES, shares_positions=version == 2)
    except KeyError as error:
        raise InputError(f"{source} is not an OAG-BERT checkpoint: it has no tensor {error}") from None
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{source}: {CONFIG} does not fit the weights: {one_line(error)[:200]}") from None
    tokenizer = plain_tokenizer(source, BertTokenizer.from_pretrained(folder))
    if tokenizer.get_vocab_size() > config.vocab_size:
        raise InputError(f"{source}: {VOCABULARY} has more tokens than the model's {config.vocab_size:,}")
    if version == 2:
        tokenizer.post_processor = None  # Only version 1 takes [CLS] and [SEP].
    return Imported(model, tokenizer, source.resolve().name, version)


def _weights(file: Path, source: Path) -> dict[str, Tensor]:
    """torch's restricted reader builds tensors and plain containers, and runs none of the file's code."""
    if not file.is_file():
        raise InputError(f"{source} has no {WEIGHTS}")
    try:
        content = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, IndexError, KeyError, ValueError):
        raise InputError(f"{source}: {WEIGHTS} is damaged, or holds more than tensors, and is not loaded") from None
    if not isinstance(content, dict) or not all(isinstance(one, Tensor) for one in content.values()):
        raise InputError(f"{source}: {WEIGHTS} is not a flat table of tensors")
    return {name: one.float() for name, one in content.items()}
