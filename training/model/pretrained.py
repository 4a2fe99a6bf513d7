"""Load a pretrained model to train further or to evaluate: an OAG-BERT, or a Hugging Face encoder made into one."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import locate
from oag.graph.lake.models import explain_missing_model, model_folder
from oag.graph.lake.transfers import download_folder
from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.model.storage import CONFIG, is_oag_bert, load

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
NATIVE_BERT = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "tie_word_embeddings": True,
    "is_decoder": False,
}
"""The config values of a model that our own layers can run."""
MAX_POSITIONS = 512


class DownloadError(InputError):
    """Raised when a name is no local folder, and the Hugging Face Hub did not supply a model of that name."""


def load_pretrained(start: str, seed: int, flag: str = "pretrain.start") -> tuple[OagBert, Tokenizer]:
    """Load `start`, which is a lake, a model's folder or a Hugging Face name. Error messages begin with `flag`."""
    if not (location := locate(start)).exists():
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", start):
            raise InputError(f"{flag}: {start}: no such folder")
        return load_from_transformers(start, seed, flag)
    if not ((folder := model_folder(location)) / CONFIG).is_file():
        if (folder / "bert_config.json").is_file() or folder.is_file():
            raise InputError(f"{flag}: {start} has no {CONFIG}; a CogDL checkpoint needs `oag model import` first")
        raise InputError(explain_missing_model(Lake.at(start)))
    with download_folder(folder) as local:
        return load(local) if is_oag_bert(local) else load_from_transformers(str(local), seed, flag)


def load_from_transformers(name: str, seed: int, flag: str) -> tuple[OagBert, Tokenizer]:
    """Load a Hugging Face encoder as an OAG-BERT, which on plain text computes exactly what the original did.

    A BERT is converted to our layers, with its token head if it has one. Any other encoder runs inside transformers.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from transformers import AutoConfig, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(seed)
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        wrapper = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        tokenizer, is_native = unwrap_tokenizer(wrapper), _has_values(config.to_dict(), NATIVE_BERT)
        if getattr(config, "is_encoder_decoder", False) or len(tokenizer.encode("").ids) not in (0, 2):
            raise ValueError("it is not an encoder of the BERT family")
        model = _load_bert(name) if is_native else _load_external(name, wrapper.model_max_length)
        model.pooling = _stated_pooling(name)
    except (OSError, ValueError, RuntimeError, AttributeError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        if isinstance(error, OSError) and not Path(name).exists():
            raise DownloadError(f"{flag}: {name} is no folder, and could not be downloaded: {cause}") from None
        raise InputError(f"{flag}: {name} cannot be loaded as a text encoder: {cause}") from None
    model.config = replace(model.config, pooling=model.pooling)
    return model, tokenizer


def _has_values(config: Mapping[str, Any], values: Mapping[str, object]) -> bool:
    return all(config.get(key, value) == value for key, value in values.items())


def _load_weights(model_class: Any, name: str) -> tuple[Any, set[str]]:
    """Load a transformers model, and return it with the names of the weights that its files lack.

    Only those of a token head or a pooler may be lacking.
    """
    options = {"dtype": torch.float32, "output_loading_info": True, "trust_remote_code": False}
    model, report = model_class.from_pretrained(name, **options)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(("cls.", "pooler."))):
        raise ValueError(f"it has no weights for {missing[0]}")
    return model, set(report["missing_keys"])


def _load_bert(name: str) -> OagBert:
    """Convert a BERT to our layers. It stays Post-LN."""
    from transformers import BertForMaskedLM

    bert, missing = _load_weights(BertForMaskedLM, name)
    values = bert.config.to_dict() | {"pre_norm": False, "type_vocab_size": len(EntityType)}
    values["has_token_head"] = "cls.predictions.transform.dense.weight" not in missing
    weights, types = bert.state_dict(), EMBEDDING_NAMES[2]
    weights[types] = weights[types][:1]  # BERT's other type marks a second sentence, which is not an entity.
    return convert_weights(ModelConfig.from_dict(values), weights, BERT_NAMES, shares_positions=False)


def _load_external(name: str, max_length: int) -> OagBert:
    """Wrap any other encoder, without its token head."""
    from transformers import AutoModel

    encoder, _ = _load_weights(AutoModel, name)
    theirs = encoder.config
    # Some encoders reserve two positions for padding.
    positions = min(max_length, MAX_POSITIONS, getattr(theirs, "max_position_embeddings", MAX_POSITIONS + 2) - 2)
    shape = (
        theirs.hidden_size,
        theirs.num_hidden_layers,
        theirs.num_attention_heads,
        4 * theirs.hidden_size,
        positions,
    )
    values = {key: value for key, value in json.loads(theirs.to_json_string(False)).items() if not key.startswith("_")}
    vocab_size = encoder.get_input_embeddings().num_embeddings
    model = OagBert(ModelConfig(vocab_size, *shape, pre_norm=False, has_token_head=False, external_config=values))
    assert model.external
    model.external.load_state_dict(encoder.state_dict())
    return model.eval()


def _stated_pooling(name: str) -> str:
    """Return `first` if a sentence-transformers model was trained to use its first token's vector, or else `mean`."""
    from transformers.utils import cached_file

    options = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
    file = cached_file(name, "1_Pooling/config.json", **options)
    stated = json.loads(Path(file).read_text(encoding="utf-8")) if file else {}
    return "first" if stated.get("pooling_mode_cls_token") or stated.get("pooling_mode") == "cls" else "mean"


def check_supported(name: str | Path, config: Mapping[str, Any], supported: Mapping[str, object]) -> None:
    """Raise `InputError` if the config sets any key of `supported` to another value."""
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise InputError(f"{name} has {key}={json.dumps(config[key])}, and oag supports only {json.dumps(value)}")


def unwrap_tokenizer(wrapper: Any) -> Tokenizer:
    """Extract the tokenizer from its transformers wrapper, and turn off any saved padding or truncation."""
    tokenizer = Tokenizer.from_str(wrapper.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if not set(tokenizer.get_vocab().values()) - set(tokenizer.get_added_tokens_decoder()):
        raise ValueError("it has no vocabulary")  # Without the tokenizer's files, transformers builds an empty one.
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
