"""The surviving value of each column of a paper, and the record that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from etl.merge.text import is_cased, is_intact, letters

RECORDS_HEARD = 8
"""How many of one source's records of a paper compete, the fullest first. This bounds the work on a huge cluster."""
_SUBTITLE = r"(?:[:：]|[?.!]\s|\s[-–]+\s|—).*"
_CUT_SHORT = r"(?:\.\.\.|…)\W*$"
PAGES = ("first_page", "last_page")


@dataclass(frozen=True)
class Rule:
    """How one record's value competes. Tests apply in the order below, then exact agreement, then precedence."""

    value: Column
    trust: Column | None = None
    """A value of higher trust wins however many sources give another."""
    gist: Column | None = None
    """Values with the same gist agree, and the gist that most sources give wins. By default, the value."""
    merits: tuple[Column, ...] = ()
    """Among those, what makes one more complete."""

    def offer(self) -> Column:
        constant = F.lit(0)
        offer = F.struct(
            self.value.alias("value"),
            (constant if self.trust is None else self.trust).alias("trust"),
            F.xxhash64(self.value if self.gist is None else self.gist).alias("gist"),
            F.struct(*self.merits or (constant,)).alias("merits"),
        )
        return F.when(self.value.isNotNull(), offer)


def _rules() -> dict[str, Rule]:
    title, abstract, doi, date = map(F.col, ("title", "abstract", "doi", "date"))
    first_page, last_page = map(F.col, PAGES)
    # Most sources call these two an article, or nothing.
    is_preprint = F.col("is_preprint") & ~F.coalesce(F.col("kind").isin("dataset", "thesis"), F.lit(False))
    kind = F.when(F.col("corrects").isNotNull(), "erratum").when(is_preprint, "preprint").otherwise(F.col("kind"))
    rules = {
        "title": Rule(
            title,
            # A title that a source cut at the colon agrees with the whole one, and then loses to it.
            gist=letters(F.regexp_replace(title, _SUBTITLE, "")),
            merits=(
                ~title.rlike(_CUT_SHORT),
                title.rlike(_SUBTITLE + r"[\p{L}\p{N}]"),
                is_intact(title),
                is_cased(title),
            ),
        ),
        "abstract": Rule(
            abstract, gist=F.substring(letters(F.substring(abstract, 1, 100)), 1, 30), merits=(F.length(abstract),)
        ),
        "keywords": Rule(F.when(F.size("keywords") > 0, F.col("keywords")), trust=F.size("keywords")),
        "year": Rule(F.coalesce("year", F.year(date)), trust=F.col("year").isNotNull()),
        # MAG writes 1 January where it knows only the year.
        "date": Rule(date, trust=F.dayofyear(date) > 1, gist=F.trunc(date, "month"), merits=(F.day(date) > 1,)),
        # ACM's 10.5555 numbers look like DOIs but are not registered. 10.48550 is arXiv's copy of the paper.
        "doi": Rule(doi, trust=F.when(doi.startswith("10.5555/"), 0).when(doi.startswith("10.48550/"), 1).otherwise(2)),
        "kind": Rule(kind, trust=kind != "other"),
        "retracted": Rule(F.col("retracted"), trust=F.col("retracted")),
        "publisher": Rule(F.col("publisher"), gist=letters(F.col("publisher")), merits=(is_cased(F.col("publisher")),)),
        "pages": Rule(
            F.when(F.coalesce(*PAGES).isNotNull(), F.struct(*PAGES)),
            gist=first_page,
            merits=(first_page.isNotNull(), last_page.isNotNull()),
        ),
    }
    as_given = ("language", "pmid", "arxiv_id", "venue_id", "volume", "issue")
    return rules | {name: Rule(F.col(name)) for name in as_given}


def _winner(name: str, eligible: str = "true") -> str:
    """SQL for the index, among a paper's `records`, of the one whose value survives. A source votes once."""

    def votes(part: str) -> str:
        agreeing = f"filter(records, other -> other.{name}.{part} = one.{name}.{part})"
        return f"size(array_distinct({agreeing}.source))"

    rank = f"struct(one.{name}.trust, {votes('gist')}, one.{name}.merits, {votes('value')}, -at AS place)"
    ranks = f"transform(records, (one, at) -> IF(one.{name} IS NOT NULL AND {eligible}, {rank}, NULL))"
    return f"-array_max({ranks}).place AS from_{name}"


def surviving_values(records: DataFrame, precedence: Sequence[str]) -> DataFrame:
    """For records with `paper_id`, `venue_id`, `corrects` and `is_preprint`: each paper's values and `provenance`."""
    rules = _rules()
    place = F.array_position(F.lit(list(precedence)).cast("array<string>"), F.col("source"))
    offers = records.select(
        "paper_id",
        F.when(place > 0, place).otherwise(len(precedence) + 1).alias("precedence"),
        *("source", "source_id"),
        *(rule.offer().alias(name) for name, rule in rules.items()),
    )
    fullness = F.expr(" + ".join(f"int({name} IS NOT NULL)" for name in rules))
    queue = Window.partitionBy("paper_id", "source").orderBy(F.desc("retracted.value"), fullness.desc(), "source_id")
    papers = (
        offers.repartition("paper_id")
        .withColumn("turn", F.row_number().over(queue))
        .where(F.col("turn") <= RECORDS_HEARD)
        .groupBy("paper_id")
        .agg(
            F.sort_array(F.collect_list(F.struct("precedence", "source", "turn", "source_id", *rules))).alias("records")
        )
    )
    won = papers.selectExpr("*", *(_winner(name) for name in rules if name != "date")).selectExpr(
        "*", _winner("date", "year(one.date.value) = get(records, from_year).year.value")
    )
    paths = {name: (name, "value") for name in rules if name != "pages"} | {n: ("pages", f"value.{n}") for n in PAGES}
    values = [f"get(records, from_{rule}).{rule}.{path} AS {name}" for name, (rule, path) in paths.items()]
    gave = ", ".join(
        f"IF(from_{rule} = at AND one.{rule}.{path} IS NOT NULL, '{name}', NULL)"
        for name, (rule, path) in sorted(paths.items())
    )
    given = f"struct(one.source AS source, one.source_id AS source_id, array_compact(array({gave})) AS columns)"
    return won.selectExpr("paper_id", *values, f"transform(records, (one, at) -> {given}) AS provenance")


def papers(values: DataFrame, placed: DataFrame, citations: DataFrame) -> DataFrame:
    families = placed.select("paper_id", "family_id", "split").distinct()
    cited = citations.groupBy(F.col("cited_id").alias("paper_id")).agg(F.count("*").alias("n_citations"))
    return values.join(families, "paper_id").join(cited, "paper_id", "left").fillna(0, ["n_citations"])


def provenance(values: DataFrame) -> DataFrame:
    return values.select("paper_id", F.inline("provenance")).where(F.size("columns") > 0)
