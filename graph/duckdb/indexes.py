"""Sorted tables that let the macros skip nearly all of a large snapshot, and the words that they hold."""

from oag.graph.duckdb.queries import Query

STOP_WORDS = "a an and are as at by for from in into is its of on or the to via with".split()
_LETTERS = {
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "þ": "th",
    "ı": "i",
    "ﬁ": "fi",
    "ﬂ": "fl",
}
"""Those that have no accent to strip."""
_UMLAUTS = {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}


def _respelt(text: str, letters: dict[str, str]) -> str:
    for letter, spelling in letters.items():
        text = f"replace({text}, '{letter}', '{spelling}')"
    return text


def words(text: str) -> str:
    """SQL for the list of a text's words, in lower case and without accents. Each Chinese character is one."""
    spaced = f"regexp_replace(strip_accents(lower({text})), '(\\p{{Han}})', ' \\1 ', 'g')"
    plain = f"CASE WHEN strlen({text}) = length({text}) THEN lower({text}) ELSE {_respelt(spaced, _LETTERS)} END"
    return f"regexp_extract_all({plain}, '[\\pL\\pN]+')"


def spelt_out(name: str) -> str:
    """SQL for a name as it is typed where there are no umlauts: Mueller."""
    return _respelt(f"nfc_normalize(lower({name}))", _UMLAUTS)


IS_TELLING = f"word NOT IN {tuple(STOP_WORDS)}"


def _words_of_names(kind: str, uses: str) -> str:
    """SQL for each word of each name of a venue or an institution. `uses` has a row for each use of its id."""
    return f"""
        WITH names AS (SELECT {kind}_id, name FROM {kind}s UNION SELECT {kind}_id, name FROM {kind}_names),
        counts AS (SELECT {kind}_id, count(*) AS n FROM {uses} GROUP BY 1)
        SELECT word, {kind}_id, name, coalesce(n, 0)
        FROM (SELECT unnest(list_distinct({words("name")})) AS word, * FROM names) LEFT JOIN counts USING ({kind}_id)
        WHERE {IS_TELLING}"""


INDEXES = {
    "paper_keys": Query(
        "An index of DOIs, PubMed ids and arXiv ids, for find_paper.",
        {"key": "The identifier.", "scheme": "doi, pmid or arxiv.", "paper_id": "The paper that bears it."},
        " UNION ALL ".join(
            f"SELECT {column}, '{column.removesuffix('_id')}', paper_id FROM papers WHERE {column} IS NOT NULL"
            for column in ("doi", "pmid", "arxiv_id")
        ),
    ),
    "title_words": Query(
        "An index of the words of titles, for search_papers. The commonest English words are left out.",
        {"word": "As words_of gives it.", "paper_id": "A paper with it in its title."},
        f"FROM (SELECT unnest(list_distinct({words('title')})) AS word, paper_id FROM papers) WHERE {IS_TELLING}",
    ),
    "name_words": Query(
        "An index of the words of people's names, in every spelling that a source printed, for find_author.",
        {"word": "As words_of gives it.", "author_id": "A person with it in their name."},
        f"""
        WITH printed AS (SELECT name, author_id FROM authors UNION SELECT raw_name, author_id FROM mentions),
        spelt AS (
            SELECT concat_ws(' ', name, CASE WHEN strlen(name) > length(name) THEN {spelt_out("name")} END) AS name,
                author_id
            FROM printed
        )
        SELECT DISTINCT word, author_id FROM (SELECT unnest({words("name")}) AS word, author_id FROM spelt)
        WHERE strlen(word) > 1""",
    ),
    "institution_words": Query(
        "An index of the words of institutions' names, for find_institution.",
        {
            "word": "As words_of gives it.",
            "affiliation_id": "An institution.",
            "name": "One of its names that has the word.",
            "n_authorships": "The authorships that name the institution.",
        },
        _words_of_names("affiliation", "(SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships)"),
    ),
    "venue_words": Query(
        "An index of the words of venues' names, for find_venue.",
        {
            "word": "As words_of gives it.",
            "venue_id": "A venue.",
            "name": "One of its names that has the word.",
            "n_papers": "The papers in the venue.",
        },
        _words_of_names("venue", "papers"),
    ),
}
