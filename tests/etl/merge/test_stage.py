"""Two months of a small graph, merged from literal records whose clusters are given."""

from datetime import date
from zlib import crc32

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.stored import load_corrections, save_corrections
from oag.etl.link import outputs as linked
from oag.etl.link.outputs import VENUE_CLUSTERS
from oag.etl.merge.members import _item_members, removed_members
from oag.etl.merge.outputs import ENTITIES, PROVENANCE
from oag.etl.merge.settings import MergeSettings
from oag.etl.merge.stage import merge
from oag.etl.records import RECORDS, SOURCE_FIELDS
from oag.etl.takedowns.remaining import parsed_records, write_remaining
from oag.etl.takedowns.resolving import with_exact_fallback
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.tables import REJECTS, TABLES
from tests.frames import read_rows, stored, tuples, write_rows

pytestmark = pytest.mark.slow

HIERARCHY = [
    {"source": "mag", "source_id": "10", "name": "Computer science", "level": 0},
    {"source": "mag", "source_id": "11", "name": "Graph drawing", "level": 1, "parents": ["10", "11", "404"]},
]
REJECTED = [
    {"source": "mag", "file": "Papers.txt", "position": line, "reason": "bad_column_count", "raw": raw}
    for line, raw in ((1, "7\tSecret"), (2, "77\tOther"))
]
TAKEDOWNS = [
    Correction("drop", "paper", Side("mag", "7"), None, 2, new=False),
    Correction("drop", "author", Side("mag", "shy"), None, 3, new=False),
]
LAB = {"printed": "Dept. of CS, Univ. of Tartu", "source_id": "5", "name": "University of Tartu", "country": "EE"}


def person(name, cluster=None, **more):
    """Return a mention. Mentions with the same `cluster`, which is the name by default, are one author."""
    return {"name": name, "person": cluster or name, **more}


def record(name, paper, *authors, family=None, **values):
    """Return the record `source:source_id`, in the paper cluster that `paper` names."""
    source, source_id = name.split(":")
    byline = [{"position": position, "slot": position, **author} for position, author in enumerate(authors, 1)]
    return {
        "source": source,
        "source_id": source_id,
        "paper": paper,
        "family": family or paper,
        "authors": byline,
    } | values


def records(later):
    """Return the records of the first month, or of the `later` one."""
    ada, bo = person("Ada Tamm", source_id="a1", affiliations=[LAB]), person("Bo Li", profile_affiliations=["Ulm"])
    return [
        record(
            "mag:1", "A", ada, title="Edges", references=["2", "3", "7", "404"], n_citations=40,
            venue={"source_id": "9", "name": "Graph Letters", "kind": "journal"}, date=date(2020, 3, 4),
            fields=[{"source_id": "11", "name": "graph drawing", "score": 0.4}],
            is_open_access=False, open_access_status="closed", license="https://example.org/terms",
            funding=[{"name": "Fern Council", "award": "A-1"}],
        ),
        record(
            "aminer:x", "A", person("A. Tamm", "Ada Tamm", is_corresponding=True), bo,
            title="Edges: A Survey", references=["1"],
            fields=[{"name": "Graph-Drawing", "score": 0.7}, {"name": "C++"}, {"name": "C#"}],
            is_open_access=True, license="cc-by",
            funding=[{"name": "Fern Council", "doi": "10.13039/1"}] if later else None,
        ),
        record("dblp:corr/A", "A0", person("Ada Tamm"), family="A"),
        record("aminer:1", "other"),
        record("mag:2", "B", references=["3"]),
        record("mag:3", "B" if later else "C"),
        record("mag:4", "D", references=["5"]),
        record("mag:5", "E2" if later else "E"),
        record("mag:50", "E", doi="10.1000/e"),
        record("crossref:10.1000/c", "J", references=["10.1000/e", "10.1000/shared"], doi="10.1000/shared"),
        record("openalex:W2", "K", same_as=["openalex:W1", "mag:404"] if later else None, doi="10.1000/shared"),
        record("mag:51", "E"),
        record("mag:6", "F", *([person("New First")] if later else []),
               person("Émile Roux" if later else "E. Roux"), person("Ines Paz")),
        record("mag:7", "G", person("Only Here"), title="Secret"),
        record("mag:8", "H", person("Yan Wang", source_id="shy"), person("Yu Wang", slot=1 if later else 2)),
        *([] if later else [record("mag:9", "I"), record("openalex:W1", "L")]),
    ]  # fmt: skip


