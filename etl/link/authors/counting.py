"""Count the `Frequencies` of names and tokens over all slots, and judge how far each source's author ids are useful."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from oag.etl.kernels.columns import unpack_tokens
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.tokens import IDF_BAGS
from oag.etl.normalize.surnames import COMMON
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORT_SOURCE
from oag.graph.flows.files import Stored
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark.concurrency import run_concurrently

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
SALTS = 64
TOKEN_COUNT = pa.schema([("bag", TEXT), ("token", TEXT), ("n", LONG)])


def count_frequencies(slots: Stored, names: Stored) -> Frequencies:
    """Count how common each given name, surname, address word, venue and topic is among all papers' authors.

    `slots` has a row for each author of each paper, and `names` for each distinct spelling. The result also says how
    often each source gives one name several author ids.
    """
    counts, split_rates = run_concurrently(lambda: _count_commonest(slots, names), lambda: _measure_split_rates(slots))
    return Frequencies(slots.rows, counts.pop("names", {}).get("", 1), dict(counts), split_rates)


def _count_tokens(slots: pa.Table) -> pa.Table:
    """Return (bag, token, n): the number of author rows that have each hashed address word, venue and topic."""
    tables = []
    for bag in IDF_BAGS:
        tokens, counts = np.unique(unpack_tokens(slots[bag])[1], return_counts=True)
        tables.append(pa.table([pa.repeat(bag, len(tokens)), pa.array(tokens).cast(TEXT), counts], TOKEN_COUNT))
    return pa.concat_tables(tables)


def _count_commonest(slots: Stored, names: Stored) -> dict:
    """Return {kind: {value: count}} for the commonest given names, surnames, address words, venues and topics.

    The extra entry `["names"][""]` is the number of distinct spelt-out names.
    """
    forms = names.sql("SELECT surname, given_key, IF(given_key = '', given, given_key) AS form FROM piece")
    # Initials count towards a surname's names, or every surname would seem rare in dumps that have no given names.
    name_counts = forms.repartition("surname").sql("""
        WITH forms AS MATERIALIZED (SELECT DISTINCT * FROM piece)
        SELECT bag, token, count(*) AS n FROM (
            SELECT unnest(['given', 'names']) AS bag, unnest([given_key, '']) AS token FROM forms WHERE given_key != ''
        )
        GROUP BY ALL
        UNION ALL
        SELECT 'surname', surname, greatest(count_if(given_key != ''), count_if(given_key = ''))::BIGINT
        FROM forms GROUP BY surname
    """)
    top = f"""
        SELECT bag, token, sum(n)::BIGINT AS n FROM piece GROUP BY bag, token HAVING sum(n) > 1
        QUALIFY row_number() OVER (PARTITION BY bag ORDER BY sum(piece.n) DESC, token) <= {MAX_TOKENS_KEPT}
    """
    token_counts = slots.select(*IDF_BAGS).map(_count_tokens, TOKEN_COUNT)
    top_by_partition = (token_counts + name_counts).repartition("bag", "token").sql(top)
    # The top tokens of all partitions together may be too many for one task, so reduce them by salt first.
    top_by_salt = top_by_partition.with_columns(salt=f"key_of(token) % {SALTS}").repartition("bag", "salt").sql(top)
    totals = top_by_salt.repartition("bag").sql(top)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for bag, token, count in zip(*totals.collect().to_pydict().values(), strict=True):
        counts[bag][token] = count
    return counts


def _measure_split_rates(slots: Stored) -> dict:
    """Estimate for each source the share of repeated rare names with several ids. Skip sources with name-based ids.

    A name is *split* if a source gives it several ids. It is *crowded* if it has a common surname and a short given
    name, and then counts as split only if no id has over 70% of its uses. Names with only initials are not counted.
    """
    id_uses = slots.select("given", "surname", "spelling", "source_ids").sql(f"""
        SELECT
            author.source, spelling, key_of(author.id) AS id, surname NOT IN {tuple(sorted(COMMON))} AS is_rare,
            NOT is_rare AND length(given) < 5 AS is_crowded, count(*) AS uses
        FROM (SELECT *, unnest(source_ids) AS author FROM piece WHERE regexp_matches(given, '\\w\\w'))
        WHERE author.source NOT IN ('dblp', '{EXPORT_SOURCE}', '{ORCID}') GROUP BY 1, 2, 3, surname, given
    """)
    by_source = id_uses.repartition("spelling").sql("""
        SELECT
            source, count_if(total > 1) AS repeated, count_if(top_id < total) AS split,
            count_if(total > 1 AND is_rare) AS rare, count_if(top_id < total AND is_rare) AS rare_split,
            count_if(total >= 5 AND is_crowded) AS crowded,
            count_if(total >= 5 AND is_crowded AND top_id <= 0.7 * total) AS crowded_split
        FROM (
            SELECT source, is_rare, is_crowded, sum(uses) AS total, max(uses) AS top_id
            FROM (SELECT * EXCLUDE (uses), sum(uses) AS uses FROM piece GROUP BY ALL)
            GROUP BY source, spelling, is_rare, is_crowded
        )
        GROUP BY source
    """)
    return {
        source: round((rare_split + PRIOR_NAMES * PRIOR_SPLIT_RATE) / (rare + PRIOR_NAMES), 2) or 0.01
        for source, repeated, split, rare, rare_split, crowded, crowded_split in by_source.totals("source")
        if repeated < MIN_NAMES_JUDGED or split > MIN_SPLIT_RATE * repeated
        if crowded < MIN_NAMES_JUDGED or crowded_split > MIN_CROWDED_SPLIT_RATE * crowded
    }
