"""The linking pipeline that every kind of entity goes through: blocking, scoring and clustering."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.link.blocking import build_blocks
from oag.etl.link.clustering import CLUSTERED, cluster_components, is_small_clique
from oag.etl.link.components import find_components
from oag.etl.link.constraints import apply_constraints, check_cannot_links
from oag.etl.link.linker import LINK, Linker
from oag.etl.link.reuse import ParentResults
from oag.etl.link.rows import map_groups, map_local_groups
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.flows.sql import collect_list, join_tables
from oag.graph.lake.layout import MANIFEST, Json, write_manifest
from oag.graph.lake.locations import Location

NOT_COMPARED = ("keys", "members", "label", "order", "content")
"""The columns of an item that no feature reads."""
PARQUET_OPTIONS = {"compression": "zstd", "write_statistics": ["id"]}


@dataclass(frozen=True)
class LinkResult:
    """The result of linking one kind of item."""

    items: Stored
    """The items, with the marks that corrections added."""
    blocks: Stored
    """A row (block, id) for each item of each block."""
    links: Stored
    """Every link, vetoed or not, as `LINK`."""
    clustered: Stored
    """The items that have a link without a veto, as `CLUSTERED`."""
    counts: Json
    """The numbers of items, links and blocks, for the manifest."""

    def with_clusters(self, *columns: str) -> Flow:
        """Return every item's `id`, `columns` and `cluster`. An item with no link is a cluster by itself."""
        items = self.items.select("id", *columns).joined(self.clustered.select("id", "cluster"), "id", outer=True)
        return items.with_columns(cluster="coalesce(cluster, id)")


def link(
    linker: Linker,
    items: Flow,
    folder: Location,
    scratch: Location,
    corrections: Sequence[Correction] = (),
    rule_links: Callable[[Stored], Flow] | None = None,
    reuse: ParentResults | None = None,
) -> LinkResult:
    """Cluster `items`, and write them, their links and the clustering's decisions to `folder`.

    `rule_links` takes the items and returns links that need no scoring, such as those between items with one ORCID.
    Pass `reuse` only for a linker whose score for a pair depends on that pair alone.
    """
    corrections = [line for line in corrections if line.kind == linker.kind]
    items, must_links = apply_constraints(items, corrections, scratch)
    columns = [name for name in items.schema.names if name not in (*NOT_COMPARED, *linker.carried_columns)]
    # With reuse, `content` is a hash of all that is compared, so a block's id changes whenever its scores might.
    content = f"key_of(row({', '.join(columns)}))" if reuse else "id"
    items = checkpoint(items.with_columns(content=content), folder / "items", **PARQUET_OPTIONS)
    compared_columns = items.select(*columns)

    blocks, counts = build_blocks(linker, items, scratch)
    blocks_to_score: Flow = blocks
    known_links = [links for links in (must_links, rule_links and rule_links(items)) if links]
    if reuse:
        blocks_to_score, reused_links, reuse_counts = reuse.split_blocks(blocks, folder, corrections)
        known_links, counts = known_links + reused_links, counts | reuse_counts
    all_links = sum(known_links, _score_blocks(linker, blocks_to_score, compared_columns))
    links = checkpoint(_deduplicate_links(all_links), folder / "links", **PARQUET_OPTIONS)

    clustered = checkpoint(_cluster(linker, links, compared_columns, scratch), folder / "resolved", **PARQUET_OPTIONS)
    check_cannot_links(corrections, clustered, scratch)
    counts = {"items": items.rows, "links": links.rows, **counts}
    write_manifest(folder / MANIFEST, {"model": asdict(linker.model), **counts})
    return LinkResult(items, blocks, links, clustered, counts)


def _score_blocks(linker: Linker, blocks: Flow, items: Flow) -> Flow:
    """Score the pairs within each block, and return the links as `LINK`."""
    members = blocks.joined(items, "id")
    return map_groups(members, "block", "id", lambda table: linker.find_links(table, table["block"].to_numpy()), LINK)


def _deduplicate_links(links: Flow) -> Flow:
    """Keep the best link of each pair, directed from the higher id to the lower.

    Links are later listed on their `left` item. A rule links a whole group to its lowest id, so in this direction that
    item does not get a huge list.
    """
    directed = links.where('"left" != "right"').with_columns(
        left='greatest(piece."left", piece."right")', right='least(piece."left", piece."right")'
    )
    return directed.repartition("left").sql("""
        SELECT "left", "right", score, max(veto) AS veto FROM piece GROUP BY "left", "right", score
        QUALIFY score = max(score) OVER (PARTITION BY "left", "right")
    """)


def _cluster(linker: Linker, links: Flow, items: Stored, scratch: Location) -> Flow:
    """Cluster the items that have a link without a veto, and return them as `CLUSTERED`.

    Checking an unlinked pair for a veto needs all the items' columns. That join is costly, so small cliques, in which
    every pair is linked, skip it.
    """
    edges = links.where("veto IS NULL")
    by_id = cogroup(
        "id",
        nodes=find_components(edges, scratch / "components"),
        marks=items.select("id", "marks"),
        outgoing=edges.sql('SELECT "left" AS id, "right", score FROM piece'),
    )
    components = by_id.map(_attach_marks_and_links).repartition("component")
    kernel = partial(cluster_components, linker)
    if not linker.checks_unlinked_pairs:
        return map_local_groups(components, "component", "id", kernel, CLUSTERED)
    cliques = components.map(lambda piece: piece.filter(is_small_clique(piece)))
    others = components.map(lambda piece: piece.filter(~is_small_clique(piece))).joined(items.drop("marks"), "id")
    checked = map_groups(others, "component", "id", kernel, CLUSTERED)
    return map_local_groups(cliques, "component", "id", kernel, CLUSTERED) + checked


def _attach_marks_and_links(nodes: pa.Table, marks: pa.Table, outgoing: pa.Table) -> pa.Table:
    """Add to each linked item its cannot-link `marks`, and its outgoing `links` as a list of (right, score)."""
    links = collect_list(outgoing, "id", "links", "right", "score")
    return join_tables(join_tables(nodes, marks, "id"), links, "id", outer=True)
