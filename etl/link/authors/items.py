"""Linking people. An item is a slot, with its blocks and with what its sources' author ids are worth."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from etl.corrections import Correction
from etl.link.authors.frequencies import KEPT, Frequencies
from etl.link.authors.linker import AuthorLinker
from etl.link.authors.profiles import WEIGHED
from etl.link.authors.slots import SLOT, SURNAME_START, slots
from etl.link.columns import unpacked
from etl.link.linker import CERTAIN
from etl.link.mechanism import Linked, link
from etl.link.rows import map_groups
from etl.link.surnames import COMMON
from etl.sources.aminer_json import EXPORTED
from etl.sources.dblp_xml import HOMONYM_NUMBER
from graph.locations import Location
from graph.spark import count_rows, keep, together

NAMES_TO_JUDGE = 500
"""A source that gives this many repeated names one id each, nearly without exception, made its ids from the names."""
USUAL_SPLIT_RATE = 0.2


def link_authors(records: DataFrame, corrections: Sequence[Correction], folder: Location, scratch: Location) -> Linked:
    """`records` come with their `paper`, their `venue` and `institutions` as clusters, and their `earlier` authors."""
    lines = [(line.action, str(line.left), str(line.right)) for line in corrections if line.kind == "author"]
    described = keep(map_groups(records, "paper", "record", partial(slots, lines=lines), SLOT), scratch / "slots")
    frequencies = _frequencies(described, count_rows(scratch / "slots"))
    frequencies.save(folder)
    linker = AuthorLinker(frequencies)
    items = _with_blocks(_with_ids(described, frequencies), linker.block_cap)
    return link(linker, items, folder, scratch, corrections, _same_person_id)


def _given_key() -> Column:
    return F.regexp_replace("given", r"\b\w\b| ", "")


def _tallies(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for bag in WEIGHED:
            tokens, counts = np.unique(unpacked(batch[bag])[1], return_counts=True)
            columns = [pa.repeat(bag, len(tokens)), pa.array(tokens).cast(pa.string()), counts]
            yield pa.record_batch(columns, ["bag", "token", "count"])


def _frequencies(described: DataFrame, n_slots: int) -> Frequencies:
    names = described.select(_given_key().alias("given"), "surname").where("given != ''").distinct()
    parts = F.create_map(F.lit("given"), "given", F.lit("surname"), "surname", F.lit("names"), F.lit(""))
    tokens = described.select(*WEIGHED).mapInArrow(_tallies, "bag string, token string, count long")
    every = tokens.union(names.select(F.explode(parts), F.lit(1)))
    rank = F.row_number().over(Window.partitionBy("bag").orderBy(F.desc("count"), "token"))
    commonest = (
        every.groupBy("bag", "token")
        .agg(F.sum("count").alias("count"))
        .where("count > 1")
        .withColumn("rank", rank)
        .where(f"rank <= {KEPT}")
    )

    ids = described.where(_given_key() != "").select("given", "surname", F.inline("source_ids"))
    borne = (
        ids.where(~F.col("source").isin("dblp", EXPORTED))
        .groupBy("source", "given", "surname")
        .agg(F.count("*").alias("uses"), (F.min("id") != F.max("id")).alias("is_split"))
    )
    repeats, is_rare = F.col("uses") > 1, ~F.col("surname").isin(sorted(COMMON))
    worth = borne.groupBy("source").agg(
        *(F.count_if(holds) for holds in (repeats, F.col("is_split"), repeats & is_rare, F.col("is_split") & is_rare))
    )
    counted, judged = together(commonest.collect, worth.collect)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for row in counted:
        counts[row.bag][row.token] = row["count"]
    split_rates = {
        source: round((rare_split + 20 * USUAL_SPLIT_RATE) / (rare + 20), 2) or 0.01
        for source, repeated, split, rare, rare_split in judged
        if repeated < NAMES_TO_JUDGE or split > 0.005 * repeated
    }
    return Frequencies(n_slots, counts.pop("names", {}).get("", 1), dict(counts), split_rates)


def _block() -> Column:
    return F.xxhash64("surname", F.substring("given", 1, 1))


def _with_ids(described: DataFrame, frequencies: Frequencies) -> DataFrame:
    """Sort the source ids by their worth, and note the block in which each mostly stands.

    A bare DBLP name is a person, unless DBLP also numbers that name: then it holds whoever is not yet sorted out.
    """
    ids = described.select(F.col("id").alias("slot_id"), _block().alias("block"), F.inline("source_ids"))
    is_dblp = F.col("source") == "dblp"
    bare = F.when(is_dblp, F.regexp_replace("id", HOMONYM_NUMBER, "")).otherwise(F.col("id"))
    facts = ids.groupBy("source", "id").agg(
        F.mode("block", deterministic=True).alias("home"), F.max("is_person").alias("is_person")
    )
    facts = facts.withColumn("is_bin", F.max(F.col("id") != bare).over(Window.partitionBy("source", bare)))
    useful = F.when(is_dblp, F.col("is_person") | ~F.col("is_bin")).otherwise(
        F.col("source").isin([*frequencies.split_rates, EXPORTED])
    )
    token = F.xxhash64("source", "id")

    def gathered(condition: Column, value: Column) -> Column:
        return F.sort_array(F.collect_set(F.when(condition, value)))

    is_numbered = (is_dblp & (F.col("id") != bare)) | (F.col("source") == EXPORTED)
    label = F.when(is_dblp, F.concat(F.lit("DBLP numbers them as different people|"), bare))
    mark = F.struct(
        label.otherwise("an export holds them as different people").alias("label"), F.col("id").alias("value")
    )
    sorted_ids = (
        ids.drop("block", "is_person")
        .join(facts.where(useful), ["source", "id"])
        .groupBy(F.col("slot_id").alias("id"))
        .agg(
            gathered(F.col("is_person"), token).alias("person_ids"),
            gathered(is_dblp, token).alias("name_ids"),
            gathered(~is_dblp, token).alias("other_ids"),
            gathered(~is_dblp, F.col("source")).alias("id_sources"),
            gathered(F.lit(True), F.col("home")).alias("homes"),
            gathered(is_numbered, mark).alias("numbers"),
        )
    )

    def joined(*lists: Column | str) -> Column:
        return F.flatten(F.array_compact(F.array(*lists)))

    return (
        described.join(sorted_ids, "id", "left")
        .withColumns(
            {
                "person_ids": joined("person_ids", F.transform("orcids", lambda orcid: F.xxhash64(orcid))),
                "earlier_ids": F.array_compact(F.array("earlier")),
                "marks": joined("marks", "numbers"),
            }
        )
        .drop("numbers", "source_ids", "earlier")
    )


def _respelt(items: DataFrame) -> DataFrame:
    """For a name that may be a commoner one, with a slip in the surname or turned round, that one's block."""
    names = items.where(_given_key() != "").groupBy("given", "surname").count()
    names = names.withColumn("own", F.struct("count", "surname", _block().alias("block")))
    alike = Window.partitionBy(F.substring_index("given", " ", 1), F.substring("surname", 1, SURNAME_START))
    slips = names.where(F.length("surname") > SURNAME_START).withColumn("usual", F.max("own").over(alike))
    slips = slips.where(F.levenshtein("surname", "usual.surname") == 1)
    other_way = names.select(
        F.col("surname").alias("given"), F.col("given").alias("surname"), F.col("own").alias("usual")
    )
    turned = names.join(other_way, ["given", "surname"]).where("usual > own")
    return slips.unionByName(turned).groupBy("given", "surname").agg(F.max("usual")["block"].alias("respelt"))


