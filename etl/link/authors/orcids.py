"""Decide who owns an ORCID that appears with the names of several people, as happens when a publisher misplaces it.

The names that appear with an ORCID are grouped into people. The person with the most slots is its owner, and it joins
only that person's slots.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.arrays import as_array
from oag.etl.kernels.columns import unpack_tokens
from oag.etl.link.authors.bags import coauthor_tokens
from oag.etl.normalize.names import MISMATCH, Name, compare_names
from oag.etl.normalize.surnames import EAST_ASIAN
from oag.etl.records import ORCID
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, LONG, TEXT
from oag.graph.spark.files import checkpoint, count_rows
from oag.graph.spark.kernels import map_batches, map_groups

OWNER, TIED, SAME_SURNAME, WRONG = range(4)
"""The verdicts on a name that appears with an ORCID:

- `OWNER`: it is the owner's. The ORCID joins its slots, and keeps them apart from slots with other ORCIDs.
- `TIED`: it is the owner's, but another person has as many slots. The ORCID joins its slots, and keeps nothing apart.
- `SAME_SURNAME`: it has the owner's surname and may be the same person. The ORCID only adds to the score.
- `WRONG`: it is someone else's. The ORCID is ignored.
"""
MAX_NAMES = 50
"""An ORCID that appears with more names than this is a placeholder, and has no owner."""
_CLAIM = ["orcid", "spelling"]
"""The columns that identify a name that appears with an ORCID."""
_VERDICT = pa.schema([("orcid", TEXT), ("spelling", LONG), ("verdict", INT), ("owner_block", LONG)])


@dataclass
class Claimant:
    """A name that appears with an ORCID, with how often it does (`slots`) and the co-authors on those papers."""

    name: Name
    slots: int
    is_latin: bool = True
    token: int = -1
    """The token of this name in other slots' bags of co-authors."""
    coauthors: set[int] = field(default_factory=set)

    def is_coauthor_of(self, other: "Claimant") -> bool:
        return self.token in other.coauthors or other.token in self.coauthors


def orcid_ids(slots: DataFrame, scratch: Location) -> DataFrame:
    """Return the ORCIDs on papers as author ids, in rows like those of `amended_ids`, without the misplaced ones.

    An ORCID is misplaced if it appears with the name of someone other than the person who has it most often.
    `label` and `value` are a mark that keeps the slot apart from those with other ORCIDs, or null.
    """
    claims = slots.withColumn("orcid", F.explode("orcids"))
    names = checkpoint(_claiming_names(claims), scratch / "claimants")
    if not count_rows(scratch / "claimants"):
        names = names.limit(0)  # Spark then leaves all that follows out of the plan.
    # Most ORCIDs appear with only one name, which is then the owner's.
    uncontested = names.where("size(tokens) = 1").selectExpr(*_CLAIM, f"{OWNER} AS verdict", "block AS owner_block")
    contested = _add_coauthors(names.where("size(tokens) > 1"), claims)
    verdicts = uncontested.unionByName(map_groups(contested, "orcid", _judge_orcids, _VERDICT, ["given", "surname"]))
    accepted = claims.select("id", *_CLAIM).join(verdicts.where(f"verdict != {WRONG}"), _CLAIM)
    return accepted.selectExpr(
        "id",
        f"'{ORCID}' AS source",
        f"verdict <= {TIED} AS is_person",
        f"xxhash64('{ORCID}', orcid) AS token",
        f"IF(verdict = {SAME_SURNAME}, owner_block, NULL) AS home_block",
        f"IF(verdict = {OWNER}, 'they have different ORCIDs', NULL) AS label",
        f"IF(verdict = {OWNER}, orcid, NULL) AS value",
    )


def _claiming_names(claims: DataFrame) -> DataFrame:
    """Return a row for each name that appears with an ORCID, except for the placeholders with over `MAX_NAMES` names.

    A row has the name's number of `slots`, its `token` as a co-author, and the `tokens` of all the ORCID's names.
    """

    def add_token(names: pa.Table) -> pa.Table:
        return names.append_column("token", [coauthor_tokens(as_array(names["given"]), as_array(names["surname"]))])

    grouped = claims.groupBy(*_CLAIM, "given", "surname", "block")
    names = map_batches(grouped.agg(F.count("*").alias("slots"), F.bool_or("is_latin").alias("is_latin")), add_token)
    # One name above the limit is enough to recognise a placeholder, and Spark drops the others before the shuffle.
    ranked = names.withColumn("rank", F.expr("row_number() OVER (PARTITION BY orcid ORDER BY spelling)"))
    few = ranked.where(f"rank <= {MAX_NAMES + 1}").drop("rank")
    tokens = F.expr("collect_list(token) OVER (PARTITION BY orcid)")
    return few.withColumn("tokens", tokens).where(f"size(tokens) <= {MAX_NAMES}")


