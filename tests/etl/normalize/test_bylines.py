"""Splitting author lists into names."""

import pytest

from oag.etl.normalize.bylines import parse_byline
from oag.etl.normalize.types import BadRecord


@pytest.mark.parametrize(
    "byline",
    [
        "Ada Tamm; Piet van Dam; Bo Li",
        "Ada Tamm, Piet van Dam, Bo Li",
        "Ada Tamm*, Piet van Dam, and Bo Li, PhD",
        "Ada Tamm and Piet van Dam & Bo Li et al.",
        "Ada Tamm | Piet van Dam | Bo Li",
        "Ada Tamm,\r\nPiet van Dam\nBo Li",
        "Tamm, Ada; van Dam, Piet; and Li, Bo;",
        "Tamm, Ada and van Dam, Piet and Li, Bo and others",
        "Tamm, Ada, Piet van Dam, and Bo Li",
    ],
)
def test_ways_to_write_one_list(byline):
    assert parse_byline(byline) == ["Ada Tamm", "Piet van Dam", "Bo Li"]


@pytest.mark.parametrize(
    ("byline", "expected"),
    [
        ("Tamm, A. B., García Márquez, G., & Li, X.-M.", ["A. B. Tamm", "G. García Márquez", "X.-M. Li"]),
        ("Tamm AB, Li X.", ["Tamm AB", "Li X."]),
        ("Tamm A.B., Li X.", ["Tamm A.B.", "Li X."]),
        ("Tamm, Ada B.", ["Ada B. Tamm"]),
        ("García Márquez, Gabriel", ["Gabriel García Márquez"]),
        ("Ada Tamm, Bo Li", ["Ada Tamm", "Bo Li"]),
        ("ada tamm, bo li", ["ada tamm", "bo li"]),
        ("ADA TAMM, BO LI", ["ADA TAMM", "BO LI"]),
        ("Ada Tamm, Jr., Bo Li", ["Ada Tamm Jr.", "Bo Li"]),
        ("Tamm, Jr., Ada; Li, Bo, III", ["Ada Tamm Jr.", "Bo Li III"]),
        ("Tamm, JR; Kask, AB; Li, SR", ["JR Tamm", "AB Kask", "SR Li"]),
        ("Ada Tamm, Bo Li,\nKai Kask, Piet Dam", ["Ada Tamm", "Bo Li", "Kai Kask", "Piet Dam"]),
        ("Tamm, Li and Kask", ["Tamm", "Li", "Kask"]),
        ("王伟，李娜", ["王伟", "李娜"]),
        ("Centers for Disease Control and Prevention", ["Centers for Disease Control and Prevention"]),
        ("Tamm Jr., A.B., Kask, E.", ["A.B. Tamm Jr.", "E. Kask"]),
        ("Kask, E., Tamm Sr., A., & Li, B.", ["E. Kask", "A. Tamm Sr.", "B. Li"]),
        ("Ada Tamm Jr., B. Li", ["Ada Tamm Jr.", "B. Li"]),
        ("Tamm A.Li B. C.de Kask-Dam E.", ["A. Tamm", "B. C. Li", "E. de Kask-Dam"]),
        ("Tamm A. B., Jr.O'Dam P.", ["A. B. Tamm Jr.", "P. O'Dam"]),
        ("A.B.Tamm, B.Li", ["A.B.Tamm", "B.Li"]),
        ("Ada B.Tamm, Bo C.Li", ["Ada B.Tamm", "Bo C.Li"]),
        ("tamm, a., kask, e., dam, p. & li, b.", ["a. tamm", "e. kask", "p. dam", "b. li"]),
        ("a. tamm, e. kask, and b. li.", ["a. tamm", "e. kask", "b. li"]),
        ("tamm a., kask e., dam p. and li b.", ["tamm a.", "kask e.", "dam p.", "li b."]),
        ("a tamm; b li; e", ["a tamm", "b li"]),
        ("a tamm; b liâ ? ¦", ["a tamm", "b li"]),
        ('"Tamm, A. and Li, B. et al."', ["A. Tamm", "B. Li"]),
        ("De Tamm, Ada and Kask and Li Bo, null and Dam, P", ["Ada De Tamm", "Kask", "Li Bo", "P Dam"]),
        ("[No author name available]", []),
    ],
)
def test_a_comma_separates_people_or_the_parts_of_a_name(byline, expected):
    assert parse_byline(byline) == expected


def test_an_ambiguous_list_rejects_the_record():
    with pytest.raises(BadRecord, match="ambiguous_authors"):
        parse_byline("Tamm, Ada, Li, Bo")
