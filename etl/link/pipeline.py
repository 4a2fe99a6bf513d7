"""The linking pipeline that every kind of entity goes through: blocking, scoring and clustering."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from oag.etl.corrections.lines import Correction
from oag.etl.link.blocking import build_blocks
from oag.etl.link.clustering import CLUSTERED, cluster_components
from oag.etl.link.components import bounded_components
from oag.etl.link.constraints import apply_constraints, check_cannot_links
from oag.etl.link.linker import LINK, Linker
from oag.etl.link.reuse import ParentResults
from oag.graph.lake.layout import MANIFEST, Json, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.spark.files import count_rows, write_parquet
from oag.graph.spark.groups import union_all
from oag.graph.spark.kernels import map_groups

NOT_COMPARED = ("keys", "members", "label", "order", "content")
"""The columns of an item that no feature reads."""


@dataclass(frozen=True)
class LinkResult:
    """The result of linking one kind of item."""

    items: DataFrame
    """The items, with the marks that corrections added."""
    blocks: DataFrame
    """A row (block, id) for each item of each block."""
    links: DataFrame
    """Every link, vetoed or not, as `LINK`."""
    clustered: DataFrame
    """The items that have a link without a veto, as `CLUSTERED`."""
    counts: Json
    """The numbers of items, links and blocks, for the manifest."""

    def with_clusters(self, *columns: str) -> DataFrame:
        """Return every item's `id`, `columns` and `cluster`. An item with no link is a cluster by itself."""
        items = self.items.select("id", *columns).join(self.clustered.select("id", "cluster"), "id", "left")
        return items.withColumn("cluster", F.coalesce("cluster", "id"))


def link(
    linker: Linker,
    items: DataFrame,
    folder: Location,
    scratch: Location,
    corrections: Sequence[Correction] = (),
    rule_links: Callable[[DataFrame], DataFrame] | None = None,
    reuse: ParentResults | None = None,
) -> LinkResult:
    """Cluster `items`, and write them, their links and the clustering's decisions to `folder`.

    `rule_links` takes the items and returns links that need no scoring, such as those between items with one ORCID.
    Pass `reuse` only for a linker that `scores_pairs_alone`.
    """
    corrections = [line for line in corrections if line.kind == linker.kind]
    items, must_links = apply_constraints(items, corrections, scratch)
    columns = [name for name in items.columns if name not in (*NOT_COMPARED, *linker.carried_columns)]
    # With reuse, `content` is a hash of all that is compared, so a block's id changes whenever its scores might.
    content = _hash_columns(items, columns) if reuse else F.col("id")
    items = write_parquet(items.withColumn("content", content), folder / "items")
    compared_columns = items.select(*columns)

    blocks, counts = build_blocks(linker, items, scratch)
    blocks_to_score = blocks
    known_links = [links for links in (must_links, rule_links and rule_links(items)) if links is not None]
    if reuse:
        blocks_to_score, reused_links, reuse_counts = reuse.split_blocks(blocks, folder, corrections)
        known_links, counts = known_links + reused_links, counts | reuse_counts
    all_links = union_all([_score_blocks(linker, blocks_to_score, compared_columns), *known_links])
    links = write_parquet(_deduplicate_links(all_links), folder / "links")

    sizes = {name: count_rows(folder / name) for name in ("items", "links")}
    nodes, edges, dropped_links = bounded_components(
        links.where("veto IS NULL"), sizes["links"], scratch / "components"
    )
    clustered = write_parquet(_cluster(linker, nodes, edges, compared_columns), folder / "resolved")
    check_cannot_links(corrections, clustered, scratch)
    counts = {**sizes, **counts, "dropped_links": dropped_links}
    write_manifest(folder / MANIFEST, {"model": asdict(linker.model), **counts})
    return LinkResult(items, blocks, links, clustered, counts)


def _hash_columns(items: DataFrame, columns: Sequence[str]) -> Column:
    """Hash the values of some columns. Spark's hash sees neither nulls nor where a list ends, so both are added."""
    lists = {field.name for field in items.schema if isinstance(field.dataType, ArrayType)}
    shapes = (f"array_size(`{name}`)" if name in lists else "0" for name in columns)
    parts = (f"`{name}`, isnull(`{name}`), {shape}" for name, shape in zip(columns, shapes, strict=True))
    return F.expr(f"xxhash64({', '.join(parts)})")


def _score_blocks(linker: Linker, blocks: DataFrame, items: DataFrame) -> DataFrame:
    """Score the pairs within each block, and return the links as `LINK`."""
    members = blocks.join(items, "id")
    return map_groups(members, "block", lambda rows: linker.find_links(rows, rows["block"].to_numpy()), LINK, ["id"])


def _deduplicate_links(links: DataFrame) -> DataFrame:
    """Keep the best link of each pair, directed from the higher id to the lower. Among equals, one with a veto wins.

    Links are later listed on their `left` item. A rule links a whole group to its lowest id, so in this direction that
    item does not get a huge list.
    """
    ends = ("greatest(left, right) AS left", "least(left, right) AS right")
    directed = links.where("left != right").selectExpr(*ends, "score", "veto")
    best = directed.groupBy("left", "right").agg(F.max(F.struct("score", "veto")).alias("best"))
    return best.select("left", "right", "best.*")


def _cluster(linker: Linker, nodes: DataFrame, edges: DataFrame, items: DataFrame) -> DataFrame:
    """Split the components of `nodes` (id, component) into clusters, and return the items as `CLUSTERED`."""
    links = F.sort_array(F.collect_list(F.struct("right", "score"))).alias("links")
    outgoing = edges.groupBy(F.col("left").alias("id")).agg(links)
    needed = items if linker.checks_unlinked_pairs else items.select("id", "marks")
    members = nodes.join(outgoing, "id", "left").join(needed, "id")
    return map_groups(members, "component", partial(cluster_components, linker), CLUSTERED, ["id"])
