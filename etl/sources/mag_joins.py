"""MAG's tables joined into one record a paper. Keys are integers, and each list is gathered in one shuffle."""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from etl.records import AFFILIATION, AUTHOR, FIELD, VENUE
from etl.sources.entries import PAPER, PLACE
from etl.sources.nested import struct_of

Rows = dict[str, DataFrame]
"""The good rows of each table. A missing table has none."""


def papers(entries: DataFrame, rows: Rows) -> DataFrame:
    fields = rows["PaperFieldsOfStudy"].join(_by_id(rows["FieldsOfStudy"], "target"), "target")
    field = struct_of(FIELD, source_id="target", name="target_row.name", score="score")
    cited = F.collect_set("target").cast("array<string>")
    parts = {
        "authors": _bylines(rows),
        "fields": fields.where("target_row.name IS NOT NULL").groupBy("paper").agg(F.sort_array(F.collect_set(field))),
        "references": rows["PaperReferences"].groupBy("paper").agg(F.sort_array(cited)),
        "abstract": rows["PaperAbstractsInvertedIndex"].groupBy("paper").agg(F.max("abstract")),
    }
    joined = entries.join(_by_id(rows["Journals"], "journal"), "journal", "left").join(
        _by_id(rows["ConferenceSeries"], "series"), "series", "left"
    )
    for column, part in parts.items():
        joined = joined.drop(column).join(part.toDF("paper", column), "paper", "left")
    # A paper in a journal's conference issue has both ids, and its volume and pages are the journal's.
    in_journal, in_series = F.col("journal").isNotNull(), F.col("series").isNotNull()
    name = F.coalesce(
        F.when(in_journal, F.col("journal_row.name")).otherwise(F.col("series_row.name")), "printed_venue"
    )
    kind = F.when(F.col("kind") == "preprint", "repository").when(in_journal, "journal").when(in_series, "conference")
    venue = struct_of(VENUE, source_id=F.coalesce("journal", "series"), name=name, kind=kind, issn="journal_row.issn")
    return joined.withColumn("venue", F.when(name.isNotNull(), venue)).select([name for name, _ in PLACE + PAPER])


def _by_id(rows: DataFrame, key: str) -> DataFrame:
    """A small table, one row an id, as `key` and the struct `key_row`."""
    described = F.max(F.struct("name", "country", "issn", "level")).alias(f"{key}_row")
    return F.broadcast(rows.groupBy(F.col("id").alias(key)).agg(described))


def _bylines(rows: Rows) -> DataFrame:
    profiles = rows["Authors"].select(F.col("id").alias("author"), F.col("name").alias("profile_name"))
    named = (
        rows["PaperAuthorAffiliations"]
        .join(profiles, "author", "left")
        .join(_by_id(rows["Affiliations"], "affiliation"), "affiliation", "left")
        .withColumn("name", F.coalesce("printed_name", "profile_name"))
        .where("name IS NOT NULL")
    )
    institution = struct_of(
        AFFILIATION,
        printed="printed",
        source_id="affiliation",
        name="affiliation_row.name",
        country="affiliation_row.country",
    )
    institutions = F.when(F.coalesce("printed", "affiliation_row.name").isNotNull(), F.array(institution))
    person = struct_of(
        AUTHOR,
        position="position",
        name="name",
        source_id="author",
        profile_name="profile_name",
        affiliations=institutions,
    )
    bylines = named.groupBy("paper").agg(F.sort_array(F.collect_list(person)).alias("byline"))
    byline = F.col("byline")
    return bylines.select("paper", F.when(_shares_a_position(byline), _folded(byline)).otherwise(byline))


def _shares_a_position(byline: Column) -> Column:
    return F.size(F.array_distinct(byline["position"])) < F.size(byline)


def _folded(byline: Column) -> Column:
    """An author with several institutions has a row for each. Two people who share a number are numbered again."""
    keyed = F.transform(byline, lambda one: F.struct(one["position"], one["source_id"], one.alias("row")))
    people = _once(F.sort_array(keyed)["row"], lambda rows: F.sort_array(F.transform(_runs(rows), _person)))

    def numbered(people: Column) -> Column:
        anew = F.transform(people, lambda one, index: one.withField("position", index + 1))
        return F.when(_shares_a_position(people), anew).otherwise(people)

    return _once(people, numbered)


def _runs(rows: Column) -> Column:
    """The stretches of rows with one position and author, in linear time, since a byline may have thousands."""

    def is_edge(at: Column) -> Column:
        before, after = F.get(rows, at - 1), F.get(rows, at)
        return ~(before["position"].eqNullSafe(after["position"]) & before["source_id"].eqNullSafe(after["source_id"]))

    def between(edges: Column) -> Column:
        starts, ends = (F.slice(edges, first, F.size(edges) - 1) for first in (1, 2))
        return F.zip_with(starts, ends, lambda start, end: F.slice(rows, start + 1, end - start))

    return _once(F.filter(F.sequence(F.lit(0), F.size(rows)), is_edge), between)


def _person(rows: Column) -> Column:
    institutions = F.sort_array(F.array_distinct(F.flatten(F.array_compact(rows["affiliations"]))))
    return (
        F.get(rows, 0)
        .withField("name", F.array_max(rows["name"]))
        .withField("profile_name", F.array_max(rows["profile_name"]))
        .withField("affiliations", F.when(F.size(institutions) > 0, institutions))
    )


def _once(value: Column, use: Callable[[Column], Column]) -> Column:
    """`use(value)`, where Spark computes the value once instead of at each mention."""
    return F.get(F.transform(F.array(value), use), 0)


def fields(rows: Rows) -> DataFrame:
    listed = F.sort_array(F.collect_set(F.col("parent").cast("string"))).alias("parents")
    parents = rows["FieldOfStudyChildren"].groupBy("id").agg(listed)
    named = rows["FieldsOfStudy"].groupBy("id").agg(F.max(F.struct("name", "level")).alias("id_row"))
    found = named.join(parents, "id", "left")
    return found.select(F.col("id").cast("string").alias("source_id"), "id_row.name", "id_row.level", "parents")


def outcomes(table: str, entries: DataFrame, rows: Rows) -> DataFrame:
    """A row is orphaned where its paper, its author's name or its field is in none of the files."""
    needs = {"paper": rows["Papers"].select("paper")} if "paper" in entries.columns else {}
    if table == "PaperAuthorAffiliations":
        needs["author"] = rows["Authors"].where("name IS NOT NULL").select("id")
    if table == "PaperFieldsOfStudy":
        needs["target"] = rows["FieldsOfStudy"].where("name IS NOT NULL").select("id")
    good, whole = rows[table], F.lit(True)
    for column, known in needs.items():
        good = good.join(known.toDF(column).distinct().withColumn(f"has_{column}", F.lit(True)), column, "left")
        whole &= F.col(f"has_{column}") | (F.col("printed_name").isNotNull() if column == "author" else F.lit(False))
    # As a union, so that a query for the rejects skips the joins.
    good = good.withColumn("outcome", F.when(whole, "accepted").otherwise("orphaned"))
    place = [name for name, _ in PLACE]
    return good.select(place).union(entries.where("outcome IS NOT NULL").select(place))
