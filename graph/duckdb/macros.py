"""The SQL macros of `oag.duckdb`, which look up papers, people, venues, institutions and funders.

DuckDB pastes a macro's arguments into its body. An argument may be a column of the caller's query, and a column of ours
with the same name would hide it. So each macro reads its arguments in a query that has no FROM (`_input`), which comes
first wherever it is joined. For the same reason, our own aliases begin with an underscore.
"""

from oag.graph.duckdb.indexes import IS_CONTENT_WORD, expand_umlauts_sql, words_sql
from oag.graph.duckdb.queries import Macro
from oag.graph.schema.entities import TABLE_OF

# The ways to read the argument of find_paper: as one of our ids, as `scheme:id`, as a DOI (alone or in a URL, without
# the punctuation that may follow it), and as an arXiv id (without its URL, its version and `.pdf`).
_IDENTIFIER = "trim(identifier::VARCHAR)"
_NUMBER = f"try_cast(regexp_extract({_IDENTIFIER}, '^[0-9]+$') AS BIGINT)"
_SCHEME = f"lower(regexp_extract({_IDENTIFIER}, '^([A-Za-z]+):', 1))"
_BARE_ID = f"regexp_replace({_IDENTIFIER}, '^[A-Za-z]+: *', '')"
_DOI = f"rtrim(regexp_extract(replace(lower({_IDENTIFIER}), '%2f', '/'), '(^|[/: ])(10\\.[0-9.]+/\\S+)', 2), '.,;')"
_ARXIV = f"regexp_replace(lower({_BARE_ID}), '^.*arxiv\\.org/(abs|pdf)/|v[0-9]+$|(v[0-9]+)?\\.pdf$', '', 'g')"

_SPLIT_INITIALS = r"regexp_replace(wanted, '(\p{Ll},? +[A-Z])([A-Z])([A-Z]?)\.? *$', '\1 \2 \3')"
"""The argument of find_author with its initials separated: PubMed's `Smith JB` becomes `Smith J B`."""
_PAPER_COLUMNS = "p.paper_id, p.title, p.year, p.doi, p.n_citations"
_ID_TABLES = TABLE_OF | {"family": "families"}

# Joins that give each `node` of an ego network its neighbours, in the column `neighbour`.
_JOIN_CITATIONS = """JOIN (
    SELECT citing_id AS origin, cited_id AS neighbour FROM citations UNION ALL SELECT cited_id, citing_id FROM citations
) ON origin = node"""
_JOIN_COAUTHORS = """JOIN authorships s ON s.author_id = node
    JOIN (SELECT paper_id, author_id AS neighbour FROM authorships) o ON o.paper_id = s.paper_id"""


def _resolve_id_sql(any_id: str, *kinds: str) -> str:
    """Return SQL that follows a redirect, keeps a current id of one of the `kinds`, and gives null for any other id."""
    current_ids = "".join(f" UNION ALL SELECT {kind}_id, {kind}_id FROM {_ID_TABLES[kind]}" for kind in kinds)
    return f"""(
        SELECT max(_live_id) FROM (SELECT old_id AS _known_id, new_id AS _live_id FROM redirects{current_ids})
        WHERE _known_id = {any_id}::BIGINT
    )"""


def _ego_sql(kind: str, join_neighbours: str) -> str:
    """Return a breadth-first search that gives each node within `hops` of `centre`, with its distance."""
    return f"""
        WITH RECURSIVE _reached(node, distance, max_distance) AS (
            SELECT {_resolve_id_sql("centre", kind)}, 0, hops
            UNION SELECT neighbour, distance + 1, max_distance FROM _reached {join_neighbours}
                WHERE distance < max_distance
        ) SELECT node AS {kind}_id, min(distance) AS distance FROM _reached GROUP BY 1"""


def _has_initials_sql(name: str) -> str:
    """Return an SQL condition that the `name` has a word for each initial in the search terms, the column `_words`.

    A word that was searched for in full does not count, so `S Smith` does not match `John Smith`.
    """
    return f"""list_has_all(
        [word[1] FOR word IN words_of({name}) IF strlen(word) = 1 OR NOT list_contains(_words, word)],
        [word FOR word IN _words IF strlen(word) = 1]
    )"""


