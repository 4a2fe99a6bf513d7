"""Write synthetic lists of papers with known duplicates, by copying real records with the mistakes of real lists.

A paper may also get a *look-alike*: a different paper that resembles it, such as its meeting abstract or its sequel.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random


@dataclass(frozen=True)
class Paper:
    """A paper as it is written to a list. The fields are the columns of the CSV file."""

    title: str
    authors: tuple[str, ...]
    year: int | None
    venue: str
    volume: str = ""
    issue: str = ""
    pages: str = ""


@dataclass(frozen=True)
class Style:
    """How one list copies papers. Its `repr` seeds the abbreviations, so renaming anything here changes the lists."""

    share: float
    """The share of all papers that the list has."""
    copies: tuple[int, ...]
    """The values from which the number of copies of each paper is drawn."""
    noise: float
    """The base chance of each of `_MISTAKES`."""
    garbled: float = 0.0
    """The base chance of each of `_PARSING_MISTAKES`, the mistakes of a program that parses references."""
    omits: tuple[str, ...] = ()
    """The fields that the list never has."""
    abbreviates: bool = False
    """Whether the list has its own short name for every venue."""


STYLES = {
    "catalogue": Style(0.8, (1,), 0.0),
    "library": Style(0.9, (1,) * 200 + (2,), 0.03, 0.0, ("volume", "issue", "pages"), abbreviates=True),
    "index": Style(0.5, (1,) * 40 + (2,), 0.04, abbreviates=True),
    "titles": Style(0.3, (1,) * 100 + (2,), 0.03, 0.0, ("venue", "volume", "issue", "pages")),
    "search": Style(0.3, (1, 1, 1, 2, 2, 3, 4), 0.05),
    "crawl": Style(0.2, (1, 1, 2, 3, 4, 6), 0.2, 0.3, ("volume", "issue", "pages")),
    "web": Style(0.4, (1,), 0.2, 0.4, ("volume", "issue", "pages")),
    "citations": Style(0.06, (1, 2, 3, 5, 8, 14), 0.2, 0.08),
}
LOOKALIKE_SHARE = 0.1
"""The share of papers that get a look-alike."""
COLUMN_SHARE = 0.01
"""The share of papers that are turned into a recurring column, with a short title that is reused for years."""


def write_lists(papers: Sequence[Paper], folder: Path, seed: int = 0) -> dict[str, str]:
    """Write one CSV file for each of the `STYLES`, and return the label of each record."""
    random, labels = Random(seed), {}
    numbered = (_with_numbering(paper, random) for paper in papers)
    originals = [original for paper in numbered for original in _with_lookalikes(paper, papers, random)]
    folder.mkdir(parents=True, exist_ok=True)
    for name, style in STYLES.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["id", *asdict(originals[0])])
            writer.writeheader()
            for number, paper in enumerate(originals):
                for copy in range(random.choice(style.copies) * (random.random() < style.share)):
                    row = asdict(_corrupt(paper, style, random)) | dict.fromkeys(style.omits, "")
                    writer.writerow(row | {"id": f"{name}-{number}-{copy}", "authors": "; ".join(row["authors"])})
                    labels[f"csv:{name}-{number}-{copy}"] = str(number)
    return labels


def _with_numbering(paper: Paper, random: Random, length: int | None = None) -> Paper:
    """Invent a volume, an issue and pages for a paper that has no pages. The last page is the first plus `length`."""
    if paper.pages:
        return paper
    first = random.randrange(2, random.choice((200, 2_000, 9_000)))
    pages = f"{first}-{first + (random.randrange(3, 15) if length is None else length)}"
    volume = (paper.year or 0) % 100 + len(paper.venue) + 1
    return replace(paper, volume=str(volume), issue=str(random.randrange(1, 13)), pages=pages)


def _with_lookalikes(paper: Paper, others: Sequence[Paper], random: Random) -> Iterator[Paper]:
    """Yield the paper and sometimes a look-alike, or else several issues of a column that is made from it."""
    words, other, year = paper.title.split(), random.choice(others), paper.year or 2000
    unpaged = replace(paper, pages="")
    if random.random() < COLUMN_SHARE:
        for later in range(random.randrange(2, 9)):
            columnists = random.choice((paper.authors[:1], random.choice(others).authors[:3]))
            column = replace(unpaged, title=" ".join(words[:3]), authors=columnists, year=year + later * 2 // 3)
            yield _with_numbering(column, random, 1)
        return
    yield paper
    if random.random() >= LOOKALIKE_SHARE:
        return
    i, word = random.randrange(len(words)), max(other.title.split(), key=len)
    authors = random.choice((paper.authors, paper.authors, paper.authors[:-1] or paper.authors, paper.authors[::-1]))
    unpaged = replace(unpaged, authors=authors, year=year + random.choice((-2, -1, -1, 0, 0, 1, 1, 2, 3)))
    moved = replace(unpaged, venue=other.venue)
    retitled = random.choice((
        [*words[:i], word, *words[i + 1 :]],
        [*words[:i], word, *words[i + 1 :]],
        [*words[:i], word, *words[i:]],
        [*words, "with", *other.title.split()[-2:]],
        [*other.title.split()[:3], "for", *words[len(words) // 3 :]],
        [words[0], random.choice(("2", "2.0", "II")), *words[1:]],
    ))  # fmt: skip
    sequel = replace(random.choice((unpaged, moved)), title=" ".join(retitled))
    yield random.choice((
        _with_numbering(moved, random),  # A conference's version and a journal's.
        _with_numbering(random.choice((unpaged, moved, moved)), random, random.randrange(2)),  # An abstract.
        _with_numbering(replace(unpaged, authors=other.authors[:2]), random, 1),  # A letter to the editor.
        replace(moved, volume=str(random.randrange(1, 90)), issue=""),  # An abstract that is online only.
        replace(paper, title=other.title, pages=paper.pages.partition("-")[0]),  # Another abstract on its page.
        *[_with_numbering(sequel, random)] * 3,
    ))  # fmt: skip


def _corrupt(paper: Paper, style: Style, random: Random) -> Paper:
    """Return one copy of a paper, with random mistakes at the rates of the list's style."""
    if style.abbreviates:
        paper = _abbreviate_venue(paper, Random(f"{style} {paper.venue}"))
    for chance, mistakes in ((style.noise, _MISTAKES), (style.garbled, _PARSING_MISTAKES)):
        for rarity, mistake in mistakes:
            if random.random() < chance / rarity:
                changed = mistake(paper, random)
                paper = changed if changed.title.strip() else paper
    return paper


