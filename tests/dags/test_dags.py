from oag.graph.lake.layout import Lake


def test_the_three_dags_succeed_with_one_task_for_each_stage(scheduled):
    stages = {
        "oag_build": ["ingest", "link", "merge", "check", "publish", "shards"],
        "oag_pretrain": ["pretrain"],
        "oag_benchmarks": ["benchmarks"],
    }
    nothing_to_fetch = {"oag_build": {"fetch": "skipped", "confirm_fetch": "skipped"}}
    for dag, tasks in stages.items():
        assert scheduled.seen[dag] == dict.fromkeys(["dag", *tasks], "success") | nothing_to_fetch.get(dag, {})


def test_the_assets_name_the_snapshot(scheduled):
    named = {"snapshot": Lake.at(scheduled.lake).current()}
    assert scheduled.seen["events"] == {"oag_snapshot": named, "oag_shards": named, "oag_model": named}


def test_bad_input_fails_its_task_without_a_retry_and_starts_nothing(scheduled):
    states = scheduled.seen["bad_input"]
    assert (states["dag"], states["ingest"], states["publish"]) == ("failed", "failed", "upstream_failed")


def test_the_notifier_gets_the_reason_and_nothing_else(scheduled):
    (alarm,) = scheduled.seen["alarms"].splitlines()
    assert alarm.startswith("ingest ")
    assert "no-such-folder: no such file or folder" in alarm


def test_status_gives_the_reason_too(scheduled):
    assert "no-such-folder: no such file or folder" in scheduled.seen["status"]


def test_with_nothing_new_the_build_ends_without_work(scheduled):
    states = dict(scheduled.seen["nothing_new"])
    assert (states.pop("dag"), set(states.values())) == ("success", {"skipped"})


def test_tasks_are_retried_and_timed_and_training_has_its_queue(scheduled):
    tasks = dict(scheduled.seen["tasks"])
    assert tasks.pop("pretrain") == ["gpu", 2, 14, 1]
    assert list(tasks.values()) == [["default", 2, 2, 1]] * 8


def test_the_launcher_can_be_replaced(scheduled):
    assert scheduled.seen["other_launcher"] == "link|stage|link|--scheduled|may"


def test_fetching_comes_first_and_a_launcher_needs_no_new_stage_name_for_it(scheduled):
    assert scheduled.seen["first_tasks"] == ["fetch"]
    assert scheduled.seen["launched_fetch"] == ["ingest", "stage", "fetch"]
