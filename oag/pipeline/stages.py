"""The eight stages of the pipeline, declared in `STAGES` at the end of this module.

Each stage imports what it needs only when it runs, so that commands that do not use Spark start quickly.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from oag.graph.lake.file_fingerprints import DIGEST_CACHE, content_digests, file_fingerprints
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.schema.entities import LINKED_KINDS, TABLE_OF
from oag.pipeline import benchmarking, ingesting, retraining
from oag.pipeline.failures import run_acceptances
from oag.pipeline.large_snapshots import needs_spark
from oag.pipeline.runs import Run
from oag.pipeline.sharding import shard_inputs, summarise_shards, write_shard_folder
from oag.pipeline.trainer import describe_losses
from oag.pipeline.versions import BUILD_CODE, SHARD_CODE, code_version, dump_version, link_version
from oag.progress import step


@dataclass(frozen=True)
class Stage:
    """One step of the pipeline. Its *result* is the JSON that `execute` returns, which goes into its manifest."""

    name: str
    previous: str | None
    """The stage that must be up to date before this one runs."""
    execute: Callable[[Run, Location], Json]
    """Does the work, given the run and an empty scratch folder."""
    inputs: Callable[[Run], object]
    """Returns the values that the output depends on, apart from the previous stage. They go into the fingerprint."""
    output_exists: Callable[[Run, Json], bool]
    """Returns whether the output that a result describes is still there."""
    summary: Callable[[Json], str]
    """Describes a result in one line."""


def _link(run: Run, scratch: Location) -> Json:
    """Apply the corrections and takedowns, and then link the records that remain."""
    from oag.etl.corrections.journal import Outcomes
    from oag.etl.link.stage import link_all
    from oag.etl.takedowns.remaining import remaining_records
    from oag.pipeline.apply_corrections import BuildContext, apply_corrections
    from oag.pipeline.decisions import relinked_authors

    spark, parsed, folder = run.spark(), list(run.parsed_folders.values()), run.work / "link"
    ancestors = run.lake.kept_lineage(run.parent.name) if run.parent else []
    build = BuildContext(spark, parsed, run.snapshot, ancestors, scratch / "corrections")
    outcomes, relinked = run.outcomes or Outcomes(), relinked_authors(run.parent, run.corrections)
    pairs, removals = apply_corrections(build, run.corrections, outcomes, folder, show_names=not run.is_scheduled)
    records, evidence = remaining_records(spark, parsed, folder), run.snapshot.evidence
    result = link_all(spark, parsed, records, folder, evidence, run.parent, pairs, scratch, link_version(), relinked)
    return result | removals


def _summarise_link(result: Json) -> str:
    """Describe the link stage's result in one line. The *audit* tests the linker on papers with their DOIs hidden."""
    parts = [f"{sum(counts['links'] for counts in result['kinds'].values()):,} links"]
    if uncompared := sum(counts["uncompared_pairs"] for counts in result["kinds"].values()):
        parts.append(f"{uncompared:,} pairs left uncompared in oversized blocks")
    if dropped := sum(counts["dropped_links"] for counts in result["kinds"].values()):
        parts.append(f"{dropped:,} weak links dropped from oversized components")
    if audit := result["audit"]:
        estimates = (
            f"{name} {estimate['value']} ({estimate['low']:.3f} to {estimate['high']:.3f})"
            for name in ("precision", "recall")
            if (estimate := audit[name])["value"] is not None
        )
        parts.append(f"audit of paper links against DOIs: {' and '.join(estimates)}")
        if unaudited := result.get("unaudited"):
            parts.append(f"too few shared DOIs to audit {', '.join(unaudited)}")
    return "; ".join(parts)


def _merge(run: Run, scratch: Location) -> Json:
    """Write the snapshot's tables from the linked records, and then its metrics and its changes."""
    from oag.etl.merge.changes import write_changes
    from oag.etl.merge.metrics import write_metrics
    from oag.etl.merge.stage import merge

    history = run.lake.history()  # It includes withdrawn and removed snapshots, whose ids must not be used again.
    first_free_id = max(((snapshot.manifest or {})["merge"]["next_id"] for snapshot in history), default=1)
    spark, parsed = run.spark(), list(run.parsed_folders.values())
    # Affiliation strings may be read differently if the linker has changed since the parent snapshot.
    links = [run.result_of("link"), *([(run.parent.manifest or {})["link"]] if run.parent else [])]
    linker_changed = len({link["kinds"]["affiliation"].get("version") for link in links}) > 1
    result = merge(
        spark, parsed, run.work / "link", run.snapshot, run.parent, first_free_id, run.settings.merge, scratch,
        linker_changed=linker_changed, published=history,
    )  # fmt: skip
    with step("computing the citation metrics"):
        result["rows"] |= write_metrics(run.spark(), run.snapshot, scratch / "measures")
    with step("listing the changes"):
        is_large = needs_spark(run.settings.spark, run.snapshot, run.parent)
        result["rows"] |= write_changes(run.snapshot, run.parent, scratch / "changes", spark if is_large else None)
    return result


def _summarise_merge(result: Json) -> str:
    """Describe the merge stage's result in one line: the numbers of papers, authors, citations and so on."""
    return ", ".join(f"{result['rows'][name]:,} {name}" for name in (*map(TABLE_OF.get, LINKED_KINDS), "citations"))


