import shutil

from oag.graph.lake.layout import MANIFEST, write_manifest
from oag.graph.lake.locations import replace_text
from oag.pipeline.gc import find_garbage
from oag.web.index.building import index_version
from tests.quality.test_stage import rewrite


def test_a_new_snapshot_is_served_without_a_restart_and_the_old_index_is_collected(site):
    lake, paper = site.site.lake, site.get("/api/rankings?of=paper").json()["items"][0]["id"]
    old, new = lake.published(), lake.snapshot("june")
    shutil.copytree(old.path, new.path)
    rewrite(new, "papers", lambda rows: [row | {"title": "Renamed"} for row in rows])
    write_manifest(new.path / MANIFEST, old.manifest | {"parent": "may"})
    lake.set_current("june")
    replace_text(lake.web_index("june") / f"{index_version(new)}.duckdb", "damaged")
    site.site.refresh()
    assert site.get(f"/api/paper/{paper}").json()["entity"]["name"] == "Renamed"
    takedown = {"action": "take_down", "entity_id": paper, "who": "Curator", "why": "Asked"}
    assert site.post("/decisions", data=takedown | {"snapshot": "may"}).status_code == 409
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


def test_a_chain_of_merges_settles_a_case(site):
    case = next(case for case in site.get("/api/review").json() if case["second_id"])
    ends = [case["first_id"], case["second_id"]]
    rows = site.get(f"/api/rankings?of={case['kind']}").json()["items"]
    merge = {"action": "merge", "entity_id": next(row["id"] for row in rows if row["id"] not in ends)}
    for end in ends:
        assert case in site.get("/api/review").json()
        assert site.post("/api/decisions", json=merge | {"other_id": end, "who": "A", "why": "B"}).status_code == 201
    late = site.post(f"/review/{case['key']}", data={"who": "Other", "answer": "different"})
    assert "another curator had settled that case" in late.text


def test_an_id_that_has_moved_is_not_decided_on(library_site):
    takedown = {"action": "take_down", "entity_id": 901, "who": "Curator", "why": "Asked"}
    assert "901 is now part of paper 1" in library_site.post("/api/decisions", json=takedown).json()["detail"]


def test_a_damaged_journal_does_not_stop_browsing(site):
    replace_text(site.site.lake.decisions / "x.json", "")
    page = site.get(f"/id/{site.get('/api/rankings').json()['items'][0]['id']}")
    assert (page.status_code, "x.json is damaged" in page.text) == (200, True)


def test_a_form_moves_a_paper_to_a_new_person(site):
    author = site.get("/api/rankings?of=author").json()["items"][0]["id"]
    paper = site.get(f"/api/author/{author}/papers").json()["items"][0]["id"]
    move = {"action": "move", "entity_id": author, "paper_id": paper, "other_id": "", "who": "A", "why": "B"}
    assert f"Move paper {paper} from {author} to a new person" in site.post("/decisions", data=move).text
