"""Our linker's kernels, without Spark, on the papers and names of a set."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from oag.benchmarks.baselines.relations import Mention
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.common.whoiswho import place_of
from oag.etl.kernels.arrays import connected
from oag.etl.kernels.columns import concat, unpacked
from oag.etl.link.authors.frequencies import Frequencies, given_key
from oag.etl.link.authors.linker import AuthorLinker
from oag.etl.link.authors.profiles import Comparison, Slots
from oag.etl.link.authors.slots import slots
from oag.etl.link.authors.subjects import learn_subjects
from oag.etl.link.authors.tokens import ID_BAGS, WEIGHED
from oag.etl.link.institutions import items as affiliations
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.institutions.parsing.reading import institutions, verbatim
from oag.etl.link.institutions.readings import details
from oag.etl.link.institutions.registry.registry import Registry
from oag.etl.link.linker import Linker
from oag.etl.link.scoring import Model
from oag.etl.link.venues import items as venues
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.link.venues.names import read_venue
from oag.etl.normalize.folding import key
from oag.etl.records import AUTHOR
from oag.graph.schema.tables import INT, LONG, TEXT
from oag.metrics import Array

_RECORD = pa.schema(
    [
        *(("record", LONG), ("paper", LONG), ("source", TEXT), ("source_id", TEXT), ("title", TEXT), ("year", INT)),
        *(("authors", pa.list_(AUTHOR)), ("topics", pa.list_(TEXT)), ("venue", LONG)),
        ("institutions", pa.list_(pa.struct([("position", INT), ("cluster", LONG)]))),
        ("earlier", pa.list_(pa.struct([("position", INT), ("raw_name", TEXT), ("author_id", LONG)]))),
    ]
)


class People:
    """The slot of each mention. Venues and institutions are one where the linker reads the same name in them."""

    def __init__(self, papers: Mapping[str, Row], mentions: Iterable[Mention], signs_all: bool = True) -> None:
        """Unless the name `signs_all` its papers, it was taken out of their bylines, and is put back."""
        self.place = {one: at for at, one in enumerate(dict.fromkeys(mentions))}
        records, own = [], []
        for at, (name, paper) in enumerate(self.place):
            byline, found = papers[paper]["authors"], place_of(name, papers[paper]) if signs_all else None
            byline = [*byline, {"name": name.replace("_", " "), "org": None}] if found is None else byline
            own.append(len(byline) - 1 if found is None else found)
            records.append(_record(at, papers[paper], byline))
        every, sizes = slots(pa.Table.from_pylist(records, _RECORD)), np.array([len(one["authors"]) for one in records])
        self.frequencies, self.model = _frequencies(every), Model.load("authors")
        self.items = every.take(sizes.cumsum() - sizes + own).append_column("bearers", [np.ones(len(own), int)])
        subjects = learn_subjects(every.append_column("spelling", concat(every["given"], " ", every["surname"])))
        self.items = self.items.append_column("subject", subjects.embed(self.items))
        for bag in (*ID_BAGS, "id_sources"):
            self.items = self.items.append_column(bag, pa.array([[]] * len(own), pa.list_(LONG)))

    def _of(self, mentions: Sequence[Mention]) -> pa.Table:
        return self.items.take([self.place[one] for one in mentions])

    def clusters(self, mentions: Sequence[Mention], boldness: float) -> Array:
        """`boldness` is added to every score. A graph, where a false merge is the worse fault, is built with 0."""
        if not mentions:
            return np.zeros(0)
        items = self._of(mentions).drop_columns("id").append_column("id", [np.arange(len(mentions))])
        linker = AuthorLinker(self.frequencies, Model(self.model.bias + boldness, self.model.weights))
        links = linker.propose(items, np.zeros(len(items), int))
        return connected(len(items), links["left"].to_numpy(), links["right"].to_numpy())

    def compared(self, profiles: Sequence[Sequence[Mention]]) -> Comparison:
        """All pairs of profiles whose names agree, each by its number."""
        sizes = np.array(list(map(len, profiles)))
        starts, items = sizes.cumsum() - sizes, self._of([one for profile in profiles for one in profile])
        found = Slots(items, np.zeros(len(items)), self.frequencies).compare(
            starts.repeat(sizes), np.arange(len(items))
        )
        return Comparison(
            starts.searchsorted(found.left), starts.searchsorted(found.right), found.features, found.name_alone
        )

    def scores(self, profiles: Sequence[Sequence[Mention]]) -> Array:
        """A square of log-odds."""
        found, square = self.compared(profiles), np.full((len(profiles),) * 2, -30.0)
        square[found.left, found.right] = square[found.right, found.left] = self.model.score(found.features)
        return square


def _record(number: int, paper: Row, byline: list[Row]) -> Row:
    placed = list(enumerate(byline, 1))
    return {
        **{"record": number, "paper": number, "source": "set", "source_id": str(number), "topics": paper["keywords"]},
        **{"title": paper["title"], "year": paper["year"], "venue": paper["venue"] and key(read_venue(paper["venue"]))},
        "authors": [
            {"position": at, "name": one["name"], "affiliations": [{"printed": one["org"]}] * bool(one["org"])}
            for at, one in placed
        ],
        "institutions": [
            {"position": at, "cluster": key(found.core)}
            for at, one in placed
            for found in institutions(one["org"] or "")
        ],
    }


def _frequencies(every: pa.Table) -> Frequencies:
    spelt = zip(map(given_key, every["given"].to_pylist()), every["surname"].to_pylist(), strict=True)
    names = {name for name in spelt if name[0]}
    counts = {bag: Counter(map(str, unpacked(every[bag])[1].tolist())) for bag in WEIGHED}
    counts |= {"given": Counter(given for given, _ in names), "surname": Counter(surname for _, surname in names)}
    return Frequencies(len(every), max(1, len(names)), counts, {})


def name_evidence(kind: str, names: Sequence[str]) -> Array:
    """For names of venues or of institutions, two by two: the linker's features, its objections and its score."""
    linker: Linker = VenueLinker() if kind == "venue" else AffiliationLinker()
    describe, schema = (_venue, venues.ITEM) if kind == "venue" else (_institution, affiliations.ITEM)
    items, left = [describe(at, name) for at, name in enumerate(names)], np.arange(0, len(names), 2)
    found = linker.evidence(pa.Table.from_pylist(items, schema), left, left + 1)
    marks = [dict(item["marks"]) for item in items]
    clashes = [any(marks[at + 1].get(label, value) != value for label, value in marks[at].items()) for at in left]
    return np.column_stack(
        [*found.features.values(), *found.vetoes.values(), clashes, linker.model.score(found.features)]
    )


def _venue(number: int, name: str) -> Row:
    blank = dict.fromkeys(("source_id", "kind", "issn", "peers"))
    return venues.describe(blank | {"item": number, "source": str(number % 2), "name": name, "uses": 1})


def _institution(number: int, name: str) -> Row:
    read = details(next(iter(institutions(name, resolved=True)), None) or verbatim(name))
    blank = dict.fromkeys(("source", "source_id", "ror", "grid", "corrected", "peers")) | {"item": number, "uses": 1}
    lists = {"words": list(read["words"]), "cities": [read["city_key"]] if "city_key" in read else []}
    return affiliations.describe(blank | read | lists, Registry([]))
