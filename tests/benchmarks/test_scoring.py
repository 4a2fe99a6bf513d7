"""Each metric on an example that was worked by hand, and the submissions that are refused."""

import json
from math import log2

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from oag import metrics as oag_metrics
from oag.benchmarks.catalogue import TASKS, task_of
from tests.benchmarks.official import lines, official_files
from tests.benchmarks.sets import imported, metrics, right_answer, right_submission, submit


def scores(task, rows, predictions):
    return {name: metric.value for name, metric in TASKS[task].score(None, rows, predictions).items()}


@pytest.mark.parametrize("seed", range(20))
def test_ties_are_treated_as_in_scikit_learn(seed):
    random = np.random.default_rng(seed)
    predicted, labels, times = random.integers(5, size=30), np.arange(30) % 3 == 0, random.integers(1, 4, size=30)
    assert oag_metrics.area_under_curve(predicted, labels).compute(times) == pytest.approx(
        roc_auc_score(labels, predicted, sample_weight=times)
    )
    assert oag_metrics.average_precision(predicted, labels) == pytest.approx(average_precision_score(labels, predicted))
    true = random.integers(4, size=30)
    result = scores("paper-topics", [{"topic": str(label)} for label in true], list(map(str, predicted)))
    assert result["macro_f1"] == pytest.approx(f1_score(true, predicted, average="macro"))


def test_the_interval_of_a_share_is_the_binomial_one():
    assert oag_metrics.mean([1, 0] * 200).interval() == pytest.approx((0.451, 0.549), abs=0.006)


def test_alignment():
    result = scores(
        "venue-alignment", [{"match": label} for label in (True, True, True, False, False)], [0.9, 0.6, 0.2, 0.6, 0.5]
    )
    assert result == pytest.approx({"f1": 2 / 3, "auc": 3.5 / 6, "precision": 2 / 3, "recall": 2 / 3})


def test_snd():
    rows = [{"people": [["a", "b", "c"], ["d"]]}, {"people": [["e"], ["f"]]}]
    result = scores("snd", rows, [[["a", "b"], ["c", "d"]], [["e"], ["f"]]])
    assert result == pytest.approx(
        {"pairwise_f1": 0.2, "pairwise_precision": 1 / 4, "pairwise_recall": 1 / 6, "pairwise_f1_of_pairs": 0.4}
    )


def test_rnd():
    rows = [
        {"paper_id": key, "author_id": author} for key, author in zip("abcde", ["x", "x", "x", "y", None], strict=True)
    ]
    precision, recall = 3 / 4 * 1 + 1 / 4 * 1 / 2, 3 / 4 * 2 / 3 + 1 / 4 * 1
    assert scores("rnd", rows, ["x", "x", "y", "y", "z"]) == pytest.approx(
        {
            "weighted_f1": 2 * precision * recall / (precision + recall),
            "weighted_precision": precision,
            "weighted_recall": recall,
            "micro_f1": 2 * 3 / 9,
        },
        abs=1e-5,
    )


def test_ind():
    rows = [{"outliers": ["c"]}, {"outliers": ["b", "c", "d"]}, {"outliers": []}]
    result = scores("ind", rows, [{"a": 3, "b": 1, "c": 2}, {"a": 1, "b": 0, "c": 0, "d": 0}, {"a": 1}])
    assert result == pytest.approx(
        {
            "weighted_auc": 3.5 / 4,
            "weighted_map": (5 / 6 + 3) / 4,
            "weighted_map_outliers": 3.5 / 4,
            "macro_auc": 0.75,
            "macro_map_outliers": 0.75,
        }
    )


def test_profiling():
    spans = [
        {"start": 0, "end": 1, "type": "gender"},
        {"start": 2, "end": 5, "type": "title"},
        {"start": 6, "end": 7, "type": "title"},
    ]
    result = scores("profiling", [{"spans": spans}], [[(0, 1, "gender"), (2, 4, "title")]])
    assert result == pytest.approx({"micro_f1": 0.4, "micro_precision": 0.5, "micro_recall": 1 / 3, "macro_f1": 0.5})


