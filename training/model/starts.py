"""What a run may start from: one of our models, or a Hugging Face BERT."""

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
from oag.graph.lake.transfers import fetched
from oag.progress import note
from oag.training.model.model import ModelConfig, OagBert
from oag.training.model.papers import EntityType
from oag.training.model.saved import CONFIG, HEADLESS, is_ours, load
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
"""Our modules by transformers' names. Those of a layer are named from the layer down."""
WORDS, POSITIONS, TYPES = (f"bert.embeddings.{name}_embeddings.weight" for name in ("word", "position", "token_type"))


def starting_model(start: str, seed: int, flag: str = "pretrain.start") -> tuple[OagBert, Tokenizer]:
    if not (place := locate(start)).exists():
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", start):
            raise InputError(f"{flag}: {start}: no such folder")
        return from_bert(start, seed, flag)
    if not ((folder := model_folder(place)) / CONFIG).is_file():
        raise InputError(f"{flag}: {start} has no {CONFIG}; a CogDL checkpoint needs `oag model import` first")
    with fetched(folder) as local:
        return load(local) if is_ours(local) else from_bert(str(local), seed, flag)


def from_bert(name: str, seed: int, flag: str) -> tuple[OagBert, Tokenizer]:
    """It keeps its layer order, so on text it computes what it did. A checkpoint with no token head gets a new one."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from transformers import AutoTokenizer, BertConfig, BertForMaskedLM, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(seed)
    try:
        given = BertConfig.get_config_dict(name)[0]
        usual = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
        refuse_unusual(name, given, usual | {"tie_word_embeddings": True, "is_decoder": False})
        loaded: Any = BertForMaskedLM.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        tokenizer = plain_tokenizer(name, AutoTokenizer.from_pretrained(name, trust_remote_code=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{flag}: {name} is no folder or BERT that loads: {str(error).splitlines()[0]}") from None
    bert, report = loaded
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("cls.")):
        raise InputError(f"{flag}: {name} has no weights for {missing[0]}")
    if "cls.predictions.transform.dense.weight" in report["missing_keys"]:
        note(f"  {name} {HEADLESS}")
    values = bert.config.to_dict() | {"pre_norm": False, "type_vocab_size": len(EntityType)}
    theirs = bert.state_dict()
    theirs[TYPES] = theirs[TYPES][:1]
    return converted(ModelConfig.among(values), theirs, BERT_NAMES, shares_positions=False), tokenizer


def refuse_unusual(name: str | Path, config: Mapping[str, Any], usual: Mapping[str, object]) -> None:
    for key, value in usual.items():
        if config.get(key, value) != value:
            raise InputError(f"{name} has {key}={json.dumps(config[key])}, and oag reads only {json.dumps(value)}")


def plain_tokenizer(name: str | Path, theirs: Any) -> Tokenizer:
    """Some are saved to pad or cut every text to one length."""
    tokenizer = Tokenizer.from_str(theirs.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    own = tokenizer.get_vocab(with_added_tokens=False)
    if type(tokenizer.model).__name__ != "WordPiece" or not set(SPECIAL_TOKENS.values()) < set(own):
        raise InputError(f"{name} has no WordPiece vocabulary with {', '.join(SPECIAL_TOKENS.values())}")
    return tokenizer


def converted(
    config: ModelConfig, theirs: Mapping[str, Tensor], names: Mapping[str, str], shares_positions: bool
) -> OagBert:
    """From a state dict laid out as BERT's. An entity type that it lacks starts as text."""
    model, types = OagBert(config), theirs[TYPES]
    ours = {
        "embeddings.tokens.weight": theirs[WORDS],
        "embeddings.token_positions.weight": theirs[POSITIONS],
        "embeddings.entity_positions.weight": theirs[POSITIONS] * shares_positions,
        "embeddings.types.weight": torch.cat([types, types[:1].expand(config.type_vocab_size - len(types), -1)]),
    }
    for key in model.state_dict().keys() - ours.keys():
        module, _, kind = key.rpartition(".")
        if not (layer := re.fullmatch(r"layers\.(\d+)\.(\w+)", module)):
            ours[key] = theirs[f"{names[module]}.{kind}"]
        else:
            parts = [f"attention.self.{one}" for one in ("query", "key", "value")] if layer[2] == "qkv" else None
            found = [theirs[f"bert.encoder.layer.{layer[1]}.{part}.{kind}"] for part in parts or [names[layer[2]]]]
            ours[key] = torch.cat(found)
    model.load_state_dict(ours)
    return model.eval()
