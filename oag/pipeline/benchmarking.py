"""The benchmarks stage: build a snapshot's sets, then let the quick methods sit them with its models."""

from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import stamps_of
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location, locate
from oag.graph.lake.models import finished_models, model_for, trained_on
from oag.pipeline.parsed import parsed_dumps
from oag.pipeline.runs import Run
from oag.pipeline.versions import code_version, digest
from oag.progress import note, step

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

QUICK = "encoder"
BUILDER_CODE = ("benchmarks", "graph/duckdb/exposure.py", "etl/merge/exposure.py")


def _recipe(run: Run) -> str:
    """What decides a set, whichever others are built with it."""
    settings = asdict(run.settings.benchmarks)
    places = [locate(settings[name]) for name in run.settings.benchmarks.FILES if settings[name]]
    if absent := [place for place in places if not place.exists()]:
        raise InputError(f"settings of benchmarks: {absent[0]}: no such file or folder")
    files: list[Location] = [*places, *(file for place in places if place.is_dir() for file in place.rglob("*"))]
    stamps = stamps_of([file for file in files if not file.is_dir()]).items()
    return digest(settings | {"tasks": (), "run_methods": False}, sorted(stamps), code_version(*BUILDER_CODE))


def _models(run: Run) -> list[str]:
    """The snapshot's newest model and the one that it was compared with, or else the last before it.

    A model of a later or a withdrawn snapshot is left out, since it may have trained on this one's test papers.
    """
    if not run.settings.benchmarks.run_methods:
        return []
    own = [one for one in finished_models(run.lake) if trained_on(one) == run.snapshot.name]
    newest = own[-1] if own else model_for(run.lake, run.snapshot.name)
    names = [newest["model"], newest.get("compared_with") if own else None] if newest else []
    lineage = run.lake.lineage(run.snapshot.name)
    fit = {one["model"] for one in finished_models(run.lake) if trained_on(one) in lineage}
    return [name for name in names if name and name in fit]


def depends_on(run: Run) -> object:
    return _recipe(run), run.settings.benchmarks.tasks, _models(run)


def is_intact(run: Run, result: Json) -> bool:
    return all((run.lake.benchmarks(run.snapshot.name) / name / MANIFEST).is_file() for name in result.get("sets", ()))


def records_of(spark: "SparkSession", lake: Lake, snapshot: Snapshot, scratch: Location) -> "DataFrame | None":
    """What the sources themselves said, less the takedowns."""
    from oag.etl.corrections.lines import takedowns_of
    from oag.etl.corrections.stored import load_corrections
    from oag.etl.takedowns.remaining import parsed_records, remaining_frame, write_remaining
    from oag.etl.takedowns.resolving import at_least_exact

    if not all(folders := parsed_dumps(lake, (snapshot.manifest or {})["ingest"])):
        return None
    parsed, takedowns = list(filter(None, folders)), takedowns_of(load_corrections(snapshot.path))
    write_remaining(parsed_records(spark, parsed), list(map(at_least_exact, takedowns)), scratch, scratch / "matches")
    return remaining_frame(spark, parsed, scratch)


def examine(run: Run, scratch: Location, start: Callable[[Run], "SparkSession"]) -> Json:
    from oag.benchmarks.catalogue import TASKS, task_named

    settings, folder, recipe = run.settings.benchmarks, run.lake.benchmarks(run.snapshot.name), _recipe(run)
    tasks = list(dict.fromkeys(map(task_named, settings.tasks))) or list(TASKS.values())
    known = read_manifest(run.work / "unsupported.json") or {}
    reasons = known["reasons"] if known.get("recipe") == recipe else {}
    cards = {task.name: read_manifest(folder / task.name / MANIFEST) or {} for task in tasks}
    if due := [task for task in tasks if task.name not in reasons and cards[task.name].get("recipe") != recipe]:
        from oag.benchmarks.build_context import Stock
        from oag.benchmarks.building import build_sets

        with step("building the sets"):
            spark = start(run)
            records = records_of(spark, run.lake, run.snapshot, scratch / "records")
            stock = Stock(spark, run.snapshot, records, settings, scratch)
            built = build_sets(due, stock, folder, recipe)
        cards |= {name: one for name, one in built.items() if not isinstance(one, str)}
        reasons |= {name: one for name, one in built.items() if isinstance(one, str)}
        if stock.records is not None:  # Else parsing the dumps again would change the answer.
            write_manifest(run.work / "unsupported.json", {"recipe": recipe, "reasons": reasons})
    reasons = {name: why for name, why in reasons.items() if not (folder / name / MANIFEST).is_file()}
    for name in (name for name in cards if name in reasons):
        note(f"  {name} is skipped: {reasons[name]}")
    sets = {name: card["rows"] for name, card in cards.items() if name not in reasons}
    result = {"sets": sets, "unsupported": {name: reasons[name] for name in cards if name in reasons}}
    if not sets:
        return result | {"skipped": "the snapshot supports none of these tasks"}
    return result | {"scores": _sit(run, [folder / name for name in sets])}


def _sit(run: Run, folders: list[Location]) -> Json:
    """Each set's first metric, for each model."""
    if not (models := _models(run)):
        return {}
    if not all(map(find_spec, ("torch", "transformers", "lightgbm"))):
        note("  no method is run with the model, since that needs oag's extra `bench`")
        return {}
    from oag.benchmarks.baselines.catalogue import METHODS
    from oag.benchmarks.runner import result_file, sit
    from oag.benchmarks.sets import OUTDATED, Set

    def result(exam: Set, method: str, **options: str) -> Json:
        return read_manifest(result_file(exam, method, options, "test", 0)) or sit(exam, method, options)

    scores: Json = {}
    for exam in (one for one in map(Set, folders) if QUICK in METHODS[one.card["task"]]):
        if exam.is_outdated:
            note(f"  {exam.card['task']} is not scored: it was {OUTDATED}")
            continue
        try:
            results = {"floor": result(exam, "floor")}
            results |= {name: result(exam, QUICK, encoder=str(run.lake.model(name))) for name in models}
        except InputError as error:
            note(f"  {exam.card['task']} is not sat: {error}")
            continue
        metric = exam.card["metric"]
        own = scores[exam.card["task"]] = {name: one["metrics"].get(metric) for name, one in results.items()}
        note(f"  {exam.card['task']}, {metric}: {', '.join(f'{name} {value}' for name, value in own.items())}")
    return scores


def summarise_sets(result: Json) -> str:
    return f"{len(result['sets'])} sets ({', '.join(result['sets'])}); {len(result['unsupported'])} tasks skipped"
