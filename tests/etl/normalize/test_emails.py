"""E-mail addresses are removed from every text, however they are spelt, and no other words are removed."""

import json
import time
from random import Random

import pyarrow as pa
import pytest

from oag.etl.io.rejects import rejected_entry
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.sources.mag.cells import Cells

ADDRESSES = [
    *("Ada@Cs.Example.De", "Ada@Example.De", "Ada.Tamm@Example.It", "Li@Ut.Ee", "ADA@TUM.DE", "Ada@Example.Info"),
    *("(ada, bo)@example.org", "<ada; bo>@example.org", "（ada，bo）@example.cn", r"\{ada,bo\}@example.org"),
    *("{ada, bo}.tamm@example.org", "ada, bo}@example.org", '"ada tamm"@example.org', "ada*@example.org"),
    *("ada%40example.org", "ada%2540example%2Eorg", "ada＠example．org", r"ada\@example.org", "ada$@$example.org"),
    *("ada (at) example.org", "ada[AT]example[DOT]org", "ada {at} cs (dot) example (dot) de", "ada[@]example[.]org"),
    *("ada_at_example.org", "ada-at-example-dot-org", "ada at example dot org", "ada dot tamm at example dot org"),
    *("ada AT example.org", "ada.tamm at example.org", "E-mail: Ada at Example.org", "{ada, bo} at example.org"),
    *("ada@cs. example. edu", "ada @ example . org", "ADA @ EXAMPLE.ORG", "ada@example dot org", "ада@пример.рф"),
    *("ada -at- example.org", "ada 'at' example.org", "ada_at_example_dot_org", "ada at example [dot] org"),
    *("{ada,bo}@{cs,ee}.example.org", "ada@[cs|ee].example.org", "Ada@Uni.Berlin", "Ada@Example.Tech", "Li@Example.Ca"),
    *("Ada@ Gmail.com", "Ada@ Example.com", "Ada @ Gmail.com", "ada@example.photography", "(ada at example.org)"),
    *("ada at example dot com", "ada at cs dot example dot de", "E-mail: ada at example.tech", "ada@home.nl"),
]
ORDINARY = [
    *("Au@Pt", "C60@SWCNT.The", "Precision@10", "Au@Pt.It works", "Au@Ag.Au is", "Fe3O4@SiO2.the", "Recall@K.In Fig"),
    *("SETI@home.It is", "Au@Pt. In water", "Poly(styrene)@Au.The", "mAP@0.5.We", "Research @ Amazon.com", "up 40% at"),
    *("Search at Amazon.com", "Code is available at example.org", "(code at example.org)", "see it at example.org/a"),
    *("A look at the dot com boom", "Texas at Austin. de Vries", "Node.js at example.org", "state-at-risk.The"),
    *("Light at quantum dot in cavities", "Spins at quantum dot interfaces", "a (at) b"),
    *("Deep learning: recommendations at booking.com", "word2vec at scale.ai", "Serving resnet50 at scale.ai"),
    *("Spin transport at quantum dot net", "Fe3O4@chitosan.Cu as catalyst", "Fe3O4@Chitosan.Pd", "Pd@starch.Ni"),
    *("Using Models@run.time to adapt", "on models@run.time", "Models@Run.Time", "Folding@Home.Science is"),
    *("Email marketing at booking.com", "Contact tracing at example.org", "Fast, personal, ranking at booking.com"),
    *("Pricing and hiring at early dot com firms", "The learning-at-scale.ai platform", "Core@Shell.It is"),
]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Contact Ada@Example.It for data", "Contact for data"),
        ("Ask Ada@Example.It or Bo", "Ask or Bo"),
        ("Write to Ada@Example.It today", "Write to today"),
        ("Contact: ada at example.com", "Contact:"),
        ("Tartu, ada at cs.example.edu", "Tartu,"),
        ("Tartu, ada at example dot de", "Tartu,"),
    ],
)
def test_the_surrounding_words_can_identify_an_address(text, kept):
    assert clean_text(text) == kept


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_is_removed(address):
    assert clean_text(f"Tartu {address} Estonia") == "Tartu Estonia"
    assert clean_scalar(address) is None
    assert Cells(pa.array([[f"Tartu {address} Estonia"]]), ["Name"]).name("Name").to_pylist() == ["Tartu Estonia"]


@pytest.mark.parametrize("address", [*ADDRESSES, "ada@<i>example</i>.org", "&#97;da&#64;example&#46;org"])
def test_an_address_is_removed_from_a_reject(address):
    for raw in (f"<a>Tartu {address} Estonia", json.dumps({"org": f"Tartu {address} Estonia"})):
        shown = rejected_entry(1, raw, "bad_json")["raw"].lower()
        assert "tartu" in shown and "estonia" in shown
        assert not any(word in shown for word in ("example", "tum", "ut.ee", "\\u0440"))


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_kept(text):
    assert clean_text(text) == rejected_entry(1, text, "bad_json")["raw"] == text


def test_any_mix_of_spellings_is_removed():
    random = Random(0)
    for _ in range(2_000):
        name = random.choice(["ada", "ada.tamm", "a_tamm2", "{ada,bo}", "(ada, bo)", "[ada | bo]"])
        at = random.choice(["@", " @ ", "%40", "&#64;", "＠", "(at)", " [at] ", " <at> ", "{@}"])
        dot = random.choice([".", "(dot)", " [dot] ", " dot "])
        domain = dot.join(random.choice([["example", "org"], ["cs", "example", "de"], ["my-uni", "ac", "in"]]))
        address = random.choice([str.lower, str.upper, str.title])(name + at + domain)
        assert clean_name(f"University of Tartu, {address}") == "University of Tartu", address


@pytest.mark.parametrize("piece", ["@", "a@", "a.", "a at a.", "(a", "a,", "A@A.", "a-dot-", "a, a@b.org"])
def test_a_long_repetition_takes_little_time(piece):
    start = time.process_time()
    clean_text(piece * 2_000 + "@example.org")
    assert time.process_time() - start < 2
