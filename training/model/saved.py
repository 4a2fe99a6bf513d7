"""A model on disk: its config, weights and tokenizer, and the code that transformers needs. Nothing is a pickle."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialised
from tokenizers import Tokenizer

from oag.errors import InputError, one_line, refuse_newer
from oag.graph.lake.locations import Location
from oag.progress import note
from oag.training.model.model import ModelConfig, OagBert
from oag.training.model.vocabulary import SPECIAL_TOKENS

FORMAT = 2
"""Format 1 lacks `pre_norm`, `has_pooler` and the code for transformers."""
CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
HEADLESS = "has no token head: it embeds, but ranks and generates at random until one is trained"
CODE = ("model.py", "modeling_oag_bert.py")
AUTO_CLASSES = {
    "AutoConfig": "modeling_oag_bert.OagBertConfig",
    "AutoModel": "modeling_oag_bert.OagBertModel",
    "AutoModelForMaskedLM": "modeling_oag_bert.OagBertForMaskedLM",
}


def save(model: OagBert, tokenizer: Tokenizer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TOKENIZER).write_text(tokenizer.to_str(pretty=True), encoding="utf-8")
    for_transformers = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": model.config.max_position_embeddings,
        **SPECIAL_TOKENS,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(for_transformers, indent=2), encoding="utf-8")
    (folder / WEIGHTS).write_bytes(serialised(model.state_dict(), metadata={"format": "pt"}))
    for name in CODE:
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    content = {"model_type": "oag-bert", "format": FORMAT, "auto_map": AUTO_CLASSES, **asdict(model.config)}
    (folder / CONFIG).write_text(json.dumps(content, indent=2), encoding="utf-8")


def is_ours(folder: Location) -> bool:
    return (config := folder / CONFIG).is_file() and '"oag-bert"' in config.read_text(encoding="utf-8")


def load(folder: Path) -> tuple[OagBert, Tokenizer]:
    try:
        content = json.loads((folder / CONFIG).read_text(encoding="utf-8"))
        if content.get("model_type") != "oag-bert":
            raise InputError(f"{folder} holds a model, but not one that oag trained or imported")
        refuse_newer(folder, content["format"], FORMAT)
        model = OagBert(ModelConfig.among(content))
        if "head.bias" not in (weights := load_file(folder / WEIGHTS)):  # As AutoModel saves it.
            note(f"  {folder} {HEADLESS}")
            weights |= model.head.state_dict(prefix="head.")
        model.load_state_dict(weights)
        return model.eval(), Tokenizer.from_str((folder / TOKENIZER).read_text(encoding="utf-8"))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{folder} is not a whole model: {one_line(error)[:300]}") from None
