import gzip
import re

import pytest

from oag.etl.ingest import plan
from oag.etl.synthetic.dumps import write_dumps
from tests.lakes import cli, source_flags


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    return folder, write_dumps(folder, works=2_000)


def test_a_sample_gives_the_number_of_records(dumps, tmp_path, monkeypatch):
    folder, records = dumps
    monkeypatch.setattr(plan, "SAMPLE_BYTES", 2**17)
    (tmp_path / "dblp.xml.gz").write_bytes(gzip.compress((folder / "dblp" / "dblp.xml").read_bytes()))
    flags = [*source_flags(folder, ("mag", "aminer")), f"--dblp={(tmp_path / 'dblp.xml.gz').as_uri()}"]
    printed = cli("plan", "--lake", tmp_path / "lake", *flags).out
    estimate = int(re.search(r"about ([\d,]+) records", printed)[1].replace(",", ""))
    assert estimate == pytest.approx(sum(records.values()), rel=0.15)
    assert "PaperReferences" in printed
    assert not (tmp_path / "lake").exists()


def test_a_run_that_the_disk_cannot_hold_is_refused_before_it_parses(dumps, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "DISK_PER_RECORD", plan.free_disk(tmp_path))
    outcome = cli("run", "--lake", tmp_path, *source_flags(dumps[0]))
    assert outcome.status == 2
    assert "free, and these dumps need about" in outcome.err
    assert not (tmp_path / "parsed").exists()
