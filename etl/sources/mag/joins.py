"""Join MAG's tables into one entry for each paper.

The keys are integers, and a single shuffle by paper brings together the authors, fields, references and abstracts.
`mag.tables` explains the columns.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from oag.etl.records import AFFILIATION, AUTHOR, FIELD, VENUE
from oag.etl.sources.common.entries import ENTRY_COLUMNS, ENTRY_NAMES, PAPER_COLUMNS, PAPER_NAMES
from oag.etl.sources.common.nested import struct_array
from oag.etl.sources.common.source import ParsedDump
from oag.etl.sources.mag.join_counts import count_unmatched_rows
from oag.graph.arrow_sql import collect_list, collect_sorted, columns_of, is_best, join_tables, query, with_columns
from oag.graph.flows.flow import Flow, cogroup

PER_PAPER_TABLES = ("PaperAuthorAffiliations", "PaperFieldsOfStudy", "PaperReferences", "PaperAbstractsInvertedIndex")
"""The tables whose rows belong to a paper, and are orphaned without it."""
_HAS_OUTCOME = "outcome IS NOT NULL"
"""SQL for an entry that parsing has already rejected, or found to be a header."""
# A paper in a journal's conference issue has both ids. The journal wins, because the volume and pages are its own.
_VENUES = """
    SELECT
        coalesce(journal, series)::TEXT AS source_id, issn,
        coalesce(IF(journal IS NULL, series_name, journal_name), printed_venue) AS name,
        CASE
            WHEN kind = 'preprint' THEN 'repository'
            WHEN journal IS NOT NULL THEN 'journal'
            WHEN series IS NOT NULL THEN 'conference'
        END AS kind
    FROM papers
"""
# In these two queries, `person` is a key for one author of one paper.
_PEOPLE = """
    SELECT paper, position, max(name) AS name, author::TEXT AS source_id, max(profile_name) AS profile_name, person
    FROM authorships GROUP BY ALL ORDER BY ALL
"""
_AFFILIATIONS = """
    SELECT DISTINCT person, printed, affiliation::TEXT AS source_id, institution AS name, country, grid
    FROM authorships WHERE coalesce(printed, institution) IS NOT NULL ORDER BY ALL
