"""Save and load a model's folder: its config, weights and tokenizer, and the code that transformers needs.

No file is a pickle, so loading a model runs no code from its folder.
"""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import safetensors.torch
from tokenizers import Tokenizer

from oag.errors import InputError, check_format_version, one_line
from oag.graph.lake.locations import Location
from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert
from oag.training.model.vocabulary import special_tokens

FORMAT = 3
"""The version of the folder's layout. Release 8b17508 wrote format 2, which has no adapter."""
CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
CODE_FILES = ("layers.py", "adapter.py", "model.py", "modeling_oag_bert.py")
SENTENCE_TRANSFORMERS_FILES = {
    "modules.json": [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.base.modules.Transformer"}],
    "sentence_bert_config.json": {
        "modality_config": {"text": {"method": "forward", "method_output_name": "pooler_output"}},
        "module_output_name": "sentence_embedding",
    },
}
"""Makes sentence-transformers return the model's own vector of a text."""
AUTO_CLASSES = {
    "AutoConfig": "modeling_oag_bert.OagBertConfig",
    "AutoModel": "modeling_oag_bert.OagBertModel",
    "AutoModelForMaskedLM": "modeling_oag_bert.OagBertForMaskedLM",
}


def save(model: OagBert, tokenizer: Tokenizer, folder: Path) -> None:
    """Write the model into `folder`, in a form that oag, transformers and sentence-transformers can load."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TOKENIZER).write_text(tokenizer.to_str(pretty=True), encoding="utf-8")
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": model.config.max_position_embeddings,
        **special_tokens(tokenizer),
    }
    for name, values in {"tokenizer_config.json": tokenizer_config, **SENTENCE_TRANSFORMERS_FILES}.items():
        (folder / name).write_text(json.dumps(values, indent=2), encoding="utf-8")
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(model.state_dict(), metadata={"format": "pt"}))
    for name in CODE_FILES:
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    content = {"model_type": "oag-bert", "format": FORMAT, "auto_map": AUTO_CLASSES, **asdict(model.config)}
    content["projection_dim"] = model.config.hidden_size + model.config.adapter_size  # For sentence-transformers.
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
            model.config = replace(model.config, has_token_head=False)
            weights |= model.head.state_dict(prefix="head.")
        model.load_state_dict(weights)
        return model.eval(), Tokenizer.from_str((folder / TOKENIZER).read_text(encoding="utf-8"))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} is not a complete model: {one_line(error)[:300]}") from None
