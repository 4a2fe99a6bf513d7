"""A random set of papers and people with unique made-up words, written by four sources under new ids each month."""

import csv
import json
from dataclasses import dataclass
from random import Random

import duckdb
import pyarrow.parquet as pq

from tests.dumps import dblp_record, write_aminer, write_dblp, write_mag

TOPICS = ("mosses in ravines", "tides of estuaries", "sparse graph drawing", "soil under pastures", "glacier retreat")
VENUES = ("Graph Letters", "Zorvetch Bulletin")
GIVEN_NAMES = ("Ada", "Bruno", "Carla", "Dario", "Edith", "Falk", "Greta", "Hugo", "Ilse", "Jonas", "Kaja", "Lino")


@dataclass(frozen=True)
class Paper:
    number: int
    word: str
    authors: list
    month: int

    @property
    def title(self):
        return f"{self.word.title()} models of {TOPICS[self.number % len(TOPICS)]}"

    @property
    def doi(self):
        return f"10.1000/p{self.number}" if self.number % 3 else None


class World:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.people = [f"{given} {self.word().title()}" for given in GIVEN_NAMES]
        self.papers = [
            Paper(number, self.word(), random.sample(self.people, 3), 1 if number < 30 else 2 + number % 2)
            for number in range(40)
        ]

    def word(self):
        return "".join(self.random.choice("bdfgklmprstv") + self.random.choice("aiou") for _ in range(5))

    def write(self, folder, month):
        """Write a month's dumps, and return their ids. Each month shuffles the same numbers."""
        papers = [paper for paper in self.papers if paper.month <= month]
        things = [*(paper.word for paper in self.papers), *self.people]
        ids = dict(zip(things, self.random.sample(range(1000, 1000 + len(things)), len(things)), strict=True))
        self._write_aminer(folder, papers, ids)
        write_mag(
            folder / "mag",
            Papers=[
                {"PaperId": ids[paper.word], "OriginalTitle": paper.title, "Year": 2015, "Doi": paper.doi or ""}
                for paper in papers
            ],
            Authors=[{"AuthorId": ids[name], "DisplayName": name} for name in self.people],
            PaperAuthorAffiliations=[
                {
                    "PaperId": ids[paper.word],
                    "AuthorId": ids[name],
                    "AuthorSequenceNumber": position,
                    "OriginalAuthor": name,
                }
                for paper in papers
                for position, name in enumerate(paper.authors, 1)
            ],
            PaperReferences=[
                {"PaperId": ids[paper.word], "PaperReferenceId": ids[papers[paper.number // 2].word]}
                for paper in papers[1:]
            ],
        )
        records = [
            dblp_record(f"j/{ids[paper.word]}", authors=paper.authors, title=paper.title, year=2015) for paper in papers
        ]
        write_dblp(folder / "dblp/dblp.xml", records)
        with (folder / "list.csv").open("w", newline="") as file:
            rows = [(paper.title.upper(), "; ".join(map(initials, paper.authors)), paper.doi) for paper in papers]
            csv.writer(file).writerows([("Title", "Authors", "DOI"), *rows])
        return ids

    def _write_aminer(self, folder, papers, ids):
        def entry(paper):
            authors = [{"name": name, "id": f"a{ids[name]}"} for name in paper.authors]
            return {"title": paper.title, "authors": authors, "id": f"p{ids[paper.word]}", "year": 2015}

        def details(paper):
            return {"abstract": f"On {paper.word}.", "venue": {"raw": VENUES[paper.number % 2]}}

        write_aminer(folder / "aminer/a.txt", [])
        broken = [json.dumps(entry(paper))[:-20] for paper in papers]
        lines = [*broken, *(json.dumps(entry(paper) | details(paper)) for paper in papers)]
        (folder / "aminer/a.txt").write_text("".join(f"{line}\n" for line in lines))


def initials(name):
    given, surname = name.split()
    return f"{surname}, {given[0]}."


def files_with(folder, words):
    """Each file under the folder that contains one of the words, in any case, even if it is compressed."""
    texts = {file: _text(file).lower() for file in folder.rglob("*") if file.is_file()}
    return sorted(str(file.relative_to(folder)) for file, text in texts.items() if any(word in text for word in words))


def _text(file):
    raw = file.read_bytes().decode(errors="replace")
    if file.suffix == ".parquet":
        return raw + str(pq.read_table(file).to_pylist())
    if file.suffix == ".duckdb":
        with duckdb.connect(file, read_only=True) as db:
            tables = [name for (name,) in db.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
            return raw + "".join(str(db.table(name).fetchall()) for name in tables)
    return raw