def test_search_profiling():
    rows = [
        {"homepage": urls, "title": "Professor", "gender": "female"}
        for urls in (["http://example.edu/a", "http://example.org"], [])
    ]
    predicted = [(["https://example.edu/a/cv.html"], "Professor", "male"), ([""], "Lecturer", "male")]
    result = scores(
        "search-profiling",
        rows,
        [TASKS["search-profiling"].prediction_type(homepage=a, title=b, gender=c) for a, b, c in predicted],
    )
    assert result == pytest.approx(
        {"score": 2.5 / 6, "homepage_jaccard": 0.75, "title_accuracy": 0.5, "gender_accuracy": 0, "homepage_exact": 0.5}
    )


def test_interests():
    result = scores("interests", [{"tags": ["a"]}, {"tags": list("abcde")}], [["a", "x", "y"], ["a", "x", "b", "c"]])
    assert result == pytest.approx({"hits_of_3": 0.5, "hits_of_true": 0.7})


def test_taxonomy():
    ranking = list("abcdefghijkl")
    result = scores("taxonomy", [{"parents": ["a", "k"]}, {"parents": ["j", "z"]}], [ranking, ranking])
    assert result == pytest.approx(
        {"hit@10": 0.5, "mrr_scaled_10": 2.5 / 4, "hit@1": 0.25, "mrr": (1 + 1 / 11 + 1 / 10) / 4}
    )
    rows = [{"parents": ["a"], "children": []}, {"parents": ["a"], "children": ["b", "c"]}]
    assert scores("taxonomy-positions", rows, [["a>"], ["a>", "a>c"]])["mrr"] == pytest.approx(1.5 / 3)


def test_recommendation_passes_over_training_items_only(tmp_path):
    bench_set = imported(tmp_path, "paper-rec", {"train.txt": "u a\n", "valid.txt": "u b\n", "test.txt": "u c d\n"})
    result = metrics(submit(bench_set, tmp_path, "u a b c\n"))
    assert result == pytest.approx({"recall@20": 0.5, "ndcg@20": 1 / log2(3) / (1 + 1 / log2(3))}, abs=1e-4)


def test_expertise():
    result = scores("reviewer-expertise", [{"papers": list("abc"), "ratings": [5, 4, 1]}], [{"a": 0, "b": 1, "c": 0}])
    assert result == {"loss": (1 + 4 / 2) / 8}


def test_questions():
    result = scores("qa", [{"papers": ["b", "f", "z"]}, {"papers": []}], [list("abcdef"), list("abc")])
    gain = (1 / log2(3) + 1 / log2(7)) / (1 + 1 / log2(3) + 1 / 2)
    assert result == pytest.approx(
        {"hit@20": 0.5, "hit@5": 0.5, "hit@1": 0, "map@20": (1 / 2 + 2 / 6) / 6, "ndcg@10": gain / 2}
    )


def test_source_tracing():
    rows = [{"sources": [1]}, {"sources": [0]}, {"sources": []}]
    assert scores("source-tracing", rows, [[1, 0.5, 0], [0] * 4, [1]]) == {"map": 0.375}


def test_paper_influence():
    rows = [{"id": key, "winners": ["a"]} for key in ("x_1990", "x_1991", "y_1990")]
    result = scores("paper-influence", rows, [{"a": 1, "b": 0}, {"a": 1, "b": 0}, {"a": 0, "b": 1}])
    assert result == pytest.approx({"map": 2.5 / 3, "map_over_venues": 0.75})


def test_author_influence():
    assert scores("author-influence", [{"future_citations": 10}, {"future_citations": 0}], [9, 7]) == {"rmse": 5}


def refused(bench_set, folder, content):
    """Check that a submission is refused with one line, and return that line."""
    outcome = submit(bench_set, folder, content)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1), outcome.err
    return outcome.err


@pytest.mark.parametrize("name", sorted(TASKS.keys() - {"rnd", "paper-topics"}))
def test_a_missing_a_repeated_and_an_unknown_row_are_refused(made_set, tmp_path, name):
    bench_set = made_set(name)
    task, rows = task_of(bench_set), bench_set.rows("test")
    is_by_line = name in ("qa", "aqa")

    def text(subset):
        return task.format_submission(subset, [right_answer(task, row) for row in subset])

    expected = "lines" if is_by_line else f"missing {task.row_noun}: {rows[0][task.key]}"
    assert expected in refused(bench_set, tmp_path, text(rows[1:]))
    if not is_by_line:
        with_unknown = text([*rows, rows[0] | {task.key: "nobody"}])
        assert "not in the test split: nobody" in refused(bench_set, tmp_path, with_unknown)
        twice = text([*rows, rows[0]])
        twice = twice if twice != text(rows) else f"{text(rows[:1]).strip()[:-1]}, {twice[1:]}"
        assert "repeated" in refused(bench_set, tmp_path, twice)


