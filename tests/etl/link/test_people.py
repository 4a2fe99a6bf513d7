"""Scoring people: its shortcuts against the plain ways that they stand for, and what a DBLP name is worth."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

from oag.etl.link.authors import profiles, screen
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.linker import AuthorLinker, best_partners
from oag.etl.link.authors.profiles import Comparison, Profiles, Slots
from oag.etl.link.authors.subjects import DIMENSIONS
from oag.etl.link.authors.tokens import EVERY_BAG
from oag.etl.link.linker import MARK
from oag.etl.link.scoring import Model
from oag.graph.schema.tables import LONG, TEXT

FREQUENCIES = Frequencies(5_000, 2_000, {"topics": {"1": 900, "2": 40}, "address": {"3": 2_000}}, {"mag": 0.2})
BLOCKS = np.repeat([3, 5, 8, 9], [150, 2, 30, 100])
SCHEMA = pa.schema(
    dict.fromkeys(EVERY_BAG, pa.list_(LONG))
    | dict.fromkeys(("id", "year", "bearers", "paper"), LONG)
    | {"id_sources": pa.list_(TEXT), "marks": pa.list_(MARK), "given": TEXT, "surname": TEXT, "subject": pa.binary()}
)


@pytest.fixture(scope="module")
def items():
    random, rows = Random(0), []
    for number, block in enumerate(BLOCKS.tolist()):
        person = random.randrange(40)

        def some(chance, most=1, person=person):
            drawn = {3 * person + random.randrange(9) for _ in range(most) if random.random() < chance}
            return sorted(drawn)

        row = {bag: some(0.03 if bag.endswith("_ids") else 0.2, 2) for bag in EVERY_BAG}
        row |= {"topics": sorted({random.randrange(5), *some(0.7, 4)}), "address": some(0.5, 3)}
        row |= {"spelt_coauthors": row["coauthors"][:1], "id_sources": ["mag"] * len(row["other_ids"][:1])}
        row |= {"given": random.choice([("wei", "wen", "wei j")[person % 3]] * 3 + ["w"])}
        row |= {"surname": "tamm" if block == 9 or random.random() < 0.02 else "wang"}
        row |= {"marks": [{"label": "orcid", "value": str(person)}] * (random.random() < 0.1)}
        rows.append(row | {"id": number, "year": random.choice([None, *range(2000, 2010)]), "bearers": 200})
        subject = np.random.default_rng(person).integers(-30, 30, DIMENSIONS) + random.choices(range(9), k=DIMENSIONS)
        rows[-1] |= {"paper": random.randrange(2_000), "subject": subject.astype(np.int8).tobytes()}
    return pa.Table.from_pylist(rows, SCHEMA)


def grouped(size):
    """Each row's root, for profiles of `size` neighbouring rows of a block."""
    rows = np.arange(len(BLOCKS))
    return rows - (rows - BLOCKS.searchsorted(BLOCKS)) % size


@pytest.mark.parametrize("seed", range(6))
def test_screening_gives_the_links_of_scoring_every_pair_in_every_round(items, monkeypatch, seed):
    model, random = Model.load("authors"), Random(seed)
    weights = {name: weight + random.gauss(0, seed / 4) for name, weight in model.weights.items()}
    weights |= {"log_rivals": -1.0} if seed % 2 else {}
    linker = AuthorLinker(FREQUENCIES, Model(model.bias + 2 * seed, weights))
    monkeypatch.setattr(profiles, "LARGE", 400)
    monkeypatch.setattr(screen, "CELLS_AT_ONCE", 2_000)
    quick = linker.propose(items, BLOCKS)
    monkeypatch.setattr(profiles, "LARGE", len(items) ** 2)
    linker.watch = lambda *_: None
    assert len(quick) > 50
    assert quick.equals(linker.propose(items, BLOCKS))


@pytest.mark.parametrize("changed", [{}, {"log_coauthor_initials": 9.0}])
def test_the_screen_drops_only_pairs_below_zero(items, changed):
    model, rows = Model.load("authors"), np.arange(len(items))
    model = Model(model.bias, {**model.weights, **changed})
    made = Profiles(Slots(items, BLOCKS, FREQUENCIES), rows, rows)
    every, kept = (
        dict(zip(zip(found.left, found.right, strict=True), model.score(found.features), strict=True))
        for found in (made.compare(), made.compare(screen.Screen(model, BLOCKS)))
    )
    assert kept.items() < every.items()
    assert max(every[pair] for pair in every.keys() - kept.keys()) < 0


def test_profiles_grown_from_earlier_ones_have_the_cosines_of_their_slots(items):
    slots, rows = Slots(items, BLOCKS, FREQUENCIES), np.flatnonzero(BLOCKS != 8)
    found = Profiles(slots, grouped(6), rows, Profiles(slots, grouped(2), np.arange(len(items)))).compare()
    topics, vectors = items["topics"].to_pylist(), np.zeros((len(items), 200))
    for root, tokens in zip(grouped(6), topics, strict=True):
        vectors[root, tokens] += 1
    vectors = np.log1p(vectors) * FREQUENCIES.rarity("topics", np.arange(200)) ** 2
    left, right = vectors[found.left], vectors[found.right]
    cosines = (left * right).sum(axis=1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)
    assert found.features["topic_similarity"] ** 2 == pytest.approx(cosines, abs=1e-8)


def test_best_partners_are_each_profiles_first_pair_in_order_of_score():
    left, right, score = np.random.default_rng(0).integers(0, [[30], [30], [5]], (3, 200))
    score, seen, expected = np.where(score, score, -np.inf), set(), []
    for pair in np.argsort(-score, kind="stable"):
        if not {left[pair], right[pair] + 20} <= seen:
            expected.append(pair)
        seen |= {left[pair], right[pair] + 20}
    assert best_partners(Comparison(left, right + 20, {}, score), score).tolist() == expected


def joined(rows, **counts):
    """How many links are made among slots that have only the given columns, in one block."""
    blank = {bag: [] for bag in (*EVERY_BAG, "marks")} | {"subject": bytes(DIMENSIONS), "year": 2020, "bearers": 1}
    table = pa.Table.from_pylist([blank | {"id": at, "paper": at} | row for at, row in enumerate(rows)], SCHEMA)
    return len(AuthorLinker(Frequencies(400_000, 130_000, counts, {})).propose(table, np.zeros(len(rows), int)))


def test_a_bare_dblp_name_outweighs_other_institutions_only_if_few_bear_it():
    rows = [{"name_ids": [1], "institutions": [at], "address": [at], "coauthors": [at]} for at in range(2)]
    rows = [row | {"given": "xiaoming", "surname": "liu"} for row in rows]
    assert joined(rows, given={"xiaoming": 5}, surname={"liu": 50}) == 1
    assert joined(rows, given={"xiaoming": 900}, surname={"liu": 2_000}) == 0


@pytest.mark.parametrize(("given", "papers", "people"), [("fei fei", 12, 1), ("fei fei", 3, 2), ("feifei k", 12, 2)])
def test_two_dblp_names_join_only_as_two_prints_of_a_long_career(given, papers, people):
    team = {"surname": "tamm", "coauthors": list(range(6)), "institutions": [1], "address": [1], "topics": [1, 2]}
    rows = [team | {"given": name, "name_ids": [at]} for at, name in enumerate(["feifei", given])] * papers
    assert len(rows) - joined(rows) == people
