"""What a fetch creates and deletes in the landing folder, and what the command refuses."""

import os
import shutil
import subprocess
import sys

import pytest

from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.pipeline.landing import DeliverySettings, newest_deliveries
from oag.pipeline.runs import with_deliveries
from oag.pipeline.settings import load_settings
from tests.lakes import cli
from tests.oag.fetch.publishers import DBLP_DUMP, address_flags, publish_dblp, publish_ror
from tests.oag.fetch.server import Reply


def chosen(landing, source="dblp"):
    """Return the delivery that a build would read, or None."""
    return newest_deliveries(landing, [source], DeliverySettings()).get(source, [None])[0]


@pytest.fixture
def next_release(site, deliver):
    """Publish another release of DBLP, fetch it, and return its delivery."""
    sizes = iter(range(1, 100))
    return lambda *flags: publish_dblp(site, range(next(sizes))) or deliver("dblp", *flags)


def record_build(lake, name, delivery, parent=None, is_published=True):
    """Write what a lake records about a build from this delivery."""
    run = {"snapshot": name, "parent": parent, "inputs": name, "sources": {"dblp": [delivery]}}
    write_manifest(lake.work(name) / "run.json", run)
    if is_published:
        write_manifest(lake.snapshot(name).path / MANIFEST, {"parent": parent, "published": "2026-01-01"})
        lake.set_current(name)


def test_a_build_reads_the_newest_delivery_and_nothing_new_makes_none(site, landing, deliver, next_release):
    deliveries = [next_release() for _ in range(3)]
    assert (len(set(deliveries)), chosen(landing)) == (3, deliveries[-1])
    site.requests.clear()
    assert deliver("dblp") is None
    assert [request.path for request in site.requests] == [f"{DBLP_DUMP}.md5"]
    assert sorted((landing / "dblp").iterdir()) == deliveries


@pytest.mark.parametrize("damage", [os.unlink, lambda file: file.write_bytes(b"x" * file.stat().st_size)])
def test_a_file_that_was_damaged_locally_is_downloaded_again(site, deliver, next_release, damage):
    file = next_release() / "dblp.xml.gz"
    damage(file)
    assert (deliver("dblp") / file.name).read_bytes() == site.files[DBLP_DUMP]


def test_a_file_whose_time_alone_has_changed_is_not_downloaded_again(site, deliver, next_release):
    os.utime(next_release() / "dblp.xml.gz", (0, 0))
    site.requests.clear()
    assert deliver("dblp") is None
    assert [request.path for request in site.requests] == [f"{DBLP_DUMP}.md5"]


def test_neither_a_build_nor_a_second_fetch_disturbs_a_running_fetch(site, landing, deliver, next_release):
    first, seen = next_release(), []
    publish_dblp(site, range(50))
    site.faults[DBLP_DUMP] = [lambda reply: seen.extend([chosen(landing), second_fetch(site, landing)]) or reply]
    assert (deliver("dblp") / "dblp.xml.gz").read_bytes() == site.files[DBLP_DUMP]
    assert seen[0] == first
    assert f"is being written by process {os.getpid()}" in seen[1]


def second_fetch(site, landing):
    """Run a fetch in another process, and return its errors. It must fail, and import neither Spark nor torch."""
    script = "import sys; from oag.cli.main import main; print(main(), {'pyspark', 'torch'} & {*sys.modules})"
    command = [sys.executable, "-c", script, "fetch", "dblp", f"--landing={landing}", *address_flags(site)]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stderr if result.stdout == "1 set()\n" else result.stdout


