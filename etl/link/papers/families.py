"""Relate different papers: group the versions of a work into a family, and connect an erratum to its paper."""

from oag.etl.link.constraints import CANNOT_LINK_LABEL
from oag.etl.link.papers.linker import ERRATUM_VETO, PREPRINT_VETO
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.origins import MIN_RECURRING_USES
from oag.etl.link.papers.vetoes import MAX_YEARS_APART, NON_ARTICLE_KINDS
from oag.etl.link.pipeline import LinkResult
from oag.graph.flows.flow import Flow, cogroup

_ITEM_COLUMNS = ("is_preprint", "notice", "year", "kind", "series", "title_key", "surnames", "is_generic", "uses")


def paper_clusters(linked: LinkResult) -> Flow:
    """Return each record with its paper and family, as `PAPER_CLUSTERS`.

    The linker's `id` is ingest's key `record`, and its `cluster` becomes `paper`. `paper` and `family` are temporary
    keys: the merge stage assigns the stable `paper_id` and `family_id`.

    A preprint joins the family of at most one published paper, so the only published papers that share a family are
    the updates of a review. Papers that a correction calls different are never related.
    """
    # The signature is a hash of the title and authors, for an ordinary article with a distinctive title.
    records = linked.with_clusters(*_ITEM_COLUMNS, "marks.label").sql(f"""
        SELECT
            id, cluster AS paper, is_preprint, coalesce(notice = '{ERRATUM}', false) AS is_erratum, year, series,
            [mark.label FOR mark IN marks IF contains(mark.label, '{CANNOT_LINK_LABEL}')] AS cannot_links,
            CASE WHEN notice IS NULL AND NOT is_generic AND uses < {MIN_RECURRING_USES} AND len(surnames) > 0
                AND coalesce(kind, '') NOT IN {NON_ARTICLE_KINDS} THEN key_of((title_key, surnames))
            END AS signature
        FROM piece
    """)
    # The links that were vetoed only as a preprint or an erratum, in both directions.
    pairs = linked.links.sql(f"""
        SELECT unnest(["left", "right"]) AS id, unnest(["right", "left"]) AS other_id, score, veto FROM piece
        WHERE veto IN ('{PREPRINT_VETO}', '{ERRATUM_VETO}')
    """)
    by_id = cogroup("id", records=records, pairs=pairs.select("id"))
    by_paper = by_id.sql("SELECT *, id IN (FROM pairs) AS is_related FROM records").repartition("paper")
    # In `related`, `a` summarises a paper and `b` a paper that it may be a preprint of, or an erratum to.
    # Prefer a published `b`, then the higher score, then the one that appeared first.
    best = "first(b.paper ORDER BY NOT b.is_preprint DESC, round(score) DESC, -b.year DESC, b.paper DESC)"
    return cogroup(
        "paper",
        records=by_paper.select("id", "paper", "is_preprint"),
        related=_related_papers(by_paper, pairs),
        other_families=_series_families(by_paper) + _signature_families(by_paper),
    ).sql(f"""
        SELECT id AS record, paper, coalesce(published, family, paper) AS family, corrects, is_preprint
        FROM records
        LEFT JOIN (SELECT paper, min(family) AS family FROM other_families GROUP BY paper) USING (paper)
        LEFT JOIN (
            SELECT
                paper,
                {best} FILTER (veto = '{PREPRINT_VETO}' AND a.is_preprint AND NOT b.is_preprint) AS published,
                {best} FILTER (veto = '{ERRATUM_VETO}' AND a.is_erratum AND NOT b.is_erratum) AS corrects
            FROM related GROUP BY paper
        ) USING (paper)
    """)


def _related_papers(by_paper: Flow, pairs: Flow) -> Flow:
    """Return each of the vetoed `pairs` of records, with summaries `a` and `b` of the two records' papers.

    These records match, but were kept apart because one is a preprint or an erratum. So their papers are related.
    A pair is left out if a `different` line of the corrections separates its papers.
    """
    summaries = by_paper.sql("""
        SELECT id, summary FROM piece JOIN (
            SELECT paper, {
                paper: paper, is_preprint: min(is_preprint), is_erratum: bool_or(is_erratum), year: min(year),
                cannot_links: flatten(list(cannot_links))
            } AS summary
            FROM piece SEMI JOIN (FROM piece WHERE is_related) USING (paper) GROUP BY paper
        ) USING (paper)
        WHERE is_related
    """)
    with_first = pairs.joined(summaries, "id").sql("SELECT other_id AS id, score, veto, summary AS a FROM piece")
    return with_first.joined(summaries, "id").sql("""
        SELECT a.paper, score, veto, a, summary AS b FROM piece
        WHERE NOT list_has_any(a.cannot_links, summary.cannot_links)
    """)


def _series_families(by_paper: Flow) -> Flow:
    """Put the updates of each Cochrane review into one family. Return (paper, family), keyed by the lowest paper."""
    in_series = by_paper.sql("""
        SELECT min(series) AS series, paper FROM piece
        GROUP BY paper HAVING count(series) > 0 AND max(len(cannot_links)) = 0
    """)
    by_series = in_series.repartition("series")
    return by_series.sql("SELECT paper, min(paper) OVER (PARTITION BY series) AS family FROM piece")


def _signature_families(by_paper: Flow) -> Flow:
    """Return (paper, family) for the papers not known to be published that have another paper's title and authors.

    A record with no venue or kind is a copy or a preprint of a paper with the same title and authors, even if the
    linker cannot tell which. It joins the family of the earliest such paper, preferring a published one.
    """
    signatures = by_paper.sql("""
        SELECT paper, unnest(list_distinct(list(signature))) AS signature, min(year) AS year,
            count_if(NOT is_preprint) > 0 AS is_published
        FROM piece GROUP BY paper HAVING max(len(cannot_links)) = 0
    """)
    return signatures.repartition("signature").sql(f"""
        SELECT paper, first(paper) OVER best AS family FROM piece
        WINDOW best AS (PARTITION BY signature ORDER BY is_published IS NOT true, year, paper)
        QUALIFY is_published IS NOT true AND paper != family
            AND coalesce(abs(year - first(year) OVER best), 0) <= {MAX_YEARS_APART}
    """)
