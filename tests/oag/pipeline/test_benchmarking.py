"""Which models the benchmarks stage scores, and on which sets."""

from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.lake.models import current_model
from oag.pipeline import benchmarking
from oag.pipeline.runs import Run
from oag.pipeline.settings import load_settings
from tests.releases import unpack_release


def first_release_run(folder):
    """Return a `Run` on the lake that the first release of oag built."""
    lake = Lake.at(unpack_release(folder) / "lake")
    return Run(lake, lake.published(), load_settings())


def test_a_set_that_an_earlier_release_built_is_not_scored(tmp_path, capsys):
    run = first_release_run(tmp_path)
    assert benchmarking._score_models(run, [run.lake.benchmarks("may") / "paper-topics"]) == {}
    assert "paper-topics is not scored: it was built by an earlier release" in capsys.readouterr().err


def test_a_model_of_a_later_snapshot_is_not_scored(tmp_path):
    run = first_release_run(tmp_path)
    model = current_model(run.lake)
    write_manifest(run.lake.model("later") / MANIFEST, model | {"model": "later", "shards": {"snapshot": "june"}})
    write_manifest(run.lake.model(model["model"]) / MANIFEST, model | {"compared_with": "later"})
    assert benchmarking._models_to_score(run) == [model["model"]]
