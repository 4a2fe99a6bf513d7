"""A plain SQL version of the shards, with their filter of authors who have three papers, to test them against."""

import pyarrow.parquet as pq

from oag.graph.lake.layout import Lake
from tests.lakes import query

EXPECTED = """
WITH prolific AS (
    SELECT author_id FROM authorships JOIN papers USING (paper_id) GROUP BY 1 HAVING count(DISTINCT family_id) >= 3
), kept AS (FROM authorships SEMI JOIN prolific USING (author_id))
SELECT paper_id, family_id, split, title, venue_id,
    (SELECT list(author_id ORDER BY position) FROM kept k WHERE k.paper_id = p.paper_id),
    (SELECT list_sort(list_distinct(flatten(list(affiliation_ids)))) FROM kept k WHERE k.paper_id = p.paper_id),
    (SELECT coalesce(list(field_id ORDER BY field_id), []) FROM paper_fields f WHERE f.paper_id = p.paper_id),
    (SELECT coalesce(list(cited_id ORDER BY cited_id), []) FROM citations WHERE citing_id = p.paper_id)
FROM papers p WHERE paper_id IN (SELECT paper_id FROM kept)
QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY coalesce(kind = 'preprint', false), paper_id) = 1
ORDER BY 1
"""


def expected_rows(lake):
    """Return the rows that the shards should have."""
    return [(*row[:5], list(dict.fromkeys(row[5])), *row[6:]) for row in query(lake, EXPECTED)]


def written_rows(lake):
    """Return the rows of the current snapshot's shards, in the same form."""

    def ids(named):
        return [entity["id"] for entity in named]

    return sorted(
        (
            *(row["paper_id"], row["family_id"], row["split"], row["title"], row["venue"] and row["venue"]["id"]),
            *(ids(row["authors"]), sorted(ids(row["affiliations"])), sorted(ids(row["fields"])), row["references"]),
        )
        for row in pq.read_table(Lake.at(lake).shards(Lake.at(lake).current())).to_pylist()
    )
