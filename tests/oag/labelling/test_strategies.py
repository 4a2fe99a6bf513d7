from collections import Counter
from itertools import combinations

import pytest

from oag.errors import InputError
from oag.labelling.batches import LabelStore
from tests.oag.labelling import world


def draw(folder, rows, records, strategy, size=1000, seed=1):
    lake = world.write_lake(folder, rows, records)
    store = LabelStore(lake)
    return store.questions(store.create(lake.published(), strategy, size, "Ann", seed).id)


def test_venue_names_are_paired_with_their_abbreviations_and_look_alikes(store, ids):
    pairs = {frozenset(panel.title for panel in question.panels) for question in store.questions(ids["venue-pairs"])}
    assert pairs == set(map(frozenset, world.VENUES))


def test_author_pairs_have_matches_and_namesakes_and_share_no_paper(store, ids):
    questions = store.questions(ids["author-pairs"])
    labels = Counter(world.true_answer("author-pairs", question) for question in questions)
    assert labels.keys() == {"same", "different"}
    assert {tuple(panel.facts["Source"] for panel in question.panels) for question in questions} == {("mag", "dblp")}
    titles = [{line.text for panel in question.panels for line in panel.lines} for question in questions]
    assert not any(a & b for a, b in combinations(titles, 2))


def test_the_profiles_are_those_that_have_a_namesakes_paper(store, ids):
    questions = store.questions(ids["profiles"])
    assert sorted(question.panels[0].title for question in questions) == sorted(f"Ada {s}" for s in world.SURNAMES)
    for question in questions:
        assert (question.panels[0].facts["Source"], len(question.options)) == ("mag", 7)
        assert len(world.true_answer("profiles", question)) == 1
        assert "With Bo Friend" in (detail := question.options[0].line.detail) and "Institute" in detail


@pytest.mark.parametrize("strategy", ["venue-pairs", "author-pairs", "profiles", "author-links"])
def test_a_question_does_not_link_to_the_linkers_answer(store, ids, strategy):
    for question in store.questions(ids[strategy]):
        lines = [*(line for panel in question.panels for line in panel.lines), *(o.line for o in question.options)]
        assert {shown.entity_id for shown in (*question.panels, *lines)} == {None}


def test_a_full_sample_of_author_links_has_each_pair_of_works_once(tmp_path):
    rows, records = world.contents()
    rows["authorships"] = [row for row in rows["authorships"] if row["position"] == 1 and row["paper_id"] < 25]
    rows["papers"][1]["family_id"] = 1  # Papers 1 and 2 are one work.
    questions = draw(tmp_path, rows, records, "author-links")
    pairs = [tuple(int(panel.facts["Paper"].split()[-1]) for panel in question.panels) for question in questions]
    expected = [pair for works in ([1, 3, 4, 5, 6], range(11, 17), range(21, 25)) for pair in combinations(works, 2)]
    assert sorted(pairs) == expected != pairs


def test_a_full_sample_of_institution_links_has_each_link_with_a_text_once(tmp_path):
    rows, records = world.contents()
    for mention in rows["mentions"]:
        mention["raw_affiliation"] = mention["raw_affiliation"] if int(mention["source_id"]) < 10 else None
    rows["authorships"][0]["affiliation_ids"] = [world.PLACE, world.PLACE + 5]
    questions = draw(tmp_path, rows, records, "institution-links")
    assert Counter(question.panels[1].title for question in questions) == {"Place0 Institute": 6, "Place5 Institute": 1}
    assert {tuple(question.panels[0].facts.values()) for question in questions} == {("Lab, Place0 Institute",)}


@pytest.mark.parametrize("strategy", ["author-pairs", "institution-links"])
def test_the_items_depend_on_the_seed_and_not_on_the_order_of_rows(store, ids, tmp_path, strategy):
    rows, records = ({name: values[::-1] for name, values in part.items()} for part in world.contents())
    assert draw(tmp_path / "a", rows, records, strategy, 20) == store.questions(ids[strategy])
    assert draw(tmp_path / "b", rows, records, strategy, 20, seed=2) != store.questions(ids[strategy])


def test_a_mention_that_the_snapshot_lacks_is_not_drawn_from_the_parsed_records(tmp_path):
    rows, records = world.contents()
    rows["mentions"] = [row for row in rows["mentions"] if row["raw_name"] != "Ada Tamm"]
    names = {question.panels[0].title for question in draw(tmp_path, rows, records, "profiles")}
    assert names == {f"Ada {surname}" for surname in world.SURNAMES[1:]}


def test_nothing_to_draw_is_explained(tmp_path):
    rows, records = world.contents()
    with pytest.raises(InputError, match="needs a paper that cites 5 to 80"):
        draw(tmp_path / "a", rows | {"citations": []}, records, "source-papers")
    with pytest.raises(InputError, match="no longer has for snapshot one"):
        draw(tmp_path / "b", rows, {}, "venue-pairs")
