"""The audit of the paper links: link a sample again with its identifiers hidden, and score the result by its DOIs."""

from collections import Counter
from dataclasses import replace
from math import ceil, sqrt
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.link.papers.blocking_keys import IDENTIFIERS
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.records import Records
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint
from oag.progress import info

SAMPLE_SIZE = 10_000
MIN_DOIS = 30
"""The audit needs this many DOIs that each appear on several records, both to give a figure and to cover a source."""
MAX_EXAMPLES = 10
Z_95 = 1.96
"""The normal quantile for a 95% interval."""
_IS_AUDITABLE = "doi IS NOT NULL AND NOT shared_doi AND title != ''"
"""A record without a title, as in a list of DOIs, is left out, because only its identifiers could link it."""
# `truth` is a record's hidden DOI, and a cell is the records of one cluster with one DOI. For the sampled DOIs, this
# counts the pairs that are linked correctly, that are linked at all, and that should be linked. Pairs are counted from
# each sampled end, so that true and false pairs are sampled at the same rate.
_COUNT_PAIRS = """
    WITH cells AS (
        SELECT truth, is_seed, count(*) AS n, sum(count(*)) OVER (PARTITION BY cluster) AS size
        FROM {clustered} GROUP BY cluster, truth, is_seed
    ),
    by_doi AS (
        SELECT sum(n * (n - 1)) AS correct, sum(n * (size - 1)) AS linked, sum(n) * (sum(n) - 1) AS actual
        FROM cells WHERE is_seed GROUP BY truth
    )
    SELECT count(*), sum(correct), sum(linked), sum(actual), count_if(linked > 0), count_if(actual > 0) FROM by_doi
"""


class _DoiCounts(NamedTuple):
    """How many records and DOIs the audit can use."""

    records: int
    dois: int
    repeated: Counter[str]
    """For each source, the number of its DOIs that are on several records."""


def audit_papers(papers: LinkResult, records: Records, parent: Snapshot | None, scratch: Location) -> Json:
    """Estimate the accuracy of the paper links, and return it for the manifest, which the gates and the report read.

    - `audit`: the estimated precision and recall, or None if too few records share a DOI.
    - `unaudited`: the sources that have too few shared DOIs to be covered by that estimate.
    - `shared_dois`: the DOIs that were ignored.
    - `stated`: for each source, how many cross-references to its records there are, and how many were found.
    - `earlier_audit`, if the build adds a source: the audit without that source, to compare with the parent's.
    """
    references = _count_cross_references(records)
    for source, counts in references.items():
        info(f"  other sources refer to {counts['named']:,} {source} records, of which {counts['read']:,} were read")
    doi_counts = _count_dois(papers.items)
    audit = _estimate_accuracy(papers, doi_counts, scratch / "audit")
    sources = {row.source for row in papers.items.select("source").distinct().collect()}
    unaudited = sorted(source for source in sources if doi_counts.repeated[source] < MIN_DOIS) if audit else []
    result = {"audit": audit, "unaudited": unaudited, "shared_dois": _shared_dois(papers.items), "stated": references}
    if parent and (manifest := parent.manifest):
        parent_sources = {source for source, counts in manifest["ingest"]["sources"].items() if counts["records"]}
        if sources - parent_sources:
            items = papers.items.where(F.col("source").isin(sorted(parent_sources))) if parent_sources else papers.items
            earlier = replace(papers, items=items)
            result["earlier_audit"] = _estimate_accuracy(earlier, _count_dois(items), scratch / "earlier_audit")
    return result


def _shared_dois(items: DataFrame) -> Json:
    """Return the number of DOIs that were ignored because a source gives them to several titles, and some examples."""
    shared = items.where("shared_doi").select("doi").distinct()
    examples = [row.doi for row in shared.sort("doi").limit(MAX_EXAMPLES).collect()]
    return {"count": len(examples) if len(examples) < MAX_EXAMPLES else shared.count(), "examples": examples}


def _count_cross_references(records: Records) -> Json:
    """For each source, count the references that other sources make to its records, and those found in the dumps."""
    names = records.select("source", "same_as").selectExpr("source", "explode(same_as) AS name")
    named = names.withColumn("target", F.substring_index("name", ":", 1)).where("target != source")
    if named.isEmpty():
        return {}
    read = records.select("source", "source_id").selectExpr("source || ':' || source_id AS name", "true AS is_read")
    counts = named.join(read.distinct(), "name", "left").groupBy("target").agg(F.count("*"), F.count("is_read"))
    return {source: {"named": total, "read": present} for source, total, present in sorted(counts.collect())}


