"""Each source's account of the world, in its own format and with its own habits and mistakes."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from hashlib import md5
from html import escape
from html.entities import codepoint2name
from random import Random

from oag.etl.synthetic.lexicon import shortened
from oag.etl.synthetic.world import ARXIV, TOPICS, Institution, Paper, Person, World, topic_words, venues

Write = Callable[[str, str], None]
"""Appends text to a file, named relative to the source's folder."""
Printed = Iterator[tuple[str, list[Person]]]
"""The id and the byline of each record written for a paper."""
CREATED = "2021-12-06"


def _unaccented(text: str) -> str:
    return "".join(one for one in unicodedata.normalize("NFD", text) if not unicodedata.combining(one))


def _with_slip(title: str, random: Random) -> str:
    at = random.randrange(len(title))
    return title[:at] + title[at + 1 :] if len(title) > 30 else title


def _address(paper: Paper, institution: Institution, random: Random) -> str:
    whole = (
        f"Department of {TOPICS[paper.topic][1].title()}, {institution.name}, {institution.city}, {institution.country}"
    )
    return random.choice((whole, shortened(whole), institution.name))


class Mag:
    """Cuts titles at the colon, lists some papers twice, lumps some namesakes together and splits other people."""

    coverage = 0.85

    def __init__(self, world: World, write: Write) -> None:
        self.world, self.write = world, write
        self._authors: set[int] = set()
        self._first_bearer: dict[str, int] = {}
        for number in range(world.people):
            self._first_bearer.setdefault(world.person(number).name, number)
        for number in range(world.institutions):
            one = world.institution(number)
            names = (one.name.lower(), one.name)
            self._row(
                "mag/Affiliations", 500 + number, 1, *names, "", "", "", 0, 0, 0, one.country_code, "", "", CREATED
            )
        areas = list(dict.fromkeys(area for area, _ in TOPICS))
        for number, area in enumerate(areas):
            self._field(number + 1, area, 0, None)
        for topic, (area, subject) in enumerate(TOPICS):
            self._field(100 * (topic + 1), subject, 1, areas.index(area) + 1)
            for term, word in enumerate(topic_words(topic)):
                self._field(100 * (topic + 1) + term + 1, word.title(), 2, 100 * (topic + 1))
            journal, *meetings = venues(topic)
            names, issn = (journal.name.lower(), journal.name), f"0000-{journal.number:04d}"
            self._row("mag/Journals", journal.number, 1, *names, issn, "", "", 0, 0, 0, CREATED)
            for meeting in meetings:
                self._row("mag/ConferenceSeries", meeting.number, 1, meeting.acronym, meeting.name, 0, 0, 0, CREATED)

    def _row(self, table: str, *cells: object) -> None:
        self.write(f"{table}.txt", "\t".join("" if cell is None else str(cell) for cell in cells) + "\r\n")

    def _field(self, number: int, name: str, level: int, parent: int | None) -> None:
        self._row("advanced/FieldsOfStudy", number, 1, name.lower(), name, "", level, 0, 0, 0, CREATED)
        if parent:
            self._row("advanced/FieldOfStudyChildren", parent, number)

    @staticmethod
    def _id(paper: int, copy: int = 0) -> int:
        return 2**31 + 2 * paper + copy

    def print(self, paper: Paper, random: Random) -> Printed:
        for copy in range(1 + (random.random() < 0.02)):
            key, venue = self._id(paper.number, copy), paper.venue
            title = (
                paper.title.partition(":")[0] if random.random() < 0.3 and "Erratum" not in paper.title else paper.title
            )
            year = paper.year - (random.random() < 0.05)
            pages = paper.pages if paper.pages and random.random() < 0.7 else (None, None)
            self._row(
                *("mag/Papers", key, 1, paper.doi.upper() if paper.doi and random.random() < 0.6 else None),
                *(venue.kind.title(), title.lower(), title, "", year, f"{year}-{random.randint(1, 12):02d}-01", "", ""),
                *(venue.number if venue.kind == kind else None for kind in ("journal", "conference")),
                *("", "", "", *pages, len(paper.references), 0, 0, venue.name),
                *(self._id(paper.family) if venue is ARXIV and random.random() < 0.5 else None, "", "", CREATED),
            )
            for position, (person, institution) in enumerate(paper.authors, 1):
                resolved = 500 + institution.number if random.random() < 0.8 else None
                printed = (person.name, _address(paper, institution, random))
                self._row("mag/PaperAuthorAffiliations", key, self._author(person, year), resolved, position, *printed)
            self._details(key, paper, random)
            yield str(key), [person for person, _ in paper.authors]

    def _author(self, person: Person, year: int) -> int:
        is_lumped, is_split = person.number % 5 == 0, person.number % 9 == 1 and year % 2
        key = 10**6 + 2 * (self._first_bearer[person.name] if is_lumped else person.number) + is_split
        if key not in self._authors:
            self._authors.add(key)
            self._row("mag/Authors", key, 1, _unaccented(person.name).lower(), person.name, "", 0, 0, 0, CREATED)
        return key

    def _details(self, key: int, paper: Paper, random: Random) -> None:
        for cited in paper.references:
            self._row("mag/PaperReferences", key, self._id(cited))
        for term in (-1, *paper.terms):
            self._row(
                "advanced/PaperFieldsOfStudy",
                key,
                100 * (paper.topic + 1) + term + 1,
                round(random.uniform(0.3, 0.9), 3),
            )
        if paper.abstract and random.random() < 0.6:
            index = defaultdict(list)
            for place, word in enumerate(words := paper.abstract.split()):
                index[word].append(place)
            self._row(
                "nlp/PaperAbstractsInvertedIndex", key, json.dumps({"IndexLength": len(words), "InvertedIndex": index})
            )

    def close(self) -> None:
        self._row("mag/Papers", 1, "a line that was cut short")


