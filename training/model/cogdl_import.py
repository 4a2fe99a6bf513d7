"""Import the checkpoints that OAG-BERT's authors released through the CogDL library.

Version 1 of those checkpoints reads plain text. Version 2 also reads entities.
"""

import json
import pickle
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError, one_line
from oag.training.model import card, pretrained, storage
from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.model.sentencepiece_import import read_sentencepiece

CONFIG, WEIGHTS, VOCABULARY, PIECES = "bert_config.json", "pytorch_model.bin", "vocab.txt", "vocab.model"
FILES = (CONFIG, WEIGHTS, VOCABULARY, PIECES, "version", "tokenizer_config.json")
MAX_UNZIPPED_BYTES = 8 * 2**30
COGDL_NAMES = pretrained.BERT_NAMES | {
    "attention_norm": "PreAttentionLayerNorm",
    "feed_forward_norm": "PostAttentionLayerNorm",
    "feed_forward_in": "intermediate.dense_act",
    "final_norm": "bert.encoder.FinalLayerNorm",
    "pooler": "bert.pooler.dense_act",
    "head.dense": "cls.predictions.transform.dense_act",
}
"""Maps our module names to CogDL's."""


class ImportedModel(NamedTuple):
    """A converted checkpoint, with the name of its file or folder and its CogDL version."""

    model: OagBert
    tokenizer: Tokenizer
    name: str
    version: int


def save_imported(imported: ImportedModel, folder: Path) -> None:
    """Save the converted checkpoint as a model's folder."""
    storage.save(imported.model, imported.tokenizer, folder)
    card.write_imported_card(folder, imported.model.config, imported.name, imported.version)


def convert(source: Path, pooling: str | None = None) -> ImportedModel:
    """Convert a checkpoint. `source` is the released zip, or the folder that it unpacks to.

    By default, a checkpoint with `-sim` in its name embeds papers through its pooler, as it was trained to.
    """
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    with TemporaryDirectory(prefix="oag-") as unpacked:
        root = source if source.is_dir() else _unzip(source, Path(unpacked))
        configs = sorted(root.glob(CONFIG)) or sorted(root.rglob(CONFIG))
        if len(configs) != 1:
            raise InputError(f"{source} must contain one {CONFIG}, like a CogDL checkpoint, but it has {len(configs)}")
        is_sim = any(re.search(r"-sim\b", path.resolve().name) for path in (source, configs[0].parent))
        return _convert_folder(configs[0].parent, source, pooling or ("pooler" if is_sim else "mean"))


def _unzip(source: Path, folder: Path) -> Path:
    """Extract the checkpoint's files, and no others, into `folder`. Return `folder`."""
    try:
        with zipfile.ZipFile(source) as archive:
            members = [info for info in archive.infolist() if info.filename.rpartition("/")[2] in FILES]
            if sum(info.file_size for info in members) > MAX_UNZIPPED_BYTES:
                raise InputError(f"{source} unpacks to more than the limit of {MAX_UNZIPPED_BYTES // 2**30} GiB")
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, EOFError, RuntimeError) as error:
        raise InputError(f"{source} is neither a checkpoint's folder nor a complete zip of one: {error}") from None
    return folder


def _convert_folder(folder: Path, source: Path, pooling: str) -> ImportedModel:
    """Convert the checkpoint in `folder`. `source` is the path that error messages name."""
    tokenizer = _load_tokenizer(folder, source)
    marker = folder / "version"
    version = 2 if marker.is_file() and marker.read_text(encoding="utf-8-sig").split()[:1] == ["2"] else 1
    weights = _load_weights(folder / WEIGHTS, source)
    if version == 1 and "bert.embeddings.position_embeddings_second.weight" in weights:
        raise InputError(f"{source} has the weights of version 2, but no file `version` that says 2")
    try:
        stored = json.loads((folder / CONFIG).read_text(encoding="utf-8-sig"))
        pretrained.check_supported(source, stored, {"hidden_act": "gelu"})
        words, positions, types = (weights[name] for name in pretrained.EMBEDDING_NAMES)
        sizes = {"vocab_size": len(words), "max_position_embeddings": len(positions)}
        sizes["type_vocab_size"] = max(len(EntityType), len(types))
        fixed = {"layer_norm_eps": 1e-12, "pre_norm": True, "has_pooler": True, "pooling": pooling}
        config = ModelConfig.from_dict(stored | sizes | fixed)
        if f"bert.encoder.layer.{config.num_hidden_layers}.output.dense.bias" in weights:
            raise InputError(f"{source} has more layers than the {config.num_hidden_layers} of its {CONFIG}")
        if not torch.equal(weights.get("cls.predictions.decoder.weight", words), words):
            raise InputError(f"{source} has output weights of its own, and oag ties them to the token embeddings")
        # Version 2 stores a second table of positions and never uses it: both positions are looked up in the first.
        model = pretrained.convert_weights(config, weights, COGDL_NAMES, shares_positions=version == 2)
    except KeyError as error:
        raise InputError(f"{source} is not an OAG-BERT checkpoint: it has no tensor {error}") from None
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{source}: {CONFIG} does not fit the weights: {one_line(error)[:200]}") from None
    if tokenizer.get_vocab_size() > config.vocab_size:
        raise InputError(f"{source}: its vocabulary has more tokens than the model's {config.vocab_size:,}")
    if version == 2:
        tokenizer.post_processor = None  # Only version 1 takes [CLS] and [SEP].
    return ImportedModel(model, tokenizer, source.resolve().name, version)


def _load_tokenizer(folder: Path, source: Path) -> Tokenizer:
    """Load the WordPiece vocabulary or, in a Chinese model, the SentencePiece one."""
    from transformers import BertTokenizer

    if (folder / VOCABULARY).is_file():
        if "[MASK]" not in (folder / VOCABULARY).read_text(encoding="utf-8", errors="replace").split():
            raise InputError(f"{source}: {VOCABULARY} is not a BERT vocabulary, as it has no [MASK]")
        return pretrained.unwrap_tokenizer(BertTokenizer.from_pretrained(folder))
    if not (folder / PIECES).is_file():
        raise InputError(f"{source} has no {VOCABULARY} or {PIECES}")
    return read_sentencepiece(folder / PIECES, source)


def _load_weights(file: Path, source: Path) -> dict[str, Tensor]:
    """Load the weights as fp32. torch's `weights_only` reader runs none of the file's code."""
    if not file.is_file():
        raise InputError(f"{source} has no {WEIGHTS}")
    try:
        content = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, IndexError, KeyError, ValueError):
        raise InputError(f"{source}: {WEIGHTS} is damaged, or contains more than tensors") from None
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"{source}: {WEIGHTS} is not a dictionary of tensors")
    return {name: tensor.float() for name, tensor in content.items()}
