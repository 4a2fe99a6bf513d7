"""A small made-up lake with known truth, written without Spark, and scripted answers to its questions.

Person n has papers 10n+1 to 10n+6, each with a coauthor of their own. People n and n+1 share a name if n is even. DBLP
and the snapshot have everyone right, but MAG gives the last paper of each odd person to the namesake.
"""

import pyarrow as pa
import pyarrow.parquet as pq

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.stored import save_corrections
from oag.etl.records import RECORDS
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.schema.tables import TABLES
from tests.small_world import write_tables

SURNAMES = ["Tamm", "Müller", "Okafor", "Sato", "Reyes", "O'Hara"]
PEOPLE = range(2 * len(SURNAMES))
AUTHOR, COAUTHOR, VENUE, PLACE = 1000, 2000, 3000, 4000
"""The first id of each kind of entity."""
VENUES = [
    ("J. Graph Theory", "Journal of Graph Theory"),
    ("Soil Biol. Lett.", "Soil Biology Letters"),
    ("Laser Phys. Rev.", "Laser Physics Review"),
    ("Quantum Optics", "Quantum Options"),
]
"""DBLP's and MAG's name of each venue. The last two are different venues, which the snapshot wrongly merged."""
BIOGRAPHIES = "\n\n".join(f"Ada {name} is a professor at North University. She likes graphs." for name in SURNAMES)


def person_of(title):
    return int(title.split()[-1]) // 10


def _add_paper(rows, records, person, number):
    paper, name, venue = 10 * person + number, f"Ada {SURNAMES[person // 2]}", person % len(VENUES)
    columns = {"family_id": paper, "split": "train", "title": f"On <b>things</b> {paper}", "year": 2000 + number}
    rows["papers"].append({"paper_id": paper, "venue_id": VENUE + venue} | columns)
    rows["citations"] += [{"citing_id": paper, "cited_id": paper - n} for n in range(1, number)]
    byline = [(AUTHOR + person, name, f"Lab, Place{person} Institute"), (COAUTHOR + person, f"Bo Friend{person}", None)]
    for position, (author, _, affiliation) in enumerate(byline, 1):
        authorship = {"position": position, "author_id": author, "affiliation_ids": affiliation and [PLACE + person]}
        rows["authorships"].append({"paper_id": paper} | authorship)
    for source, venue_name in zip(("dblp", "mag"), VENUES[venue], strict=True):
        record = {"source": source, "source_id": str(paper)}
        rows["paper_sources"].append(record | {"paper_id": paper})
        for position, (author, raw_name, affiliation) in enumerate(byline, 1):
            mention = {"position": position, "raw_name": raw_name, "author_id": author}
            rows["mentions"].append(record | mention | {"raw_affiliation": affiliation if source == "mag" else None})
        profile = person - (source == "mag" and number == 6 and person % 2)
        authors = [{"position": 1, "name": name, "source_id": f"p{profile}"}, {"position": 2, "name": byline[1][1]}]
        records[source].append(record | {"year": 2000 + number, "venue": {"name": venue_name}, "authors": authors})


def contents():
    """Return the snapshot's rows by table, and the parsed records by source."""
    rows, records = {name: [] for name in TABLES}, {"dblp": [], "mag": []}
    rows["venues"] = [{"venue_id": VENUE + n, "name": names[1]} for n, names in enumerate(VENUES)]
    for person in PEOPLE:
        rows["affiliations"].append({"affiliation_id": PLACE + person, "name": f"Place{person} Institute"})
        for number in range(1, 7):
            _add_paper(rows, records, person, number)
    return rows, records


def write_lake(folder, rows, records):
    lake = Lake.at(folder)
    write_tables(snapshot := lake.snapshot("one"), rows)
    for source, entries in records.items():
        write_manifest((dump := lake.parsed / f"{source}-0") / MANIFEST, {"inputs": [source]})
        (dump / RECORDS.name).mkdir()
        pq.write_table(pa.Table.from_pylist(entries, RECORDS.arrow), dump / RECORDS.name / "part.parquet")
    sources = {source: {"inputs": [source]} for source in records}
    write_manifest(snapshot.path / MANIFEST, {"parent": None, "ingest": {"sources": sources}})
    lake.set_current("one")
    return lake


def publish_second(lake, corrections=()):
    save_corrections(lake.snapshot("two").path, corrections)
    write_manifest(lake.snapshot("two").path / MANIFEST, {"parent": "one", "ingest": {"sources": {}}})
    (lake.snapshot("one").path / "report.html").touch()
    lake.set_current("two")


def take_down(lake, kind, ids=(), digests=()):
    """Publish a snapshot with one takedown, which has these graph ids and digests, and return the takedown."""
    facts = Fingerprint(frozenset(digests), frozenset(ids))
    line = Correction("remove", kind, Side("mag", "gone"), None, 2, new=False, fingerprint=facts)
    publish_second(lake, [line])
    return line


def true_answer(strategy, question):
    if strategy == "venue-pairs":
        return "different" if question.panels[0].title.startswith("Quantum") else "same"
    if strategy == "author-pairs":
        left, right = (person_of(panel.lines[0].text) for panel in question.panels)
        return "same" if left == right else "different"
    if strategy == "profiles":
        return [option.value for option in question.options if person_of(option.line.text) % 2]
    if strategy == "source-papers":
        return [option.value for option in question.options if option.line.text.endswith("2")]
    start = question.text.index("professor")
    return [[start, start + len("professor"), "title"]]
