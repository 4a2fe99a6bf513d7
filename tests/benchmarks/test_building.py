"""The builders, on Spark. Each has a check for leaks, and an edit that plants a leak which the check must notice."""

import json
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from uuid import uuid4

import pytest

from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.views import NO_RECORDS, SnapshotViews
from oag.benchmarks.building import build_set, build_sets
from oag.benchmarks.catalogue import TASKS
from oag.benchmarks.sets import BenchmarkSet
from oag.benchmarks.task import Task
from oag.benchmarks.tasks import alignment, source_tracing, taxonomy
from oag.etl.normalize.folding import fold
from oag.etl.records import RECORDS
from oag.graph.lake.layout import PASSAGES
from oag.graph.settings import BenchmarkSettings, ShardSettings
from oag.graph.spark.files import read_table
from oag.pipeline.sharding import write_shard_folder
from oag.training.data.shards import RowStream, paper_stream
from tests.benchmarks import world
from tests.benchmarks.sets import imported, metrics, right_submission, submit
from tests.lakes import cli

pytestmark = pytest.mark.slow
USER_LABELS = ("clicks", "reviews", "awards")
"""The user's label files that are optional. Without them, their tasks derive labels from the graph."""


@pytest.fixture(scope="module")
def views(spark, tmp_path_factory):
    snapshot, records, files = world.write_world(home := tmp_path_factory.mktemp("world"))
    settings = BenchmarkSettings(**{name: path for name, path in files.items() if name not in USER_LABELS})
    return SnapshotViews(spark, snapshot, read_table(spark, RECORDS, records), settings, home / "scratch")


class LeakyContext(BuildContext):
    """Replaces a part of the builder's SQL that prevents a leak."""

    def __init__(self, views, guard, replacement):
        super().__init__(views)
        self.guard, self.replacement, self.was_replaced = guard, replacement, False

    def frame(self, query):
        self.was_replaced |= self.guard in query
        return super().frame(query.replace(self.guard, self.replacement))


def build(context, task):
    """Build the set of the task with this name in a new folder, and open it."""
    build_set(TASKS[task], context, folder := context.views.scratch / uuid4().hex)
    return BenchmarkSet(folder)


@pytest.fixture(scope="module")
def built(views):
    return cache(lambda task: build(BuildContext(views), task))


def all_rows(bench_set):
    return [row | {"split": split} for split in bench_set.splits for row in bench_set.rows(split)]


def papers(bench_set):
    return {paper["paper_id"]: paper for paper in bench_set.table("papers")}


def paper_number(paper):
    return int(paper["title"].split()[-1])


def stays_in_one_split(bench_set, value):
    return len({(value(row), row["split"]) for row in all_rows(bench_set)}) == len(set(map(value, all_rows(bench_set))))


def no_side_reveals_the_label(bench_set):
    true, false = ([row for row in all_rows(bench_set) if row["match"] == label] for label in (True, False))
    is_even = all(
        Counter(row[side] for row in true) == Counter(row[side] for row in false) for side in ("left", "right")
    )
    return is_even and stays_in_one_split(bench_set, lambda row: row["right"])


def the_sides_share_no_paper(bench_set):
    titles = papers(bench_set)
    left, right = (
        {titles[key]["title"] for row in all_rows(bench_set) for key in row[f"{side}_papers"]}
        for side in ("left", "right")
    )
    shared = {title for title in left & right if not title.endswith(" 1")}  # Paper 1 has a reprint.
    return no_side_reveals_the_label(bench_set) and not shared


def the_order_reveals_no_person(bench_set):
    return not any(
        row["papers"] == [key for cluster in row["people"] for key in cluster] for row in all_rows(bench_set)
    )


def no_query_paper_is_in_its_profile(bench_set):
    profile_papers = {entry["author_id"]: entry["papers"] for entry in bench_set.table("profiles")}
    return not any(row["paper_id"] in profile_papers.get(row["author_id"], ()) for row in all_rows(bench_set))


def the_wrong_papers_do_not_come_last(bench_set):
    return not all(row["papers"][-1] in row["outliers"] for row in all_rows(bench_set))


