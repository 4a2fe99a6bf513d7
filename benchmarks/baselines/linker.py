"""Runs oag's own linker, without Spark, on the papers and names of a benchmark set."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from oag.benchmarks.baselines.dataset import number_distinct
from oag.benchmarks.baselines.relations import Mention
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.common.whoiswho import find_author
from oag.etl.kernels.arrays import component_labels
from oag.etl.kernels.columns import concat_texts, unpack_tokens
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.authors.frequencies import Frequencies, given_key
from oag.etl.link.authors.linker import AuthorLinker
from oag.etl.link.authors.profiles import BlockedSlots
from oag.etl.link.authors.slots import build_slots
from oag.etl.link.authors.subjects import learn_subjects
from oag.etl.link.authors.tokens import ID_BAGS, IDF_BAGS
from oag.etl.link.institutions import items as affiliations
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.institutions.parsing.extract import extract_institutions, verbatim_institution
from oag.etl.link.institutions.readings import reading_columns
from oag.etl.link.institutions.registry.organizations import Registry
from oag.etl.link.linker import Linker
from oag.etl.link.scoring import Model
from oag.etl.link.venues import items as venues
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.link.venues.parsing import parse_venue
from oag.etl.records import AUTHOR
from oag.graph.schema.tables import INT, LONG, TEXT
from oag.metrics import Array

NO_MATCH_SCORE = -30.0
"""The log-odds for two profiles that the linker does not compare, because their names disagree."""
_RECORD = pa.schema(
    {"record": LONG, "paper": LONG, "source": TEXT, "source_id": TEXT, "title": TEXT, "year": INT}
    | {"authors": pa.list_(AUTHOR), "topics": pa.list_(TEXT), "venue": LONG}
    | {"institutions": pa.list_(pa.struct({"position": INT, "cluster": LONG}))}
    | {"earlier": pa.list_(pa.struct({"position": INT, "raw_name": TEXT, "author_id": LONG}))}
)
"""The columns of a paper's record that the author linker reads."""


class MentionLinker:
    """The author linker, prepared for a fixed list of mentions. A mention is an (author name, paper id) pair.

    A set has no linked venues or institutions, so two count as the same if the linker parses them to the same name.
    """

    def __init__(self, papers: Mapping[str, Row], mentions: Iterable[Mention], is_hidden: bool = False) -> None:
        """Build the linker's input row for each (author name, paper id) pair, and count the names' frequencies.

        A name that is not found in its paper's author list is added at the end. `is_hidden` says that the set has
        removed all these names from their author lists, so none is looked for.
        """
        self.index = number_distinct(mentions)
        records, positions = [], []
        for (name, paper), number in self.index.items():
            byline = papers[paper]["authors"]
            position = None if is_hidden else find_author(name, papers[paper])
            if position is None:
                byline, position = [*byline, {"name": name.replace("_", " "), "org": None}], len(byline)
            positions.append(position)
            records.append(_make_record(number, papers[paper], byline))
        authors = build_slots(pa.Table.from_pylist(records, _RECORD))  # One row for every author of every record.
        sizes = np.array([len(record["authors"]) for record in records])
        self.frequencies, self.model = _count_frequencies(authors), Model.load("authors")
        # One row for each mention. `bearers` counts the authors with a name, and matters only in oversized blocks.
        items = authors.take(sizes.cumsum() - sizes + positions).append_column("bearers", [np.ones(len(records), int)])
        full_names = concat_texts(authors["given"], " ", authors["surname"])
        subjects = learn_subjects(authors.append_column("spelling", full_names))
        self.items = items.append_column("subject", subjects.embed(items))
        for column in (*ID_BAGS, "id_sources"):  # A set has no author ids.
            self.items = self.items.append_column(column, pa.array([[]] * len(records), pa.list_(LONG)))

    def _select(self, mentions: Sequence[Mention]) -> pa.Table:
        """Return the linker's input rows for these (author name, paper id) pairs, in the same order."""
        return self.items.take([self.index[mention] for mention in mentions])

    def cluster(self, mentions: Sequence[Mention], bias: float) -> Array:
        """Group (author name, paper id) pairs into people, and return the cluster label of each pair.

        `bias` is added to every match score. The graph is built with 0, as a false merge there is worse than a miss.
        """
        if not mentions:
            return np.zeros(0)
        items = self._select(mentions).drop_columns("id").append_column("id", [np.arange(len(mentions))])
        linker = AuthorLinker(self.frequencies, Model(self.model.bias + bias, self.model.weights))
        links = linker.find_links(items, np.zeros(len(items), int))
        return component_labels(len(items), links["left"].to_numpy(), links["right"].to_numpy())

    def score_profiles(self, profiles: Sequence[Sequence[Mention]]) -> Array:
        """Return the square matrix of log-odds that two profiles, each a list of mentions, are the same person.

        A mention is an (author name, paper id) pair.
        """
        sizes = np.array(list(map(len, profiles)))
        starts, items = sizes.cumsum() - sizes, self._select([mention for profile in profiles for mention in profile])
        block = BlockedSlots(items, np.zeros(len(items)), self.frequencies)
        pairs = block.compare(starts.repeat(sizes), np.arange(len(items)))  # A profile is labelled by its first row.
        left, right = starts.searchsorted(pairs.left), starts.searchsorted(pairs.right)
        scores = np.full((len(profiles),) * 2, NO_MATCH_SCORE)
        scores[left, right] = scores[right, left] = self.model.score(pairs.features)
        return scores


