"""Read one half of OAG, and complete its papers from its entity files and linking pairs.

In the joins, `item` is one element of an exploded list (see `update_list_items`): an author mention or an affiliation.
`entity` is the matching record of an entity file.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import FileFormat
from oag.etl.records import VENUE
from oag.etl.sources.common.entries import ENTRY_NAMES, PAPER_COLUMNS, PAPER_NAMES
from oag.etl.sources.common.nested import struct_column, update_list_items
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump
from oag.etl.sources.oag import entity_files, file_types
from oag.etl.sources.oag.join_counts import count_unmatched_ids
from oag.etl.sources.oag.papers import UNRESOLVED_COLUMNS
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import union_all
from oag.graph.spark.schemas import empty_frame

MIN_MATCHED_SHARE = 0.01
"""The share of the paper pairs or of the papers, whichever are fewer, that must match.

In OAG's releases, about half of the papers have a pair.
"""
_ENTRY_KEY = ["file", "line", "source_id"]


def read(
    parser: Parser,
    files: Sequence[DumpFile],
    half: str,
    tables: ParsedDump | None = None,
    formats: dict[str, FileFormat] = file_types.PAPER_FORMATS,
) -> ParsedDump:
    """Parse OAG's papers from `half` (`mag` or `aminer`), and join its authors, venues, affiliations and links to them.

    `tables` is the result of reading MAG's own tables, if the dump has them. The links may refer to those papers too.
    """
    entity_formats = dict(item for by_role in file_types.ENTITY_FORMATS.values() for item in by_role.items())
    has_entities = any(file.role in entity_formats for file in files)
    dump = tables or ParsedDump(parser.no_entries(PAPER_COLUMNS))
    if any(file.role in formats for file in files):
        parsed = parser.entries(files, formats, PAPER_COLUMNS + UNRESOLVED_COLUMNS if has_entities else PAPER_COLUMNS)
        dump = _add_papers(tables, parsed) if tables else ParsedDump(parsed)
    if not has_entities:
        return dump
    # The joins below read the papers several times. The empty frame adds the columns of unresolved ids if needed.
    stored = checkpoint(dump.papers, parser.scratch / "tables") if tables else dump.papers
    papers = stored.unionByName(empty_frame(parser.spark, UNRESOLVED_COLUMNS), allowMissingColumns=True)
    entities = parser.entries(files, entity_formats, entity_files.COLUMNS, "entities")
    files_by_kind = _files_by_kind(files)
    is_valid = F.col("outcome") != "rejected"
    is_kind = {kind: F.col("file").isin(indexes) & is_valid for kind, indexes in files_by_kind.items()}
    by_kind = {kind: entities.where(condition) for kind, condition in is_kind.items()}
    if "paper pairs" in by_kind:
        pairs = _mark_orphaned_pairs(by_kind["paper pairs"], papers, half, files[files_by_kind["paper pairs"][0]])
        entities = entities.where(~is_kind["paper pairs"]).select(ENTRY_NAMES).union(pairs.select(ENTRY_NAMES))
    counts = list(count_unmatched_ids(papers, by_kind, half))
    return replace(
        dump,
        papers=_complete_papers(papers, by_kind, half).select(*ENTRY_NAMES, *PAPER_NAMES),
        other_entries=[*dump.other_entries, entities.select(ENTRY_NAMES)],
        join_counts=[*dump.join_counts, union_all(counts)] if counts else dump.join_counts,
        unjoined_papers=papers,
    )


def _add_papers(tables: ParsedDump, papers: DataFrame) -> ParsedDump:
    """Add the entries of OAG's paper files to the result of reading MAG's own tables."""
    return replace(
        tables,
        papers=tables.papers.unionByName(papers, allowMissingColumns=True),
        unjoined_papers=tables.paper_keys.unionByName(papers, allowMissingColumns=True),
    )


def _files_by_kind(files: Sequence[DumpFile]) -> dict[str, list[int]]:
    """Return the indexes of OAG's files other than papers, by content, such as `authors` or `paper pairs`.

    Links in a folder that `oag export` wrote are left out. They refer to the records that the export was built from.
    """
    exports = {file.path.parent for file in files if file.plain_name.startswith("oag_papers")}
    kinds: dict[str, list[int]] = {}
    for kind, roles in file_types.ENTITY_FORMATS.items():
        for index, file in enumerate(files):
            if file.role in roles and not (kind.endswith("pairs") and file.path.parent in exports):
                kinds.setdefault(kind, []).append(index)
    return kinds


def _mark_orphaned_pairs(pairs: DataFrame, papers: DataFrame, half: str, file: DumpFile) -> DataFrame:
    """Mark as `orphaned` the MAG–AMiner links whose paper is in no file. Raise if nearly all of them are."""
    ids = papers.where("source_id IS NOT NULL").select(F.col("source_id").alias("paper_id")).distinct()
    pairs = pairs.join(ids, F.col(half) == F.col("paper_id"), "left")
    total, matched = pairs.agg(F.count("*"), F.count("paper_id")).collect()[0]
    if matched < MIN_MATCHED_SHARE * total and matched < MIN_MATCHED_SHARE * ids.count():
        raise InputError(
            f"{file.path}: only {matched:,} of {total:,} linking pairs name a paper under --{half}: "
            "they are from another release, so leave them out"
        )
    return pairs.withColumn("outcome", F.when(F.col("paper_id").isNull(), "orphaned").otherwise(F.col("outcome")))


def _complete_papers(papers: DataFrame, by_kind: dict[str, DataFrame], half: str) -> DataFrame:
    """Fill in papers from the files of venues, authors and affiliations, and put MAG–AMiner links in `same_as`."""
    links = {kind: _links_by_id(rows, half) for kind, rows in by_kind.items() if kind.endswith("pairs")}
    if "paper pairs" in links:
        papers = papers.join(links["paper pairs"], F.col("source_id") == F.col("own_id"), "left")
        papers = papers.withColumn("same_as", F.col("links")).drop("own_id", "links")
    if "venues" in by_kind:
        papers = _with_venues(papers, by_kind["venues"])
    if "venue pairs" in links:
        papers = papers.join(F.broadcast(links["venue pairs"]), F.col("venue.source_id") == F.col("own_id"), "left")
        papers = papers.withColumn("venue", F.col("venue").withField("same_as", F.col("links"))).drop("own_id", "links")
    if by_kind.keys() & {"authors", "affiliations", "author pairs"}:
        papers = papers.withColumn("authors", F.coalesce("all_authors", "authors"))
        complete = partial(_complete_mentions, by_kind, links.get("author pairs"))
        papers = update_list_items(papers, "authors", _ENTRY_KEY, complete)
    return papers


def _links_by_id(pairs: DataFrame, half: str) -> DataFrame:
    """Return each id of the source `half` (`own_id`) with its matches in OAG's other source, as a list `links`."""
    other = "aminer" if half == "mag" else "mag"
    links = F.sort_array(F.collect_set(F.concat(F.lit(f"{other}:"), other))).alias("links")
    return pairs.groupBy(F.col(half).alias("own_id")).agg(links)