def no_paper_shows_its_keywords(bench_set):
    return not any(paper["keywords"] for paper in bench_set.table("papers"))


def no_test_title_is_known(bench_set):
    hides_topics = bench_set.read_arrow("test").column_names == ["paper_id", "title", "abstract", "year"]
    return hides_topics and stays_in_one_split(bench_set, lambda row: row["title"])


def no_held_out_concept_is_in_the_taxonomy(bench_set):
    neighbours = {key for row in bench_set.rows("train") for key in (*row["parents"], *row["children"])}
    return neighbours <= bench_set.ids("train")


def no_item_is_in_two_splits(bench_set):
    return max(Counter((row["user"], item) for row in all_rows(bench_set) for item in row["items"]).values()) == 1


def no_profile_or_byline_gives_a_reviewer_away(bench_set):
    profile_papers = {key for entry in bench_set.table("items") for key in entry["papers"]}
    shows_authors = any(paper["authors"] for paper in bench_set.table("papers"))
    return not profile_papers & bench_set.ids("test") and not shows_authors


def no_answer_is_in_two_splits(bench_set):
    answer_splits = {(key, row["split"]) for row in all_rows(bench_set) for key in row["papers"]}
    return len(answer_splits) == len({key for key, _ in answer_splits})


def references_are_as_in_the_text(bench_set):
    return {row["references"][0]["title"] for row in all_rows(bench_set)} == {"Something else"}


def no_citation_is_past_the_cut_off(bench_set):
    years = [entry["year"] for name in ("citations", "papers") for entry in bench_set.table(name)]
    return max(years) == world.CUTOFF and {row["cutoff"] for row in all_rows(bench_set)} == {world.CUTOFF}


def the_totals_stop_at_the_cut_off(bench_set):
    return all(
        row["citations"] == sum(row["citations_by_year"]) < row["future_citations"] for row in all_rows(bench_set)
    )


LEAKS = {
    "author-alignment": (the_sides_share_no_paper, "NOT pmod", "pmod"),
    "snd": (the_order_reveals_no_person, "sort_array(flatten(people))", "flatten(people)"),
    "rnd": (no_query_paper_is_in_its_profile, "WHERE NOT is_query AND", "WHERE"),
    "ind": (
        the_wrong_papers_do_not_come_last,
        "works.paper_id AS",
        "concat(array_except(works.paper_id, outliers), outliers) AS",
    ),
    "interests": (no_paper_shows_its_keywords, "NULL::array<string>", "w.keywords"),
    "paper-topics": (
        no_test_title_is_known,
        "SELECT * FROM @work_venues JOIN @works USING (work) WHERE NOT is_repeat",
        "SELECT * EXCEPT (split), IF(is_repeat, 'test', split) AS split FROM @work_venues JOIN @works USING (work)",
    ),
    "paper-rec": (no_item_is_in_two_splits, "min(time) AS time FROM @reads GROUP BY 1, 2", "time FROM @reads"),
    "reviewer-rec": (no_profile_or_byline_gives_a_reviewer_away, "WHERE split = 'train'", ""),
    "qa": (
        no_answer_is_in_two_splits,
        "topic, split,\n",
        "topic, IF(length(question) % 2 = 0, 'test', 'train') AS split,\n",
    ),
    "paper-influence": (
        no_citation_is_past_the_cut_off,
        "JOIN citers ON cited = work WHERE year <= cutoff",
        "JOIN citers ON cited = work",
    ),
    "author-influence": (the_totals_stop_at_the_cut_off, "sum(known) AS citations", "sum(eventual) AS citations"),
}
"""For each task: its check, a part of its SQL that prevents a leak, and a replacement that causes the leak."""


def plant_leak_in_python(task, monkeypatch):
    """Cause a leak in a task whose guard is not in SQL, and return the check that must notice it."""
    if task.endswith("alignment"):
        monkeypatch.setattr(
            alignment,
            "pairs_with_negatives",
            lambda matches: [(a, b, a == b) for a in range(1, len(matches)) for b in (a, 0)],
        )
        return no_side_reveals_the_label
    if task == "source-tracing":
        monkeypatch.setattr(
            source_tracing, "find_sources", lambda references, _: references.insert(0, references.pop(1)) or [0]
        )
        return references_are_as_in_the_text
    monkeypatch.setattr(taxonomy, "_nearest_known", lambda start, neighbours, _: neighbours.get(start, []))
    return no_held_out_concept_is_in_the_taxonomy


