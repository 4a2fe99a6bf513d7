from random import Random

import numpy as np
import pytest

import oag
from oag.api import open_reader
from oag.errors import InputError
from oag.training.inference.beams import KnownNames, search
from oag.training.inference.predictor import PRECISION, Reader
from oag.training.inference.ranking import decode, down_to
from oag.training.model.papers import EntityType, Paper
from tests.small_world import WORDS, title
from tests.training.inference.reference import beam_search, span_score

RANDOM = Random(0)
PAPERS = [
    {"title": title(0, RANDOM), "authors": ["Ada Tamm"], "fields": ["Laser"]},
    {"title": title(1, RANDOM), "abstract": "lens " * 200, "venue": "Optics Review"},
    {},
]
NAMES = sorted({" ".join(RANDOM.choices(WORDS[0][:4], k=RANDOM.randint(1, 4))) for _ in range(16)})
VENUE = EntityType.VENUE


@pytest.fixture(scope="module")
def reader(small_model):
    return open_reader(small_model)


@pytest.mark.parametrize(("left_to_right", "norm", "prompt"), [(False, 0, ""), (True, 0, ""), (False, 0.5, "Venue:")])
def test_ranking_equals_one_at_a_time(small_model, reader, left_to_right, norm, prompt):
    options = {"left_to_right": left_to_right, "length_norm": norm, "prompt": prompt}
    model, spelt = oag.load_model(small_model), list(map(reader.name_tokens, NAMES))
    ranked, best = model.rank(PAPERS, NAMES, "venue", **options), model.rank(PAPERS, NAMES, "venue", top=3, **options)
    for paper, found, first in zip(PAPERS, ranked, best, strict=True):
        before = reader.blank(Paper.of(paper), VENUE, prompt, max(map(len, spelt))).before
        expected = {
            name: span_score(reader.model, reader.speller.mask, before, VENUE, one, left_to_right) / len(one) ** norm
            for name, one in zip(NAMES, spelt, strict=True)
        }
        assert dict(found) == pytest.approx(expected, abs=1e-4)
        assert [name for name, _ in found] == sorted(expected, key=expected.get, reverse=True)
        assert dict(first) == pytest.approx(dict(found[:3]), abs=1e-4)


def test_stopping_at_the_answer_keeps_its_rank(reader):
    spelt = list(map(reader.name_tokens, NAMES))
    blanks = [reader.blank(Paper.of(PAPERS[0]), VENUE, "", 4)] * len(NAMES)
    exact = [one.score for one in decode(reader, blanks[:1], spelt)[0]]
    rows = decode(reader, blanks, spelt, wanted=down_to(range(len(NAMES))))
    for answer, row in enumerate(rows):
        assert sum(one.score > row[answer].score for one in row) == sum(one > exact[answer] for one in exact)
    assert sum(len(one.steps) for row in rows for one in row) < len(NAMES) * sum(map(len, spelt))


@pytest.mark.parametrize("left_to_right", [False, True])
@pytest.mark.parametrize("is_bound", [False, True])
def test_beam_search_equals_one_at_a_time(reader, left_to_right, is_bound):
    names = list(map(reader.name_tokens, NAMES))
    gaps = [(reader.blank(Paper.of(paper), VENUE, "", 3), length) for paper in PAPERS[:2] for length in (1, 2, 3)]

    def may_be(partial):
        fitting = (name for name in names if len(name) == len(partial))
        return not is_bound or any(all(a in (None, b) for a, b in zip(partial, name, strict=True)) for name in fitting)

    found = search(reader, gaps, 3, left_to_right, KnownNames(names) if is_bound else None)
    for (blank, length), beams in zip(gaps, found, strict=True):
        expected = beam_search(reader.model, reader.speller.mask, blank.before, VENUE, length, 3, left_to_right, may_be)
        assert list(beams) == [tokens for tokens, _ in expected]
        assert list(beams.values()) == pytest.approx([score for _, score in expected], abs=1e-4)


def test_generated_names_are_words_or_come_from_the_vocabulary(small_model):
    model = oag.load_model(small_model)
    for found in model.generate(PAPERS, top=40, lengths=[1, 2]):
        assert len(found) > 16
        assert not any(name.startswith("##") or "[MASK]" in name or not name for name, _ in found)
    (found,) = model.generate(PAPERS[:1], vocabulary=["Graph Query", "Laser"])
    assert {name for name, _ in found} == {"Graph Query", "Laser"}


def test_the_answer_is_not_in_sight_and_the_prompt_survives_a_long_abstract(small_model, reader):
    model = oag.load_model(small_model)
    assert model.rank([PAPERS[1]], NAMES, "venue") == model.rank([PAPERS[1] | {"venue": "Soil Notes"}], NAMES, "venue")
    (text,) = reader.blank(Paper.of(PAPERS[1]), VENUE, "soil root", 4).before
    assert len(text.tokens) == 60
    assert tuple(text.tokens[-2:]) == reader.name_tokens("soil root")


def test_a_model_without_entities_reads_them_as_text(reader):
    flat = Reader(reader.model, reader.tokenizer, flat=True)
    (span,) = flat.blank(Paper.of({"title": "graph", "authors": ["Ada"]}), VENUE, "soil", 1).filled([7])
    assert span == (EntityType.TEXT, [*reader.name_tokens("graph ada soil"), 7])
    assert tuple(flat.spans(Paper.of(PAPERS[1]))[0].tokens[-2:]) == reader.name_tokens("Optics Review")


def test_a_vector_does_not_depend_on_its_batch(small_model):
    model, papers = oag.load_model(small_model), PAPERS * 40
    assert np.allclose(model.embed(papers), np.tile([model.embed([one])[0] for one in PAPERS], (40, 1)), atol=1e-5)
    assert np.allclose(model.embed_names(["Ada Tamm"], "Authors"), model.embed([{"authors": ["Ada Tamm"]}]))
    assert not np.allclose(model.embed_names(["Ada Tamm"], "author"), model.embed_names(["Ada Tamm"], "venue"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.rank(PAPERS, "Laser"), "must be a list"),
        (lambda model: model.rank(PAPERS, ["Laser", " "]), "is empty"),
        (lambda model: model.rank(PAPERS, NAMES, "topic"), "no kind of entity"),
        (lambda model: model.rank(PAPERS, NAMES, prompt="lens " * 99), "fill all 64 tokens"),
        (lambda model: model.generate(PAPERS, lengths=range(50)), "from 1 to 32"),
        (lambda model: model.embed(PAPERS, without="abstarct"), "no part of a paper"),
    ],
)
def test_mistakes_are_named(small_model, call, message):
    with pytest.raises(InputError, match=message):
        call(oag.load_model(small_model))


def test_an_unknown_precision_is_refused(small_model, monkeypatch):
    monkeypatch.setenv(PRECISION, "fp16")
    with pytest.raises(InputError, match="must be auto or fp32"):
        oag.load_model(small_model)
