"""The vectorised kernels give the same results as the simple functions that they replace."""

from operator import ne
from random import Random

import numpy as np
import pyarrow as pa
import pytest
from rapidfuzz import fuzz

from oag.etl.kernels import columns, hashing
from oag.etl.kernels.arrays import Pairs
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link import stems
from oag.etl.link.authors.bylines import align_bylines
from oag.etl.link.authors.slots import build_slots
from oag.etl.link.papers.titles import parse_titles
from oag.etl.link.papers.wordings import MIN_COMPARABLE, begin_alike, compare_wordings, normalize_spelling
from oag.etl.normalize import text_columns
from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.etl.records import AUTHOR
from oag.graph.schema.tables import INT, LONG, TEXT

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
    assert text_columns.fold_column(pa.array(texts)[7:]).to_pylist() == list(map(fold, texts[7:]))
    assert text_columns.fold_column(pa.array([None, ""], TEXT)).to_pylist() == ["", ""]


def test_columns_of_tokens_and_keys_are_those_of_each_text():
    texts = ["skipped", "", "a", "dblp:conf/x#1", "王"]
    assert hashing.to_tokens(pa.array(texts)[1:]).tolist() == list(map(hashing.to_token, texts[1:]))
    assert hashing.stable_hashes(pa.array(texts)[1:]).tolist() == list(map(stable_hash, texts[1:]))


def test_a_hash_distinguishes_texts_and_ignores_their_position():
    random = Random(0)
    texts = ["".join(random.choices(["a", "\0", "abcdefgh", "12345678"], k=random.randrange(7))) for _ in range(5_000)]
    hashes = columns.hash_rows(pa.array(texts)).tolist()
    assert len(set(zip(texts, hashes, strict=True))) == len(set(texts)) == len(set(hashes))
    assert columns.hash_rows(pa.array(texts)[3:]).tolist() == hashes[3:]
    assert columns.hash_rows(pa.array([None], TEXT)) == columns.hash_rows(pa.array([""]))
    assert columns.hash_rows(1, 2) != columns.hash_rows(2, 1)


def test_stems_as_numbers_are_those_of_each_word():
    random = Random(0)
    words = ["a", "s", "of", "ss", "with", "withs", "moss", "mosses", "glasses", "assistants", "x2", "understanding"]
    texts = [" ".join(random.choices(words, k=random.randrange(4))) for _ in range(300)]
    rows, starts = stems.word_prefixes(pa.array(texts))
    tokens = stems.hash_words(stems.strip_final(stems.truncate_words(starts, 6), "s"))
    assert list(zip(rows, tokens, stems.is_stop_word(starts), stems.is_longer_than(starts, 3), strict=True)) == [
        (row, hashing.to_token(word[:6].rstrip("s")), word in STOP_WORDS, len(word) > 3)
        for row, text in enumerate(texts)
        for word in text.split()
    ]


def test_pairs_compare_list_columns_as_sets_would():
    random, values = Random(0), [None, "a", "b", "c"]
    lists = [random.choice([None, random.choices([*values[1:], "d"], k=random.randrange(4))]) for _ in range(30)]
    own = random.choices(values, k=30)
    left, right = np.divmod(np.arange(900), 30)
    pairs, sets = Pairs(pa.table({"lists": lists, "own": own}), left, right), [set(one or ()) for one in lists]
    assert list(zip(*pairs.list_contains("lists", "own"), pairs.count_shared("lists"), strict=True)) == [
        (own[b] in sets[a], own[a] in sets[b], len(sets[a] & sets[b])) for a, b in zip(left, right, strict=True)
    ]


def test_wordings_in_bulk_are_those_of_each_pair():
    def own_words(title, other):
        title, other = (" ".join(map(normalize_spelling, one.split())) for one in (title, other))
        return sum(
            (len(word) < 4 or word not in other.replace(" ", ""))
            and not any(fuzz.ratio(word, known) >= 75 and begin_alike(word, known) for known in other.split())
            for word in set(title.split()) - STOP_WORDS
        )

    random = Random(0)
    words = "in of mice rats rat cats colour color data base database 2 12 p0".split()
    titles = [" ".join(["growth and decay", *random.choices(words, k=random.randrange(4))]) for _ in range(60)]
    left, right = np.divmod(np.arange(3_600), 60)
    found = compare_wordings(pa.chunked_array([titles]), left, right, left != right)
    for pair in np.flatnonzero(np.maximum(found.ratio, found.overlap) >= MIN_COMPARABLE):
        a, b = titles[left[pair]], titles[right[pair]]
        own = sorted((own_words(a, b), own_words(b, a)))
        differ_once = a.count(" ") == b.count(" ") and sum(map(ne, a.split(), b.split())) == 1
        assert (found.swapped[pair], found.added[pair], found.replaced[pair]) == (*own, all(own) and differ_once)
    assert set(found.swapped) >= {0, 1, 2}


def test_packed_tokens_come_back_as_sorted_sets():
    rows, tokens = np.random.default_rng(0).integers(0, [[50], [9]], (2, 100))
    tokens = tokens * 0x1C71C71C
    packed = columns.pack_tokens(rows, tokens, 60)
    found = columns.unpack_tokens(pa.chunked_array([packed[10:30], packed[30:]]))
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
        ("Quantum error-correction", {"notice": None}),
        ("Upper eyelid retraction", {"notice": None}),
        ("Retraction-based planning", {"notice": None}),
        ("Retraction: Moss", {"words": "moss", "notice": "erratum"}),
        ("Correction for Tamm et al., Moss", {"words": "moss", "notice": "erratum"}),
        ("Moss in bogs Reply", {"words": "moss in bogs", "notice": "reply"}),
        ("Moss in bogs [Response to Letter]", {"words": "moss in bogs", "notice": "reply"}),
        ("Withdrawn-depressed voles", {"words": "withdrawn depressed voles"}),
        ("Growth of ice along [100]", {"numbers": ["100"]}),
        ("MOSS AND THE IMMUNE RESPONSE", {"notice": None}),
        ("Dose-Response", {"notice": None}),
        ("Moss and the immune response", {"notice": None}),
        ("Response of moss to salt", {"notice": None}),
        ("Moss in bogs. In Reply", {"words": "moss in bogs", "notice": "reply"}),
        ("Retracted nipples in voles", {"words": "retracted nipples in voles"}),
        ("Moss in peat bogs.[Erratum appears in Peat 3]", {"words": "moss in peat bogs", "notice": None}),
        ("[Moss in peat bogs]. [German]", {"words": "moss in peat bogs"}),
        ("Uptake of [14C]urea by moss", {"words": "uptake of 14c urea by moss"}),
        ("Tamm, A. Moss in peat bogs, 1999", {"main": "moss in peat bogs"}),
        ("Erratum", {"notice": None, "is_generic": True}),
    ],
)
def test_the_parts_of_a_parsed_title(printed, expected):
    titles = parse_titles(pa.array(["Another: One 5", printed], TEXT))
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
            named = {"record": len(records), "source": source, "source_id": str(paper)}
            records.append(named | {"paper": paper, "authors": byline})
        expected += [
            [{name: one[name] for name in ("record", "position")} for one in slot] for slot in align_bylines(bylines)
        ]
    whole = build_slots(pa.Table.from_pylist(records, SIGNED))
    assert whole["mentions"].to_pylist() == expected
    for paper in range(5):
        alone = build_slots(pa.Table.from_pylist([one for one in records if one["paper"] == paper], SIGNED))
        assert alone.to_pylist() == [slot for slot in whole.to_pylist() if slot["paper"] == paper]