def write_inputs(folder, rows, later):
    """Write the parsed records and the linker's output. No integer key is the same in the two months."""

    def key(name):
        return crc32(f"{later}{name}".encode())

    rows = [row | {"record": key(row["source"] + row["source_id"])} for row in rows]
    for table, content in ((RECORDS, rows), (SOURCE_FIELDS, HIERARCHY), (REJECTS, REJECTED)):
        write_rows(folder / "parsed" / table.name, table, content)
    kept = [row for row in rows if not (later and row["source_id"] == "7")]
    mentions = [
        author
        | {"record": row["record"], "paper": key(row["paper"]), "author": key(author["person"]), "item": key("lab")}
        for row in kept
        for author in row["authors"]
        if not (later and author.get("source_id") == "shy")
    ]
    item = {"source": "mag", "uses": 1, "cluster": key("cluster")}
    for table, content in (
        (linked.PAPER_CLUSTERS, [row | {"paper": key(row["paper"]), "family": key(row["family"])} for row in kept]),
        (linked.AUTHOR_CLUSTERS, mentions),
        (VENUE_CLUSTERS, [rows[0]["venue"] | item | {"item": key("venue"), "member": "mag:9"}]),
        (linked.RECORD_VENUES, [{"record": rows[0]["record"], "item": key("venue")}]),
        (linked.AFFILIATION_CLUSTERS, [LAB | item | {"item": key("lab"), "member": "mag:5"}]),
        (linked.MENTION_AFFILIATIONS, [mention for mention in mentions if "affiliations" in mention]),
    ):
        write_rows(folder / "links" / table.name, table, content)


class Month:
    """One merged snapshot. `paper` maps records to their ids, and `author` maps raw names to theirs."""

    def __init__(self, spark, folder, parent=None):
        later = parent is not None
        write_inputs(folder, records(later), later)
        parsed = parsed_records(spark, [folder / "parsed"])
        takedowns = [with_exact_fallback(line) for line in TAKEDOWNS] if later else []
        applied, _ = write_remaining(parsed, takedowns, folder / "links", folder / "matches")
        save_corrections(folder / "links", applied)
        self.snapshot = Snapshot(folder / "snapshot")
        write_rows(self.snapshot.table("papers"), TABLES["papers"], [{"title": "Left by a failed attempt"}])
        self.result = merge(
            spark, [folder / "parsed"], folder / "links", self.snapshot, parent and parent.snapshot,
            1000 if later else 1, MergeSettings(), folder / "scratch",
        )  # fmt: skip
        self.database = duckdb.connect()
        for table in [*self.snapshot.path.glob("tables/*"), *self.snapshot.evidence.glob("*/")]:
            self.database.register(table.name, pq.read_table(table))
        self.paper = dict(self.sql("SELECT source || ':' || source_id, paper_id FROM paper_sources"))
        self.author = dict(self.sql("SELECT raw_name, author_id FROM mentions"))

    def sql(self, query):
        return self.database.sql(query).fetchall()


@pytest.fixture(scope="module")
def first(spark, tmp_path_factory):
    return Month(spark, tmp_path_factory.mktemp("first"))


@pytest.fixture(scope="module")
def second(spark, tmp_path_factory, first):
    return Month(spark, tmp_path_factory.mktemp("second"), first)


def test_every_table_is_written_as_declared_and_sorted(first, second):
    for month in (first, second):
        folders = [(table, month.snapshot.table(name)) for name, table in TABLES.items()]
        evidence = [(table, month.snapshot.evidence / table.name) for table in (ENTITIES, PROVENANCE)]
        for table, folder in folders + evidence:
            files = [pq.read_table(file) for file in folder.glob("*.parquet")]
            assert files, table.name
            for file in files:
                assert file.schema.names == table.names
                types = [str(kind).replace("element", "item").replace(" not null", "") for kind in file.schema.types]
                assert types == [str(kind) for kind in table.arrow.types]
                keys = [tuple(row[name] for name in table.key) for row in file.to_pylist()]
                assert keys == sorted(keys), table.name
        assert month.result["rows"] == {table.name: len(read_rows(folder)) for table, folder in folders}


