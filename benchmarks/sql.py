"""Spark SQL that the builders share. `@name` is a table, an earlier step or a setting.

What is taken as true is always a source's own statement: a DBLP person, an ORCID, a venue's id. Our linker says only
which records are one paper.
"""

from collections.abc import Callable

from oag.graph.schema.tables import HOMONYM_NUMBER

NOT_RESEARCH = "('proceedings', 'erratum', 'editorial')"
MOST_PAPERS = 100
"""Of one person, in a profile or a history."""


def lot(*columns: str) -> str:
    return f"xxhash64({', '.join(columns)}, @seed)"


def opaque(*columns: str) -> str:
    """An id that tells nothing."""
    return f"lower(lpad(hex({lot(*columns, repr('id'))}), 16, '0'))"


def bare(text: str) -> str:
    return rf"regexp_replace(lower({text}), r'[^\p{{L}}\p{{N}}]+', '')"


def first(rows: str, within: str, order: str, count: int | str = 1) -> str:
    """A query for the first rows of each group."""
    ranked = f"SELECT *, row_number() OVER (PARTITION BY {within} ORDER BY {order}) AS _rank FROM {rows}"
    return f"SELECT * EXCEPT (_rank) FROM ({ranked}) WHERE _rank <= {count}"


def listed(value: str, condition: str = "true") -> str:
    return f"sort_array(collect_set(IF({condition}, {value}, NULL)))"


def in_both_pools(query: Callable[[str], str]) -> str:
    """A query made once for the held-out papers and once for the others, from a condition on `is_held_out`.

    So no row mixes the two, and each pool has its own limit. `Task.divide_pools` then chooses among the rows.
    """
    return " UNION ALL ".join(
        f"SELECT *, {value} AS is_held_out FROM ({query(f'is_held_out = {value}')})" for value in ("true", "false")
    )


def claims(name: str = "block") -> str:
    """A query for who bears each `name` on each paper, by the word of DBLP or of ORCID."""
    return f"""
        SELECT block, work, place, system, person, year, split, is_held_out FROM (
            SELECT block, work, min(place) AS place, system, min(person) AS person FROM (
                SELECT {name} AS block, work, place, 'dblp' AS system, person FROM @slots WHERE is_vouched
                UNION ALL SELECT {name}, work, place, 'orcid', orcid FROM @slots WHERE orcid IS NOT NULL
            ) GROUP BY block, work, system HAVING count(*) = 1
        ) JOIN @works USING (work)"""


def namesakes(pool: str = "true") -> str:
    """A query for the papers of names that several people bear. DBLP's and ORCID's people are never mixed in a name."""
    return f"""
        WITH claims AS (SELECT * FROM @claims WHERE {pool}), chosen AS (
            SELECT block, max(struct(papers, system)).system AS system, max(papers) AS papers FROM (
                SELECT block, system, count(*) AS papers, count(DISTINCT person) AS people FROM claims GROUP BY 1, 2
            ) WHERE people > 1 AND papers > people AND papers <= 5000 AND block <> ''
            GROUP BY block ORDER BY {lot("block")} LIMIT @few
        )
        SELECT block, {opaque("person", "block")} AS person, work, {opaque("work")} AS paper_id, place, year, split
        FROM claims SEMI JOIN (
            SELECT * FROM (SELECT *, sum(papers) OVER (PARTITION BY 0 * papers ORDER BY {lot("block")}) AS so_far
            FROM chosen)
            WHERE so_far <= 5000 + 3 * @many
        ) USING (block, system)"""


def papers(chosen: str, keywords: str = "w.keywords", shown: str = "true", name: str = "name") -> str:
    """The table `PAPERS`, for rows of `paper_id` and `work`. A byline has the `name` of those who are `shown`."""
    return f"""
        WITH c AS (SELECT DISTINCT * FROM ({chosen})), bylines AS (
            SELECT paper_id, sort_array(collect_list(struct(place, struct({name} AS name, org) AS one))).one
                AS authors
            FROM c JOIN @slots USING (work) WHERE {shown} GROUP BY paper_id
        )
        SELECT paper_id, w.title, w.abstract, v.name AS venue, w.year, coalesce({keywords}, array()) AS keywords,
            coalesce(authors, array()) AS authors
        FROM c JOIN @works w USING (work) LEFT JOIN bylines USING (paper_id) LEFT JOIN @venues v USING (venue_id)"""


_NAME = r"trim(BOTH '_' FROM regexp_replace(lower(a.name), r'[^\p{L}]+', '_'))"
_NUMBER = f"r'{HOMONYM_NUMBER}'"
_STANDING = f"(SELECT * FROM @papers WHERE title IS NOT NULL AND coalesce(kind, '') NOT IN {NOT_RESEARCH})"

VENUED_BY_LINKER = """
    SELECT work, name AS venue FROM @works w JOIN @venues v USING (venue_id)
    WHERE NOT 'repository' <=> v.kind AND NOT 'preprint' <=> w.kind"""
