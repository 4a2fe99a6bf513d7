"""The stages. Each imports what it needs only when it runs, and returns what goes into its manifest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import DIGESTS, content_digests
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.pipeline import benchmarking
from oag.pipeline.failures import accepted
from oag.pipeline.incomplete import refuse_incomplete
from oag.pipeline.parsed import nearest_parsed, parsed_folder
from oag.pipeline.retraining import recipe, retrain, still_holds
from oag.pipeline.runs import Run
from oag.pipeline.sharding import cut_shards, recipe_of_shards, summarise_shards
from oag.pipeline.versions import BUILD_CODE, SHARD_CODE, code_version, dump_version, link_version
from oag.progress import note, step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from oag.etl.ingest.dumps import Dump

SIDE_BY_SIDE_BYTES = 512 * 2**20
"""Small dumps do not fill the cores. Larger ones are read in turn, so that no refusal waits for another dump."""


@dataclass(frozen=True)
class Stage:
    name: str
    after: str | None
    work: Callable[[Run, Location], Json]
    """Takes the run and an empty scratch folder."""
    depends_on: Callable[[Run], object]
    """What, apart from the stage before, decides its result."""
    is_intact: Callable[[Run, Json], bool]
    """Whether what it wrote, as its manifest describes it, is still there."""
    summary: Callable[[Json], str]


def result_of(run: Run, stage: str) -> Json:
    result: Json = (read_manifest(run.work / f"{stage}.json") or {})["result"]
    return result


def _spark(run: Run) -> "SparkSession":
    from oag.graph.spark import start

    size = sum(dump.size for dump in run.dumps) or 4 * run.snapshot.table_bytes
    return start(run.settings.spark, run.lake.scratch / "spark", size)


def _parsed(run: Run, dump: "Dump") -> Location:
    return parsed_folder(run.lake, dump.source, dump.stamps)


def _parse(run: Run, dump: "Dump", scratch: Location) -> None:
    from oag.etl.ingest.stage import ingest

    folder, earlier = _parsed(run, dump), nearest_parsed(run.lake, dump)
    unchanged = f", {len(earlier.numbers)} unchanged" if earlier else ""
    with step(f"reading {dump.source}: {len(dump.files)} file{'s' * (len(dump.files) > 1)}{unchanged}"):
        account = {"inputs": dump.stamps, **ingest(_spark(run), dump, folder, scratch / dump.source, earlier)}
    write_manifest(folder / MANIFEST, account)


def _ingest(run: Run, scratch: Location) -> Json:
    from oag.etl.ingest.completeness import faults_in_account
    from oag.etl.ingest.plan import refuse_small_disk
    from oag.etl.ingest.stage import refuse_many_rejects
    from oag.graph.spark import together

    fresh = [dump for dump in run.dumps if not read_manifest(_parsed(run, dump) / MANIFEST)]
    is_small = sum(dump.size for dump in fresh) < SIDE_BY_SIDE_BYTES
    faults = {dump.source: dump.faults for dump in run.dumps}
    if isinstance(run.lake.root, Path):
        refuse_small_disk(fresh, run.lake.root)
    if len(fresh) > 1 and is_small:
        _spark(run)
        together(*(partial(_parse, run, dump, scratch) for dump in fresh))
    sources = {}
    for dump in run.dumps:
        folder = _parsed(run, dump)
        if dump not in fresh:
            note(f"  {dump.source} is unchanged, and parsed already")
        elif not read_manifest(folder / MANIFEST):
            if not is_small:  # Small dumps are parsed first, so that one refusal names every cause.
                refuse_incomplete(run, faults)
            _parse(run, dump, scratch)
        account: Json = read_manifest(folder / MANIFEST) or {}
        refuse_many_rejects(dump.source, account, run.settings.ingest)
        account["ignored"] = [file.name for file in dump.ignored]
        sources[dump.source] = account
        found = faults_in_account(dump.source, dump.files, dump.ignored, account, run.settings.ingest)
        faults[dump.source] = [*dump.faults, *found]
        if account["ignored"]:
            note(f"  ignored {', '.join(account['ignored'][:5])}{', …' * (len(dump.ignored) > 5)}")
        if reasons := account["reject_reasons"]:
            listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            note(f"  set aside in `rejects`: {listed} (first: {account['first_reject']})")
    if not any(account["records"] for account in sources.values()):
        raise InputError("only registries were given: add a source of papers, such as --dblp PATH")
    return {"sources": sources, "accepted": refuse_incomplete(run, faults)}


def _ingest_inputs(run: Run) -> object:
    """Acceptances are left out: one for a later gate must not cause a new ingest."""
    return [(_parsed(run, dump).name, dump_version(dump)) for dump in run.dumps], asdict(run.settings.ingest)


def _ingested(result: Json) -> str:
    from oag.graph.schema.tables import OUTCOMES

    sources = result["sources"]
    each = ", ".join(f"{source} {account['records']:,}" for source, account in sources.items() if account["records"])
    listed = sum((Counter(account.get("listed")) for account in sources.values()), Counter[str]())
    others = {
        outcome: sum(file.get(outcome, 0) for account in sources.values() for file in account["files"])
        for outcome in OUTCOMES
        if outcome != "accepted"
    }
    rest = "".join(f", {count:,} {what.replace('_', ' ')}" for what, count in {**listed, **others}.items() if count)
    rest += f"; accepted: {', '.join(result['accepted'])}" if result["accepted"] else ""
    return f"{sum(account['records'] for account in sources.values()):,} records ({each}){rest}"


def _link(run: Run, scratch: Location) -> Json:
    from oag.etl.link.stage import link_all
    from oag.etl.takedowns.remaining import remaining
    from oag.pipeline.apply_corrections import Build, apply_corrections

    spark, parsed, folder = _spark(run), [_parsed(run, dump) for dump in run.dumps], run.work / "link"
    earlier = run.lake.kept_lineage(run.parent.name) if run.parent else []
    build = Build(spark, parsed, run.snapshot, earlier, link_version(), scratch / "corrections")
    pairs, removals = apply_corrections(build, run.corrections, folder, show_names=not run.is_scheduled)
    records, evidence = remaining(spark, parsed, folder), run.snapshot.evidence
    return link_all(spark, parsed, records, folder, evidence, run.parent, pairs, scratch, link_version()) | removals


def _linked(result: Json) -> str:
    uncompared = sum(counts["uncompared_pairs"] for counts in result["kinds"].values())
    parts = [f"{sum(counts['links'] for counts in result['kinds'].values()):,} links"]
    parts += [f"{uncompared:,} pairs left uncompared in oversized blocks"] * bool(uncompared)
    if audit := result["audit"]:
        shares = (
            f"{name} {one['value']} ({one['low']:.3f} to {one['high']:.3f})"
            for name in ("precision", "recall")
            if (one := audit[name])["value"] is not None
        )
        parts.append(f"with DOIs hidden, {' and '.join(shares)}")
        if unaudited := result.get("unaudited"):
            parts.append(f"too few shared DOIs to audit {', '.join(unaudited)}")
    return "; ".join(parts)


def _merge(run: Run, scratch: Location) -> Json:
    from oag.etl.merge.metrics import write_measures
    from oag.etl.merge.stage import merge

    first_free_id = max(((one.manifest or {})["merge"]["next_id"] for one in run.lake.history()), default=1)
    parsed = [_parsed(run, dump) for dump in run.dumps]
    links = [result_of(run, "link"), *([(run.parent.manifest or {})["link"]] if run.parent else [])]
    result = merge(
        *(_spark(run), parsed, run.work / "link", run.snapshot, run.parent, first_free_id),
        *(run.settings.merge, scratch),
        is_reread=len({link["kinds"]["affiliation"].get("version") for link in links}) > 1,
        published=run.lake.history(),
    )
    with step("counting citations, h-indices and PageRank"):
        result["rows"] |= write_measures(_spark(run), run.snapshot, scratch / "measures")
    return result


def _counted(rows: dict[str, int], *names: str) -> str:
    return ", ".join(f"{rows[name]:,} {name}" for name in names or rows)


def _check(run: Run, scratch: Location) -> Json:
    from oag.etl.io.caching import seldom_collected
    from oag.etl.sources.catalogue import SOURCES

    with seldom_collected():  # It spares a third of the time that Great Expectations takes to load.
        from oag.quality.stage import check

    done = {stage: read_manifest(run.work / f"{stage}.json") or {} for stage in ("ingest", "link", "merge")}
    built = {stage: one["result"] for stage, one in done.items()}
    built["seconds"] = {stage: one["seconds"] for stage, one in done.items()}
    built["paper_formats"] = {dump.source: list(SOURCES[dump.source].papers) for dump in run.dumps}
    records = {dump.source: _parsed(run, dump) / "records" for dump in run.dumps}
    with step("validating with Great Expectations"):
        return check(run.snapshot, run.parent, built, run.settings.check, scratch, records, _accepted(run))


def _accepted(run: Run) -> Json:
    return accepted(run.lake, run.snapshot.name, run.inputs, run.parent.name if run.parent else None)


def _checked(result: Json) -> str:
    if waived := result.get("accepted"):
        return f"{result['expectations'] - len(waived)} expectations hold; accepted: {', '.join(waived)}"
    return f"all {result['expectations']} expectations hold"


def _table_files(run: Run) -> object:
    """A table that changes after its check is checked again before it is published."""
    digests = content_digests(run.snapshot.table_files, run.work / DIGESTS)
    return [(file.parent.name, file.name, file.stat().st_size, digest) for file, digest in digests.items()]


def _publish(run: Run, scratch: Location) -> Json:
    from oag.graph.publish import publish

    content = {}
    if run.snapshot.manifest is None:
        content = {"inputs": run.inputs, "code": code_version(*BUILD_CODE), "settings": asdict(run.settings.merge)}
        content["dumps"] = {
            dump.source: {"version": dump_version(dump), "file": str(dump.places[0])} for dump in run.dumps
        }
        content |= {stage: result_of(run, stage) for stage in ("ingest", "link", "merge", "check")}
    with step("writing oag.duckdb"):
        parent = run.parent.name if run.parent else None
        result = publish(run.lake, run.snapshot, parent, content, run.settings.publish, scratch)
    remove_tree(run.work / "link")
    return result


def _shards(run: Run, scratch: Location) -> Json:
    return cut_shards(_spark(run), run.snapshot, run.lake.shards(run.snapshot.name), run.settings.shards, scratch)


def summarise_model(result: Json) -> str:
    if "validation_loss" not in result:
        return f"model {result['model']}, with no validation papers to score it on"
    losses = f"validation loss {result['validation_loss']:.2f} against {result['unigram_loss']:.2f} for a unigram model"
    return f"model {result['model']}, {losses}"


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "ingest", None, _ingest,
            _ingest_inputs,
            lambda run, _: all((_parsed(run, dump) / MANIFEST).is_file() for dump in run.dumps),
            _ingested,
        ),
        Stage(
            "link", "ingest", _link,
            lambda run: (run.corrections, run.parent and run.parent.name, code_version(*BUILD_CODE)),
            lambda run, _: (run.work / "link").is_dir() and run.snapshot.evidence.is_dir(),
            _linked,
        ),
        Stage(
            "merge", "link", _merge,
            lambda run: (asdict(run.settings.merge), [one.name for one in run.lake.history()]),
            lambda run, result: all(run.snapshot.table(name).is_dir() for name in result["rows"]),
            lambda result: _counted(result["rows"], "papers", "authors", "venues", "affiliations", "citations"),
        ),
        Stage(
            "check", "merge", _check,
            lambda run: (asdict(run.settings.check), _table_files(run), _accepted(run), code_version("quality")),
            lambda run, _: run.snapshot.report.is_file(),
            _checked,
        ),
        Stage("publish", "check", _publish, lambda run: None, lambda run, _: False, lambda result: result["database"]),
        Stage(
            "shards", "publish", _shards,
            lambda run: (recipe_of_shards(run.settings.shards), code_version(*SHARD_CODE)),
            lambda run, _: (run.lake.shards(run.snapshot.name) / SHARD_MANIFEST).is_file(),
            summarise_shards,
        ),
        Stage(
            "pretrain", "publish", retrain,
            lambda run: (recipe(run), run.settings.retrain.promote),
            still_holds,
            summarise_model,
        ),
        Stage(
            "benchmarks", "publish", partial(benchmarking.examine, start=_spark),
            benchmarking.depends_on,
            benchmarking.is_intact,
            benchmarking.summarise_sets,
        ),
    )
}  # fmt: skip
