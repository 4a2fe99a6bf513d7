"""Rejects that quote something that was taken down."""

import html
import re
from collections.abc import Sequence

import pyarrow as pa

from oag.etl.corrections.fingerprint import QUOTED_WORDS, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.normalize.folding import fold, key
from oag.graph.schema.tables import TEXT

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")


def digests_of(takedowns: Sequence[Correction]) -> frozenset[int]:
    return frozenset().union(*(line.fingerprint.digests for line in takedowns if line.fingerprint))


def without_quotes(digests: frozenset[int], rejects: pa.Table) -> pa.Table:
    """With no raw text where it quotes a title, a surname or an id. The rows stay, so that counts add up."""
    raws = [None if raw and _quotes(digests, raw) else raw for raw in rejects["raw"].to_pylist()]
    return rejects.set_column(rejects.schema.get_field_index("raw"), "raw", pa.array(raws, TEXT))


def _quotes(digests: frozenset[int], raw: str) -> bool:
    unescaped = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", html.unescape(raw))
    words = fold(unescaped.encode(errors="replace").decode()).split()
    phrases = (words[at : at + length] for at in range(len(words)) for length in range(1, QUOTED_WORDS + 1))
    return any(key(Trait.QUOTE, *phrase) in digests for phrase in phrases)
