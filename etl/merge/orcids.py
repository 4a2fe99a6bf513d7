"""Which author each ORCID is published for."""

from oag.graph.flows.flow import Flow


def owned_orcids(mentions: Flow, author_ids: Flow) -> Flow:
    """Rows of `author_id`, `orcid` and `uses`. `author_ids` has the id of each mention's `author`.

    An ORCID goes to the one author who has it on the most mentions, and to nobody if there is a tie. One that a source
    only inferred counts where the author has no other and no paper prints it.
    """
    borne = mentions.where("coalesce(orcid, inferred_orcid) IS NOT NULL").joined(author_ids, "author")
    counted = borne.sql("""
        SELECT
            author_id, coalesce(piece.orcid, inferred_orcid) AS orcid, count(piece.orcid) AS printed, count(*) AS uses
        FROM piece GROUP BY 1, 2
        QUALIFY printed > 0 OR max(printed) OVER (PARTITION BY author_id) = 0
    """)
    return counted.by("orcid").sql("""
        SELECT author_id, orcid, uses FROM piece
        QUALIFY rank() OVER (PARTITION BY orcid ORDER BY printed DESC, uses DESC) = 1
            AND count(*) OVER (PARTITION BY orcid, printed, uses) = 1
    """)
