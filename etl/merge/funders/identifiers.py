"""Group the spellings of funders by their identifiers.

Each spelling has a `member`, its name in the id registry. That is its source id, or else `crossref:DOI`, `ror:ID`, or
`text:` and its folded name and country. Its `group` is named in the same way, after the best identifier that is known
for it: a ROR id, then a funder DOI, then its own member name.
"""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.graph.arrow_sql import with_columns
from oag.graph.spark.groups import first_in_group, union_all

DESCRIPTION = ("source", "source_id", "name", "country", "doi", "ror")
"""The columns that describe a funder in one record."""
_OWN_NAME = r"regexp_replace(name, '^.* \| | ?\([A-Z][A-Za-z.&-]*[A-Z]\.?\)$', '', 'g')"
"""SQL for a name without its parents and its acronym, as in `HHS | NIH | National Cancer Institute (NCI)`."""
_WORDS = rf"trim(regexp_replace(replace(plain({_OWN_NAME}), '&', ' and '), '[^\pL\pN\pM]+', ' ', 'g'))"
_FOLDED_NAME = f"regexp_replace(regexp_replace({_WORDS}, '^the ', ''), '^(u s|united states) ', 'us ')"
_MEMBER = """coalesce(
    source || ':' || source_id, 'crossref:' || doi, 'ror:' || ror, 'text:' || concat_ws(', ', folded, country)
)"""
"""DuckDB's SQL for a member name. It is part of the registry's format, as is `_FOLDED_NAME`."""


def with_member(funders: pa.Table) -> pa.Table:
    """Add the `folded` name, which ignores case, accents and punctuation, and the `member` name."""
    return with_columns(with_columns(funders, folded=_FOLDED_NAME), member=_MEMBER)


def listed_spellings(used: DataFrame, organizations: DataFrame | None, funders: DataFrame | None) -> DataFrame | None:
    """Return a spelling for each name and DOI in the rows of `ORGANIZATIONS` and `LISTED_FUNDERS`, if there are any.

    `rank` says how far a row is preferred as the description of its funder. Lower is better. Of the organisations, only
    those are returned that have a funder DOI, are funders and nothing else, or have their ROR id among the `used`
    spellings.
    """
    parts = []
    if organizations is not None:
        of_ror = organizations.where("source = 'ror' AND status != 'withdrawn'")
        of_ror = of_ror.join(used.selectExpr("ror", "true AS is_used").distinct(), "ror", "left")
        with_dois = of_ror.where("funder_dois IS NOT NULL OR kind = 'funder' OR is_used").selectExpr(
            "source", "string(NULL) AS source_id", "get(locations, 0).country AS country", "ror", "name",
            "flatten(array_compact(array(labels, aliases, acronyms))) AS aliases", "status",
            "posexplode_outer(funder_dois) AS (doi_number, doi)",
        )  # fmt: skip
        rank = F.expr("IF(status = 'active', 0, 4) + IF(doi_number > 0, 2, 0)")
        parts.append(with_dois.withColumn("rank", rank).drop("doi_number", "status"))
    if funders is not None:
        parts.append(funders.withColumn("rank", F.lit(8)))
    if not parts:
        return None
    names = "posexplode(array_prepend(coalesce(aliases, array()), name)) AS (name_number, name)"
    named = union_all(parts).selectExpr(*(column for column in DESCRIPTION if column != "name"), "rank", names)
    return named.selectExpr(*DESCRIPTION, "rank + IF(name_number > 0, 1, 0) AS rank", "0L AS uses")


def with_group(spellings: DataFrame) -> DataFrame:
    """Add each spelling's `group`, and fill in the `doi` and `ror` that other spellings give for its member.

    A registry's word on which identifiers belong together outweighs that of the records, whose majority decides
    otherwise. ROR lists some programmes, such as Horizon 2020, as DOIs of their organisation, so they join it.
    """
    rors_of_dois = _preferred(spellings, "doi", "ror").withColumnRenamed("ror", "ror_of_doi")
    completed = (
        spellings.drop("doi", "ror")
        .join(_preferred(spellings, "member", "doi"), "member", "left")
        .join(_preferred(spellings, "member", "ror"), "member", "left")
        .join(rors_of_dois, "doi", "left")
        .withColumn("ror", F.coalesce("ror_of_doi", "ror"))
    )
    return completed.withColumn("group", F.expr("coalesce('ror:' || ror, 'crossref:' || doi, member)")).drop(
        "ror_of_doi"
    )


def _preferred(spellings: DataFrame, key: str, column: str) -> DataFrame:
    """Return each `key` with the value of `column` that a registry gives it, or else the one that most records do."""
    pairs = spellings.dropna(subset=[key, column]).groupBy(key, column)
    totals = pairs.agg(F.min("rank").alias("rank"), F.sum("uses").alias("uses"))
    return first_in_group(totals, key, f"rank NULLS LAST, uses DESC, {column}").select(key, column)
