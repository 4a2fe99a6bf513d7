import pytest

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
        ("Department of Chemistry", []),
        ("Member, IEEE", []),
    ],
)
def test_the_institutions_in_a_string(printed, expected):
    assert [(one.name, one.country) for one in institutions(printed)] == expected
