"""The true world that the synthetic sources describe. Each thing is a function of the seed and its number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from random import Random

from oag.etl.synthetic import lexicon
from oag.etl.synthetic.lexicon import coined, skewed

LAB_SIZE = 10
PAPERS_A_LAB = 25
VERSIONS = 2
"""A work is one paper or two, and a paper's number is its work's times this, plus 0 or 1."""
YEARS = (1995, 2024)
LONG_BYLINE_EVERY = 1_500
TOPICS = list(lexicon.TOPICS)


@dataclass(frozen=True)
class Institution:
    number: int
    name: str
    city: str
    country: str
    country_code: str


@dataclass(frozen=True)
class Person:
    number: int
    given: str
    middle: str
    surname: str
    hanzi: str | None
    orcid: str | None

    @property
    def name(self) -> str:
        return f"{self.given} {self.middle}{self.surname}"


@dataclass(frozen=True)
class Venue:
    number: int
    name: str
    kind: str
    acronym: str


@dataclass(frozen=True)
class Paper:
    number: int
    family: int
    title: str
    abstract: str | None
    year: int
    topic: int
    venue: Venue
    doi: str | None
    pages: tuple[int, int] | None
    authors: tuple[tuple[Person, Institution], ...]
    terms: tuple[int, ...] = ()
    """Which of its topic's words are its fields of study."""
    references: tuple[int, ...] = ()


ARXIV = Venue(0, "arXiv", "repository", "CoRR")


@cache
def venues(topic: int) -> tuple[Venue, Venue, Venue]:
    subject = TOPICS[topic][1].title()
    acronym = "IC" + subject[:3].upper()
    return (
        Venue(3 * topic + 1, f"Journal of {subject} Research", "journal", "J" + acronym[2:]),
        Venue(3 * topic + 2, f"International Conference on {subject}", "conference", acronym),
        Venue(3 * topic + 3, f"International Conference on {subject} Workshops", "conference", f"{acronym} Workshops"),
    )


def topic_words(topic: int) -> list[str]:
    return lexicon.TOPICS[TOPICS[topic]].split()


