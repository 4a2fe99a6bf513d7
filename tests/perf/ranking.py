"""Ranking 30 candidates beside the one-at-a-time reference: python -m tests.perf.ranking LAKE [--model DIR]"""

import argparse
import time
from contextlib import nullcontext
from statistics import median

import torch

import oag
from inference.entities import Question, rank
from inference.options import KINDS
from oag.api import open_reader
from tests.inference.reference import span_score
from training.papers import Paper

CANDIDATES, ROUNDS = 30, 3
NAMES = {
    "venue": "SELECT name FROM papers JOIN venues USING (venue_id)",
    "affiliation": "SELECT name FROM (SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships) "
    "JOIN affiliations USING (affiliation_id)",
}


def seconds(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def compare(reader, papers, names, kind):
    """How many times as fast the whole ranking is, that on equal kernels, and the best candidate alone."""
    spelt, question = list(map(reader.name_tokens, names)), Question(kind)
    blanks = question.blanks(reader, papers, max(map(len, spelt)))

    def reference(context=nullcontext):
        with context():
            mask = reader.speller.mask
            return [[span_score(reader.model, mask, one.before, kind, tokens) for tokens in spelt] for one in blanks]

    ratios = []
    for _ in range(ROUNDS):
        expected, plain = seconds(reference)
        _, on_our_kernel = seconds(lambda: reference(reader.predicting))
        found, whole = seconds(lambda: list(rank(reader, papers, names, question)))
        first, best = seconds(lambda: list(rank(reader, papers, names, question, top=1)))
        for theirs, ours, (top,) in zip(expected, found, first, strict=True):
            assert max(abs(dict(ours)[name] - score) for name, score in zip(names, theirs, strict=True)) < 1e-3
            assert abs(top.score - max(theirs)) < 1e-3
        ratios.append((plain / whole, on_our_kernel / whole, plain / best, len(papers) / whole))
    return [median(column) for column in zip(*ratios, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake")
    parser.add_argument("--model")
    args = parser.parse_args()
    reader = open_reader(args.model or args.lake)
    reader.model.cpu()
    print(f"{torch.get_num_threads()} threads")
    with oag.connect(args.lake) as db:
        drawn = "FROM papers WHERE split = 'holdout' AND abstract IS NOT NULL ORDER BY md5(title) LIMIT 8"
        texts = db.execute(f"SELECT title, abstract {drawn}").fetchall()
        inputs = {"title": [title for title, _ in texts], "abstract": [" ".join(both) for both in texts[:2]]}
        for kind, sql in NAMES.items():
            names = [one for (one,) in db.execute(f"{sql} GROUP BY 1 ORDER BY count(*) DESC, 1").fetchmany(CANDIDATES)]
            for setting, some in inputs.items():
                whole, equal, best, rate = compare(reader, [Paper(one, {}) for one in some], names, KINDS[kind])
                told = f"{whole:.1f}x, {equal:.1f}x on equal kernels, {best:.1f}x for the best alone"
                print(f"{len(names)} {kind}s, {setting}: {told}; {rate:.1f} papers a second", flush=True)


if __name__ == "__main__":
    main()