BUILT = [*LEAKS, "venue-alignment", "affiliation-alignment", "taxonomy", "taxonomy-positions", "source-tracing"]


@pytest.mark.parametrize("task", BUILT)
def test_nothing_leaks_and_a_leak_would_be_seen(views, built, monkeypatch, task):
    intact, context = built(task), LeakyContext(views, *LEAKS[task][1:]) if task in LEAKS else BuildContext(views)
    check = LEAKS[task][0] if task in LEAKS else plant_leak_in_python(task, monkeypatch)
    assert check(intact)
    assert not check(build(context, task))
    assert task not in LEAKS or context.was_replaced


@pytest.mark.parametrize("task", BUILT)
def test_a_built_set_is_scored_run_and_exported(built, tmp_path, task):
    bench_set = built(task)
    main_score, *_ = metrics(submit(bench_set, tmp_path, right_submission(bench_set))).values()
    assert main_score == pytest.approx(0 if task == "author-influence" else 1, abs=1e-4)
    assert metrics(cli("bench", "run", bench_set.folder, "floor", "--format=json"))
    assert cli("bench", "export", bench_set.folder, "--out", tmp_path / "official").status == 0
    again = imported(tmp_path, task, tmp_path / "official")
    assert again.manifest["rows"]["test"] == bench_set.manifest["rows"]["test"]


def test_the_truth_is_the_sources_and_not_the_snapshots(built):
    assert {len(row["people"]) for row in all_rows(built("snd"))} == {2}
    assert set(built("paper-topics").manifest["topics"]) == {f"J. Subj{venue}." for venue in range(4)}
    for row in all_rows(built("venue-alignment")):
        assert row["match"] == (row["left"].removeprefix("Journal of Subject") == row["right"][7:-1])


def test_the_newest_papers_are_queries_and_some_have_no_profile(built):
    bench_set = built("rnd")
    known = papers(bench_set)
    profile_papers = {entry["author_id"]: entry["papers"] for entry in bench_set.table("profiles")}
    assert None in {row["author_id"] for row in all_rows(bench_set)}
    for row in all_rows(bench_set):
        paper = known[row["paper_id"]]
        assert paper["authors"][row["position"]]["name"].lower() == row["name"].replace("_", " ")
        assert all(known[key]["year"] <= paper["year"] for key in profile_papers.get(row["author_id"], ()))


def test_the_same_seed_gives_the_same_files_on_other_partitions(views, built, spark):
    def files(bench_set):
        return {file.name: file.read_bytes() for file in bench_set.folder.glob("*.parquet")}

    tasks = "rnd", "author-alignment", "affiliation-alignment", "paper-rec"
    usual_partitions = spark.conf.get("spark.sql.shuffle.partitions")
    expected = [files(built(task)) for task in tasks]
    again = SnapshotViews(spark, views.snapshot, views.records.repartition(3), views.settings, views.scratch)
    spark.conf.set("spark.sql.shuffle.partitions", 3)
    try:
        assert [files(build(BuildContext(again), task)) for task in tasks] == expected
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", usual_partitions)
    other_seed = BuildContext(replace(views, settings=BenchmarkSettings(seed=1)))
    assert files(build(other_seed, "taxonomy")) != files(built("taxonomy"))


def with_file(views, name):
    """Return a build context whose settings name one of the `USER_LABELS`."""
    return BuildContext(replace(views, settings=BenchmarkSettings(**{name: str(views.scratch.parent / name)})))


