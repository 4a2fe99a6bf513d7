"""Join groups of funders that have the same name, where no identifier connects or separates them.

A group joins only one that is better identified. The order is: a ROR id, a funder DOI, a source id, and last a name
alone. It joins the group that the name nearly always means, and stays apart if there is none. So a bare
"National Science Foundation" goes to the US one, and a bare "Ministry of Education" goes nowhere.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa
import pycountry
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.normalize.folding import fold
from oag.graph.schema.tables import TEXT
from oag.graph.spark.kernels import map_groups

MIN_SHARE = 0.9
"""A name means one funder if that funder has this share of the name's uses."""
MAX_ACRONYM_LENGTH = 6
GROUP_PREFIXES = ("ror:", "crossref:", "", "text:")
"""The start of a group's name, from the best identified. The empty one stands for any source's own id."""
_EVERY_COUNTRY_HAS_ONE = re.compile(r"minist|^department (?:of|for) |^government\b")
_COUNTRY_NAMES = {fold(getattr(country, "common_name", country.name.split(",")[0])) for country in pycountry.countries}
_NAMES_A_COUNTRY = re.compile(rf"\b(?:{'|'.join(sorted(_COUNTRY_NAMES))}|us|uk|korea)\b")
_JOINS = pa.schema([("group", TEXT), ("target", TEXT)])


@dataclass(frozen=True)
class Candidate:
    """One group of funders, as seen under one of its names."""

    folded: str
    group: str
    uses: int
    """How often the records write this name for the group."""
    is_main: bool
    """Whether this is the group's main name."""
    country: str | None
    has_doi: bool
    has_source_id: bool

    @property
    def level(self) -> int:
        """The index in `GROUP_PREFIXES` of the way in which the group is identified."""
        prefix = self.group.partition(":")[0] + ":"
        return GROUP_PREFIXES.index(prefix if prefix in GROUP_PREFIXES else "")


def join_by_name(spellings: DataFrame) -> DataFrame:
    """Return `group, target` for each group of spellings that joins another. A target may itself join a third."""
    named = spellings.where("folded != ''").groupBy("group", "folded")
    names = named.agg(F.sum("uses").alias("uses"), F.min("rank").alias("rank"))
    order = "PARTITION BY group ORDER BY rank NULLS LAST, uses DESC, folded"
    names = names.withColumn("is_main", F.expr(f"row_number() OVER ({order}) = 1")).drop("rank")
    groups = spellings.groupBy("group").agg(
        F.expr("min(IF(country IS NULL, NULL, struct(rank IS NULL, rank, country))).country AS country"),
        F.expr("count(doi) > 0 AS has_doi"),
        F.expr("count(source_id) > 0 AS has_source_id"),
    )
    return map_groups(names.join(groups, "group"), "folded", _find_joins, _JOINS)


def _find_joins(candidates: pa.Table) -> pa.Table:
    """Return a `_JOINS` row for each candidate that has a target among its namesakes."""
    joins: list[tuple[str, str]] = []
    for _, rows in groupby(candidates.to_pylist(), key=lambda row: row["folded"]):
        joins += choose_targets([Candidate(**row) for row in rows]).items()
    return pa.Table.from_pylist([dict(zip(_JOINS.names, join, strict=True)) for join in joins], _JOINS)


def choose_targets(namesakes: Sequence[Candidate]) -> dict[str, str]:
    """Map each group whose main name this is to the group that it joins, if any."""
    targets: dict[str, str] = {}
    for candidate in sorted((one for one in namesakes if one.is_main), key=lambda one: one.level):
        rivals = [one for one in namesakes if one.group not in targets and _may_be_in_country(one, candidate.country)]
        target = _dominant([one for one in rivals if one.level < candidate.level])
        if target and _can_join(candidate, target) and _dominant(_peers(candidate, target, namesakes)) is candidate:
            targets[candidate.group] = target.group
    return targets


def _peers(candidate: Candidate, target: Candidate, namesakes: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidate and those of its namesakes of which at most one can be the target.

    Two DOIs, or two ids of one source, are two funders. So are two names with different countries.
    """
    peers = [one for one in namesakes if one.level == candidate.level]
    if not candidate.group.startswith("text:"):
        return peers
    return [one for one in peers if one.country] if candidate.country and not target.country else [candidate]


def _may_be_in_country(candidate: Candidate, country: str | None) -> bool:
    return country is None or candidate.country in (None, country)


def _dominant(candidates: Sequence[Candidate]) -> Candidate | None:
    """Return the candidate that has `MIN_SHARE` of the uses. Each counts one more, so that unused ones count too."""
    total = sum(one.uses + 1 for one in candidates)
    return next((one for one in candidates if one.uses + 1 >= MIN_SHARE * total), None)


def _can_join(candidate: Candidate, target: Candidate) -> bool:
    """Return whether the identifiers allow the join, and the name is specific enough for it.

    A ministry needs the same country on both sides, or in its name. So does an acronym, unless the records use it for
    the target.
    """
    if (candidate.has_doi and target.has_doi) or (candidate.has_source_id and target.has_source_id):
        return False
    is_unused_acronym = len(candidate.folded) <= MAX_ACRONYM_LENGTH and not target.uses
    is_generic = _EVERY_COUNTRY_HAS_ONE.search(candidate.folded) and not _NAMES_A_COUNTRY.search(candidate.folded)
    needs_country = is_unused_acronym or is_generic
    return not needs_country or (candidate.country is not None and candidate.country == target.country)
