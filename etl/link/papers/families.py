"""What ties different papers: the versions of one work into a family, and an erratum to the paper that it corrects."""

from oag.etl.link.constraints import PARTED
from oag.etl.link.papers.linker import CORRECTS, VERSIONS
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.origins import RECURRING
from oag.etl.link.papers.vetoes import NOT_ARTICLES, YEARS_APART
from oag.etl.link.pipeline import Linked
from oag.graph.flows.flow import Flow, meet

_READ = ("is_preprint", "notice", "year", "kind", "series", "title_key", "surnames", "is_generic", "uses")


def paper_clusters(linked: Linked) -> Flow:
    """As `PAPER_CLUSTERS`. A preprint joins one published paper at most, so only a review's updates share a family.

    Papers that a correction calls different are not tied.
    """
    records = linked.clustered(*_READ, "marks.label").sql(f"""
        SELECT
            id, cluster AS paper, is_preprint, coalesce(notice = '{ERRATUM}', false) AS is_erratum, year, series,
            [mark.label FOR mark IN marks IF contains(mark.label, '{PARTED}')] AS parted,
            CASE WHEN notice IS NULL AND NOT is_generic AND uses < {RECURRING} AND len(surnames) > 0
                AND coalesce(kind, '') NOT IN {NOT_ARTICLES} THEN key_of((title_key, surnames))
            END AS signature
        FROM piece
    """)
    pairs = linked.links.sql(f"""
        SELECT unnest(["left", "right"]) AS id, unnest(["right", "left"]) AS other_id, score, veto FROM piece
        WHERE veto IN ('{VERSIONS}', '{CORRECTS}')
    """)
    tied = meet("id", records=records, pairs=pairs.select("id"))
    by_paper = tied.sql("SELECT *, id IN (FROM pairs) AS is_tied FROM records").by("paper")
    # Of equally good published versions, the first to appear.
    best = "other.paper ORDER BY NOT other.is_preprint DESC, round(score) DESC, -other.year DESC, other.paper DESC"
    return meet(
        "paper",
        records=by_paper.select("id", "paper", "is_preprint"),
        ties=_ties(by_paper, pairs),
        others=_updates(by_paper) + _unplaced(by_paper),
    ).sql(f"""
        SELECT id AS record, paper, coalesce(published, family, paper) AS family, corrects, is_preprint
        FROM records
        LEFT JOIN (SELECT paper, min(family) AS family FROM others GROUP BY paper) USING (paper)
        LEFT JOIN (
            SELECT
                paper,
                first({best}) FILTER (veto = '{VERSIONS}' AND one.is_preprint AND NOT other.is_preprint) AS published,
                first({best}) FILTER (veto = '{CORRECTS}' AND one.is_erratum AND NOT other.is_erratum) AS corrects
            FROM ties GROUP BY paper
        ) USING (paper)
    """)


def _ties(by_paper: Flow, pairs: Flow) -> Flow:
    """The vetoed links, each with what is known of the `one` paper and of the `other`."""
    ends = by_paper.sql("""
        SELECT id, whole FROM piece JOIN (
            SELECT paper, {
                paper: paper, is_preprint: min(is_preprint), is_erratum: bool_or(is_erratum), year: min(year),
                parted: flatten(list(parted))
            } AS whole
            FROM piece SEMI JOIN (FROM piece WHERE is_tied) USING (paper) GROUP BY paper
        ) USING (paper)
        WHERE is_tied
    """)
    ties = pairs.joined(ends, "id").sql("SELECT other_id AS id, score, veto, whole AS one FROM piece")
    return ties.joined(ends, "id").sql("""
        SELECT one.paper, score, veto, one, whole AS other FROM piece WHERE NOT list_has_any(one.parted, whole.parted)
    """)


def _updates(by_paper: Flow) -> Flow:
    """Each `paper` in a series, and the key of the series' `family`."""
    in_series = by_paper.sql("""
        SELECT min(series) AS series, paper FROM piece GROUP BY paper HAVING count(series) > 0 AND max(len(parted)) = 0
    """)
    return in_series.by("series").sql("SELECT paper, min(paper) OVER (PARTITION BY series) AS family FROM piece")


def _unplaced(by_paper: Flow) -> Flow:
    """Each `paper` that is not known to be published, and the `family` of the first with its very title and authors.

    A record with no venue or kind is a copy or a preprint of such a paper, even where the linker cannot tell which.
    """
    signed = by_paper.sql("""
        SELECT paper, unnest(list_distinct(list(signature))) AS signature, min(year) AS year,
            count_if(NOT is_preprint) > 0 AS is_published
        FROM piece GROUP BY paper HAVING max(len(parted)) = 0
    """)
    return signed.by("signature").sql(f"""
        SELECT paper, first(paper) OVER best AS family FROM piece
        WINDOW best AS (PARTITION BY signature ORDER BY is_published IS NOT true, year, paper)
        QUALIFY is_published IS NOT true AND paper != family
            AND coalesce(abs(year - first(year) OVER best), 0) <= {YEARS_APART}
    """)
