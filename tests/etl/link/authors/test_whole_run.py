"""Author linking through a whole run: the variants of a name, and ORCIDs that are wrong or only inferred."""

from itertools import count, product

import pytest

from tests.catalogues import lines, openalex_work
from tests.dumps import write_aminer
from tests.lakes import author_ids, build, cli, query

pytestmark = pytest.mark.slow
ONE_PERSON = {
    "second surname": ("Amaia Etxandi Urrutikoa", "Amaia Etxandi"),
    "second surname and an initial": ("X. Quiroga-Landete", "Ximena Quiroga"),
    "married name": ("Greta Holmvik", "Greta Holmvik-Adair"),
    "vietnamese order": ("Trinh Duc Thinh", "Duc-Thinh Trinh"),
    "hungarian order": ("Szalontai Gergely", "Gergely Szalontai"),
    "transliterated given name": ("Yevgeny Bortnikau", "Evgenii Bortnikau"),
    "transliterated surname": ("Halyna Tymoshchuk", "Galina Timoschuk"),
    "arabic article": ("Nabil El-Kharrubi", "Nabil Elkharrubi"),
    "particle": ("Femke van der Stoep", "Femke Vanderstoep"),
    "abbreviated given name": ("Mohd Azlan Ruslee", "Muhammad Azlan Ruslee"),
    "nickname": ("Peggy Arkwold", "Margaret Arkwold"),
    "middle name in use": ("T. Rupert Lindqvast", "Rupert Lindqvast"),
    "suffix": ("Osmar Teixeiral Júnior", "Osmar Teixeiral Jr."),
    "doubled mononym": ("Purwantini", "Purwantini Purwantini"),
    "padded mononym": ("FNU Harsanto", "Harsanto"),
    "homoglyphs": ("Сarla Моrvane", "Carla Morvane"),
    "group": ("The TIDEPOOL Trial Investigators", "TIDEPOOL Trial Investigators"),
}
TWO_PEOPLE = {
    "father and son": ("Amos Redgrove, Sr.", "Amos Redgrove Jr"),
    "other second surnames": ("Iker Solaun Berrio", "Iker Solaun Madariaga"),
    "like groups": ("FJORD Lung Study Group", "FJORD Liver Study Group"),
    "placeholder": ("Unknown Unknown", "Unknown Unknown"),
}
_WORDS = ("".join(parts) for parts in product(*[["bak", "dor", "fim", "gul", "nep", "ros", "tav", "zil"]] * 3))
_NUMBERS = count(1)


def word():
    """Return a new made-up word."""
    return "".join(reversed(next(_WORDS))).title()


def orcid():
    """Return a new ORCID with a valid check digit."""
    number = f"{next(_NUMBERS):015d}"
    total = 0
    for digit in number:
        total = (total + int(digit)) * 2
    number += "0123456789X"[(12 - total % 11) % 11]
    return "-".join(number[i : i + 4] for i in range(0, 16, 4))


def paper(key, *authors, **fields):
    """An author is a name, or a name and an ORCID."""
    byline = [{"name": a} if isinstance(a, str) else {"name": a[0], "orcid": a[1]} for a in authors]
    return {"id": key, "title": f"{word()} {word()}", "year": 2020, "authors": byline, **fields}


def by_one_team(kind, names):
    """Return a paper for each name, all with the same co-authors and venue."""
    team = [f"{word()} {word()}" for _ in range(2)]
    return [paper(f"{kind} {number}", name, *team, venue=f"{team[0]} Letters") for number, name in enumerate(names)]


def work(number, name, inferred, raw=None):
    """Return an OpenAlex work whose author has an `inferred` ORCID, and perhaps a `raw` one from the paper."""
    authorship = {"author": {"id": f"A{5_000_000_000 + int(inferred[-4:-1])}", "orcid": inferred}, "raw_orcid": raw}
    unrelated = {"title": f"{word()} {word()}", "keywords": [], "concepts": [], "primary_location": None}
    return openalex_work(number, authorships=[authorship | {"raw_author_name": name}], **unrelated)


TEAM, STRANGER, TWICE, REPEATED, MARRIED, SCRIPT, PROFILE, OTHER, ONLY_INFERRED = (orcid() for _ in range(9))


