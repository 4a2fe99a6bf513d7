"""The code that the two influence tasks share. A forecast may use only what was known in its *cut-off* year."""

from collections.abc import Iterator

from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import RejectCounter
from oag.benchmarks.reading import Id, Row, validate_as
from oag.benchmarks.tasks.common.papers import make_paper
from oag.graph.lake.locations import Location

FAMILY = "Influence prediction"


def set_forecast_years(context: BuildContext) -> tuple[int, int]:
    """Return the last year that a method may see and the year to forecast, and define them as `@cutoff` and `@end`.

    By default the forecast ends in the last year that has citations. The latest 1% are ignored, as some are misdated.
    """
    context.require_rows("cites", "the graph has no dated citations")
    horizon = context.settings.horizon
    cutoff = context.settings.cutoff or context.scalar("SELECT int(percentile(year, 0.99)) FROM @cites") - horizon
    context.variables |= {"cutoff": cutoff, "end": cutoff + horizon}
    return cutoff, cutoff + horizon


def read_citation_graph(counter: RejectCounter, file: Location) -> Iterator[Row]:
    """Yield the papers of AMiner's JSON, each with its `references` and `author_ids`.

    The file's citation totals and awards are not read, because they date from after the cut-off.
    """

    def parse_paper(record: Row) -> Row:
        """Convert one JSON record to a row of the `papers` table, with `references` and `author_ids` added."""
        authors = [author for author in validate_as(record.get("authors") or [], list) if isinstance(author, dict)]
        named = record | {"authors": [{"name": author.get("dblp_name")} | author for author in authors]}
        paper_id = record.get("id", record.get("_id", record.get("doi")))
        paper = make_paper(paper_id, {"venue": record.get("track")} | named)
        author_ids = [str(key) for author in authors if (key := author.get("_id", author.get("id")))]
        return paper | {"references": validate_as(record.get("references") or [], list[Id]), "author_ids": author_ids}

    return counter.parse_objects(file, parse_paper)
