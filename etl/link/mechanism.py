"""The one way in which anything is linked: block, score, cluster."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from etl.corrections import Correction
from etl.link.blocking import blocks
from etl.link.components import components
from etl.link.linker import LINK, Linker
from etl.link.obey import check_parted, obey
from etl.link.resolve import RESOLVED, resolve
from etl.link.reuse import Reuse
from etl.link.rows import map_groups
from graph.lake import MANIFEST, Json, write_manifest
from graph.locations import Location
from graph.spark import count_rows, keep


@dataclass(frozen=True)
class Linked:
    items: DataFrame
    links: DataFrame
    """Every pair that scored as one thing, as `LINK`."""
    resolved: DataFrame
    """The items that have a link without a veto, as `RESOLVED`."""
    counts: Json

    @property
    def clustered(self) -> DataFrame:
        """Every item, with its `cluster` and that cluster's `weakest` link."""
        joined = self.items.join(self.resolved.drop("links"), "id", "left")
        return joined.withColumn("cluster", F.coalesce("cluster", "id"))


def link(
    linker: Linker,
    items: DataFrame,
    folder: Location,
    scratch: Location,
    corrections: Sequence[Correction] = (),
    rules: Callable[[DataFrame], DataFrame] | None = None,
    reuse: Reuse | None = None,
) -> Linked:
    """Cluster `items`, leaving them, their links and the decisions in `folder`.

    `rules` gives further links, as `LINK`, that follow from the items with no need to compare them.
    `reuse` is for a linker that judges each pair by itself.
    """
    corrections = [line for line in corrections if line.kind == linker.kind]
    items, forced = obey(items, corrections, scratch)
    shown = ("keys", "members", "label", "order", "content")
    # A hash passes over a null, so each column is hashed apart, or values could change places unnoticed.
    content = F.xxhash64(*map(F.xxhash64, items.drop(*shown).columns)) if reuse else F.col("id")
    items = keep(items.withColumn("content", content), folder / "items")
    compared = items.drop(*shown)
    placed, counts = blocks(linker, items, scratch)
    reused = None
    if reuse:
        placed, reused, more_counts = reuse.split(keep(placed, scratch / "placed"), folder, corrections)
        counts |= more_counts
    blocked = placed.join(compared, "id")
    links = map_groups(blocked, "block", "id", lambda table: linker.propose(table, table["block"].to_numpy()), LINK)
    for more in (forced, reused, rules(items) if rules else None):
        links = links if more is None else links.unionByName(more)
    links = keep(_best_of_each_pair(links), folder / "links")

    edges = links.where(F.col("veto").isNull())
    outgoing = edges.groupBy(F.col("left").alias("id")).agg(
        F.sort_array(F.collect_list(F.struct("right", "score"))).alias("links")
    )
    evidence = compared if linker.rechecks else items.select("id", "marks")
    connected = components(edges, count_rows(folder / "links"), scratch / "components")
    grouped = connected.join(evidence, "id").join(outgoing, "id", "left")
    resolved = keep(
        map_groups(grouped, "component", "id", lambda table: resolve(linker, table), RESOLVED), folder / "resolved"
    )
    check_parted(corrections, resolved, scratch)
    counts = {"items": count_rows(folder / "items"), "links": count_rows(folder / "links"), **counts}
    write_manifest(folder / MANIFEST, {"model": asdict(linker.model), **counts})
    return Linked(items, links, resolved, counts)


def _best_of_each_pair(links: DataFrame) -> DataFrame:
    """One link a pair, from the higher id to the lower, so that a star's hub holds none of its links."""
    best = F.max(F.struct("score", "veto")).alias("best")
    ends = F.greatest("left", "right").alias("left"), F.least("left", "right").alias("right")
    return links.where(F.col("left") != F.col("right")).groupBy(*ends).agg(best).select("left", "right", "best.*")