def test_ids_of_all_kinds_are_consecutive(first):
    assert first.sql("SELECT list(id ORDER BY id) FROM entities") == [(list(range(1, first.result["next_id"])),)]
    assert first.sql("FROM redirects") == []


def test_the_same_local_id_in_two_sources_is_two_records(first):
    assert first.paper["mag:1"] == first.paper["aminer:x"] != first.paper["aminer:1"]


def test_references_resolve_within_their_source_or_by_a_unique_doi(first):
    edges = {("mag:1", "mag:2"), ("mag:1", "mag:3"), ("mag:1", "mag:7"), ("aminer:x", "aminer:1")}
    edges |= {("mag:2", "mag:3"), ("mag:4", "mag:5"), ("crossref:10.1000/c", "mag:50")}
    assert sorted(first.sql("FROM citations")) == sorted((first.paper[a], first.paper[b]) for a, b in edges)
    assert first.sql(f"SELECT n_citations FROM papers WHERE paper_id = {first.paper['mag:3']}") == [(2,)]
    unresolved = (
        "SELECT source_id, n_citations, unresolved_references FROM paper_sources WHERE unresolved_references > 0"
    )
    assert sorted(first.sql(unresolved)) == [("1", 40, 1), ("10.1000/c", None, 1)]


def test_values_come_with_their_provenance(first):
    where = f"WHERE paper_id = {first.paper['mag:1']}"
    assert first.sql(f"SELECT title, year, name FROM papers JOIN venues USING (venue_id) {where}") == [
        ("Edges: A Survey", 2020, "Graph Letters")
    ]
    assert first.sql(f"SELECT source, source_id, columns FROM provenance {where} ORDER BY 1") == [
        ("aminer", "x", ["is_open_access", "license", "title"]),
        ("mag", "1", ["date", "venue_id", "year"]),
    ]


def test_bylines_are_merged_and_a_family_counts_once(first):
    [(lab, *about)] = first.sql("FROM affiliations")
    assert about == ["University of Tartu", "EE", None, None, None]
    assert first.sql(
        "SELECT position, name, n_papers, affiliation_ids FROM authorships JOIN authors USING (author_id)"
        f" WHERE paper_id = {first.paper['mag:1']} ORDER BY 1"
    ) == [(1, "Ada Tamm", 1, [lab]), (2, "Bo Li", 1, None)]
    assert first.sql("SELECT raw_affiliation FROM mentions WHERE raw_affiliation NOT NULL") == [(LAB["printed"],)]
    assert first.sql("FROM author_sources WHERE source_id = 'a1'") == [("mag", "a1", first.author["A. Tamm"])]
    assert first.sql("SELECT name, affiliation FROM authors WHERE affiliation NOT NULL") == [("Bo Li", "Ulm")]
    assert first.sql("FROM affiliation_sources") == [("mag", "5", lab)]


def test_fields_unify_by_id_and_name(first):
    assert first.sql("SELECT name, level, score FROM paper_fields JOIN fields USING (field_id) ORDER BY 1") == [
        ("C#", None, None),
        ("C++", None, None),
        ("Graph drawing", 1, 0.7),
    ]
    named = "SELECT f.name, p.name FROM field_parents JOIN fields f USING (field_id)"
    named += " JOIN fields p ON parent_id = p.field_id"
    assert first.sql(named) == [("Graph drawing", "Computer science")]


def test_an_open_copy_wins_and_a_status_that_denies_it_is_dropped(first):
    of_paper = f"WHERE paper_id = {first.paper['mag:1']}"
    assert first.sql(f"SELECT is_open_access, open_access_status, license FROM papers {of_paper}") == [
        (True, None, "cc-by")
    ]
    assert first.sql(f"SELECT is_corresponding FROM authorships {of_paper} ORDER BY position") == [(True,), (None,)]