class World:
    def __init__(self, works: int, seed: int) -> None:
        self.works, self.seed = works, seed
        self.labs = max(len(TOPICS), works // PAPERS_A_LAB)
        self.people = self.labs * LAB_SIZE
        self.institutions = max(3, self.labs // 4)
        self.person = lru_cache(100_000)(self._person)
        self.institution = lru_cache(10_000)(self._institution)
        self._jargon = lru_cache(100_000)(lambda topic, number: coined(self.random("word", topic, number), 2))

    def random(self, *what: object) -> Random:
        return Random(f"{self.seed} {what}")

    def _person(self, number: int) -> Person:
        random = self.random("person", number)
        digits = f"{number:08d}"
        orcid = f"0000-0000-{digits[:4]}-{digits[4:]}" if random.random() < 0.15 else None  # Outside the range in use.
        if random.random() < 0.35:
            surname, character = lexicon.CHINESE_SURNAMES[skewed(random, len(lexicon.CHINESE_SURNAMES), 2)]
            parts = [
                lexicon.CHINESE_GIVEN[skewed(random, len(lexicon.CHINESE_GIVEN), 2)]
                for _ in range(random.randint(1, 2))
            ]
            given, written = ("".join(part) for part in zip(*parts, strict=True))
            return Person(number, given.title(), "", surname, character + written, orcid)
        is_common = random.random() < 0.25
        surname = random.choice(lexicon.SURNAMES) if is_common else coined(random, 2, "aaeeiioouéö").title()
        middle = f"{random.choice('ABCDEJKLMRST')}. " if random.random() < 0.3 else ""
        return Person(number, lexicon.GIVEN[skewed(random, len(lexicon.GIVEN), 1.5)], middle, surname, None, orcid)

    def _institution(self, number: int) -> Institution:
        random = self.random("institution", number)
        name = random.choice(lexicon.INSTITUTIONS).format(coined(random, 3).title())
        return Institution(number, name, *random.choice(lexicon.CITIES))

    def _signature(self, number: int, year: int) -> tuple[Person, Institution]:
        """Every seventh person moves in mid-career."""
        lab = number // LAB_SIZE + (number % 7 == 3 and year > 2012) * 13
        return self.person(number), self.institution(lab * 7 % self.institutions)

    def _text(self, random: Random, pattern: str, topic: int, lab: int) -> str:
        def jargon() -> str:
            is_own = random.random() < 0.5
            return self._jargon(topic, 400 + 4 * lab + random.randrange(4) if is_own else skewed(random, 400))

        draws = {
            "{a}": lambda: random.choice(lexicon.ADJECTIVES),
            "{n}": lambda: random.choice(lexicon.NOUNS),
            "{w}": lambda: random.choice(topic_words(topic)),
            "{x}": jargon,
        }
        text = " ".join(draws[word[:3]]() + word[3:] if word[:3] in draws else word for word in pattern.split())
        return text[0].upper() + text[1:]

    def papers(self, work: int) -> Iterator[Paper]:
        """The work's paper, and now and then its near twin: a preprint, a second part, an erratum and the like."""
        random = self.random("work", work)
        paper = self._paper(work, random)
        fate = random.random()
        if fate < 0.02:
            editor = self._signature(paper.topic * LAB_SIZE, paper.year)
            column = lexicon.COLUMNS[skewed(random, len(lexicon.COLUMNS))]
            yield replace(paper, title=column, abstract=None, venue=venues(paper.topic)[0], authors=(editor,), terms=())
            return
        number, page = paper.number + 1, random.randint(2, 3_000)
        twin = replace(paper, number=number, family=number, doi=f"10.9999/synthetic.{number}", pages=(page, page + 9))
        if fate < 0.10:
            year = paper.year - random.randint(0, 1)
            yield from (paper, replace(twin, family=paper.family, venue=ARXIV, year=year, doi=None, pages=None))
        elif fate < 0.11:
            yield from (replace(paper, title=f"{paper.title}, Part I"), replace(twin, title=f"{paper.title}, Part II"))
        elif fate < 0.13 and paper.venue.kind == "conference":
            yield from (paper, replace(twin, venue=venues(paper.topic)[0], year=paper.year + random.randint(1, 3)))
        elif 0.13 <= fate < 0.14:
            yield from (paper, replace(twin, title=f"Erratum to: {paper.title}", abstract=None, year=paper.year + 1))
        elif 0.14 <= fate < 0.16:
            yield from (paper, replace(twin, title=f"{paper.title.rpartition(' ')[0]} {coined(random, 2)}"))
        else:
            yield paper

    def _paper(self, work: int, random: Random) -> Paper:
        lab = skewed(random, self.labs, 1.8)
        topic = lab % len(TOPICS) if random.random() < 0.9 else random.randrange(len(TOPICS))
        year = YEARS[0] + (YEARS[1] - YEARS[0] + 1) * work // self.works
        people = [lab * LAB_SIZE + skewed(random, LAB_SIZE, 1.7) for _ in range(random.randint(1, 5))]
        if random.random() < 0.3:
            people.append(skewed(random, self.people, 1.5))
        if work % LONG_BYLINE_EVERY == LONG_BYLINE_EVERY // 10:
            people += random.sample(range(self.people), min(self.people // 2, 120 + skewed(random, 3_000, 4)))
        title = self._text(random, random.choice(lexicon.TITLES), topic, lab)
        if (style := random.random()) < 0.25:
            title = f"{coined(random, 2).title()}: {title}"
        elif style < 0.28:
            title = "".join(random.sample(lexicon.HANZI_WORDS, 6))
        sentences = (
            self._text(random, random.choice(lexicon.SENTENCES), topic, lab) for _ in range(random.randint(3, 7))
        )
        page, number = random.randint(2, 3_000), work * VERSIONS
        return Paper(
            *(number, number, title, " ".join(sentences), year, topic, random.choices(venues(topic), (5, 4, 1))[0]),
            doi=f"10.9999/synthetic.{number}" if random.random() < 0.85 else None,
            pages=(page, page + random.randint(3, 20)),
            authors=tuple(self._signature(person, year) for person in dict.fromkeys(people)),
            terms=tuple(term for term, word in enumerate(topic_words(topic)) if word in title.lower()),
            references=tuple({skewed(random, work) * VERSIONS for _ in range(min(work, random.randint(0, 12)))}),
        )
