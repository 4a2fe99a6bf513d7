"""ROR, PubMed and OpenAlex's snapshot: which files a delivery has, and which are downloaded."""

import errno
import gzip
from pathlib import Path

import pytest

from oag.etl.ingest.dumps import find_dump
from tests.oag.fetch.publishers import publish_openalex, publish_pubmed, publish_ror, pubmed_file, work
from tests.oag.fetch.server import Reply, cut, flip_a_byte

MAY, JUNE, JULY = (f"works/updated_date=2026-{month}-01/part_0000.gz" for month in ("05", "06", "07"))
FUNDERS, AUTHORS = (f"{entity}/updated_date=2026-05-01/part_0000.gz" for entity in ("funders", "authors"))
DELETED = "works/deleted_ids.csv.gz"


def read_by_ingest(source, delivery):
    """Return the names of the files that ingest would parse, after checking that it finds the dump complete."""
    dump = find_dump(source, [delivery])
    assert dump.faults == []
    return [file.name for file in dump.files]


def downloaded(site):
    """Return the names of the data files that were requested since the last call."""
    names = sorted(request.path.split("/", 2)[2].removeprefix("jsonl/") for request in site.gets(r"\.gz"))
    site.requests.clear()
    return names


def pubmed_files(year, numbers):
    return {f"{year}n{number:04}": pubmed_file([number]) for number in numbers}


@pytest.fixture
def pubmed(site):
    publish_pubmed(site, "baseline", pubmed_files(26, [1, 2]))
    publish_pubmed(site, "updatefiles", pubmed_files(26, [3]))


def test_a_new_release_of_ror_replaces_the_old_one(site, deliver):
    publish_ror(site, 1)
    site.faults["/api/records/1/files/v2.1-2026-11-01-ror-data.zip/content"] = [cut(50), flip_a_byte]
    assert read_by_ingest("ror", deliver("ror")) == ["v2.1-2026-11-01-ror-data.zip/v2.1-ror-data.json"]
    assert deliver("ror") is None
    publish_ror(site, 2)
    assert read_by_ingest("ror", deliver("ror")) == ["v2.2-2026-11-01-ror-data.zip/v2.2-ror-data.json"]


@pytest.mark.parametrize("name", ["../../../out.zip", "{}/out.zip", "works/../../../../out.zip", "..\\out.zip", ".zip"])
def test_a_name_that_leaves_the_folder_is_refused(site, refusal, tmp_path, name):
    publish_ror(site, 1, name := name.format(tmp_path))
    publish_openalex(site, {MAY: [work(1)], name: [work(2)]})
    assert refusal(1, "ror", "openalex").count("unsafe name") == 2
    assert list(tmp_path.rglob("*.zip")) == []


def test_only_new_and_reissued_files_of_pubmed_are_downloaded(site, deliver, pubmed):
    first, _ = deliver("pubmed"), downloaded(site)
    publish_pubmed(site, "updatefiles", pubmed_files(26, [4]) | {"26n0003": pubmed_file([3, 33])})
    second = deliver("pubmed")
    assert downloaded(site) == ["updatefiles/pubmed26n0003.xml.gz", "updatefiles/pubmed26n0004.xml.gz"]
    assert len(names := read_by_ingest("pubmed", second)) == 4
    assert (second / names[0]).samefile(first / names[0])
    assert (first / names[2]).read_bytes() == pubmed_file([3])


def test_without_hard_links_unchanged_files_are_copied_and_need_room(site, deliver, refusal, pubmed, monkeypatch):
    def refuse_link(*_):
        raise OSError(errno.EPERM, "no hard links")

    first, update = deliver("pubmed"), pubmed_files(26, [3, 4])
    publish_pubmed(site, "updatefiles", update)
    monkeypatch.setattr("os.link", refuse_link)
    with monkeypatch.context() as patch:
        patch.setattr("oag.fetch.deliveries.free_disk", lambda _: 100 * 2**20 + len(update["26n0004"]))
        assert "the fetch needs" in refusal(2, "pubmed")
    name = read_by_ingest("pubmed", second := deliver("pubmed"))[0]
    assert (second / name).read_bytes() == (first / name).read_bytes()
    assert deliver("pubmed") is None


