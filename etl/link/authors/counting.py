"""Counting the `Frequencies` of all slots."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from oag.etl.kernels.columns import unpacked
from oag.etl.link.authors.frequencies import KEPT, Frequencies
from oag.etl.link.authors.tokens import WEIGHED
from oag.etl.normalize.surnames import COMMON
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORTED
from oag.graph.flows.files import Stored
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark import together

NAMES_TO_JUDGE = 500
"""A source that gives this many repeated names one id each, nearly without exception, made its ids from the names."""
CROWDED_SPLIT_RATE = 0.05
"""So did one that divides less than this share of names such as Wei Liu, though it splits others by their spelling."""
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
    forms = names.sql("SELECT surname, given_key, IF(given_key = '', given, given_key) AS form FROM piece")
    # Initials count towards a surname's names, or every surname would seem rare in dumps that print no given names.
    parts = forms.by("surname").sql("""
        WITH forms AS MATERIALIZED (SELECT DISTINCT * FROM piece)
        SELECT bag, token, count(*) AS n FROM (
            SELECT unnest(['given', 'names']) AS bag, unnest([given_key, '']) AS token FROM forms WHERE given_key != ''
        )
        GROUP BY ALL
        UNION ALL
        SELECT 'surname', surname, greatest(count_if(given_key != ''), count_if(given_key = ''))::BIGINT
        FROM forms GROUP BY surname
    """)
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
            one.source, spelling, key_of(one.id) AS id, surname NOT IN {tuple(sorted(COMMON))} AS is_rare,
            NOT is_rare AND length(given) < 5 AS is_crowded, count(*) AS uses
        FROM (SELECT *, unnest(source_ids) AS one FROM piece WHERE regexp_matches(given, '\\w\\w'))
        WHERE one.source NOT IN ('dblp', '{EXPORTED}', '{ORCID}') GROUP BY 1, 2, 3, surname, given
    """)
    worth = borne.by("spelling").sql("""
        SELECT
            source, count_if(total > 1) AS repeated, count_if(most < total) AS split,
            count_if(total > 1 AND is_rare) AS rare, count_if(most < total AND is_rare) AS rare_split,
            count_if(total >= 5 AND is_crowded) AS crowded,
            count_if(total >= 5 AND is_crowded AND most <= 0.7 * total) AS crowded_split
        FROM (
            SELECT source, is_rare, is_crowded, sum(uses) AS total, max(uses) AS most
            FROM (SELECT * EXCLUDE (uses), sum(uses) AS uses FROM piece GROUP BY ALL)
            GROUP BY source, spelling, is_rare, is_crowded
        )
        GROUP BY source
    """)
    return {
        source: round((rare_split + 20 * USUAL_SPLIT_RATE) / (rare + 20), 2) or 0.01
        for source, repeated, split, rare, rare_split, crowded, crowded_split in worth.totals("source")
        if repeated < NAMES_TO_JUDGE or split > 0.005 * repeated
        if crowded < NAMES_TO_JUDGE or crowded_split > CROWDED_SPLIT_RATE * crowded
    }
