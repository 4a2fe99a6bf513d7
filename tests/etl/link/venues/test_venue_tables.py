"""From records to the tables of venues, through the linker and the merge."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from oag.errors import InputError
from oag.etl.link.scoring import Model
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.link.venues.stage import link_venues, record_venues, venue_clusters
from oag.etl.merge.venues import venue_tables
from oag.etl.records import RECORDS
from oag.etl.registries import LISTED_VENUES
from oag.graph.export.selection import Selection, selection_sql
from oag.graph.spark.files import checkpoint
from tests.frames import stored


def records(label, source, name, copies=1, *, year=2016, volume=None, publisher=None, papers=None, **venue):
    """Return `copies` records in one venue, which tests find by `label`. Those with the same `papers` are linked."""
    shared = {"label": label, "source": source, "year": year, "volume": volume, "publisher": publisher}
    return [shared | {"venue": {"name": name, **venue}, "paper": f"{papers or label} {n}"} for n in range(copies)]


def journal(label, name, *issns, source="crossref", copies=1, **more):
    issn, *others = issns or [None]
    return records(label, source, name, copies, kind="journal", issn=issn, other_issns=others, **more)


def dblp(label, name, copies=1, key="conf/maps", **more):
    return records(label, "dblp", name, copies, source_id=key, kind="conference", **more)


ROWS = [
    *journal("trowel", "Trowel", "1000-0001", volume="48", publisher="Spade Press"),
    *journal("other trowel", "Trowel", "1000-0002", volume="3", publisher="Rake Press"),
    *journal("print", "Peat Letters", "2000-0001", volume="7"),
    *journal("online", "Peat Lett.", "2000-0002", source="csv", volume="30"),
    *journal("both", "Peat Letters", "2000-0001", "2000-0002", source="pubmed"),
    *journal("volume 7", "Bog Studies", "2100-0001", volume="7"),
    *journal("volume 9", "Bog Studies", "2100-0002", source="csv", volume="9", year=2018),
    *journal("ferns", "Fern Review", "3000-0001", copies=3),
    *journal("stray", "Fern Review", "3000-0002"),
    *journal("algae", "Algae Today", "3000-0002", copies=3),
    *journal("stray second", "Algae Today", "3000-0002", "3000-0001", source="pubmed"),
    *journal("portuguese", "Revista de Musgos", "4000-0001"),
    *journal("english", "Lusitanian Journal of Moss", "4000-0001"),
    *journal("nlm", "Morbidity of lichens weekly report", source="pubmed", aliases=["MLWR Morb Lichens"]),
    *journal("nlm short", "MLWR Morb Lichens", source="csv"),
    *journal("cut", "J Liverwort Ecol", source="csv", copies=5),
    *journal("full", "Journal of liverwort ecology", source="pubmed", copies=2),
    *journal("cased", "Journal of Liverwort Ecology"),
    *journal("listed print", "Hornwort Bull.", "5000-0001"),
    *journal("listed online", "Hornworts", "5000-0002", source="csv"),
    *records("listed alias", "aminer", "Anthoceros News"),
    *records("listed id", "openalex", "Reed Bed", source_id="S2"),
    *records("series 1", "aminer", "Conference on Knots", issn="6000-0001"),
    *records("series 2", "aminer", "Conference on Looms", issn="6000-0001"),
    *dblp("maps", "MAPS (1)", 5),
    *dblp("short", "MAPS (Short Papers)", 2),
    *dblp("renamed", "GeoMaps", year=2020),
    *records("long", "aminer", "Proceedings of the 9th Meeting of the Cartographers", 3, papers="maps"),
    *records("long too", "aminer", "Proceedings of the 10th Meeting of the Cartographers", 2, papers="short"),
    *dblp("demos", "MAPS (Demos)"),
    *records("long demos", "aminer", "Proceedings of the 8th Meeting of the Cartographers: System Demonstrations"),
    *dblp("guest", "GLOBE"),
    *dblp("guest at", "GLOBE@MAPS"),
    *records("hosted", "aminer", "Atlas@MAPS"),
    *records("orphan", "aminer", "KNIT Workshops"),
    *dblp("nips", "NIPS", key="conf/nips"),
    *records("neurips", "csv", "NeurIPS 2021"),
    *records("acronym 1", "aminer", "Conference on Soil Mechanics (CSM)"),
    *records("acronym 2", "aminer", "Congress of Seed Merchants (CSM)"),
    *records("bare", "aminer", "CRS"),
    *records("roses", "aminer", "Conference on Rose Scents (CRS)"),
    *records("rivers", "aminer", "Congress of River Surveyors (CRS)"),
    *dblp("bracketed", "GLOBE (MAPS Workshop)"),
    *journal("for", "Gardening for Health", "7000-0001"),
    *journal("and", "Gardening and Health", "7000-0002"),
]
REGISTRY = [
    {"source_id": "S1", "name": "Hornwort Bulletin", "aliases": ["Anthoceros News", "Trowel"], "kind": "journal",
     "issns": ["5000-0001", "5000-0002"]},
    {"source_id": "S2", "name": "Reed Beds", "kind": "repository", "issns": ["5000-0003"]},
    {"source_id": "S3", "name": "Never Cited", "kind": "journal", "issns": ["5000-0004"]},
]  # fmt: skip


class Graph:
    """The venue tables that `ROWS` and `REGISTRY` give, in DuckDB. `id` has the venue of each label."""

    def __init__(self, spark, folder):
        rows = [row | {"record": number} for number, row in enumerate(ROWS)]
        used = record_venues(stored(spark, pa.Table.from_pylist(rows, RECORDS.arrow), folder / "records"))
        papers = stored(spark, pa.Table.from_pylist(rows).select(["record", "paper"]), folder / "papers")
        listed = pa.Table.from_pylist([row | {"source": "openalex"} for row in REGISTRY], LISTED_VENUES.arrow)
        linked = link_venues(used, stored(spark, listed, folder / "listed"), papers, (), folder / "out", folder / "tmp")
        items = checkpoint(venue_clusters(linked).selectExpr("*", "cluster AS venue_id"), folder / "items")
        self.items, self.db = linked.items.toArrow(), duckdb.connect()
        for name, frame in (venue_tables(items, folder / "merge") | {"items": items, "used": used}).items():
            self.db.register(name, frame.toArrow())
        self.db.execute("CREATE TABLE redirects (old_id BIGINT, new_id BIGINT)")
        assigned = self.db.sql("SELECT record, venue_id FROM used JOIN items USING (item)").fetchall()
        self.id = {ROWS[record]["label"]: venue for record, venue in assigned}

    def venue(self, label, columns="name"):
        return self.db.sql(f"SELECT {columns} FROM venues WHERE venue_id = {self.id[label]}").fetchall()[0]

    def selected(self, name):
        condition = selection_sql(self.db, Selection(venues=[name]))["--venue"]
        return {venue for (venue,) in self.db.sql(f"SELECT venue_id FROM venues WHERE {condition}").fetchall()}


@pytest.fixture(scope="module")
def graph(spark, tmp_path_factory):
    return Graph(spark, tmp_path_factory.mktemp("venues"))


@pytest.mark.parametrize(
    "labels",
    [
        ("print", "online", "both"),
        ("volume 7", "volume 9"),
        ("ferns", "stray"),
        ("algae", "stray second"),
        ("portuguese", "english"),
        ("nlm", "nlm short"),
        ("cut", "full", "cased"),
        ("listed print", "listed online", "listed alias"),
        ("maps", "short", "renamed", "long", "long too"),
        ("guest", "guest at", "bracketed"),
        ("nips", "neurips"),
        *((label,) for label in ("trowel", "other trowel", "series 1", "demos", "hosted", "bare", "roses", "for")),
    ],
)
def test_these_records_and_no_others_share_a_venue(graph, labels):
    assert {label for label, venue in graph.id.items() if venue == graph.id[labels[0]]} == set(labels)


def test_a_venue_has_its_most_frequent_well_formed_name(graph):
    assert [graph.venue(label) for label in ("short", "cut")] == [("MAPS",), ("Journal of Liverwort Ecology",)]


def test_a_registry_gives_name_kind_and_issn_and_its_unused_entries_are_no_venues(graph):
    assert graph.venue("listed online", "name, kind, issn") == ("Hornwort Bulletin", "journal", "5000-0001")
    assert graph.venue("listed id", "name, kind, issn") == ("Reed Beds", "repository", "5000-0003")
    assert {venue for (venue,) in graph.db.sql("SELECT venue_id FROM venues").fetchall()} == set(graph.id.values())


def test_workshops_and_tracks_have_their_conference_as_parent(graph):
    parents = {label: graph.venue(label, "parent_id")[0] for label in graph.id}
    children = ("demos", "long demos", "guest", "guest at", "bracketed", "hosted")
    assert {label: parent for label, parent in parents.items() if parent} == dict.fromkeys(children, graph.id["maps"])


def test_an_alias_selects_a_venue_unless_it_is_another_venues_name(graph):
    assert graph.selected("geomaps") == graph.selected("Meeting of the Cartographers") == {graph.id["maps"]}
    assert graph.selected("NeurIPS") == graph.selected("NIPS") == {graph.id["nips"]}
    assert graph.selected("Trowel") == {graph.id["trowel"], graph.id["other trowel"]}
    with pytest.raises(InputError, match="stands for 2 venues"):
        graph.selected("CSM")


def test_items_and_a_model_from_release_8b17508_are_still_compared(graph):
    names = graph.items["name"].to_pylist()
    left, right = (np.array([names.index(name)]) for name in ("Revista de Musgos", "Lusitanian Journal of Moss"))
    linker = VenueLinker(Model(-6.0, {"same_issn": 10.0}))
    comparison = linker.compare(graph.items.drop_columns(["issns", "aliases", "listed_name", "is_guest"]), left, right)
    assert linker.model.score(comparison.features).tolist() == [4.0]