def test_a_new_baseline_replaces_the_old_year_once_it_is_complete(site, deliver, refusal, pubmed):
    deliver("pubmed")
    publish_pubmed(site, "baseline", pubmed_files(26, [1, 2]) | pubmed_files(27, [1]))
    assert deliver("pubmed") is None
    publish_pubmed(site, "baseline", pubmed_files(27, [1, 2]))
    assert "no baseline with updates of the same year" in refusal(1, "pubmed")
    publish_pubmed(site, "updatefiles", pubmed_files(26, [3]) | pubmed_files(27, [4]))
    assert "does not list pubmed27n0003.xml.gz" in refusal(1, "pubmed")
    publish_pubmed(site, "baseline", pubmed_files(27, [1, 2, 3]))
    names = [Path(name).name for name in read_by_ingest("pubmed", deliver("pubmed"))]
    assert names == [f"pubmed27n000{number}.xml.gz" for number in (1, 2, 3, 4)]


def test_an_index_that_is_cut_short_does_not_lose_the_last_files(site, deliver, pubmed):
    publish_pubmed(site, "updatefiles", pubmed_files(26, [3, 4]))
    end = site.files["/pubmed/updatefiles/"].index(b"pubmed26n0004")
    site.faults["/pubmed/updatefiles/"] = [cut(end, has_length=False), Reply()] * 2
    assert len(read_by_ingest("pubmed", deliver("pubmed"))) == 4


def test_files_that_were_finished_before_a_failure_are_kept(site, deliver, refusal, pubmed):
    site.faults["/pubmed/updatefiles/pubmed26n0003.xml.gz"] = [Reply(status=403)]
    refusal(1, "pubmed", "--set=fetch.connections=1")
    site.requests.clear()
    deliver("pubmed")
    assert downloaded(site) == ["updatefiles/pubmed26n0003.xml.gz"]


def test_a_release_of_openalex_brings_its_deletions_and_drops_withdrawn_files(site, deliver):
    others = {FUNDERS: [{"id": "https://openalex.org/F1"}], AUTHORS: [{"id": "https://openalex.org/A1"}]}
    publish_openalex(site, {MAY: [work(1)], JUNE: [work(2), work(3)], **others})
    deliver("openalex")
    assert downloaded(site) == [FUNDERS, MAY, JUNE]
    merged = "works/merged_ids.csv.gz"
    id_lists = {DELETED: "work_id,deleted_date\nW3,2026-07-01\n", merged: "id,merge_into_id,merge_date\nW3,W2,2026\n"}
    publish_openalex(site, {MAY: [work(1)], JULY: [work(2)], **others}, id_lists)
    second = deliver("openalex")
    assert downloaded(site) == [DELETED, merged, JULY]
    assert {*read_by_ingest("openalex", second)} - {FUNDERS} == {DELETED, merged, MAY, JULY}
    assert deliver("openalex") is None
    (second / JULY).unlink()
    assert "which manifest.json lists, is missing" in find_dump("openalex", [second]).faults[0].cause


def test_a_file_of_openalex_that_changes_but_keeps_its_size_is_downloaded(site, deliver):
    publish_openalex(site, {MAY: [work(1)]})
    deliver("openalex")
    path = f"/data/jsonl/{MAY}"
    site.files[path] = changed = gzip.compress(gzip.decompress(site.files[path]), mtime=1)
    site.faults[path] = [flip_a_byte]
    assert (deliver("openalex") / MAY).read_bytes() == changed


def test_two_releases_of_openalex_are_never_mixed(site, deliver):
    publish_openalex(site, {MAY: [work(1)], JUNE: [work(2), work(3)]})
    new_release = {MAY: [work(1)], JUNE: [work(2)], JULY: [work(3)]}
    site.faults[f"/data/jsonl/{JUNE}"] = [lambda reply: publish_openalex(site, new_release) or reply]
    delivery = deliver("openalex", "--set=fetch.connections=1")
    assert read_by_ingest("openalex", delivery) == list(new_release)
    assert (delivery / JUNE).read_bytes() == site.files[f"/data/jsonl/{JUNE}"]
    assert downloaded(site) == [MAY, JUNE, JUNE, JULY]


def test_a_snapshot_that_does_not_match_its_manifest_is_not_delivered(site, refusal):
    publish_openalex(site, {MAY: [work(1)], JUNE: [work(2)]})
    site.files[f"/data/jsonl/{JUNE}"] += b"more"
    assert "bytes, but is listed with" in refusal(1, "openalex")
    del site.files[f"/data/jsonl/{JUNE}"]
    assert "404 Not Found" in refusal(1, "openalex")
