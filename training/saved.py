"""A model on disk: `config.json`, `model.safetensors` and `tokenizer.json`. Nothing in it is a pickle."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from graph.errors import InputError
from training.model import ModelConfig, OagBert
from training.vocabulary import SPECIAL_TOKENS

FORMAT = 1
CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"


def save_tokenizer(tokenizer: Tokenizer, folder: Path) -> None:
    """With the file that lets transformers' AutoTokenizer load it."""
    tokenizer.save(str(folder / TOKENIZER))
    content = {"tokenizer_class": "PreTrainedTokenizerFast", **SPECIAL_TOKENS}
    (folder / "tokenizer_config.json").write_text(json.dumps(content, indent=2), encoding="utf-8")


def save_model(model: OagBert, folder: Path) -> None:
    weights = {name: tensor.detach().float().cpu().clone() for name, tensor in model.state_dict().items()}
    (folder / WEIGHTS).touch()
    mode = (folder / WEIGHTS).stat().st_mode
    save_file(weights, folder / WEIGHTS, metadata={"format": "pt"})
    (folder / WEIGHTS).chmod(mode)  # The library would leave it readable by its owner alone.
    content = {"model_type": "oag-bert", "format": FORMAT, **asdict(model.config)}
    (folder / CONFIG).write_text(json.dumps(content, indent=2), encoding="utf-8")


def load(folder: Path) -> tuple[OagBert, Tokenizer]:
    try:
        content = json.loads((folder / CONFIG).read_text(encoding="utf-8"))
        if content.pop("model_type", None) != "oag-bert":
            raise InputError(f"{folder} holds a model, but not one that oag trained")
        if (found := content.pop("format")) > FORMAT:
            raise InputError(f"{folder} has format {found}, and this oag reads up to {FORMAT}: upgrade oag")
        model = OagBert(ModelConfig(**content))
        model.load_state_dict(load_file(folder / WEIGHTS))
        return model.eval(), Tokenizer.from_str((folder / TOKENIZER).read_text(encoding="utf-8"))
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{folder} is not a whole model: {error}") from None
