"""Write synthetic papers in each source's format, with the habits and mistakes of that source.

A writer's `coverage` is the share of the papers that its source lists. `write_paper` writes one paper's records, and
`close` ends the dump. MAG's and AMiner's dumps end with a truncated line, which ingest should reject.
"""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from hashlib import md5
from html import escape
from html.entities import codepoint2name
from random import Random

from oag.etl.synthetic.lexicon import abbreviate
from oag.etl.synthetic.world import ARXIV, TOPICS, Institution, Paper, Person, World, topic_venues, topic_words

Write = Callable[[str, str], None]
"""A function that appends text to a file, which is named relative to the source's folder."""
WrittenRecords = Iterator[tuple[str, list[Person]]]
"""The source id and the authors of each record that was written for a paper."""
CREATED = "2021-12-06"


def _strip_accents(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char))


def _with_typo(title: str, random: Random) -> str:
    """Return a long title with one random character deleted."""
    index = random.randrange(len(title))
    return title[:index] + title[index + 1 :] if len(title) > 30 else title


def _raw_affiliation(paper: Paper, institution: Institution, random: Random) -> str:
    """Return a raw affiliation: a full address, the same address abbreviated, or the institution's name."""
    department = f"Department of {TOPICS[paper.topic][1].title()}"
    address = ", ".join((department, institution.name, institution.city, institution.country))
    return random.choice((address, abbreviate(address), institution.name))


