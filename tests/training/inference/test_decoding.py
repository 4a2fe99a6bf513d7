from random import Random

import numpy as np
import pytest

import oag
from oag.api import load_predictor
from oag.errors import InputError
from oag.training.inference.generation import KnownNames, generate_names
from oag.training.inference.predictor import PRECISION_VARIABLE, Predictor
from oag.training.inference.ranking import decode, select_to_answer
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
def predictor(small_model):
    return load_predictor(small_model)


@pytest.mark.parametrize(("left_to_right", "norm", "prompt"), [(False, 0, ""), (True, 0, ""), (False, 0.5, "Venue:")])
def test_ranking_equals_one_at_a_time(small_model, predictor, left_to_right, norm, prompt):
    options = {"left_to_right": left_to_right, "length_norm": norm, "prompt": prompt}
    model, tokenized = oag.load_model(small_model), list(map(predictor.name_tokens, NAMES))
    ranked, best = model.rank(PAPERS, NAMES, "venue", **options), model.rank(PAPERS, NAMES, "venue", top=3, **options)
    for paper, results, first in zip(PAPERS, ranked, best, strict=True):
        before = predictor.blank(Paper.from_row(paper), VENUE, prompt, max(map(len, tokenized))).context
        expected = {
            name: span_score(predictor.model, predictor.paper_tokenizer.mask, before, VENUE, tokens, left_to_right)
            / len(tokens) ** norm
            for name, tokens in zip(NAMES, tokenized, strict=True)
        }
        assert dict(results) == pytest.approx(expected, abs=1e-4)
        assert [name for name, _ in results] == sorted(expected, key=expected.get, reverse=True)
        assert dict(first) == pytest.approx(dict(results[:3]), abs=1e-4)


def test_stopping_at_the_answer_keeps_its_rank(predictor):
    tokenized = list(map(predictor.name_tokens, NAMES))
    blanks = [predictor.blank(Paper.from_row(PAPERS[0]), VENUE, "", 4)] * len(NAMES)
    exact = [item.score for item in decode(predictor, blanks[:1], tokenized)[0]]
    rows = decode(predictor, blanks, tokenized, select=select_to_answer(range(len(NAMES))))
    for answer, row in enumerate(rows):
        assert sum(item.score > row[answer].score for item in row) == sum(item > exact[answer] for item in exact)
    assert sum(len(item.steps) for row in rows for item in row) < len(NAMES) * sum(map(len, tokenized))


@pytest.mark.parametrize("left_to_right", [False, True])
@pytest.mark.parametrize("is_constrained", [False, True])
def test_beam_search_equals_one_at_a_time(predictor, left_to_right, is_constrained):
    names = list(map(predictor.name_tokens, NAMES))
    blanks = [
        (predictor.blank(Paper.from_row(paper), VENUE, "", 3), length) for paper in PAPERS[:2] for length in (1, 2, 3)
    ]

    def is_allowed(partial):
        same_length = (name for name in names if len(name) == len(partial))
        matches = (all(a in (None, b) for a, b in zip(partial, name, strict=True)) for name in same_length)
        return not is_constrained or any(matches)

    results = generate_names(predictor, blanks, 3, left_to_right, KnownNames(names) if is_constrained else None)
    model, mask = predictor.model, predictor.paper_tokenizer.mask
    for (blank, length), beams in zip(blanks, results, strict=True):
        expected = beam_search(model, mask, blank.context, VENUE, length, 3, left_to_right, is_allowed)
        assert list(beams) == [tokens for tokens, _ in expected]
        assert list(beams.values()) == pytest.approx([score for _, score in expected], abs=1e-4)


def test_generated_names_are_words_or_come_from_the_vocabulary(small_model):
    model = oag.load_model(small_model)
    for results in model.generate(PAPERS, top=40, lengths=[1, 2]):
        assert len(results) > 16
        assert not any(name.startswith("##") or "[MASK]" in name or not name for name, _ in results)
    (results,) = model.generate(PAPERS[:1], vocabulary=["Graph Query", "Laser"])
    assert {name for name, _ in results} == {"Graph Query", "Laser"}


def test_the_answer_is_hidden_and_the_prompt_survives_a_long_abstract(small_model, predictor):
    model = oag.load_model(small_model)
    assert model.rank([PAPERS[1]], NAMES, "venue") == model.rank([PAPERS[1] | {"venue": "Soil Notes"}], NAMES, "venue")
    (text,) = predictor.blank(Paper.from_row(PAPERS[1]), VENUE, "soil root", 4).context
    assert len(text.tokens) == 60
    assert tuple(text.tokens[-2:]) == predictor.name_tokens("soil root")


def test_a_model_without_entities_reads_them_as_text(predictor):
    plain = Predictor(predictor.model, predictor.tokenizer, text_only=True)
    (span,) = plain.blank(Paper.from_row({"title": "graph", "authors": ["Ada"]}), VENUE, "soil", 1).fill([7])
    assert span == (EntityType.TEXT, [*predictor.name_tokens("graph ada soil"), 7])
    assert tuple(plain.spans(Paper.from_row(PAPERS[1]))[0].tokens[-2:]) == predictor.name_tokens("Optics Review")


def test_a_vector_does_not_depend_on_its_batch(small_model):
    model, papers = oag.load_model(small_model), PAPERS * 40
    assert np.allclose(model.embed(papers), np.tile([model.embed([paper])[0] for paper in PAPERS], (40, 1)), atol=1e-5)
    assert np.allclose(model.embed_names(["Ada Tamm"], "Authors"), model.embed([{"authors": ["Ada Tamm"]}]))
    assert not np.allclose(model.embed_names(["Ada Tamm"], "author"), model.embed_names(["Ada Tamm"], "venue"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.rank(PAPERS, "Laser"), "must be a list"),
        (lambda model: model.rank(PAPERS, ["Laser", " "]), "is empty"),
        (lambda model: model.rank(PAPERS, NAMES, "topic"), "not a kind of entity"),
        (lambda model: model.rank(PAPERS, NAMES, prompt="lens " * 99), "fill all 64 tokens"),
        (lambda model: model.generate(PAPERS, lengths=range(50)), "from 1 to 32"),
        (lambda model: model.embed(PAPERS, without="abstarct"), "not a part of a paper"),
    ],
)
def test_bad_arguments_are_explained(small_model, call, message):
    with pytest.raises(InputError, match=message):
        call(oag.load_model(small_model))


def test_an_unknown_precision_is_refused(small_model, monkeypatch):
    monkeypatch.setenv(PRECISION_VARIABLE, "fp16")
    with pytest.raises(InputError, match="must be auto or fp32"):
        oag.load_model(small_model)
