"""Choose the name, the affiliation and the ORCID that are published for each author."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.merge.set_values import SetValues
from oag.etl.merge.spelling import is_well_encoded, letters_only, matches, remove_matches
from oag.graph import arrow_sql
from oag.graph.duckdb.connection import sql_literal
from oag.graph.schema.tables import HOMONYM_NUMBER, LONG, TEXT
from oag.graph.spark.groups import first_in_group
from oag.graph.spark.kernels import map_groups

MIN_SPELLING_SHARE = 0.25
"""A spelling needs this share of the most used spelling's votes. Rarer spellings are mostly typing errors."""
_FULL_WORD = sql_literal(r"(?:^|[\s.])\p{Lu}(?:\p{Ll}|[\p{L}'’]{2})")
"""Matches a capitalised word that is written out, but not `J.`, `JD` or `van`."""
_INITIALS = r"len([1 FOR w IN regexp_extract_all(name, '[\pL\pN\pM_]+\.?') IF w SIMILAR TO '\p{Lu}|.*\p{Lu}\.'])"
"""SQL for the number of initials in `name`."""
_AUTHOR_VALUES = pa.schema([("author_id", LONG), ("name", TEXT), ("affiliation", TEXT)])


def author_table(mentions: DataFrame, author_ids: DataFrame, orcids: DataFrame, corrected: SetValues) -> DataFrame:
    """Return the `authors` table without `n_papers`. `orcids` comes from `owned_orcids`."""
    variants = mentions.groupBy("author", "raw_name", "profile_name", "affiliation").agg(F.expr("count(*) AS uses"))
    with_ids = variants.join(author_ids, "author").drop("author")
    values = map_groups(with_ids, "author_id", _choose_values, _AUTHOR_VALUES)
    main_orcids = first_in_group(orcids, "author_id", "uses DESC, orcid").drop("uses")
    return corrected.apply("author", values).join(main_orcids, "author_id", "left")


def _choose_values(variants: pa.Table) -> pa.Table:
    """Choose each author's name and affiliation from the distinct `variants` of the author's mentions.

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
    statement = f"""
        WITH raw_names AS (
            SELECT author_id, name, sum(uses) AS uses FROM (
                SELECT author_id, raw_name AS name, uses FROM variants
                UNION ALL SELECT author_id, profile_name, uses FROM variants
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
            QUALIFY {arrow_sql.is_best("author_id", *criteria, *tie_breakers)}
        )
        FROM names LEFT JOIN ({arrow_sql.commonest("variants", "author_id", "affiliation", "uses")}) USING (author_id)
    """
    return arrow_sql.query(statement, variants=variants)


def owned_orcids(mentions: DataFrame, author_ids: DataFrame) -> DataFrame:
    """Return `author_id, orcid, uses`, with at most one author for each ORCID. `author_ids` maps clusters to ids.

    An ORCID goes to the author who has it on the most mentions, and to nobody if there is a tie. An ORCID that a source
    only inferred counts if the author has no stated ORCID and no paper states that one.
    """
    either = mentions.selectExpr("author", "orcid AS stated_orcid", "coalesce(orcid, inferred_orcid) AS orcid")
    with_ids = either.where("orcid IS NOT NULL").join(author_ids, "author").repartition("author_id")
    counted = with_ids.groupBy("author_id", "orcid").agg(
        F.expr("count(stated_orcid) AS stated"), F.expr("count(*) AS uses")
    )
    claims = counted.withColumn("most_stated", F.expr("max(stated) OVER (PARTITION BY author_id)"))
    # The best claim is not tied if it wins whichever way ties are broken.
    best = (
        claims.where("stated > 0 OR most_stated = 0")
        .groupBy("orcid")
        .agg(
            F.expr("max(struct(stated, uses, author_id)) AS claim"),
            F.expr("max_by(author_id, struct(stated, uses, -author_id)) AS lowest_id"),
        )
    )
    return best.where("claim.author_id = lowest_id").select("claim.author_id", "orcid", "claim.uses")
