import pytest

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.scoring import score_predictions
from oag.benchmarks.sets import SPLITS, BenchmarkSet, find_sets
from oag.pipeline.gc import find_garbage
from tests.oag.labelling import world


def label(store, batch, people=("Ann",)):
    for question in store.questions(batch):
        for who in people:
            store.answer(batch, question.key, who, world.true_answer(store.batch(batch).strategy, question))


def rows_of(benchmark):
    return [row for split in SPLITS for row in benchmark.rows(split)]


def test_a_set_has_the_majoritys_labels_and_a_card_without_names(store, ids):
    batch = ids["venue-pairs"]
    votes = {"1": "same same different", "2": "different", "3": "same different", "4": "unsure unsure same"}
    for key, values in votes.items():
        for who, value in zip(("Annika", "Boris", "Chidi"), values.split(), strict=False):
            store.answer(batch, key, who, value)
    benchmark, questions = BenchmarkSet(store.export(batch)), store.questions(batch)
    expected = {questions[0].panels[0].title: True, questions[1].panels[0].title: False}
    assert {row["left"]: row["match"] for row in rows_of(benchmark)} == expected
    assert benchmark.manifest["set_aside"] == {"pairs with a tie": 1, "pairs called unsure": 1}
    facts = ("3 labellers", "venue-pairs", "snapshot one, seed 1", "4 of 4 items", "per item: 2.25", "alpha", "a tie")
    assert [fact for fact in facts if fact not in benchmark.labels] == []
    assert not benchmark.is_outdated and "Boris" not in str(benchmark.manifest)


def test_an_author_pair_reveals_neither_a_shared_paper_nor_the_authors_own_entry(store, ids):
    label(store, ids["author-pairs"])
    benchmark = BenchmarkSet(store.export(ids["author-pairs"]))
    papers = {paper["paper_id"]: paper for paper in benchmark.table("papers")}
    listed = [row[side] for row in rows_of(benchmark) for side in ("left_papers", "right_papers")]
    assert all(listed) and sorted(paper for side in listed for paper in side) == sorted(papers)
    assert len({paper["title"] for paper in papers.values()}) == len(papers)
    assert {author["name"][:2] for paper in papers.values() for author in paper["authors"]} == {"Bo"}
    names = [name for split in SPLITS for name in {row["right"] for row in benchmark.rows(split)}]
    assert len(names) == len(set(names))


def test_a_profile_loses_its_tied_papers_and_needs_a_wrong_one(store, ids):
    batch = ids["profiles"]
    label(store, batch, ("Ann", "Bo"))
    store.answer(batch, "1", "Bo", [])  # The only wrong paper is now tied.
    store.answer(batch, "2", "Bo", ["0", *store.answers(batch, "Bo")["2"]])
    benchmark = BenchmarkSet(store.export(batch))
    assert benchmark.manifest["set_aside"] == {"papers with a tie": 2, "profiles without a wrong paper": 1}
    assert sorted(len(row["papers"]) for row in rows_of(benchmark)) == [6, 7, 7, 7, 7]
    person = {paper["paper_id"]: world.person_of(paper["title"]) for paper in benchmark.table("papers")}
    rows = benchmark.rows("test")
    perfect = [{paper: 1 - person[paper] % 2 for paper in row["papers"]} for row in rows]
    assert score_predictions(benchmark, "test", rows, perfect)["metrics"]["weighted_auc"] == 1


def test_sources_are_indexes_into_the_shuffled_references(store, ids):
    label(store, ids["source-papers"])
    rows = rows_of(BenchmarkSet(store.export(ids["source-papers"])))
    assert len(rows) == len(world.PEOPLE) and len({tuple(row["sources"]) for row in rows}) > 1
    assert {row["references"][index]["title"][-1] for row in rows for index in row["sources"]} == {"2"}


def test_spans_are_widened_to_tokens_before_they_are_compared(store, ids):
    batch = ids["biographies"]
    start = store.questions(batch)[0].text.index("North University")
    store.answer(batch, "1", "Ann", [[start - 1, start + 16, "work_for"], [0, 3, "gender"]])
    store.answer(batch, "1", "Bo", [[start + 2, start + 9, "work_for"]])
    assert store.progress(batch).agreement == {"Pairwise span F1": pytest.approx(2 / 3)}
    benchmark = BenchmarkSet(store.export(batch))
    [row] = rows_of(benchmark)
    assert [(row["tokens"][s["start"] : s["end"]], s["type"]) for s in row["spans"]] == [
        (["North", "University"], "work_for")
    ]
    assert benchmark.manifest["set_aside"] == {"items without an answer": 5, "spans without a majority": 1}
    assert list(task_of(benchmark).check_prediction(benchmark, row, [(0, 1, "awards")])) == []


def test_an_export_replaces_no_earlier_one_and_is_listed_and_kept(store, ids):
    label(store, batch := ids["venue-pairs"])
    first = store.export(batch)
    written = (first / "test.parquet").stat().st_mtime_ns
    assert store.export(batch) == first
    store.answer(batch, "1", "Ann", "unsure")
    second = store.export(batch)
    assert (first / "test.parquet").stat().st_mtime_ns == written
    assert store.progress(batch).exports == [str(first), str(second)]
    assert {benchmark.folder for benchmark in find_sets(store.lake.root)} == {first, second}
    world.publish_second(store.lake)
    assert [garbage.folder for garbage in find_garbage(store.lake, keep=1)] == [store.lake.snapshot("one").path]
