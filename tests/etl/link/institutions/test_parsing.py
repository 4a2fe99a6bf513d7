"""Extracting institutions and countries from raw affiliation strings, without a registry."""

import pytest

from oag.etl.link.institutions.parsing.author_tags import author_part
from oag.etl.link.institutions.parsing.extract import extract_institutions
from oag.etl.link.institutions.readings import read_affiliation


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dept. of Physics, University of Tartu, 50090 Tartu, Estonia", [("University of Tartu", "EE")]),
        ("School of Computing, University of Utah, Salt Lake City, UT", [("University of Utah", "US")]),
        ("MIT, Cambridge, MA, USA", [("Massachusetts Institute of Technology", "US")]),
        (
            "Wuhan University, P.R. China; Osaka University, Japan",
            [("Wuhan University", "CN"), ("Osaka University", "JP")],
        ),
        ("HCI at Heidelberg University", [("Heidelberg University", None)]),
        ("Thoracic Surgery Nagoya University, Japan", [("Nagoya University", "JP")]),
        ("Xixi Campus of Zhejiang University, China", [("Zhejiang University", "CN")]),
        ("Dyson Robotics Laboratory at Imperial College, UK", [("Imperial College", "GB")]),
        ("Universit `a di Genova, Italy", [("Universita di Genova", "IT")]),
        (
            "Boston General Hospital and Harvard Medical School, USA",
            [("Boston General Hospital", "US"), ("Harvard University", "US")],
        ),
        ("Dept. of Geology, University of Texas, USA", [("University of Texas", "US")]),
        ("Department of Chemistry", []),
        ("Member, IEEE", []),
        ("https://orcid.org/0000-0001-0000-000X", []),
        ("Private Practice, Lyon, France", []),
        ("Independent Researcher", []),
        ("Patient representative, Leeds, UK", []),
        ("Corresponding author: Ada Tamm", []),
        ("Inc.", []),
        ("Technology Applications, Inc., Boston, MA", [("Technology Applications Inc", "US")]),
        ("Imaging InstituteUniversity of Kalev", [("University of Kalev", None)]),
        ("uc berkeley college of chemistry", [("University of California, Berkeley", "US")]),
        ("University of Kalev Robotics Institute", [("University of Kalev", None)]),
        ("Fine Mechanics and Physics Lotus Academy of Sciences", [("Lotus Academy of Sciences", None)]),
        (
            "Lotus Academy of Medical Sciences and Kamo Medical College",
            [("Lotus Academy of Medical Sciences", None), ("Kamo Medical College", None)],
        ),
        ("National Soil, Water, and Crop Institute, Ames, IA", [("National Soil, Water, and Crop Institute", "US")]),
        ("Nordic Ocean Center (NHS), Bergen, Norway", [("Nordic Ocean Center", "NO")]),
        ("Kalev Uinversity, Estonia", [("Kalev Uinversity", "EE")]),
        ("Virginia Polytechnic Institute and State University, Blacksburg, VA", [("Virginia Tech", "US")]),
        (
            "Kalev University, Tartu, Estonia and Kamo University, Kyoto, Japan",
            [("Kalev University", "EE"), ("Kamo University", "JP")],
        ),
        (
            "Institut Beffroi & Kalev University, Lille, France",
            [("Institut Beffroi", "FR"), ("Kalev University", "FR")],
        ),
    ],
)
def test_the_institutions_in_a_string(text, expected):
    assert [(institution.name, institution.country) for institution in extract_institutions(text)] == expected


@pytest.mark.parametrize(
    ("text", "country"),
    [
        ("Virginia Tech", None),
        ("Queen Mary", None),
        ("Nanyang Technological University", None),
        ("Basalt AI", None),
        ("University of Canterbury", None),
        ("Pinecrest Medical Center, Lebanon, NH", "US"),
        ("Valley College, Peru, Illinois", "US"),
        ("Cedar University, Beirut, Lebanon", "LB"),
        ("Beth Israel Hospital, Boston, MA 02215", "US"),
        ("Kalev University, Georgia Street 3, Tartu, Estonia", "EE"),
        ("University of Georgia, Athens", "US"),
        ("Kalev Univ, Wuhan, Peoples R China", "CN"),
        ("Kalev Univ, Dubai, U Arab Emirates", "AE"),
        ("Kalev Univ, Belfast, North Ireland", "GB"),
        ("Kalev University, Kinshasa, Democratic Republic of the Congo", "CD"),
        ("Kalev University, Brazzaville, Republic of Congo", "CG"),
        ("Kalev University, Pyongyang, DPR Korea", "KP"),
        ("Kalev University, Wuhan, People?s, Republic of China", "CN"),
        ("Kalev University, Taipei, Republic of China", "TW"),
        ("Harbour University of Hong Kong, China", "HK"),
        ("Harbour University of Hong Kong, Shenzhen, China", "CN"),
        ("Kalev University, Hong Kong SAR, China", "HK"),
    ],
)
def test_a_country_comes_from_the_address_alone(text, country):
    assert [institution.country for institution in extract_institutions(text)] == [country]


@pytest.mark.parametrize(
    ("author", "names"),
    [
        ("Ada B. Tamm", ["Kalev University"]),
        ("Li, Bo", ["Kalev University", "Kamo University"]),
        ("Cy Oja", ["Kamo University"]),
    ],
)
def test_an_author_gets_the_institutions_marked_with_their_initials(author, names):
    text = "From Kalev University (A.B.T., B.L.), Tartu; and Kamo University (B.L., C.O.), Kyoto."
    assert [institution.name for institution in extract_institutions(author_part(text, author))] == names
    assert author_part(text, "Someone Else") is None
    assert author_part("Kalev University (U.K.); Kamo University (U.S.A.)", "Uku Kask") is None


@pytest.mark.parametrize("initials", ["A.B.C.D., ", "ABCD, "])
def test_a_long_list_of_initials_that_ends_in_other_text_is_no_tag(initials):
    """A pattern that backtracks would never finish on this."""
    untagged = f"Kalev University ({initials * 200}et al)"
    assert author_part(f"{untagged}; Kamo University (A.T.)", "Ada Tamm") == f"{untagged}; Kamo University "


def test_a_string_that_a_correction_names_keeps_its_source_id_and_its_other_institutions():
    string = {"string": 1, "uses": 3, "source": "mag", "source_id": None, "name": None, "country": "EE"}
    string |= dict.fromkeys(("ror", "grid", "own_part"))
    named = frozenset({"university of tartu", "wuhan university osaka university"})
    by_id, by_text = read_affiliation(string | {"printed": "University of Tartu", "source_id": "123"}, named)
    assert (by_id["source_id"], by_id["string"], by_text["string"], by_text["country"]) == ("123", None, 1, "EE")
    both = read_affiliation(string | {"printed": "Wuhan University; Osaka University"}, named)
    assert [reading["name"] for reading in both] == ["Wuhan University", "Osaka University"]
