"""A superscript or subscript after a digit does not become part of the number."""

import pytest

from oag.etl.io.xml_records import parse_element
from oag.etl.normalize.cleaning import clean_text
from oag.etl.sources.dblp import xml_file
from tests.catalogues import parse, pubmed_article, pubmed_set

TITLES = [
    ("10<sup>5</sup> cells", "10⁵ cells"),
    ("10<sup>−3</sup> M and 2<sup><i>n</i></sup> sets", "10⁻³ M and 2ⁿ sets"),
    ("10<sup>3.5</sup> and 2<sup>k/2</sup>", "10^3.5 and 2^(k/2)"),
    ("P2<sub>1</sub>/c", "P2₁/c"),
    ("H<sub>2</sub><sup>18</sup>O", "H2¹⁸O"),
    ("<mml:math><mml:msup><mml:mn>10</mml:mn> <mml:mn>6</mml:mn></mml:msup></mml:math>", "10⁶"),
    ("The 21<sup>st</sup> CO<sub>2</sub> and <sup>13</sup>C", "The 21st CO2 and 13C"),
]


@pytest.mark.parametrize(("raw", "clean"), TITLES)
def test_in_markup_and_in_xml(tmp_path, raw, clean):
    assert clean_text(raw) == clean_text(raw.replace("<su", "<jats:su").replace("</su", "</jats:su")) == clean
    assert parse("pubmed", tmp_path, pubmed_set(pubmed_article(1, raw)))[0]["title"] == clean
    assert xml_file.parse_record(parse_element(f'<article key="a"><title>{raw}</title></article>'))["title"] == clean


def test_scripts_do_not_change_the_generated_id_of_a_list_row(tmp_path):
    _, raised, flat = parse("csv", tmp_path, "Title,Year\n10<sup>5</sup> cells,2019\n105 cells,2019\n", "a.csv")
    assert raised["source_id"] == flat["source_id"]