@pytest.fixture(scope="module")
def lake(spark, tmp_path_factory):
    home = tmp_path_factory.mktemp("people")
    papers = [
        *(record for kind, names in (ONE_PERSON | TWO_PEOPLE).items() for record in by_one_team(kind, names)),
        paper("team 0", ("Liv Ormestad", TEAM), "Liv Brekkan", "Tor Ulvang"),
        paper("team 1", ("Liv Ormestad", TEAM), "Tor Ulvang"),
        paper("team 2", ("Liv Brekkan", TEAM), "Liv Ormestad", "Tor Ulvang"),
        paper("stranger 0", ("Keoni Palakiko", STRANGER)),
        paper("stranger 1", ("Zofia Wrzesien", STRANGER)),
        paper("twice", ("Anouk Delmarre", TWICE), ("Piet Oudkerk", TWICE)),
        paper("repeated", ("Runa Skarsvik", REPEATED), "Ola Tveitan", ("Runa Skarsvik", REPEATED)),
        paper("married 0", ("Tiina Kallasmaa", MARRIED)),
        paper("married 1", ("Tiina Brightwell", MARRIED)),
        paper("script 0", ("Haruto Kurosaki", SCRIPT)),
        paper("script 1", ("黒崎 陽翔", SCRIPT)),
        paper("both orders", "Benedek Lorinc", "Lorinc Benedek", "Ida Forsgren", "Uno Hallberg"),
        paper("nobody", "null null", "Edda Vikander"),
    ]
    write_aminer(home / "aminer" / "a.txt", papers)
    works = [
        work(1, "Mirja Aaltovirta", PROFILE, PROFILE),
        work(2, "Mauno Aaltovirta", PROFILE, OTHER),
        work(3, "Maija Aaltovirta", PROFILE),
        work(4, "Dara Quenneville", ONLY_INFERRED),
    ]
    (home / "works.jsonl").write_text(lines(works))
    build(home / "lake", home, f"--source=openalex={home / 'works.jsonl'}")
    return home / "lake"


@pytest.fixture(scope="module")
def people(lake):
    """Return a function that counts the distinct authors of some mentions."""
    ids = author_ids(lake)
    return lambda *mentions: len({ids[name if ":" in name else f"aminer:{name}"] for name in mentions})


def owners(lake, wanted):
    """Return the names of the authors that have this ORCID."""
    listed = f"SELECT author_id FROM author_sources WHERE source_id = '{wanted}'"
    return [
        name for (name,) in query(lake, f"SELECT name FROM authors WHERE orcid = '{wanted}' OR author_id IN ({listed})")
    ]


@pytest.mark.parametrize("kind", ONE_PERSON | TWO_PEOPLE)
def test_two_names_with_the_same_co_authors(people, kind):
    assert people(f"{kind} 0#1", f"{kind} 1#1") == (1 if kind in ONE_PERSON else 2)


def test_a_co_authors_orcid_stays_with_its_owner(lake, people):
    assert people("team 0#1", "team 1#1", "team 2#2") == people("team 0#2", "team 2#1") == 1
    assert people("team 0#1", "team 2#1") == 2
    assert owners(lake, TEAM) == ["Liv Ormestad"]


def test_an_orcid_that_two_people_have_equally_often_has_no_owner(lake, people):
    assert people("stranger 0#1", "stranger 1#1") == people("twice#1", "twice#2") == 2
    assert owners(lake, STRANGER) == owners(lake, TWICE) == []


def test_an_orcid_joins_a_new_surname_and_another_script(people):
    assert people("married 0#1", "married 1#1") == people("script 0#1", "script 1#1") == 1


def test_an_author_who_is_listed_twice_has_one_position(lake):
    assert query(
        lake,
        """
        SELECT position, name FROM authorships JOIN authors USING (author_id) JOIN paper_sources USING (paper_id)
        WHERE source_id = 'repeated' ORDER BY position
        """,
    ) == [(1, "Runa Skarsvik"), (2, "Ola Tveitan")]


def test_co_authors_stay_apart_though_their_names_are_variants(lake, people):
    assert people("both orders#1", "both orders#2") == 2
    assert (
        "they are coauthors of one paper"
        in cli("explain", "--lake", lake, "aminer:both orders#1", "aminer:both orders#2").out
    )


def test_null_null_is_dropped(lake):
    assert query(lake, "SELECT raw_name FROM mentions WHERE source_id = 'nobody'") == [("Edda Vikander",)]


def test_an_orcid_inferred_by_openalex_links_nobody_and_is_published_only_if_no_paper_states_it(lake, people):
    assert people("openalex:W1#1", "openalex:W2#1", "openalex:W3#1") == 3
    assert [owners(lake, value) for value in (PROFILE, OTHER, ONLY_INFERRED)] == [
        ["Mirja Aaltovirta"],
        ["Mauno Aaltovirta"],
        ["Dara Quenneville"],
    ]