def _by_id(entities: DataFrame, *columns: str) -> DataFrame:
    """Return one row for each id, with `columns` in the struct `entity`."""
    return entities.groupBy("id").agg(F.max(F.struct(*columns)).alias("entity"))


def _with_venues(papers: DataFrame, venues: DataFrame) -> DataFrame:
    """Fill in each paper's venue from the venue files. The values that the paper itself gives take precedence."""
    key = F.coalesce("venue.source_id", "venue_id")
    filled = {name: F.coalesce(f"venue.{name}", f"entity.{name}") for name in ("name", "kind", "issn")}
    papers = papers.join(F.broadcast(_by_id(venues, *filled)), key == F.col("id"), "left")
    venue = F.when(filled["name"].isNotNull(), struct_column(VENUE, source_id=key, **filled))
    return papers.withColumn("venue", venue).drop("id", "entity")


def _complete_mentions(by_kind: dict[str, DataFrame], links: DataFrame | None, mentions: DataFrame) -> DataFrame:
    """Fill in each author mention (`item`) from the files of authors, affiliations and MAG–AMiner author links.

    Mentions and affiliations that still have no name are dropped.
    """
    author = F.col("item")
    if "affiliations" in by_kind:
        mentions = _with_institutions(mentions, by_kind["affiliations"])
    if "authors" in by_kind:
        mentions = _with_profiles(_with_inferred_ids(mentions, by_kind["authors"]), by_kind["authors"])
    if links is not None:
        mentions = mentions.join(links, _author_join_key() == F.col("own_id"), "left")
        mentions = mentions.withColumn("item", author.withField("same_as", F.col("links")))
    named = F.filter(author["affiliations"], lambda org: F.coalesce(org["printed"], org["name"]).isNotNull())
    cleaned = author.withField("affiliations", F.when(F.size(named) > 0, named))
    return mentions.where(author["name"].isNotNull()).withColumn("item", cleaned)


