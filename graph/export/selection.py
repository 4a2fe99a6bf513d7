"""Select the papers for an export or for shards, from the flags `--years`, `--venue`, `--field` and `--where`."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import duckdb

from oag.errors import InputError, one_line
from oag.graph.duckdb.connection import fetch_count
from oag.graph.duckdb.text import single_spaced
from oag.graph.duckdb.views import field_papers_sql
from oag.graph.schema.entities import TABLE_OF
from oag.graph.schema.tables import YEARS

_YEAR_RANGE = re.compile(r"(\d{4})?\s*(?:([-–—:]|\.\.|to)\s*(\d{4})?)?", re.ASCII | re.IGNORECASE)
"""A first year, a separator and a last year, each of which may be missing."""
_WHITESPACE = r"[\s\pZ]"
_NAME, _WANTED = single_spaced("name", _WHITESPACE), single_spaced("$wanted", _WHITESPACE)
"""The column `name` and the query parameter `wanted`, normalised for comparison."""
MAX_SUGGESTIONS = 3


@dataclass(frozen=True)
class Selection:
    """A filter on papers, from the flags `--years`, `--venue`, `--field` and `--where`.

    A paper is selected if it has one of the years, one of the venues and one of the fields, and meets all `where`. An
    empty list sets no condition.
    """

    years: Sequence[str] = ()
    venues: Sequence[str] = ()
    fields: Sequence[str] = ()
    where: Sequence[str] = ()

    def to_json(self) -> dict[str, Sequence[str]]:
        """Return the lists that are not empty, for a manifest."""
        return {name: values for name, values in asdict(self).items() if values}


def selection_sql(db: duckdb.DuckDBPyConnection, selection: Selection) -> dict[str, str]:
    """Translate the selection into SQL conditions on the table `papers`, keyed by the flag that each comes from."""
    by_flag = {}
    if selection.years:
        ranges = (years for text in selection.years for years in parse_year_ranges(text))
        by_flag["--years"] = " OR ".join(f"year BETWEEN {first} AND {last}" for first, last in ranges)
    if selection.venues:
        by_flag["--venue"] = f"venue_id IN ({_find_ids(db, 'venue', selection.venues)})"
    if selection.fields:
        by_flag["--field"] = f"paper_id IN ({field_papers_sql(_find_ids(db, 'field', selection.fields))})"
    if selection.where:
        by_flag["--where"] = " AND ".join(_parse_condition(db, text) for text in selection.where)
    return by_flag


def select_papers(db: duckdb.DuckDBPyConnection, by_flag: dict[str, str]) -> None:
    """Create the table `chosen`, with the id of each paper that meets all the conditions. Fail if there is none.

    The conditions are evaluated once, so one of them may draw a random sample.
    """
    combined = " AND ".join(f"({condition})" for condition in by_flag.values())
    try:
        db.execute(f"CREATE TABLE chosen AS SELECT paper_id FROM papers WHERE {combined}")
        if db.execute("FROM chosen LIMIT 1").fetchall():
            return
        counts = [
            f"{flag} matches {fetch_count(db, f'SELECT count(*) FROM papers WHERE {condition}'):,}"
            for flag, condition in by_flag.items()
        ]
    except (duckdb.DataError, duckdb.ProgrammingError) as error:
        raise InputError(f"--where: {one_line(error)}") from None
    raise InputError(f"no paper was selected, so nothing was written: {', '.join(counts)}")


def parse_year_ranges(text: str) -> list[tuple[int, int]]:
    """Parse a value of `--years` into inclusive ranges: `2010-2012,2015` gives (2010, 2012) and (2015, 2015)."""
    ranges = []
    for part in re.split(r"[,;]", text.strip(" ,;")):
        match = _YEAR_RANGE.fullmatch(part.strip())
        start, separator, end = match.groups() if match else (None, None, None)
        if not (start or end):
            raise InputError(f"--years {text!r}: write it as 2015, 2010-2020, 2010-, -2020 or 2010,2015")
        first = int(start or YEARS[0])
        last = int(end or YEARS[1]) if separator else first
        if start and first > last:
            raise InputError(f"--years {text!r}: the earlier year comes first")
        ranges.append((first, last))
    return ranges


def _find_ids(db: duckdb.DuckDBPyConnection, kind: str, values: Sequence[str]) -> str:
    """Return the ids of the venues or fields that the user named, separated by commas.

    Each value is a whole name (in any letter case), an id, or an old id that redirects. A venue may also be given as
    `source:source_id`, or by one of its other names if no venue has that as its main name.
    """
    table = TABLE_OF[kind]
    names = f"SELECT {kind}_id AS id, {_NAME} AS alias FROM {table}"
    if kind == "venue":
        source_ids = "SELECT venue_id, source || ':' || source_id AS name FROM venue_sources"
        names += f" UNION ALL SELECT venue_id, {_NAME} FROM ({source_ids})"
    is_id = f"id::TEXT = {_WANTED} OR id IN (SELECT new_id FROM redirects WHERE old_id::TEXT = {_WANTED})"
    exact = f"SELECT DISTINCT id FROM ({names}) WHERE alias = {_WANTED} OR {is_id}"
    similarity = f"max(contains(alias, {_WANTED})::INT + jaro_winkler_similarity(alias, {_WANTED}))"
    nearest = f"SELECT name FROM ({names}) JOIN {table} ON id = {kind}_id GROUP BY 1 ORDER BY {similarity} DESC, 1"
    ids = []
    for value in values:
        matches = [entity_id for (entity_id,) in db.execute(exact, {"wanted": value}).fetchall()]
        if not matches and kind == "venue":
            matches = _find_venue_by_other_name(db, value)
        if not matches:
            similar = [repr(name) for (name,) in db.execute(nearest, {"wanted": value}).fetchmany(MAX_SUGGESTIONS)]
            hint = f"the nearest names are {', '.join(similar)}" if similar else f"this snapshot has no {table}"
            raise InputError(f"--{kind} {value!r} is not the name or id of a {kind}: {hint}")
        ids += matches
    return ", ".join(map(str, ids))


def _find_venue_by_other_name(db: duckdb.DuckDBPyConnection, name: str) -> list[int]:
    """Return the id of the venue with this former name, abbreviation or acronym, if any. Fail if there are several."""
    named = f"SELECT venue_id FROM venue_names WHERE {_NAME} = {_WANTED}"
    query = f"SELECT venue_id, name FROM venues WHERE venue_id IN ({named}) ORDER BY venue_id"
    venues = dict(db.execute(query, {"wanted": name}).fetchall())
    if len(venues) > 1:
        choices = ", ".join(f"{venue_id} for {main_name!r}" for venue_id, main_name in venues.items())
        raise InputError(f"--venue {name!r} stands for {len(venues)} venues, so give an id: {choices}")
    return list(venues)


def _parse_condition(db: duckdb.DuckDBPyConnection, text: str) -> str:
    """Check that a value of `--where` is one Boolean expression on `papers`, and return it in parentheses."""
    condition = re.sub(r"^\s*where\b", "", text, flags=re.IGNORECASE).strip(" \t\r\n;")
    if not condition:
        raise InputError("--where is empty")
    enclosed = f"({condition}\n)"  # The line break ends any `--` comment.
    try:
        # Only one whole expression parses as a single statement both with and without the parentheses.
        if any(len(db.extract_statements(f"FROM papers WHERE {form}")) != 1 for form in (condition, enclosed)):
            raise InputError("--where takes one condition, not several statements")
        (sql_type,) = db.sql(f"SELECT {enclosed} FROM papers WHERE {enclosed}").types
    except duckdb.Error as error:
        raise InputError(f"--where takes a condition on papers, such as 'year > 2010': {one_line(error)}") from None
    if str(sql_type) != "BOOLEAN":
        raise InputError(f"--where {text!r} is not a condition: it gives {sql_type}, not true or false")
    return enclosed
