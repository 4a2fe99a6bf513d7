"""The linker's audit of itself: link a sample again without its identifiers, and compare with the DOIs."""

from collections.abc import Collection
from math import sqrt

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.link.papers.describe import IDENTIFIERS
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.pipeline import Linked, link
from oag.etl.records import Records
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import query
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location

RECORDS_SAMPLED = 10_000
FEWEST_DOIS = 30
"""The audit gives no figure from fewer DOIs that link two records, and does not cover a source that has fewer."""
EXAMPLES = 10
Z = 1.96
_HAS_TRUTH = "doi NOTNULL AND NOT shared_doi AND title != ''"
"""A record without a title, as in a list of DOIs, can be linked by its identifiers alone."""
# Pairs are counted from each sampled end, so true and false ones are sampled at the same rate.
_PAIRS = """
    WITH cells AS (
        SELECT truth, bool_or(id IN (FROM seeds)) AS is_seed, count(*) AS n, sum(n) OVER (PARTITION BY cluster) AS size
        FROM clustered GROUP BY cluster, truth
    ),
    by_doi AS (
        SELECT sum(n * (n - 1)) AS true_pairs, sum(n * (size - 1)) AS made, sum(n) * (sum(n) - 1) AS due
        FROM cells WHERE is_seed GROUP BY truth
    )
    SELECT COLUMNS(*)::BIGINT
    FROM (SELECT count(*), sum(true_pairs), sum(made), sum(due), count_if(made > 0), count_if(due > 0) FROM by_doi)
"""


def shared_dois(items: Stored) -> Json:
    flagged = items.select("doi", "shared_doi").where("shared_doi").by("doi")
    found = flagged.sql(f"SELECT count(DISTINCT doi) AS n, min(DISTINCT doi, {EXAMPLES}) AS few FROM piece").collect()
    examples = sorted(doi for few in found["few"].to_pylist() for doi in few)
    return {"count": sum(found["n"].to_pylist()), "examples": examples[:EXAMPLES]}


def stated_pairs(records: Records) -> Json:
    """For each source that others state their records to be in: how many they name, and how many of those were read."""
    named = records.select("source", "same_as").sql("""
        SELECT name, split_part(name, ':', 1) AS other FROM (SELECT unnest(same_as) AS name, source FROM piece)
        WHERE other != source
    """)
    if named.sql("SELECT count(*) AS n FROM piece").totals() == [(0,)]:
        return {}
    read = records.select("source", "source_id").sql("SELECT source || ':' || source_id AS name FROM piece")
    counts = meet("name", named=named, read=read).sql(
        "SELECT other, count(*) AS total, count_if(name IN (FROM read)) AS found FROM named GROUP BY other"
    )
    return {source: {"named": total, "read": found} for source, total, found in counts.totals("other")}


def unaudited_sources(items: Stored) -> list[str]:
    """The sources in which too few records share a DOI with another record."""
    borne = items.select("source", "doi", "shared_doi").where("doi NOTNULL AND NOT shared_doi").by("doi")
    counts = borne.sql("""
        SELECT source, count(DISTINCT doi) AS n FROM piece
        SEMI JOIN (SELECT doi FROM piece GROUP BY doi HAVING count(*) > 1) USING (doi) GROUP BY source
    """)
    return sorted(_sources(items) - {source for source, count in counts.totals("source") if count >= FEWEST_DOIS})


def _sources(items: Stored) -> set[str]:
    counts = items.select("source").sql("SELECT source, count(*) AS n FROM piece GROUP BY 1")
    return {source for source, _ in counts.totals("source")}


def audit_earlier_sources(papers: Linked, parent: Snapshot | None, scratch: Location) -> Json:
    """In a build that adds a source, `earlier_audit`: the audit without it, which is comparable with the parent's."""
    if not parent or not (manifest := parent.manifest):
        return {}
    earlier = {source for source, account in manifest["ingest"]["sources"].items() if account["records"]}
    return {"earlier_audit": audit(papers, scratch, earlier)} if _sources(papers.items) - earlier else {}


def audit(papers: Linked, scratch: Location, sources: Collection[str] = ()) -> Json | None:
    """Pairwise precision and recall among records with a title and a DOI, or None where too few have the same DOI.

    The sample is drawn by DOI, and brings along every record that shares a block with it, so that each sampled record
    meets the look-alikes that it would meet in a full run. If `sources` are named, the others are left out.
    """

    def audited(items: Flow) -> Flow:
        named = pa.array(sorted(sources), pa.string())
        return items.map(lambda piece: piece.filter(pc.is_in(piece["source"], named))) if sources else items

    items = audited(papers.items)
    truths = audited(papers.items.select("id", "source", "title", "doi", "shared_doi")).sql(
        f"SELECT id, doi FROM piece WHERE {_HAS_TRUTH}"
    )
    [(records, dois)] = truths.by("doi").sql("SELECT count(*) AS n, count(DISTINCT doi) AS dois FROM piece").totals()
    if records - dois < FEWEST_DOIS:
        return None
    seeds = truths.where(is_sampled(RECORDS_SAMPLED / records)).select("id").collect()
    sample: Flow = items
    if records > RECORDS_SAMPLED:
        entered = papers.blocks.sql("SELECT DISTINCT block FROM piece SEMI JOIN seeds USING (id)", seeds=seeds)
        met = papers.blocks.sql("SELECT id FROM piece SEMI JOIN entered USING (block)", entered=entered.collect())
        around = query("FROM met UNION FROM seeds", met=met.collect(), seeds=seeds)
        sample = items.map(lambda piece: piece.filter(pc.is_in(piece["id"], around["id"])))
    sample = without_identifiers(sample.with_columns(truth=f"IF({_HAS_TRUTH}, doi, NULL)"))
    clustered = link(PaperLinker(), sample, scratch / "evidence", scratch).clustered("truth").where("truth NOTNULL")
    (totals,) = query(_PAIRS, clustered=clustered.collect(), seeds=seeds).to_pylist()
    sampled, right, made, due, linked_dois, repeated_dois = totals.values()
    if repeated_dois < FEWEST_DOIS:
        return None
    return {"dois": sampled, "precision": _share(right, made, linked_dois), "recall": _share(right, due, repeated_dois)}


def is_sampled(rate: float) -> str:
    """A condition on a `doi`."""
    return f"xxh64(doi) & {2**30 - 1} < {rate * 2**30}"


def without_identifiers(items: Flow) -> Flow:
    """An item's keys begin with those of its ties and its identifiers."""
    known = " + ".join(f"({name} IS NOT NULL)::INT" for name in IDENTIFIERS)
    blank = dict.fromkeys((*IDENTIFIERS, "versioned_doi", "series"), "NULL::TEXT")
    return items.with_columns(keys=f"keys[len(ties) + {known} + 1:]", ties="ties[:0]", shared_doi="false", **blank)


def _share(right: int, total: int, papers: int) -> Json:
    """With Wilson's interval. One paper's pairs stand or fall together, so the papers are the trials."""
    if papers < FEWEST_DOIS:
        return {"value": None, "low": 0.0, "high": 1.0}
    share, z2 = right / total, Z * Z / papers
    centre, reach = (share + z2 / 2) / (1 + z2), sqrt(z2 * (share * (1 - share) + z2 / 4)) / (1 + z2)
    return {"value": round(share, 4), "low": round(centre - reach, 4), "high": round(centre + reach, 4)}
