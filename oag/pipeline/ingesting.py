"""The ingest stage, which parses the dumps and refuses incomplete ones unless an operator has accepted them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oag.errors import GateRefusal, InputError
from oag.graph.lake.layout import MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import OUTCOMES
from oag.pipeline.failures import run_acceptances
from oag.pipeline.parsed import find_reusable_parse
from oag.pipeline.runs import Run
from oag.pipeline.versions import dump_version
from oag.progress import format_count, info, step

if TYPE_CHECKING:
    from oag.etl.ingest.completeness import Fault
    from oag.etl.ingest.dumps import Dump

MAX_CAUSES_SHOWN = 10
MAX_CONCURRENT_BYTES = 512 * 2**20
"""Dumps that are smaller than this in total are parsed concurrently, because one alone would not fill the cores.

Larger dumps are parsed in turn, so that a bad one is refused without waiting for the others.
"""


def ingest_dumps(run: Run, scratch: Location) -> Json:
    """Parse the dumps that are not parsed yet, and refuse any that are incomplete or have too many bad records."""
    from oag.etl.ingest.completeness import faults_in_counts
    from oag.etl.ingest.plan import check_free_disk
    from oag.etl.ingest.stage import check_reject_share
    from oag.graph.spark.concurrency import run_concurrently

    folders = run.parsed_folders
    unparsed = [dump for dump in run.dumps if not read_manifest(folders[dump.source] / MANIFEST)]
    is_small = sum(dump.size for dump in unparsed) < MAX_CONCURRENT_BYTES
    faults = {dump.source: dump.faults for dump in run.dumps}
    if isinstance(run.lake.root, Path):
        check_free_disk(unparsed, run.lake.root)
    if len(unparsed) > 1 and is_small:
        run.spark()  # Start the session before the threads ask for it.
        run_concurrently(*(partial(_parse_dump, run, dump, folders[dump.source], scratch) for dump in unparsed))
    sources = {}
    for dump in run.dumps:
        folder = folders[dump.source]
        if dump not in unparsed:
            info(f"  {dump.source} is unchanged, so it is not parsed again")
        elif not read_manifest(folder / MANIFEST):
            # Refuse before a long parse. Small dumps are all parsed first, so that one refusal names every cause.
            if not is_small:
                _refuse_incomplete(run, faults)
            _parse_dump(run, dump, folder, scratch)
        counts = sources[dump.source] = read_manifest(folder / MANIFEST) or {}
        check_reject_share(dump.source, counts, run.settings.ingest)
        counts["ignored"] = [file.name for file in dump.ignored]
        parse_faults = faults_in_counts(dump.source, dump.files, dump.ignored, counts, run.settings.ingest)
        faults[dump.source] = [*dump.faults, *parse_faults]
        if counts["ignored"]:
            info(f"  ignored {', '.join(counts['ignored'][:5])}{', …' if len(dump.ignored) > 5 else ''}")
        if reasons := counts["reject_reasons"]:
            by_reason = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            info(f"  {dump.source}: rejected {by_reason}; see the table `rejects` (first: {counts['first_reject']})")
    if not any(counts["records"] for counts in sources.values()):
        raise InputError("only registries were given: add a source of papers, such as --dblp PATH")
    return {"sources": sources, "accepted": _refuse_incomplete(run, faults)}


def _parse_dump(run: Run, dump: "Dump", folder: Location, scratch: Location) -> None:
    """Parse one dump into `folder`, reusing any files that are unchanged since an earlier dump."""
    from oag.etl.ingest.stage import ingest

    earlier = find_reusable_parse(run.lake, dump)
    unchanged = f", {len(earlier.file_indexes)} unchanged" if earlier else ""
    with step(f"reading {dump.source}: {format_count(len(dump.files), 'file')}{unchanged}"):
        counts = ingest(run.spark(), dump, folder, scratch / dump.source, earlier)
    write_manifest(folder / MANIFEST, {"inputs": dump.fingerprints, **counts})


def _refuse_incomplete(run: Run, faults: Mapping[str, Sequence["Fault"]]) -> Json:
    """Raise `GateRefusal` if a dump is incomplete and no operator has accepted that. Return the acceptances by gate.

    `faults` has the ways in which each source's dump is incomplete. An acceptance in the parent snapshot still applies
    to a dump that has not changed, such as a partial copy of MAG that is built with a new DBLP each month.
    """
    from oag.etl.ingest.completeness import GATE_CLAIMS

    acceptances = run_acceptances(run)
    inherited = ((run.parent and run.parent.manifest) or {}).get("ingest", {}).get("accepted", {})
    accepted, failed = {}, {}
    for dump in run.dumps:
        for kind, claim in GATE_CLAIMS.items():
            if not (causes := list(dict.fromkeys(fault.cause for fault in faults[dump.source] if fault.kind == kind))):
                continue
            gate, version = f"incomplete.{kind}.{dump.source}", dump_version(dump)
            n_more = len(causes) - MAX_CAUSES_SHOWN
            details = "; ".join(causes[:MAX_CAUSES_SHOWN]) + (f"; and {n_more:,} more" if n_more > 0 else "")
            is_inherited = inherited.get(gate, {}).get("dump") == version
            if acceptance := acceptances.get(gate) or (is_inherited and inherited[gate]):
                accepted[gate] = acceptance | {"claim": claim, "found": details, "dump": version}
            else:
                failed[gate] = details
    if failed:
        command = f"oag accept {' '.join(failed)} --lake LAKE --reason WHY"
        lines = [f"snapshot {run.snapshot.name} is refused: its dumps are incomplete"]
        lines += [f"  {gate}: {details}" for gate, details in failed.items()]
        lines.append(f"  Supply the missing data or, if this is intended, run `{command}`. Then run again.")
        raise GateRefusal("\n".join(lines), list(failed))
    return accepted


def inputs(run: Run) -> object:
    """Return the values whose change makes ingest run again: the dumps, the parser's code and the settings.

    Accepted gates are left out, or accepting a later stage's gate would repeat this stage.
    """
    folders = run.parsed_folders
    return [(folders[dump.source].name, dump_version(dump)) for dump in run.dumps], asdict(run.settings.ingest)


def summarise(result: Json) -> str:
    """Describe the ingest stage's result in one line: each source's records, and the input rows that gave none."""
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
