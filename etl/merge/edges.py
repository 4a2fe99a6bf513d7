"""Build the edge tables, by replacing the sources' ids with the graph's ids.

Throughout, `record_ids` has one row for each record, with its `paper_id`. A mention's `slot` is its position in the
paper's merged author list.
"""

import pyarrow as pa

from oag.etl.records import ORCID, Records
from oag.graph.arrow_sql import collect_list, join_tables, query, with_columns
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, cogroup

_ARXIV_DOI = "10.48550/arxiv."
_RELATIONS = ("references", "erratum_for", "erratum_in")
"""The columns in which a record refers to other papers. A reference's `relation` is an index into this."""
_IS_CITATION = "relation = 0"
_CANONICAL_ID = rf"""IF(
    starts_with(id, '{_ARXIV_DOI}'), regexp_replace(regexp_replace(id, 'v\d+$', ''), '\.[a-z]{{2}}/', '/'), id
)"""
"""SQL for `id`. An arXiv DOI loses its version and subject class, which are not part of the arXiv id."""


def resolve_references(records: Records, record_ids: Stored) -> Flow:
    """Return `record, relation, citing_id, cited_id` for each reference. `cited_id` is null if it is unresolved.

    A reference is first looked up among the ids of its own source. Failing that, a DOI or a PMID resolves to the paper
    that has it, if only one does. For an arXiv DOI, a preprint with that arXiv id is preferred to other papers with it.
    """
    with_ids = records.select("record", "source", *_RELATIONS, "doi", "pmid", "arxiv_id").joined(
        record_ids.select("record", "paper_id", "is_preprint"), "record"
    )
    unnested = " UNION ALL ".join(
        f'SELECT record, source, {number}::TINYINT AS relation, paper_id, unnest("{column}") AS id FROM piece'
        for number, column in enumerate(_RELATIONS)
    )
    return cogroup(
        "source_id",
        refs=with_ids.sql(
            f"SELECT record, source, relation, paper_id AS citing_id, {_CANONICAL_ID} AS source_id FROM ({unnested})"
        ),
        cited=record_ids.select("source", "source_id", "paper_id"),
        ids=with_ids.sql(f"""
            FROM (SELECT unnest([doi, pmid, '{_ARXIV_DOI}' || arxiv_id]) AS id, paper_id, is_preprint FROM piece)
            SELECT
                {_CANONICAL_ID} AS source_id, paper_id,
                starts_with(id, '{_ARXIV_DOI}') AND is_preprint IS true AS is_preferred
            WHERE id IS NOT NULL
        """),
    ).sql("""
        WITH owners AS (
            SELECT source_id, min(paper_id) AS owner_id
            FROM (FROM ids WHERE is_preferred OR source_id NOT IN (SELECT source_id FROM ids WHERE is_preferred))
            GROUP BY source_id HAVING owner_id = max(paper_id)
        )
        SELECT
            record, relation, citing_id,
            coalesce(paper_id, IF(starts_with(source_id, '10.') OR source = 'pubmed', owner_id, NULL)) AS cited_id
        FROM refs LEFT JOIN cited USING (source, source_id) LEFT JOIN owners USING (source_id)
    """)


def with_count(rows: Flow, key: str, counted: Flow, foreign_key: str, name: str) -> Flow:
    """Add a column `name` to `rows`, with the number of `counted` rows whose `foreign_key` equals the row's `key`."""

    def add_count(rows: pa.Table, subtotals: pa.Table) -> pa.Table:
        totals = query(f"SELECT {key}, sum(n)::BIGINT AS n FROM subtotals GROUP BY ALL", subtotals=subtotals)
        return with_columns(join_tables(rows, totals, key, outer=True), **{name: "coalesce(n, 0)"})

    subtotals = counted.select(foreign_key).sql(f"SELECT {foreign_key} AS {key}, count(*) AS n FROM piece GROUP BY ALL")
    return cogroup(key, rows=rows, subtotals=subtotals).map(add_count)