def _make_record(number: int, paper: Row, byline: list[Row]) -> Row:
    """Convert a benchmark set's paper, with `byline` as its authors, to a record that the author linker reads."""
    authors, orgs = [], []
    for position, author in enumerate(byline, 1):
        raw_orgs = [{"printed": author["org"]}] if author["org"] else []
        authors.append({"position": position, "name": author["name"], "affiliations": raw_orgs})
        institutions = extract_institutions(author["org"] or "")
        orgs += [{"position": position, "cluster": stable_hash(org.name_key)} for org in institutions]
    record = {"record": number, "paper": number, "source": "set", "source_id": str(number), "topics": paper["keywords"]}
    record |= {"title": paper["title"], "year": paper["year"], "authors": authors, "institutions": orgs}
    return record | {"venue": paper["venue"] and stable_hash(parse_venue(paper["venue"]))}


def _count_frequencies(authors: pa.Table) -> Frequencies:
    """Count how common each name and token is in the set, as the link stage does for the whole graph."""
    all_names = zip(map(given_key, authors["given"].to_pylist()), authors["surname"].to_pylist(), strict=True)
    names = {name for name in all_names if name[0]}
    counts = {column: Counter(map(str, unpack_tokens(authors[column])[1].tolist())) for column in IDF_BAGS}
    counts |= {"given": Counter(given for given, _ in names), "surname": Counter(surname for _, surname in names)}
    return Frequencies(len(authors), max(1, len(names)), counts, {})


def name_pair_features(kind: str, names: Sequence[str]) -> Array:
    """Return the linker's features, vetoes and score for pairs of names. `names` alternates left and right sides.

    `kind` is `venue` or `affiliation`.
    """
    linker: Linker = VenueLinker() if kind == "venue" else AffiliationLinker()
    make_item, schema = (_venue_item, venues.ITEM) if kind == "venue" else (_institution_item, affiliations.ITEM)
    items, left = [make_item(number, name) for number, name in enumerate(names)], np.arange(0, len(names), 2)
    pairs = linker.compare(pa.Table.from_pylist(items, schema), left, left + 1)
    marks = [dict(item["marks"]) for item in items]  # Two items whose marks differ under one label cannot be merged.
    clashes = [any(marks[i + 1].get(label, value) != value for label, value in marks[i].items()) for i in left]
    scores = linker.model.score(pairs.features)
    return np.column_stack([*pairs.features.values(), *pairs.vetoes.values(), clashes, scores])


def _venue_item(number: int, name: str) -> Row:
    """Convert a venue's name to an input row of the venue linker, with `number` as its id.

    Odd and even numbers, which are the two sides of a pair, count as different sources.
    """
    blank = dict.fromkeys(("source_id", "kind", "issn", "peers"))
    return venues.build_item(blank | {"item": number, "source": str(number % 2), "name": name, "uses": 1})


def _institution_item(number: int, name: str) -> Row:
    """Convert the first institution in a text, or else the whole text, to an input row of the affiliation linker."""
    fields = reading_columns(
        next(iter(extract_institutions(name, allow_generic=True)), None) or verbatim_institution(name)
    )
    blank = dict.fromkeys(("source", "source_id", "ror", "grid", "corrected", "peers")) | {"item": number, "uses": 1}
    lists = {"words": list(fields["words"]), "cities": [fields["city_key"]] if "city_key" in fields else []}
    return affiliations.build_item(blank | fields | lists, Registry([]))