class MagWriter:
    """Writes MAG's tables. It drops subtitles, repeats some papers, and merges or splits some people's author ids."""

    coverage = 0.85

    def __init__(self, world: World, write: Write) -> None:
        """Write the tables that do not depend on the papers: institutions, fields of study and venues."""
        self.write = write
        self._written_authors: set[int] = set()
        self._first_with_name: dict[str, int] = {}
        for number in range(world.n_people):
            self._first_with_name.setdefault(world.person(number).name, number)
        for number in range(world.n_institutions):
            institution = world.institution(number)
            names, country = (institution.name.lower(), institution.name), institution.country_code
            self._write("mag/Affiliations", 500 + number, 1, *names, "", "", "", 0, 0, 0, country, "", "", CREATED)
        areas = list(dict.fromkeys(area for area, _ in TOPICS))
        for number, area in enumerate(areas):
            self._write_field(number + 1, area, 0, None)
        for topic, (area, subject) in enumerate(TOPICS):
            self._write_field(100 * (topic + 1), subject, 1, areas.index(area) + 1)
            for term, word in enumerate(topic_words(topic)):
                self._write_field(100 * (topic + 1) + term + 1, word.title(), 2, 100 * (topic + 1))
            journal, *conferences = topic_venues(topic)
            names, issn = (journal.name.lower(), journal.name), f"0000-{journal.number:04d}"
            self._write("mag/Journals", journal.number, 1, *names, issn, "", "", 0, 0, 0, CREATED)
            for series in conferences:
                self._write("mag/ConferenceSeries", series.number, 1, series.acronym, series.name, 0, 0, 0, CREATED)

    def _write(self, table: str, *cells: object) -> None:
        """Append one tab-separated row to the file `TABLE.txt`. None gives an empty cell."""
        self.write(f"{table}.txt", "\t".join("" if cell is None else str(cell) for cell in cells) + "\r\n")

    def _write_field(self, number: int, name: str, level: int, parent: int | None) -> None:
        """Write a field of study, and its link to its parent field if it has one."""
        self._write("advanced/FieldsOfStudy", number, 1, name.lower(), name, "", level, 0, 0, 0, CREATED)
        if parent:
            self._write("advanced/FieldOfStudyChildren", parent, number)

    @staticmethod
    def _id(paper: int, copy: int = 0) -> int:
        """Return MAG's id for a paper, or for its duplicate if `copy` is 1."""
        return 2**31 + 2 * paper + copy

    def write_paper(self, paper: Paper, random: Random) -> WrittenRecords:
        """Write a paper's rows in MAG's tables, now and then twice. Yield `(MAG id, authors)` for each copy."""
        for copy in range(1 + (random.random() < 0.02)):
            paper_id, venue = self._id(paper.number, copy), paper.venue
            drops_subtitle = random.random() < 0.3 and "Erratum" not in paper.title
            title = paper.title.partition(":")[0] if drops_subtitle else paper.title
            year = paper.year - (random.random() < 0.05)
            pages = paper.pages if paper.pages and random.random() < 0.7 else (None, None)
            self._write(
                # The columns of Papers.txt in MAG's last release, in order.
                *("mag/Papers", paper_id, 1, paper.doi.upper() if paper.doi and random.random() < 0.6 else None),
                *(venue.kind.title(), title.lower(), title, "", year, f"{year}-{random.randint(1, 12):02d}-01", "", ""),
                *(venue.number if venue.kind == kind else None for kind in ("journal", "conference")),
                *("", "", "", *pages, len(paper.references), 0, 0, venue.name),
                *(self._id(paper.family) if venue is ARXIV and random.random() < 0.5 else None, "", "", CREATED),
            )
            for position, (person, institution) in enumerate(paper.authors, 1):
                institution_id = 500 + institution.number if random.random() < 0.8 else None
                raw = (person.name, _raw_affiliation(paper, institution, random))
                author_id = self._author_id(person, year)
                self._write("mag/PaperAuthorAffiliations", paper_id, author_id, institution_id, position, *raw)
            self._write_details(paper_id, paper, random)
            yield str(paper_id), [person for person, _ in paper.authors]

    def _author_id(self, person: Person, year: int) -> int:
        """Return MAG's id for a person, and write its row the first time.

        Every fifth person gets the id of the first person with their name, and every ninth has another in odd years.
        """
        is_merged, is_split = person.number % 5 == 0, person.number % 9 == 1 and year % 2
        author_id = 10**6 + 2 * (self._first_with_name[person.name] if is_merged else person.number) + is_split
        if author_id not in self._written_authors:
            self._written_authors.add(author_id)
            names = (_strip_accents(person.name).lower(), person.name)
            self._write("mag/Authors", author_id, 1, *names, "", 0, 0, 0, CREATED)
        return author_id

    def _write_details(self, paper_id: int, paper: Paper, random: Random) -> None:
        """Write a paper's references, fields of study and abstract."""
        for cited in paper.references:
            self._write("mag/PaperReferences", paper_id, self._id(cited))
        for term in (-1, *paper.terms):
            field = 100 * (paper.topic + 1) + term + 1  # The term -1 gives the topic's own field.
            self._write("advanced/PaperFieldsOfStudy", paper_id, field, round(random.uniform(0.3, 0.9), 3))
        if paper.abstract and random.random() < 0.6:
            index = defaultdict(list)
            for position, word in enumerate(words := paper.abstract.split()):
                index[word].append(position)
            abstract = json.dumps({"IndexLength": len(words), "InvertedIndex": index})
            self._write("nlp/PaperAbstractsInvertedIndex", paper_id, abstract)

    def close(self) -> None:
        """End Papers.txt with a deliberately broken row, which ingest should reject."""
        self._write("mag/Papers", 1, "a line that was cut short")


