"""The ground truth that the synthetic sources describe: people, institutions, venues and papers.

Each object depends only on the seed and its own number, so any of them can be generated without the others. People
belong to *labs*, whose members write together. A *work* gives one paper, or two that are easily confused.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from random import Random

from oag.etl.synthetic import lexicon
from oag.etl.synthetic.lexicon import invent_word, skewed_choice, skewed_int

LAB_SIZE = 10
WORKS_PER_LAB = 25
MAX_PAPERS_PER_WORK = 2
"""A work has one or two papers, which are numbered `2 * work` and `2 * work + 1`."""
YEARS = (1995, 2024)
LONG_BYLINE_EVERY = 1_500
"""One work in this many has a very long author list."""
TOPICS = list(lexicon.TOPIC_WORDS)


@dataclass(frozen=True)
class Institution:
    """A university, with its location."""

    number: int
    name: str
    city: str
    country: str
    country_code: str


@dataclass(frozen=True)
class Person:
    """An author. `middle` is empty or an initial with a space, and `hanzi` is the name in Chinese characters."""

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
    """A journal, a conference or the preprint server."""

    number: int
    name: str
    kind: str
    acronym: str


@dataclass(frozen=True)
class Paper:
    """A paper as it really is, before any source's mistakes. `family` and `references` are numbers of papers."""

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
    """The indices of the topic's words that are this paper's fields of study."""
    references: tuple[int, ...] = ()


ARXIV = Venue(0, "arXiv", "repository", "CoRR")


@cache
def topic_venues(topic: int) -> tuple[Venue, Venue, Venue]:
    """Return a topic's journal, conference and workshop."""
    subject = TOPICS[topic][1].title()
    acronym = "IC" + subject[:3].upper()
    return (
        Venue(3 * topic + 1, f"Journal of {subject} Research", "journal", "J" + acronym[2:]),
        Venue(3 * topic + 2, f"International Conference on {subject}", "conference", acronym),
        Venue(3 * topic + 3, f"International Conference on {subject} Workshops", "conference", f"{acronym} Workshops"),
    )


def topic_words(topic: int) -> list[str]:
    """Return the vocabulary of the topic with this number, such as `query` and `index` for databases."""
    return lexicon.TOPIC_WORDS[TOPICS[topic]].split()