def _count_dois(items: DataFrame) -> _DoiCounts:
    """Count the records and DOIs that the audit can use, and each source's repeated DOIs, in one pass."""
    with_doi = items.where("doi IS NOT NULL AND NOT shared_doi")
    columns = ("sort_array(collect_set(source)) AS sources", "count(*) AS n", f"count_if({_IS_AUDITABLE}) AS usable")
    by_doi = with_doi.groupBy("doi").agg(*map(F.expr, columns))
    totals = ("sum(usable) AS records", "count_if(usable > 0) AS dois", "count_if(n > 1) AS repeated")
    rows = by_doi.groupBy("sources").agg(*map(F.expr, totals)).collect()  # One row for each combination of sources.
    repeated = Counter[str]()
    for row in rows:
        repeated.update(dict.fromkeys(row.sources, row.repeated))
    return _DoiCounts(sum(row.records for row in rows), sum(row.dois for row in rows), repeated)


def _estimate_accuracy(papers: LinkResult, counts: _DoiCounts, scratch: Location) -> Json | None:
    """Return the pairwise precision and recall among records with a title and a DOI, or None if too few share a DOI.

    The *seeds* are sampled by DOI. Every record that shares a block with a seed is linked too, so that a seed faces
    the same look-alikes as in a full run.
    """
    if counts.records - counts.dois < MIN_DOIS:
        return None
    is_seed = f"{_IS_AUDITABLE} AND {doi_sample_filter(SAMPLE_SIZE / counts.records)}"
    sample = papers.items
    if counts.records > SAMPLE_SIZE:
        sample = sample.join(_with_neighbours(sample.where(is_seed), papers.blocks, scratch), "id", "left_semi")
    labels = {"truth": F.expr(f"IF({_IS_AUDITABLE}, doi, NULL)"), "is_seed": F.expr(is_seed)}
    relinked = link(PaperLinker(), hide_identifiers(sample.withColumns(labels)), scratch / "evidence", scratch)
    clustered = relinked.with_clusters(*labels).where("truth IS NOT NULL")
    (totals,) = clustered.sparkSession.sql(_COUNT_PAIRS, clustered=clustered).collect()
    sampled_dois, correct, linked, actual, linked_dois, repeated_dois = totals
    if repeated_dois < MIN_DOIS:
        return None
    precision, recall = _wilson_interval(correct, linked, linked_dois), _wilson_interval(correct, actual, repeated_dois)
    return {"dois": sampled_dois, "precision": precision, "recall": recall}


def _with_neighbours(seeds: DataFrame, blocks: DataFrame, scratch: Location) -> DataFrame:
    """Return the `id` of each seed, and of each item that shares a block with one.

    Each step is stored, so that Spark knows it to be small and does not shuffle the table that it is joined with.
    """
    ids = checkpoint(seeds.select("id"), scratch / "seeds")
    seed_blocks = checkpoint(blocks.join(ids, "id", "left_semi").select("block"), scratch / "seed_blocks")
    return checkpoint(blocks.join(seed_blocks, "block", "left_semi").select("id").union(ids), scratch / "sampled")


def doi_sample_filter(rate: float) -> str:
    """Return an SQL condition that is true for a share `rate` of the values of `doi`, the same ones in every run."""
    return f"(xxhash64(doi) & {2**30 - 1}) < {ceil(rate * 2**30)}"


def hide_identifiers(items: DataFrame) -> DataFrame:
    """Clear the items' identifiers and cross-references, and drop their blocking keys, which come first in `keys`."""
    identifier_count = " + ".join(f"int({name} IS NOT NULL)" for name in IDENTIFIERS)
    keys = f"slice(keys, size(ties) + {identifier_count} + 1, size(keys))"
    nulls = dict.fromkeys((*IDENTIFIERS, "versioned_doi", "series"), "string(NULL)")
    columns = {"keys": keys, "ties": "slice(ties, 1, 0)", "shared_doi": "false", **nulls}
    return items.withColumns({name: F.expr(value) for name, value in columns.items()})


def _wilson_interval(correct: int, total: int, papers: int) -> Json:
    """Return a share of pairs with its 95% interval. A paper's pairs are correlated, so papers are the trials."""
    if papers < MIN_DOIS:
        return {"value": None, "low": 0.0, "high": 1.0}
    share, z2 = correct / total, Z_95 * Z_95 / papers
    centre, margin = (share + z2 / 2) / (1 + z2), sqrt(z2 * (share * (1 - share) + z2 / 4)) / (1 + z2)
    return {"value": round(share, 4), "low": round(centre - margin, 4), "high": round(centre + margin, 4)}
