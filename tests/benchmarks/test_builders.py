"""The builders, on Spark. Each has a check for leaks, and a hole: an edit of its SQL that the check must notice."""

import json
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from uuid import uuid4

import pytest

from oag.benchmarks import build_context
from oag.benchmarks.build_context import NO_RECORDS, Stock, Workshop
from oag.benchmarks.building import build_set, build_sets
from oag.benchmarks.catalogue import TASKS
from oag.benchmarks.sets import Set
from oag.benchmarks.task import Task
from oag.benchmarks.tasks import alignment, source_tracing, taxonomy
from oag.etl.normalize.folding import fold
from oag.etl.records import RECORDS
from oag.graph.lake.layout import PASSAGES
from oag.graph.settings import BenchmarkSettings, ShardSettings
from oag.graph.spark import read
from oag.pipeline.sharding import cut_shards
from oag.training.data.shards import RowStream, paper_stream
from tests.benchmarks import world
from tests.benchmarks.sets import imported, metrics, right_submission, submit
from tests.lakes import cli

pytestmark = pytest.mark.slow
OWN_LABELS = ("clicks", "reviews", "awards")
"""Without these, their tasks take derived labels."""


@pytest.fixture(scope="module")
def stock(spark, tmp_path_factory):
    snapshot, records, files = world.write_world(home := tmp_path_factory.mktemp("world"))
    settings = BenchmarkSettings(**{name: path for name, path in files.items() if name not in OWN_LABELS})
    return Stock(spark, snapshot, read(spark, RECORDS, records), settings, home / "scratch")


class Holed(Workshop):
    def __init__(self, stock, guard, hole):
        super().__init__(stock)
        self.guard, self.hole, self.is_made = guard, hole, False

    def frame(self, query):
        self.is_made |= self.guard in query
        return super().frame(query.replace(self.guard, self.hole))


def build(shop, task):
    build_set(TASKS[task], shop, folder := shop.stock.scratch / uuid4().hex)
    return Set(folder)


@pytest.fixture(scope="module")
def built(stock):
    return cache(lambda task: build(Workshop(stock), task))


def every(exam):
    return [row | {"split": split} for split in exam.splits for row in exam.rows(split)]


def papers(exam):
    return {paper["paper_id"]: paper for paper in exam.table("papers")}


def number(paper):
    return int(paper["title"].split()[-1])


def stays_in_one_split(exam, value):
    return len({(value(row), row["split"]) for row in every(exam)}) == len(set(map(value, every(exam))))


def no_side_tells_the_label(exam):
    true, false = ([row for row in every(exam) if row["match"] == one] for one in (True, False))
    is_even = all(
        Counter(row[side] for row in true) == Counter(row[side] for row in false) for side in ("left", "right")
    )
    return is_even and stays_in_one_split(exam, lambda row: row["right"])


def the_sides_share_no_paper(exam):
    titles = papers(exam)
    left, right = (
        {titles[key]["title"] for row in every(exam) for key in row[f"{side}_papers"]} for side in ("left", "right")
    )
    return no_side_tells_the_label(exam) and not left & right - {
        title for title in left if title.endswith(" 1")
    }  # Paper 1 has a reprint.


def the_order_tells_no_person(exam):
    return not any(row["papers"] == [key for own in row["people"] for key in own] for row in every(exam))


def no_asked_paper_is_in_its_profile(exam):
    held = {one["author_id"]: one["papers"] for one in exam.table("profiles")}
    return not any(row["paper_id"] in held.get(row["author_id"], ()) for row in every(exam))


def the_wrong_papers_do_not_come_last(exam):
    return not all(row["papers"][-1] in row["outliers"] for row in every(exam))


def no_paper_shows_its_keywords(exam):
    return not any(paper["keywords"] for paper in exam.table("papers"))


def no_test_title_is_known(exam):
    return stays_in_one_split(exam, lambda row: row["title"]) and exam.arrow("test").column_names == [
        "paper_id",
        "title",
        "abstract",
        "year",
    ]


def no_held_concept_is_in_the_taxonomy(exam):
    return {key for row in exam.rows("train") for key in (*row["parents"], *row["children"])} <= exam.ids("train")


def no_item_is_in_two_splits(exam):
    return max(Counter((row["user"], item) for row in every(exam) for item in row["items"]).values()) == 1


def no_profile_or_byline_gives_a_reviewer_away(exam):
    held = {key for one in exam.table("items") for key in one["papers"]}
    return not held & exam.ids("test") and not any(paper["authors"] for paper in exam.table("papers"))


def no_answer_is_in_two_splits(exam):
    return len({(key, row["split"]) for row in every(exam) for key in row["papers"]}) == len(
        {key for row in every(exam) for key in row["papers"]}
    )


def references_are_as_in_the_text(exam):
    return {row["references"][0]["title"] for row in every(exam)} == {"Something else"}


