"""The author linker: its optimisations against simple implementations, and how much a DBLP name counts."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

from oag.etl.link.authors import profiles, pruning
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.linker import AuthorLinker, best_pairs
from oag.etl.link.authors.profiles import BlockedSlots, Profiles
from oag.etl.link.authors.subjects import DIMENSIONS
from oag.etl.link.authors.tokens import ALL_BAGS
from oag.etl.link.linker import MARK
from oag.etl.link.scoring import Model
from oag.graph.schema.tables import LONG, TEXT

FREQUENCIES = Frequencies(5_000, 2_000, {"topics": {"1": 900, "2": 40}, "address": {"3": 2_000}}, {"mag": 0.2})
BLOCKS = np.repeat([3, 5, 8, 9], [150, 2, 30, 100])
SCHEMA = pa.schema(
    dict.fromkeys(ALL_BAGS, pa.list_(LONG))
    | dict.fromkeys(("id", "year", "bearers", "paper"), LONG)
    | {"id_sources": pa.list_(TEXT), "marks": pa.list_(MARK), "given": TEXT, "surname": TEXT, "subject": pa.binary()}
)


@pytest.fixture(scope="module")
def items():
    random, rows = Random(0), []
    for number, block in enumerate(BLOCKS.tolist()):
        person = random.randrange(40)

        def draw_tokens(chance, attempts=1, person=person):
            drawn = {3 * person + random.randrange(9) for _ in range(attempts) if random.random() < chance}
            return sorted(drawn)

        row = {bag: draw_tokens(0.03 if bag.endswith("_ids") else 0.2, 2) for bag in ALL_BAGS}
        row |= {"topics": sorted({random.randrange(5), *draw_tokens(0.7, 4)}), "address": draw_tokens(0.5, 3)}
        row |= {"spelt_coauthors": row["coauthors"][:1], "id_sources": ["mag"] * len(row["other_ids"][:1])}
        row |= {"given": random.choice([("wei", "wen", "wei j")[person % 3]] * 3 + ["w"])}
        row |= {"surname": "tamm" if block == 9 or random.random() < 0.02 else "wang"}
        row |= {"marks": [{"label": "orcid", "value": str(person)}] * (random.random() < 0.1)}
        rows.append(row | {"id": number, "year": random.choice([None, *range(2000, 2010)]), "bearers": 200})
        subject = np.random.default_rng(person).integers(-30, 30, DIMENSIONS) + random.choices(range(9), k=DIMENSIONS)
        rows[-1] |= {"paper": random.randrange(2_000), "subject": subject.astype(np.int8).tobytes()}
    return pa.Table.from_pylist(rows, SCHEMA)


def roots(size):
    """Return each row's root, for profiles of `size` neighbouring rows of a block."""
    rows = np.arange(len(BLOCKS))
    return rows - (rows - BLOCKS.searchsorted(BLOCKS)) % size


@pytest.mark.parametrize("seed", range(6))
def test_pruning_gives_the_links_of_scoring_every_pair_in_every_round(items, monkeypatch, seed):
    model, random = Model.load("authors"), Random(seed)
    weights = {name: weight + random.gauss(0, seed / 4) for name, weight in model.weights.items()}
    weights |= {"log_rivals": -1.0} if seed % 2 else {}
    linker = AuthorLinker(FREQUENCIES, Model(model.bias + 2 * seed, weights))
    monkeypatch.setattr(profiles, "MIN_GRID_CELLS", 400)
    monkeypatch.setattr(pruning, "BATCH_CELLS", 2_000)
    pruned = linker.find_links(items, BLOCKS)
    monkeypatch.setattr(profiles, "MIN_GRID_CELLS", len(items) ** 2)
    linker.on_round = lambda *_: None
    assert len(pruned) > 50
    assert pruned.equals(linker.find_links(items, BLOCKS))


@pytest.mark.parametrize("changed", [{}, {"log_coauthor_initials": 9.0}])
def test_pruning_drops_only_pairs_below_zero(items, changed):
    model, rows = Model.load("authors"), np.arange(len(items))
    model = Model(model.bias, {**model.weights, **changed})
    singles = Profiles(BlockedSlots(items, BLOCKS, FREQUENCIES), rows, rows)
    unpruned, kept = (
        dict(zip(zip(pairs.left, pairs.right, strict=True), model.score(pairs.features), strict=True))
        for pairs in (singles.compare(), singles.compare(pruning.Pruner(model, BLOCKS)))
    )
    assert kept.items() < unpruned.items()
    assert max(unpruned[pair] for pair in unpruned.keys() - kept.keys()) < 0


def test_profiles_grown_from_earlier_ones_have_the_cosines_of_their_slots(items):
    slots, rows = BlockedSlots(items, BLOCKS, FREQUENCIES), np.flatnonzero(BLOCKS != 8)
    pairs = Profiles(slots, roots(6), rows, Profiles(slots, roots(2), np.arange(len(items)))).compare()
    topics, vectors = items["topics"].to_pylist(), np.zeros((len(items), 200))
    for root, tokens in zip(roots(6), topics, strict=True):
        vectors[root, tokens] += 1
    vectors = np.log1p(vectors) * FREQUENCIES.idf("topics", np.arange(200)) ** 2
    left, right = vectors[pairs.left], vectors[pairs.right]
    cosines = (left * right).sum(axis=1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)
    assert pairs.features["topic_similarity"] ** 2 == pytest.approx(cosines, abs=1e-8)


def test_best_pairs_are_each_profiles_first_pair_in_order_of_score():
    left, right, score = np.random.default_rng(0).integers(0, [[30], [30], [5]], (3, 200))
    score, seen, expected = np.where(score, score, -np.inf), set(), []
    for pair in np.argsort(-score, kind="stable"):
        if not {left[pair], right[pair] + 20} <= seen:
            expected.append(pair)
        seen |= {left[pair], right[pair] + 20}
    assert best_pairs(left, right + 20, score).tolist() == expected


def count_links(rows, **counts):
    """Count the links that are made among slots that have only the given columns, in one block."""
    blank = {bag: [] for bag in (*ALL_BAGS, "marks")} | {"subject": bytes(DIMENSIONS), "year": 2020, "bearers": 1}
    table = pa.Table.from_pylist([blank | {"id": i, "paper": i} | row for i, row in enumerate(rows)], SCHEMA)
    return len(AuthorLinker(Frequencies(400_000, 130_000, counts, {})).find_links(table, np.zeros(len(rows), int)))


def test_an_unnumbered_dblp_name_outweighs_other_institutions_only_if_it_is_rare():
    rows = [{"name_ids": [1], "institutions": [i], "address": [i], "coauthors": [i]} for i in range(2)]
    rows = [row | {"given": "xiaoming", "surname": "liu"} for row in rows]
    assert count_links(rows, given={"xiaoming": 5}, surname={"liu": 50}) == 1
    assert count_links(rows, given={"xiaoming": 900}, surname={"liu": 2_000}) == 0


@pytest.mark.parametrize(("given", "papers", "people"), [("fei fei", 12, 1), ("fei fei", 3, 2), ("feifei k", 12, 2)])
def test_two_dblp_names_join_only_as_two_spellings_with_many_papers(given, papers, people):
    team = {"surname": "tamm", "coauthors": list(range(6)), "institutions": [1], "address": [1], "topics": [1, 2]}
    rows = [team | {"given": name, "name_ids": [i]} for i, name in enumerate(["feifei", given])] * papers
    assert len(rows) - count_links(rows) == people