def test_a_funder_keeps_its_id_when_it_gains_a_doi(first, second):
    ((funder_id, *before),) = first.sql(
        "SELECT funder_id, doi, award FROM funders JOIN paper_funders USING (funder_id)"
    )
    after = second.sql("SELECT funder_id, doi, award FROM funders JOIN paper_funders USING (funder_id)")
    assert (before, after) == ([None, "A-1"], [(funder_id, "10.13039/1", "A-1")])


def test_what_did_not_change_keeps_its_id_and_split(first, second):
    for query in (
        "FROM venues",
        "FROM affiliations",
        "FROM fields",
        f"FROM papers WHERE paper_id = {first.paper['mag:1']}",
    ):
        assert sorted(first.sql(query)) == sorted(second.sql(query))


def test_a_merge_redirects_and_leaves_no_double_edge_or_loop(first, second):
    kept, lost = sorted([first.paper["mag:2"], first.paper["mag:3"]])
    assert second.sql(f"FROM redirects WHERE old_id = {lost}") == [(lost, kept, "merged")]
    assert second.sql(f"FROM citations WHERE {kept} IN (citing_id, cited_id)") == [(first.paper["mag:1"], kept)]


def test_a_record_that_its_source_merged_away_redirects_to_the_survivor(first, second):
    old = {first.paper["openalex:W1"], first.paper["openalex:W2"]}
    (lost,) = old - {kept := second.paper["openalex:W2"]}
    assert second.sql(f"FROM redirects WHERE old_id = {lost}") == [(lost, kept, "merged")]


def test_after_a_split_a_citation_follows_its_record(first, second):
    assert second.paper["mag:50"] == first.paper["mag:5"]
    assert second.paper["mag:5"] >= 1000
    assert second.sql(f"SELECT cited_id FROM citations WHERE citing_id = {first.paper['mag:4']}") == [
        (second.paper["mag:5"],)
    ]


def test_a_corrected_byline_moves_no_author_id(first, second):
    assert second.author["Émile Roux"] == first.author["E. Roux"]
    assert second.author["Ines Paz"] == first.author["Ines Paz"]
    assert second.author["New First"] >= 1000


def test_tombstones_distinguish_a_takedown_from_a_loss(first, second):
    reasons = dict(second.sql("SELECT old_id, reason FROM redirects WHERE new_id IS NULL"))
    assert reasons[first.paper["mag:9"]] == "deleted"
    assert reasons[first.paper["mag:7"]] == reasons[first.author["Yan Wang"]] == "removed"
    assert second.author["Yu Wang"] == first.author["Yu Wang"]
    counts = {"kept": 10, "regained": 0, "new": 1, "merged": 2, "deleted": 1, "removed": 1}
    assert second.result["ids"]["paper"] == counts


def test_what_is_removed_is_in_no_table(second):
    everything = str([read_rows(second.snapshot.table(name)) for name in TABLES])
    assert not [word for word in ("Secret", "Only Here", "Yan Wang", "shy") if word in everything]
    assert second.sql("SELECT raw FROM rejects ORDER BY position") == [(None,), ("77\tOther",)]
    assert second.sql("SELECT unresolved_references FROM paper_sources WHERE n_citations = 40") == [(2,)]
    assert load_corrections(second.snapshot.path) == TAKEDOWNS


def test_an_institution_removed_by_its_text_is_named_as_the_registry_names_it():
    line = Correction("remove", "affiliation", Side(text="Yale University, USA"), None, 2)
    named = {"kind": "affiliation", "member": "name:yaleuniversity US"}
    assert named in removed_members([with_exact_fallback(line)]).to_pylist()


def test_namesakes_that_merge_keep_a_member_for_each_earlier_id(spark, tmp_path):
    def members(*clusters):
        items = {"member": ["name:chu"] * 2, "cluster": clusters, "uses": [5, 2], "name": ["CHU"] * 2}
        named = _item_members({"affiliation": stored(spark, pa.table(items), tmp_path / str(clusters))})
        return sorted(tuples(named.select("member", "cluster")))

    assert members(1, 2) == [("name:chu", 1), ("name:chu#2", 2)]
    assert members(1, 1) == [("name:chu", 1), ("name:chu#2", 1)]
