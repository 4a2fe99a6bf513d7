"""MAG's tables joined into one record a paper. Keys are integers, and all the lists are gathered in one shuffle."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from oag.etl.io.nested import struct_array
from oag.etl.records import AFFILIATION, AUTHOR, FIELD, VENUE
from oag.etl.sources.common.entries import PAPER, PLACE
from oag.etl.sources.common.joins import of_mag
from oag.etl.sources.common.source import Parsed
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, columns_of, gathered, is_best, listed, query, with_columns

OF_PAPERS = ("PaperAuthorAffiliations", "PaperFieldsOfStudy", "PaperReferences", "PaperAbstractsInvertedIndex")
_BAD = "outcome IS NOT NULL"


def joined(entries: dict[str, Flow], given: Collection[str]) -> Parsed:
    """From the entries of every table. One that is not among the `given` has none."""
    rows = {name: one.drop("reason", "raw").where("outcome IS NULL").drop("outcome") for name, one in entries.items()}
    fields = _by_id(rows["FieldsOfStudy"], "target", name="name", level="level")
    met = meet(
        "paper",
        papers=_with_venues(rows),
        signed=_signed(rows),
        fields=rows["PaperFieldsOfStudy"].looked_up(fields.drop("level"), "target", outer=True),
        cited=rows["PaperReferences"],
        abstracts=rows["PaperAbstractsInvertedIndex"],
    )
    # A row is orphaned where its paper, its author's name or its field is in none of the files.
    placed = met.sql("""
        SELECT
            file, line, IF(is_whole AND paper IN (SELECT paper FROM papers), 'accepted', 'orphaned') AS outcome,
            NULL::TEXT AS reason, NULL::TEXT AS raw
        FROM (
            SELECT file, line, paper, name IS NOT NULL AS is_whole FROM signed
            UNION ALL SELECT file, line, paper, name IS NOT NULL FROM fields
            UNION ALL SELECT file, line, paper, true FROM cited
            UNION ALL SELECT file, line, paper, true FROM abstracts
        )
    """)
    others = [placed]
    for name, one in entries.items():
        if one.rows and name != "Papers":
            own = one.select(*dict(PLACE))
            is_settled = name not in OF_PAPERS
            others.append(own.with_columns(outcome="coalesce(outcome, 'accepted')") if is_settled else own.where(_BAD))
    papers = met.map(_completed, pa.schema(PLACE + PAPER)) + entries["Papers"].where(_BAD)
    return Parsed(papers, others, _hierarchy(fields, rows["FieldOfStudyChildren"]), joins=[of_mag(met, given)])


def _by_id(rows: Flow, key: str, **columns: str) -> Flow:
    """One row an id."""
    renamed = ", ".join(f"piece.{column} AS {name}" for name, column in columns.items())
    best = is_best("id", *(f"piece.{name}" for name in ("name", "country", "grid", "issn", "level")))
    return rows.by("id").sql(f"SELECT id AS {key}, {renamed} FROM piece QUALIFY {best}")


def _with_venues(rows: dict[str, Flow]) -> Flow:
    journals = _by_id(rows["Journals"], "journal", journal_name="name", issn="issn")
    series = _by_id(rows["ConferenceSeries"], "series", series_name="name")
    return rows["Papers"].looked_up(journals, "journal", outer=True).looked_up(series, "series", outer=True)


def _signed(rows: dict[str, Flow]) -> Flow:
    # The many rows without an author must not all land in one task.
    signed = rows["PaperAuthorAffiliations"].with_columns(id="coalesce(author, ~key_of((file, line)))")
    named = meet("id", signed=signed, profiles=rows["Authors"].select("id", "name")).sql("""
        SELECT signed.* EXCLUDE (id, printed_name), coalesce(printed_name, profile_name) AS name, profile_name
        FROM signed LEFT JOIN (SELECT id, max(name) AS profile_name FROM profiles GROUP BY id) USING (id)
    """)
    institutions = _by_id(rows["Affiliations"], "affiliation", institution="name", country="country", grid="grid")
    return named.looked_up(institutions, "affiliation", outer=True)


def _completed(papers: pa.Table, signed: pa.Table, fields: pa.Table, cited: pa.Table, abstracts: pa.Table) -> pa.Table:
    named = query("SELECT paper, target::TEXT AS source_id, name, score FROM t WHERE name IS NOT NULL", t=fields)
    for part in (
        _bylines(signed),
        listed(named, "paper", "fields", *FIELD.names),
        listed(with_columns(cited, target="target::TEXT"), "paper", "references", "target"),
        query("SELECT paper, max(abstract) AS abstract FROM t GROUP BY paper", t=abstracts),
    ):
        papers = attached(papers, part, "paper", outer=True)
    # A paper in a journal's conference issue has both ids, and its volume and pages are the journal's.
    venues = query(
        """
        SELECT
            coalesce(journal, series)::TEXT AS source_id, issn,
            coalesce(IF(journal IS NULL, series_name, journal_name), printed_venue) AS name,
            CASE
                WHEN kind = 'preprint' THEN 'repository'
                WHEN journal IS NOT NULL THEN 'journal'
                WHEN series IS NOT NULL THEN 'conference'
            END AS kind
        FROM papers
        """,
        papers=papers,
    )
    blank = {name: pa.nulls(len(papers), kind) for name, kind in PLACE}
    columns = blank | columns_of(papers) | {"venue": struct_array(VENUE, venues, without="name")}
    return pa.table(columns).select([name for name, _ in PLACE + PAPER])


def _bylines(signed: pa.Table) -> pa.Table:
    """An author with several institutions has a row for each. Two people who share a number are numbered again."""
    signed = with_columns(signed.filter(signed["name"].is_valid()), person="key_of((paper, position, author))")
    places = query(
        """
        SELECT DISTINCT person, printed, affiliation::TEXT AS source_id, institution AS name, country, grid FROM signed
        WHERE coalesce(printed, institution) IS NOT NULL ORDER BY ALL
        """,
        signed=signed,
    )
    people = query(
        """
        SELECT paper, position, max(name) AS name, author::TEXT AS source_id, max(profile_name) AS profile_name, person
        FROM signed GROUP BY ALL ORDER BY ALL
        """,
        signed=signed,
    )
    people = attached(
        people, gathered(places, "person", affiliations=struct_array(AFFILIATION, places)), "person", True
    )
    paper, position = people["paper"].to_numpy(), people["position"].to_numpy()
    repeated = paper[1:][(paper[1:] == paper[:-1]) & (position[1:] == position[:-1])]
    anew = np.arange(len(paper)) - np.searchsorted(paper, paper) + 1
    numbered = columns_of(people) | {"position": np.where(np.isin(paper, repeated), anew, position)}
    return gathered(people, "paper", authors=struct_array(AUTHOR, pa.table(numbered)))


def _hierarchy(fields: Flow, children: Flow) -> Flow:
    return meet("target", fields=fields, children=children.with_columns(target="id")).sql("""
        SELECT target::TEXT AS source_id, name, level, parents FROM fields LEFT JOIN (
            SELECT target, list_sort(list(DISTINCT parent::TEXT)) AS parents FROM children GROUP BY target
        ) USING (target)
    """)
