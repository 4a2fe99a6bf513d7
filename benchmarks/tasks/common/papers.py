"""The table of papers that many tasks share, and the shapes in which the official files hold a paper."""

from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa

from oag.benchmarks.files import Account, Files
from oag.benchmarks.reading import Id, Row, document, shaped
from oag.benchmarks.task import TEXTS
from oag.etl.io.files import DumpFile, naming
from oag.etl.normalize import values
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT

PAPERS = pa.schema(
    [
        *((name, TEXT) for name in ("paper_id", "title", "abstract", "venue")),
        *(("year", INT), ("keywords", TEXTS), ("authors", pa.list_(pa.struct([("name", TEXT), ("org", TEXT)])))),
    ]
)


def paper_of(key: object, record: object) -> Row:
    """A name that is blank keeps its place in the byline, since WhoIsWho counts positions."""
    given = shaped(record, Row)
    venue, keywords = given.get("venue"), given.get("keywords") or []
    people = (one if isinstance(one, dict) else {"name": one} for one in shaped(given.get("authors") or [], list))
    return {
        "paper_id": shaped(key, Id),
        "title": values.text(given.get("title")),
        "abstract": values.text(given.get("abstract") or given.get("text")),
        "venue": values.text(venue.get("raw") or venue.get("name") if isinstance(venue, dict) else venue),
        "year": values.year(given.get("year")),
        "keywords": _texts(keywords.split(";") if isinstance(keywords, str) else shaped(keywords, list)),
        "authors": [{"name": values.text(one.get("name")) or "", "org": values.text(one.get("org"))} for one in people],
    }


def _texts(given: Iterable[object]) -> list[str]:
    return [text for one in given if (text := values.text(one))]


def papers_by_id(
    files: Files, sources: Iterable[Location | None], wanted: Collection[str] | None = None
) -> dict[str, Row]:
    """From files of `{id: paper}`. Wanted papers that they lack are counted."""
    found: dict[str, Row] = {}
    for file in dict.fromkeys(filter(None, sources)):
        items = [(key, (key, one)) for key, one in document(file, Row).items() if wanted is None or key in wanted]
        if items:
            found |= {one["paper_id"]: one for one in files.each(file, items, lambda pair: paper_of(*pair))}
    files.count("papers that are named but have no record", len(set(wanted or ()) - found.keys()))
    return found


def as_record(paper: Row) -> Row:
    """As WhoIsWho writes it."""
    people = [{"name": one["name"], "org": one["org"] or ""} for one in paper["authors"] or ()]
    texts = {name: paper[name] or "" for name in ("title", "abstract", "venue")}
    return {
        "id": paper["paper_id"],
        **texts,
        "year": paper["year"],
        "keywords": paper["keywords"] or [],
        "authors": people,
    }


def tagged_papers(account: Account, file: Location) -> Iterator[Row]:
    """From AMiner's tagged text, each with its `references`."""
    from oag.etl.sources.aminer import tagged  # It needs the extra `build`, and scoring does not.

    def read(entry: Row) -> Row:
        if entry.get("outcome") == "rejected":
            raise ValueError(entry["reason"])
        return paper_of(entry.get("source_id"), entry) | {"references": entry.get("references", [])}

    with naming(file):
        entries = (one for one in tagged.parse(DumpFile(file, file.name)) if one.get("outcome") != "not_a_paper")
        yield from account.each(file, ((one["line"], one) for one in entries), read)


def as_tagged(papers: Iterable[Row]) -> str:
    def block(paper: Row) -> str:
        names = ", ".join(one["name"].replace(",", " ") for one in paper["authors"] or ())
        tags = {"index": paper["paper_id"], "*": paper["title"], "@": names, "t": paper["year"], "c": paper["venue"]}
        found = [*tags.items(), *(("%", cited) for cited in paper.get("references", ()))]
        return "".join(f"#{tag}{value}\n" for tag, value in found if value) + "\n"

    return "".join(map(block, papers))