class AminerWriter:
    """Writes AMiner's JSON lines. It uses initials and Chinese characters, makes typos, and stops at 100 authors."""

    coverage = 0.75

    def __init__(self, world: World, write: Write) -> None:
        self.write = write

    @staticmethod
    def _id(*key: object) -> str:
        """Return an AMiner-style id of 24 hexadecimal digits, by hashing the key."""
        return md5(repr(key).encode(), usedforsecurity=False).hexdigest()[:24]

    def write_paper(self, paper: Paper, random: Random) -> WrittenRecords:
        """Write a paper as one JSON line, with random mistakes. Yield `(AMiner id, authors as written)` once."""
        byline = list(paper.authors[:100])
        if random.random() < 0.03:
            random.shuffle(byline)
        uses_initials, has_ids = random.random() < 0.25, random.random() < 0.5
        authors = []
        for person, institution in byline:
            name = (f"{person.given[0]}. {person.middle}" if uses_initials else f"{person.given} ") + person.surname
            author = {"name": person.hanzi if person.hanzi and not paper.title.isascii() else _strip_accents(name)}
            author |= {"org": _raw_affiliation(paper, institution, random)} if random.random() < 0.7 else {}
            authors.append(author | ({"id": self._id("person", person.number)} if has_ids else {}))
        title = random.choices((paper.title, paper.title.upper(), _with_typo(paper.title, random)), (85, 5, 10))[0]
        prefix = f"Proceedings of the {paper.year} " if paper.venue.kind == "conference" else ""
        record = {
            "id": self._id(paper.number),
            "title": title,
            "authors": authors,
            "venue": {"raw": prefix + paper.venue.name},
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
        """End the file with a deliberately broken line, which ingest should reject."""
        self.write("aminer_papers_0.txt", '{"id": "a line that was cut short\n')


class DblpWriter:
    """Writes DBLP's XML, which is correct but sparse. It abbreviates venues, and numbers people with the same name."""

    coverage = 0.55

    def __init__(self, world: World, write: Write) -> None:
        """Start `dblp.xml`, number the people who share a name, and write a person record for each ORCID."""
        self.write = write
        name_counts = Counter(world.person(number).name for number in range(world.n_people))
        seen: Counter[str] = Counter()
        self._homonym_numbers = {}
        write("dblp.xml", '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE dblp SYSTEM "dblp.dtd">\n<dblp>\n')
        for person in map(world.person, range(world.n_people)):
            seen[person.name] += 1
            if name_counts[person.name] > 1:
                self._homonym_numbers[person.number] = seen[person.name]
            if person.orcid:
                url = f"https://orcid.org/{person.orcid}"
                fields = [("author", self._name(person)), ("title", "Home Page"), ("url", url)]
                self._write_record("www", f"homepages/{person.number % 100}/{person.number}", fields)

    def _name(self, person: Person) -> str:
        """Return a person's name as DBLP writes it, with a number if others share it: `Wei Wang 0002`."""
        homonym_number = self._homonym_numbers.get(person.number)
        return f"{person.name} {homonym_number:04d}" if homonym_number else person.name

    def _write_record(self, tag: str, key: str, fields: Iterable[tuple[str, object]]) -> None:
        """Append an XML record with a child for each non-empty `(tag, value)`, writing non-ASCII text as entities."""
        body = "".join(f"<{name}>{escape(str(value), quote=False)}</{name}>\n" for name, value in fields if value)
        encoded = "".join(chr(n) if n < 128 else f"&{codepoint2name.get(n, f'#{n}')};" for n in map(ord, body))
        self.write("dblp.xml", f'<{tag} mdate="{CREATED}" key="{key}">\n{encoded}</{tag}>')

    def write_paper(self, paper: Paper, random: Random) -> WrittenRecords:
        """Write a paper as one XML record, and yield `(DBLP key, authors)` once."""
        venue, is_conference = paper.venue, paper.venue.kind == "conference"
        key = f"{'conf' if is_conference else 'journals'}/{venue.acronym.split()[0].lower()}/P{paper.number}"
        journal = "CoRR" if venue is ARXIV else abbreviate(venue.name)
        fields: list[tuple[str, object]] = [
            *(("author", self._name(person)) for person, _ in paper.authors),
            ("title", f"{paper.title}."),
            ("pages", paper.pages and "{}-{}".format(*paper.pages)),
            ("year", paper.year),
            ("booktitle", venue.acronym) if is_conference else ("journal", journal),
            ("ee", paper.doi and random.random() < 0.8 and f"https://doi.org/{paper.doi}"),
        ]
        self._write_record("inproceedings" if is_conference else "article", key, fields)
        yield key, [person for person, _ in paper.authors]

    def close(self) -> None:
        """End `dblp.xml` with the closing tag of its root element."""
        self.write("dblp.xml", "\n</dblp>\n")


Writer = MagWriter | AminerWriter | DblpWriter
