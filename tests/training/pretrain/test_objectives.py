from dataclasses import replace
from itertools import pairwise
from random import Random

import pyarrow.parquet as pq
import pytest
import torch

from oag.graph.shards.pairs import write_pairs
from oag.training.data.shards import RowStream, paper_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.model.layers import ModelConfig
from oag.training.model.papers import EntityType, Paper
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.hardware import plan_job
from oag.training.pretrain.loader import MicroBatches
from oag.training.pretrain.objectives import PAIR_KEYS, PairObjective, document_spans
from oag.training.pretrain.schedule import plan_schedule
from oag.training.pretrain.settings import PretrainSettings
from tests.training.corpus import random_model

BASE = ModelConfig(44_000, 768, 12, 12, 3072, 512)


def document(tokenizer, length, seed=0, **row):
    """Return the text that the model reads for this row in the text phases."""
    (span,) = document_spans({"title": None, "authors": None} | row, PaperTokenizer(tokenizer, length), Random(seed))
    assert span.type == EntityType.TEXT
    return tokenizer.decode(span.tokens)


def test_a_document_has_its_authors_between_title_and_abstract(tokenizer):
    row = {"title": "Graph cache", "authors": [{"name": "Ada Tammb"}, {"name": "Ada Tammc"}], "abstract": "Soil root"}
    assert document(tokenizer, 64, **row) == "graph cache. ada tammb, ada tammc. soil root"
    assert document(tokenizer, 64, **row | {"authors": ["Ada Tammb"] * 3_000}).endswith("soil root")


def test_short_documents_start_at_sentences_and_reach_the_end_of_a_passage(tokenizer):
    sentences = ["graph edge path", "laser lens beam", "soil root clay", "moss peat"]
    assert {document(tokenizer, 6, seed, sentences=sentences) for seed in range(40)} == {
        "graph edge path laser lens beam",
        "laser lens beam soil root clay",
        "soil root clay moss peat",
    }


def test_neither_abstract_nor_byline_evicts_the_other(tokenizer):
    paper = Paper.from_row({"title": "graph " * 999, "authors": ["Ada Tamm"] * 3_000, "venue": "Graph Letters"})
    spans = PaperTokenizer(tokenizer, 64).spans(paper)
    assert sum(len(span.tokens) for span in spans) <= 64
    assert (len(spans[0].tokens) >= 32, {span.type.name for span in spans}) == (True, {"TEXT", "AUTHOR", "VENUE"})


def test_each_epoch_contains_every_paper_and_can_be_read_from_anywhere(shards):
    rows = [row["title"] for row in paper_stream(shards, "train", 0).read(range(480))]
    assert rows[:240] != rows[240:]
    titles = pq.read_table(shards / "split=train")["title"].to_pylist()
    assert sorted(rows[:240]) == sorted(rows[240:]) == sorted(titles)
    assert [row["title"] for row in paper_stream(shards, "train", 0).read(range(235, 245))] == rows[235:245]


def test_base_has_the_papers_schedule():
    schedule = plan_schedule(PretrainSettings("base"), BASE, 120_000_000, 0, continues=False)
    assert schedule.steps == {"short text": 14_400, "long text": 1_600, "entities": 4_000, "similarity": 0}
    assert (schedule.short_length, schedule.length, schedule.batch_size) == (128, 512, 32_768)
    assert schedule.rate(0) < schedule.rate(1_200) == schedule.rate(16_000) == 6e-4 > schedule.rate(19_999) > 0
    assert plan_schedule(PretrainSettings("base"), BASE, 120_000_000, 0, continues=True).total == 4_000


def test_any_schedule_has_its_steps_and_a_rate_for_each():
    random = Random(0)
    for _ in range(200):
        steps, similarity_steps, share = random.randint(1, 40), random.randint(0, 3), random.choice([None, 0, 0.5, 1])
        settings = PretrainSettings("tiny", steps=steps, text_share=share, similarity_steps=similarity_steps)
        schedule = plan_schedule(settings, BASE, 100, random.choice([0, 5]), continues=random.random() < 0.5)
        assert schedule.total == steps + similarity_steps
        assert all(0 < schedule.rate(step) <= schedule.learning_rate for step in range(schedule.total))
        order = [list(schedule.steps).index(schedule.phase(step)) for step in range(schedule.total)]
        assert all(a <= b for a, b in pairwise(order))


def test_a_small_corpus_shrinks_the_batch_and_keeps_the_steps():
    schedule = plan_schedule(PretrainSettings("base"), BASE, 102_023, 0, continues=False)
    assert (schedule.total, schedule.batch_size, schedule.learning_rate) == (20_000, 61, 1e-4)
    assert plan_schedule(PretrainSettings("base"), BASE, 1_000, 0, continues=False).batch_size == 32


def test_the_long_text_phase_can_be_left_out():
    steps = plan_schedule(PretrainSettings("base", long_share=0), BASE, 120_000_000, 0, continues=False).steps
    assert (steps["short text"], steps["long text"]) == (16_000, 0)


