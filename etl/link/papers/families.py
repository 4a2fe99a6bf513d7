"""What ties two different papers together: a preprint to its published version, an erratum to what it corrects."""

from etl.link.mechanism import Linked
from etl.link.obey import PARTED
from etl.link.papers.linker import CORRECTS, VERSIONS
from etl.link.papers.titles import ERRATUM
from graph.flows.flow import Flow, meet


def paper_clusters(linked: Linked) -> Flow:
    """As `PAPER_CLUSTERS`. A preprint joins one published paper at most, so a family never holds two of those.

    Papers that a correction calls different are not tied.
    """
    records = linked.clustered("is_preprint", "notice", "year", "marks.label").sql(f"""
        SELECT
            id, cluster AS paper, is_preprint, coalesce(notice = '{ERRATUM}', false) AS is_erratum, year,
            [mark.label FOR mark IN marks IF contains(mark.label, '{PARTED}')] AS parted
        FROM piece
    """)
    pairs = linked.links.sql(f"""
        SELECT unnest(["left", "right"]) AS id, unnest(["right", "left"]) AS other_id, score, veto FROM piece
        WHERE veto IN ('{VERSIONS}', '{CORRECTS}')
    """)
    tied = meet("id", records=records, pairs=pairs.select("id"))
    by_paper = tied.sql("SELECT *, id IN (FROM pairs) AS is_tied FROM records").by("paper")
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
    ties = ties.joined(ends, "id").sql("""
        SELECT one.paper, score, veto, one, whole AS other FROM piece WHERE NOT list_has_any(one.parted, whole.parted)
    """)
    # Of equally good published versions, the first to appear.
    best = "other.paper ORDER BY NOT other.is_preprint DESC, round(score) DESC, -other.year DESC, other.paper DESC"
    return meet("paper", records=by_paper.select("id", "paper", "is_preprint"), ties=ties).sql(f"""
        SELECT id AS record, paper, coalesce(family, paper) AS family, corrects, is_preprint
        FROM records LEFT JOIN (
            SELECT
                paper,
                first({best}) FILTER (veto = '{VERSIONS}' AND one.is_preprint AND NOT other.is_preprint) AS family,
                first({best}) FILTER (veto = '{CORRECTS}' AND one.is_erratum AND NOT other.is_erratum) AS corrects
            FROM ties GROUP BY paper
        ) USING (paper)
    """)
