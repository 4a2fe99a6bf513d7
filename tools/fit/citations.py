"""Generate references as people write them from a paper's record: in several styles, and with the usual mistakes."""

import re
import string
from dataclasses import dataclass, replace
from random import Random

from oag.etl.normalize.folding import STOP_WORDS, fold

Cells = dict[str, str]
STYLES = (
    "{authors}. {title}. {venue}. {year};{volume}({issue}):{pages}.",
    "{authors} ({year}). {title}. {venue}, {volume}({issue}), {pages}.",
    "{authors}, “{title},” {venue}, vol. {volume}, no. {issue}, pp. {pages}, {year}.",
    "{authors}: {title}. In: {venue} ({year})",
    "{authors} {year}. {title}.",
)
STYLES_WITHOUT_TITLE = (
    "{authors}, {venue} {volume}, {first_page} ({year}).",
    "{authors} ({year}) {venue} {volume}:{pages}",
    "{authors} {venue} {year}, {volume}, {pages}.",
    "{venue} {volume} ({year}) {first_page}",
)
RECURRING_TITLES = (
    "Editorial", "Introduction", "Preface", "Foreword", "Discussion", "Commentary", "Letter to the editor", "Obituary",
    "In this issue", "Concluding remarks", "News and views", "Announcements", "Case report", "Highlights", "Overview",
)  # fmt: skip
NOTICES = (
    "Erratum: {}", "Correction: {}", "Correction to: {}", "Expression of Concern: {}", "Reply to {}", "{}: Reply",
    "Comment on {}", "Data from: {}",
)  # fmt: skip
_OTHER_LANGUAGE = str.maketrans(string.ascii_lowercase, "ipgtöskrübdmlzäcwnfvehjxaq")


@dataclass(frozen=True)
class Record:
    """The values of one record of a paper that a reference may give."""

    label: str
    """The same for all records of one paper."""
    title: str
    authors: tuple[str, ...]
    year: int | None
    venue: str
    volume: str = ""
    issue: str = ""
    first_page: str = ""
    last_page: str = ""


def as_table(record: Record) -> Cells:
    """Return the record as a row of a spreadsheet."""
    cells = {name: getattr(record, name) for name in ("title", "venue", "volume", "issue", "first_page")}
    pages = "-".join(filter(None, (record.first_page, record.last_page)))
    return cells | {"authors": "; ".join(record.authors), "year": str(record.year or ""), "pages": pages}


def as_text(record: Record, random: Random) -> Cells:
    """Return the record as free text, in a random citation style."""
    form = random.choice(["{surname} {initials}", "{surname}, {dotted}", "{dotted} {surname}", "{name}"])
    n_shown = random.choice([1, 3, 6, 20])
    names = []
    for name in record.authors[:n_shown]:
        *forenames, surname = name.split()
        initials = "".join(forename[0] for forename in forenames)
        dotted = " ".join(f"{initial}." for initial in initials)
        names.append(form.format(name=name, surname=surname, initials=initials, dotted=dotted))
    authors = ", ".join(names) + " et al." * (len(record.authors) > n_shown)
    style = random.choice(STYLES if record.title else STYLES_WITHOUT_TITLE)
    return {"text": re.sub(r"\(\)|(?:vol|no|pp)\. ,", "", style.format_map(as_table(record) | {"authors": authors}))}


def corrupt(record: Record, random: Random) -> Record:
    """Return the same paper as another person or database might give it, with random mistakes and omissions."""
    title, words = record.title, record.title.split()
    word_index, letter = random.randrange(len(words)), random.randrange(len(title))
    # The weight of each variant. The unchanged title's is set last, in case a variant happens to equal it.
    titles = {
        title: 80,
        title[:letter] + random.choice(["", *"aeinst"]) + title[letter + 1 :]: 10,
        re.split(r"[:?] ", title)[0]: 10,
        " ".join(words[:word_index] + words[word_index + 1 :]): 4,
        " ".join(words[: max(8, word_index)]): 2,
        f"{title} {random.choice(['[Review]', '(extended abstract)', '[in Chinese]', '[Review] [54 refs]'])}": 2,
    } | {title: 80}
    short = " ".join(word[: random.choice([3, 4, 5])] for word in record.venue.split() if fold(word) not in STOP_WORDS)
    acronym = "".join(word[0] for word in short.upper().split())
    return replace(
        record,
        title=random.choices(list(titles), list(titles.values()))[0] or title,
        authors=random.choices([record.authors, record.authors[:1], record.authors[1:], ()], [84, 8, 2, 6])[0],
        year=record.year and random.choices([record.year + gap for gap in (0, 1, -1, 2)] + [None], [86, 4, 4, 1, 5])[0],
        venue=random.choices([record.venue, short, acronym, ""], [45, 35, 10, 10])[0],
        volume=random.choices([record.volume, record.issue, ""], [88, 2, 10])[0],
        first_page=random.choices([record.first_page, record.last_page, ""], [88, 2, 10])[0],
    )


def translate_title(record: Record) -> Record:
    """Scramble the title's letters, so that like a translation it shares no word with the original."""
    return replace(record, title=record.title.lower().translate(_OTHER_LANGUAGE))


def make_sequel(record: Record, other: Record, random: Random) -> tuple[Record, Record]:
    """Return the record, retitled to suit a series, and a later paper of that series. `other` supplies the rest."""
    title, words, year = record.title.rstrip("."), record.title.split(), record.year or 2000
    longest, recurring = max(words, key=len), random.choice(RECURRING_TITLES)
    first, second = random.choice(
        [
            (recurring, recurring),
            (f"{title} {year}", f"{title} {year + 1}"),
            (f"{year - 1} {title}", f"{year} {title}"),
            (f"{title}, part I", f"{title}, part II"),
            (title, " ".join([words[0], "2.0", *words[1:]])),
            (title, title.replace(longest, max(other.title.split(), key=len))),
            (title, random.choice(NOTICES).format(title)),
        ]
    )
    gap = random.choice([0, 1, 1, 2])
    volume = str(int(record.volume) + gap) if record.volume.isdigit() else ""
    later = replace(record, label=f"after {record.label}", title=second, year=year + gap, volume=volume)
    later = replace(later, first_page=other.first_page, last_page=other.last_page)
    return replace(record, title=first), later


def make_decoy(record: Record, other: Record, random: Random) -> Record:
    """Make up a paper in another journal with the record's volume and pages, as happens by chance in a large graph."""
    numbers = {name: getattr(record, name) for name in ("volume", "first_page", "last_page")}
    title = " ".join(word if word in STOP_WORDS else word[::-1] for word in other.title.split())
    venue = "" if other.venue == record.venue else other.venue
    year = random.choice([record.year, other.year])
    return replace(other, label=f"beside {record.label}", title=title, venue=venue, year=year, **numbers)
