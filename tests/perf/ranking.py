"""The speed of inference: `python -m tests.perf.ranking --help`.

With a lake, ranks 30 candidates on the CPU beside the one-at-a-time reference. With `--gpu`, embeds and ranks synthetic
papers in bf16 beside fp32, by default with a `base` model that it first trains on them for a few hundred steps.
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch

import oag
from oag.api import load_predictor
from oag.training.data.shards import paper_stream
from oag.training.inference.entities import DecodingOptions, rank_candidates
from oag.training.inference.options import KINDS
from oag.training.model.papers import EntityType, Paper
from oag.training.pretrain.run import pretrain
from oag.training.pretrain.settings import PretrainSettings
from tests.perf.pretraining import write_synthetic
from tests.training.inference.reference import span_score

CANDIDATES, ROUNDS, GPU_PAPERS = 30, 3, 2048
NAMES = {
    "venue": "SELECT name FROM papers JOIN venues USING (venue_id)",
    "affiliation": "SELECT name FROM (SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships) "
    "JOIN affiliations USING (affiliation_id)",
}


def seconds(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def compare(predictor, papers, names, kind):
    """Return the speed-ups of the full ranking, of it on equal kernels, and of the top 1, and the papers per second."""
    tokenized, question = list(map(predictor.name_tokens, names)), DecodingOptions(kind)
    blanks = question.blanks(predictor, papers, max(map(len, tokenized)))

    def reference(context=nullcontext):
        with context():
            mask = predictor.paper_tokenizer.mask
            return [
                [span_score(predictor.model, mask, blank.context, kind, tokens) for tokens in tokenized]
                for blank in blanks
            ]

    ratios = []
    for _ in range(ROUNDS):
        expected, plain = seconds(reference)
        _, on_our_kernel = seconds(lambda: reference(predictor.inference))
        rankings, whole = seconds(lambda: list(rank_candidates(predictor, papers, names, question)))
        first, best = seconds(lambda: list(rank_candidates(predictor, papers, names, question, top=1)))
        for correct, ranking, (top,) in zip(expected, rankings, first, strict=True):
            assert max(abs(dict(ranking)[name] - score) for name, score in zip(names, correct, strict=True)) < 1e-3
            assert abs(top.score - max(correct)) < 1e-3
        ratios.append((plain / whole, on_our_kernel / whole, plain / best, len(papers) / whole))
    return [median(column) for column in zip(*ratios, strict=True)]


def in_both_precisions(predictor, work):
    """Run `work` in bf16 and in fp32, and return both results and the median seconds of each after a warm-up."""
    results, times = [], []
    for allows_bf16 in (True, False):
        predictor.allows_bf16 = allows_bf16
        results.append(work())
        times.append(median(seconds(work)[1] for _ in range(ROUNDS)))
    return results, times


def train_briefly(shards, folder):
    settings = PretrainSettings("base", steps=400, batch_size=128, learning_rate=3e-4, text_share=0, device="gpu")
    pretrain(shards, folder / "model", settings, folder / "work", sample_pairs=None)
    return folder / "model"


def compare_precisions(predictor, papers):
    titles = [replace(paper, text=" ".join(paper.text.split()[:9]), entities={}) for paper in papers]
    names = [paper.entities[EntityType.VENUE][0] for paper in papers[:CANDIDATES]]
    print("Papers a second in bf16 and in fp32")
    for setting, inputs, count in (("titles", titles, len(papers) // 16), ("whole papers", papers, len(papers) // 128)):
        vectors, times = in_both_precisions(predictor, partial(predictor.embed, inputs))
        cosine = torch.cosine_similarity(*(torch.from_numpy(matrix).double() for matrix in vectors)).min()
        rates = f"{len(inputs) / times[0]:,.0f} and {len(inputs) / times[1]:,.0f}"
        print(f"embed, {len(inputs)} {setting}: {rates}; least cosine {cosine:.6f}", flush=True)
        rows, times = in_both_precisions(
            predictor,
            lambda few=inputs[:count]: list(rank_candidates(predictor, few, names, DecodingOptions(EntityType.VENUE))),
        )
        scores = np.array([[[dict(row)[name] for name in names] for row in run] for run in rows])
        errors, same = abs(scores[0] - scores[1]), np.equal(*scores.argmax(2)).sum()
        print(
            f"rank, {count} {setting}: {count / times[0]:,.1f} and {count / times[1]:,.1f}; scores differ by "
            f"{np.median(errors):.4f} in the median and {errors.max():.3f} at most; the same first for {same}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("lake", nargs="?")
    source.add_argument("--gpu", action="store_true")
    parser.add_argument("--model")
    args = parser.parse_args()
    if args.gpu:
        if not torch.cuda.is_available():
            parser.error("there is no GPU")
        with TemporaryDirectory() as temporary:
            shards = write_synthetic(Path(temporary, "shards"))
            predictor = load_predictor(args.model or train_briefly(shards, Path(temporary)))
            print(f"On {torch.cuda.get_device_name()}")
            compare_precisions(
                predictor, list(map(Paper.from_row, paper_stream(shards, "train", 0).sample(GPU_PAPERS)))
            )
        return
    predictor = load_predictor(args.model or args.lake)
    predictor.model.cpu()
    print(f"{torch.get_num_threads()} threads")
    with oag.connect(args.lake) as db:
        drawn = "FROM papers WHERE split = 'holdout' AND abstract IS NOT NULL ORDER BY md5(title) LIMIT 8"
        texts = db.execute(f"SELECT title, abstract {drawn}").fetchall()
        inputs = {"title": [title for title, _ in texts], "abstract": [" ".join(both) for both in texts[:2]]}
        for kind, sql in NAMES.items():
            names = [
                name for (name,) in db.execute(f"{sql} GROUP BY 1 ORDER BY count(*) DESC, 1").fetchmany(CANDIDATES)
            ]
            for setting, variant in inputs.items():
                whole, equal, best, rate = compare(predictor, [Paper(text, {}) for text in variant], names, KINDS[kind])
                summary = f"{whole:.1f}x, {equal:.1f}x on equal kernels, {best:.1f}x for the best alone"
                print(f"{len(names)} {kind}s, {setting}: {summary}; {rate:.1f} papers a second", flush=True)


if __name__ == "__main__":
    main()
