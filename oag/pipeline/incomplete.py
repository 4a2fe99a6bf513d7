"""The gates of the ingest stage, which refuse incomplete dumps unless an operator has accepted them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from oag.errors import GateRefusal
from oag.graph.lake.layout import Json
from oag.pipeline.failures import run_acceptances
from oag.pipeline.runs import Run
from oag.pipeline.versions import dump_version

if TYPE_CHECKING:
    from oag.etl.ingest.completeness import Fault

MAX_CAUSES_SHOWN = 10


def refuse_incomplete(run: Run, faults: Mapping[str, Sequence["Fault"]]) -> Json:
    """Raise one `GateRefusal` for the faults of all sources. If all are accepted, return the acceptances by gate.

    An acceptance in the parent snapshot still applies to a dump that has not changed, such as a partial copy of MAG
    that is built with a new DBLP each month.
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
            hidden = len(causes) - MAX_CAUSES_SHOWN
            details = "; ".join(causes[:MAX_CAUSES_SHOWN]) + (f"; and {hidden:,} more" if hidden > 0 else "")
            is_inherited = inherited.get(gate, {}).get("dump") == version
            if acceptance := acceptances.get(gate) or (is_inherited and inherited[gate]):
                accepted[gate] = acceptance | {"claim": claim, "found": details, "dump": version}
            else:
                failed[gate] = details
    if failed:
        lines = [
            f"snapshot {run.snapshot.name} is refused: its dumps are incomplete",
            *(f"  {gate}: {details}" for gate, details in failed.items()),
            f"  Complete them or, if this is expected, run `oag accept {' '.join(failed)} --lake LAKE --reason WHY`. "
            "Then run again.",
        ]
        raise GateRefusal("\n".join(lines), list(failed))
    return accepted
