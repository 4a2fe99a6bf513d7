from graph.lake import Lake


def test_the_three_dags_succeed_with_one_task_a_stage(scheduled):
    stages = {
        "oag_build": ["ingest", "link", "merge", "check", "publish", "shards"],
        "oag_pretrain": ["pretrain"],
        "oag_benchmarks": ["benchmarks"],
    }
    for dag, tasks in stages.items():
        assert scheduled.seen[dag] == dict.fromkeys(["dag", *tasks], "success")


def test_the_assets_name_the_snapshot(scheduled):
    named = {"snapshot": Lake.at(scheduled.lake).current()}
    assert scheduled.seen["events"] == {"oag_snapshot": named, "oag_shards": named}


def test_bad_input_fails_its_task_without_a_retry_and_starts_nothing(scheduled):
    states = scheduled.seen["bad_input"]
    assert (states["dag"], states["ingest"], states["publish"]) == ("failed", "failed", "upstream_failed")
