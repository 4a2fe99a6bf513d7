import shutil

from oag.graph.lake.layout import MANIFEST, write_manifest
from oag.pipeline.gc import find_garbage
from tests.quality.test_stage import rewrite


def test_a_new_snapshot_is_served_without_a_restart_and_the_old_index_is_collected(site):
    lake, paper = site.site.lake, site.get("/api/rankings?of=paper").json()["items"][0]["id"]
    old, new = lake.published(), lake.snapshot("june")
    shutil.copytree(old.path, new.path)
    rewrite(new, "papers", lambda rows: [row | {"title": "Renamed"} for row in rows])
    write_manifest(new.path / MANIFEST, old.manifest | {"parent": "may"})
    lake.set_current("june")
    site.site.refresh()
    assert site.get(f"/api/paper/{paper}").json()["entity"]["name"] == "Renamed"
    lake.model_pointer.unlink()
    shutil.rmtree(lake.benchmarks("may"))
    assert lake.web_index("may") in {garbage.folder for garbage in find_garbage(lake, keep=1)}


def test_a_settled_case_leaves_the_queue_until_it_is_undone(site):
    cases = site.get("/api/review").json()
    by_reason = {(case["kind"], case["reason"]): case for case in reversed(cases)}
    assert len(by_reason) > 1
    for case in by_reason.values():
        for answer in ("same", "different"):
            decision = site.post(f"/api/review/{case['key']}", json={"who": "Curator", "answer": answer}).json()
            assert decision["status"] == "pending", decision
            assert case not in site.get("/api/review").json()
            assert site.post(f"/api/review/{case['key']}", json={"who": "Other", "answer": "same"}).status_code == 404
            site.post(f"/api/decisions/{decision['id']}/undo", json={"who": "Curator", "why": "A slip"})
    assert site.get("/api/review").json() == cases


def test_a_contradiction_is_refused_and_names_the_earlier_decision(site):
    first, second = (row["id"] for row in site.get("/api/rankings?of=venue").json()["items"][:2])
    pair = {"entity_id": first, "other_id": second, "why": "Checked"}
    assert site.post("/api/decisions", json=pair | {"action": "merge", "who": "First"}).status_code == 201
    refusal = site.post("/decisions", data=pair | {"action": "keep_apart", "who": "Second"})
    assert refusal.status_code == 409
    assert "which First made" in refusal.text
    assert site.post("/decisions", data=pair | {"action": "merge", "who": " "}).status_code == 422