class World:
    """Generates the people, institutions and papers of a made-up corpus. Each of its `works` is one or two papers."""

    def __init__(self, works: int, seed: int) -> None:
        self.n_works, self.seed = works, seed
        self.n_labs = max(len(TOPICS), works // WORKS_PER_LAB)
        self.n_people = self.n_labs * LAB_SIZE
        self.n_institutions = max(3, self.n_labs // 4)
        self.person = lru_cache(100_000)(self._person)
        self.institution = lru_cache(10_000)(self._institution)
        self._term = lru_cache(100_000)(lambda topic, number: invent_word(self.random("word", topic, number), 2))

    def random(self, *key: object) -> Random:
        """Return a random generator that depends only on the seed and the key."""
        return Random(f"{self.seed} {key}")

    def _person(self, number: int) -> Person:
        """Generate a person. About a third have Chinese names, which are often shared."""
        random = self.random("person", number)
        digits = f"{number:08d}"
        orcid = f"0000-0000-{digits[:4]}-{digits[4:]}" if random.random() < 0.15 else None  # Outside the range in use.
        if random.random() < 0.35:
            surname, character = skewed_choice(random, lexicon.CHINESE_SURNAMES, 2).split(":")
            parts = [skewed_choice(random, lexicon.CHINESE_GIVEN, 2).split(":") for _ in range(random.randint(1, 2))]
            given, given_characters = ("".join(part) for part in zip(*parts, strict=True))
            return Person(number, given.title(), "", surname, character + given_characters, orcid)
        is_common = random.random() < 0.25
        surname = random.choice(lexicon.SURNAMES) if is_common else invent_word(random, 2, "aaeeiioouéö").title()
        middle = f"{random.choice('ABCDEJKLMRST')}. " if random.random() < 0.3 else ""
        return Person(number, skewed_choice(random, lexicon.GIVEN, 1.5), middle, surname, None, orcid)

    def _institution(self, number: int) -> Institution:
        """Generate the institution with this number, with an invented name and a random city."""
        random = self.random("institution", number)
        name = random.choice(lexicon.INSTITUTIONS).format(invent_word(random, 3).title())
        return Institution(number, name, *random.choice(lexicon.CITIES).split(":"))

    def _authorship(self, number: int, year: int) -> tuple[Person, Institution]:
        """Return the person with this number, and their institution that year. Every seventh person moves in 2013."""
        lab = number // LAB_SIZE + (number % 7 == 3 and year > 2012) * 13
        return self.person(number), self.institution(lab * 7 % self.n_institutions)

    def _fill(self, random: Random, template: str, topic: int, lab: int) -> str:
        """Fill a title or sentence template with random words of the topic, and with invented terms."""

        def invented_term() -> str:
            """Draw a nonsense term of the topic. Half of the draws are specific to the research group, `lab`."""
            is_lab_term = random.random() < 0.5
            return self._term(topic, 400 + 4 * lab + random.randrange(4) if is_lab_term else skewed_int(random, 400))

        draws = {
            "{a}": lambda: random.choice(lexicon.ADJECTIVES),
            "{n}": lambda: random.choice(lexicon.NOUNS),
            "{w}": lambda: random.choice(topic_words(topic)),
            "{x}": invented_term,
        }
        text = " ".join(draws[word[:3]]() + word[3:] if word[:3] in draws else word for word in template.split())
        return text[0].upper() + text[1:]

    def papers(self, work: int) -> Iterator[Paper]:
        """Yield the paper of work number `work`, and sometimes a similar one: a preprint, Part II, erratum etc."""
        random = self.random("work", work)
        paper = self._paper(work, random)
        draw, journal = random.random(), topic_venues(paper.topic)[0]
        if draw < 0.02:  # A recurring title, such as `Editorial`.
            editor = self._authorship(paper.topic * LAB_SIZE, paper.year)
            title = skewed_choice(random, lexicon.RECURRING_TITLES)
            yield replace(paper, title=title, abstract=None, venue=journal, authors=(editor,), terms=())
            return
        number, page = paper.number + 1, random.randint(2, 3_000)
        twin = replace(paper, number=number, family=number, doi=f"10.9999/synthetic.{number}", pages=(page, page + 9))
        if draw < 0.10:  # A preprint.
            year = paper.year - random.randint(0, 1)
            yield from (paper, replace(twin, family=paper.family, venue=ARXIV, year=year, doi=None, pages=None))
        elif draw < 0.11:
            yield from (replace(paper, title=f"{paper.title}, Part I"), replace(twin, title=f"{paper.title}, Part II"))
        elif draw < 0.13 and paper.venue.kind == "conference":  # A later journal version.
            yield from (paper, replace(twin, venue=journal, year=paper.year + random.randint(1, 3)))
        elif 0.13 <= draw < 0.14:
            yield from (paper, replace(twin, title=f"Erratum to: {paper.title}", abstract=None, year=paper.year + 1))
        elif 0.14 <= draw < 0.16:  # Another paper, whose title differs in its last word.
            yield from (paper, replace(twin, title=f"{paper.title.rpartition(' ')[0]} {invent_word(random, 2)}"))
        else:
            yield paper

    def _paper(self, work: int, random: Random) -> Paper:
        """Generate a work's main paper, by members of one lab and perhaps an outsider. It cites earlier works."""
        lab = skewed_int(random, self.n_labs, 1.8)
        topic = lab % len(TOPICS) if random.random() < 0.9 else random.randrange(len(TOPICS))
        year = YEARS[0] + (YEARS[1] - YEARS[0] + 1) * work // self.n_works
        people = [lab * LAB_SIZE + skewed_int(random, LAB_SIZE, 1.7) for _ in range(random.randint(1, 5))]
        if random.random() < 0.3:
            people.append(skewed_int(random, self.n_people, 1.5))
        if work % LONG_BYLINE_EVERY == LONG_BYLINE_EVERY // 10:
            people += random.sample(range(self.n_people), min(self.n_people // 2, 120 + skewed_int(random, 3_000, 4)))
        title = self._fill(random, random.choice(lexicon.TITLE_TEMPLATES), topic, lab)
        if (style := random.random()) < 0.25:
            title = f"{invent_word(random, 2).title()}: {title}"
        elif style < 0.28:
            title = "".join(random.sample(lexicon.CHINESE_WORDS, 6))
        # Keep this lazy: the order of the random draws determines the dumps.
        templates = (random.choice(lexicon.SENTENCE_TEMPLATES) for _ in range(random.randint(3, 7)))
        page, number = random.randint(2, 3_000), work * MAX_PAPERS_PER_WORK
        abstract = " ".join(self._fill(random, template, topic, lab) for template in templates)
        venue = random.choices(topic_venues(topic), weights=(5, 4, 1))[0]
        doi = f"10.9999/synthetic.{number}" if random.random() < 0.85 else None
        pages = page, page + random.randint(3, 20)
        authors = tuple(self._authorship(person, year) for person in dict.fromkeys(people))
        terms = tuple(term for term, word in enumerate(topic_words(topic)) if word in title.lower())
        cited = {skewed_int(random, work) * MAX_PAPERS_PER_WORK for _ in range(min(work, random.randint(0, 12)))}
        return Paper(number, number, title, abstract, year, topic, venue, doi, pages, authors, terms, tuple(cited))
