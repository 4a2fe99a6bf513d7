"""The benchmarks stage, which builds a snapshot's benchmark sets and then scores its models on them."""

from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import file_fingerprints
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location, locate
from oag.graph.lake.models import finished_models, model_for_snapshot, trained_on
from oag.pipeline.parsed import parsed_dumps
from oag.pipeline.runs import Run
from oag.pipeline.versions import BENCHMARK_CODE, code_version, digest
from oag.progress import format_count, info, step

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

SCORING_METHOD = "encoder"
"""The method with which the stage scores a model."""
UNSUPPORTED_FILE = "unsupported.json"
"""The file that records why the snapshot cannot support some tasks, so that they are not attempted again."""


def _recipe(run: Run) -> str:
    """Return a digest of the settings, files and code that all benchmark sets depend on, to detect stale sets."""
    settings = asdict(run.settings.benchmarks)
    paths = [locate(settings[name]) for name in run.settings.benchmarks.FILES if settings[name]]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"settings of benchmarks: {missing[0]}: no such file or folder")
    files: list[Location] = [*paths, *(file for path in paths if path.is_dir() for file in path.rglob("*"))]
    fingerprints = file_fingerprints([file for file in files if not file.is_dir()]).items()
    return digest(settings | {"tasks": (), "run_methods": False}, sorted(fingerprints), code_version(*BENCHMARK_CODE))


def _models_to_score(run: Run) -> list[str]:
    """Return the names of the snapshot's newest model and of the model that it was compared with.

    If the snapshot has no model, the one last promoted on an ancestor is used. A model of a later or a withdrawn
    snapshot is never scored, since it may have been trained on this snapshot's test papers.
    """
    if not run.settings.benchmarks.run_methods:
        return []
    models, lineage = finished_models(run.lake), run.lake.lineage(run.snapshot.name)
    if snapshot_models := [model for model in models if trained_on(model) == run.snapshot.name]:
        names = [snapshot_models[-1]["model"], snapshot_models[-1].get("compared_with")]
    else:
        names = [(model_for_snapshot(run.lake, run.snapshot.name) or {}).get("model")]
    allowed = {model["model"] for model in models if trained_on(model) in lineage}
    return [name for name in names if name and name in allowed]


def inputs(run: Run) -> object:
    """Return the values whose change makes the benchmarks stage run again: settings, files, code, tasks and models."""
    return _recipe(run), run.settings.benchmarks.tasks, _models_to_score(run)


def sets_exist(run: Run, result: Json) -> bool:
    """Return whether all the sets that the stage's result lists are still there."""
    return all((run.lake.benchmarks(run.snapshot.name) / name / MANIFEST).is_file() for name in result.get("sets", ()))


def _source_records(spark: "SparkSession", lake: Lake, snapshot: Snapshot, scratch: Location) -> "DataFrame | None":
    """Return the snapshot's parsed source records, without those taken down. Return None if any are no longer kept."""
    from oag.etl.corrections.lines import takedowns_of
    from oag.etl.corrections.stored import load_corrections
    from oag.etl.records import RECORDS
    from oag.etl.takedowns.remaining import parsed_records, remaining_records, write_remaining
    from oag.etl.takedowns.resolving import with_exact_fallback

    if not all(folders := parsed_dumps(lake, (snapshot.manifest or {})["ingest"])):
        return None
    parsed, takedowns = list(filter(None, folders)), takedowns_of(load_corrections(snapshot.path))
    takedowns = list(map(with_exact_fallback, takedowns))
    write_remaining(parsed_records(spark, parsed), takedowns, scratch, scratch / "matches")
    return remaining_records(spark, parsed, scratch).select(*RECORDS.names)


