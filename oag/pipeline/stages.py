"""The eight stages of the pipeline, declared in `STAGES` at the end of this module.

Each stage imports what it needs only when it runs, so that commands that do not use Spark start quickly.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import DIGEST_CACHE, content_digests
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.schema.entities import LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import OUTCOMES
from oag.pipeline import benchmarking, retraining
from oag.pipeline.failures import run_acceptances
from oag.pipeline.incomplete import refuse_incomplete
from oag.pipeline.parsed import find_reusable_parse, parsed_folder
from oag.pipeline.runs import Run
from oag.pipeline.sharding import shard_inputs, summarise_shards, write_shard_folder
from oag.pipeline.versions import BUILD_CODE, SHARD_CODE, code_version, dump_version, link_version
from oag.progress import info, step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from oag.etl.ingest.dumps import Dump

MAX_CONCURRENT_BYTES = 512 * 2**20
"""Dumps that are smaller than this in total are parsed concurrently, because one alone would not fill the cores.

Larger dumps are parsed in turn, so that a bad one is refused without waiting for the others.
"""


@dataclass(frozen=True)
class Stage:
    """One step of the pipeline. Its *result* is the JSON that `execute` returns, which goes into its manifest."""

    name: str
    previous: str | None
    """The stage that must be up to date before this one runs."""
    execute: Callable[[Run, Location], Json]
    """Does the work, given the run and an empty scratch folder."""
    inputs: Callable[[Run], object]
    """Returns all that decides the output, apart from the previous stage. It goes into the stage's fingerprint."""
    output_exists: Callable[[Run, Json], bool]
    """Returns whether the output that a result describes is still there."""
    summary: Callable[[Json], str]
    """Describes a result in one line."""


def result_of(run: Run, stage: str) -> Json:
    """Return the result of a stage that has finished."""
    return dict((read_manifest(run.manifest_file(stage)) or {})["result"])


def _spark(run: Run) -> "SparkSession":
    """Return the Spark session. Without dumps, it is sized for four times the snapshot's compressed tables."""
    from oag.graph.spark import start_spark

    input_bytes = sum(dump.size for dump in run.dumps) or 4 * run.snapshot.table_bytes
    return start_spark(run.settings.spark, run.lake.scratch / "spark", input_bytes)


def _parsed_folders(run: Run) -> dict[str, Location]:
    """Return the folder of each source's parsed dump."""
    return {dump.source: parsed_folder(run.lake, dump.source, dump.fingerprints) for dump in run.dumps}


def _parse_dump(run: Run, dump: "Dump", folder: Location, scratch: Location) -> None:
    """Parse one dump into `folder`, reusing any files that are unchanged since an earlier dump."""
    from oag.etl.ingest.stage import ingest

    earlier = find_reusable_parse(run.lake, dump)
    unchanged = f", {len(earlier.file_indexes)} unchanged" if earlier else ""
    with step(f"reading {dump.source}: {len(dump.files)} file{'s' * (len(dump.files) > 1)}{unchanged}"):
        counts = ingest(_spark(run), dump, folder, scratch / dump.source, earlier)
    write_manifest(folder / MANIFEST, {"inputs": dump.fingerprints, **counts})