class Aminer:
    """Prints initials and Chinese names, makes slips, and cuts long bylines at 100."""

    coverage = 0.75

    def __init__(self, world: World, write: Write) -> None:
        self.write = write

    @staticmethod
    def _id(*what: object) -> str:
        return md5(repr(what).encode(), usedforsecurity=False).hexdigest()[:24]

    def print(self, paper: Paper, random: Random) -> Printed:
        byline = list(paper.authors[:100])
        if random.random() < 0.03:
            random.shuffle(byline)
        initials, has_ids = random.random() < 0.25, random.random() < 0.5
        authors = []
        for person, institution in byline:
            name = (
                f"{person.given[0]}. {person.middle}{person.surname}"
                if initials
                else f"{person.given} {person.surname}"
            )
            author = {"name": person.hanzi if person.hanzi and not paper.title.isascii() else _unaccented(name)}
            author |= {"org": _address(paper, institution, random)} if random.random() < 0.7 else {}
            authors.append(author | ({"id": self._id("person", person.number)} if has_ids else {}))
        title = random.choices((paper.title, paper.title.upper(), _with_slip(paper.title, random)), (85, 5, 10))[0]
        venue = paper.venue
        record = {
            "id": self._id(paper.number),
            "title": title,
            "authors": authors,
            "venue": {
                "raw": f"Proceedings of the {paper.year} {venue.name}" if venue.kind == "conference" else venue.name
            },
            "year": paper.year,
            "keywords": [topic_words(paper.topic)[term] for term in paper.terms],
            "references": [self._id(cited) for cited in paper.references],
            "doi": paper.doi if random.random() < 0.5 else None,
            "abstract": paper.abstract if random.random() < 0.8 else None,
        }
        if paper.pages and random.random() < 0.6:
            record["page_start"], record["page_end"] = map(str, paper.pages)
        self.write("aminer_papers_0.txt", json.dumps(record, ensure_ascii=False) + "\n")
        yield self._id(paper.number), [person for person, _ in byline]

    def close(self) -> None:
        self.write("aminer_papers_0.txt", '{"id": "a line that was cut short\n')


class Dblp:
    """Is right, but sparse: it abbreviates venues, and numbers the namesakes."""

    coverage = 0.55

    def __init__(self, world: World, write: Write) -> None:
        self.write = write
        bearers = Counter(world.person(number).name for number in range(world.people))
        seen: Counter[str] = Counter()
        self._numbers = {}
        write("dblp.xml", '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE dblp SYSTEM "dblp.dtd">\n<dblp>\n')
        for person in map(world.person, range(world.people)):
            seen[person.name] += 1
            if bearers[person.name] > 1:
                self._numbers[person.number] = seen[person.name]
            if person.orcid:
                fields: list[tuple[str, object]] = [
                    ("author", self._name(person)),
                    ("title", "Home Page"),
                    ("url", f"https://orcid.org/{person.orcid}"),
                ]
                self._record("www", f"homepages/{person.number % 100}/{person.number}", fields)

    def _name(self, person: Person) -> str:
        return person.name + (f" {self._numbers[person.number]:04d}" if person.number in self._numbers else "")

    def _record(self, tag: str, key: str, fields: list[tuple[str, object]]) -> None:
        body = "".join(f"<{name}>{escape(str(value), quote=False)}</{name}>\n" for name, value in fields if value)
        encoded = "".join(one if one.isascii() else f"&{codepoint2name.get(ord(one), f'#{ord(one)}')};" for one in body)
        self.write("dblp.xml", f'<{tag} mdate="{CREATED}" key="{key}">\n{encoded}</{tag}>')

    def print(self, paper: Paper, random: Random) -> Printed:
        venue, is_meeting = paper.venue, paper.venue.kind == "conference"
        key = f"{'conf' if is_meeting else 'journals'}/{venue.acronym.split()[0].lower()}/P{paper.number}"
        fields: list[tuple[str, object]] = [("author", self._name(person)) for person, _ in paper.authors]
        fields += [
            ("title", f"{paper.title}."),
            ("pages", paper.pages and "{}-{}".format(*paper.pages)),
            ("year", paper.year),
        ]
        fields += [
            ("booktitle", venue.acronym)
            if is_meeting
            else ("journal", "CoRR" if venue is ARXIV else shortened(venue.name))
        ]
        fields += [("ee", paper.doi and random.random() < 0.8 and f"https://doi.org/{paper.doi}")]
        self._record("inproceedings" if is_meeting else "article", key, fields)
        yield key, [person for person, _ in paper.authors]

    def close(self) -> None:
        self.write("dblp.xml", "\n</dblp>\n")
