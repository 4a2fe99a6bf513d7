"""Snapshots made from rows, without Spark, and exports of them."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.tables import SPLITS
from tests.lakes import cli


def rows(columns, *values):
    return [dict(zip(columns.split(), row, strict=True)) for row in values]


def with_counts(tables):
    """Add `n_citations` and `n_papers`, as the merge stage computes them."""
    cited = Counter(row["cited_id"] for row in tables["citations"])
    family = {row["paper_id"]: row["family_id"] for row in tables["papers"]}
    n_papers = Counter(author for author, _ in {(r["author_id"], family[r["paper_id"]]) for r in tables["authorships"]})
    return tables | {
        "papers": [row | {"n_citations": cited[row["paper_id"]]} for row in tables["papers"]],
        "authors": [row | {"n_papers": n_papers[row["author_id"]]} for row in tables["authors"]],
    }


def lake_of(root, tables, snapshot_name="s"):
    """Publish a snapshot of these tables as the current one of a lake, which may be new."""
    snapshot = Lake.at(root).snapshot(snapshot_name)
    for name, table in SNAPSHOT_TABLES.items():
        snapshot.table(name).mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(tables.get(name, []), table.arrow), snapshot.table(name) / "0.parquet")
    write_manifest(snapshot.path / MANIFEST, {"snapshot": snapshot_name, "parent": Lake.at(root).current()})
    Lake.at(root).set_current(snapshot_name)
    return root


def exported(lake, out, *flags):
    """Run `oag export`, and return its folder."""
    outcome = cli("export", "--lake", lake, "--out", out, *flags)
    assert outcome.status == 0, outcome.err
    return out


def parquet_tables(folder):
    return {file.stem: pq.read_table(file).to_pylist() for file in folder.glob("*.parquet")}


def json_lines(folder, pattern):
    return [json.loads(line) for file in sorted(folder.glob(pattern)) for line in file.read_bytes().splitlines()]


def random_graph(random, size=30):
    """Papers from 1, families from 101, authors from 201, venues from 301, institutions from 401, fields from 501,
    and funders from 601.
    """
    ids = random.sample(range(1, size + 1), size)

    def sample(first, count, max_size):
        return random.sample(range(first, first + count), random.randint(0, max_size))

    papers = [
        (entity, random.randint(101, 120), random.choice(SPLITS), random.choice([None, *range(2000, 2005)]), venue)
        for entity in ids
        for venue in [random.choice([None, *range(301, 309)])]
    ]
    bylines = [
        (entity, position, author, sorted(sample(401, 30, 2)) or None)
        for entity in ids
        for position, author in enumerate(sample(201, 40, 4), 1)
    ]
    tables = {
        "papers": rows("paper_id family_id split year venue_id", *papers),
        "authorships": rows("paper_id position author_id affiliation_ids", *bylines),
        "citations": rows("citing_id cited_id", *((a, b) for a in ids for b in sample(1, size, 6) if a != b)),
        "errata": rows("erratum_id paper_id", *zip(ids[:10], ids[10:20], strict=True)),
        "paper_fields": rows("paper_id field_id", *((entity, field) for entity in ids for field in sample(501, 30, 1))),
        "field_parents": rows("field_id parent_id", *((a, b) for a in range(501, 531) for b in sample(501, 30, 1))),
        "paper_sources": rows("source source_id paper_id", *(("mag", f"p{entity}", entity) for entity in ids)),
        "mentions": rows("source source_id position author_id", *(("mag", f"p{b[0]}", *b[1:3]) for b in bylines)),
        "redirects": rows("old_id new_id", *((1000 + new, new or None) for new in range(0, 531, 3))),
    }
    people = sorted({byline[2] for byline in bylines})
    entities = {"author": people, "venue": range(301, 309), "affiliation": range(401, 431), "field": range(501, 531)}
    for kind, members in (entities | {"funder": range(601, 621)}).items():
        tables[f"{kind}s"] = rows(f"{kind}_id name", *((entity, f"{kind} {entity}") for entity in members))
        tables[f"{kind}_sources"] = rows(
            f"source source_id {kind}_id", *(("mag", str(entity), entity) for entity in members)
        )
    tables["affiliation_parents"] = rows(
        "affiliation_id parent_id", *((a, b) for a in range(401, 431) for b in sample(401, 30, 1))
    )
    for venue in tables["venues"]:
        venue["parent_id"] = random.choice([None, *range(301, 309)])
    tables["paper_funders"] = rows("paper_id funder_id", *((a, b) for a in ids for b in sample(601, 20, 1)))
    main_versions = {family: entity for entity, family, *_ in papers}
    tables["families"] = rows(
        "family_id paper_id pagerank comparison_field_id",
        *((*pair, 1.0, pair[0] + 400) for pair in main_versions.items()),
    )
    tables["citations_by_year"] = rows("family_id year n_citations", *((family, 2004, 7) for family in main_versions))
    tables["author_measures"] = rows("author_id h_index", *((person, 3) for person in people))
    tables["changes"] = rows("kind id", *(("paper", entity) for entity in (*ids[:15], 1000, 1003, 1006, 1009)))
    return with_counts(tables)
