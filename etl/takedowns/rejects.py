"""Remove the raw text of rejects that quote the subject of a takedown."""

import html
import re
from collections.abc import Sequence

import pyarrow as pa

from oag.etl.corrections.fingerprint import MAX_QUOTE_WORDS, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold
from oag.graph.schema.tables import TEXT

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
"""Matches a JSON escape for a character or for white space."""


def takedown_digests(takedowns: Sequence[Correction]) -> frozenset[int]:
    """Return the digests of all the takedowns' fingerprints."""
    return frozenset().union(*(line.facts.digests for line in takedowns))


def redact_rejects(digests: frozenset[int], rejects: pa.Table) -> pa.Table:
    """Set `raw` to null where it quotes a removed title, surname or id. The rows stay, so that the counts add up."""
    raws = [None if raw and _has_quote(digests, raw) else raw for raw in rejects["raw"].to_pylist()]
    return rejects.set_column(rejects.schema.get_field_index("raw"), "raw", pa.array(raws, TEXT))


def _has_quote(digests: frozenset[int], raw: str) -> bool:
    """Whether a reject's raw text quotes a removed title, surname or id, in a run of up to `MAX_QUOTE_WORDS` words."""
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", html.unescape(raw))
    words = fold(unescaped.encode(errors="replace").decode()).split()
    phrases = (words[i : i + length] for i in range(len(words)) for length in range(1, MAX_QUOTE_WORDS + 1))
    return any(stable_hash(Trait.QUOTE, *phrase) in digests for phrase in phrases)
