"""Each shortcut in reading affiliations gives what the plain way gives."""

import re
from random import Random

from oag.etl.link.institutions.parsing import places, punctuation, reading, words
from oag.etl.link.institutions.parsing.gazetteer import gazetteer


def texts(pieces, most=6):
    random = Random(0)
    return ["".join(random.choices(pieces, k=random.randint(0, most))) for _ in range(2_000)]


def test_words_keep_what_parts_them():
    for text in texts(["a", "é", "1", "_", "'", ".", "&", " ", "-", "\n"], 10):
        ends = [match.end() for match in words.WORD.finditer(text)]
        printed = [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        assert [word.printed for word in words.words_of(text) if word.printed] == printed


def test_no_noise_is_passed_over():
    pieces = ["#N#", "a@b", "http://a", "www.a", "Present Address", "E-MAIL", "Fellow, IEEE", "t `a", "t¨a", " ", "x"]
    for text in texts(pieces, 3):
        assert reading.without_noise(text) == reading.NOISE.sub(" ", reading.LOOSE_ACCENT.sub("", text))


def test_no_break_is_passed_over():
    plain = re.compile(punctuation.BREAK.pattern.removeprefix(r"(?=\W)"))
    for text in texts([*",，、|(（[{:\n/ -.", " - ", "Hospital and Yale Medical", "Lab at ", "laboratories. ", "A"]):
        assert punctuation.BREAK.split(text) == plain.split(text)


def test_no_place_of_several_words_is_passed_over():
    known = gazetteer()
    names = sorted(name for name in (*known.cities, *known.countries, *known.regions) if " " in name)
    for name in [*Random(0).sample(names, 500), "saint louis"]:
        if len(parts := name.split()) <= places.LONGEST_NAME:
            assert places.trailing_address(parts, [False] * len(parts))[0] == 0