def citation_table(references: Stored) -> Flow:
    """Return the distinct citations between different papers."""
    edges = references.drop("record").where(f"{_IS_CITATION} AND citing_id != cited_id").drop("relation")
    return edges.repartition("citing_id").sql("SELECT DISTINCT * FROM piece")


def paper_source_table(record_ids: Stored, references: Stored) -> Flow:
    """Return each record with its paper, and its number of references that could not be resolved."""
    records = record_ids.select("record", "source", "source_id", "paper_id", "n_citations")
    unresolved = references.drop("citing_id").where(f"{_IS_CITATION} AND cited_id IS NULL")
    return with_count(records, "record", unresolved, "record", "unresolved_references")


def authorship_table(mentions: Flow, paper_ids: Flow, institutions: Flow) -> Flow:
    """Return one row for each position in each merged author list, with the institutions that any source gives.

    `paper_ids` maps each `paper` cluster to its id, and `institutions` maps each institution `cluster` to its id.

    The rows have `paper_id`, `position`, `author_id` and `affiliation_ids`.
    """
    slots = mentions.sql("SELECT DISTINCT paper, slot, author_id FROM piece")
    affiliated = mentions.sql("SELECT DISTINCT paper, slot, unnest(institutions) AS cluster FROM piece")
    with_ids = affiliated.broadcast_join(institutions, "cluster").drop("cluster")
    return cogroup("paper", slots=slots, affiliated=with_ids, papers=paper_ids).map(_merge_bylines)


def _merge_bylines(slots: pa.Table, affiliated: pa.Table, papers: pa.Table) -> pa.Table:
    """Return one partition's authorships: each position in a paper's author list, with its author and institutions."""
    authors = """
        SELECT key_of((paper, slot)) AS key, paper_id, slot AS position, min(author_id) AS author_id
        FROM slots JOIN papers USING (paper) GROUP BY ALL
    """
    keyed = with_columns(affiliated, key="key_of((paper, slot))")
    lists = collect_list(keyed, "key", "affiliation_ids", "affiliation_id")
    return join_tables(query(authors, slots=slots, papers=papers), lists, "key", outer=True)


def errata_table(record_ids: Stored, paper_ids: Flow, references: Stored) -> Flow:
    """Link each erratum to the papers that a source says it corrects, or else to the one that the linker found."""
    linked = record_ids.select("paper_id", "corrects").sql(
        "SELECT paper_id AS erratum_id, corrects AS paper FROM piece WHERE corrects IS NOT NULL"
    )
    stated = references.drop("record").sql(f"""
        SELECT IF(is_notice, citing_id, cited_id) AS erratum_id, IF(is_notice, cited_id, citing_id) AS paper_id
        FROM (SELECT *, relation = {_RELATIONS.index("erratum_for")} AS is_notice FROM piece)
        WHERE NOT {_IS_CITATION} AND citing_id != cited_id
    """)
    return cogroup("erratum_id", stated=stated, linked=linked.joined(paper_ids, "paper").drop("paper")).sql(
        "FROM stated UNION SELECT erratum_id, paper_id FROM linked ANTI JOIN stated USING (erratum_id)"
    )


def author_source_table(mentions: Flow, orcids: Flow) -> Flow:
    """Return the sources' ids of each author. `mentions` must be partitioned by author.

    ORCIDs are listed too, because a person may have two, and `authors` has room for only one.
    """
    of_sources = mentions.sql(
        "SELECT DISTINCT source, author_source_id AS source_id, author_id FROM piece WHERE author_source_id IS NOT NULL"
    )
    return of_sources + orcids.sql(f"SELECT '{ORCID}' AS source, orcid AS source_id, author_id FROM piece")


def source_id_table(items: Flow, key: str) -> Flow:
    """Return the sources' ids of each venue or institution. `key` is the name of its id column."""
    distinct_ids = f"SELECT DISTINCT source, source_id, {key} FROM piece WHERE source_id IS NOT NULL"
    return items.repartition(key).sql(distinct_ids)
