"""Relate different papers: group the versions of a work into a family, and connect an erratum to its paper."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.link.constraints import CANNOT_LINK_LABEL
from oag.etl.link.papers.linker import ERRATUM_VETO, PREPRINT_VETO
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.title_counts import MIN_RECURRING_USES
from oag.etl.link.papers.vetoes import MAX_YEARS_APART, NON_ARTICLE_KINDS
from oag.etl.link.pipeline import LinkResult
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import first_in_group


def paper_clusters(linked: LinkResult, scratch: Location) -> DataFrame:
    """Return each record with its paper and family, as `PAPER_CLUSTERS`.

    The linker's `id` is ingest's key `record`, and its `cluster` becomes `paper`. `paper` and `family` are temporary
    keys: the merge stage assigns the stable `paper_id` and `family_id`.

    A preprint joins the family of at most one published paper, so the only published papers that share a family are
    the updates of a review. Papers that a correction calls different are never related.
    """
    papers = checkpoint(_summarise_papers(linked), scratch / "summaries")
    uncorrected = papers.where("size(cannot_links) = 0")
    families = _series_families(uncorrected).unionByName(_signature_families(uncorrected))
    relations = families.unionByName(_related_papers(papers, linked.links), allowMissingColumns=True)
    chosen = relations.groupBy("paper").agg(*(F.min(name).alias(name) for name in ("published", "family", "corrects")))
    family = "coalesce(published, family, paper) AS family"
    records = papers.select("paper", "records").join(chosen, "paper", "left")
    rows = records.selectExpr("paper", family, "corrects", "inline(records)")
    return rows.select("record", "paper", "family", "corrects", "is_preprint")


def _summarise_papers(linked: LinkResult) -> DataFrame:
    """Return a row for each `paper`, with its `records` and all that decides its relations.

    `is_preprint` is false if any record is published, and null if none says. A *signature* is a hash of the title and
    authors, for an ordinary article with a distinctive title. `cannot_links` are the labels of the `different` lines
    that name the paper.
    """
    has_signature = f"""
        notice IS NULL AND NOT is_generic AND uses < {MIN_RECURRING_USES} AND size(surnames) > 0
        AND coalesce(kind, '') NOT IN {NON_ARTICLE_KINDS}
    """
    items = linked.items.selectExpr(
        *("id", "is_preprint", "year", "series", f"notice <=> '{ERRATUM}' AS is_erratum"),
        f"filter(marks.label, label -> contains(label, '{CANNOT_LINK_LABEL}')) AS cannot_links",
        f"IF({has_signature}, xxhash64(title_key, surnames), NULL) AS signature",
    )
    records = replace(linked, items=items).with_clusters(*items.columns[1:])
    return records.groupBy(F.col("cluster").alias("paper")).agg(
        F.expr("collect_list(struct(id AS record, is_preprint)) AS records"),
        *(F.min(name).alias(name) for name in ("is_preprint", "year", "series")),
        F.bool_or("is_erratum").alias("is_erratum"),
        F.flatten(F.collect_set("cannot_links")).alias("cannot_links"),
        F.collect_set("signature").alias("signatures"),
    )


def _related_papers(papers: DataFrame, links: DataFrame) -> DataFrame:
    """Return each `paper` with the one that it is a preprint of (`published`), or an erratum to (`corrects`).

    Their records match, but were kept apart because one is a preprint or an erratum. A pair is left out if a
    `different` line of the corrections separates its papers.
    """
    # `a` is a paper, and `b` a paper that it may be a preprint of, or an erratum to.
    query = f"""
        WITH pairs AS (
            SELECT inline(array(struct(`left` AS id, `right` AS other_id), struct(`right` AS id, `left` AS other_id))),
                score, veto
            FROM {{links}} WHERE veto IN ('{PREPRINT_VETO}', '{ERRATUM_VETO}')
        ),
        summaries AS (SELECT explode(records.record) AS id, * FROM {{papers}})
        SELECT a.paper, veto, score, b.paper AS other, b.is_preprint, b.year
        FROM pairs JOIN summaries a ON a.id = pairs.id JOIN summaries b ON b.id = pairs.other_id
        WHERE NOT arrays_overlap(a.cannot_links, b.cannot_links) AND (
            (veto = '{PREPRINT_VETO}' AND a.is_preprint AND NOT b.is_preprint)
            OR (veto = '{ERRATUM_VETO}' AND a.is_erratum AND NOT b.is_erratum)
        )
    """
    candidates = papers.sparkSession.sql(query, links=links, papers=papers)
    # Prefer a published paper, then the higher score, then the one that appeared first.
    order = "is_preprint NULLS LAST, round(score) DESC, year NULLS LAST, other DESC"
    return first_in_group(candidates, "paper, veto", order).selectExpr(
        "paper",
        f"IF(veto = '{PREPRINT_VETO}', other, NULL) AS published",
        f"IF(veto = '{ERRATUM_VETO}', other, NULL) AS corrects",
    )


def _series_families(papers: DataFrame) -> DataFrame:
    """Put the updates of each Cochrane review into one family. Return (paper, family), keyed by the lowest paper."""
    updates = papers.select("series", "paper").where("series IS NOT NULL")
    return updates.join(updates.groupBy("series").agg(F.min("paper").alias("family")), "series").drop("series")


def _signature_families(papers: DataFrame) -> DataFrame:
    """Return (paper, family) for the papers not known to be published that have another paper's title and authors.

    A record with no venue or kind is a copy or a preprint of a paper with the same title and authors, even if the
    linker cannot tell which. It joins the family of the earliest such paper, preferring a published one.
    """
    signed = papers.selectExpr("paper", "year", "is_preprint IS false AS is_published", "explode(signatures) AS key")
    earliest = first_in_group(signed, "key", "is_published DESC, year, paper")
    families = earliest.selectExpr("key", "paper AS family", "year AS family_year")
    is_close = f"coalesce(abs(year - family_year), 0) <= {MAX_YEARS_APART}"
    members = signed.where("NOT is_published").join(families, "key").where(f"paper != family AND {is_close}")
    return members.select("paper", "family")