def _ingest(run: Run, scratch: Location) -> Json:
    """Parse the dumps that are not parsed yet, and refuse any that are incomplete or have too many bad records."""
    from oag.etl.ingest.completeness import faults_in_counts
    from oag.etl.ingest.plan import check_free_disk
    from oag.etl.ingest.stage import check_reject_share
    from oag.graph.spark import run_concurrently

    folders = _parsed_folders(run)
    unparsed = [dump for dump in run.dumps if not read_manifest(folders[dump.source] / MANIFEST)]
    is_small = sum(dump.size for dump in unparsed) < MAX_CONCURRENT_BYTES
    faults = {dump.source: dump.faults for dump in run.dumps}
    if isinstance(run.lake.root, Path):
        check_free_disk(unparsed, run.lake.root)
    if len(unparsed) > 1 and is_small:
        _spark(run)  # Start the session before the threads ask for it.
        run_concurrently(*(partial(_parse_dump, run, dump, folders[dump.source], scratch) for dump in unparsed))
    sources = {}
    for dump in run.dumps:
        folder = folders[dump.source]
        if dump not in unparsed:
            info(f"  {dump.source} is unchanged, and parsed already")
        elif not read_manifest(folder / MANIFEST):
            # Refuse before a long parse. Small dumps are all parsed first, so that one refusal names every cause.
            if not is_small:
                refuse_incomplete(run, faults)
            _parse_dump(run, dump, folder, scratch)
        counts = sources[dump.source] = read_manifest(folder / MANIFEST) or {}
        check_reject_share(dump.source, counts, run.settings.ingest)
        counts["ignored"] = [file.name for file in dump.ignored]
        parse_faults = faults_in_counts(dump.source, dump.files, dump.ignored, counts, run.settings.ingest)
        faults[dump.source] = [*dump.faults, *parse_faults]
        if counts["ignored"]:
            info(f"  ignored {', '.join(counts['ignored'][:5])}{', …' * (len(dump.ignored) > 5)}")
        if reasons := counts["reject_reasons"]:
            by_reason = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            info(f"  rejected, and listed in `rejects`: {by_reason} (first: {counts['first_reject']})")
    if not any(counts["records"] for counts in sources.values()):
        raise InputError("only registries were given: add a source of papers, such as --dblp PATH")
    return {"sources": sources, "accepted": refuse_incomplete(run, faults)}


def _ingest_inputs(run: Run) -> object:
    """Return what decides the ingest. Accepted gates are left out, or accepting a later gate would repeat the stage."""
    folders = _parsed_folders(run)
    return [(folders[dump.source].name, dump_version(dump)) for dump in run.dumps], asdict(run.settings.ingest)


def _summarise_ingest(result: Json) -> str:
    sources = result["sources"]
    records = {source: counts["records"] for source, counts in sources.items() if counts["records"]}
    by_source = ", ".join(f"{source} {count:,}" for source, count in records.items())
    registry_entries = sum((Counter(counts.get("listed")) for counts in sources.values()), Counter[str]())
    files = [file for counts in sources.values() for file in counts["files"]]
    outcomes = {outcome: sum(file.get(outcome, 0) for file in files) for outcome in OUTCOMES if outcome != "accepted"}
    others = {**registry_entries, **outcomes}
    details = "".join(f", {count:,} {label.replace('_', ' ')}" for label, count in others.items() if count)
    details += f"; accepted: {', '.join(result['accepted'])}" if result["accepted"] else ""
    return f"{sum(records.values()):,} records ({by_source}){details}"


def _link(run: Run, scratch: Location) -> Json:
    """Apply the corrections and takedowns, and then link the records that remain."""
    from oag.etl.link.stage import link_all
    from oag.etl.takedowns.remaining import remaining_records
    from oag.pipeline.apply_corrections import Build, apply_corrections

    spark, parsed, folder = _spark(run), list(_parsed_folders(run).values()), run.work / "link"
    ancestors = run.lake.kept_lineage(run.parent.name) if run.parent else []
    build = Build(spark, parsed, run.snapshot, ancestors, link_version(), scratch / "corrections")
    pairs, removals = apply_corrections(build, run.corrections, folder, show_names=not run.is_scheduled)
    records, evidence = remaining_records(spark, parsed, folder), run.snapshot.evidence
    return link_all(spark, parsed, records, folder, evidence, run.parent, pairs, scratch, link_version()) | removals


def _summarise_link(result: Json) -> str:
    parts = [f"{sum(counts['links'] for counts in result['kinds'].values()):,} links"]
    if uncompared := sum(counts["uncompared_pairs"] for counts in result["kinds"].values()):
        parts.append(f"{uncompared:,} pairs left uncompared in oversized blocks")
    if audit := result["audit"]:
        estimates = (
            f"{name} {estimate['value']} ({estimate['low']:.3f} to {estimate['high']:.3f})"
            for name in ("precision", "recall")
            if (estimate := audit[name])["value"] is not None
        )
        parts.append(f"with DOIs hidden, {' and '.join(estimates)}")
        if unaudited := result.get("unaudited"):
            parts.append(f"too few shared DOIs to audit {', '.join(unaudited)}")
    return "; ".join(parts)


