"""The one way in which anything is linked: block, score, cluster."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from etl.corrections import Correction
from etl.link.blocking import blocks
from etl.link.components import components
from etl.link.linker import LINK, Linker
from etl.link.obey import check_parted, obey
from etl.link.resolve import RESOLVED, resolve
from etl.link.reuse import Reuse
from etl.link.rows import map_groups
from graph.flows.files import Stored, keep
from graph.flows.flow import Flow, meet
from graph.flows.sql import attached, listed
from graph.lake import MANIFEST, Json, write_manifest
from graph.locations import Location

SHOWN = ("keys", "members", "label", "order")
"""The columns of an item that are not compared."""
EVIDENCE = {"compression": "zstd", "write_statistics": ["id"]}


@dataclass(frozen=True)
class Linked:
    items: Stored
    links: Stored
    """Every pair that scored as one thing, as `LINK`."""
    resolved: Stored
    """The items that have a link without a veto, as `RESOLVED`."""
    counts: Json

    def clustered(self, *columns: str) -> Flow:
        """Every item's `id` and `cluster`, with these of its columns."""
        joined = self.items.select("id", *columns).joined(self.resolved.select("id", "cluster"), "id", outer=True)
        return joined.with_columns(cluster="coalesce(cluster, id)")


def link(
    linker: Linker,
    items: Flow,
    folder: Location,
    scratch: Location,
    corrections: Sequence[Correction] = (),
    rules: Callable[[Stored], Flow] | None = None,
    reuse: Reuse | None = None,
) -> Linked:
    """Cluster `items`, leaving them, their links and the decisions in `folder`.

    `rules` gives further links, as `LINK`, that follow from the items with no need to compare them.
    `reuse` is for a linker that judges each pair by itself.
    """
    corrections = [line for line in corrections if line.kind == linker.kind]
    items, forced = obey(items, corrections, scratch)
    columns = [name for name in items.schema.names if name not in (*SHOWN, "content")]
    content = f"key_of(row({', '.join(columns)}))" if reuse else "id"
    items = keep(items.with_columns(content=content), folder / "items", **EVIDENCE)
    compared = items.select(*columns)
    placed: Flow
    placed, counts = blocks(linker, items, scratch)
    given = [one for one in (forced, rules and rules(items)) if one]
    if reuse:
        placed, reused, more_counts = reuse.split(placed, folder, corrections)
        given, counts = given + reused, counts | more_counts
    links = keep(_best_of_each_pair(sum(given, _proposed(linker, placed, compared))), folder / "links", **EVIDENCE)
    evidence = compared if linker.rechecks else items.select("id", "marks")
    resolved = keep(_resolved(linker, links, evidence, scratch), folder / "resolved", **EVIDENCE)
    check_parted(corrections, resolved, scratch)
    counts = {"items": items.rows, "links": links.rows, **counts}
    write_manifest(folder / MANIFEST, {"model": asdict(linker.model), **counts})
    return Linked(items, links, resolved, counts)


def _proposed(linker: Linker, placed: Flow, items: Flow) -> Flow:
    blocked = placed.joined(items, "id")
    return map_groups(blocked, "block", "id", lambda table: linker.propose(table, table["block"].to_numpy()), LINK)


def _resolved(linker: Linker, links: Flow, evidence: Flow, scratch: Location) -> Flow:
    edges = links.where("veto IS NULL")
    met = meet(
        "id",
        connected=components(edges, scratch / "components"),
        evidence=evidence,
        outgoing=edges.sql('SELECT "left" AS id, "right", score FROM piece'),
    )
    return map_groups(met.map(_with_links), "component", "id", lambda table: resolve(linker, table), RESOLVED)


def _best_of_each_pair(links: Flow) -> Flow:
    """One link a pair, from the higher id to the lower, so that a star's hub holds none of its links."""
    ordered = links.where('"left" != "right"').with_columns(
        left='greatest(piece."left", piece."right")', right='least(piece."left", piece."right")'
    )
    return ordered.by("left").sql("""
        SELECT "left", "right", score, max(veto) AS veto FROM piece GROUP BY "left", "right", score
        QUALIFY score = max(score) OVER (PARTITION BY "left", "right")
    """)


def _with_links(connected: pa.Table, evidence: pa.Table, outgoing: pa.Table) -> pa.Table:
    links = listed(outgoing, "id", "links", "right", "score")
    return attached(attached(connected, evidence, "id"), links, "id", outer=True)
