"""The real samples of MAG, AMiner, OAG and DBLP, through the command line."""

import json
import shutil
import subprocess
import sys

import pytest

import oag
from tests.dumps import write_aminer, write_mag

pytestmark = pytest.mark.acceptance
OAG = [sys.executable, "-c", "import sys; from oag.cli.main import main; sys.exit(main())"]
MAG_PAPER, AMINER_PAPER = "2507145174", "53a7280320f7420be8ba5e96"


def run(lake, *flags):
    command = [*OAG, "run", "--lake", lake, "--until", "publish", *flags]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("flag", "sample", "cause"),
    [
        ("--mag", "mag/2015", "2015 schema"),
        ("--mag", "mag/2019", "Papers.txt"),
        ("--mag", "oag/v2", "give it with --aminer"),
        ("--mag", "aminer-citation/v12", "give it with --aminer"),
    ],
)
def test_samples_that_are_refused(real_data, tmp_path, flag, sample, cause):
    result = run(tmp_path / "lake", flag, real_data / "native" / sample)
    assert (result.returncode, cause in result.stderr.splitlines()[-1]) == (2, True), result.stderr
    assert not (tmp_path / "lake" / "CURRENT").exists()


def test_every_other_sample_is_published(real_data, tmp_path):
    native, tables, halves = real_data / "native", tmp_path / "mag", tmp_path / "oag"
    # No real Papers.txt or linking pair is among the samples, so these are made up.
    shutil.copytree(native / "mag" / "2019", tables)
    shutil.copytree(native / "oag", halves)
    series, _, _, name, *_ = (tables / "ConferenceSeries.txt").read_text(encoding="utf-8").split("\t")
    write_mag(tables, Papers=[{"PaperId": 1, "OriginalTitle": "Edges", "Year": 2001, "ConferenceSeriesId": series}])
    write_aminer(
        halves / "paper_linking_pairs.txt", [{"mid": MAG_PAPER, "aid": AMINER_PAPER}, {"mid": 404, "aid": "x"}]
    )
    flags = ["--mag", tables, "--mag", halves, "--aminer", halves, "--aminer", native / "aminer-citation"]
    result = run(tmp_path / "lake", *flags, "--dblp", native / "dblp")
    assert result.returncode == 0, result.stderr

    (manifest,) = (tmp_path / "lake" / "snapshots").glob("*/manifest.json")
    sources = json.loads(manifest.read_text())["ingest"]["sources"]
    assert {file["file"]: (file["as"], file["read"]) for file in sources["aminer"]["files"]} == {
        "doc-examples/text-form-aminer-paper.txt": ("tagged", 1),
        "doc-examples/v10.example.jsonl": ("json, citation network v10", 1),
        "doc-examples/v13.example.json": ("array, citation network v13", 2),
        "paper_linking_pairs.txt": ("json, OAG paper pairs", 2),
        "v12/dblp_subset.v12.json": ("json, citation network v12", 276),
        "v2/aminer_authors.example.jsonl": ("json, OAG authors", 2),
        "v2/aminer_papers.example.jsonl": ("json, OAG v2", 2),
    }
    assert {file["file"]: file["read"] for file in sources["dblp"]["files"]} == {
        "alexandria3k/dblp.xml.gz": 91,
        "dblp2neo/dblp_test.xml": 22,
        "fatcat/example_dblp.xml": 5,
        "shenka123/dblp.xml": 131,
        "sparkdblp/article.xml": 52,
    }
    assert [file["orphaned"] for file in sources["mag"]["files"] if "pairs" in file["as"]] == [1]
    assert len(sources["mag"]["files"]) == 7
    assert "v2/aminer_papers.example.jsonl" in sources["mag"]["ignored"]
    assert "v2.1/mag_papers.example.jsonl" in sources["aminer"]["ignored"]
    assert (sources["mag"]["records"], sources["aminer"]["records"]) == (2, 282)
    with oag.connect(tmp_path / "lake") as graph:
        assert graph.sql("FROM rejects").fetchall() == []
        venue = "SELECT name FROM paper_sources JOIN papers USING (paper_id) JOIN venues USING (venue_id)"
        assert graph.sql(f"{venue} WHERE source = 'mag' AND source_id = '1'").fetchall() == [(name,)]