def _find_by_name_sql(kind: str, index: str, count_column: str, key_column: str, key_pattern: str) -> str:
    """Return the body of find_venue or find_institution.

    If the argument matches `key_pattern`, it is looked up in `key_column` (the ISSN or the ROR id), and the search is
    for the name found there. Otherwise the search is for the argument's own words. A name matches if `index` has all
    the words for it. Each entity appears once, with its best matching name in `found_as`.
    """
    table = TABLE_OF[kind]
    return f"""TABLE WITH _input AS (
            SELECT words_of(wanted) AS _words, regexp_extract(lower(trim(wanted::VARCHAR)), '{key_pattern}', 1) AS _key
        ), _by_key AS (
            SELECT {kind}_id AS _id, name FROM _input JOIN {table} ON lower({key_column}) = _key
        ), _terms AS (
            SELECT word, count(*) OVER () AS _n_terms
            FROM (
                SELECT DISTINCT unnest(words_of(name)) AS word FROM (SELECT min(name) AS name FROM _by_key)
                UNION SELECT unnest(_words) FROM _input WHERE _key = ''
            ) WHERE {IS_CONTENT_WORD}
        ), _matches AS (
            SELECT {kind}_id AS _id, name AS found_as, {count_column} FROM _terms JOIN {index} USING (word)
            GROUP BY 1, 2, 3, _n_terms HAVING count(*) = _n_terms
        )
        SELECT e.*, {count_column}, found_as FROM _input, _matches JOIN {table} e ON e.{kind}_id = _id
        WHERE _key IN ('', lower(e.{key_column}))
        QUALIFY row_number() OVER (
            PARTITION BY _id ORDER BY words_of(found_as) = _words DESC, found_as = e.name DESC,
                length(found_as), found_as
        ) = 1
        ORDER BY words_of(e.name) = _words DESC, words_of(found_as) = _words DESC, {count_column} DESC, _id"""


_ROR_PATTERN = r"^(?:.*ror\.org/)?(0[a-z0-9]{6}[0-9]{2})$"

