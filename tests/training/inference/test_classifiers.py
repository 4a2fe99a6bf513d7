import json
from random import Random

import numpy as np
import pytest

import oag
from oag.api import load_predictor
from oag.errors import InputError
from oag.training.inference.encoder import PretrainedOagBert
from oag.training.inference.predictor import Predictor
from oag.training.model.storage import load
from tests.lakes import cli
from tests.small_world import title

LABELS = ("Graphs", "=Optics", "None")


def labelled_papers(count, classes, seed):
    random = Random(seed)
    return [{"title": title(i % classes, random), "label": LABELS[i % classes]} for i in range(count)]


@pytest.mark.parametrize(("classes", "frozen"), [(2, True), (3, True), (3, False)])
def test_a_saved_classifier_predicts_new_papers(small_model, tmp_path, classes, frozen):
    model, new = oag.load_model(small_model), labelled_papers(60, classes, 1)
    before = model.embed(new)
    classifier = model.finetune(labelled_papers(150, classes, 0), tmp_path, frozen=frozen, batch_size=16)
    predicted = oag.load_classifier(tmp_path).predict(new)
    assert predicted == classifier.predict([paper | {"abstract": "soil " * 20, "venue": "Soil Notes"} for paper in new])
    assert np.mean([guess.label == paper["label"] for guess, paper in zip(predicted, new, strict=True)]) > 0.9
    assert np.array_equal(model.embed(new), before)
    assert np.array_equal(oag.load_model(tmp_path).embed(new), before) == frozen


def test_a_tuned_text_model_still_reads_entities_as_text(small_model, tmp_path):
    PretrainedOagBert(Predictor(*load(small_model), True)).finetune(labelled_papers(30, 2, 0), tmp_path, frozen=True)
    assert load_predictor(tmp_path).text_only


def test_labels_are_read_as_typed_and_printed_as_text(small_model, tmp_path):
    rows = [f"{paper['title']};{paper['label']}" for paper in labelled_papers(90, 3, 0)]
    (file := tmp_path / "a.csv").write_text("\n".join(["Title;Area", *rows, "graph query; graphs ", "laser;"]))
    flags = f"--model={small_model}", f"--input={file}", "--label=area", "--frozen", f"--out={tmp_path}/out"
    assert "1 of 92 records were skipped" in cli("model", "finetune", *flags).err
    assert sorted(oag.load_classifier(tmp_path / "out").labels) == sorted(LABELS)
    predicted = cli("model", "predict", f"--model={tmp_path}/out", f"--title={title(1, Random(5))}", "--format=csv")
    assert predicted.out.startswith("id,label,probability\n1,'=Optics,")
    assert "already contains" in cli("model", "finetune", *flags).err
    description = json.loads((tmp_path / "out/classifier.json").read_text())
    (tmp_path / "out/classifier.json").write_text(json.dumps(description | {"format": 2}))
    assert "upgrade oag" in cli("model", "predict", f"--model={tmp_path}/out", "--title=a").err


@pytest.mark.parametrize(
    ("labels", "message"), [(["a", "A"], "from 2 to"), (["a", None], "paper 1 has no"), ([1, 2], "nothing to learn")]
)
def test_unusable_labels_are_refused(small_model, tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        oag.load_model(small_model).finetune([{"title": "graph", "label": label} for label in labels], tmp_path)
