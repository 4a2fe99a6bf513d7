"""The Spark SQL that several builders share.

In a query, `@name` is a snapshot table, an earlier step or a number. `@rows` is the setting `benchmarks.rows`, and
`@rows_x10`, `@rows_div4` and `@rows_div20` are ten times, a quarter and a twentieth of it. `@records` is the sources'
parsed records, and `@repeats` lists the families that repeat a title or abstract of an earlier split.

A *work* is the one paper that represents a family, and the column `work` is its `paper_id` in the snapshot. A work is
*held out* if no model of ours can have been trained on it. The works are divided into two *pools*: the held-out ones,
and all others. The splits are ordered by how much training sees of them: `train` is the earliest, and `test` the last.

Labels always come from a source's own statement, such as a DBLP person, an ORCID or a venue's id. Our linker only
decides which records are the same paper.
"""

from collections.abc import Callable

from oag.graph.schema.tables import HOMONYM_NUMBER

NON_RESEARCH_KINDS = "('proceedings', 'erratum', 'editorial')"
MAX_PAPERS_PER_PERSON = 100


def random_key(*columns: str) -> str:
    """Return an expression that hashes columns with the seed. Ordering by it is a repeatable shuffle."""
    return f"xxhash64({', '.join(columns)}, @seed)"


def opaque_id(*columns: str) -> str:
    """Return an expression for an id of 16 hex digits that does not reveal the columns it is made from."""
    return f"lower(lpad(hex({random_key(*columns, repr('id'))}), 16, '0'))"


def alphanumeric(text: str) -> str:
    """Return an expression for a text in lower case, with only its letters and digits."""
    return rf"regexp_replace(lower({text}), r'[^\p{{L}}\p{{N}}]+', '')"


def top_rows(relation: str, group_by: str, order_by: str, count: int = 1) -> str:
    """Return a query for the first `count` rows of each group."""
    ranked = f"SELECT *, row_number() OVER (PARTITION BY {group_by} ORDER BY {order_by}) AS _rank FROM {relation}"
    return f"SELECT * EXCEPT (_rank) FROM ({ranked}) WHERE _rank <= {count}"


def sorted_set(value: str, condition: str = "true") -> str:
    """Return an aggregate for the sorted distinct values of the rows that meet a condition."""
    return f"sort_array(collect_set(IF({condition}, {value}, NULL)))"


PAPER_ID = opaque_id("work")
"""The id that a work has in a benchmark set."""
WORK_LIST = sorted_set(f"struct({PAPER_ID} AS paper_id, work)")
"""An aggregate for a group's works, each with its id in the set."""


def in_both_pools(make_query: Callable[[str], str]) -> str:
    """Return SQL that runs a query twice: on the papers held out from all training, and on the other papers.

    `make_query` receives the condition that selects one of these two pools, and the column `is_held_out` says which a
    row came from. No row therefore mixes the pools, and each pool has its own limit. `Task.split_pools` later chooses
    among the rows.
    """
    return " UNION ALL ".join(
        f"SELECT *, {flag} AS is_held_out FROM ({make_query(f'is_held_out = {flag}')})" for flag in ("true", "false")
    )


def identities(name_key: str = "name_key") -> str:
    """Return a query for the person behind each author name on each paper, by each `system`: DBLP or ORCID.

    A name that occurs twice in one author list is left out.
    """
    return f"""
        SELECT name_key, work, author_index, system, person, year, split, is_held_out FROM (
            SELECT name_key, work, min(author_index) AS author_index, system, min(person) AS person FROM (
                SELECT {name_key} AS name_key, work, author_index, 'dblp' AS system, person
                FROM @mentions WHERE is_verified
                UNION ALL SELECT {name_key}, work, author_index, 'orcid', orcid FROM @mentions WHERE orcid IS NOT NULL
            ) GROUP BY name_key, work, system HAVING count(*) = 1
        ) JOIN @works USING (work)"""


