"""Load a model for inference: a lake's current model, a model's folder, or a Hugging Face encoder."""

import json
from dataclasses import replace

from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location, locate
from oag.graph.lake.models import model_folder
from oag.training.inference.predictor import CLASSIFIER_FILE, Predictor
from oag.training.model.model import OagBert
from oag.training.model.pretrained import load_pretrained


def load_predictor(source: str, flag: str = "--model", allows_gpu: bool = True) -> Predictor:
    """Load the model that `source` names. Error messages begin with `flag`."""
    model, tokenizer = load_pretrained(source, 0, flag)
    folder = model_folder(locate(source))
    manifest = read_manifest(folder / MANIFEST) or {}
    if model.config.entity_kinds is None and "by_type" in manifest:
        # Format 2 does not list the kinds. Those of the validation papers stand for those of the training papers.
        model.config = replace(model.config, entity_kinds=sorted(set(manifest["by_type"]) - {"text"}))
    return Predictor(model, tokenizer, _is_text_only(model, folder, manifest), allows_gpu)


def _is_text_only(model: OagBert, folder: Location, manifest: Json) -> bool:
    """Return whether the model was trained on plain text alone, and never on entities such as authors.

    If no file records that, the weights show it: training on text leaves all entity positions but the first at zero.
    """
    if model.adapter or model.external:
        return not model.adapter
    if "schedule" in manifest:
        return not manifest["schedule"]["steps"]["entities"]
    if (folder / CLASSIFIER_FILE).is_file():
        return bool(json.loads((folder / CLASSIFIER_FILE).read_text(encoding="utf-8"))["flat"])
    return not model.embeddings.entity_positions.weight[1:].any()
