import os
import time

import pytest

from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.pipeline.landing import DeliverySettings, newest_deliveries
from oag.pipeline.runs import open_run, with_deliveries
from oag.pipeline.settings import load_settings
from tests.dumps import write_aminer
from tests.lakes import cli


def deliver(landing, *names):
    """Create files that arrive in this order, a minute apart."""
    for minute, name in enumerate(names, -len(names)):
        (landing / name).parent.mkdir(parents=True, exist_ok=True)
        (landing / name).touch()
        os.utime(landing / name, (time.time() + 60 * minute,) * 2)


def newest(landing, quiet_minutes=0, in_use=()):
    deliveries = newest_deliveries(landing, ("mag", "dblp"), DeliverySettings(quiet_minutes), in_use)
    return [path.relative_to(landing).as_posix() for (path,) in deliveries.values()]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("dblp/a/x dblp/a/READY dblp/b/x", "dblp/a"),
        ("dblp/b/x dblp/b/READY dblp/a/x dblp/a/_SUCCESS", "dblp/a"),
        ("dblp/2026-10/x dblp/2026-10/READY dblp/2026-9/x dblp/2026-9/READY", "dblp/2026-10"),
        ("dblp/v20261102/x dblp/v20261102/READY dblp/2026_11_01/x dblp/2026_11_01/READY", "dblp/v20261102"),
        ("dblp/2026-10/x dblp/2026-10/READY dblp/2026-10-fixed/x dblp/2026-10-fixed/READY", "dblp/2026-10-fixed"),
        ("dblp/a/x dblp/a/READY dblp/b/READY dblp/b/x", "dblp/a"),
        ("dblp/a/x dblp/a/READY dblp/b/READY", "dblp/a"),
        ("dblp/a/x dblp/a/READY dblp/b/x dblp/b/deep/y.gz.part dblp/b/READY", "dblp/a"),
        ("dblp/a/x dblp/a/READY dblp/b/x dblp/b/.dblp.xml.Ab3xYz dblp/b/READY", "dblp/a"),
        ("dblp/a/x dblp/a/READY dblp/b/one/x dblp/b/one/_SUCCESS", "dblp/a"),
        ("dblp/a.xml.gz dblp/a.xml.gz.ready dblp/b.xml.gz", "dblp/a.xml.gz"),
        ("DBLP/dblp.xml DBLP/ready.txt DBLP/.DS_Store README", "DBLP"),
        ("dblp/a/x dblp/a/READY mag/b/x mag/b/READY other/c/x other/c/READY", "dblp/a mag/b"),
        ("dblp/a/x", ""),
    ],
)
def test_the_newest_complete_delivery_is_taken(tmp_path, files, expected):
    deliver(tmp_path, *files.split())
    assert newest(tmp_path) == expected.split()


def test_quiet_minutes_count_from_the_copy_and_not_from_the_modification_time(tmp_path):
    deliver(tmp_path, "dblp/a/x")
    assert (newest(tmp_path, quiet_minutes=0.5), newest(tmp_path, quiet_minutes=1e-9)) == ([], ["dblp/a"])


def test_a_delivery_that_is_being_overwritten_does_not_give_way_to_an_older_one(tmp_path):
    deliver(tmp_path, "dblp/a/x", "dblp/a/READY", "dblp/b/READY", "dblp/b/x")
    with pytest.raises(InputError, match="now incomplete: x is newer than the marker"):
        newest(tmp_path, in_use=[str(tmp_path / "dblp/b")])


def test_an_empty_landing_is_no_work_for_a_scheduler_and_a_mistake_by_hand(tmp_path):
    (tmp_path / "landing").mkdir()
    flags = ("stage", "ingest", "--lake", tmp_path / "lake", "--landing", tmp_path / "landing")
    assert (cli(*flags, "--scheduled").status, cli(*flags).status) == (99, 2)


def test_a_delivery_in_mid_run_waits_for_the_next_run(tmp_path):
    (config := tmp_path / "oag.toml").write_text('landing = "landing"')
    lake = Lake.at(tmp_path / "lake")
    for name in ("2026-05", "2026-06"):
        write_aminer(tmp_path / "landing/aminer" / name / "a.txt", [{"id": "a", "title": "Quartz clocks"}])
        (tmp_path / "landing/aminer" / name / "READY").touch()
        if name == "2026-05":
            open_run(lake, "may", with_deliveries(lake, load_settings(config)))
    assert cli("stage", "link", "--lake", lake.root, "--snapshot=may", "--config", config).status == 2
    assert "2026-05" in (lake.work("may") / "run.json").read_text()