def namesakes(pool: str = "true") -> str:
    """Return a query for the papers, and their true authors, under a sample of names that several people share.

    Each name uses only the system, DBLP or ORCID, that covers more of its works. Names are taken until the running
    total of their works reaches a limit. `pool` is a condition from `in_both_pools`. The window's `0 * papers` makes
    one partition, without Spark's warning about a window that has none.
    """
    return f"""
        WITH pooled AS (SELECT * FROM @identities WHERE {pool}), sampled AS (
            SELECT name_key, max(struct(papers, system)).system AS system, max(papers) AS papers FROM (
                SELECT name_key, system, count(*) AS papers, count(DISTINCT person) AS people FROM pooled GROUP BY 1, 2
            ) WHERE people > 1 AND papers > people AND papers <= 5000 AND name_key <> ''
            GROUP BY name_key ORDER BY {random_key("name_key")} LIMIT @rows_div20
        )
        SELECT name_key, {opaque_id("person", "name_key")} AS person, work, {PAPER_ID} AS paper_id, author_index,
            year, split
        FROM pooled SEMI JOIN (
            SELECT * FROM (
                SELECT *, sum(papers) OVER (PARTITION BY 0 * papers ORDER BY {random_key("name_key")}) AS running_total
                FROM sampled
            ) WHERE running_total <= 5000 + 3 * @rows_x10
        ) USING (name_key, system)"""


def papers(selection: str, keywords: str = "w.keywords", author_filter: str = "true", name: str = "name") -> str:
    """Return a query for a set's `papers` table: title, abstract, venue, year, keywords and authors.

    `selection` is a query for each paper's id in the set (`paper_id`) and in the snapshot (`work`). The other arguments
    are SQL expressions with which a builder hides the keywords, some authors or their full names.
    """
    return f"""
        WITH c AS (SELECT DISTINCT * FROM ({selection})), bylines AS (
            SELECT paper_id,
                sort_array(collect_list(struct(author_index, struct({name} AS name, org) AS author))).author AS authors
            FROM c JOIN @mentions USING (work) WHERE {author_filter} GROUP BY paper_id
        )
        SELECT paper_id, w.title, w.abstract, v.name AS venue, w.year, coalesce({keywords}, array()) AS keywords,
            coalesce(authors, array()) AS authors
        FROM c JOIN @works w USING (work) LEFT JOIN bylines USING (paper_id) LEFT JOIN @venues v USING (venue_id)"""


_NAME_KEY = r"trim(BOTH '_' FROM regexp_replace(lower(a.name), r'[^\p{L}]+', '_'))"  # "Wei Wang" gives wei_wang.
_HOMONYM = f"r'{HOMONYM_NUMBER}'"
_RESEARCH = f"(SELECT * FROM @papers WHERE title IS NOT NULL AND coalesce(kind, '') NOT IN {NON_RESEARCH_KINDS})"

