"""Synthetic lists of papers with known duplicates: real records, copied with the mistakes that real lists make.

Each paper may also get a *relative*: another paper that looks like it, such as its meeting abstract or its sequel.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random


@dataclass(frozen=True)
class Paper:
    title: str
    authors: tuple[str, ...]
    year: int | None
    venue: str
    volume: str = ""
    issue: str = ""
    pages: str = ""


@dataclass(frozen=True)
class Style:
    """How one list copies."""

    share: float
    """Of the papers that it has."""
    copies: tuple[int, ...]
    """How often it has one, drawn from these."""
    noise: float
    """The chance of each of the commoner mistakes."""
    garbled: float = 0.0
    """The same, for the mistakes of a program that parses references."""
    omits: tuple[str, ...] = ()
    """The fields that it never has."""
    abbreviates: bool = False
    """Whether it has its own short name for every venue."""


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
RELATIVES = 0.1
"""The share of papers that have a relative."""
COLUMNS = 0.01
"""The share of titles that are cut down and printed again every year."""


def write_lists(papers: Sequence[Paper], folder: Path, seed: int = 0) -> dict[str, str]:
    """Write one CSV file in each of the `STYLES`. Returns the label of each record."""
    random, labels = Random(seed), {}
    world = [one for paper in papers for one in _with_relatives(_numbered(paper, random), papers, random)]
    folder.mkdir(parents=True, exist_ok=True)
    for name, style in STYLES.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["id", *asdict(world[0])])
            writer.writeheader()
            for number, paper in enumerate(world):
                for copy in range(random.choice(style.copies) * (random.random() < style.share)):
                    row = asdict(_copied(paper, style, random)) | dict.fromkeys(style.omits, "")
                    writer.writerow(row | {"id": f"{name}-{number}-{copy}", "authors": "; ".join(row["authors"])})
                    labels[f"csv:{name}-{number}-{copy}"] = str(number)
    return labels


def _numbered(paper: Paper, random: Random, length: int | None = None) -> Paper:
    """With an invented volume, issue and pages, unless it has pages."""
    if paper.pages:
        return paper
    first = random.randrange(2, random.choice((200, 2_000, 9_000)))
    pages = f"{first}-{first + (random.randrange(3, 15) if length is None else length)}"
    volume = (paper.year or 0) % 100 + len(paper.venue) + 1
    return replace(paper, volume=str(volume), issue=str(random.randrange(1, 13)), pages=pages)


def _with_relatives(paper: Paper, others: Sequence[Paper], random: Random) -> Iterator[Paper]:
    words, other, year = paper.title.split(), random.choice(others), paper.year or 2000
    bare = replace(paper, pages="")
    if random.random() < COLUMNS:
        for later in range(random.randrange(2, 9)):
            signed = random.choice((paper.authors[:1], random.choice(others).authors[:3]))
            column = replace(bare, title=" ".join(words[:3]), authors=signed, year=year + later * 2 // 3)
            yield _numbered(column, random, 1)
        return
    yield paper
    if random.random() >= RELATIVES:
        return
    at, word = random.randrange(len(words)), max(other.title.split(), key=len)
    team = random.choice((paper.authors, paper.authors, paper.authors[:-1] or paper.authors, paper.authors[::-1]))
    bare = replace(bare, authors=team, year=year + random.choice((-2, -1, -1, 0, 0, 1, 1, 2, 3)))
    moved = replace(bare, venue=other.venue)
    retitled = random.choice((
        [*words[:at], word, *words[at + 1 :]],
        [*words[:at], word, *words[at + 1 :]],
        [*words[:at], word, *words[at:]],
        [*words, "with", *other.title.split()[-2:]],
        [*other.title.split()[:3], "for", *words[len(words) // 3 :]],
        [words[0], random.choice(("2", "2.0", "II")), *words[1:]],
    ))  # fmt: skip
    sequel = replace(random.choice((bare, moved)), title=" ".join(retitled))
    yield random.choice((
        _numbered(moved, random),  # A conference's version and a journal's.
        _numbered(random.choice((bare, moved, moved)), random, random.randrange(2)),  # An abstract.
        _numbered(replace(bare, authors=other.authors[:2]), random, 1),  # A letter to the editor.
        replace(moved, volume=str(random.randrange(1, 90)), issue=""),  # An abstract that is online only.
        replace(paper, title=other.title, pages=paper.pages.partition("-")[0]),  # Another abstract on its page.
        *[_numbered(sequel, random)] * 3,
    ))  # fmt: skip


def _copied(paper: Paper, style: Style, random: Random) -> Paper:
    if style.abbreviates:
        paper = _abbreviated(paper, Random(f"{style} {paper.venue}"))
    for chance, mistakes in ((style.noise, _MISTAKES), (style.garbled, _PARSING_MISTAKES)):
        for rarity, mistake in mistakes:
            if random.random() < chance / rarity:
                changed = mistake(paper, random)
                paper = changed if changed.title.strip() else paper
    return paper


def _slip(text: str, random: Random) -> str:
    at = random.randrange(max(1, len(text)))
    return text[:at] + random.choice(("", " ", "-", random.choice("aeinrst"))) + text[at + random.randrange(2) :]


def _cut_title(paper: Paper, random: Random) -> Paper:
    head = re.split(r"[:?]| - ", paper.title)[0]
    return replace(paper, title=head if head != paper.title else head[: max(40, len(head) * 3 // 4)])


def _without_word(paper: Paper, random: Random) -> Paper:
    words = paper.title.split()
    del words[random.randrange(len(words))]
    return replace(paper, title=" ".join(words))


def _run_into_title(paper: Paper, random: Random) -> Paper:
    """A parser of references took a neighbouring field for part of the title."""
    before, after = " and ".join(paper.authors[1:3]), random.choice((f"In {paper.venue}", paper.year, "Tech. Report"))
    return replace(paper, title=random.choice((f"{before}. {paper.title}", *[f"{paper.title}, {after}"] * 2))[:120])


def _initials(paper: Paper, random: Random) -> Paper:
    names = [name.split() for name in paper.authors]
    return replace(paper, authors=tuple(f"{one[-1]}, {one[0][0]}." for one in names if one))


def _names_reversed(paper: Paper, random: Random) -> Paper:
    names = [name.split() for name in paper.authors]
    return replace(paper, authors=tuple(f"{one[-1][0]}. {one[0]}" for one in names if one))


def _misspelt_name(paper: Paper, random: Random) -> Paper:
    return replace(paper, authors=tuple(_slip(one, random) if random.random() < 0.4 else one for one in paper.authors))


def _abbreviated(paper: Paper, random: Random) -> Paper:
    words = [word for word in paper.venue.split() if len(word) > 3]
    short, acronym = " ".join(word[: random.randrange(3, 7)] for word in words), "".join(one[0] for one in words)
    return replace(
        paper, venue=random.choice((short, short, short, acronym.upper(), " ".join(words[:2]))) or paper.venue
    )


def _other_year(years: Sequence[int]) -> Callable[[Paper, Random], Paper]:
    return lambda paper, random: replace(paper, year=paper.year and paper.year + random.choice(years))


def _ahead_of_print(paper: Paper, random: Random) -> Paper:
    year = paper.year and paper.year - random.choice((0, 0, 1, 1, 2))
    return replace(paper, year=year, volume="", issue="", pages=random.choice(("", f"1-{random.randrange(4, 20)}")))


def _reworded(paper: Paper, random: Random) -> Paper:
    """An author changed the title before it was printed, or whoever cited it remembered it wrongly."""
    words, word = paper.title.split(), random.choice(_FILLERS)
    for _ in range(random.randrange(1, 3)):
        at = random.randrange(len(words))
        words[at : at + 1] = random.choice(([word], [word, words[at]], [words[at][:4] + "ing"], [words[at][:1]]))
    return replace(paper, title=" ".join(words))


def _reordered(paper: Paper, random: Random) -> Paper:
    """The subtitle comes first, or `A for B` has become `B A`."""
    return replace(paper, title=" ".join(re.split(r": | for | of ", paper.title, maxsplit=1)[::-1]))


def _translated(paper: Paper, random: Random) -> Paper:
    """Only a record with pages can be known without its title."""
    words = [word[::-1] if random.random() < 0.7 else word for word in paper.title.split()]
    return replace(paper, title=" ".join(words)) if paper.pages else paper


def _other_venue(paper: Paper, random: Random) -> Paper:
    return replace(paper, venue=random.choice(("Springer", "Lecture Notes", "Technical Report", "Santiago, Chile")))


_FILLERS = ("systems", "new", "efficient", "based", "study", "approach", "large", "using", "analysis", "methods")
Mistakes = tuple[tuple[float, Callable[[Paper, Random], Paper]], ...]
"""Each with how many times rarer it is than the commoner ones."""
_MISTAKES: Mistakes = (
    (1, lambda paper, random: replace(paper, title=_slip(paper.title, random))),
    (3, _cut_title),
    (6, _without_word),
    (3, _reworded),
    (8, _translated),
    (6, _reordered),
    (4, lambda paper, random: replace(paper, title=f"{paper.title} (extended abstract)")),
    (0.3, _initials),
    (1, _misspelt_name),
    (1, lambda paper, random: replace(paper, authors=paper.authors[: random.randrange(1, 4)])),
    (4, lambda paper, random: replace(paper, authors=tuple(random.sample(paper.authors, len(paper.authors))))),
    (5, lambda paper, random: replace(paper, authors=paper.authors[1:])),
    (6, lambda paper, random: replace(paper, authors=())),
    (2, _abbreviated),
    (20, _other_venue),
    (1, lambda paper, random: replace(paper, venue="", volume="", issue="", pages="")),
    (1, lambda paper, random: replace(paper, issue="")),
    (1, lambda paper, random: replace(paper, pages=paper.pages.partition("-")[0])),
    (1, _ahead_of_print),
    (5, lambda paper, random: replace(paper, pages=_slip(paper.pages, random))),
    (2, lambda paper, random: replace(paper, issue=str(random.randrange(1, 30)))),
    (10, lambda paper, random: replace(paper, volume=str(random.randrange(1, 90)))),
    (8, lambda paper, random: replace(paper, year=None)),
    (2, _other_year((-1, -1, 1, 1, 2))),
    (12, _other_year(range(3, 20))),
)
_PARSING_MISTAKES: Mistakes = (
    (1, _run_into_title),
    (2, _cut_title),
    (2, _reworded),
    (1, _other_venue),
    (0.3, _abbreviated),
    (2, _misspelt_name),
    (4, _names_reversed),
    (4, lambda paper, random: replace(paper, authors=(*paper.authors[1:], random.choice(_FILLERS).title()))),
    (8, lambda paper, random: replace(paper, authors=(random.choice(_FILLERS).title(),))),
    (0.5, lambda paper, random: replace(paper, year=None)),
)
