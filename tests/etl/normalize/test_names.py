"""Parsing and comparing personal names, and aligning author lists."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

from oag.etl.link.authors.bylines import align_bylines
from oag.etl.link.authors.slots import resolve_name_order
from oag.etl.link.authors.variants import variant_keys
from oag.etl.normalize.name_columns import (
    SURNAME_EITHER,
    SURNAME_FIRST,
    SURNAME_LAST,
    has_full_given_name,
    parse_name_column,
    rotate_names,
    split_given_and_surname,
)
from oag.etl.normalize.names import (
    COMPATIBLE,
    EQUAL,
    INITIALS,
    MISMATCH,
    NEAR,
    VARIANT,
    compare_name_pairs,
    compare_names,
    is_surname_first,
    parse_name,
)
from oag.etl.synthetic.world import World


@pytest.mark.parametrize(
    ("first", "second", "level"),
    [
        ("Jürgen Müller", "Mueller, Juergen", EQUAL),
        ("Xiao-Ming Li", "XIAOMING LI", EQUAL),
        ("王伟", "Wei Wang", EQUAL),
        ("Ada Tamm Jr.", "Ada Tamm", EQUAL),
        ("LIU Zhi-guo", "Zhiguo Liu", EQUAL),
        ("Zhang Xiaohong", "Xiao-Hong ZHANG", EQUAL),
        ("XU Ying", "Ying XU", EQUAL),
        ("DUPONT Marie", "Marie Dupont", EQUAL),
        ("None Ada Tamm", "Ada Tamm", EQUAL),
        ("MA Tamm", "Mari A. Tamm", INITIALS),
        ("Li Ouyang", "L. Ouyang", INITIALS),
        ("Xuejing Lin", "Xujing Lin", MISMATCH),
        ("Ada B. Tamm", "Ada Tamm", COMPATIBLE),
        ("J. Edward Swan", "Edward Swan", COMPATIBLE),
        ("Tamm AB", "Ada B. Tamm", INITIALS),
        ("X. M. Li", "Xiaoming Li", INITIALS),
        ("Wang Wei", "Wei Wang", NEAR),
        ("Chris Olsen", "Christopher Olsen", VARIANT),
        ("Bill Olsen", "Will Olsen", VARIANT),
        ("Bob Olsen", "Bobby Olsen", VARIANT),
        ("Th. Olsen", "Thomas Olsen", VARIANT),
        ("Ada Tamm Filho", "Tamm Júnior, Ada", EQUAL),
        ("Junior Tamm", "Ada Tamm", MISMATCH),
        ("Аdа Таmm", "Ada Tamm", EQUAL),
        ("Anna Петрова", "Anna Petrova", EQUAL),
        ("None Sukarni", "Sukarni LNU", INITIALS),
        ("for the Moss Study Group", "MOSS Study Group (MSG)", EQUAL),
        ("Moss Study Group", "Moss Bog Study Group", MISMATCH),
        ("Nguyen Van Tuan", "Van-Tuan Nguyen", VARIANT),
        ("Minh Le Pham", "Le Minh Pham", VARIANT),
        ("Li Fei-Fei", "Feifei Li", EQUAL),
        ("Xiao Li Wang", "Li Xiao Wang", MISMATCH),
        ("Ana Paz Roig", "Ana Paz", VARIANT),
        ("Ana Paz Roig", "A. Paz", NEAR),
        ("Ana Paz Roig", "Ana Soler Paz", MISMATCH),
        ("Ana Paz Roig", "Eva Paz", MISMATCH),
        ("Wei Li Zhang", "Wei Li", MISMATCH),
        ("Luc Le Guennec", "Luc Leguennec", VARIANT),
        ("Sergey Andreyev", "Serhii Andreev", VARIANT),
        ("Yuri Smirnoff", "Iurii Smirnov", VARIANT),
        ("Artyom Fyodorov", "Artem Fedorov", VARIANT),
        ("Consortium for Moss", "The Consortium for Moss", EQUAL),
        ("Yousef Haddad", "Yusuf Haddad", NEAR),
        ("Hassan Haddad", "Hussein Haddad", MISMATCH),
        ("Yoko Tanaka", "Yuko Tanaka", MISMATCH),
        ("Maria Rossi", "Mario Rossi", MISMATCH),
        ("Juan Esteban Paz", "Esteban Paz", NEAR),
        ("NULL, NULL", "NULL, NULL", MISMATCH),
        ("[No author name available]", "[No author name available]", MISMATCH),
        ("Brad Null", "Brad Null", EQUAL),
        ("Ada B. Tamm", "Ada C. Tamm", MISMATCH),
        ("Wei Wang", "Weiming Wang", MISMATCH),
        ("Wei Wang", "Wei-Ming Wang", MISMATCH),
        ("Wei Zhang", "Wei Zheng", MISMATCH),
        ("Mi Chen", "Min Chen", MISMATCH),
        ("Jian Li", "Jiang Li", MISMATCH),
        ("Daniel Rossi", "Daniela Rossi", MISMATCH),
        ("Anonymous", "Anonymous", MISMATCH),
    ],
)
def test_how_two_names_agree(first, second, level):
    a, b = parse_name(first), parse_name(second)
    assert compare_names(a, b) == compare_names(b, a) == level
    is_one_block = (a.surname, "".join(a.given)[:1]) == (b.surname, "".join(b.given)[:1])
    assert level == MISMATCH or is_one_block or set(variant_keys(a)) & set(variant_keys(b))


def test_an_ambiguous_name_follows_the_order_of_the_other_names_in_its_byline():
    printed = pa.array(["Li Xiao-ming", "Wang Wei", "Xiaoming Li", "Wang Wei"])
    names, which = resolve_name_order(parse_name_column(printed), np.arange(4), np.array([0, 0, 1, 1]))
    assert names.take(which).to_pylist() == ["xiao ming li", "wei wang", "xiaoming li", "wang wei"]


def test_a_column_of_names_is_read_as_each_name_is():
    random = Random(0)
    words = (
        "Ada ada Tamm TAMM A. B AB A.B. Li LI li Wei Wang Xiaoming Xiao-ming Xi'an L'I Lü Ouyang Mueller Xuejing "
        "Müller O'Neil van de Jr. III None Anonymous Author et al 0001 王 王伟 김 Иван (Bo) - . ſu "
        "null FNU Group the Júnior Таmm Nguyen el"
    ).split()
    gaps = [" "] * 12 + [", ", "-", "  ", "\t", "\xa0", ""]
    printed = [
        "".join(random.choice(words) + random.choice(gaps) for _ in range(random.randrange(3))) + random.choice(words)
        for _ in range(10_000)
    ]
    names, expected = parse_name_column(pa.array(printed)), list(map(parse_name, printed))
    assert names.normalized.to_pylist() == list(map(str, expected))
    assert [
        {SURNAME_LAST: False, SURNAME_FIRST: True, SURNAME_EITHER: None}[one] for one in names.surname_position
    ] == list(map(is_surname_first, printed))
    given, surname = (part.to_pylist() for part in split_given_and_surname(names.normalized))
    assert list(zip(given, surname, strict=True)) == [(" ".join(name.given), name.surname) for name in expected]
    assert rotate_names(names.normalized).to_pylist() == [str(name.rotated) for name in expected]
    assert has_full_given_name(names.normalized).tolist() == [name.has_full_given_name for name in expected]


def aligned(*bylines):
    return [
        [one["name"] for one in slot]
        for slot in align_bylines([[{"name": name} for name in byline] for byline in bylines])
    ]


def test_a_missing_author_takes_their_place_in_the_byline():
    assert aligned(["Ada Tamm", "Ines Paz"], ["A. Tamm", "Bo Li", "I. Paz"]) == [
        ["Ada Tamm", "A. Tamm"],
        ["Bo Li"],
        ["Ines Paz", "I. Paz"],
    ]


def test_authors_with_the_same_name_keep_their_positions():
    assert aligned(["Yan Wang", "Yu Wang"], ["Y. Wang", "Y. Wang"]) == [["Yan Wang", "Y. Wang"], ["Yu Wang", "Y. Wang"]]


def test_a_byline_shuffled_and_cut_short_adds_nobody():
    world = World(10_000, 0)
    for seed in range(100):
        random = Random(seed)
        names = list(dict.fromkeys(world.person(random.randrange(world.n_people)).name for _ in range(12)))
        slots = aligned(names, random.sample(names, random.randint(1, len(names))))
        assert [set(slot) for slot in slots] == [{name} for name in names]


def test_agreements_in_bulk_are_those_of_each_pair():
    given = (
        "Bill William Wei Wen W. Katharina Catharina Akterina Kaaterina Chris Christopher Xiao-ming Xiaoming".split()
    )
    names = [parse_name(f"{one} {surname}") for one in (*given, "J. Wei", "") for surname in ("Tammsaar", "Tamsaar")]
    others = "Tammsaar Wei,Wei Tamm Saar,Wei Tammsaar Kask,Anonymous,Wei Ming Li,Weiming Li,Wei Li,Li Wei,We Li,Weili"
    others += (
        ",Olga Kask,Olha Kask,Juan Olga Kask,Olga Juan Kask,Olga Kask Li,Kask,Th. Kask,Thomas Kask,Tom Xiao Ming Li"
    )
    names += map(parse_name, f"{others},Xiaoming Li,Xiao Ming Li,Ming Xiao Li,Lena Li,Elena Li,Olga B. Kask".split(","))
    left, right = np.divmod(np.arange(len(names) ** 2), len(names))
    expected = [compare_names(names[a], names[b]) for a, b in zip(left, right, strict=True)]
    assert compare_name_pairs(names, left, right).tolist() == expected
