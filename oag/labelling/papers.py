"""Read the papers that items show, and present them to a labeller and to a benchmark set."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from oag.etl.corrections.lines import Side
from oag.graph.lake.layout import Json
from oag.graph.schema.tables import LONG, TEXT
from oag.labelling.items import Quotes
from oag.labelling.questions import Line
from oag.labelling.sampler import Sampler

MAX_AUTHORS_KEPT, MAX_AUTHORS_SHOWN = 50, 8
UNTITLED = "Untitled"


class Wanted(NamedTuple):
    """A paper to read. Its author list comes from one record, which is of `source` and has `author_id` if given."""

    paper_id: int
    source: str | None = None
    author_id: int | None = None


_WANTED = pa.schema({"paper_id": LONG, "source": TEXT, "author_id": LONG})
_PAPERS = f"""
    WITH own_records AS MATERIALIZED (SELECT * FROM paper_sources SEMI JOIN wanted USING (paper_id)),
    own_authorships AS MATERIALIZED (SELECT * FROM authorships SEMI JOIN wanted USING (paper_id)),
    institutions AS (
        SELECT paper_id, author_id, list({{'id': affiliation_id, 'name': name}} ORDER BY affiliation_id) AS institutions
        FROM (SELECT paper_id, author_id, unnest(affiliation_ids) AS affiliation_id FROM own_authorships)
        JOIN affiliations USING (affiliation_id) GROUP BY ALL
    ), named AS (
        SELECT w.*, m.source AS record_source, m.source_id, m.position, m.raw_name, m.raw_affiliation,
            m.author_id AS id, m.author_id IS NOT DISTINCT FROM w.author_id AS is_own, i.institutions
        FROM wanted w JOIN own_records r ON r.paper_id = w.paper_id AND r.source = coalesce(w.source, r.source)
        JOIN mentions m ON m.source = r.source AND m.source_id = r.source_id
        LEFT JOIN institutions i ON i.paper_id = w.paper_id AND i.author_id = m.author_id
    ), bylines AS (
        SELECT paper_id, source, author_id, record_source, source_id, count(*) AS n_authors,
            bool_or(is_own) AS has_own, bool_or(is_own AND raw_affiliation IS NOT NULL) AS has_affiliation,
            list({{
                'position': position, 'name': raw_name, 'org': raw_affiliation, 'id': id, 'is_own': is_own,
                'institutions': coalesce(institutions, [])
            }} ORDER BY position) FILTER (position <= {MAX_AUTHORS_KEPT} OR is_own) AS authors
        FROM named GROUP BY ALL
    ), described AS (
        SELECT paper_id, title, abstract, keywords, year, doi, venue_id, v.name AS venue, records
        FROM (FROM papers SEMI JOIN wanted USING (paper_id)) LEFT JOIN venues v USING (venue_id) JOIN (
            SELECT paper_id, list([source, source_id] ORDER BY source, source_id) AS records
            FROM own_records GROUP BY ALL
        ) USING (paper_id)
    )
    SELECT d.*, w.source, w.author_id, record_source, source_id, coalesce(n_authors, 0) AS n_authors,
        coalesce(authors, []) AS authors
    FROM wanted w JOIN described d USING (paper_id) LEFT JOIN bylines b ON b.paper_id = w.paper_id
        AND b.source IS NOT DISTINCT FROM w.source AND b.author_id IS NOT DISTINCT FROM w.author_id
    QUALIFY row_number() OVER (
        PARTITION BY w.paper_id, w.source, w.author_id
        ORDER BY has_own DESC, has_affiliation DESC, b.n_authors DESC, record_source, source_id
    ) = 1"""


class PaperReader:
    """The wanted papers of one draw, which are read in one query."""

    def __init__(self, sampler: Sampler, wanted: Iterable[Wanted]) -> None:
        sampler.db.register("wanted", pa.Table.from_pylist([paper._asdict() for paper in set(wanted)], _WANTED))
        self._rows = {Wanted(row["paper_id"], row["source"], row["author_id"]): row for row in sampler.rows(_PAPERS)}

    def quote(self, wanted: Wanted, quotes: Quotes, with_abstract: bool = True) -> Json:
        """Return a paper as an item stores it, and add to `quotes` all the entities that it mentions.

        Among its `authors`, the wanted author has `is_own`.
        """
        row = self._rows[wanted]
        authors = row["authors"]
        institutions = [institution for author in authors for institution in author["institutions"]]
        texts = [text for author in authors if author["org"] for text in (author["org"], *author["org"].split("; "))]
        texts += [institution["name"] for institution in institutions]
        mentions = (Side(row["record_source"], row["source_id"], author["position"]) for author in authors)
        quotes.add("paper", [row["paper_id"]], (Side(*record) for record in row["records"]))
        quotes.add("author", (author["id"] for author in authors), mentions)
        quotes.add("affiliation", (institution["id"] for institution in institutions), (Side(text=t) for t in texts))
        quotes.add("venue", [row["venue_id"]], [Side(text=row["venue"])] if row["venue"] else ())
        paper = {name: row[name] for name in ("paper_id", "title", "year", "venue", "doi", "n_authors")}
        paper["authors"] = [{name: author[name] for name in ("name", "org", "is_own")} for author in authors]
        return paper | ({"abstract": row["abstract"], "keywords": row["keywords"]} if with_abstract else {})


def own_entry(paper: Json) -> Json:
    """Return the `name` and `org` that the paper gives for the author whom the item is about."""
    return next(author for author in paper["authors"] if author["is_own"])


def format_authors(paper: Json) -> str:
    """Return the first names in the author list, without the author whom the item is about."""
    names = [author["name"] for author in paper["authors"] if not author["is_own"]][:MAX_AUTHORS_SHOWN]
    n_hidden = paper["n_authors"] - len(names) - sum(author["is_own"] for author in paper["authors"])
    return ", ".join(names) + (f" and {n_hidden:,} more" if n_hidden else "")


def paper_line(paper: Json, is_linked: bool = False) -> Line:
    """Return a paper with its authors, venue and year, and the name and affiliation of the item's own author."""
    authors = format_authors(paper)
    parts = [authors, paper["venue"], paper["year"]]
    if any(author["is_own"] for author in paper["authors"]):
        own = own_entry(paper)
        parts = [authors and f"With {authors}", *parts[1:], ", ".join(filter(None, (f"as {own['name']}", own["org"])))]
    detail = " · ".join(str(part) for part in parts if part)
    return Line(paper["title"] or UNTITLED, detail, paper["paper_id"] if is_linked else None)


def paper_facts(paper: Json) -> dict[str, str]:
    """Return the facts about a paper that is the subject of a panel."""
    label = "Coauthors" if any(author["is_own"] for author in paper["authors"]) else "Authors"
    facts = {label: format_authors(paper), "Venue": paper["venue"], "Year": paper["year"], "DOI": paper["doi"]}
    return {name: str(value) for name, value in (facts | {"Abstract": paper.get("abstract")}).items() if value}


def by_year(papers: Iterable[Json]) -> list[Json]:
    """Sort papers by year and title, which says nothing about how they were chosen."""
    return sorted(papers, key=lambda paper: (paper["year"] or 0, paper["title"] or "", paper["paper_id"]))


def benchmark_paper(paper: Json, paper_id: str, hide_own: bool = False) -> Json:
    """Return a paper as a row of a set's `papers` table, under the id that it has there."""
    authors = [author for author in paper["authors"] if not (hide_own and author["is_own"])]
    return paper | {"paper_id": paper_id, "keywords": paper["keywords"] or [], "authors": authors}
