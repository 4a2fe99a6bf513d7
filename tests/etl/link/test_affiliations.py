import pytest

from etl.link.affiliations.items import read_string
from etl.link.affiliations.reading import institutions


@pytest.mark.parametrize(
    ("printed", "expected"),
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
    ],
)
def test_the_institutions_in_a_string(printed, expected):
    assert [(one.name, one.country) for one in institutions(printed)] == expected


def test_a_string_that_a_correction_names_keeps_its_source_id_and_its_other_institutions():
    string = {"string": 1, "uses": 3, "source": "mag", "source_id": None, "name": None, "country": "EE", "ror": None}
    named = frozenset({"university of tartu", "wuhan university osaka university"})
    by_id, by_text = read_string(string | {"printed": "University of Tartu", "source_id": "123"}, named)
    assert (by_id["source_id"], by_id["string"], by_text["string"], by_text["country"]) == ("123", None, 1, "EE")
    both = read_string(string | {"printed": "Wuhan University; Osaka University"}, named)
    assert [one["name"] for one in both] == ["Wuhan University", "Osaka University"]