def _with_blocks(items: DataFrame, cap: int) -> DataFrame:
    """A block is a surname and an initial. One too large is cut by given name, by institution and by co-author."""
    items = items.withColumns(
        {"block": _block(), "name": F.xxhash64("surname", _given_key(), F.substring("given", 1, 1))}
    )
    sizes = items.groupBy("block", "name").agg(F.count("*").alias("named"))
    sizes = sizes.withColumn("size", F.sum("named").over(Window.partitionBy("block"))).where(F.col("size") > cap)
    block, name = F.col("block"), F.col("name")

    def within(outer: Column, bag: Column) -> Column:
        return F.transform(F.slice(bag, 1, 2), lambda token: F.xxhash64(outer, token))

    is_vague = (_given_key() == "") | (F.col("named") > cap)
    refined = F.concat(
        F.array(name),
        within(block, F.col("institutions")),
        F.when(is_vague, within(name, F.col("circle"))).otherwise(F.array()),
    )
    homes = F.array_remove(F.array_compact(F.array_append(F.coalesce("homes", F.array()), F.col("respelt"))), block)
    keys = F.concat(F.when(F.col("size").isNull(), F.array(block)).otherwise(refined), homes)
    return (
        items.join(sizes, ["block", "name"], "left")
        .join(_respelt(items), ["given", "surname"], "left")
        .withColumns(
            {
                "keys": F.when(F.col("surname") != "", keys).otherwise(F.array()),
                "order": F.concat_ws(" ", "given", F.get("other_ids", 0), F.get("institutions", 0), F.get("venues", 0)),
                "bearers": F.coalesce("named", F.lit(1)),
            }
        )
        .drop("block", "name", "named", "size", "homes", "respelt", "circle")
    )


def _same_person_id(items: DataFrame) -> DataFrame:
    """An ORCID, or a person whom DBLP vouches for, joins its slots whatever their names and however many they are."""
    held = items.select(F.col("id").alias("left"), F.explode("person_ids").alias("person"))
    hubs = held.groupBy("person").agg(F.min("left").alias("right"))
    return held.join(hubs, "person").select(
        "left", "right", F.lit(CERTAIN).alias("score"), F.lit(None).cast("string").alias("veto")
    )