def build_and_score(run: Run, scratch: Location) -> Json:
    """Build the snapshot's missing or stale benchmark sets, and score its models on them.

    Return the sizes of the `sets`, the reasons for `unsupported` tasks, and the `scores`. Spark is started only if a
    set has to be built.
    """
    from oag.benchmarks.catalogue import TASKS, task_named

    settings, folder, recipe = run.settings.benchmarks, run.lake.benchmarks(run.snapshot.name), _recipe(run)
    tasks = list(dict.fromkeys(map(task_named, settings.tasks))) or list(TASKS.values())
    recorded = read_manifest(run.work / UNSUPPORTED_FILE) or {}
    reasons = recorded["reasons"] if recorded.get("recipe") == recipe else {}
    manifests = {task.name: read_manifest(folder / task.name / MANIFEST) or {} for task in tasks}
    if stale := [task for task in tasks if task.name not in reasons and manifests[task.name].get("recipe") != recipe]:
        from oag.benchmarks.builder.views import SnapshotViews
        from oag.benchmarks.building import build_sets

        with step("building the sets"):
            spark = run.spark()
            records = _source_records(spark, run.lake, run.snapshot, scratch / "records")
            views = SnapshotViews(spark, run.snapshot, records, settings, scratch)
            for name, outcome in build_sets(stale, views, folder, recipe).items():
                if isinstance(outcome, str):  # The reason why the task is unsupported.
                    reasons[name] = outcome
                else:
                    manifests[name] = outcome
        if records is not None:  # Otherwise a task might become possible once the dumps are parsed again.
            write_manifest(run.work / UNSUPPORTED_FILE, {"recipe": recipe, "reasons": reasons})
    unbuilt = [name for name in manifests if not (folder / name / MANIFEST).is_file()]
    unsupported = {name: reasons[name] for name in unbuilt if name in reasons}
    for name, reason in unsupported.items():
        info(f"  {name} is skipped: {reason}")
    sets = {name: manifest["rows"] for name, manifest in manifests.items() if name not in unsupported}
    result = {"sets": sets, "unsupported": unsupported}
    if not sets:
        return result | {"skipped": "the snapshot supports none of these tasks"}
    return result | {"scores": _score_models(run, [folder / name for name in sets])}


def _score_models(run: Run, folders: list[Location]) -> Json:
    """Score the trivial baseline (`floor`) and the snapshot's models on each set. Return `{task: {name: score}}`."""
    if not (models := _models_to_score(run)):
        return {}
    if not all(map(find_spec, ("torch", "transformers", "lightgbm"))):
        info("  the model is not scored, since that needs oag's extra `bench`")
        return {}
    from oag.benchmarks.baselines.catalogue import METHODS
    from oag.benchmarks.runner import result_file, run_method
    from oag.benchmarks.sets import OUTDATED, BenchmarkSet

    def cached_result(dataset: BenchmarkSet, method: str, **options: str) -> Json:
        """Return the method's recorded result on the set, or run the method if there is none."""
        file = result_file(dataset, method, options, "test", 0)
        return read_manifest(file) or run_method(dataset, method, options)

    scores: Json = {}
    for dataset in map(BenchmarkSet, folders):
        task, metric = dataset.manifest["task"], dataset.manifest["metric"]
        if SCORING_METHOD not in METHODS[task]:
            continue
        if dataset.is_outdated:
            info(f"  {task} is not scored: it was {OUTDATED}")
            continue
        try:
            results = {"floor": cached_result(dataset, "floor")}
            for name in models:
                results[name] = cached_result(dataset, SCORING_METHOD, encoder=str(run.lake.model(name)))
        except InputError as error:
            info(f"  {task} is not scored: {error}")
            continue
        scores[task] = {name: result["metrics"].get(metric) for name, result in results.items()}
        info(f"  {task}, {metric}: {', '.join(f'{name} {value}' for name, value in scores[task].items())}")
    return scores


def summarise_sets(result: Json) -> str:
    """Describe the benchmarks stage's result in one line: the sets, and the number of tasks skipped."""
    sets, skipped = result["sets"], len(result["unsupported"])
    return f"{format_count(len(sets), 'set')} ({', '.join(sets)}); {format_count(skipped, 'task')} skipped"
