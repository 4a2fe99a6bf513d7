"""A made-up snapshot with the records that it came from, written without the linker, and a user's own labels for it.

The snapshot's people and venues are wrong on purpose: everybody is one author, and every venue is one venue. A set
that took its truth from them would show it.
"""

from random import Random

from oag.etl.records import RECORDS
from oag.graph.lake.layout import Lake
from oag.graph.schema.tables import TABLES
from tests.benchmarks.official import WORDS, lines, tei, words, write_files
from tests.frames import write_rows
from tests.small_world import write_lake

PAPERS, VENUES, INSTITUTIONS, NAMES = 600, 20, 30, 20
LAST_YEAR, CUTOFF = 2019, 2014
PREPRINT, REPRINT = PAPERS + 1, PAPERS + 2
"""A version of paper 1, and a held-out reprint of it."""
SAME_ABSTRACT, SAME_AS_A_PREPRINT = range(22, 26), range(26, 28)
"""Held-out papers with the abstract of a training paper, or with the title of one's preprint."""


def split_of(paper):
    return {0: "holdout", 1: "valid"}.get(paper // VENUES % 7 - 1, "train") if paper != REPRINT else "holdout"


def year_of(paper):
    return LAST_YEAR - 9 + (paper - 1) * 10 // PAPERS if paper <= PAPERS else LAST_YEAR - 9


def person(number):
    """Return a person's name and DBLP id. Two people share each name."""
    name = f"Ada {chr(65 + number % NAMES)}quist"
    return name, f"{name} {number // NAMES + 1:04d}"


def _records(paper, title, people):
    """Yield a paper's DBLP record and its MAG record. MAG gives some people the id of another with the same name."""
    venue = paper % 4 if paper % 3 else paper % VENUES
    common = {"title": title, "year": year_of(paper), "doi": f"10.9999/{paper}"}
    by_dblp = [
        {"position": position, "name": person(author)[0], "source_id": person(author)[1]}
        for position, author in enumerate(people, 1)
    ]
    yield common | {
        "source": "dblp",
        "authors": by_dblp,
        "venue": {"source_id": f"j/{venue}", "name": f"J. Subj{venue}."},
    }

    def by_mag(position, author):
        affiliation = {
            "printed": f"Room {paper % 3}, Place{author % INSTITUTIONS} Inst.",
            "source_id": f"{author % INSTITUTIONS}",
            "name": f"Institute of Place{author % INSTITUTIONS}",
        }
        has_namesakes_id = author >= NAMES and author % 2 == 0 and paper % 5 == 0
        return {
            "position": position,
            "name": "A." + person(author)[0][3:],
            "source_id": str(author - NAMES * has_namesakes_id),
            "affiliations": [affiliation],
        }

    yield common | {
        "source": "mag",
        "authors": [by_mag(*author) for author in enumerate(people, 1)],
        "venue": {"name": f"Journal of Subject{venue}"},
    }


def write_world(folder):
    """Return the snapshot, the folder of its records, and the settings that name the user's files."""
    random, rows, records = Random(0), {name: [] for name in TABLES}, []
    rows["venues"], rows["authors"] = [{"venue_id": 9000, "name": "Any"}], [{"author_id": 9001, "name": "Anybody"}]
    rows["authors"][0]["n_papers"] = PAPERS
    for field in range(60):
        rows["fields"].append({"field_id": 5000 + field, "name": f"field {field}"})
        rows["field_parents"] += [{"field_id": 5000 + field, "parent_id": 5000 + (field - 1) // 4}] * (field > 0)
    titles = {paper: f"{words(random, paper % 3)} {paper}" for paper in range(1, PAPERS + 1)}
    for paper, title in (titles | dict.fromkeys((PREPRINT, REPRINT), titles[1])).items():
        columns = {
            "family_id": 1 if paper == PREPRINT else paper,
            "split": split_of(1 if paper == PREPRINT else paper),
            "title": title,
            "year": year_of(paper),
        }
        more = {
            "doi": f"10.9999/{paper}",
            "venue_id": 9000,
            "keywords": random.sample(WORDS[0][:5], 3),
            "n_citations": paper,
            "abstract": "We say it twice." if paper in (2, *SAME_ABSTRACT) else None,
        }
        rows["papers"].append(
            {"paper_id": paper, "kind": "preprint" if paper == PREPRINT else "article"} | columns | more
        )
        rows["citations"] += [
            {"citing_id": paper, "cited_id": other}
            for other in {random.randrange(1, paper) for _ in range(4 * (1 < paper <= PAPERS))}
        ]
        rows["authorships"].append({"paper_id": paper, "position": 1, "author_id": 9001})
        people = [other + NAMES * random.randrange(2) for other in random.sample(range(NAMES), 2)]
        for record in _records(paper, title, people):
            records.append(record | {"record": len(records), "source_id": str(paper)})
            rows["paper_sources"].append({"source": record["source"], "source_id": str(paper), "paper_id": paper})
    for paper in SAME_AS_A_PREPRINT:  # Its family's other paper has no author, so the shards have the preprint.
        columns = {"family_id": 1000 + paper, "split": "train"}
        rows["papers"].append(columns | {"paper_id": 1000 + paper, "kind": "article", "title": f"Renamed {paper}"})
        rows["papers"].append(columns | {"paper_id": 2000 + paper, "kind": "preprint", "title": f"{titles[paper]}."})
        rows["authorships"].append({"paper_id": 2000 + paper, "position": 1, "author_id": 9001})
    write_rows(folder / "records", RECORDS, records)
    snapshot = Lake.at(write_lake(folder / "lake", rows)).published()
    return snapshot, folder / "records", _users_files(folder, titles, random)


def _users_files(folder, titles, random):
    def link(paper):
        return random.choice([f"https://doi.org/10.9999/{paper}", f"MAG:{paper}", f"{paper}", titles[paper].upper()])

    sample = range(2, PAPERS, 4)
    clicks = [f"u{user};{link(10 * user + day)};{day + 8}/01/2020" for user in range(1, 9) for day in range(10)]
    files = {
        "clicks": lines(["Clicks of January", "User ID;URL;Date", *clicks, "u1;10.9999/none;13/01/2020", "u1;1;never"]),
        "reviews": lines({"reviewer": f"r{(paper + n) % 9}", "paper": link(paper)} for paper in sample for n in (0, 1)),
        "questions": lines(
            [
                "question,paper,topic",
                *(f"Why {p}?,{link(other)},t{p % 3}" for p in sample for other in (p, p + 20) if other < PAPERS),
            ]
        ),
        "sources": lines(["paper\tsource", *(f"{link(paper)}\t10.9999/{paper - 1}" for paper in sample)]),
        "awards": lines(["DOI,Award year", *(f"10.9999/{paper},{year_of(paper) + 4}" for paper in range(7, 400, 13))]),
    }
    texts = {
        f"tei/file{p}.tei.xml": tei(titles[p], ["Something else", titles[p - 1], "A third"], 1) for p in sample[1:]
    }
    write_files(folder, files | texts)
    return {name: str(folder / name) for name in (*files, "tei")}