def test_a_click_log_is_joined_by_any_link_and_split_by_time(views):
    bench_set = build(with_file(views, "clicks"), "paper-rec")
    numbers = {
        split: sorted(paper_number(papers(bench_set)[key]) for row in bench_set.rows(split) for key in row["items"])
        for split in ("valid", "test")
    }
    assert numbers == {"valid": [48, 49, 58, 59], "test": [28, 29, 38, 39]}
    assert {
        paper_number(papers(bench_set)[key]) % 10 for row in bench_set.rows("train") for key in row["items"]
    } == set(range(8))
    assert bench_set.manifest["set_aside"] == {
        "bad records of clicks": 1,
        "rows of clicks whose paper is not in the graph": 1,
    }


def test_a_review_log_and_a_list_of_awards_replace_the_proxies(views):
    reviews = build(with_file(views, "reviews"), "reviewer-rec")
    awards = build(with_file(views, "awards"), "paper-influence")
    assert (len(reviews.table("items")), no_profile_or_byline_gives_a_reviewer_away(reviews)) == (9, True)
    assert {paper_number(papers(awards)[key]) % 13 for row in all_rows(awards) for key in row["winners"]} == {7}
    cutoffs = {key: row["year"] + 3 for row in all_rows(awards) for key in row["papers"]}
    assert all(edge["year"] <= cutoffs.get(edge["cited_id"], 9999) for edge in awards.table("citations"))


@pytest.fixture(scope="module")
def read_in_training(views, tmp_path_factory):
    """Return every title and abstract that pre-training reads, from shards with full texts."""
    shards, settings = tmp_path_factory.mktemp("shards"), ShardSettings(fulltext=views.settings.tei)
    write_shard_folder(views.spark, views.snapshot, shards, settings, views.scratch / "shards")
    streams = [paper_stream(shards, "train", 0), paper_stream(shards, "valid", 0)]
    streams.append(RowStream(shards / PASSAGES, ["title"], 0))
    assert all(stream.size for stream in streams)
    return texts_of(row for stream in streams for row in stream.sample(stream.size))


def texts_of(rows):
    return {fold(row[column]) for row in rows for column in ("title", "abstract") if row.get(column)}


def texts_in_test(bench_set):
    """Return the texts in the test rows and their answers, and those of every paper whose id is there."""
    rows, known = bench_set.rows("test"), papers(bench_set) if "papers" in bench_set.manifest["tables"] else {}
    return texts_of(rows) | texts_of(known[key] for key in re.findall(r"\w+", json.dumps(rows)) if key in known)


NO_PAPERS = ("venue-alignment", "affiliation-alignment", "taxonomy", "taxonomy-positions", "author-influence")
VARIANTS = {"paper-rec": "clicks", "reviewer-rec": "reviews", "paper-influence": "awards"}
VARIANTS |= dict.fromkeys(("snd", "ind", "author-alignment"), "small")


@pytest.mark.parametrize(
    ("task", "variant"),
    [*((name, None) for name, task in TASKS.items() if type(task).build is not Task.build), *VARIANTS.items()],
)
def test_training_reads_no_test_paper(views, built, read_in_training, monkeypatch, task, variant):
    if variant == "small":
        monkeypatch.setattr("oag.benchmarks.builder.context.MIN_HELD_OUT_GROUPS", 1_000)
        bench_set = build(BuildContext(views), task)
        assert ";" in bench_set.manifest["labels"]  # The description mentions the fallback for small graphs.
    else:
        bench_set = build(with_file(views, variant), task) if variant else built(task)
    assert bool(texts_in_test(bench_set)) == (task not in NO_PAPERS)
    assert not texts_in_test(bench_set) & read_in_training


def test_what_cannot_be_built_is_skipped_with_its_reason(views, tmp_path):
    bare = SnapshotViews(views.spark, views.snapshot, None, BenchmarkSettings(), tmp_path / "scratch")
    outcomes = build_sets(
        [TASKS[name] for name in ("snd", "qa", "profiling", "taxonomy", "paper-topics")], bare, tmp_path, ""
    )
    assert (outcomes["snd"], outcomes["taxonomy"]["rows"]["test"]) == (NO_RECORDS, 4)
    assert outcomes["paper-topics"].startswith("it needs two venues")  # It fell back on the snapshot, which has one.
    assert ("benchmarks.questions" in outcomes["qa"], "only be imported" in outcomes["profiling"]) == (True, True)