@pytest.mark.parametrize("name", TASKS)
def test_files_of_the_wrong_kind_are_refused(made_set, tmp_path, name):
    for content in ("", "[]", "[1]", '{"a": 1}', '{"a": [[]]}', "{", "id,score\n", "\0\0"):
        refused(made_set(name), tmp_path, content)


@pytest.mark.parametrize("name", ["venue-alignment", "ind", "reviewer-expertise", "source-tracing", "paper-influence"])
def test_nan_is_named(made_set, tmp_path, name):
    assert "it is NaN" in refused(made_set(name), tmp_path, right_submission(made_set(name)).replace("1.0", "NaN", 1))


def test_papers_must_each_be_in_one_cluster(made_set, tmp_path):
    predicted = json.loads(right_submission(bench_set := made_set("snd")))
    name, (first, second, _) = next(iter(predicted.items()))
    lost = first.pop()
    second += [first[0], "stray"]
    message = refused(bench_set, tmp_path, predicted)
    assert all(
        f"{kind} paper: {key} of {name}" in message
        for kind, key in (("missing", lost), ("repeated", first[0]), ("unknown", "stray"))
    )


def test_a_paper_of_two_namesakes_counts_twice(tmp_path):
    bench_set = imported(tmp_path, "snd", {"train_author.json": {"a": {"x": ["p", "q"], "y": ["p"]}}}, "--split=test")
    assert metrics(submit(bench_set, tmp_path, {"a": [["p", "q"]]}))["pairwise_f1"] == 0.5


def test_an_assignment_may_be_left_out_but_not_doubled(made_set, tmp_path):
    predicted = json.loads(right_submission(bench_set := made_set("rnd")))
    (first, papers), (second, _), *_ = predicted.items()
    assert 0.9 < metrics(submit(bench_set, tmp_path, predicted | {first: []}))["weighted_f1"] < 1
    assert f"repeated paper: {papers[0]}" in refused(bench_set, tmp_path, predicted | {second: papers})
    assert "unknown author: nobody" in refused(bench_set, tmp_path, predicted | {first: [], "nobody": papers})


def test_a_ranking_may_not_repeat_or_invent_an_item(made_set, tmp_path):
    first, *rest = right_submission(bench_set := made_set("paper-rec")).splitlines()
    message = refused(bench_set, tmp_path, lines([f"{first} {first.split()[1]} stray", *rest]))
    assert f"repeated item: {first.split()[1]}; unknown item: stray" in message


def test_pairs_may_be_scored_in_the_official_layout_or_from_a_spreadsheet(made_set, tmp_path):
    bench_set = made_set("venue-alignment")
    pairs = official_files("venue-alignment")["venue_alignment_test_pairs.json"]
    assert metrics(submit(bench_set, tmp_path, pairs))["f1"] == 1
    body = lines(f"{'0,9' if row['match'] else '0,1'};{row['id']}" for row in bench_set.rows("test"))
    assert metrics(submit(bench_set, tmp_path, f"My run\n\nScore;ID\n;\n{body}"))["f1"] == 1


def test_a_comma_that_may_mark_thousands_is_not_guessed(made_set, tmp_path):
    body = lines(f"{row['author_id']};1,234" for row in made_set("author-influence").rows("test"))
    assert "may mark thousands or decimals" in refused(made_set("author-influence"), tmp_path, f"id;citations\n{body}")


def test_the_true_label_is_never_taken_for_the_prediction(made_set, tmp_path):
    bench_set, pairs = made_set("venue-alignment"), official_files("venue-alignment")["venue_alignment_test_pairs.json"]
    assert metrics(submit(bench_set, tmp_path, [pair | {"pred": 0.1} for pair in pairs]))["f1"] == 0
    assert "`label` or `mine` may be the prediction" in refused(
        bench_set, tmp_path, [pair | {"mine": 0.1} for pair in pairs]
    )


def test_leaving_a_topic_out_is_no_better_than_a_wrong_one():
    rows = [{"topic": topic} for topic in "aabb"]
    left_out, wrong = scores("paper-topics", rows, ["a", None, "b", None]), scores("paper-topics", rows, list("abba"))
    assert left_out["macro_f1"] <= wrong["macro_f1"]
