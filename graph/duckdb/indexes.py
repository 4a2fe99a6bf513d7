"""The indexes of `oag.duckdb`, and the SQL that splits a text into words for them.

An index here is an ordinary table, sorted by the value that is looked up. DuckDB then skips nearly all its row groups,
so the macros stay fast on a large snapshot.
"""

from oag.graph.duckdb.queries import Query
from oag.graph.duckdb.text import unaccented
from oag.graph.schema.entities import TABLE_OF

STOP_WORDS = "a an and are as at by for from in into is its of on or the to via with".split()
IS_CONTENT_WORD = f"word NOT IN {tuple(STOP_WORDS)}"
"""An SQL condition: the column `word` is not a stop word."""
_SPECIAL_LETTERS = {
    "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ﬁ": "fi", "ﬂ": "fl",
}  # fmt: skip
"""The ASCII spellings of letters that `strip_accents` leaves unchanged."""
_UMLAUTS = {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}


def _replace_letters_sql(text: str, spellings: dict[str, str]) -> str:
    """Wrap the SQL expression `text` in calls that replace each letter by its spelling, such as `ß` by `ss`."""
    for letter, spelling in spellings.items():
        text = f"replace({text}, '{letter}', '{spelling}')"
    return text


def words_sql(text: str) -> str:
    """Return SQL for the list of a text's words, in lower case and without accents. A Chinese character is a word."""
    spaced = f"regexp_replace({unaccented(text)}, '(\\p{{Han}})', ' \\1 ', 'g')"
    is_ascii = f"strlen({text}) = length({text})"  # As many bytes as characters. Such a text needs no slow steps.
    plain = f"CASE WHEN {is_ascii} THEN lower({text}) ELSE {_replace_letters_sql(spaced, _SPECIAL_LETTERS)} END"
    return f"regexp_extract_all({plain}, '[\\pL\\pN]+')"


def expand_umlauts_sql(name: str) -> str:
    """Return SQL for a name in lower case, with its umlauts spelt out: `Müller` becomes `mueller`."""
    return _replace_letters_sql(f"nfc_normalize(lower({name}))", _UMLAUTS)


def _name_index_sql(kind: str, uses: str) -> str:
    """Return a query with a row for each word of each name of each venue or institution.

    The last column ranks the search results: it counts the rows of the table `uses` that have the entity's id.
    """
    return f"""
        WITH names AS (SELECT {kind}_id, name FROM {TABLE_OF[kind]} UNION SELECT {kind}_id, name FROM {kind}_names),
        counts AS (SELECT {kind}_id, count(*) AS n FROM {uses} GROUP BY 1)
        SELECT word, {kind}_id, name, coalesce(n, 0)
        FROM (SELECT unnest(list_distinct({words_sql("name")})) AS word, * FROM names)
        LEFT JOIN counts USING ({kind}_id)
        WHERE {IS_CONTENT_WORD}"""


INDEXES = {
    "paper_keys": Query(
        "An index of DOIs, PubMed ids and arXiv ids, for find_paper.",
        {"key": "The identifier.", "scheme": "doi, pmid or arxiv.", "paper_id": "The paper that has it."},
        " UNION ALL ".join(
            f"SELECT {column}, '{column.removesuffix('_id')}', paper_id FROM papers WHERE {column} IS NOT NULL"
            for column in ("doi", "pmid", "arxiv_id")
        ),
    ),
    "title_words": Query(
        "An index of the words of titles, for search_papers. The commonest English words are left out.",
        {"word": "A word, as words_of returns it.", "paper_id": "A paper with the word in its title."},
        f"FROM (SELECT unnest(list_distinct({words_sql('title')})) AS word, paper_id FROM papers) "
        f"WHERE {IS_CONTENT_WORD}",
    ),
    "name_words": Query(
        "An index of the words of people's names, in every spelling that a source gives, for find_author.",
        {"word": "A word, as words_of returns it.", "author_id": "A person with the word in their name."},
        f"""
        WITH names AS (SELECT name, author_id FROM authors UNION SELECT raw_name, author_id FROM mentions),
        spellings AS (
            SELECT author_id,
                concat_ws(' ', name, IF(strlen(name) > length(name), {expand_umlauts_sql("name")}, NULL)) AS name
            FROM names
        )
        SELECT DISTINCT word, author_id FROM (SELECT unnest({words_sql("name")}) AS word, author_id FROM spellings)
        WHERE strlen(word) > 1""",
    ),
    "institution_words": Query(
        "An index of the words of institutions' names, for find_institution.",
        {
            "word": "A word, as words_of returns it.",
            "affiliation_id": "An institution.",
            "name": "One of its names that has the word.",
            "n_authorships": "The number of authorships that list the institution.",
        },
        _name_index_sql("affiliation", "(SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships)"),
    ),
    "venue_words": Query(
        "An index of the words of venues' names, for find_venue.",
        {
            "word": "A word, as words_of returns it.",
            "venue_id": "A venue.",
            "name": "One of its names that has the word.",
            "n_papers": "The number of papers in the venue.",
        },
        _name_index_sql("venue", "papers"),
    ),
}
