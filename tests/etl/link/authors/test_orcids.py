"""Which of the names that appear with an ORCID owns it."""

import pyarrow as pa
import pytest

from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.authors.bags import coauthor_tokens
from oag.etl.link.authors.orcids import (
    MAX_NAMES,
    OWNER,
    SAME_SURNAME,
    TIED,
    WRONG,
    Claimant,
    judge_claimants,
    orcid_ids,
)
from oag.etl.normalize.names import parse_name
from oag.graph.spark.schemas import to_frame
from tests.frames import tuples


def claimants(*names):
    """Return a claimant for each name. The first has the most slots."""
    return [Claimant(parse_name(name), 1 if i else 9, name.isascii(), i) for i, name in enumerate(names)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Ada Tamm", "A. B. Tamm", "Tamm Ada"], [OWNER, OWNER, OWNER]),
        (["Ada Tamm", "Ada Kask", "A. Kask"], [OWNER, OWNER, OWNER]),
        (["Haruto Sato", "佐藤 陽翔"], [OWNER, OWNER]),
        (["Ada Tamm", "Rui Paz"], [OWNER, WRONG]),
        (["Ada Tamm", "Anonymous"], [OWNER, WRONG]),
        (["Wei Wang", "Wei Zhang"], [OWNER, WRONG]),
        (["Ada Tamm", "A. Tamm", "Anu Tamm"], [OWNER, OWNER, SAME_SURNAME]),
    ],
)
def test_the_names_of_the_person_with_most_slots_own_it(names, expected):
    assert judge_claimants(claimants(*names)) == expected


@pytest.mark.parametrize("name", ["Ada Kask", "Anu Tamm", "佐藤 陽翔"])
def test_a_co_author_of_the_owner_is_another_person(name):
    owner, other = claimants("Ada Tamm", name)
    other.coauthors = {owner.token}
    assert judge_claimants([owner, other]) == [OWNER, WRONG]


def test_two_people_with_equally_many_slots_give_a_tied_verdict():
    assert judge_claimants([Claimant(parse_name(name), 2) for name in ("Ada Tamm", "Rui Paz")]) == [TIED, WRONG]


def test_only_the_owners_slots_get_an_orcid(spark, tmp_path):
    token = coauthor_tokens(pa.array(["ada"]), pa.array(["tamm"])).astype("<u4").tobytes()
    claims = [
        ("alone", "rui", "paz", b""),
        *[("misplaced", "ada", "tamm", b"")] * 2,
        ("misplaced", "anu", "tamm", b""),
        ("misplaced", "eva", "tamm", token),
        *(("placeholder", "ada", "tamm" + "o" * number, b"") for number in range(MAX_NAMES + 5)),
    ]
    rows = [
        {"id": number, "orcids": [orcid], "given": given, "surname": surname, "is_latin": True}
        | {"spelling": stable_hash(given, surname), "block": len(surname), "coauthors": bag, "common_coauthors": b""}
        for number, (orcid, given, surname, bag) in enumerate(claims)
    ]
    ids = orcid_ids(to_frame(spark, pa.Table.from_pylist(rows)), tmp_path)
    assert sorted(tuples(ids.select("id", "is_person", "value", "home_block"))) == [
        (0, True, "alone", None),
        (1, True, "misplaced", None),
        (2, True, "misplaced", None),
        (3, False, None, len("tamm")),
    ]