MACROS = {
    "words_of": Macro(
        "written",
        "The words of a text, in lower case and without accents.",
        "SELECT words_of('Gödel, Escher, Bach')",
        words_sql("written::VARCHAR"),
    ),
    "resolve_id": Macro(
        "any_id",
        "The id itself if it is still in use, or else the id that replaced it. Null if it is gone or unknown.",
        "SELECT resolve_id(42)",
        _resolve_id_sql("any_id", *_ID_TABLES),
    ),
    "find_paper": Macro(
        "identifier",
        "The paper with this paper_id (old or current), DOI, pmid:N, arxiv:N, or source's id (with or without "
        "`source:`). A bare number may match several papers: found_by says how each matched, and paper_id comes first.",
        "FROM find_paper('https://doi.org/10.1109/TVCG.2011.185')",
        f"""TABLE WITH _input AS (
            SELECT coalesce(nullif({_DOI}, ''), {_ARXIV}) AS _key, {_SCHEME} AS _scheme, {_BARE_ID} AS _bare_id
        ), _matches AS (
            SELECT {_resolve_id_sql(_NUMBER, "paper")}, 'paper_id'
            UNION ALL SELECT paper_id, scheme FROM _input JOIN paper_keys ON key = _key
                WHERE scheme = 'doi' OR _scheme IN ('', 'http', 'https', scheme)
            UNION ALL SELECT paper_id, source FROM _input JOIN paper_sources ON source_id = _bare_id
                WHERE _scheme IN ('', source)
        )
        SELECT {_PAPER_COLUMNS}, found_by FROM _matches m(paper_id, found_by) JOIN papers p ON p.paper_id = m.paper_id
        QUALIFY row_number() OVER (
            PARTITION BY p.paper_id ORDER BY found_by != 'paper_id', found_by != 'doi', found_by
        ) = 1
        ORDER BY found_by != 'paper_id', p.paper_id""",
    ),
    "search_papers": Macro(
        "wanted",
        "The papers whose titles contain all these words, ignoring order, case and accents. Titles with no other "
        "words come first, and then the most cited papers.",
        "FROM search_papers('data driven documents') LIMIT 10",
        f"""TABLE WITH _input AS (SELECT words_of(wanted) AS _words), _terms AS (
            SELECT word, count(*) OVER () AS _n_terms FROM (SELECT DISTINCT unnest(_words) AS word FROM _input)
            WHERE {IS_CONTENT_WORD}
        ), _matches AS (
            SELECT paper_id FROM _terms JOIN title_words USING (word)
            GROUP BY paper_id, _n_terms HAVING count(*) = _n_terms
        )
        SELECT {_PAPER_COLUMNS} FROM _input, _matches JOIN papers p ON p.paper_id = _matches.paper_id
        ORDER BY list_has_all(_words, words_of(p.title)) DESC, p.n_citations DESC, p.paper_id""",
    ),
    "find_author": Macro(
        "wanted",
        "The people whose names contain these words, ignoring order, case and accents. A single letter is an initial, "
        "and `Smith JB` is also read as two initials. Exact matches come first, and then those with the most papers.",
        "FROM find_author('Shneiderman, B.')",
        # The name is tried in three spellings. Whole words are looked up in the index, and initials are checked after.
        f"""TABLE WITH _input AS (
            SELECT words_of(wanted) AS _typed, words_of({expand_umlauts_sql("wanted")}) AS _expanded,
                words_of({_SPLIT_INITIALS}) AS _split
        ), _spellings AS (
            SELECT _expanded AS _words FROM _input UNION SELECT _typed FROM _input UNION SELECT _split FROM _input
        ), _terms AS (
            SELECT *, count(*) OVER (PARTITION BY _words) AS _n_terms
            FROM (SELECT DISTINCT _words, unnest(_words) AS word FROM _spellings) WHERE strlen(word) > 1
        ), _matches AS (
            SELECT author_id, _words FROM _terms JOIN name_words USING (word)
            GROUP BY author_id, _words, _n_terms HAVING count(*) = _n_terms
        )
        SELECT a.* FROM _input, _matches JOIN authors a ON a.author_id = _matches.author_id
        WHERE {_has_initials_sql("a.name")} AND {_has_initials_sql(expand_umlauts_sql("a.name"))}
        QUALIFY row_number() OVER (PARTITION BY a.author_id) = 1
        ORDER BY list_sort(_typed) = list_sort(words_of(a.name)) DESC, a.n_papers DESC, a.author_id""",
    ),
    "find_institution": Macro(
        "wanted",
        "The institutions with this ROR id, or with a name or acronym that contains these words, ignoring order, case "
        "and accents. Exact matches come first, and then those with the most authorships.",
        "FROM find_institution('carnegie mellon')",
        _find_by_name_sql("affiliation", "institution_words", "n_authorships", "ror", _ROR_PATTERN),
    ),
    "find_venue": Macro(
        "wanted",
        "The venues with this ISSN, or with a name, former name or acronym that contains these words, ignoring order, "
        "case and accents. Exact matches come first, and then those with the most papers.",
        "FROM find_venue('NIPS')",
        _find_by_name_sql("venue", "venue_words", "n_papers", "issn", "^([0-9]{4}-[0-9]{3}[0-9x])$"),
    ),
    "find_funder": Macro(
        "wanted",
        "The funders with this funder DOI, ROR id or OpenAlex id, or with a name that contains these words, ignoring "
        "order, case and accents. Those with the most papers come first.",
        "FROM find_funder('national science foundation')",
        """TABLE WITH _input AS (SELECT words_of(wanted) AS _words, lower(trim(wanted::VARCHAR)) AS _key)
        SELECT f.*, (SELECT count(DISTINCT paper_id) FROM paper_funders p WHERE p.funder_id = f.funder_id) AS n_papers
        FROM _input, funders f
        WHERE ends_with(_key, f.doi) OR ends_with(_key, f.ror)
            OR EXISTS (FROM funder_sources s WHERE s.funder_id = f.funder_id AND ends_with(_key, lower(s.source_id)))
            OR (_words != [] AND list_has_all(words_of(f.name), _words))
        ORDER BY n_papers DESC, f.funder_id""",
    ),
    "paper_ego": Macro(
        "centre, hops",
        "The papers within `hops` citations of the paper `centre`, in either direction, each with its distance.",
        "FROM paper_ego(42, 2)",
        f"""TABLE SELECT {_PAPER_COLUMNS}, distance FROM ({_ego_sql("paper", _JOIN_CITATIONS)}) e
        JOIN papers p ON e.paper_id = p.paper_id ORDER BY distance, p.paper_id""",
    ),
    "author_ego": Macro(
        "centre, hops",
        "The people within `hops` co-authorships of the person `centre`, each with their distance.",
        "FROM author_ego(4242, 2)",
        f"""TABLE SELECT a.author_id, a.name, a.n_papers, distance FROM ({_ego_sql("author", _JOIN_COAUTHORS)}) e
        JOIN authors a ON e.author_id = a.author_id ORDER BY distance, a.author_id""",
    ),
}
