"""The `papers` table that many tasks have, and the formats in which the official files store papers."""

from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa

from oag.benchmarks.files import InputFiles, RejectCounter, as_json
from oag.benchmarks.reading import Id, Row, read_json, validate_as
from oag.benchmarks.sets import BenchmarkSet
from oag.benchmarks.task import TEXTS
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.normalize.cleaning import clean_text
from oag.etl.normalize.dates import parse_year
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT

_AUTHORS = pa.list_(pa.struct({"name": TEXT, "org": TEXT}))
PAPERS = pa.schema(
    dict.fromkeys(("paper_id", "title", "abstract", "venue"), TEXT)
    | {"year": INT, "keywords": TEXTS, "authors": _AUTHORS}
)


def make_paper(paper_id: object, record: object) -> Row:
    """Return an official JSON record as a row of `PAPERS`.

    An author with a blank name stays in the author list, because WhoIsWho refers to authors by position.
    """
    fields = validate_as(record, Row)
    venue, keywords = fields.get("venue"), fields.get("keywords") or []
    authors = (a if isinstance(a, dict) else {"name": a} for a in validate_as(fields.get("authors") or [], list))
    keywords = keywords.split(";") if isinstance(keywords, str) else validate_as(keywords, list)
    return {
        "paper_id": validate_as(paper_id, Id),
        "title": clean_text(fields.get("title")),
        "abstract": clean_text(fields.get("abstract") or fields.get("text")),
        "venue": clean_text(venue.get("raw") or venue.get("name") if isinstance(venue, dict) else venue),
        "year": parse_year(fields.get("year")),
        "keywords": list(filter(None, map(clean_text, keywords))),
        "authors": [{"name": clean_text(a.get("name")) or "", "org": clean_text(a.get("org"))} for a in authors],
    }


def parse_papers(counter: RejectCounter, file: Location, records: Iterable[tuple[str, object]]) -> dict[str, Row]:
    """Convert the `(id, JSON record)` pairs that were read from `file` to rows of `PAPERS`, by id."""
    papers = counter.parse_each(file, ((pair[0], pair) for pair in records), lambda pair: make_paper(*pair))
    return {paper["paper_id"]: paper for paper in papers}


def read_papers_json(
    files: InputFiles, paper_files: Iterable[Location | None], wanted: Collection[str] | None = None
) -> dict[str, Row]:
    """Read papers, by id, from JSON files of `{id: record}`. A missing `wanted` paper counts as a reject."""
    papers: dict[str, Row] = {}
    for file in dict.fromkeys(filter(None, paper_files)):
        records = [(key, record) for key, record in read_json(file, Row).items() if wanted is None or key in wanted]
        if records:
            papers |= parse_papers(files, file, records)
    files.count("papers that are named but have no record", len(set(wanted or ()) - papers.keys()))
    return papers


def as_official_record(paper: Row) -> Row:
    """Return a row of `PAPERS` as a JSON record in WhoIsWho's format."""
    authors = [{"name": author["name"], "org": author["org"] or ""} for author in paper["authors"] or ()]
    record = {"id": paper["paper_id"]} | {name: paper[name] or "" for name in ("title", "abstract", "venue")}
    return record | {"year": paper["year"], "keywords": paper["keywords"] or [], "authors": authors}


def format_papers_json(benchmark: BenchmarkSet, wanted: Collection[str] | None = None) -> str:
    """Return a set's papers, or only the `wanted` ones, as the text of a file that `read_papers_json` reads."""
    papers = (paper for paper in benchmark.table("papers") if wanted is None or paper["paper_id"] in wanted)
    return as_json({paper["paper_id"]: as_official_record(paper) for paper in papers})


def read_tagged_papers(counter: RejectCounter, file: Location) -> Iterator[Row]:
    """Yield the papers of a file in AMiner's tagged text format, each with its `references`."""
    from oag.etl.sources.aminer import tagged  # It needs the extra `build`, and scoring does not.

    def parse_entry(entry: Row) -> Row:
        """Convert one parsed record to a paper with its `references`, or raise `ValueError` if it was rejected."""
        if entry.get("outcome") == "rejected":
            raise ValueError(entry["reason"])
        return make_paper(entry.get("source_id"), entry) | {"references": entry.get("references", [])}

    with report_unreadable(file):
        entries = tagged.parse_file(DumpFile(file, file.name))
        numbered = ((entry["line"], entry) for entry in entries if entry.get("outcome") != "not_a_paper")
        yield from counter.parse_each(file, numbered, parse_entry)


def format_tagged_paper(paper: Row) -> str:
    """Return a paper in AMiner's tagged text format, with the blank line that ends it."""
    names = ", ".join(author["name"].replace(",", " ") for author in paper["authors"] or ())
    tags = {"index": paper["paper_id"], "*": paper["title"], "@": names, "t": paper["year"], "c": paper["venue"]}
    fields = [*tags.items(), *(("%", cited) for cited in paper.get("references", ()))]
    return "".join(f"#{tag}{value}\n" for tag, value in fields if value) + "\n"
