"""One half of OAG: its papers, completed from its author, venue and affiliation files and from the linking pairs."""

from collections.abc import Sequence
from functools import partial, reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.io.nested import struct_of, with_items
from oag.etl.io.splitting import Format
from oag.etl.records import VENUE
from oag.etl.sources.common.entries import PAPER, PLACE
from oag.etl.sources.common.joins import of_oag
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed
from oag.etl.sources.oag import entity_files, file_types
from oag.etl.sources.oag.papers import TO_RESOLVE
from oag.graph.flows.files import Stored, as_flow, as_frame, keep
from oag.graph.spark import no_rows

LEAST_PAIRS_MATCHED = 0.01
"""Of the paper pairs or the papers, whichever are fewer. In OAG's releases about half of the papers have a pair."""
_RECORD = ["file", "line", "source_id"]


def read(
    parser: Parser,
    files: Sequence[DumpFile],
    half: str,
    tables: Parsed | None = None,
    formats: dict[str, Format] = file_types.PAPERS,
) -> Parsed:
    """`tables` is what was read from MAG's own tables, whose papers the pairs may name too."""
    roles = {role: form for some in file_types.ENTITIES.values() for role, form in some.items()}
    has_entities = any(file.role in roles for file in files)
    flows, others = ([tables.papers], list(tables.others)) if tables else ([], [])
    fields, joins = (tables.fields, list(tables.joins)) if tables else (None, [])
    if any(file.role in formats for file in files):
        columns = PAPER + TO_RESOLVE if has_entities else PAPER
        flows.append(parser.entries(files, formats, columns))
    if not has_entities:
        return Parsed(sum(flows[1:], flows[0]), others, fields, joins=joins)
    frames = [as_frame(one if isinstance(one, Stored) else keep(one, parser.scratch / "tables")) for one in flows]
    papers = reduce(partial(DataFrame.unionByName, allowMissingColumns=True), frames, no_rows(parser.spark, TO_RESOLVE))
    entities = as_frame(parser.entries(files, roles, entity_files.COLUMNS, "entities"))
    kinds, place = _by_kind(files), [name for name, _ in PLACE]
    is_of = {kind: F.col("file").isin(some) & (F.col("outcome") != "rejected") for kind, some in kinds.items()}
    found = {kind: entities.where(condition) for kind, condition in is_of.items()}
    if "paper pairs" in found:
        pairs = _matched(found["paper pairs"], papers, half, files[kinds["paper pairs"][0]])
        entities = entities.where(~is_of["paper pairs"]).select(place).union(pairs.select(place))
    if counts := list(of_oag(papers, found, half)):
        joins.append(as_flow(reduce(DataFrame.union, counts), parser.scratch / "joins"))
    others.append(as_flow(entities.select(place), parser.scratch / "others"))
    completed = _completed(papers, found, half).select(*place, *(name for name, _ in PAPER))
    return Parsed(as_flow(completed, parser.scratch / "completed"), others, fields, joins=joins)


def _by_kind(files: Sequence[DumpFile]) -> dict[str, list[int]]:
    """The pairs beside an export are left out: they name the records that it was made from, and not its own."""
    exports = {file.path.parent for file in files if file.plain_name.startswith("oag_papers")}
    kinds: dict[str, list[int]] = {}
    for kind, roles in file_types.ENTITIES.items():
        for index, file in enumerate(files):
            if file.role in roles and not (kind.endswith("pairs") and file.path.parent in exports):
                kinds.setdefault(kind, []).append(index)
    return kinds


def _matched(pairs: DataFrame, papers: DataFrame, half: str, file: DumpFile) -> DataFrame:
    """A pair whose paper is in none of the files is orphaned. Nearly all are where the releases differ."""
    known = papers.where("source_id IS NOT NULL").select(F.col("source_id").alias("known")).distinct()
    pairs = pairs.join(known, F.col(half) == F.col("known"), "left")
    given, matched = pairs.agg(F.count("*"), F.count("known")).collect()[0]
    if matched < LEAST_PAIRS_MATCHED * given and matched < LEAST_PAIRS_MATCHED * known.count():
        raise InputError(
            f"{file.path}: only {matched:,} of {given:,} linking pairs name a paper under --{half}: "
            "they are of another release, so leave them out"
        )
    return pairs.withColumn("outcome", F.when(F.col("known").isNull(), "orphaned").otherwise(F.col("outcome")))


def _completed(papers: DataFrame, found: dict[str, DataFrame], half: str) -> DataFrame:
    links = {kind: _links(rows, half) for kind, rows in found.items() if kind.endswith("pairs")}
    if "paper pairs" in links:
        papers = papers.join(links["paper pairs"], F.col("source_id") == F.col("linked"), "left")
        papers = papers.withColumn("same_as", F.col("links")).drop("linked", "links")
    if "venues" in found:
        papers = _with_venues(papers, found["venues"])
    if "venue pairs" in links:
        papers = papers.join(F.broadcast(links["venue pairs"]), F.col("venue.source_id") == F.col("linked"), "left")
        papers = papers.withColumn("venue", F.col("venue").withField("same_as", F.col("links"))).drop("linked", "links")
    if found.keys() & {"authors", "affiliations", "author pairs"}:
        papers = papers.withColumn("authors", F.coalesce("all_authors", "authors"))
        papers = with_items(papers, "authors", _RECORD, partial(_mentions, found, links.get("author pairs")))
    return papers