"""


def build_records(entries: dict[str, Flow], roles: Collection[str]) -> ParsedDump:
    """Join the parsed rows of MAG's tables, given by table name, into one record for each paper.

    `roles` names the tables that the dump has, and the others are empty. Rows without a paper count as `orphaned`.
    """
    rows = {name: flow.drop("reason", "raw").where("outcome IS NULL").drop("outcome") for name, flow in entries.items()}
    fields = _by_id(rows["FieldsOfStudy"], "target", name="name", level="level")
    by_paper = cogroup(
        "paper",
        papers=_papers_with_venues(rows),
        authorships=_authorships(rows),
        fields=rows["PaperFieldsOfStudy"].broadcast_join(fields.drop("level"), "target", outer=True),
        refs=rows["PaperReferences"],
        abstracts=rows["PaperAbstractsInvertedIndex"],
    )
    # A row is orphaned if its paper, its author's name or its field is in none of the files.
    row_outcomes = by_paper.sql("""
        SELECT
            file, line, IF(has_name AND paper IN (SELECT paper FROM papers), 'accepted', 'orphaned') AS outcome,
            NULL::TEXT AS reason, NULL::TEXT AS raw
        FROM (
            SELECT file, line, paper, name IS NOT NULL AS has_name FROM authorships
            UNION ALL SELECT file, line, paper, name IS NOT NULL FROM fields
            UNION ALL SELECT file, line, paper, true FROM refs
            UNION ALL SELECT file, line, paper, true FROM abstracts
        )
    """)
    others = [row_outcomes]
    for name, flow in entries.items():
        if flow.rows and name != "Papers":
            outcomes = flow.select(*ENTRY_NAMES)
            accepted = outcomes.with_columns(outcome="coalesce(outcome, 'accepted')")
            # The good rows of the per-paper tables are in `row_outcomes`. Those of the other tables are all accepted.
            others.append(outcomes.where(_HAS_OUTCOME) if name in PER_PAPER_TABLES else accepted)
    assembled = by_paper.map(_assemble_papers, pa.schema(ENTRY_COLUMNS + PAPER_COLUMNS))
    papers = assembled + entries["Papers"].where(_HAS_OUTCOME)
    hierarchy = _field_hierarchy(fields, rows["FieldOfStudyChildren"])
    return ParsedDump(papers, others, hierarchy, join_counts=[count_unmatched_rows(by_paper, roles)])


def _by_id(rows: Flow, key: str, **columns: str) -> Flow:
    """Return one row for each id, with the id named `key`, and `columns` as `new_name=old_name`."""
    renamed = ", ".join(f"piece.{column} AS {name}" for name, column in columns.items())
    best = is_best("id", *(f"piece.{name}" for name in ("name", "country", "grid", "issn", "level")))
    return rows.repartition("id").sql(f"SELECT id AS {key}, {renamed} FROM piece QUALIFY {best}")


def _papers_with_venues(rows: dict[str, Flow]) -> Flow:
    """Return the rows of Papers, with the names of their journals and conference series."""
    journals = _by_id(rows["Journals"], "journal", journal_name="name", issn="issn")
    series = _by_id(rows["ConferenceSeries"], "series", series_name="name")
    return rows["Papers"].broadcast_join(journals, "journal", outer=True).broadcast_join(series, "series", outer=True)


def _authorships(rows: dict[str, Flow]) -> Flow:
    """Return the rows of PaperAuthorAffiliations, with the details of their authors and institutions."""
    # Rows without an author get distinct negative keys, so that they do not all go to one task.
    authorships = rows["PaperAuthorAffiliations"].with_columns(id="coalesce(author, ~key_of((file, line)))")
    named = cogroup("id", authorships=authorships, profiles=rows["Authors"].select("id", "name")).sql("""
        SELECT authorships.* EXCLUDE (id, printed_name), coalesce(printed_name, profile_name) AS name, profile_name
        FROM authorships LEFT JOIN (SELECT id, max(name) AS profile_name FROM profiles GROUP BY id) USING (id)
    """)
    institutions = _by_id(rows["Affiliations"], "affiliation", institution="name", country="country", grid="grid")
    return named.broadcast_join(institutions, "affiliation", outer=True)


def _assemble_papers(
    papers: pa.Table, authorships: pa.Table, fields: pa.Table, refs: pa.Table, abstracts: pa.Table
) -> pa.Table:
    """Attach the authors, fields, references, abstract and venue to each paper of one partition."""
    named_fields = query("SELECT paper, target::TEXT AS source_id, name, score FROM t WHERE name IS NOT NULL", t=fields)
    for part in (
        _author_lists(authorships),
        collect_list(named_fields, "paper", "fields", *FIELD.names),
        collect_list(with_columns(refs, target="target::TEXT"), "paper", "references", "target"),
        query("SELECT paper, max(abstract) AS abstract FROM t GROUP BY paper", t=abstracts),
    ):
        papers = join_tables(papers, part, "paper", outer=True)
    venues = query(_VENUES, papers=papers)
    blank = {name: pa.nulls(len(papers), data_type) for name, data_type in ENTRY_COLUMNS}
    columns = blank | columns_of(papers) | {"venue": struct_array(VENUE, venues, required="name")}
    return pa.table(columns).select(ENTRY_NAMES + PAPER_NAMES)


def _author_lists(authorships: pa.Table) -> pa.Table:
    """Return the author list of each paper. MAG has one row for each pair of an author and an institution."""
    rows = authorships.filter(authorships["name"].is_valid())
    rows = with_columns(rows, person="key_of((paper, position, author))")
    affiliations = query(_AFFILIATIONS, authorships=rows)
    affiliation_lists = collect_sorted(affiliations, "person", affiliations=struct_array(AFFILIATION, affiliations))
    people = join_tables(query(_PEOPLE, authorships=rows), affiliation_lists, "person", outer=True)
    # The people are sorted by paper and position. Find the papers that repeat a position, and number theirs from 1.
    paper, position = people["paper"].to_numpy(), people["position"].to_numpy()
    repeated = paper[1:][(paper[1:] == paper[:-1]) & (position[1:] == position[:-1])]
    renumbered = np.arange(len(paper)) - np.searchsorted(paper, paper) + 1
    numbered = columns_of(people) | {"position": np.where(np.isin(paper, repeated), renumbered, position)}
    return collect_sorted(people, "paper", authors=struct_array(AUTHOR, pa.table(numbered)))


def _field_hierarchy(fields: Flow, children: Flow) -> Flow:
    """Return each field of study with the sorted ids of its parents."""
    return cogroup("target", fields=fields, children=children.with_columns(target="id")).sql("""
        SELECT target::TEXT AS source_id, name, level, parents FROM fields LEFT JOIN (
            SELECT target, list_sort(list(DISTINCT parent::TEXT)) AS parents FROM children GROUP BY target
        ) USING (target)
    """)
