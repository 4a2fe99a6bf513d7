"""Counting the `Frequencies` of all slots."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from etl.link.authors.frequencies import KEPT, Frequencies
from etl.link.authors.tokens import WEIGHED
from etl.link.columns import unpacked
from etl.link.surnames import COMMON
from etl.sources.aminer_json import EXPORTED
from graph.flows.files import Stored
from graph.schema import LONG, TEXT
from graph.spark import together

NAMES_TO_JUDGE = 500
"""A source that gives this many repeated names one id each, nearly without exception, made its ids from the names."""
USUAL_SPLIT_RATE = 0.2
SHARES = 64
TALLY = pa.schema([("bag", TEXT), ("token", TEXT), ("n", LONG)])


def count_frequencies(slots: Stored, names: Stored) -> Frequencies:
    counts, split_rates = together(lambda: _commonest(slots, names), lambda: _split_rates(slots))
    return Frequencies(slots.rows, counts.pop("names", {}).get("", 1), dict(counts), split_rates)


def _tallies(slots: pa.Table) -> pa.Table:
    tallies = []
    for bag in WEIGHED:
        tokens, counts = np.unique(unpacked(slots[bag])[1], return_counts=True)
        tallies.append(pa.table([pa.repeat(bag, len(tokens)), pa.array(tokens).cast(TEXT), counts], TALLY))
    return pa.concat_tables(tallies)


def _commonest(slots: Stored, names: Stored) -> dict:
    parts = (
        names.select("given_key", "surname")
        .where("given_key != ''")
        .by("given_key", "surname")
        .sql("""
        SELECT *, count(*) AS n FROM (
            SELECT unnest(['given', 'surname', 'names']) AS bag, unnest([given_key, surname, '']) AS token
            FROM (SELECT DISTINCT * FROM piece)
        )
        GROUP BY ALL
    """)
    )
    best = f"""
        SELECT bag, token, sum(n)::BIGINT AS n FROM piece GROUP BY bag, token HAVING sum(n) > 1
        QUALIFY row_number() OVER (PARTITION BY bag ORDER BY sum(piece.n) DESC, token) <= {KEPT}
    """
    found = (slots.select(*WEIGHED).map(_tallies, TALLY) + parts).by("bag", "token").sql(best)
    # In two steps, since the best of every partition together may be most tokens.
    found = found.with_columns(share=f"key_of(token) % {SHARES}").by("bag", "share").sql(best).by("bag").sql(best)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for bag, token, count in zip(*found.collect().to_pydict().values(), strict=True):
        counts[bag][token] = count
    return counts


def _split_rates(slots: Stored) -> dict:
    borne = slots.select("given", "surname", "spelling", "source_ids").sql(f"""
        SELECT
            one.source, spelling, surname NOT IN {tuple(sorted(COMMON))} AS is_rare,
            count(*) AS uses, min(key_of(one.id)) AS low, max(key_of(one.id)) AS high
        FROM (SELECT *, unnest(source_ids) AS one FROM piece WHERE regexp_matches(given, '\\w\\w'))
        WHERE one.source NOT IN ('dblp', '{EXPORTED}') GROUP BY one.source, spelling, surname
    """)
    worth = borne.by("spelling").sql("""
        SELECT
            source, count_if(repeats) AS repeated, count_if(is_split) AS split,
            count_if(repeats AND is_rare) AS rare, count_if(is_split AND is_rare) AS rare_split
        FROM (
            SELECT source, is_rare, sum(uses) > 1 AS repeats, min(low) != max(high) AS is_split
            FROM piece GROUP BY source, spelling, is_rare
        )
        GROUP BY source
    """)
    return {
        source: round((rare_split + 20 * USUAL_SPLIT_RATE) / (rare + 20), 2) or 0.01
        for source, repeated, split, rare, rare_split in worth.totals("source")
        if repeated < NAMES_TO_JUDGE or split > 0.005 * repeated
    }
