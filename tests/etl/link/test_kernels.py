"""The kernels that work on whole columns, against the plain functions that they stand for."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

from etl.link import columns
from etl.link.authors.bylines import align
from etl.link.authors.slots import slots
from etl.link.papers.titles import read_titles
from etl.link.text import fold
from etl.records import AUTHOR
from graph.schema import INT, LONG, TEXT

SIGNED = pa.schema(
    [
        *(("record", LONG), ("paper", LONG), ("source", TEXT), ("source_id", TEXT), ("title", TEXT), ("year", INT)),
        *(("authors", pa.list_(AUTHOR)), ("topics", pa.list_(TEXT)), ("venue", LONG)),
        ("institutions", pa.list_(pa.struct([("position", INT), ("cluster", LONG)]))),
        ("earlier", pa.list_(pa.struct([("position", INT), ("raw_name", TEXT), ("author_id", LONG)]))),
    ]
)


def test_a_column_is_folded_as_each_text_is():
    random = Random(0)
    texts = [None, *("".join(random.choices("aZ9 '`-_\t\0é王—😀", k=random.randrange(8))) for _ in range(2_000))]
    assert columns.folded(pa.array(texts)[7:]).to_pylist() == list(map(fold, texts[7:]))
    assert columns.folded(pa.array([None, ""], TEXT)).to_pylist() == ["", ""]


def test_packed_tokens_come_back_as_sorted_sets():
    rows, tokens = np.random.default_rng(0).integers(0, [[50], [9]], (2, 100))
    tokens = tokens * 0x1C71C71C
    packed = columns.packed(rows, tokens, 60)
    found = columns.unpacked(pa.chunked_array([packed[10:30], packed[30:]]))
    assert list(zip(*found, strict=True)) == sorted({(a - 10, b) for a, b in zip(rows, tokens, strict=True) if a >= 10})


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (None, {"words": "", "head": "", "numbers": [], "is_generic": False}),
        ("Edges & Nodes. A Survey (Poster)", {"bare": "edges and nodes a survey", "tail": "a survey"}),
        ("Why?", {"head": "", "tail": ""}),
        ("Moss, Part Two: 007 Bogs", {"head": "moss part two", "numbers": ["2", "7"]}),
        ("Corrigendum to: Moss", {"words": "moss", "notice": "erratum"}),
        ("Moss (vol 3, pg 12, 2001)", {"words": "moss", "notice": "erratum"}),
        ("Authors' Rejoinder to Moss", {"words": "moss", "notice": "reply"}),
        ("Discussion of: Moss", {"words": "moss", "notice": "comment"}),
        ("Supplemental Material for Moss", {"words": "moss", "notice": "supplement"}),
        ("Erratum", {"notice": None, "is_generic": True}),
    ],
)
def test_what_a_title_says(printed, expected):
    titles = read_titles(pa.array(["Another: One 5", printed], TEXT))
    assert {name: getattr(titles, name).tolist()[1] for name in expected} == expected


def test_slots_are_the_aligned_bylines_whatever_else_is_in_the_batch():
    random, records, expected = Random(0), [], []
    people = [
        ("Ada Tamm", "A. Tamm"),
        ("Eva Tamm", "Tamm, Eva"),
        ("Bo Li", "B. Li"),
        ("Rui Paz", "Ruy Paz"),
        ("Staff",),
    ]
    for paper in range(300):
        team, bylines = random.sample(people, random.randint(1, 4)), []
        for source in ("dblp", "mag", "aminer")[: random.randint(1, 3)]:
            printed = team if random.random() < 0.7 else random.sample(team, random.randint(1, len(team)))
            byline = [
                {"record": len(records), "position": position, "name": random.choice(spellings)}
                for position, spellings in enumerate(printed, 1)
            ]
            bylines.append(byline)
            key = {"record": len(records), "source": source, "source_id": str(paper)}
            records.append(key | {"paper": paper, "authors": byline})
        expected += [[{name: one[name] for name in ("record", "position")} for one in slot] for slot in align(bylines)]
    whole = slots(pa.Table.from_pylist(records, SIGNED))
    assert whole["mentions"].to_pylist() == expected
    for paper in range(5):
        alone = slots(pa.Table.from_pylist([one for one in records if one["paper"] == paper], SIGNED))
        assert alone.to_pylist() == [slot for slot in whole.to_pylist() if slot["paper"] == paper]
