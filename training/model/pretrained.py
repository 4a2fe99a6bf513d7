"""Load a pretrained model to train further or to evaluate: an OAG-BERT, or a Hugging Face BERT converted to one."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError
from oag.graph.lake.locations import locate
from oag.graph.lake.models import model_folder
from oag.graph.lake.transfers import download_folder
from oag.progress import info
from oag.training.model.model import ModelConfig, OagBert
from oag.training.model.papers import EntityType
from oag.training.model.storage import CONFIG, NO_HEAD_WARNING, is_oag_bert, load
from oag.training.model.vocabulary import SPECIAL_TOKENS

BERT_NAMES = {
    "embeddings.norm": "bert.embeddings.LayerNorm",
    "attention_out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward_in": "intermediate.dense",
    "feed_forward_out": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
    "head.dense": "cls.predictions.transform.dense",
    "head.norm": "cls.predictions.transform.LayerNorm",
    "head": "cls.predictions",
}
"""Maps our module names to those in transformers' BERT. The names of a layer's modules are relative to the layer."""
QKV_NAMES = [f"attention.self.{name}" for name in ("query", "key", "value")]
"""BERT's three projections, which we concatenate into one."""
EMBEDDING_NAMES = [f"bert.embeddings.{name}_embeddings.weight" for name in ("word", "position", "token_type")]


def load_pretrained(start: str, seed: int, flag: str = "pretrain.start") -> tuple[OagBert, Tokenizer]:
    """Load `start`, which is a lake, a model's folder or a Hugging Face name. Error messages begin with `flag`."""
    if not (location := locate(start)).exists():
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", start):
            raise InputError(f"{flag}: {start}: no such folder")
        return load_bert(start, seed, flag)
    if not ((folder := model_folder(location)) / CONFIG).is_file():
        raise InputError(f"{flag}: {start} has no {CONFIG}; a CogDL checkpoint needs `oag model import` first")
    with download_folder(folder) as local:
        return load(local) if is_oag_bert(local) else load_bert(str(local), seed, flag)


def load_bert(name: str, seed: int, flag: str) -> tuple[OagBert, Tokenizer]:
    """Load a Hugging Face BERT as an OAG-BERT. If it has no token head, it gets a random one from `seed`.

    The model stays Post-LN, so on plain text it computes exactly what the original did.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from transformers import AutoTokenizer, BertConfig, BertForMaskedLM, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(seed)
    try:
        stored = BertConfig.get_config_dict(name)[0]
        supported = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
        check_supported(name, stored, supported | {"tie_word_embeddings": True, "is_decoder": False})
        loaded: Any = BertForMaskedLM.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        tokenizer = unwrap_tokenizer(name, AutoTokenizer.from_pretrained(name, trust_remote_code=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{flag}: {name} cannot be loaded as a BERT: {str(error).splitlines()[0]}") from None
    bert, report = loaded
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("cls.")):
        raise InputError(f"{flag}: {name} has no weights for {missing[0]}")
    if "cls.predictions.transform.dense.weight" in report["missing_keys"]:
        info(f"  {name} {NO_HEAD_WARNING}")
    values = bert.config.to_dict() | {"pre_norm": False, "type_vocab_size": len(EntityType)}
    weights, types = bert.state_dict(), EMBEDDING_NAMES[2]
    weights[types] = weights[types][:1]  # BERT's other type marks a second sentence, which is not an entity.
    return convert_weights(ModelConfig.from_dict(values), weights, BERT_NAMES, shares_positions=False), tokenizer


def check_supported(name: str | Path, config: Mapping[str, Any], supported: Mapping[str, object]) -> None:
    """Raise `InputError` if the config sets any key of `supported` to another value."""
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise InputError(f"{name} has {key}={json.dumps(config[key])}, and oag supports only {json.dumps(value)}")


def unwrap_tokenizer(name: str | Path, wrapper: Any) -> Tokenizer:
    """Extract the WordPiece tokenizer from its transformers wrapper, and turn off any saved padding or truncation."""
    tokenizer = Tokenizer.from_str(wrapper.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    vocabulary = tokenizer.get_vocab(with_added_tokens=False)
    if type(tokenizer.model).__name__ != "WordPiece" or not set(SPECIAL_TOKENS.values()) < set(vocabulary):
        raise InputError(f"{name} has no WordPiece vocabulary with {', '.join(SPECIAL_TOKENS.values())}")
    return tokenizer


def convert_weights(
    config: ModelConfig, weights: Mapping[str, Tensor], names: Mapping[str, str], shares_positions: bool
) -> OagBert:
    """Build an OAG-BERT from a state dict in BERT's layout. `names` maps our module names to that layout's.

    An entity type that has no embedding starts with the embedding of text. The entity positions start as a copy of the
    token positions if `shares_positions` is set, and otherwise as zeros.
    """
    model, (words, positions, types) = OagBert(config), (weights[name] for name in EMBEDDING_NAMES)
    state = {
        "embeddings.tokens.weight": words,
        "embeddings.token_positions.weight": positions,
        "embeddings.entity_positions.weight": positions * shares_positions,
        "embeddings.types.weight": torch.cat([types, types[:1].expand(config.type_vocab_size - len(types), -1)]),
    }
    for key in model.state_dict().keys() - state.keys():
        module, _, parameter = key.rpartition(".")
        if not (layer := re.fullmatch(r"layers\.(\d+)\.(\w+)", module)):
            state[key] = weights[f"{names[module]}.{parameter}"]
        else:
            parts = QKV_NAMES if layer[2] == "qkv" else [names[layer[2]]]
            state[key] = torch.cat([weights[f"bert.encoder.layer.{layer[1]}.{part}.{parameter}"] for part in parts])
    model.load_state_dict(state)
    return model.eval()