def planned(settings, shards, tokenizer, work):
    """Return the job and the schedule of a run on the shards."""
    schedule = plan_schedule(settings, BASE, 240, 0, continues=False)
    return plan_job(settings, Checkpoint(BASE, tokenizer, schedule, None, {}, {}), shards, work, work), schedule


def test_micro_batches_have_the_presets_number_of_tokens_in_every_phase(shards, tokenizer, tmp_path):
    settings = PretrainSettings("tiny", steps=2, batch_size=1200, text_share=0.5, device="cpu")
    job, schedule = planned(settings, shards, tokenizer, tmp_path)
    assert job.micro_batches["short text"] < job.micro_batches["entities"]
    assert all(6500 < batch.tokens < 9000 for batch in MicroBatches(job, schedule, tokenizer, 0).from_step(0))


@pytest.mark.parametrize(("ranks", "micro_size"), [(2, 64), (3, 2), (15, 1)])
def test_ranks_share_each_step_whatever_the_files(shards, tokenizer, tmp_path, ranks, micro_size):
    def labels_by_step(settings):
        """Return the masked tokens of each of the last three steps, over all ranks."""
        job, schedule = planned(settings, shards, tokenizer, tmp_path)
        count = job.micro_batches["entities"]
        by_rank = [list(MicroBatches(job, schedule, tokenizer, rank).from_step(15)) for rank in range(job.world_size)]
        assert {len(batches) for batches in by_rank} == {3 * count}
        return [
            sorted(label for batches in by_rank for batch in batches[i : i + count] for label in batch.labels.tolist())
            for i in range(0, 3 * count, count)
        ]

    alone = PretrainSettings("tiny", steps=18, batch_size=15, device="cpu", ranks=1)  # Step 16 starts the second epoch.
    shared = replace(alone, nodes=ranks, address="localhost:1", micro_batch_size=micro_size)
    assert labels_by_step(shared) == labels_by_step(alone)


def test_a_phase_with_fewer_micro_batches_reads_the_same_papers(shards, tokenizer, tmp_path):
    settings = PretrainSettings("tiny", steps=6, batch_size=12, text_share=0.5, device="cpu", micro_batch_size=3)
    job, schedule = planned(settings, shards, tokenizer, tmp_path)
    even, fewer = (
        list(MicroBatches(variant, schedule, tokenizer, 0).from_step(1))
        for variant in (job, replace(job, micro_batches=job.micro_batches | {"short text": 1}))
    )
    assert [len(batch.inputs.lengths) for batch in fewer] == [12] * 2 + [3] * 12
    assert torch.equal(*(torch.cat([batch.labels for batch in variant]).sort().values for variant in (even, fewer)))


@pytest.fixture(scope="module")
def pairs(shards, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for split, count in (("train", 100), ("valid", 40)):
        write_pairs(shards, split, folder / split, count, 0, folder / "scratch")
    return folder


def test_pairs_cite_or_share_a_hidden_author_and_stay_in_their_split(shards, pairs):
    def papers(split):
        return {(row["title"], row["abstract"]): row for row in pq.read_table(shards / f"split={split}").to_pylist()}

    for split, counts in (("train", (50, 100)), ("valid", (0, 40))):
        in_split, train, cited = papers(split), papers("train"), 0
        for row in pq.read_table(pairs / split).to_pylist():
            first, second = row["paper"], row["partner"]
            whole, partner = in_split[first["title"], first["abstract"]], train[second["title"], second["abstract"]]
            hidden = [
                [who for who in a["authors"] if who not in b["authors"]] for a, b in ((whole, first), (partner, second))
            ]
            assert hidden[0] == hidden[1]
            assert len(hidden[0]) == 1 or partner["paper_id"] in whole["references"]
            assert row["shared_author"] == (hidden[0][0]["name"] if hidden[0] else None)
            cited += not hidden[0]
        assert (cited, len(pq.read_table(pairs / split))) == counts


def test_later_months_pair_every_new_paper_and_as_many_others(shards, tmp_path, monkeypatch):
    monkeypatch.setattr("oag.graph.shards.pairs.MIN_KNOWN_PAPERS", 1)
    papers = pq.read_table(shards / "split=train").sort_by("paper_id")
    (tmp_path / "known").mkdir()
    pq.write_table(papers.slice(20), tmp_path / "known/part.parquet")
    write_pairs(shards, "train", tmp_path / "pairs", 10_000, 0, tmp_path / "scratch", tmp_path / "known")
    titles = {row["title"] for row in pq.read_table(tmp_path / "pairs")["paper"].to_pylist()}
    assert (len(titles), len(titles & set(papers["title"].to_pylist()[:20]))) == (40, 20)


def test_a_pair_has_the_same_negatives_however_a_step_is_divided(pairs, paper_tokenizer):
    objective = PairObjective(RowStream(pairs / "train", PAIR_KEYS, 0), paper_tokenizer, 8)
    model = random_model(paper_tokenizer.vocab_size)
    in_parts = torch.cat([objective.batch(part).losses(model) for part in (range(3), range(3, 13), range(13, 16))])
    assert torch.allclose(objective.batch(range(16)).losses(model), in_parts, atol=1e-4)
