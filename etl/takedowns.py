"""Take what `remove` lines name out of the records, before anything is built from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.corrections import Correction, Side
from etl.records import RECORDS, Records, source_member
from graph.errors import InputError
from graph.flows.files import Stored, as_flow, scan
from graph.flows.flow import Flow
from graph.locations import Location
from graph.schema import REJECTS
from graph.spark import keep, read, write

_NOT_A_WORD = r"[^\p{L}\p{M}\p{N}]+"


class Takedowns:
    """Conditions on a row of records, never null. Each is plain `false` where nothing of its kind is removed."""

    def __init__(self, corrections: Sequence[Correction]) -> None:
        self.lines = [line for line in corrections if line.action == "remove"]

    def sides(self, kind: str) -> list[Side]:
        return [line.left for line in self.lines if line.kind == kind]

    def paper(self) -> Column:
        return self._named("paper", [source_member(F.col("source_id"))], [])

    def author(self, author: Column) -> Column:
        return self._named("author", _author_names(author), [])

    def venue(self, venue: Column) -> Column:
        return self._named("venue", [source_member(venue["source_id"])], [venue["name"]])

    def affiliation(self, one: Column) -> Column:
        return self._named("affiliation", [source_member(one["source_id"])], [one["printed"], one["name"]])

    def printed_affiliation(self, printed: Column) -> Column:
        return self._named("affiliation", [], [printed])

    def unaffiliated(self, author: Column) -> Column:
        """The author without the removed affiliations."""
        if not self.sides("affiliation"):
            return author
        kept, employers = F.filter(author["affiliations"], lambda one: ~self.affiliation(one)), "profile_affiliations"
        return author.withField("affiliations", F.when(F.size(kept) > 0, kept)).withField(
            employers, F.when(~self.printed_affiliation(F.get(author[employers], 0)), author[employers])
        )

    def touches(self) -> Column:
        def in_byline(author: Column) -> Column:
            employer = self.printed_affiliation(F.get(author["profile_affiliations"], 0))
            return self.author(author) | employer | F.exists(author["affiliations"], self.affiliation)

        is_signed = self.sides("author") or self.sides("affiliation")
        return self.paper() | self.venue(F.col("venue")) | (F.exists("authors", in_byline) if is_signed else False)

    def _named(self, kind: str, names: list[Column], strings: list[Column]) -> Column:
        ids = [str(side) for side in self.sides(kind) if side.text is None]
        texts = [_words(F.lit(side.text)) for side in self.sides(kind) if side.text is not None]
        found = F.lit(False)
        for name in names if ids else []:
            found |= name.isin(ids)
        for string in strings if texts else []:
            found |= _words(string).isin(texts)
        return F.coalesce(found, F.lit(False))


@dataclass(frozen=True)
class _Remaining:
    parsed: Stored
    touched: Flow
    rewritten: Stored

    def select(self, *columns: str) -> Flow:
        every = self.parsed.select("record", *columns).looked_up(self.touched, "record", outer=True)
        untouched = every.where("touched IS NULL").select(*dict.fromkeys(name.partition(".")[0] for name in columns))
        return untouched + self.rewritten.select(*columns)


def remaining(
    spark: SparkSession, folders: Sequence[Location], corrections: Sequence[Correction], scratch: Location
) -> Records:
    """As `without_removed`. Only the records that a takedown touches are rewritten."""
    parsed, removed = scan(spark, RECORDS, *folders), Takedowns(corrections)
    if not removed.lines:
        return parsed
    touched = keep(read(spark, RECORDS, *folders).where(removed.touches()), scratch / "touched")
    write(without_removed(touched, corrections), RECORDS, scratch / "rewritten")
    keys = scan(spark, RECORDS, scratch / "touched").select("record").with_columns(touched="true")
    return _Remaining(parsed, keys, scan(spark, RECORDS, scratch / "rewritten"))


def removed_mentions(
    spark: SparkSession, folders: Sequence[Location], corrections: Sequence[Correction], scratch: Location
) -> Flow:
    """The `record` and `position` of each name that is taken down, by itself or with its paper."""
    removed, records = Takedowns(corrections), read(spark, RECORDS, *folders)
    mentions = records.select("record", "source", "source_id", F.explode("authors").alias("author"))
    gone = mentions.where(removed.paper() | removed.author(F.col("author")))
    return as_flow(gone.select("record", "author.position"), scratch)


def without_removed(records: DataFrame, corrections: Sequence[Correction]) -> DataFrame:
    """The records, less the removed papers, mentions, venues and affiliations. Other mentions keep their positions."""
    removed = Takedowns(corrections)
    if removed.sides("paper"):
        records = records.where(~removed.paper())
    if removed.sides("venue"):
        records = records.withColumn("venue", F.when(~removed.venue(F.col("venue")), F.col("venue")))
    if removed.sides("author") or removed.sides("affiliation"):
        byline = F.transform(F.filter("authors", lambda author: ~removed.author(author)), removed.unaffiliated)
        records = records.withColumn("authors", F.when(F.size(byline) > 0, byline))
    return records


def remaining_rejects(
    spark: SparkSession, folders: Sequence[Location], corrections: Sequence[Correction], scratch: Location
) -> Flow:
    """The rejects, without the raw text of any that quotes something removed. The rows stay, so that counts add up."""
    quoted: dict[str | None, set[str]] = {}
    for line in Takedowns(corrections).lines:
        words = line.left.text or line.left.source_id or ""
        quoted.setdefault(line.left.source, set()).add(re.escape(words))
    if not quoted:
        return scan(spark, REJECTS, *folders)
    hidden = F.lit(False)
    for source, patterns in quoted.items():
        quotes = F.col("raw").rlike(rf"(?iu)(?<![\p{{L}}\p{{N}}])(?:{'|'.join(sorted(patterns))})(?![\p{{L}}\p{{N}}])")
        hidden |= quotes if source is None else quotes & (F.col("source") == source)
    return as_flow(read(spark, REJECTS, *folders).withColumn("raw", F.when(~hidden, F.col("raw"))), scratch)


def check_removed(spark: SparkSession, folders: Sequence[Location], corrections: Sequence[Correction]) -> None:
    """Refuse a new takedown that names nothing in the records: a mistyped id must not pass for a removal."""
    removed = Takedowns([line for line in corrections if line.new])
    if not removed.lines:
        return
    records = read(spark, RECORDS, *folders)
    mentions = records.select("source", "source_id", F.explode("authors").alias("author"))
    affiliations = mentions.select("source", F.explode("author.affiliations").alias("one"))
    venue, one = F.col("venue"), F.col("one")
    found = {
        "paper": records.where(removed.paper()).select(F.array(source_member(F.col("source_id")))),
        "author": mentions.where(removed.author(F.col("author"))).select(F.array(*_author_names(F.col("author")))),
        "venue": records.where(removed.venue(venue)).select(
            _sides_of(removed.sides("venue"), source_member(venue["source_id"]), venue["name"])
        ),
        "affiliation": affiliations.where(removed.affiliation(one)).select(
            _sides_of(removed.sides("affiliation"), source_member(one["source_id"]), one["printed"], one["name"])
        ),
    }
    known = set()
    for kind, frame in found.items():
        if sides := [str(side) for side in removed.sides(kind)]:
            names = frame.toDF("names").select(F.explode("names").alias("name")).where(F.col("name").isin(sides))
            known |= {(kind, row.name) for row in names.distinct().collect()}
    for line in removed.lines:
        if (line.kind, str(line.left)) not in known:
            raise InputError(f"{line.where}: no {line.kind} in the dumps is called {line.left}, so nothing was removed")


def _author_names(author: Column) -> list[Column]:
    mention = F.concat("source_id", F.lit("#"), author["position"].cast("string"))
    return [source_member(author["source_id"]), source_member(mention)]


def _sides_of(sides: list[Side], name: Column, *strings: Column) -> Column:
    """The thing's id, and each of the `text:` sides that one of its strings matches."""
    texts = [(side, _words(F.lit(side.text))) for side in sides if side.text is not None]
    return F.array(name, *(F.when(_words(string) == text, str(side)) for side, text in texts for string in strings))


def _words(text: Column) -> Column:
    """Equal whatever the case, accents and punctuation."""
    return F.collate(F.trim(F.regexp_replace(F.translate(text, "'’`", ""), _NOT_A_WORD, " ")), "UNICODE_CI_AI")
