import json
import shutil
from random import Random

import pytest

from oag.graph.export.selection import parse_year_ranges
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from tests.graph.export.graphs import exported, lake_of, parquet_tables, random_graph, with_counts
from tests.lakes import cli


def reference_subset(tables, papers):
    """Compute the subset with Python sets, as a reference."""

    def having(name, **allowed):
        return [row for row in tables[name] if all(row[column] in ids for column, ids in allowed.items())]

    kept = {name: having(name, paper_id=papers) for name in ("papers", "authorships", "paper_fields", "paper_sources")}
    kept["paper_funders"] = having("paper_funders", paper_id=papers)
    families = {row["family_id"] for row in kept["papers"]}
    ids = {
        "author": {row["author_id"] for row in kept["authorships"]},
        "venue": {row["venue_id"] for row in kept["papers"]} - {None},
        "affiliation": {member for row in kept["authorships"] for member in row["affiliation_ids"] or ()},
        "field": {row["field_id"] for row in kept["paper_fields"]}
        | {row["comparison_field_id"] for row in having("families", family_id=families)},
        "funder": {row["funder_id"] for row in kept["paper_funders"]},
    }
    for _ in tables["fields"]:
        ids["field"] |= {row["parent_id"] for row in having("field_parents", field_id=ids["field"])}
        ids["affiliation"] |= {
            row["parent_id"] for row in having("affiliation_parents", affiliation_id=ids["affiliation"])
        }
        ids["venue"] |= {row["parent_id"] for row in having("venues", venue_id=ids["venue"])} - {None}
    for kind, members in ids.items():
        kept |= {name: having(name, **{f"{kind}_id": members}) for name in (f"{kind}s", f"{kind}_sources")}
    live = papers.union(*ids.values(), families)
    kept |= {
        "citations": having("citations", citing_id=papers, cited_id=papers),
        "errata": having("errata", erratum_id=papers, paper_id=papers),
        "field_parents": having("field_parents", field_id=ids["field"]),
        "affiliation_parents": having("affiliation_parents", affiliation_id=ids["affiliation"]),
        "mentions": having("mentions", source_id={row["source_id"] for row in kept["paper_sources"]}),
        "redirects": having("redirects", new_id=live),
        "families": [
            row if row["paper_id"] in papers else row | {"paper_id": None}
            for row in having("families", family_id=families)
        ],
        "citations_by_year": having("citations_by_year", family_id=families),
        "author_measures": having("author_measures", author_id=ids["author"]),
        "changes": having("changes", id=live | {row["old_id"] for row in having("redirects", new_id=live)}),
    }
    return with_counts(kept)


def with_all_columns(tables):
    return {
        name: sorted(
            (dict.fromkeys(table.names) | row for row in tables.get(name, [])),
            key=lambda row, key=table.key: [row[column] for column in key],
        )
        for name, table in SNAPSHOT_TABLES.items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_subset_equals_the_reference(seed, tmp_path):
    tables = random_graph(Random(seed))
    out = exported(lake_of(tmp_path / "lake", tables), tmp_path / "out", "--years=2001-2003")
    papers = {row["paper_id"] for row in tables["papers"] if row["year"] in (2001, 2002, 2003)}
    assert parquet_tables(out) == with_all_columns(reference_subset(tables, papers))


def test_a_whole_snapshot_is_unchanged_and_described(tmp_path):
    tables = random_graph(Random(0))
    out = exported(lake_of(tmp_path / "lake", tables), tmp_path / "out")
    assert parquet_tables(out) == with_all_columns(tables)
    manifest = json.loads((out / "manifest.json").read_text())
    assert [manifest[key] for key in ("format", "export", "snapshot", "selection")] == [1, "parquet", "s", {}]
    assert manifest["files"] == {f"{name}.parquet": len(tables.get(name, [])) for name in SNAPSHOT_TABLES}
    assert {file.name for file in out.iterdir()} == {"manifest.json", *manifest["files"]}


def test_a_table_that_the_first_release_lacks_is_exported_empty(small, tmp_path):
    shutil.copytree(small, tmp_path / "lake", ignore=shutil.ignore_patterns("venue_names"))
    tables = parquet_tables(exported(tmp_path / "lake", tmp_path / "out", "--years=2016"))
    assert (set(tables), tables["venue_names"]) == ({*SNAPSHOT_TABLES}, [])


@pytest.mark.parametrize(
    ("flags", "papers"),
    [
        (["--venue", " revue  D'economie", "--venue=32"], [1, 2, 3]),
        (["--venue=dblp:journals/corr"], [2]),
        (["--venue=90", "--years=-2019"], [1]),
        (["--field=COMPUTER SCIENCE"], [1]),
        (["--where=WHERE year = 2015 OR year IS NULL -- or unknown", "--where=title <> 'a;b' AND paper_id > 2;"], [4]),
        (["--where=n_citations = 2 AND paper_id IN (SELECT citing_id FROM citations)"], [1]),
    ],
)
def test_flags_select_the_right_papers(small, tmp_path, flags, papers):
    assert [row["paper_id"] for row in parquet_tables(exported(small, tmp_path, *flags))["papers"]] == papers


def test_years_as_people_type_them():
    for text in ("2010-2020", " 2010 – 2020 ", "2010..2020", "2010:2020", "2010 TO 2020", "2010-2020,"):
        assert parse_year_ranges(text) == [(2010, 2020)]
    assert parse_year_ranges("-1990, 2001;2015-") == [(1000, 1990), (2001, 2001), (2015, 2100)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--venue=Revue"], 'nearest names are "Revue d\'Économie", '),
        (["--venue=CoRR"], "nearest names are 'arXiv', "),
        (["--field=graphs", "--field=51"], "'graphs' is not the name or id of a field"),
        (["--years=2015", "--venue=31"], "--years matches 1, --venue matches 2"),
        (["--years=2020-2010"], "earlier year"),
        (["--years=2010-20"], "write it as"),
        (["--years="], "write it as"),
        (["--where=yaer > 1"], "yaer"),
        (["--where=2015"], "not a condition"),
        (["--where=year > 1 LIMIT 1"], "LIMIT"),
        (["--where=true) OR (true"], "takes a condition"),
        (["--where=true; DROP VIEW papers"], "one condition"),
        (["--where=title::INT = 1"], "Could not convert"),
        (["--where= "], "is empty"),
        (["--memory=8"], "such as 8g"),
        (["--snapshot=other"], "no published snapshot"),
        (["--out=s3://bucket/out"], "local path"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(small, tmp_path, flags, message):
    outcome = cli("export", "--lake", small, "--out", tmp_path / "new" / "out", *flags)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
    assert list(tmp_path.iterdir()) == []
