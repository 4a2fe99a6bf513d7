"""Save and load a model's folder: its config, weights and tokenizer, and the code that transformers needs.

No file is a pickle, so loading a model runs no code from its folder.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from tokenizers import Tokenizer

from oag.errors import InputError, check_format_version, one_line
from oag.graph.lake.locations import Location
from oag.progress import info
from oag.training.model.model import ModelConfig, OagBert
from oag.training.model.vocabulary import SPECIAL_TOKENS

FORMAT = 2
"""The version of the folder's layout. Release 8b17508 wrote format 2."""
CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
NO_HEAD_WARNING = "has no token head: it can embed, but it ranks and generates at random until a head is trained"
CODE_FILES = ("model.py", "modeling_oag_bert.py")
AUTO_CLASSES = {
    "AutoConfig": "modeling_oag_bert.OagBertConfig",
    "AutoModel": "modeling_oag_bert.OagBertModel",
    "AutoModelForMaskedLM": "modeling_oag_bert.OagBertForMaskedLM",
}


def save(model: OagBert, tokenizer: Tokenizer, folder: Path) -> None:
    """Write the model into `folder`, in a form that both oag and transformers can load."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TOKENIZER).write_text(tokenizer.to_str(pretty=True), encoding="utf-8")
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": model.config.max_position_embeddings,
        **SPECIAL_TOKENS,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config, indent=2), encoding="utf-8")
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(model.state_dict(), metadata={"format": "pt"}))
    for name in CODE_FILES:
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    content = {"model_type": "oag-bert", "format": FORMAT, "auto_map": AUTO_CLASSES, **asdict(model.config)}
    (folder / CONFIG).write_text(json.dumps(content, indent=2), encoding="utf-8")


def is_oag_bert(folder: Location) -> bool:
    """Return whether the folder has a model that oag trained or imported."""
    return (config := folder / CONFIG).is_file() and '"oag-bert"' in config.read_text(encoding="utf-8")


def load(folder: Path) -> tuple[OagBert, Tokenizer]:
    """Load a model in evaluation mode, with its tokenizer. A model saved without a token head gets a random one."""
    try:
        content = json.loads((folder / CONFIG).read_text(encoding="utf-8"))
        if content.get("model_type") != "oag-bert":
            raise InputError(f"{folder} contains a model, but not one that oag trained or imported")
        check_format_version(folder, content["format"], FORMAT)
        model = OagBert(ModelConfig.from_dict(content))
        if "head.bias" not in (weights := safetensors.torch.load_file(folder / WEIGHTS)):  # AutoModel saves no head.
            info(f"  {folder} {NO_HEAD_WARNING}")
            weights |= model.head.state_dict(prefix="head.")
        model.load_state_dict(weights)
        return model.eval(), Tokenizer.from_str((folder / TOKENIZER).read_text(encoding="utf-8"))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} is not a complete model: {one_line(error)[:300]}") from None
