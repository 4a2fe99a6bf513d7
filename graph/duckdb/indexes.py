"""The indexes of `oag.duckdb`, and the SQL that splits a text into words for them.

An index here is an ordinary table, sorted by the value that is looked up. DuckDB then skips nearly all its row groups,
so the macros stay fast on a large snapshot.
"""

from typing import NamedTuple

from oag.graph.duckdb.engine import computed_sql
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


class IndexSteps(NamedTuple):
    """The queries that compute an index, in DuckDB or on Spark. All but `tokens` are in portable SQL."""

    entries: str
    """The rows of the index. If there are `texts`, it reads their words from the table `tokens`."""
    texts: str = ""
    """The texts to split into words."""
    tokens: str = ""
    """A row for each word of the texts, which it reads from the table `batch`."""

    @property
    def sql(self) -> str:
        """All the steps as one DuckDB query."""
        if not self.texts:
            return self.entries
        return f"WITH tokens AS NOT MATERIALIZED ({computed_sql(self.texts, self.tokens)}) {self.entries}"


def _content_words_sql(text: str, columns: str) -> str:
    """Return a query with a row for each distinct word of the column `text` of `batch`, except the stop words."""
    words = f"SELECT unnest(list_distinct({words_sql(text)})) AS word, {columns} FROM batch"
    return f"FROM ({words}) WHERE {IS_CONTENT_WORD}"


def _name_index_steps(kind: str, uses: str) -> IndexSteps:
    """Return the steps of an index with a row for each word of each name of each venue or institution.

    The last column ranks the search results: it counts the rows of the table `uses` that have the entity's id.
    """
    counts = f"SELECT {kind}_id, count(*) AS n FROM {uses} GROUP BY 1"
    return IndexSteps(
        texts=f"SELECT {kind}_id, name FROM {TABLE_OF[kind]} UNION SELECT {kind}_id, name FROM {kind}_names",
        tokens=_content_words_sql("name", f"{kind}_id, name"),
        entries=f"SELECT word, {kind}_id, name, coalesce(n, 0) FROM tokens LEFT JOIN ({counts}) USING ({kind}_id)",
    )


INDEX_STEPS = {
    "paper_keys": IndexSteps(
        entries=" UNION ALL ".join(
            f"SELECT {column}, '{column.removesuffix('_id')}', paper_id FROM papers WHERE {column} IS NOT NULL"
            for column in ("doi", "pmid", "arxiv_id")
        )
    ),
    "title_words": IndexSteps(
        texts="SELECT paper_id, title FROM papers",
        tokens=_content_words_sql("title", "paper_id"),
        entries="SELECT word, paper_id FROM tokens",
    ),
    "name_words": IndexSteps(
        texts="SELECT name, author_id FROM authors UNION SELECT raw_name, author_id FROM mentions",
        tokens=f"""
        WITH spellings AS (
            SELECT author_id,
                concat_ws(' ', name, IF(strlen(name) > length(name), {expand_umlauts_sql("name")}, NULL)) AS name
            FROM batch
        )
        FROM (SELECT unnest({words_sql("name")}) AS word, author_id FROM spellings) WHERE strlen(word) > 1""",
        entries="SELECT DISTINCT word, author_id FROM tokens",
    ),
    "institution_words": _name_index_steps(
        "affiliation", "(SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships)"
    ),
    "venue_words": _name_index_steps("venue", "papers"),
}
INDEXES = {
    "paper_keys": Query(
        "An index of DOIs, PubMed ids and arXiv ids, for find_paper.",
        {"key": "The identifier.", "scheme": "doi, pmid or arxiv.", "paper_id": "The paper that has it."},
        INDEX_STEPS["paper_keys"].sql,
    ),
    "title_words": Query(
        "An index of the words of titles, for search_papers. The commonest English words are left out.",
        {"word": "A word, as words_of returns it.", "paper_id": "A paper with the word in its title."},
        INDEX_STEPS["title_words"].sql,
    ),
    "name_words": Query(
        "An index of the words of people's names, in every spelling that a source gives, for find_author.",
        {"word": "A word, as words_of returns it.", "author_id": "A person with the word in their name."},
        INDEX_STEPS["name_words"].sql,
    ),
    "institution_words": Query(
        "An index of the words of institutions' names, for find_institution.",
        {
            "word": "A word, as words_of returns it.",
            "affiliation_id": "An institution.",
            "name": "One of its names that has the word.",
            "n_authorships": "The number of authorships that list the institution.",
        },
        INDEX_STEPS["institution_words"].sql,
    ),
    "venue_words": Query(
        "An index of the words of venues' names, for find_venue.",
        {
            "word": "A word, as words_of returns it.",
            "venue_id": "A venue.",
            "name": "One of its names that has the word.",
            "n_papers": "The number of papers in the venue.",
        },
        INDEX_STEPS["venue_words"].sql,
    ),
}
