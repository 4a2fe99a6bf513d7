"""Choose the name, the affiliation and the ORCID that are published for each author."""

from oag.etl.merge.spelling import is_well_encoded, letters_only, matches, remove_matches
from oag.graph.arrow_sql import commonest, is_best
from oag.graph.duckdb.connection import sql_literal
from oag.graph.flows.flow import Flow
from oag.graph.schema.tables import HOMONYM_NUMBER

MIN_SPELLING_SHARE = 0.25
"""A spelling needs this share of the most used spelling's votes. Rarer spellings are mostly typing errors."""
_FULL_WORD = sql_literal(r"(?:^|[\s.])\p{Lu}(?:\p{Ll}|[\p{L}'’]{2})")
"""Matches a capitalised word that is written out, but not `J.`, `JD` or `van`."""
_INITIALS = r"len([1 FOR w IN regexp_extract_all(name, '[\pL\pN\pM_]+\.?') IF w SIMILAR TO '\p{Lu}|.*\p{Lu}\.'])"
"""SQL for the number of initials in `name`."""


def author_table(mentions: Flow, orcids: Flow) -> Flow:
    """Return the `authors` table. `mentions` is partitioned by author, and `orcids` comes from `owned_orcids`.

    The name is the fullest spelling that is used often enough. Spellings with the same letters pool their votes.
    Initials never win over a full name, and unaccented letters never win over accented ones.
    """
    # A word in capitals, or a comma other than the one before "Jr" or "Sr".
    is_badly_formed = matches("regexp_replace(name, ', ?[JS]r', ' ', 'g')", r"\p{Lu}{4}|,")
    is_frequent = f"votes >= {MIN_SPELLING_SHARE} * max_votes"
    has_accent = matches("name", r"[^\P{Latin}A-Za-z]")
    # Both lists have the most important first.
    criteria = ("is_clean", "is_full", is_frequent, f"NOT {is_badly_formed} AND name != lower(name)")
    tie_breakers = ("words", has_accent, _INITIALS, "votes", "uses", "length(name)", "name")
    with_names = mentions.sql(f"""
        WITH raw_names AS (
            SELECT author_id, name, count(*) AS uses FROM (
                SELECT author_id, raw_name AS name FROM piece UNION ALL SELECT author_id, profile_name FROM piece
            )
            WHERE name IS NOT NULL GROUP BY ALL
        ),
        spellings AS MATERIALIZED (
            SELECT author_id, {remove_matches("raw_names.name", HOMONYM_NUMBER)} AS name, sum(uses) AS uses,
                count(*) OVER (PARTITION BY author_id) = 1 AS is_only
            FROM raw_names GROUP BY 1, 2
        ),
        candidates AS (
            SELECT *, {is_well_encoded("name")} AS is_clean, len(regexp_extract_all(name, {_FULL_WORD})) AS words,
                words >= 2 AS is_full, sum(uses) OVER (PARTITION BY author_id, {letters_only("name")}) AS votes
            FROM spellings WHERE NOT is_only
        ),
        names AS (
            SELECT author_id, name FROM spellings WHERE is_only
            UNION ALL
            SELECT author_id, name
            FROM (SELECT *, max(votes) OVER (PARTITION BY author_id, is_clean, is_full) AS max_votes FROM candidates)
            QUALIFY {is_best("author_id", *criteria, *tie_breakers)}
        )
        FROM (SELECT author_id, count(DISTINCT family) AS n_papers FROM piece GROUP BY author_id)
        JOIN names USING (author_id)
        LEFT JOIN ({commonest("piece", "author_id", "affiliation")}) USING (author_id)
    """)
    main_orcids = orcids.repartition("author_id").sql(commonest("piece", "author_id", "orcid", "uses"))
    return with_names.joined(main_orcids, "author_id", outer=True)


def owned_orcids(mentions: Flow, author_ids: Flow) -> Flow:
    """Return `author_id, orcid, uses`, with at most one author for each ORCID. `author_ids` maps clusters to ids.

    An ORCID goes to the author who has it on the most mentions, and to nobody if there is a tie. An ORCID that a source
    only inferred counts if the author has no stated ORCID and no paper states that one.
    """
    with_orcid = mentions.where("coalesce(orcid, inferred_orcid) IS NOT NULL").joined(author_ids, "author")
    counted = with_orcid.sql("""
        SELECT
            author_id, coalesce(piece.orcid, inferred_orcid) AS orcid, count(piece.orcid) AS stated, count(*) AS uses
        FROM piece GROUP BY 1, 2
        QUALIFY stated > 0 OR max(stated) OVER (PARTITION BY author_id) = 0
    """)
    return counted.repartition("orcid").sql("""
        SELECT author_id, orcid, uses FROM piece
        QUALIFY rank() OVER (PARTITION BY orcid ORDER BY stated DESC, uses DESC) = 1
            AND count(*) OVER (PARTITION BY orcid, stated, uses) = 1
    """)
