"""Whose an ORCID is, where bylines print it with the names of several people.

The names that bear an ORCID are sorted into people. It belongs to the person with the most slots, and joins only those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pyarrow as pa

from oag.etl.link.authors.bags import coauthor_tokens
from oag.etl.normalize.names import UNLIKE, Name, agreement
from oag.etl.normalize.surnames import EAST_ASIAN
from oag.etl.records import ORCID
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import query

OWN, UNPROVEN, RELATIVE, WRONG = range(4)
"""What an ORCID is to a name: its own, its own unless it is that of another with as many slots, that of someone with
the same surname who may be the same person, or another person's."""
NAMES_JUDGED = 50
"""An ORCID with more names than this is a default value, and nobody's."""
READ = ("id", "given", "surname", "is_latin", "orcids", "coauthors", "common_coauthors")


@dataclass
class Bearer:
    """A name with one ORCID, and the co-authors of the slots that have both."""

    name: Name
    slots: int
    is_latin: bool = True
    token: int = -1
    """What the name is in a bag of co-authors."""
    coauthors: set[int] = field(default_factory=set)

    def signs_with(self, other: "Bearer") -> bool:
        return self.token in other.coauthors or other.token in self.coauthors


def orcid_ids(slots: Flow) -> Flow:
    """Rows as those of `sorted_ids`, for the ORCIDs that papers print. `slots` have the columns of `READ`."""
    borne = slots.sql("SELECT * EXCLUDE (orcids), unnest(orcids) AS orcid FROM piece")
    judged = borne.by("orcid").map(_judged)
    return judged.sql(f"""
        SELECT
            id, '{ORCID}' AS source, verdict <= {UNPROVEN} AS is_person, xxh64(orcid, xxh64('{ORCID}')) AS token,
            IF(verdict = {RELATIVE}, xxh64(owner.given[1], xxh64(owner.surname)), NULL) AS home,
            IF(verdict = {OWN}, 'they have different ORCIDs', NULL) AS label, IF(verdict = {OWN}, orcid, NULL) AS value
        FROM (
            SELECT *, min({{verdict: verdict, surname: surname, given: given}}) OVER (PARTITION BY orcid) AS owner
            FROM piece WHERE verdict != {WRONG}
        )
    """)


def verdicts(bearers: Sequence[Bearer]) -> list[int]:
    """What the ORCID is to each of the names that bear it."""
    if len(bearers) > NAMES_JUDGED:
        return [WRONG] * len(bearers)
    people: list[list[Bearer]] = []
    # Names that say the least come last, so that `A. Tamm` cannot tie Ada Tamm to Anu Tamm.
    for one in sorted(bearers, key=lambda one: (not one.is_latin, not one.name.is_spelt_out, -one.slots, one.name)):
        if person := next((person for person in people if _may_be(one, person)), None):
            person.append(one)
        else:
            people.append([one])
    people.sort(key=_slots, reverse=True)
    owner, own = people[0], UNPROVEN if people[1:] and _slots(people[0]) == _slots(people[1]) else OWN

    def verdict(one: Bearer) -> int:
        if one in owner:
            return own
        is_relative = any(one.name.surname == other.name.surname for other in owner)
        return RELATIVE if is_relative and not any(map(one.signs_with, owner)) else WRONG

    return list(map(verdict, bearers))


def _slots(person: list[Bearer]) -> int:
    return sum(one.slots for one in person)


def _may_be(one: Bearer, person: list[Bearer]) -> bool:
    """Names that disagree are one person's if only the surname is new, or if another script hides the likeness."""
    if any(agreement(one.name, other.name) < UNLIKE for other in person):
        return True
    if not one.name.surname or any(map(one.signs_with, person)):
        return False
    return any(one.is_latin != other.is_latin or _has_new_surname(one.name, other.name) for other in person)


def _has_new_surname(first: Name, second: Name) -> bool:
    """Short East Asian surnames are kept for life, and their bearers often share a given name by chance."""
    are_kept = all(len(one.surname) < 6 and one.surname in EAST_ASIAN for one in (first, second))
    if are_kept or not (first.given and second.given):
        return False
    return agreement(Name(first.given[:1], "x"), Name(second.given[:1], "x")) < UNLIKE


def _judged(borne: pa.Table) -> pa.Table:
    """From all the slots of some ORCIDs, each with its `verdict`. Most ORCIDs have one name, and need no judging."""
    names = query(
        """
        SELECT orcid, given, surname, bool_or(is_latin) AS is_latin, list(row) AS rows FROM borne
        GROUP BY orcid, given, surname QUALIFY count(*) OVER (PARTITION BY orcid) > 1 ORDER BY orcid, given, surname
        """,
        borne=borne.select(["orcid", "given", "surname", "is_latin"]).append_column("row", [np.arange(len(borne))]),
    ).combine_chunks()
    verdict = np.full(len(borne), OWN)
    if len(names):
        tokens = coauthor_tokens(names["given"].chunk(0), names["surname"].chunk(0))
        bags = [borne[bag].to_pylist() for bag in ("coauthors", "common_coauthors")]
        rows = [row | {"token": token} for row, token in zip(names.to_pylist(), tokens.tolist(), strict=True)]
        for _, group in groupby(rows, key=lambda row: row["orcid"]):
            of_orcid = list(group)
            for row, found in zip(of_orcid, verdicts([_bearer(row, bags) for row in of_orcid]), strict=True):
                verdict[row["rows"]] = found
    return borne.select(["id", "orcid", "given", "surname"]).append_column("verdict", [verdict])


def _bearer(row: dict, bags: list[list[bytes]]) -> Bearer:
    coauthors = np.frombuffer(b"".join(bag[slot] for bag in bags for slot in row["rows"]), "<u4")
    name = Name(tuple(row["given"].split()), row["surname"])
    return Bearer(name, len(row["rows"]), row["is_latin"], row["token"], set(coauthors.tolist()))