def no_citation_is_past_the_cut_off(exam):
    years = [one["year"] for name in ("citations", "papers") for one in exam.table(name)]
    return max(years) == world.CUTOFF and {row["cutoff"] for row in every(exam)} == {world.CUTOFF}


def the_totals_stop_at_the_cut_off(exam):
    return all(row["citations"] == sum(row["citations_by_year"]) < row["future_citations"] for row in every(exam))


LEAKS = {
    "author-alignment": (the_sides_share_no_paper, "NOT pmod", "pmod"),
    "snd": (the_order_tells_no_person, "sort_array(flatten(people))", "flatten(people)"),
    "rnd": (no_asked_paper_is_in_its_profile, "WHERE NOT is_asked AND", "WHERE"),
    "ind": (
        the_wrong_papers_do_not_come_last,
        "held.paper_id AS",
        "concat(array_except(held.paper_id, outliers), outliers) AS",
    ),
    "interests": (no_paper_shows_its_keywords, "NULL::array<string>", "w.keywords"),
    "paper-topics": (
        no_test_title_is_known,
        "SELECT * FROM @venued JOIN @works USING (work) WHERE NOT is_repeat",
        "SELECT * EXCEPT (split), IF(is_repeat, 'test', split) AS split FROM @venued JOIN @works USING (work)",
    ),
    "paper-rec": (no_item_is_in_two_splits, "min(time) AS time FROM @seen GROUP BY 1, 2", "time FROM @seen"),
    "reviewer-rec": (no_profile_or_byline_gives_a_reviewer_away, "WHERE split = 'train'", ""),
    "qa": (
        no_answer_is_in_two_splits,
        "topic, split,\n",
        "topic, IF(length(question) % 2 = 0, 'test', 'train') AS split,\n",
    ),
    "paper-influence": (
        no_citation_is_past_the_cut_off,
        "JOIN far ON cited = work WHERE year <= cutoff",
        "JOIN far ON cited = work",
    ),
    "author-influence": (the_totals_stop_at_the_cut_off, "sum(known) AS citations", "sum(ever) AS citations"),
}


def put_in_python(task, monkeypatch):
    if task.endswith("alignment"):
        monkeypatch.setattr(
            alignment, "swaps", lambda some: [(a, b, a == b) for a in range(1, len(some)) for b in (a, 0)]
        )
        return no_side_tells_the_label
    if task == "source-tracing":
        monkeypatch.setattr(
            source_tracing, "sources_among", lambda references, _: references.insert(0, references.pop(1)) or [0]
        )
        return references_are_as_in_the_text
    monkeypatch.setattr(taxonomy, "_nearest", lambda start, neighbours, _: neighbours.get(start, []))
    return no_held_concept_is_in_the_taxonomy


BUILT = [*LEAKS, "venue-alignment", "affiliation-alignment", "taxonomy", "taxonomy-positions", "source-tracing"]


@pytest.mark.parametrize("task", BUILT)
def test_nothing_leaks_and_a_leak_would_be_seen(stock, built, monkeypatch, task):
    sound, shop = built(task), Holed(stock, *LEAKS[task][1:]) if task in LEAKS else Workshop(stock)
    check = LEAKS[task][0] if task in LEAKS else put_in_python(task, monkeypatch)
    assert check(sound)
    assert not check(build(shop, task))
    assert task not in LEAKS or shop.is_made


@pytest.mark.parametrize("task", BUILT)
def test_a_built_set_is_scored_sat_and_exported(built, tmp_path, task):
    exam = built(task)
    assert next(iter(metrics(submit(exam, tmp_path, right_submission(exam))).values())) == pytest.approx(
        float(task != "author-influence"), abs=1e-4
    )
    assert metrics(cli("bench", "run", exam.folder, "floor", "--format=json"))
    assert cli("bench", "export", exam.folder, "--out", tmp_path / "official").status == 0
    assert imported(tmp_path, task, tmp_path / "official").card["rows"]["test"] == exam.card["rows"]["test"]


def test_the_truth_is_the_sources_and_not_the_snapshots(built):
    assert {len(row["people"]) for row in every(built("snd"))} == {2}
    assert set(built("paper-topics").card["topics"]) == {f"J. Subj{venue}." for venue in range(4)}
    for row in every(built("venue-alignment")):
        assert row["match"] == (row["left"].removeprefix("Journal of Subject") == row["right"][7:-1])


def test_the_newest_papers_are_asked_and_some_have_nobody(built):
    exam = built("rnd")
    known, held = papers(exam), {one["author_id"]: one["papers"] for one in exam.table("profiles")}
    assert None in {row["author_id"] for row in every(exam)}
    for row in every(exam):
        paper = known[row["paper_id"]]
        assert paper["authors"][row["position"]]["name"].lower() == row["name"].replace("_", " ")
        assert all(known[key]["year"] <= paper["year"] for key in held.get(row["author_id"], ()))


