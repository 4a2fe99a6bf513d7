"""The one way in which anything is linked: block, score, cluster."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.link.blocking import blocks
from oag.etl.link.clustering import RESOLVED, is_cleared, resolve
from oag.etl.link.components import components
from oag.etl.link.constraints import check_parted, obey
from oag.etl.link.linker import LINK, Linker
from oag.etl.link.reuse import Reuse
from oag.etl.link.rows import map_groups, within_groups
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, listed
from oag.graph.lake.layout import MANIFEST, Json, write_manifest
from oag.graph.lake.locations import Location

SHOWN = ("keys", "members", "label", "order")
"""The columns of an item that are not compared."""
EVIDENCE = {"compression": "zstd", "write_statistics": ["id"]}


@dataclass(frozen=True)
class Linked:
    items: Stored
    blocks: Stored
    """Rows of (block, id)."""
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
    columns = [name for name in items.schema.names if name not in (*SHOWN, *linker.carried, "content")]
    content = f"key_of(row({', '.join(columns)}))" if reuse else "id"
    items = keep(items.with_columns(content=content), folder / "items", **EVIDENCE)
    compared = items.select(*columns)
    every, counts = blocks(linker, items, scratch)
    placed: Flow = every
    given = [one for one in (forced, rules and rules(items)) if one]
    if reuse:
        placed, reused, more_counts = reuse.split(placed, folder, corrections)
        given, counts = given + reused, counts | more_counts
    links = keep(_best_of_each_pair(sum(given, _proposed(linker, placed, compared))), folder / "links", **EVIDENCE)
    resolved = keep(_resolved(linker, links, compared, scratch), folder / "resolved", **EVIDENCE)
    check_parted(corrections, resolved, scratch)
    counts = {"items": items.rows, "links": links.rows, **counts}
    write_manifest(folder / MANIFEST, {"model": asdict(linker.model), **counts})
    return Linked(items, every, links, resolved, counts)


def _proposed(linker: Linker, placed: Flow, items: Flow) -> Flow:
    blocked = placed.joined(items, "id")
    return map_groups(blocked, "block", "id", lambda table: linker.propose(table, table["block"].to_numpy()), LINK)


def _resolved(linker: Linker, links: Flow, items: Stored, scratch: Location) -> Flow:
    """Only the components that have a pair to examine send for all their items' columns."""
    edges = links.where("veto IS NULL")
    met = meet(
        "id",
        connected=components(edges, scratch / "components"),
        marks=items.select("id", "marks"),
        outgoing=edges.sql('SELECT "left" AS id, "right", score FROM piece'),
    )
    connected, kernel = met.map(_with_links).by("component"), partial(resolve, linker)
    if not linker.rechecks:
        return within_groups(connected, "component", "id", kernel, RESOLVED)
    cleared = connected.map(lambda piece: piece.filter(is_cleared(piece)))
    doubtful = connected.map(lambda piece: piece.filter(~is_cleared(piece))).joined(items.drop("marks"), "id")
    examined = map_groups(doubtful, "component", "id", kernel, RESOLVED)
    return within_groups(cleared, "component", "id", kernel, RESOLVED) + examined


def _best_of_each_pair(links: Flow) -> Flow:
    """One link a pair, from the higher id to the lower, so that a star's hub holds none of its links."""
    ordered = links.where('"left" != "right"').with_columns(
        left='greatest(piece."left", piece."right")', right='least(piece."left", piece."right")'
    )
    return ordered.by("left").sql("""
        SELECT "left", "right", score, max(veto) AS veto FROM piece GROUP BY "left", "right", score
        QUALIFY score = max(score) OVER (PARTITION BY "left", "right")
    """)


def _with_links(connected: pa.Table, marks: pa.Table, outgoing: pa.Table) -> pa.Table:
    links = listed(outgoing, "id", "links", "right", "score")
    return attached(attached(connected, marks, "id"), links, "id", outer=True)