def test_an_interruption_before_the_marker_leaves_no_delivery(landing, site, deliver, fetch, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    publish_dblp(site, range(5))
    with monkeypatch.context() as patch:
        patch.setattr("oag.fetch.deliveries.write_manifest", interrupt)
        assert fetch("dblp").status == 130
    assert chosen(landing) is None
    assert deliver("dblp") == chosen(landing)


def test_old_deliveries_are_deleted_unless_the_lake_needs_them(tmp_path, landing, next_release):
    lake = Lake.at(tmp_path / "lake")
    current, withdrawn, unfinished, _, previous = (next_release(f"--lake={lake.root}") for _ in range(5))
    assert len(list((landing / "dblp").iterdir())) == 5  # A lake without a snapshot may be the wrong one.
    record_build(lake, "may", current)
    record_build(lake, "june", withdrawn, "may")
    write_manifest(lake.withdrawal_file("june"), {"at": "2026-02-01"})
    lake.set_current("may")
    record_build(lake, "july", unfinished, "may", is_published=False)
    newest = next_release(f"--lake={lake.root}")
    assert sorted((landing / "dblp").iterdir()) == [current, withdrawn, unfinished, previous, newest]


def test_what_a_fetch_did_not_make_is_never_deleted(tmp_path, landing, next_release):
    annotated, old, folder = next_release(), next_release(), landing / "dblp"
    (annotated / "notes.txt").write_text("Mine")
    copied = shutil.copytree(old, folder / "2020-01-01")
    by_hand = shutil.copytree(old, folder / "2020-02-02", ignore=shutil.ignore_patterns(".*"))
    record_build(lake := Lake.at(tmp_path / "lake"), "may", tmp_path / "elsewhere")
    newest = next_release(f"--lake={lake.root}", "--set=fetch.keep=1")
    assert sorted(folder.iterdir()) == [copied, by_hand, annotated, newest]


def test_a_source_folder_is_found_in_any_case_and_refused_if_it_is_a_delivery(landing, next_release, refusal):
    (landing / "DBLP").mkdir(parents=True)
    assert next_release().parent.name == "DBLP"
    (landing / "DBLP" / "READY").touch()
    assert "is itself a delivery" in refusal(2, "dblp")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a source"),
        (("dblp", "MAG"), "no longer distributes MAG"),
        (("crossref",), "public data file"),
        (("--set=fetch.sources=aminer",), "aminer.org/citation"),
        (("dlbp",), "choose from dblp"),
        (("dblp", "--landing=s3://bucket/landing"), "local or mounted folder"),
        (("dblp", f"--landing={__file__}"), "is a file"),
        (("dblp", "--filter=type:article"), "only to openalex"),
        (("openalex", "--filter="), "KEY:VALUE"),
        (("dblp", "--set=fetch.keep=0"), "at least 1"),
        (("dblp", "--set=fetch.dblp_url=http://me:secret@127.0.0.1/xml"), "without a password"),
        (("openalex", "--filter=type:article", "--set=fetch.openalex_api_url=http://[x"), "must be an http://"),
    ],
)
def test_a_mistake_is_refused_before_any_request(site, refusal, arguments, message):
    line = refusal(2, *arguments)
    assert (message in line, "secret" in line, site.requests) == (True, False, [])


def test_a_scheduled_fetch_gets_the_other_sources_when_one_fails(site, tmp_path, landing):
    publish_dblp(site, range(5))
    publish_ror(site, 1)
    lake = f"--lake={tmp_path / 'lake'}"
    stage = ["stage", "fetch", "--scheduled", lake, f"--landing={landing}", *address_flags(site)]
    assert (cli(*stage, "--mag=anything").status, site.requests, list(tmp_path.iterdir())) == (99, [], [])

    stage.append("--set=fetch.sources=dblp,ror")
    site.faults[DBLP_DUMP] = [Reply(status=403)]
    assert (cli(*stage).status, chosen(landing), bool(chosen(landing, "ror"))) == (1, None, True)
    assert "dblp was not fetched" in cli("status", lake).out
    (tmp_path / "oag.toml").write_text('landing = "landing"\nfetch.sources = ["dblp", "ror"]')
    with pytest.raises(InputError, match=r"dblp is in fetch\.sources, but has no delivery"):
        with_deliveries(Lake.at(tmp_path / "lake"), load_settings(tmp_path / "oag.toml"), scheduled=True)

    assert cli(*stage).out == f"{chosen(landing)}\n"
    assert "not fetched" not in cli("status", lake).out
    assert cli(*stage).status == 99
    assert "remove one" in cli(*stage, "--dblp=my-copy").err