def test_the_same_seed_gives_the_same_files_on_other_partitions(stock, built, spark):
    def files(exam):
        return {file.name: file.read_bytes() for file in exam.folder.glob("*.parquet")}

    tasks, before = (
        ("rnd", "author-alignment", "affiliation-alignment", "paper-rec"),
        spark.conf.get("spark.sql.shuffle.partitions"),
    )
    expected = [files(built(task)) for task in tasks]
    again = Stock(spark, stock.snapshot, stock.records.repartition(3), stock.settings, stock.scratch)
    spark.conf.set("spark.sql.shuffle.partitions", 3)
    try:
        assert [files(build(Workshop(again), task)) for task in tasks] == expected
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", before)
    assert files(build(Workshop(replace(stock, settings=BenchmarkSettings(seed=1))), "taxonomy")) != files(
        built("taxonomy")
    )


def with_file(stock, name):
    return Workshop(replace(stock, settings=BenchmarkSettings(**{name: str(stock.scratch.parent / name)})))


def test_a_click_log_is_joined_by_any_link_and_split_by_time(stock):
    exam = build(with_file(stock, "clicks"), "paper-rec")
    asked = {
        split: sorted(number(papers(exam)[key]) for row in exam.rows(split) for key in row["items"])
        for split in ("valid", "test")
    }
    assert asked == {"valid": [48, 49, 58, 59], "test": [28, 29, 38, 39]}
    assert {number(papers(exam)[key]) % 10 for row in exam.rows("train") for key in row["items"]} == set(range(8))
    assert exam.card["set_aside"] == {"bad records of clicks": 1, "rows of clicks whose paper is not in the graph": 1}


def test_a_review_log_and_a_list_of_awards_replace_the_proxies(stock):
    reviews, awards = (
        build(with_file(stock, "reviews"), "reviewer-rec"),
        build(with_file(stock, "awards"), "paper-influence"),
    )
    assert (len(reviews.table("items")), no_profile_or_byline_gives_a_reviewer_away(reviews)) == (9, True)
    assert {number(papers(awards)[key]) % 13 for row in every(awards) for key in row["winners"]} == {7}
    cutoffs = {key: row["year"] + 3 for row in every(awards) for key in row["papers"]}
    assert all(edge["year"] <= cutoffs.get(edge["cited_id"], 9999) for edge in awards.table("citations"))


@pytest.fixture(scope="module")
def read_in_training(stock, tmp_path_factory):
    """Every title and abstract that pre-training reads, from shards with full texts."""
    shards, settings = tmp_path_factory.mktemp("shards"), ShardSettings(fulltext=stock.settings.tei)
    cut_shards(stock.spark, stock.snapshot, shards, settings, stock.scratch / "shards")
    streams = [paper_stream(shards, "train", 0), paper_stream(shards, "valid", 0)]
    streams.append(RowStream(shards / PASSAGES, ["title"], 0))
    assert all(stream.size for stream in streams)
    return texts_of(row for stream in streams for row in stream.sample(stream.size))


def texts_of(rows):
    return {fold(row[column]) for row in rows for column in ("title", "abstract") if row.get(column)}


def asked_texts(exam):
    """The texts in the test rows and their answers, and those of every paper whose id is there."""
    rows, known = exam.rows("test"), papers(exam) if "papers" in exam.card["tables"] else {}
    return texts_of(rows) | texts_of(known[key] for key in re.findall(r"\w+", json.dumps(rows)) if key in known)


NO_PAPERS = ("venue-alignment", "affiliation-alignment", "taxonomy", "taxonomy-positions", "author-influence")
VARIANTS = {"paper-rec": "clicks", "reviewer-rec": "reviews", "paper-influence": "awards"}
VARIANTS |= dict.fromkeys(("snd", "ind", "author-alignment"), "small")


@pytest.mark.parametrize(
    ("task", "variant"),
    [*((name, None) for name, task in TASKS.items() if type(task).build is not Task.build), *VARIANTS.items()],
)
def test_training_reads_no_test_paper(stock, built, read_in_training, monkeypatch, task, variant):
    if variant == "small":
        monkeypatch.setattr(build_context, "FEWEST_HELD_OUT", 1_000)
        exam = build(Workshop(stock), task)
        assert ";" in exam.card["labels"]  # It names the wider rule.
    else:
        exam = build(with_file(stock, variant), task) if variant else built(task)
    assert bool(asked_texts(exam)) == (task not in NO_PAPERS)
    assert not asked_texts(exam) & read_in_training


def test_what_cannot_be_built_is_skipped_with_its_reason(stock, tmp_path):
    bare = Stock(stock.spark, stock.snapshot, None, BenchmarkSettings(), tmp_path / "scratch")
    found = build_sets(
        [TASKS[name] for name in ("snd", "qa", "profiling", "taxonomy", "paper-topics")], bare, tmp_path, ""
    )
    assert (found["snd"], found["taxonomy"]["rows"]["test"]) == (NO_RECORDS, 4)
    assert found["paper-topics"].startswith("it needs two venues")  # It fell back on the snapshot, which has one.
    assert ("benchmarks.questions" in found["qa"], "only be imported" in found["profiling"]) == (True, True)
