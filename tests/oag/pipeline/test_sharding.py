"""`oag shards` on a subset of a snapshot, with full texts."""

import json
from html import escape
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from oag.graph.lake.layout import PASSAGES
from oag.training.data.shards import RowStream, paper_stream
from oag.training.pretrain.hardware import plan_job
from oag.training.pretrain.loader import MicroBatches
from oag.training.pretrain.preset_start import first_checkpoint
from oag.training.pretrain.settings import PretrainSettings
from tests.etl.fulltext.files import jats, pdf, tei
from tests.lakes import cli, query
from tests.releases import unpack_release


@pytest.fixture
def lake(tmp_path):
    return unpack_release(tmp_path) / "lake"


@pytest.mark.slow
def test_one_domain_with_full_texts_that_leak_nothing(spark, lake, tmp_path):
    with_doi = "SELECT title, doi FROM papers WHERE split {} 'train' AND doi IS NOT NULL ORDER BY paper_id"
    hidden, known = query(lake, with_doi.format("<>")), query(lake, with_doi.format("="))
    files = {
        "a.xml": (jats("Growth of many cells in warm gas", known[0][1]), "used"),
        "unknown.xml": (tei(), "unknown_paper"),
        "by doi.xml": (jats(doi=hidden[0][1].upper()), "held_out"),
        "by title.xml": (tei(escape(hidden[1][0].upper())).replace(b"Lasers", b"Lamps"), "held_out"),
        "b/by title.pdf": (pdf(["A Journal", *hidden[2][0].split(" ", 1), "Some words."]), "held_out"),
        "cut.xml": (tei()[:99], "bad_xml"),
    }
    (tmp_path / "texts/b").mkdir(parents=True)
    for name, (content, _) in files.items():
        (tmp_path / "texts" / name).write_bytes(content)
    outcome = cli("shards", "--lake", lake, "--where", "year % 2 = 0", "--fulltext", tmp_path / "texts")
    assert outcome.status == 0, outcome.err
    out = Path(outcome.out.strip())

    subset, whole = (pq.read_table(folder).to_pylist() for folder in (out, lake / "shards/may"))
    even = [row for row in whole if row["year"] and row["year"] % 2 == 0]
    preprints = query(lake, "SELECT paper_id FROM papers WHERE kind = 'preprint' AND year % 2 = 0")
    assert [row for row in even if row in subset] == even != []
    assert all(row in even or (row["paper_id"],) in preprints for row in subset)
    assert len({row["family_id"] for row in subset}) == len(subset)
    assert json.loads((out / "_manifest.json").read_text())["selection"] == {"where": ["year % 2 = 0"]}
    outcomes = {row["file"]: row["outcome"] for row in pq.read_table(out / "_text/files").to_pylist()}
    assert outcomes == {name: expected for name, (_, expected) in files.items()}

    settings = PretrainSettings("tiny", steps=2, batch_size=2, text_share=0.5, loaders=0, ranks=1)
    passages = RowStream(out / PASSAGES, ("title", "authors", "sentences"), 0)
    state = first_checkpoint(paper_stream(out, "train", 0), passages, settings, {}, None)
    text = MicroBatches(plan_job(settings, state, out, tmp_path, tmp_path), state.schedule, state.tokenizer, 0)[0, 0]
    text.inputs.tokens[text.masked] = text.labels
    read = state.tokenizer.decode(text.inputs.tokens.tolist())
    assert (known[0][0].lower()[:12] in read, "we grow e. coli" in read, "warm gas" in read) == (True, True, False)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--where", "year > 3000"], "no paper was selected"),
        (["--where", "yaer > 2000"], "takes a condition on papers"),
        (["--fulltext", "{lake}/gone"], "no such file or folder"),
        (["--fulltext", "{lake}/CURRENT"], "contains no JATS, TEI or PDF file with text (1 ignored)"),
        (["--out", "{lake}/shards/mine"], "inside the lake's shards"),
        (["--out", "{lake}"], "already contains"),
    ],
)
def test_a_mistake_leaves_the_lake_as_it_was(spark, lake, flags, cause):
    before = sorted(lake.rglob("*.parquet"))
    outcome = cli("shards", "--lake", lake, *(flag.format(lake=lake) for flag in flags))
    assert (outcome.status, cause in outcome.err, sorted(lake.rglob("*.parquet"))) == (2, True, before), outcome.err
    assert not list(lake.glob("subsets/*"))
