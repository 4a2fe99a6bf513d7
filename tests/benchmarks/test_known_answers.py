"""Scores that others have reported on public data."""

import pytest

from tests.benchmarks.sets import imported, metrics
from tests.lakes import cli


@pytest.mark.parametrize(
    ("task", "folder", "method", "metric", "known", "within"),
    [
        ("snd", "name-disambiguation/arnetminer-109", "floor", "pairwise_f1", 0.503, 5e-4),
        ("affiliation-alignment", "entity-alignment/oag-affiliation", "floor", "f1", 0.6667, 0),
        ("paper-influence", "influence/ieee-vis", "citations", "map", 0.582, 5e-4),
        ("author-influence", "influence/scholar-citations", "floor", "rmse", 12_592, 0.5),
        ("qa", "academic-qa/scifact", "bm25", "ndcg@10", 0.662, 0.01),
    ],
)
def test_simple_rules(real_data, tmp_path, task, folder, method, metric, known, within):
    bench_set = imported(tmp_path, task, real_data / "bench" / folder, "--split=test")
    scores = metrics(cli("bench", "run", bench_set.folder, method, "--format=json"))
    assert scores[metric] == pytest.approx(known, abs=within)


@pytest.mark.parametrize(("name", "loss"), [("tpms", 0.2814), ("specter_mfr", 0.2375)])
def test_the_reviewer_sets_own_predictions(real_data, tmp_path, name, loss):
    folder = real_data / "bench/reviewer-recommendation/gold-standard"
    bench_set, file = imported(tmp_path, "reviewer-expertise", folder), folder / f"predictions/{name}_d_20_1_ta.json"
    assert metrics(cli("bench", "score", bench_set.folder, file, "--format=json")) == {"loss": loss}
