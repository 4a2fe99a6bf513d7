"""Finding things.

An argument may be the caller's column, which a column of ours would hide. So it is read in a query with no FROM, and
that comes first wherever it is joined.
"""

from oag.graph.duckdb.indexes import IS_TELLING, spelt_out, words
from oag.graph.duckdb.queries import Macro
from oag.graph.schema.entities import TABLE_OF

_TEXT = "trim(identifier::VARCHAR)"
_NUMBER = f"try_cast(regexp_extract({_TEXT}, '^[0-9]+$') AS BIGINT)"
_SCHEME = f"lower(regexp_extract({_TEXT}, '^([A-Za-z]+):', 1))"
_OWN = f"regexp_replace({_TEXT}, '^[A-Za-z]+: *', '')"
_DOI = f"rtrim(regexp_extract(replace(lower({_TEXT}), '%2f', '/'), '(^|[/: ])(10\\.[0-9.]+/\\S+)', 2), '.,;')"
_ARXIV = f"regexp_replace(lower({_OWN}), '^.*arxiv\\.org/(abs|pdf)/|v[0-9]+$|(v[0-9]+)?\\.pdf$', '', 'g')"
_PARTED = r"regexp_replace(wanted, '(\p{Ll},? +[A-Z])([A-Z])([A-Z]?)\.? *$', '\1 \2 \3')"
"""A name whose initials are run together, as PubMed prints them, with those apart."""
_CARD = "p.paper_id, p.title, p.year, p.doi, p.n_citations"
_TABLE_OF = TABLE_OF | {"family": "families"}


def _resolved(any_id: str, *kinds: str) -> str:
    """The live id for a redirected id or for a live one of these kinds, and otherwise null."""
    live = "".join(f" UNION ALL SELECT {kind}_id, {kind}_id FROM {_TABLE_OF[kind]}" for kind in kinds)
    return f"""(
        SELECT max(_live_id) FROM (SELECT old_id AS _known_id, new_id AS _live_id FROM redirects{live})
        WHERE _known_id = {any_id}::BIGINT
    )"""


def _ego(kind: str, neighbours: str) -> str:
    """Breadth first. `neighbours` gives `other` for each node in the step before."""
    return f"""
        WITH RECURSIVE near(node, distance, furthest) AS (
            SELECT {_resolved("centre", kind)}, 0, hops
            UNION SELECT other, distance + 1, furthest FROM near {neighbours} WHERE distance < furthest
        ) SELECT node AS {kind}_id, min(distance) AS distance FROM near GROUP BY 1"""


def _has_initials(name: str) -> str:
    """Whether the single letters of `_words` start words of the name that were not asked for whole."""
    return f"""list_has_all(
        [word[1] FOR word IN words_of({name}) IF strlen(word) = 1 OR NOT list_contains(_words, word)],
        [word FOR word IN _words IF strlen(word) = 1]
    )"""


def _find(kind: str, index: str, count: str, column: str, pattern: str) -> str:
    """The venues or institutions with a name that has the wanted words, or whose `column` is in the wanted text."""
    return f"""TABLE WITH given AS (
            SELECT words_of(wanted) AS _words, regexp_extract(lower(trim(wanted::VARCHAR)), '{pattern}', 1) AS _key
        ), names AS (
            SELECT {kind}_id AS _id, name FROM given JOIN {kind}s ON lower({column}) = _key
        ), asked AS (
            SELECT word, count(*) OVER () AS needed
            FROM (
                SELECT DISTINCT unnest(words_of(name)) AS word FROM (SELECT min(name) AS name FROM names)
                UNION SELECT unnest(_words) FROM given WHERE _key = ''
            ) WHERE {IS_TELLING}
        ), found AS (
            SELECT {kind}_id AS _id, name AS found_as, {count} FROM asked JOIN {index} USING (word)
            GROUP BY 1, 2, 3, needed HAVING count(*) = needed
        )
        SELECT e.*, {count}, found_as FROM given, found JOIN {kind}s e ON e.{kind}_id = _id
        WHERE _key IN ('', lower(e.{column}))
        QUALIFY row_number() OVER (
            PARTITION BY _id ORDER BY words_of(found_as) = _words DESC, found_as = e.name DESC,
                length(found_as), found_as
        ) = 1
        ORDER BY words_of(e.name) = _words DESC, words_of(found_as) = _words DESC, {count} DESC, _id"""


_BY_CITATION = """JOIN (
    SELECT citing_id AS own, cited_id AS other FROM citations UNION ALL SELECT cited_id, citing_id FROM citations
) ON own = node"""
_BY_BYLINE = """JOIN authorships s ON s.author_id = node
    JOIN (SELECT paper_id, author_id AS other FROM authorships) o ON o.paper_id = s.paper_id"""

