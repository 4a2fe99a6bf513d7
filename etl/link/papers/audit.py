"""The audit of the paper links: link a sample again with its identifiers hidden, and score the result by its DOIs."""

from collections.abc import Collection
from math import sqrt

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.link.papers.blocking_keys import IDENTIFIERS
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.records import Records
from oag.graph.arrow_sql import query
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.progress import info

SAMPLE_SIZE = 10_000
MIN_DOIS = 30
"""The audit needs this many DOIs that each appear on several records, both to give a figure and to cover a source."""
MAX_EXAMPLES = 10
Z_95 = 1.96
"""The normal quantile for a 95% interval."""
_IS_AUDITABLE = "doi NOTNULL AND NOT shared_doi AND title != ''"
"""A record without a title, as in a list of DOIs, is left out, because only its identifiers could link it."""
# `truth` is a record's hidden DOI, and a cell is the records of one cluster with one DOI. For the sampled DOIs, this
# counts the pairs that are linked correctly, that are linked at all, and that should be linked. Pairs are counted from
# each sampled end, so that true and false pairs are sampled at the same rate.
_COUNT_PAIRS = """
    WITH cells AS (
        SELECT truth, bool_or(id IN (FROM seeds)) AS is_seed, count(*) AS n, sum(n) OVER (PARTITION BY cluster) AS size
        FROM clustered GROUP BY cluster, truth
    ),
    by_doi AS (
        SELECT sum(n * (n - 1)) AS correct, sum(n * (size - 1)) AS linked, sum(n) * (sum(n) - 1) AS actual
        FROM cells WHERE is_seed GROUP BY truth
    )
    SELECT COLUMNS(*)::BIGINT FROM (
        SELECT count(*), sum(correct), sum(linked), sum(actual), count_if(linked > 0), count_if(actual > 0) FROM by_doi
    )
"""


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
    audit = _estimate_accuracy(papers, scratch / "audit")
    unaudited = _unaudited_sources(papers.items) if audit else []
    result = {"audit": audit, "unaudited": unaudited, "shared_dois": _shared_dois(papers.items), "stated": references}
    if parent and (manifest := parent.manifest):
        parent_sources = {source for source, counts in manifest["ingest"]["sources"].items() if counts["records"]}
        if _sources(papers.items) - parent_sources:
            result["earlier_audit"] = _estimate_accuracy(papers, scratch / "earlier_audit", parent_sources)
    return result


def _shared_dois(items: Stored) -> Json:
    """Return the number of DOIs that were ignored because a source gives them to several titles, and some examples."""
    shared = items.select("doi", "shared_doi").where("shared_doi").repartition("doi")
    summary = f"SELECT count(DISTINCT doi) AS n, min(DISTINCT doi, {MAX_EXAMPLES}) AS examples FROM piece"
    parts = shared.sql(summary).collect()
    examples = sorted(doi for dois in parts["examples"].to_pylist() for doi in dois)
    return {"count": sum(parts["n"].to_pylist()), "examples": examples[:MAX_EXAMPLES]}


def _count_cross_references(records: Records) -> Json:
    """For each source, count the references that other sources make to its records, and those found in the dumps."""
    named = records.select("source", "same_as").sql("""
        SELECT name, split_part(name, ':', 1) AS target FROM (SELECT unnest(same_as) AS name, source FROM piece)
        WHERE target != source
    """)
    if named.sql("SELECT count(*) AS n FROM piece").totals() == [(0,)]:
        return {}
    read = records.select("source", "source_id").sql("SELECT source || ':' || source_id AS name FROM piece")
    counts = cogroup("name", named=named, read=read).sql(
        "SELECT target, count(*) AS total, count_if(name IN (FROM read)) AS present FROM named GROUP BY target"
    )
    return {source: {"named": total, "read": present} for source, total, present in counts.totals("target")}


def _unaudited_sources(items: Stored) -> list[str]:
    """Return the sources in which too few records share a DOI with another record."""
    with_doi = items.select("source", "doi", "shared_doi").where("doi NOTNULL AND NOT shared_doi").repartition("doi")
    counts = with_doi.sql("""
        SELECT source, count(DISTINCT doi) AS n FROM piece
        SEMI JOIN (SELECT doi FROM piece GROUP BY doi HAVING count(*) > 1) USING (doi) GROUP BY source
    """)
    return sorted(_sources(items) - {source for source, count in counts.totals("source") if count >= MIN_DOIS})