STEPS = {
    # One paper for each family. One that repeats a text of a more exposed split counts as being in that split.
    "works": f"""
        SELECT paper_id AS work, family_id, title, abstract, keywords, year, kind, venue_id,
            CASE exposure WHEN 1 THEN 'train' WHEN 2 THEN 'valid' ELSE replace(split, 'holdout', 'test') END AS split,
            exposure IS NOT NULL AS is_repeat, p.split = 'holdout' AND exposure IS NULL AS is_held_out
        FROM ({first(_STANDING, "family_id", "kind <=> 'preprint', paper_id")}) p
        LEFT JOIN (SELECT family_id, min(exposure) AS exposure FROM @repeats GROUP BY 1) USING (family_id)""",
    "versions": "SELECT paper_id, work, p.year FROM @papers p JOIN @works USING (family_id)",
    # The records of the papers that stand for their families.
    "told": f"""
        SELECT source, source_id, work, doi, {bare("r.title")} AS title, r.year, venue, authors
        FROM @records r JOIN @paper_sources USING (source, source_id) JOIN @works ON work = paper_id""",
    "cites": """
        SELECT a.work AS citing, b.work AS cited, min(a.year) AS year
        FROM @citations JOIN @versions a ON citing_id = a.paper_id JOIN @versions b ON cited_id = b.paper_id
        WHERE a.work <> b.work AND a.year IS NOT NULL GROUP BY 1, 2""",
    # Venues as the source that places most papers has them.
    "venued": """
        WITH said AS (
            SELECT source, work, coalesce(venue.source_id, venue.name) AS venue, venue.name
            FROM @told JOIN @works USING (work) LEFT JOIN @venues v USING (venue_id)
            WHERE venue IS NOT NULL AND NOT 'repository' <=> v.kind AND NOT 'preprint' <=> @works.kind
        ), one AS (
            SELECT * FROM said
            SEMI JOIN (SELECT source FROM said GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1) USING (source)
        )
        SELECT work, min(name) AS venue
        FROM (SELECT work, venue FROM one) JOIN (SELECT venue, mode(name, true) AS name FROM one GROUP BY 1)
            USING (venue)
        GROUP BY work HAVING count(DISTINCT name) = 1""",
    # The byline of each work's leading record. The leading source is DBLP, or else the one with most author ids.
    # `others` are other sources' ids for the same place, where a DOI, or the title and year, show one paper.
    "slots": f"""
        WITH main AS (
            SELECT source AS main FROM @told GROUP BY 1
            ORDER BY source = 'dblp' DESC, count_if(exists(authors, a -> a.source_id IS NOT NULL)) DESC, 1 LIMIT 1
        ), signed AS (
            SELECT work, source, doi, title, year, place, a.position, a.name, a.source_id AS id, a.orcid, main,
                a.profile_name, {_NAME} AS block, substring_index(block, '_', -1) AS surname, standing = 1 AS leads,
                nullif(array_join(transform(a.affiliations, o -> coalesce(o.printed, o.name)), '; '), '') AS org
            FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY work ORDER BY source <> main, size(authors) DESC, source, source_id
                ) AS standing FROM @told CROSS JOIN main WHERE size(authors) > 0
            ) LATERAL VIEW posexplode(authors) AS place, a
        ), joined AS (
            SELECT work, max(IF(leads, struct(place, name, block, source, id, main, profile_name, doi, title, year),
                NULL)) AS l,
                surname, max(org) AS org, IF(count(DISTINCT orcid) = 1, max(orcid), NULL) AS orcid,
                collect_set(IF(id IS NULL, NULL, struct(source, id, name, doi, title, year))) AS ids
            FROM signed GROUP BY work, position, surname
        ), bins AS (
            SELECT DISTINCT regexp_replace(id, {_NUMBER}, '') AS bin FROM signed WHERE source = 'dblp'
                AND id RLIKE {_NUMBER}
        )
        SELECT work, l.place, l.name, l.block, surname, org, orcid, l.main,
            l.source = 'dblp' AND l.id IS NOT NULL AND (l.id RLIKE {_NUMBER} OR l.profile_name IS NOT NULL)
                AS is_vouched,
            IF(l.source = l.main AND (bin IS NULL OR is_vouched), l.id, NULL) AS person,
            array_distinct(transform(
                filter(ids, o -> o.source <> l.source AND (o.doi = l.doi OR (o.title = l.title AND o.year = l.year))),
                o -> struct(concat(o.source, ':', o.id) AS id, o.name AS name, (o.doi = l.doi) IS TRUE AS by_doi)
            )) AS others
        FROM joined LEFT JOIN bins ON bin = l.id AND l.source = 'dblp' WHERE l IS NOT NULL""",
    "people": """
        SELECT person, work, min(name) AS name, year, is_held_out
        FROM @slots JOIN @works USING (work) WHERE person IS NOT NULL GROUP BY ALL""",
    "claims": claims(),
    # Every way in which a user's file may name a paper. A title that two works share names neither.
    "handles": f"""
        WITH own AS (
            SELECT paper_id, explode(array(
                concat('id:', paper_id), concat('doi:', doi), concat('pmid:', pmid), concat('arxiv:', arxiv_id),
                concat('title:', {bare("title")})
            )) AS handle FROM @papers
            UNION ALL SELECT paper_id, concat(source, ':', source_id) FROM @paper_sources
            UNION ALL SELECT new_id, concat('id:', old_id) FROM @redirects
        )
        SELECT handle, min(work) AS work FROM own JOIN @versions USING (paper_id)
        WHERE handle IS NOT NULL GROUP BY 1 HAVING min(work) = max(work)""",
}
