"""Decide who owns an ORCID that appears with the names of several people, as happens when a publisher misplaces it.

The names that appear with an ORCID are grouped into people. The person with the most slots is its owner, and it joins
only that person's slots.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa

from oag.etl.link.authors.bags import coauthor_tokens
from oag.etl.normalize.names import MISMATCH, Name, compare_names
from oag.etl.normalize.surnames import EAST_ASIAN
from oag.etl.records import ORCID
from oag.graph.arrow_sql import query
from oag.graph.flows.flow import Flow

OWNER, TIED, SAME_SURNAME, WRONG = range(4)
"""The verdicts on a name that appears with an ORCID:

- `OWNER`: it is the owner's. The ORCID joins its slots, and keeps them apart from slots with other ORCIDs.
- `TIED`: it is the owner's, but another person has as many slots. The ORCID joins its slots, and keeps nothing apart.
- `SAME_SURNAME`: it has the owner's surname and may be the same person. The ORCID only adds to the score.
- `WRONG`: it is someone else's. The ORCID is ignored.
"""
MAX_NAMES = 50
"""An ORCID that appears with more names than this is a placeholder, and has no owner."""
_COAUTHOR_BAGS = ("coauthors", "common_coauthors")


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


def orcid_ids(slots: Flow) -> Flow:
    """Return the ORCIDs on papers as author ids, in rows like those of `trusted_ids`, without the misplaced ones.

    An ORCID is misplaced if it appears with the name of someone other than the person who has it most often.
    """
    columns = slots.select("id", "given", "surname", "is_latin", "orcids", *_COAUTHOR_BAGS)
    claims = columns.sql("SELECT * EXCLUDE (orcids), unnest(orcids) AS orcid FROM piece").repartition("orcid")
    return claims.map(_add_verdicts).sql(f"""
        SELECT
            id, '{ORCID}' AS source, verdict <= {TIED} AS is_person, xxh64(orcid, xxh64('{ORCID}')) AS token,
            IF(verdict = {SAME_SURNAME}, xxh64(owner.given[1], xxh64(owner.surname)), NULL) AS home_block,
            IF(verdict = {OWNER}, 'they have different ORCIDs', NULL) AS label,
            IF(verdict = {OWNER}, orcid, NULL) AS value
        FROM (
            SELECT *, min({{verdict: verdict, surname: surname, given: given}}) OVER (PARTITION BY orcid) AS owner
            FROM piece WHERE verdict != {WRONG}
        )
    """)


def judge_claimants(claimants: Sequence[Claimant]) -> list[int]:
    """Decide who owns an ORCID. Return `OWNER`, `TIED`, `SAME_SURNAME` or `WRONG` for each name given with it."""
    if len(claimants) > MAX_NAMES:
        return [WRONG] * len(claimants)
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


def _add_verdicts(claims: pa.Table) -> pa.Table:
    """Return (id, orcid, given, surname, verdict) for each use of an ORCID, judging whether the name is its owner's.

    Most ORCIDs appear with only one name, which gets the verdict `OWNER`.
    """
    numbered = claims.select(["orcid", "given", "surname", "is_latin"]).append_column("row", [np.arange(len(claims))])
    contested = """
        SELECT orcid, given, surname, bool_or(is_latin) AS is_latin, list(row) AS rows FROM claims
        GROUP BY orcid, given, surname QUALIFY count(*) OVER (PARTITION BY orcid) > 1 ORDER BY orcid, given, surname
    """
    names, verdicts = query(contested, claims=numbered).combine_chunks(), np.full(len(claims), OWNER)
    if len(names):
        names = names.append_column("token", [coauthor_tokens(names["given"].chunk(0), names["surname"].chunk(0))])
        bags = [claims[bag].to_pylist() for bag in _COAUTHOR_BAGS]
        for _, group in groupby(names.to_pylist(), key=lambda row: row["orcid"]):
            rows = list(group)
            for row, verdict in zip(rows, judge_claimants([_claimant(row, bags) for row in rows]), strict=True):
                verdicts[row["rows"]] = verdict
    return claims.select(["id", "orcid", "given", "surname"]).append_column("verdict", [verdicts])


def _claimant(row: dict, bags: list[list[bytes]]) -> Claimant:
    """Build the `Claimant` for one name that appears with an ORCID, collecting its co-authors from `bags`."""
    coauthors = np.frombuffer(b"".join(bag[slot] for bag in bags for slot in row["rows"]), "<u4")
    name = Name(tuple(row["given"].split()), row["surname"])
    return Claimant(name, len(row["rows"]), row["is_latin"], row["token"], set(coauthors.tolist()))
