"""The gates of the ingest stage, which refuse incomplete dumps unless an operator has accepted them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from oag.errors import GateRefusal
from oag.graph.lake.layout import Json
from oag.pipeline.failures import accepted
from oag.pipeline.runs import Run
from oag.pipeline.versions import dump_version

if TYPE_CHECKING:
    from oag.etl.ingest.completeness import Fault

CAUSES_SHOWN = 10


def refuse_incomplete(run: Run, faults: Mapping[str, Sequence["Fault"]]) -> Json:
    """Raise for the faults of all sources at once. Where every one is accepted, return the acceptances by gate.

    The parent's acceptance still holds for a dump that has not changed, such as a partial copy of MAG that is
    built with a new DBLP each month.
    """
    from oag.etl.ingest.completeness import CLAIMS

    given = accepted(run.lake, run.snapshot.name, run.inputs, run.parent.name if run.parent else None)
    inherited = ((run.parent and run.parent.manifest) or {}).get("ingest", {}).get("accepted", {})
    waived, failed = {}, {}
    for dump in (dump for dump in run.dumps if faults[dump.source]):
        version = dump_version(dump)
        for kind, claim in CLAIMS.items():
            if not (causes := list(dict.fromkeys(one.cause for one in faults[dump.source] if one.kind == kind))):
                continue
            gate, more = f"incomplete.{kind}.{dump.source}", len(causes) - CAUSES_SHOWN
            found = "; ".join(causes[:CAUSES_SHOWN]) + f"; and {more:,} more" * (more > 0)
            if why := given.get(gate) or (inherited.get(gate, {}).get("dump") == version and inherited[gate]):
                waived[gate] = why | {"claim": claim, "found": found, "dump": version}
            else:
                failed[gate] = found
    if failed:
        lines = [
            f"snapshot {run.snapshot.name} is refused: its dumps are incomplete",
            *(f"  {gate}: {found}" for gate, found in failed.items()),
            f"  Complete them, or if that is as it should be: oag accept {' '.join(failed)} --lake LAKE --reason WHY, "
            "and run again",
        ]
        raise GateRefusal("\n".join(lines), list(failed))
    return waived
