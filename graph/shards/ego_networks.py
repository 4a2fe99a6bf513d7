"""The shards stage: each paper's ego network, among the authors who have enough papers."""

from functools import partial

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.graph.flows.files import Stored, keep, scan, write
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, in_order, listed, query, with_columns
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import SHARD, SPLITS, TABLES
from oag.graph.settings import ShardSettings
from oag.graph.spark import together

GROUP_BYTES = 4 * 2**20
"""Each loader of each rank reads whole row groups, and should read few that only the others need."""
_READ = ("papers", "authors", "venues", "affiliations", "fields", "authorships", "citations", "paper_fields")


def write_shards(
    spark: SparkSession,
    snapshot: Snapshot,
    folder: Location,
    settings: ShardSettings,
    scratch: Location,
    chosen: Flow | None = None,
) -> Json:
    """Of the `chosen` papers, or of all. An author's papers are counted in the whole snapshot."""
    tables = {name: scan(spark, TABLES[name], snapshot.table(name)) for name in _READ}
    networks = keep(ego_networks(tables, settings.min_papers, chosen), scratch / "networks")
    sizes = dict(networks.select("split").with_columns(n="1").totals("split"))

    def write_split(split: str) -> int:
        files = max(1, -(-sizes.get(split, 0) // settings.rows))
        rows = networks.where(f"split = '{split}'").with_columns(lot="xxh64(paper_id::TEXT, xxh64('shuffle'))")
        dealt = rows.routed(lambda piece: piece["lot"].to_numpy() % files, files)
        shuffled = dealt.map(lambda piece: in_order(piece, "lot"))
        return write(shuffled, SHARD, folder / f"split={split}", group_bytes=GROUP_BYTES).rows

    return {"rows": dict(zip(SPLITS, together(*(partial(write_split, split) for split in SPLITS)), strict=True))}


def ego_networks(tables: dict[str, Stored], min_papers: int, chosen: Flow | None) -> Flow:
    """As `SHARD`, with `split`."""
    prolific = tables["authors"].select("author_id", "name", "n_papers").where(f"n_papers >= {min_papers}")
    signed = tables["authorships"].joined(prolific.drop("n_papers"), "author_id")
    places = signed.sql("SELECT paper_id, position, unnest(affiliation_ids) AS affiliation_id FROM piece")
    bylines = signed.sql("SELECT paper_id, position AS rank, author_id AS id, name FROM piece")

    def named(rows: Flow, table: str, key: str, rank: str) -> Flow:
        found = rows.looked_up(tables[table].select(key, "name"), key)
        return found.sql(f"SELECT paper_id, {rank} AS rank, {key} AS id, name FROM piece")

    candidates: Flow = tables["papers"].select("family_id", "paper_id", "kind")
    candidates = candidates if chosen is None else candidates.joined(chosen, "paper_id")
    with_authors = meet("paper_id", papers=candidates, signed=signed.sql("SELECT DISTINCT paper_id FROM piece"))
    papers = tables["papers"].select("paper_id", "family_id", "title", "abstract", "year", "venue_id", "split")
    return meet(
        "paper_id",
        papers=papers.looked_up(tables["venues"].select("venue_id", "name"), "venue_id", outer=True),
        standing=standing(with_authors.sql("FROM papers SEMI JOIN signed USING (paper_id)")).select("paper_id"),
        cited=tables["citations"].sql("SELECT citing_id AS paper_id, cited_id FROM piece"),
        authors=bylines,
        affiliations=named(places, "affiliations", "affiliation_id", "position"),
        fields=named(tables["paper_fields"], "fields", "field_id", "1 - coalesce(score, 0)"),
    ).map(_networks)


def standing(papers: Flow) -> Flow:
    """A family is stood for by its published paper, or failing that its lowest id."""
    return papers.by("family_id").sql("""
        FROM piece
        QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY kind IS NOT DISTINCT FROM 'preprint', paper_id) = 1
    """)


def _networks(papers: pa.Table, standing: pa.Table, cited: pa.Table, **named: pa.Table) -> pa.Table:
    papers = attached(papers, standing, "paper_id")
    papers = attached(papers, listed(cited, "paper_id", "references", "cited_id"), "paper_id", outer=True)
    for name, rows in named.items():
        first = query("SELECT paper_id, min(rank) AS rank, id, name FROM named GROUP BY ALL", named=rows)
        ranked = listed(first, "paper_id", name, "rank", "id", "name")
        bare = with_columns(ranked, **{name: f"[{{id: one.id, name: one.name}} FOR one IN {name}]"})
        papers = attached(papers, bare, "paper_id", outer=True)
    lists = {name: f'coalesce("{name}", [])' for name in (*named, "references")}
    papers = with_columns(papers, venue="IF(name IS NULL, NULL, {id: venue_id, name: name})", **lists)
    return papers.select([*SHARD.names, "split"])
