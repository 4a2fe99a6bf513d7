"""The name and identifiers that an author goes by."""

from oag.etl.merge.text import has, is_intact, letters, without
from oag.graph.duckdb.connection import literal
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import commonest, is_best
from oag.graph.schema.tables import HOMONYM_NUMBER

AUTHOR_ATTESTED = 0.25
"""A spelling competes if it is used this often, relative to the commonest. Rarer ones are mostly slips."""
_WORD_IN_FULL = literal(r"(?:^|[\s.])\p{Lu}(?:\p{Ll}|[\p{L}'’]{2})")  # Not `J.`, `JD` or `van`.
_INITIALS = r"len([1 FOR one IN regexp_extract_all(name, '[\pL\pN\pM_]+\.?') IF one SIMILAR TO '\p{Lu}|.*\p{Lu}\.'])"


def authors(mentions: Flow, orcids: Flow) -> Flow:
    """From mentions with their `author_id` and `family`, in pieces that hold whole authors, and `owned_orcids`.

    The name is the fullest well-attested spelling. Initials never outvote a name in full, nor plain letters accented
    ones.
    """
    is_disorderly = has("regexp_replace(name, ', ?[JS]r', ' ', 'g')", r"\p{Lu}{4}|,")
    merits = (
        *("intact", "in_full", f"votes >= {AUTHOR_ATTESTED} * most", f"NOT {is_disorderly} AND name != lower(name)"),
        *("words", has("name", r"[^\P{Latin}A-Za-z]"), _INITIALS, "votes", "uses", "length(name)", "name"),
    )
    named = mentions.sql(f"""
        WITH printed AS (
            SELECT author_id, name, count(*) AS uses FROM (
                SELECT author_id, raw_name AS name FROM piece UNION ALL SELECT author_id, profile_name FROM piece
            )
            WHERE name IS NOT NULL GROUP BY ALL
        ),
        spellings AS MATERIALIZED (
            SELECT author_id, {without("printed.name", HOMONYM_NUMBER)} AS name, sum(uses) AS uses,
                count(*) OVER (PARTITION BY author_id) = 1 AS is_alone
            FROM printed GROUP BY 1, 2
        ),
        rivals AS (
            SELECT *, {is_intact("name")} AS intact, len(regexp_extract_all(name, {_WORD_IN_FULL})) AS words,
                words >= 2 AS in_full, sum(uses) OVER (PARTITION BY author_id, {letters("name")}) AS votes
            FROM spellings WHERE NOT is_alone
        ),
        names AS (
            SELECT author_id, name FROM spellings WHERE is_alone
            UNION ALL
            SELECT author_id, name
            FROM (SELECT *, max(votes) OVER (PARTITION BY author_id, intact, in_full) AS most FROM rivals)
            QUALIFY {is_best("author_id", *merits)}
        )
        FROM (SELECT author_id, count(DISTINCT family) AS n_papers FROM piece GROUP BY author_id)
        JOIN names USING (author_id)
        LEFT JOIN ({commonest("piece", "author_id", "affiliation")}) USING (author_id)
    """)
    main = orcids.by("author_id").sql(commonest("piece", "author_id", "orcid", "uses"))
    return named.joined(main, "author_id", outer=True)