MACROS = {
    "words_of": Macro(
        "written",
        "The words of a text, in lower case and without accents.",
        "SELECT words_of('Gödel, Escher, Bach')",
        words("written::VARCHAR"),
    ),
    "resolve_id": Macro(
        "any_id",
        "A live id as it is, or the one that replaces an old id. Null for an id that is gone or unknown.",
        "SELECT resolve_id(42)",
        _resolved("any_id", *_TABLE_OF),
    ),
    "find_paper": Macro(
        "identifier",
        "The paper with an id of ours, old or live, a DOI, pmid:N, arxiv:N, or a source's id, with or without "
        "`source:`. A bare number may mean several: found_by says which, and ours comes first.",
        "FROM find_paper('https://doi.org/10.1109/TVCG.2011.185')",
        f"""TABLE WITH given AS (
            SELECT coalesce(nullif({_DOI}, ''), {_ARXIV}) AS _key, {_SCHEME} AS _scheme, {_OWN} AS _own
        ), found AS (
            SELECT {_resolved(_NUMBER, "paper")}, 'paper_id'
            UNION ALL SELECT paper_id, scheme FROM given JOIN paper_keys ON key = _key
                WHERE scheme = 'doi' OR _scheme IN ('', 'http', 'https', scheme)
            UNION ALL SELECT paper_id, source FROM given JOIN paper_sources ON source_id = _own
                WHERE _scheme IN ('', source)
        )
        SELECT {_CARD}, found_by FROM found f(paper_id, found_by) JOIN papers p ON p.paper_id = f.paper_id
        QUALIFY row_number() OVER (
            PARTITION BY p.paper_id ORDER BY found_by != 'paper_id', found_by != 'doi', found_by
        ) = 1
        ORDER BY found_by != 'paper_id', p.paper_id""",
    ),
    "search_papers": Macro(
        "wanted",
        "The papers whose titles have all these words, in any order, case or accents. A title with no other word "
        "comes first, and then the most cited.",
        "FROM search_papers('data driven documents') LIMIT 10",
        f"""TABLE WITH given AS (SELECT words_of(wanted) AS _words), asked AS (
            SELECT word, count(*) OVER () AS needed FROM (SELECT DISTINCT unnest(_words) AS word FROM given)
            WHERE {IS_TELLING}
        ), found AS (
            SELECT paper_id FROM asked JOIN title_words USING (word) GROUP BY paper_id, needed HAVING count(*) = needed
        )
        SELECT {_CARD} FROM given, found JOIN papers p ON p.paper_id = found.paper_id
        ORDER BY list_has_all(_words, words_of(p.title)) DESC, p.n_citations DESC, p.paper_id""",
    ),
    "find_author": Macro(
        "wanted",
        "The people with these words in their name, in any order, case or accents. A single letter is an initial, "
        "and `Smith JB` may have two. The very name comes first, and then the most papers.",
        "FROM find_author('Shneiderman, B.')",
        f"""TABLE WITH given AS (
            SELECT words_of(wanted) AS _typed, words_of({spelt_out("wanted")}) AS _spelt, words_of({_PARTED}) AS _parted
        ), ways AS (
            SELECT _spelt AS _words FROM given UNION SELECT _typed FROM given UNION SELECT _parted FROM given
        ), whole AS (
            SELECT *, count(*) OVER (PARTITION BY _words) AS needed
            FROM (SELECT DISTINCT _words, unnest(_words) AS word FROM ways) WHERE strlen(word) > 1
        ), found AS (
            SELECT author_id, _words FROM whole JOIN name_words USING (word)
            GROUP BY author_id, _words, needed HAVING count(*) = needed
        )
        SELECT a.* FROM given, found JOIN authors a ON a.author_id = found.author_id
        WHERE {_has_initials("a.name")} AND {_has_initials(spelt_out("a.name"))}
        QUALIFY row_number() OVER (PARTITION BY a.author_id) = 1
        ORDER BY list_sort(_typed) = list_sort(words_of(a.name)) DESC, a.n_papers DESC, a.author_id""",
    ),
    "find_institution": Macro(
        "wanted",
        "The institutions with these words in any of their names or acronyms, in any order, case or accents, or with "
        "this ROR id. Those with the very name come first, and then the most authorships.",
        "FROM find_institution('carnegie mellon')",
        _find("affiliation", "institution_words", "n_authorships", "ror", r"^(?:.*ror\.org/)?(0[a-z0-9]{6}[0-9]{2})$"),
    ),
    "find_venue": Macro(
        "wanted",
        "The venues with these words in any of their names, former names or acronyms, in any order, case or accents, "
        "or with this ISSN. Those with the very name come first, and then the most papers.",
        "FROM find_venue('NIPS')",
        _find("venue", "venue_words", "n_papers", "issn", "^([0-9]{4}-[0-9]{3}[0-9x])$"),
    ),
    "paper_ego": Macro(
        "centre, hops",
        "The papers within so many citations of a paper, in either direction, each with its distance.",
        "FROM paper_ego(42, 2)",
        f"""TABLE SELECT {_CARD}, distance FROM ({_ego("paper", _BY_CITATION)}) e
        JOIN papers p ON e.paper_id = p.paper_id ORDER BY distance, p.paper_id""",
    ),
    "author_ego": Macro(
        "centre, hops",
        "The people within so many shared bylines of a person, each with their distance.",
        "FROM author_ego(4242, 2)",
        f"""TABLE SELECT a.author_id, a.name, a.n_papers, distance FROM ({_ego("author", _BY_BYLINE)}) e
        JOIN authors a ON e.author_id = a.author_id ORDER BY distance, a.author_id""",
    ),
}