def _author_join_key() -> Column:
    """Return the mention's author id. A mention without one gets a varying key that matches nothing, to avoid skew."""
    return F.coalesce("item.source_id", F.concat_ws(" ", F.lit(""), "source_id"))


def _with_institutions(mentions: DataFrame, institutions: DataFrame) -> DataFrame:
    """Fill in the affiliations of each mention from the affiliation files."""
    details = ("name", "country", "ror")

    def resolve(items: DataFrame) -> DataFrame:
        """Fill in the missing name, country and ROR id of each affiliation (`item`), looking it up by its id."""
        item = F.col("item")
        for name in details:
            item = item.withField(name, F.coalesce(f"item.{name}", f"entity.{name}"))
        lookup = F.broadcast(_by_id(institutions, *details))
        return items.join(lookup, F.col("item.source_id") == F.col("id"), "left").withColumn("item", item)

    mentions = mentions.withColumnRenamed("item", "author").withColumn("affiliations", F.col("author.affiliations"))
    mentions = update_list_items(mentions, "affiliations", [*_ENTRY_KEY, "authors_index"], resolve)
    author = F.col("author").withField("affiliations", F.col("affiliations"))
    return mentions.withColumn("item", author).drop("author", "affiliations")


def _with_inferred_ids(mentions: DataFrame, authors: DataFrame) -> DataFrame:
    """Give an id to mentions without one, from the authors' own lists of papers.

    Exactly one author must claim that position on that paper, and the two names must share a word.
    """
    claims = (
        authors.select("id", "name", F.inline("signed"))
        .groupBy("paper", "position")
        .agg(F.max("id").alias("claimant"), F.min("id").alias("other"), F.max("name").alias("name"))
        .where("claimant = other")
    )
    is_claimed = (F.col("source_id") == F.col("paper")) & (F.col("item.position") == F.col("position"))
    words = (F.regexp_extract_all(F.lower(column), F.lit(r"\p{L}{2,}"), 0) for column in ("name", "item.name"))
    inferred_id = F.when(F.arrays_overlap(*words), F.col("claimant"))
    author = F.col("item").withField("source_id", F.coalesce("item.source_id", inferred_id))
    return mentions.join(claims, is_claimed, "left").withColumn("item", author).select(mentions.columns)


def _with_profiles(mentions: DataFrame, authors: DataFrame) -> DataFrame:
    """Fill in each mention's name, ORCID and organisations from the author files."""
    author = (
        F.col("item")
        .withField("name", F.coalesce("item.name", "entity.name"))
        .withField("profile_name", F.coalesce("item.profile_name", "entity.name"))
        .withField("orcid", F.coalesce("item.orcid", "entity.orcid"))
        .withField("profile_affiliations", F.col("entity.organisations"))
    )
    joined = mentions.join(_by_id(authors, "name", "orcid", "organisations"), _author_join_key() == F.col("id"), "left")
    return joined.withColumn("item", author).select(mentions.columns)
