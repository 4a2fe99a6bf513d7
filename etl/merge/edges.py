"""Edges, rewritten from the sources' ids to ours. `placed` holds every record with its `paper_id`."""

import pyarrow as pa

from oag.etl.records import ORCID, Records
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, listed, query, with_columns

_ARXIV_DOI = "10.48550/arxiv."
_RELATIONS = ("references", "erratum_for", "erratum_in")
_IS_CITATION = "relation = 0"
_UNVERSIONED = rf"""IF(
    starts_with(id, '{_ARXIV_DOI}'), regexp_replace(regexp_replace(id, 'v\d+$', ''), '\.[a-z]{{2}}/', '/'), id
)"""
"""An arXiv DOI without the version and the subject class, which are no part of the id."""


def references(records: Records, placed: Stored) -> Flow:
    """`record, relation, citing_id, cited_id`, the last null where unresolved. `relation` indexes `_RELATIONS`.

    An id means something only in its own source. A DOI or a PMID that it lacks names the one paper that bears it.
    An arXiv DOI names the preprint with that arXiv id, or else the one paper with it.
    """
    known = records.select("record", "source", *_RELATIONS, "doi", "pmid", "arxiv_id").joined(
        placed.select("record", "paper_id", "is_preprint"), "record"
    )
    stated = " UNION ALL ".join(
        f'SELECT record, source, {number}::TINYINT AS relation, paper_id, unnest("{column}") AS id FROM piece'
        for number, column in enumerate(_RELATIONS)
    )
    return meet(
        "source_id",
        each=known.sql(
            f"SELECT record, source, relation, paper_id AS citing_id, {_UNVERSIONED} AS source_id FROM ({stated})"
        ),
        cited=placed.select("source", "source_id", "paper_id"),
        named=known.sql(f"""
            FROM (SELECT unnest([doi, pmid, '{_ARXIV_DOI}' || arxiv_id]) AS id, paper_id, is_preprint FROM piece)
            SELECT
                {_UNVERSIONED} AS source_id, paper_id,
                starts_with(id, '{_ARXIV_DOI}') AND is_preprint IS true AS is_preferred
            WHERE id IS NOT NULL
        """),
    ).sql("""
        WITH bearers AS (
            SELECT source_id, min(paper_id) AS bearer
            FROM (FROM named WHERE is_preferred OR source_id NOT IN (SELECT source_id FROM named WHERE is_preferred))
            GROUP BY source_id HAVING bearer = max(paper_id)
        )
        SELECT
            record, relation, citing_id,
            coalesce(paper_id, IF(starts_with(source_id, '10.') OR source = 'pubmed', bearer, NULL)) AS cited_id
        FROM "each" LEFT JOIN cited USING (source, source_id) LEFT JOIN bearers USING (source_id)
    """)


def citations(references: Stored) -> Flow:
    edges = references.drop("record").where(f"{_IS_CITATION} AND citing_id != cited_id").drop("relation")
    return edges.by("citing_id").sql("SELECT DISTINCT * FROM piece")


def paper_sources(placed: Stored, references: Stored) -> Flow:
    return meet(
        "record",
        placed=placed.select("record", "source", "source_id", "paper_id", "n_citations"),
        unresolved=references.drop("citing_id").where(f"{_IS_CITATION} AND cited_id IS NULL"),
    ).sql("""
        SELECT placed.*, coalesce(n, 0) AS unresolved_references
        FROM placed LEFT JOIN (SELECT record, count(*) AS n FROM unresolved GROUP BY record) USING (record)
    """)


def authorships(mentions: Flow, paper_ids: Flow, institutions: Flow) -> Flow:
    """One row a place in the merged byline, with the institutions that any source gives for it.

    `paper_ids` has a row for each of the linker's keys of a `paper`, and `institutions` has each `cluster`'s id.
    """
    slots = mentions.sql("SELECT DISTINCT paper, slot, author_id FROM piece")
    held = mentions.sql("SELECT DISTINCT paper, slot, unnest(institutions) AS cluster FROM piece")
    named = held.looked_up(institutions, "cluster").drop("cluster")
    return meet("paper", slots=slots, held=named, papers=paper_ids).map(_bylines)


def _bylines(slots: pa.Table, held: pa.Table, papers: pa.Table) -> pa.Table:
    people = query(
        """
        SELECT key_of((paper, slot)) AS place, paper_id, slot AS position, min(author_id) AS author_id
        FROM slots JOIN papers USING (paper) GROUP BY ALL
        """,
        slots=slots,
        papers=papers,
    )
    lists = listed(with_columns(held, place="key_of((paper, slot))"), "place", "affiliation_ids", "affiliation_id")
    return attached(people, lists, "place", outer=True)


def errata(placed: Stored, paper_ids: Flow, references: Stored) -> Flow:
    """The papers that a source states an erratum to correct, or else the one that the linker found by its title."""
    corrections = placed.select("paper_id", "corrects").sql(
        "SELECT paper_id AS erratum_id, corrects AS paper FROM piece WHERE corrects IS NOT NULL"
    )
    stated = references.drop("record").sql(f"""
        SELECT IF(is_notice, citing_id, cited_id) AS erratum_id, IF(is_notice, cited_id, citing_id) AS paper_id
        FROM (SELECT *, relation = {_RELATIONS.index("erratum_for")} AS is_notice FROM piece)
        WHERE NOT {_IS_CITATION} AND citing_id != cited_id
    """)
    return meet("erratum_id", stated=stated, found=corrections.joined(paper_ids, "paper").drop("paper")).sql(
        "FROM stated UNION SELECT erratum_id, paper_id FROM found ANTI JOIN stated USING (erratum_id)"
    )


def author_sources(mentions: Flow, orcids: Flow) -> Flow:
    """From pieces that hold whole authors. A person may have two `orcids`, and `authors` has room for one."""
    own = mentions.sql(
        "SELECT DISTINCT source, author_source_id AS source_id, author_id FROM piece WHERE author_source_id IS NOT NULL"
    )
    return own + orcids.sql(f"SELECT '{ORCID}' AS source, orcid AS source_id, author_id FROM piece")


def source_ids(items: Flow, key: str) -> Flow:
    return items.by(key).sql(f"SELECT DISTINCT source, source_id, {key} FROM piece WHERE source_id IS NOT NULL")
