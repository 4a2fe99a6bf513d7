"""Whose an ORCID is, among the names that bear it."""

import pytest

from oag.etl.link.authors.orcids import NAMES_JUDGED, OWN, RELATIVE, UNPROVEN, WRONG, Bearer, verdicts
from oag.etl.normalize.names import Name, parse_name


def bearers(*names):
    """The first name has the most slots."""
    return [Bearer(parse_name(name), 1 if at else 9, name.isascii(), at) for at, name in enumerate(names)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Ada Tamm", "A. B. Tamm", "Tamm Ada"], [OWN, OWN, OWN]),
        (["Ada Tamm", "Ada Kask", "A. Kask"], [OWN, OWN, OWN]),
        (["Haruto Sato", "佐藤 陽翔"], [OWN, OWN]),
        (["Ada Tamm", "Rui Paz"], [OWN, WRONG]),
        (["Ada Tamm", "Anonymous"], [OWN, WRONG]),
        (["Wei Wang", "Wei Zhang"], [OWN, WRONG]),
        (["Ada Tamm", "A. Tamm", "Anu Tamm"], [OWN, OWN, RELATIVE]),
    ],
)
def test_the_names_of_the_person_with_most_slots_own_it(names, expected):
    assert verdicts(bearers(*names)) == expected


@pytest.mark.parametrize("name", ["Ada Kask", "Anu Tamm", "佐藤 陽翔"])
def test_a_co_author_of_the_owner_is_another_person(name):
    owner, other = bearers("Ada Tamm", name)
    other.coauthors = {owner.token}
    assert verdicts([owner, other]) == [OWN, WRONG]


def test_a_tie_proves_no_owner():
    assert verdicts([Bearer(parse_name(name), 2) for name in ("Ada Tamm", "Rui Paz")]) == [UNPROVEN, WRONG]


def test_an_orcid_on_very_many_names_is_nobodys():
    many = [Bearer(Name(("ada",), "tamm" + "o" * number), 1) for number in range(NAMES_JUDGED + 1)]
    assert set(verdicts(many)) == {WRONG}