def _add_coauthors(names: DataFrame, claims: DataFrame) -> DataFrame:
    """Replace each name's `tokens` by `coauthors`: those of them that are its co-authors on a paper with the ORCID."""
    bags = claims.select(*_CLAIM, F.concat("coauthors", "common_coauthors").alias("coauthors"))
    found = map_batches(bags.join(names.select(*_CLAIM, "tokens"), _CLAIM), _tokens_among_coauthors)
    coauthors = found.groupBy(*_CLAIM).agg(F.collect_set("token").alias("coauthors"))
    return names.drop("tokens").join(coauthors, _CLAIM, "left")


def _tokens_among_coauthors(claims: pa.Table) -> pa.Table:
    """Return (orcid, spelling, token) for each of a row's `tokens` that is also in its bag of `coauthors`."""
    (rows, tokens), (coauthor_rows, coauthors) = unpack_tokens(claims["tokens"]), unpack_tokens(claims["coauthors"])
    is_coauthor = np.isin(rows << 32 | tokens, coauthor_rows << 32 | coauthors)
    return claims.select(_CLAIM).take(rows[is_coauthor]).append_column("token", [tokens[is_coauthor]])


def _judge_orcids(names: pa.Table) -> pa.Table:
    """Return a `_VERDICT` row for each of the names, which are sorted by ORCID.

    `owner_block` is the block of the owner's name, or of the alphabetically first of the owner's names.
    """
    judged = []
    for _, group in groupby(names.to_pylist(), key=lambda row: row["orcid"]):
        rows = list(group)
        for row, verdict in zip(rows, judge_claimants(list(map(_claimant, rows))), strict=True):
            row["verdict"] = verdict
        owner = min(rows, key=lambda row: (row["verdict"], row["surname"], row["given"]))
        judged += [row | {"owner_block": owner["block"]} for row in rows]
    return pa.Table.from_pylist(judged, _VERDICT)


def _claimant(row: dict) -> Claimant:
    """Build the `Claimant` for one name that appears with an ORCID."""
    name = Name(tuple(row["given"].split()), row["surname"])
    return Claimant(name, row["slots"], row["is_latin"], row["token"], set(row["coauthors"] or ()))


def judge_claimants(claimants: Sequence[Claimant]) -> list[int]:
    """Decide who owns an ORCID. Return `OWNER`, `TIED`, `SAME_SURNAME` or `WRONG` for each name given with it."""
    people: list[list[Claimant]] = []
    # The least informative names come last, so that `A. Tamm` cannot connect Ada Tamm to Anu Tamm.
    for claimant in sorted(claimants, key=lambda c: (not c.is_latin, not c.name.has_full_given_name, -c.slots, c.name)):
        if person := next((person for person in people if _may_belong_to(claimant, person)), None):
            person.append(claimant)
        else:
            people.append([claimant])
    owner, *others = sorted(people, key=_total_slots, reverse=True)
    is_tie = others and _total_slots(owner) == _total_slots(others[0])

    def verdict(claimant: Claimant) -> int:
        if claimant in owner:
            return TIED if is_tie else OWNER
        has_surname = any(claimant.name.surname == other.name.surname for other in owner)
        return SAME_SURNAME if has_surname and not any(map(claimant.is_coauthor_of, owner)) else WRONG

    return list(map(verdict, claimants))


def _total_slots(person: list[Claimant]) -> int:
    """Count the times that the ORCID appears with any of one person's names."""
    return sum(claimant.slots for claimant in person)


def _may_belong_to(claimant: Claimant, person: list[Claimant]) -> bool:
    """Return whether a name agrees with one of a person's, or differs from it only in its script or its surname."""
    if any(compare_names(claimant.name, other.name) < MISMATCH for other in person):
        return True
    if not claimant.name.surname or any(map(claimant.is_coauthor_of, person)):
        return False
    return any(claimant.is_latin != other.is_latin or _is_surname_change(claimant.name, other.name) for other in person)


def _is_surname_change(first: Name, second: Name) -> bool:
    """Return whether the first given names agree, so that the surname may have changed, as on marriage.

    Short East Asian surnames are an exception. They are kept for life, and people often share a given name by chance.
    """
    are_east_asian = all(len(name.surname) < 6 and name.surname in EAST_ASIAN for name in (first, second))
    if are_east_asian or not (first.given and second.given):
        return False
    return compare_names(Name(first.given[:1], "x"), Name(second.given[:1], "x")) < MISMATCH
