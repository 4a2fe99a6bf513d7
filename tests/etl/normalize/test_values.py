"""Cleaning and parsing single values: text, identifiers, dates and abstracts."""

import string
from datetime import date
from random import Random

import pytest

from oag.etl.io.rejects import parse_or_reject, rejected_entry
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.dates import parse_date, parse_year
from oag.etl.normalize.identifiers import find_arxiv_id, parse_doi
from oag.etl.normalize.numeric import parse_inverted_index, parse_pages
from oag.etl.normalize.types import BadRecord


@pytest.mark.parametrize(
    "raw",
    [
        "10.1000/AB_1",
        "https://doi.org/10.1000/ab_1",
        "doi:10.1000/ab{\\_}1",
        "http://dx.doi.org/10.1000%2Fab_1.",
        " 10.1000/ab\\_1 ",
    ],
)
def test_a_doi_has_one_spelling(raw):
    assert parse_doi(raw) == "10.1000/ab_1"


@pytest.mark.parametrize("raw", [None, "", "null", "10.1000", "n/a", "110.1000/x"])
def test_an_invalid_doi_gives_none(raw):
    assert parse_doi(raw) is None


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("On <i>k</i>-means", "On k-means"),
        ("M&amp;uuml;ller#TAB#and  R&D", "Müller and R&D"),
        ("If a<b and c>d, use List<T>", "If a<b and c>d, use List<T>"),
        ("<jats:p>One.</jats:p><jats:p>Two.</jats:p>", "One. Two."),
        ("Tartu (e-mail: ada@example.org)", "Tartu"),
        ("a < b, 0<p<1 and x &lt; y", "a < b, 0<p<1 and x < y"),
        ("&amp;amp;lt;i&amp;amp;gt;E. coli&lt;/i&gt; &notation; &#x3b1;&nbsp;&#946;", "E. coli &notation; α β"),
        ("One#R##N#two<br/>three<!-- note --> <![CDATA[four]]>", "One two three four"),
        ("<ns3:p>CO<ns3:sub>2</ns3:sub></ns3:p><jats:list-item>x</jats:list-item>", "CO2 x"),
        ('<math><semantics><mi>k</mi><annotation encoding="TeX">$k$</annotation></semantics></math>-SAT', "k-SAT"),
        ("<alternatives><tex-math>\\alpha</tex-math><mml:math><mml:mi>α</mml:mi></mml:math></alternatives>", "α"),
        ("<inline-formula><tex-math notation='LaTeX'>$n$</tex-math></inline-formula>", "$n$"),
        ("<p>null</p>", None),
        ("Recall@10 and SETI@home", "Recall@10 and SETI@home"),
        ("Mu\u0308ller", "Müller"),
    ],
)
def test_text_is_clean(raw, clean):
    assert clean_text(raw) == clean


@pytest.mark.parametrize(
    "address",
    [
        *("ada@example.org", "ADA.TAMM@EXAMPLE.ORG", "Ada@Example.Edu.Cn", "o'tamm+x@münchen.example", "ada@163.com"),
        *("{ada, bo}@example.org", "[ada|bo] @ example.org", "<ada@example.org>", "(mailto:ada@example.org)"),
        *("ada&#64;example.org", "ada@<i>example</i>.org", "ada@\u200bexample.org", "E-mail: ada@ example.org"),
        "ada{bo}@example.org@example.org",
    ],
)
def test_no_address_is_left_in_prose(address):
    assert clean_text(f"Tartu {address} Estonia") == "Tartu Estonia"


def test_an_address_takes_no_other_words_with_it():
    assert clean_name("北京大学ada@example.cn计算机系") == "北京大学计算机系"
    for kept in ("Fe3O4@SiO2.In water", "Research @ Google. Inc", "AP@IoU=0.5", "i7 @ 3.60GHz", "LDOW@WWW"):
        assert clean_text(kept) == kept


def test_no_address_is_left_in_any_other_value():
    assert [clean_scalar("ada@example.org"), parse_doi("10.1000/ada%40example.org")] == [None, None]
    assert parse_pages("1, ada@example.org") == ("1", None)
    parsed = parse_or_reject(
        1, "ada@example.org", lambda: {"references": ["1", "ada@example.org"], "a": {"b": "x ada@example.org"}}
    )
    assert parsed == {"line": 1, "references": ["1"], "a": {"b": "x"}}


@pytest.mark.parametrize("at", ["@", "\\u0040", "&#64;", "&#x40;", "&amp;#64;", "%40"])
def test_no_address_is_left_in_a_reject(at):
    assert rejected_entry(1, f"ada{at}example.org " * 100 + "end", "bad_json")["raw"].strip() == "end"


@pytest.mark.parametrize(
    "raw", ["2016-06-24", "2016/6/24", "24.06.2016", "6/24/2016", "24 June 2016", "2016-06-24T00:00:00"]
)
def test_a_date_in_any_spelling(raw):
    assert parse_date(raw) == date(2016, 6, 24)


@pytest.mark.parametrize(
    ("raw", "reason"), [("03/04/2016", "ambiguous_date"), ("2016-13-01", "bad_date"), ("soon", "bad_date")]
)
def test_an_ambiguous_or_invalid_date_rejects_the_record(raw, reason):
    with pytest.raises(BadRecord, match=reason):
        parse_date(raw)


def test_a_year_as_number_or_text():
    years = [parse_year(raw) for raw in (2007, "2007", 2007.0, " 2007 ", 0, "", "n.d.", 20070)]
    assert years == [2007] * 4 + [None] * 4


def test_an_inverted_index_gives_back_its_text():
    random = Random(0)
    for _ in range(200):
        words, index = random.choices(["one", "two", "三", "x-y"], k=random.randint(1, 30)), {}
        for position, word in enumerate(words):
            index.setdefault(word, []).append(3 * position)
        assert parse_inverted_index({"IndexLength": 90, "InvertedIndex": index}) == " ".join(words)


def test_positions_in_an_index_may_be_text_or_shared():
    assert parse_inverted_index({"c": ["10"], "b": [2.0], "a": [0]}) == "a b c"
    assert parse_inverted_index({"b": [0], "a": [0, 1]}) == "a b a"


def test_any_text_comes_out_on_one_line_and_can_be_stored():
    random = Random(0)
    pieces = [*string.printable, "&amp;", "&#0;", "&#xD800;", "<i>", "#N#", "\ud800", "é", "\u2028", "a@b.org"]
    for _ in range(2_000):
        clean = clean_text("".join(random.choices(pieces, k=20))) or ""
        assert clean.encode().decode() == " ".join(clean.split())
        assert "a@b.org" not in clean


def test_an_old_arxiv_id_has_one_spelling():
    assert find_arxiv_id(["arxiv.org/abs/cs.AI/0101001"]) == find_arxiv_id(["10.48550/arXiv.cs/0101001"])
