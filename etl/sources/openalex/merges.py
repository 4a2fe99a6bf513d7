"""Read OpenAlex's lists of merged and deleted ids, and replace the merged ids in its works."""

import re
from collections.abc import Iterator
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import parse_or_reject
from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.openalex.works import DELETED_WORK, MAX_MAG_ID, PLACEHOLDER_IDS, short_id
from oag.graph.lake.locations import Location
from oag.graph.spark.files import write_parquet

MAX_DOUBLINGS = 6
"""Each round doubles the length of the chains of merges that are resolved, so chains of up to 64 are followed."""


def _split_row(line: str) -> list[str]:
    """Split a row into lower-case cells, so that the heading `Merge Date` becomes `merge_date`."""
    return [cell.strip(' "').lower().replace(" ", "_") for cell in re.split(r"[,;\t]", line)]


def id_list_header(file: DumpFile) -> list[str]:
    """Return the header of a list of merged or deleted ids, or an empty list for any other file."""
    rows = map(_split_row, file.head()[:1_000].splitlines())
    return next((cells for cells in rows if "id" in cells or "work_id" in cells), [])


def parse_id_list(file: DumpFile) -> Iterator[Entry]:
    """Yield a merge, a deletion or a reject for each row of OpenAlex's CSV list of merged or deleted ids."""
    header = id_list_header(file)
    for number, line in file.lines():
        if any(cells := _split_row(line)):
            yield parse_or_reject(number, line, partial(_parse_id_row, header, cells))


def _parse_id_row(header: list[str], cells: list[str]) -> Entry:
    """Parse one merged or deleted id. A work gets the outcome `deleted` with no version, so that it never returns."""
    if cells == header:
        return {"outcome": "not_a_paper"}
    if len(cells) != len(header):
        raise BadRecord("bad_column_count")
    row = dict(zip(header, cells, strict=True))
    old, new = short_id(row.get("work_id") or row.get("id"), "W"), short_id(row.get("merge_into_id"), "W")
    if old is None or ("merge_into_id" in row and (new is None or new == old or new[0] != old[0])):
        raise BadRecord("bad_id")
    merge = new and {"day": clean_scalar(row.get("merge_date")), "old": old, "new": new}
    if old[0] != "W":
        return {"merge": merge, "outcome": "not_a_paper"}
    return {"merge": merge, "outcome": "deleted", "source_id": old}


def resolve_merges(merges: DataFrame, scratch: Location) -> DataFrame:
    """Return `old, new` for each merged id, where `new` is the end of its chain of merges, found by pointer jumping.

    If an id was merged twice, the later merge counts. Ids that are merged in a cycle are left out.
    """
    latest = merges.groupBy("old").agg(F.max(F.struct("day", "new"))["new"].alias("new"))
    redirects = write_parquet(latest, scratch / "merges")
    for doubling in range(MAX_DOUBLINGS):
        if redirects.join(redirects.select(F.col("old").alias("new")), "new", "semi").isEmpty():
            return redirects
        onward = redirects.join(redirects.toDF("new", "further"), "new", "left")
        onward = onward.select("old", F.coalesce("further", "new").alias("new"))
        redirects = write_parquet(onward, scratch / f"merges-{doubling}")
    return redirects.join(redirects.select(F.col("old").alias("new")), "new", "anti")


def apply_merges(papers: DataFrame, redirects: DataFrame) -> DataFrame:
    """Replace the merged ids in each work, and list in its `same_as` the works that were merged into it."""
    # `moved` maps the merged ids that one work mentions to their replacements.
    institutions = F.flatten(F.array_compact(F.transform("authors", lambda item: item["affiliations"]["source_id"])))
    lists = (
        F.col("references"),
        F.col("authors.source_id"),
        institutions,
        F.array("venue.source_id"),
        "funding.source_id",
    )
    mentioned = papers.select("source_id", F.explode(F.flatten(F.array_compact(F.array(*lists)))).alias("old"))
    moved = F.map_from_entries(F.collect_set(F.struct("old", "new"))).alias("moved")
    moves = mentioned.join(redirects, "old").groupBy("source_id").agg(moved)
    # `absorbed` lists the works that were merged into one work, by their OpenAlex ids and any MAG ids.
    number = F.substring("old", 2, 18)
    mag_id = F.when(number.cast("long") <= MAX_MAG_ID, F.concat(F.lit("mag:"), number))
    old_ids = F.array(F.concat(F.lit("openalex:"), "old"), mag_id)
    merged_works = redirects.where(F.col("old").startswith("W") & (F.col("new") != DELETED_WORK))
    all_old_ids = F.array_compact(F.flatten(F.collect_list(old_ids))).alias("absorbed")
    absorbed = merged_works.groupBy(F.col("new").alias("source_id")).agg(all_old_ids)

    def current_id(old: Column) -> Column:
        """Return the id that `old` was merged into, or `old` itself if it was not merged."""
        return F.coalesce(F.try_element_at("moved", old), old)

    def with_current_id(entity: Column) -> Column:
        """Replace the merged `source_id` of an author, institution, venue or funder. A placeholder becomes null."""
        new = current_id(entity["source_id"])
        return entity.withField("source_id", F.when(~new.isin(*PLACEHOLDER_IDS), new))

    def rewrite_author(author: Column) -> Column:
        """Replace the merged ids of an author and of the author's affiliations."""
        return with_current_id(author).withField("affiliations", F.transform(author["affiliations"], with_current_id))

    rewritten = {
        "references": F.array_remove(F.array_distinct(F.transform("references", current_id)), DELETED_WORK),
        "venue": with_current_id(F.col("venue")),
        "authors": F.transform("authors", rewrite_author),
        "funding": F.transform("funding", with_current_id),
        "same_as": F.sort_array(F.coalesce(F.array_union("same_as", "absorbed"), "same_as", "absorbed")),
    }
    candidates = papers.where("outcome IS NULL").join(moves, "source_id", "left").join(absorbed, "source_id", "left")
    return candidates.withColumns(rewritten).select(papers.columns).union(papers.where("outcome IS NOT NULL"))