def _merge(run: Run, scratch: Location) -> Json:
    """Write the snapshot's tables from the linked records, and then its metrics."""
    from oag.etl.merge.metrics import write_metrics
    from oag.etl.merge.stage import merge

    history = run.lake.history()  # It includes withdrawn and removed snapshots, whose ids must not be used again.
    first_free_id = max(((snapshot.manifest or {})["merge"]["next_id"] for snapshot in history), default=1)
    spark, parsed = _spark(run), list(_parsed_folders(run).values())
    # Affiliation strings may be read differently if the linker has changed since the parent snapshot.
    links = [result_of(run, "link"), *([(run.parent.manifest or {})["link"]] if run.parent else [])]
    linker_changed = len({link["kinds"]["affiliation"].get("version") for link in links}) > 1
    result = merge(
        spark, parsed, run.work / "link", run.snapshot, run.parent, first_free_id, run.settings.merge, scratch,
        is_reread=linker_changed, published=history,
    )  # fmt: skip
    with step("counting citations, h-indices and PageRank"):
        result["rows"] |= write_metrics(_spark(run), run.snapshot, scratch / "measures")
    return result


def _summarise_merge(result: Json) -> str:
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
    records = {source: folder / "records" for source, folder in _parsed_folders(run).items()}
    with step("validating with Great Expectations"):
        return check_snapshot(
            run.snapshot, run.parent, results, run.settings.check, scratch, records, run_acceptances(run)
        )


def _check_inputs(run: Run) -> object:
    """Return what decides the check. The tables' digests are included, so a table that changes is checked again."""
    digests = content_digests(run.snapshot.table_files, run.work / DIGEST_CACHE)
    files = [(file.parent.name, file.name, file.stat().st_size, digest) for file, digest in digests.items()]
    return asdict(run.settings.check), files, run_acceptances(run), code_version("quality")


def _summarise_check(result: Json) -> str:
    if accepted := result["accepted"]:
        return f"{result['expectations'] - len(accepted)} expectations hold; accepted: {', '.join(accepted)}"
    return f"all {result['expectations']} expectations hold"


def _publish(run: Run, scratch: Location) -> Json:
    """Publish the snapshot, with the results of the earlier stages in its manifest."""
    from oag.graph.publish import publish

    content = {}
    if run.snapshot.manifest is None:
        content = {"inputs": run.inputs, "code": code_version(*BUILD_CODE), "settings": asdict(run.settings.merge)}
        content["dumps"] = {
            dump.source: {"version": dump_version(dump), "file": str(dump.locations[0])} for dump in run.dumps
        }
        content |= {stage: result_of(run, stage) for stage in ("ingest", "link", "merge", "check")}
    with step("writing oag.duckdb"):
        result = publish(run.lake, run.snapshot, run.parent_name, content, run.settings.publish, scratch)
    remove_tree(run.work / "link")
    return result


def _write_shards(run: Run, scratch: Location) -> Json:
    return write_shard_folder(_spark(run), run.snapshot, run.shards, run.settings.shards, scratch)


def summarise_model(result: Json) -> str:
    """Describe a trained model in one line, from its manifest."""
    if "validation_loss" not in result:
        return f"model {result['model']}, with no validation papers to score it on"
    losses = f"validation loss {result['validation_loss']:.2f} against {result['unigram_loss']:.2f} for a unigram model"
    return f"model {result['model']}, {losses}"


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "ingest", previous=None, execute=_ingest, summary=_summarise_ingest, inputs=_ingest_inputs,
            output_exists=lambda run, _: all((path / MANIFEST).is_file() for path in _parsed_folders(run).values()),
        ),
        Stage(
            "link", previous="ingest", execute=_link, summary=_summarise_link,
            inputs=lambda run: (run.corrections, run.parent_name, code_version(*BUILD_CODE)),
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
            "benchmarks", previous="publish", execute=partial(benchmarking.build_and_score, start_spark=_spark),
            summary=benchmarking.summarise_sets, inputs=benchmarking.inputs, output_exists=benchmarking.sets_exist,
        ),
    )
}  # fmt: skip
