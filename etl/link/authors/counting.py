"""Count the `Frequencies` of names and tokens over all slots, and judge how far each source's author ids are useful."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.columns import unpack_tokens
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.tokens import IDF_BAGS
from oag.etl.normalize.surnames import COMMON
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORT_SOURCE
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import union_all
from oag.graph.spark.kernels import map_batches

MAX_TOKENS_KEPT = 50_000
"""Only this many of the most common tokens of each bag are kept, so that the counts fit in every task."""
MIN_NAMES_JUDGED = 500
"""Some sources generate an author's id from the name. Detecting that takes at least this many repeated names."""
MIN_SPLIT_RATE = 0.005
"""A source's ids count as generated if at most this share of its repeated names have several ids."""
MIN_CROWDED_SPLIT_RATE = 0.05
"""They also count as generated if at most this share of very common names, such as Wei Liu, have several ids."""
PRIOR_SPLIT_RATE, PRIOR_NAMES = 0.2, 20
"""A measured split rate is smoothed by adding this many names at this rate."""
TOKEN_COUNT = pa.schema([("bag", TEXT), ("token", LONG), ("n", LONG)])


def count_frequencies(slots: DataFrame, slot_count: int, names: DataFrame, scratch: Location) -> Frequencies:
    """Count how common each given name, surname, address word, venue and topic is among all papers' authors.

    `slots` has a row for each author of each paper, and `names` for each distinct spelling. The result also says how
    often each source gives one name several author ids.
    """
    counts, split_rates = run_concurrently(
        lambda: _count_commonest(slots, names, scratch), lambda: _measure_split_rates(slots)
    )
    return Frequencies(slot_count, counts.pop("names", {}).get("", 1), dict(counts), split_rates)


def _count_tokens(slots: pa.Table) -> pa.Table:
    """Return (bag, token, n): the number of author rows that have each hashed address word, venue and topic."""
    tables = []
    for bag in IDF_BAGS:
        tokens, counts = np.unique(unpack_tokens(slots[bag])[1], return_counts=True)
        tables.append(pa.table([pa.repeat(bag, len(tokens)), tokens.astype(np.int64), counts], TOKEN_COUNT))
    return pa.concat_tables(tables)


def _count_names(names: DataFrame) -> DataFrame:
    """Return (bag, token, n): the number of distinct names with each `given` name and `surname`, and of all `names`."""
    forms = names.selectExpr("surname", "given_key", "IF(given_key = '', given, given_key) AS form").distinct()
    tokens = "stack(3, 'surname', surname, 'given', given_key, 'names', '') AS (bag, token)"
    # Initials count towards a surname's names, or every surname would seem rare in dumps that have no given names.
    counted = forms.selectExpr("given_key != '' AS is_spelt_out", tokens).where("is_spelt_out OR bag = 'surname'")
    return counted.groupBy("bag", "token").agg(F.expr("greatest(count_if(is_spelt_out), count_if(!is_spelt_out)) AS n"))


def _count_commonest(slots: DataFrame, names: DataFrame, scratch: Location) -> dict:
    """Return {kind: {value: count}} for the commonest given names, surnames, address words, venues and topics.

    The extra entry `["names"][""]` is the number of distinct spelt-out names.
    """
    by_batch = map_batches(slots.select(*IDF_BAGS), _count_tokens, TOKEN_COUNT)
    tokens = by_batch.groupBy("bag", "token").agg(F.sum("n").alias("n")).withColumn("token", F.expr("string(token)"))
    repeated = checkpoint(tokens.unionByName(_count_names(names)).where("n > 1"), scratch / "repeated")
    # Spark applies a limit within each task first, whereas a window over the bags would give each bag to one task.
    bags = (repeated.where(F.col("bag") == bag) for bag in (*IDF_BAGS, "given", "surname", "names"))
    commonest = union_all([rows.sort(F.desc("n"), "token").limit(MAX_TOKENS_KEPT) for rows in bags]).toArrow()
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for bag, token, count in zip(*commonest.to_pydict().values(), strict=True):
        counts[bag][token] = count
    return counts


def _measure_split_rates(slots: DataFrame) -> dict:
    """Estimate for each source the share of repeated rare names with several ids. Skip sources with name-based ids.

    A name is *split* if a source gives it several ids. It is *crowded* if it has a common surname and a short given
    name, and then counts as split only if no id has over 70% of its uses. Names with only initials are not counted.
    """
    is_rare = ~F.col("surname").isin(sorted(COMMON))
    is_crowded = ~is_rare & (F.length("given") < 5)
    uses = slots.where(F.col("given").rlike(r"\w\w")).select(
        "spelling", is_rare.alias("is_rare"), is_crowded.alias("is_crowded"), F.inline("source_ids")
    )
    name = ("source", "spelling", "is_rare", "is_crowded")
    by_id = uses.where(~F.col("source").isin("dblp", EXPORT_SOURCE, ORCID)).groupBy(*name, "id").count()
    by_name = by_id.groupBy(*name).agg(F.sum("count").alias("total"), F.max("count").alias("top_id"))
    conditions = {
        "repeated": "total > 1",
        "split": "top_id < total",
        "rare": "total > 1 AND is_rare",
        "rare_split": "top_id < total AND is_rare",
        "crowded": "total >= 5 AND is_crowded",
        "crowded_split": "total >= 5 AND is_crowded AND top_id <= 0.7 * total",
    }
    by_source = by_name.groupBy("source").agg(*(F.expr(f"count_if({sql}) AS {key}") for key, sql in conditions.items()))
    return {
        source: round((rare_split + PRIOR_NAMES * PRIOR_SPLIT_RATE) / (rare + PRIOR_NAMES), 2) or 0.01
        for source, repeated, split, rare, rare_split, crowded, crowded_split in sorted(by_source.collect())
        if repeated < MIN_NAMES_JUDGED or split > MIN_SPLIT_RATE * repeated
        if crowded < MIN_NAMES_JUDGED or crowded_split > MIN_CROWDED_SPLIT_RATE * crowded
    }