def _check(run: Run, scratch: Location) -> Json:
    """Run the gates on the snapshot, and write its report."""
    from oag.etl.io.caching import infrequent_gc
    from oag.etl.sources.catalogue import SOURCES

    # Fewer garbage collections save a third of the time that Great Expectations takes to load.
    with infrequent_gc():
        from oag.quality.stage import check_snapshot

    manifests = {stage: read_manifest(run.manifest_file(stage)) or {} for stage in ("ingest", "link", "merge")}
    results = {stage: manifest["result"] for stage, manifest in manifests.items()}
    results["seconds"] = {stage: manifest["seconds"] for stage, manifest in manifests.items()}
    results["paper_formats"] = {dump.source: list(SOURCES[dump.source].paper_formats) for dump in run.dumps}
    records = {source: folder / "records" for source, folder in run.parsed_folders.items()}
    acceptances = run_acceptances(run)
    spark = run.spark() if needs_spark(run.settings.spark, run.snapshot, run.parent) else None
    with step("validating with Great Expectations"):
        return check_snapshot(
            run.snapshot, run.parent, results, run.settings.check, scratch, records, acceptances, spark
        )


def _check_inputs(run: Run) -> object:
    """Return what the check depends on. That includes the tables' digests, so a changed table is checked again.

    A large snapshot's files are identified by their fingerprints instead, so that this machine need not read them.
    """
    files: object
    if needs_spark(run.settings.spark, run.snapshot):
        files = file_fingerprints(run.snapshot.table_files)
    else:
        digests = content_digests(run.snapshot.table_files, run.work / DIGEST_CACHE)
        files = [(file.parent.name, file.name, file.stat().st_size, digest) for file, digest in digests.items()]
    return asdict(run.settings.check), files, run_acceptances(run), code_version("quality")


def _summarise_check(result: Json) -> str:
    """Describe the check stage's result in one line: how many checks passed, and any accepted failures."""
    if accepted := result["accepted"]:
        return f"{result['expectations'] - len(accepted)} expectations hold; accepted: {', '.join(accepted)}"
    return f"all {result['expectations']} expectations hold"


def _publish(run: Run, scratch: Location) -> Json:
    """Publish the snapshot, with the results of the earlier stages in its manifest."""
    from oag.graph.publish import publish

    content, spark = {}, None
    if run.snapshot.manifest is None:  # Otherwise this call only finishes a publication that was interrupted.
        settings = asdict(run.settings.merge)
        content = {"inputs": run.input_digest, "code": code_version(*BUILD_CODE), "settings": settings}
        dumps = {dump.source: {"version": dump_version(dump), "file": str(dump.locations[0])} for dump in run.dumps}
        content |= {"dumps": dumps} | {stage: run.result_of(stage) for stage in ("ingest", "link", "merge", "check")}
        spark = run.spark() if needs_spark(run.settings.spark, run.snapshot) else None
    with step("writing oag.duckdb"):
        result = publish(run.lake, run.snapshot, run.parent_name, content, run.settings.publish, scratch, spark)
    remove_tree(run.work / "link")
    return result


def _write_shards(run: Run, scratch: Location) -> Json:
    return write_shard_folder(run.spark(), run.snapshot, run.shards, run.settings.shards, scratch)


def summarise_model(result: Json) -> str:
    """Describe a trained model in one line, from its manifest."""
    name = f"model {result['model']}"
    if losses := describe_losses(result):
        return f"{name}: {losses}"
    if tasks := [task["task"] for task in result.get("comparison", ())]:
        return f"{name}, which is no worse than its baselines on {', '.join(tasks)}"
    if "validation_loss" not in result:
        return f"{name}, with no validation papers to score it on"
    loss, baseline = result["validation_loss"], result["typed_unigram_loss"]
    return f"{name}, validation loss {loss:.2f} against {baseline:.2f} for a unigram model of each entity type"


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "ingest", previous=None, execute=ingesting.ingest_dumps, summary=ingesting.summarise,
            inputs=ingesting.inputs,
            output_exists=lambda run, _: all((path / MANIFEST).is_file() for path in run.parsed_folders.values()),
        ),
        Stage(
            "link", previous="ingest", execute=_link, summary=_summarise_link,
            inputs=lambda run: (run.corrections, run.outcomes, run.parent_name, code_version(*BUILD_CODE)),
            output_exists=lambda run, _: (run.work / "link").is_dir() and run.snapshot.evidence.is_dir(),
        ),
        Stage(
            "merge", previous="link", execute=_merge, summary=_summarise_merge,
            inputs=lambda run: (asdict(run.settings.merge), [snapshot.name for snapshot in run.lake.history()]),
            output_exists=lambda run, result: all(run.snapshot.table(name).is_dir() for name in result["rows"]),
        ),
        Stage(
            "check", previous="merge", execute=_check, summary=_summarise_check, inputs=_check_inputs,
            output_exists=lambda run, _: run.snapshot.report.is_file(),
        ),
        Stage(  # The runner decides whether this stage is done from the snapshot's own manifest.
            "publish", previous="check", execute=_publish, summary=lambda result: result["database"],
            inputs=lambda run: None, output_exists=lambda run, _: False,
        ),
        Stage(
            "shards", previous="publish", execute=_write_shards, summary=summarise_shards,
            inputs=lambda run: (shard_inputs(run.settings.shards), code_version(*SHARD_CODE)),
            output_exists=lambda run, _: (run.shards / SHARD_MANIFEST).is_file(),
        ),
        Stage(
            "pretrain", previous="publish", execute=retraining.retrain, summary=summarise_model,
            inputs=lambda run: (retraining.model_inputs(run), run.settings.retrain.promote),
            output_exists=retraining.is_still_valid,
        ),
        Stage(
            "benchmarks", previous="publish", execute=benchmarking.build_and_score,
            summary=benchmarking.summarise_sets, inputs=benchmarking.inputs, output_exists=benchmarking.sets_exist,
        ),
    )
}  # fmt: skip