def _add_typo(text: str, random: Random) -> str:
    i = random.randrange(max(1, len(text)))
    return text[:i] + random.choice(("", " ", "-", random.choice("aeinrst"))) + text[i + random.randrange(2) :]


def _truncate_title(paper: Paper, random: Random) -> Paper:
    head = re.split(r"[:?]| - ", paper.title)[0]
    return replace(paper, title=head if head != paper.title else head[: max(40, len(head) * 3 // 4)])


def _drop_word(paper: Paper, random: Random) -> Paper:
    words = paper.title.split()
    del words[random.randrange(len(words))]
    return replace(paper, title=" ".join(words))


def _merge_field_into_title(paper: Paper, random: Random) -> Paper:
    """Imitate a reference parser that takes a neighbouring field for part of the title."""
    before, after = " and ".join(paper.authors[1:3]), random.choice((f"In {paper.venue}", paper.year, "Tech. Report"))
    return replace(paper, title=random.choice((f"{before}. {paper.title}", *[f"{paper.title}, {after}"] * 2))[:120])


def _shorten_to_initials(paper: Paper, random: Random) -> Paper:
    names = [name.split() for name in paper.authors]
    return replace(paper, authors=tuple(f"{words[-1]}, {words[0][0]}." for words in names if words))


def _swap_name_parts(paper: Paper, random: Random) -> Paper:
    names = [name.split() for name in paper.authors]
    return replace(paper, authors=tuple(f"{words[-1][0]}. {words[0]}" for words in names if words))


def _misspell_names(paper: Paper, random: Random) -> Paper:
    authors = tuple(_add_typo(name, random) if random.random() < 0.4 else name for name in paper.authors)
    return replace(paper, authors=authors)


def _abbreviate_venue(paper: Paper, random: Random) -> Paper:
    words = [word for word in paper.venue.split() if len(word) > 3]
    short, acronym = " ".join(word[: random.randrange(3, 7)] for word in words), "".join(word[0] for word in words)
    venue = random.choice((short, short, short, acronym.upper(), " ".join(words[:2])))
    return replace(paper, venue=venue or paper.venue)


def _shift_year(shifts: Sequence[int]) -> Callable[[Paper, Random], Paper]:
    """Return a mistake that adds one of `shifts` to the year."""
    return lambda paper, random: replace(paper, year=paper.year and paper.year + random.choice(shifts))


def _make_ahead_of_print(paper: Paper, random: Random) -> Paper:
    year = paper.year and paper.year - random.choice((0, 0, 1, 1, 2))
    return replace(paper, year=year, volume="", issue="", pages=random.choice(("", f"1-{random.randrange(4, 20)}")))


def _reword_title(paper: Paper, random: Random) -> Paper:
    """Change a word or two, as when an author revises a title before printing, or someone cites it from memory."""
    words, word = paper.title.split(), random.choice(_FILLERS)
    for _ in range(random.randrange(1, 3)):
        i = random.randrange(len(words))
        words[i : i + 1] = random.choice(([word], [word, words[i]], [words[i][:4] + "ing"], [words[i][:1]]))
    return replace(paper, title=" ".join(words))


def _reorder_title(paper: Paper, random: Random) -> Paper:
    """Put the subtitle first, or turn `A for B` into `B A`."""
    return replace(paper, title=" ".join(re.split(r": | for | of ", paper.title, maxsplit=1)[::-1]))


def _translate_title(paper: Paper, random: Random) -> Paper:
    """Reverse most words, to imitate a translation. Only a record with pages can then still be matched."""
    words = [word[::-1] if random.random() < 0.7 else word for word in paper.title.split()]
    return replace(paper, title=" ".join(words)) if paper.pages else paper


def _replace_venue(paper: Paper, random: Random) -> Paper:
    return replace(paper, venue=random.choice(("Springer", "Lecture Notes", "Technical Report", "Santiago, Chile")))


_FILLERS = ("systems", "new", "efficient", "based", "study", "approach", "large", "using", "analysis", "methods")
Mistakes = tuple[tuple[float, Callable[[Paper, Random], Paper]], ...]
"""Each mistake with its rarity, by which the list's base chance is divided."""
_MISTAKES: Mistakes = (
    (1, lambda paper, random: replace(paper, title=_add_typo(paper.title, random))),
    (3, _truncate_title),
    (6, _drop_word),
    (3, _reword_title),
    (8, _translate_title),
    (6, _reorder_title),
    (4, lambda paper, random: replace(paper, title=f"{paper.title} (extended abstract)")),
    (0.3, _shorten_to_initials),
    (1, _misspell_names),
    (1, lambda paper, random: replace(paper, authors=paper.authors[: random.randrange(1, 4)])),
    (4, lambda paper, random: replace(paper, authors=tuple(random.sample(paper.authors, len(paper.authors))))),
    (5, lambda paper, random: replace(paper, authors=paper.authors[1:])),
    (6, lambda paper, random: replace(paper, authors=())),
    (2, _abbreviate_venue),
    (20, _replace_venue),
    (1, lambda paper, random: replace(paper, venue="", volume="", issue="", pages="")),
    (1, lambda paper, random: replace(paper, issue="")),
    (1, lambda paper, random: replace(paper, pages=paper.pages.partition("-")[0])),
    (1, _make_ahead_of_print),
    (5, lambda paper, random: replace(paper, pages=_add_typo(paper.pages, random))),
    (2, lambda paper, random: replace(paper, issue=str(random.randrange(1, 30)))),
    (10, lambda paper, random: replace(paper, volume=str(random.randrange(1, 90)))),
    (8, lambda paper, random: replace(paper, year=None)),
    (2, _shift_year((-1, -1, 1, 1, 2))),
    (12, _shift_year(range(3, 20))),
)
_PARSING_MISTAKES: Mistakes = (
    (1, _merge_field_into_title),
    (2, _truncate_title),
    (2, _reword_title),
    (1, _replace_venue),
    (0.3, _abbreviate_venue),
    (2, _misspell_names),
    (4, _swap_name_parts),
    (4, lambda paper, random: replace(paper, authors=(*paper.authors[1:], random.choice(_FILLERS).title()))),
    (8, lambda paper, random: replace(paper, authors=(random.choice(_FILLERS).title(),))),
    (0.5, lambda paper, random: replace(paper, year=None)),
)