def _links(pairs: DataFrame, half: str) -> DataFrame:
    other = "aminer" if half == "mag" else "mag"
    links = F.sort_array(F.collect_set(F.concat(F.lit(f"{other}:"), other))).alias("links")
    return pairs.groupBy(F.col(half).alias("linked")).agg(links)


def _by_id(entities: DataFrame, *columns: str) -> DataFrame:
    return entities.groupBy("id").agg(F.max(F.struct(*columns)).alias("known"))


def _with_venues(papers: DataFrame, venues: DataFrame) -> DataFrame:
    """What the paper prints comes first."""
    key = F.coalesce("venue.source_id", "venue_id")
    filled = {name: F.coalesce(f"venue.{name}", f"known.{name}") for name in ("name", "kind", "issn")}
    papers = papers.join(F.broadcast(_by_id(venues, *filled)), key == F.col("id"), "left")
    venue = F.when(filled["name"].isNotNull(), struct_of(VENUE, source_id=key, **filled))
    return papers.withColumn("venue", venue).drop("id", "known")


def _mentions(found: dict[str, DataFrame], links: DataFrame | None, mentions: DataFrame) -> DataFrame:
    author = F.col("item")
    if "affiliations" in found:
        mentions = _with_institutions(mentions, found["affiliations"])
    if "authors" in found:
        mentions = _with_profiles(_with_claims(mentions, found["authors"]), found["authors"])
    if links is not None:
        mentions = mentions.join(links, _author_id() == F.col("linked"), "left")
        mentions = mentions.withColumn("item", author.withField("same_as", F.col("links")))
    known = F.filter(author["affiliations"], lambda one: F.coalesce(one["printed"], one["name"]).isNotNull())
    tidied = author.withField("affiliations", F.when(F.size(known) > 0, known))
    return mentions.where(author["name"].isNotNull()).withColumn("item", tidied)


def _author_id() -> Column:
    """As a join key. The many mentions without an id must not all land in one task."""
    return F.coalesce("item.source_id", F.concat_ws(" ", F.lit(""), "source_id"))


def _with_institutions(mentions: DataFrame, institutions: DataFrame) -> DataFrame:
    details = ("name", "country", "ror")

    def resolved(items: DataFrame) -> DataFrame:
        item = F.col("item")
        for name in details:
            item = item.withField(name, F.coalesce(f"item.{name}", f"known.{name}"))
        known = F.broadcast(_by_id(institutions, *details))
        return items.join(known, F.col("item.source_id") == F.col("id"), "left").withColumn("item", item)

    mentions = mentions.withColumnRenamed("item", "author").withColumn("affiliations", F.col("author.affiliations"))
    mentions = with_items(mentions, "affiliations", [*_RECORD, "authors_index"], resolved)
    whole = F.col("author").withField("affiliations", F.col("affiliations"))
    return mentions.withColumn("item", whole).drop("author", "affiliations")


def _with_claims(mentions: DataFrame, authors: DataFrame) -> DataFrame:
    """A name without an id takes that of the one author who lists its place on the paper, if they share a word."""
    claims = (
        authors.select("id", "name", F.inline("signed"))
        .groupBy("paper", "position")
        .agg(F.max("id").alias("claimant"), F.min("id").alias("other"), F.max("name").alias("name"))
        .where("claimant = other")
    )
    is_claimed = (F.col("source_id") == F.col("paper")) & (F.col("item.position") == F.col("position"))
    agrees = F.arrays_overlap(
        *(F.regexp_extract_all(F.lower(one), F.lit(r"\p{L}{2,}"), 0) for one in ("name", "item.name"))
    )
    author = F.col("item").withField("source_id", F.coalesce("item.source_id", F.when(agrees, F.col("claimant"))))
    return mentions.join(claims, is_claimed, "left").withColumn("item", author).select(mentions.columns)


def _with_profiles(mentions: DataFrame, authors: DataFrame) -> DataFrame:
    author = (
        F.col("item")
        .withField("name", F.coalesce("item.name", "known.name"))
        .withField("profile_name", F.coalesce("item.profile_name", "known.name"))
        .withField("orcid", F.coalesce("item.orcid", "known.orcid"))
        .withField("profile_affiliations", F.col("known.organisations"))
    )
    joined = mentions.join(_by_id(authors, "name", "orcid", "organisations"), _author_id() == F.col("id"), "left")
    return joined.withColumn("item", author).select(mentions.columns)
