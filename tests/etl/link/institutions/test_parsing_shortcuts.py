"""Each speed-up in the affiliation parser gives the same result as the simple code that it replaces."""

import re
from random import Random

from oag.etl.link.institutions.parsing import addresses, extract, punctuation, words
from oag.etl.link.institutions.parsing.gazetteer import gazetteer


def random_texts(pieces, max_pieces=6):
    random = Random(0)
    return ["".join(random.choices(pieces, k=random.randint(0, max_pieces))) for _ in range(2_000)]


def test_words_keep_the_punctuation_before_them():
    for text in random_texts(["a", "é", "1", "_", "'", ".", "&", " ", "-", "\n"], 10):
        ends = [match.end() for match in words.WORD.finditer(text)]
        raw = [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        assert [word.raw for word in words.split_words(text) if word.raw] == raw


def test_no_noise_is_missed():
    pieces = ["#N#", "a@b", "http://a", "www.a", "Present Address", "E-MAIL", "Fellow, IEEE", "t `a", "t¨a", " ", "x"]
    for text in random_texts(pieces, 3):
        assert extract.remove_noise(text) == extract.NOISE.sub(" ", extract.LOOSE_ACCENT.sub("", text))


def test_no_break_is_missed():
    plain = re.compile(punctuation.BREAK.pattern.removeprefix(r"(?=\W)"))
    for text in random_texts(
        [*",，、|(（[{:\n/ -.", " - ", "Hospital and Yale Medical", "Lab at ", "laboratories. ", "A"]
    ):
        assert punctuation.BREAK.split(text) == plain.split(text)


def test_no_place_of_several_words_is_missed():
    known = gazetteer()
    names = sorted(name for name in (*known.cities, *known.countries, *known.regions) if " " in name)
    for name in [*Random(0).sample(names, 500), "saint louis"]:
        if len(parts := name.split()) <= addresses.MAX_PLACE_WORDS:
            assert addresses.trailing_address(parts, [False] * len(parts))[0] == 0
