"""Which papers an export holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import duckdb

from oag.errors import InputError, one_line
from oag.graph.schema.tables import YEARS

_SPAN = re.compile(r"(\d{4})?\s*(?:([-–—:]|\.\.|to)\s*(\d{4})?)?", re.ASCII | re.IGNORECASE)
_FOLDED = r"trim(regexp_replace(lower(strip_accents({})), '[\s\pZ]+', ' ', 'g'))"
SUGGESTIONS = 3


@dataclass(frozen=True)
class Selection:
    """A paper is chosen if it has one of the years, one of the venues and one of the fields, and meets `where`."""

    years: Sequence[str] = ()
    venues: Sequence[str] = ()
    fields: Sequence[str] = ()
    where: Sequence[str] = ()


def conditions(db: duckdb.DuckDBPyConnection, selection: Selection) -> dict[str, str]:
    """SQL over `papers`, by the flag that asks for it."""
    found = {}
    if selection.years:
        spans = (span for written in selection.years for span in year_spans(written))
        found["--years"] = " OR ".join(f"year BETWEEN {first} AND {last}" for first, last in spans)
    if selection.venues:
        found["--venue"] = f"venue_id IN ({_ids(db, 'venue', selection.venues)})"
    if selection.fields:
        tagged = f"SELECT paper_id FROM paper_fields WHERE field_id IN ({_ids(db, 'field', selection.fields)})"
        found["--field"] = f"paper_id IN ({tagged})"
    if selection.where:
        found["--where"] = " AND ".join(_condition(db, written) for written in selection.where)
    return found


def choose(db: duckdb.DuckDBPyConnection, wanted: dict[str, str]) -> None:
    """Fill the table `chosen`. Each condition runs once, so it may draw a random sample."""
    everything = " AND ".join(f"({condition})" for condition in wanted.values())
    try:
        db.execute(f"CREATE TABLE chosen AS SELECT paper_id FROM papers WHERE {everything}")
        if db.execute("FROM chosen LIMIT 1").fetchall():
            return
        counts = [
            f"{flag} matches {db.execute(f'SELECT count(*) FROM papers WHERE {condition}').fetchall()[0][0]:,}"
            for flag, condition in wanted.items()
        ]
    except (duckdb.DataError, duckdb.ProgrammingError) as error:
        raise InputError(f"--where: {one_line(error)}") from None
    raise InputError(f"no paper is chosen, so nothing was written: {', '.join(counts)}")


def year_spans(written: str) -> list[tuple[int, int]]:
    spans = []
    for part in re.split(r"[,;]", written.strip(" ,;")):
        match = _SPAN.fullmatch(part.strip())
        if not match or not (match[1] or match[3]):
            raise InputError(f"--years {written!r}: write it as 2015, 2010-2020, 2010-, -2020 or 2010,2015")
        first, last = int(match[1] or YEARS[0]), int(match[3] or YEARS[1] if match[2] else match[1])
        if match[1] and first > last:
            raise InputError(f"--years {written!r}: the earlier year comes first")
        spans.append((first, last))
    return spans


def _ids(db: duckdb.DuckDBPyConnection, kind: str, names: Sequence[str]) -> str:
    """Each is a whole name in any letter case, an id, an id that was merged into another, or a source's id.

    A venue is also found by its other names, unless that is the own name of another venue.
    """
    aliases = f"SELECT {kind}_id AS id, name AS alias FROM {kind}s"
    if kind == "venue":
        aliases += " UNION ALL SELECT venue_id, source || ':' || source_id FROM venue_sources"
    alias, asked = _FOLDED.format("alias"), _FOLDED.format("$asked")
    is_id = f"id::TEXT = {asked} OR id IN (SELECT new_id FROM redirects WHERE old_id::TEXT = {asked})"
    matching = f"SELECT DISTINCT id FROM ({aliases}) WHERE {alias} = {asked} OR {is_id}"
    likeness = f"max(contains({alias}, {asked})::INT + jaro_winkler_similarity({alias}, {asked}))"
    nearest = f"SELECT name FROM ({aliases}) JOIN {kind}s ON id = {kind}_id GROUP BY 1 ORDER BY {likeness} DESC, 1"
    ids = []
    for one in names:
        found = db.execute(matching, {"asked": one}).fetchall()
        if not found and kind == "venue":
            found = _by_other_name(db, one)
        if not found:
            near = ", ".join(repr(name) for (name,) in db.execute(nearest, {"asked": one}).fetchmany(SUGGESTIONS))
            hint = f"the nearest names are {near}" if near else f"this snapshot has no {kind}s"
            raise InputError(f"--{kind} {one!r} is no {kind}'s name or id: {hint}")
        ids += [str(number) for (number,) in found]
    return ", ".join(ids)


def _by_other_name(db: duckdb.DuckDBPyConnection, name: str) -> list[tuple[int]]:
    """The one venue with this former name, abbreviation or acronym."""
    named = f"SELECT venue_id FROM venue_names WHERE {_FOLDED.format('name')} = {_FOLDED.format('$asked')}"
    query = f"SELECT venue_id, name FROM venues WHERE venue_id IN ({named}) ORDER BY venue_id"
    found = db.execute(query, {"asked": name}).fetchall()
    if len(found) > 1:
        choices = ", ".join(f"{number} for {own!r}" for number, own in found)
        raise InputError(f"--venue {name!r} stands for {len(found)} venues, so give an id: {choices}")
    return [(number,) for number, _ in found]


def _condition(db: duckdb.DuckDBPyConnection, written: str) -> str:
    text = re.sub(r"^\s*where\b", "", written, flags=re.IGNORECASE).strip(" \t\r\n;")
    if not text:
        raise InputError("--where is empty")
    enclosed = f"({text}\n)"  # The line break ends a comment.
    try:
        # Only one whole expression parses both bare and enclosed.
        if any(len(db.extract_statements(f"FROM papers WHERE {form}")) != 1 for form in (text, enclosed)):
            raise InputError("--where takes one condition, not several statements")
        (kind,) = db.sql(f"SELECT {enclosed} FROM papers WHERE {enclosed}").types
    except duckdb.Error as error:
        raise InputError(f"--where takes a condition on papers, such as 'year > 2010': {one_line(error)}") from None
    if str(kind) != "BOOLEAN":
        raise InputError(f"--where {written!r} is not a condition: it gives {kind}, not true or false")
    return enclosed