def _sources(items: Stored) -> set[str]:
    """Return the names of the sources that the records come from."""
    return set(items.select("source").sql("SELECT DISTINCT source FROM piece").collect()["source"].to_pylist())


def _estimate_accuracy(papers: LinkResult, scratch: Location, sources: Collection[str] = ()) -> Json | None:
    """Return the pairwise precision and recall among records with a title and a DOI, or None if too few share a DOI.

    The *seeds* are sampled by DOI. Every record that shares a block with a seed is linked too, so that a seed faces
    the same look-alikes as in a full run. If `sources` are given, the records of other sources are left out.
    """

    def of_sources(items: Flow) -> Flow:
        names = pa.array(sorted(sources), pa.string())
        return items.map(lambda piece: piece.filter(pc.is_in(piece["source"], names))) if sources else items

    candidates = of_sources(papers.items.select("id", "source", "title", "doi", "shared_doi"))
    auditable = candidates.sql(f"SELECT id, doi FROM piece WHERE {_IS_AUDITABLE}")
    counts = auditable.repartition("doi").sql("SELECT count(*) AS n, count(DISTINCT doi) AS dois FROM piece")
    [(record_count, doi_count)] = counts.totals()
    if record_count - doi_count < MIN_DOIS:
        return None
    seeds = auditable.where(doi_sample_filter(SAMPLE_SIZE / record_count)).select("id").collect()
    sample = of_sources(papers.items)
    if record_count > SAMPLE_SIZE:
        blocks = papers.blocks.sql("SELECT DISTINCT block FROM piece SEMI JOIN seeds USING (id)", seeds=seeds).collect()
        neighbours = papers.blocks.sql("SELECT id FROM piece SEMI JOIN blocks USING (block)", blocks=blocks).collect()
        ids = query("FROM neighbours UNION FROM seeds", neighbours=neighbours, seeds=seeds)["id"]
        sample = sample.map(lambda piece: piece.filter(pc.is_in(piece["id"], ids)))
    sample = hide_identifiers(sample.with_columns(truth=f"IF({_IS_AUDITABLE}, doi, NULL)"))
    clustered = link(PaperLinker(), sample, scratch / "evidence", scratch).with_clusters("truth").where("truth NOTNULL")
    (totals,) = query(_COUNT_PAIRS, clustered=clustered.collect(), seeds=seeds).to_pylist()
    sampled_dois, correct, linked, actual, linked_dois, repeated_dois = totals.values()
    if repeated_dois < MIN_DOIS:
        return None
    precision, recall = _wilson_interval(correct, linked, linked_dois), _wilson_interval(correct, actual, repeated_dois)
    return {"dois": sampled_dois, "precision": precision, "recall": recall}


def doi_sample_filter(rate: float) -> str:
    """Return an SQL condition that is true for a share `rate` of the values of `doi`, the same ones in every run."""
    return f"xxh64(doi) & {2**30 - 1} < {rate * 2**30}"


def hide_identifiers(items: Flow) -> Flow:
    """Clear the items' identifiers and cross-references, and drop their blocking keys, which come first in `keys`."""
    identifier_count = " + ".join(f"({name} IS NOT NULL)::INT" for name in IDENTIFIERS)
    keys = f"keys[len(ties) + {identifier_count} + 1:]"
    nulls = dict.fromkeys((*IDENTIFIERS, "versioned_doi", "series"), "NULL::TEXT")
    return items.with_columns(keys=keys, ties="ties[:0]", shared_doi="false", **nulls)


def _wilson_interval(correct: int, total: int, papers: int) -> Json:
    """Return a share of pairs with its 95% interval. A paper's pairs are correlated, so papers are the trials."""
    if papers < MIN_DOIS:
        return {"value": None, "low": 0.0, "high": 1.0}
    share, z2 = correct / total, Z_95 * Z_95 / papers
    centre, margin = (share + z2 / 2) / (1 + z2), sqrt(z2 * (share * (1 - share) + z2 / 4)) / (1 + z2)
    return {"value": round(share, 4), "low": round(centre - margin, 4), "high": round(centre + margin, 4)}
