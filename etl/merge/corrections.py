"""Store in a new snapshot the corrections that the link stage applied, and what became of curators' decisions."""

from collections.abc import Sequence

from oag.etl.corrections.journal import Outcomes
from oag.etl.corrections.lines import Correction
from oag.etl.corrections.stored import save_corrections
from oag.etl.merge.set_values import SetValues
from oag.graph.lake.layout import Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.progress import info


def store_corrections(snapshot: Snapshot, links: Location, lines: Sequence[Correction], values: SetValues) -> None:
    """Copy the corrections from the link stage's folder. A new decision whose value found no entity is set aside."""
    reasons = {}
    for line in values.unmatched:
        if line.decision and line.since == snapshot.name:
            reasons[line.decision] = f"{line.kind} {line.left} is no longer in the graph"
            info(f"  decision {line.decision} is set aside, because {reasons[line.decision]}")
        else:
            info(f"  `{line}` has no effect: it does not name exactly one {line.kind}")
    save_corrections(snapshot.path, [line for line in lines if line.decision not in reasons])
    Outcomes.load(links).with_set_aside(reasons).save(snapshot.registry)
    resolved_mentions = read_manifest(links / snapshot.resolved_mentions_file.name) or {"pins": {}}
    write_manifest(snapshot.resolved_mentions_file, resolved_mentions)
    write_manifest(snapshot.set_values_file, values.as_json())
