"""Resolving affiliation strings in a registry."""

from random import Random

import pytest

from oag.etl.link.institutions.readings import read_affiliation
from oag.etl.link.institutions.registry.matcher import Matcher
from oag.etl.link.institutions.registry.organizations import Registry
from oag.etl.sources import ror
from oag.etl.sources.common.json_values import as_object
from tests.registries import ORGANIZATIONS, organization, ror_id


def registry_of(records):
    return Registry(ror.parse_organization(as_object(record)) | {"source": "ror"} for record in records)


@pytest.fixture(scope="module")
def matcher():
    return Matcher(registry_of(ORGANIZATIONS))


def resolved_numbers(matcher, text):
    return [int(match.organization.key[-4:]) for match in matcher.matches(text)]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Department of Physics, Kalev University, 50090 Tartu, Estonia", [1]),
        ("KALEVI ULIKOOL", [1]),
        ("b Kalev Uinversity, Estonia", [1]),
        ("Kalev University; Kamo University, Kyoto, Japan", [1, 9]),
        ("Kalev University, Tartu, Estonia and Kamo University, Japan", [1, 9]),
        ("Institute of Botany, Lotus Academy of Sciences, Beijing, China", [3, 2]),
        ("Wendover Canc Res Ctr, Boston, MA 02115 USA", [13]),
        ("Isartal Univ Technol, Dept Chem, Munich, Germany", [7]),
        ("Service de Cardiologie, CHU, Lille, France", [4]),
        ("CHU, Nantes, France", [5]),
        ("Harbor University, Boston, MA", [11]),
        ("Harbor University, France", [12]),
        ("Brindlewood Marine Laboratory, Tartu, Estonia", [14]),
        ("University of Texas, Austin, TX", [8]),
        ("Quillon, Madrid, Spain", [10]),
        ("Isar College of Mining, Munich, Germany", [7]),
    ],
)
def test_a_string_is_resolved(matcher, text, numbers):
    assert resolved_numbers(matcher, text) == numbers


@pytest.mark.parametrize(
    "text",
    [
        "CHU",
        "Harbor University",
        "Institute of Botany, Madrid, Spain",
        "Kalev University, Lima, Peru",
        "University of Texas at Arlington",
        "University of Texas Medical School, Houston, TX",
        "University of Texas-Pan American",
        "Kamo Sangyo University",
        "National Kamo University",
        "Kamo University of Education",
        "Quillon",
        "Mistaken University, Boston, USA",
        "Tartu, Estonia",
        "",
    ],
)
def test_a_doubtful_string_or_an_unlisted_namesake_is_not_resolved(matcher, text):
    assert resolved_numbers(matcher, text) == []


def test_a_resolved_name_is_not_also_an_unresolved_one(matcher):
    string = dict.fromkeys(("own_part", "name", "source", "source_id", "country", "ror", "grid"))
    string |= {"printed": "Zelkova Hospital, Kamo University, Kyoto, Japan", "string": 0, "uses": 1}
    assert [row["organization"] for row in read_affiliation(string, matcher=matcher)] == [ror_id(16), ror_id(9)]


def test_the_order_of_the_registry_does_not_matter_and_no_text_fails(matcher):
    random = Random(0)
    shuffled = Matcher(registry_of(random.sample(ORGANIZATIONS, len(ORGANIZATIONS))))
    words = [word for record in ORGANIZATIONS for name in record["names"] for word in name["value"].split()]
    words += [*",;()-/.&'\n", "Estonia", "MA", "02115", "Univ.", "and", "the", "s", "大学", "\0"]
    for _ in range(1_500):
        text = " ".join(random.choices(words, k=random.randrange(9)))
        assert resolved_numbers(matcher, text) == resolved_numbers(shuffled, text)


def test_successors_are_followed_to_the_end_but_not_through_a_split_or_a_cycle():
    moves = {1: [2], 2: [3], 3: [], 4: [2, 3], 5: [6], 6: [5]}
    registry = registry_of(
        organization(
            number, f"Body {number}", "Tartu", status="inactive" if successors else "active", successor=successors
        )
        for number, successors in moves.items()
    )
    assert [registry.find(ror_id(number)).key for number in (1, 4, 5)] == [ror_id(3), ror_id(4), ror_id(6)]


def test_the_hierarchy_has_no_cycle():
    above = {1: [2], 2: [1, 3], 3: [3]}
    registry = registry_of(organization(n, f"Body {n}", "Tartu", parent=parents) for n, parents in above.items())
    parents = {key: [parent.key for parent in registry.parents(org)] for key, org in registry.organizations.items()}
    assert parents == {ror_id(1): [], ror_id(2): [ror_id(3)], ror_id(3): []}