SHARED_STEPS = {
    # One paper for each family, preferably not a preprint. A family that repeats the text of a paper in an earlier
    # split (`is_repeat`) counts as being in that split.
    "works": f"""
        SELECT paper_id AS work, family_id, title, abstract, keywords, year, kind, venue_id,
            CASE exposure WHEN 1 THEN 'train' WHEN 2 THEN 'valid' ELSE replace(split, 'holdout', 'test') END AS split,
            exposure IS NOT NULL AS is_repeat, p.split = 'holdout' AND exposure IS NULL AS is_held_out
        FROM ({top_rows(_RESEARCH, "family_id", "kind <=> 'preprint', paper_id")}) p
        LEFT JOIN (SELECT family_id, min(exposure) AS exposure FROM @repeats GROUP BY 1) USING (family_id)""",
    # Every paper, with the work of its family.
    "versions": "SELECT paper_id, work, p.year FROM @papers p JOIN @works USING (family_id)",
    # The sources' records of each work.
    "work_records": f"""
        SELECT source, source_id, work, doi, {alphanumeric("r.title")} AS title, r.year, venue, authors
        FROM @records r JOIN @paper_sources USING (source, source_id) JOIN @works ON work = paper_id""",
    # The citations between works, each dated by the earliest version that cites.
    "cites": """
        SELECT a.work AS citing, b.work AS cited, min(a.year) AS year
        FROM @citations JOIN @versions a ON citing_id = a.paper_id JOIN @versions b ON cited_id = b.paper_id
        WHERE a.work <> b.work AND a.year IS NOT NULL GROUP BY 1, 2""",
    # The name of each work's venue, according to the source that gives a venue for the most works.
    "work_venues": """
        WITH raw AS (
            SELECT source, work, coalesce(venue.source_id, venue.name) AS venue, venue.name
            FROM @work_records JOIN @works USING (work) LEFT JOIN @venues v USING (venue_id)
            WHERE venue IS NOT NULL AND NOT 'repository' <=> v.kind AND NOT 'preprint' <=> @works.kind
        ), main AS (
            SELECT * FROM raw
            SEMI JOIN (SELECT source FROM raw GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1) USING (source)
        )
        SELECT work, min(name) AS venue
        FROM (SELECT work, venue FROM main) JOIN (SELECT venue, mode(name, true) AS name FROM main GROUP BY 1)
            USING (venue)
        GROUP BY work HAVING count(DISTINCT name) = 1""",
    # One row for each author of each work's leading record (`l`), which comes from the main source if possible. The
    # main source is DBLP, or else the source with the most author ids.
    # - `person` is the main source's author id. It is null for a DBLP "bin": the unnumbered page on which DBLP collects
    #   the unsorted papers of a name that also has numbered people.
    # - `is_verified` says that DBLP has numbered this person, or keeps a record of them.
    # - `other_ids` are other sources' ids for the same position and surname, where the DOI, or the title and year,
    #   confirm that the records are the same paper.
    "mentions": f"""
        WITH main AS (
            SELECT source AS main_source FROM @work_records GROUP BY 1
            ORDER BY source = 'dblp' DESC, count_if(exists(authors, a -> a.source_id IS NOT NULL)) DESC, 1 LIMIT 1
        ), raw AS (
            SELECT work, source, doi, title, year, author_index, a.position, a.name, a.source_id AS id, a.orcid,
                main_source, a.profile_name, {_NAME_KEY} AS name_key, substring_index(name_key, '_', -1) AS surname,
                record_rank = 1 AS is_leading,
                nullif(array_join(transform(a.affiliations, o -> coalesce(o.printed, o.name)), '; '), '') AS org
            FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY work ORDER BY source <> main_source, size(authors) DESC, source, source_id
                ) AS record_rank FROM @work_records CROSS JOIN main WHERE size(authors) > 0
            ) LATERAL VIEW posexplode(authors) AS author_index, a
        ), merged AS (
            SELECT work, max(IF(
                is_leading, struct(author_index, name, name_key, source, id, main_source, profile_name, doi, title,
                year), NULL)) AS l, surname, max(org) AS org, IF(count(DISTINCT orcid) = 1, max(orcid), NULL) AS orcid,
                collect_set(IF(id IS NULL, NULL, struct(source, id, name, doi, title, year))) AS ids
            FROM raw GROUP BY work, position, surname
        ), bins AS (
            SELECT DISTINCT regexp_replace(id, {_HOMONYM}, '') AS bin
            FROM raw WHERE source = 'dblp' AND id RLIKE {_HOMONYM}
        )
        SELECT work, l.author_index, l.name, l.name_key, surname, org, orcid, l.main_source,
            l.source = 'dblp' AND l.id IS NOT NULL AND (l.id RLIKE {_HOMONYM} OR l.profile_name IS NOT NULL)
                AS is_verified,
            IF(l.source = l.main_source AND (bin IS NULL OR is_verified), l.id, NULL) AS person,
            array_distinct(transform(
                filter(ids, o -> o.source <> l.source AND (o.doi = l.doi OR (o.title = l.title AND o.year = l.year))),
                o -> struct(concat(o.source, ':', o.id) AS id, o.name AS name, (o.doi = l.doi) IS TRUE AS by_doi)
            )) AS other_ids
        FROM merged LEFT JOIN bins ON bin = l.id AND l.source = 'dblp' WHERE l IS NOT NULL""",
    # The works of each person who has an id in the main source.
    "person_works": """
        SELECT person, work, min(name) AS name, year, is_held_out
        FROM @mentions JOIN @works USING (work) WHERE person IS NOT NULL GROUP BY ALL""",
    # The person behind each full name on each work.
    "identities": identities(),
    # Every key by which a user's log may name a work. A key that two works share, such as a title, names neither.
    "paper_keys": f"""
        WITH all_keys AS (
            SELECT paper_id, explode(array(
                concat('id:', paper_id), concat('doi:', doi), concat('pmid:', pmid), concat('arxiv:', arxiv_id),
                concat('title:', {alphanumeric("title")})
            )) AS key FROM @papers
            UNION ALL SELECT paper_id, concat(source, ':', source_id) FROM @paper_sources
            UNION ALL SELECT new_id, concat('id:', old_id) FROM @redirects
        )
        SELECT key, min(work) AS work FROM all_keys JOIN @versions USING (paper_id)
        WHERE key IS NOT NULL GROUP BY 1 HAVING min(work) = max(work)""",
}
