"""Parse a record's volume, issue and pages into numbers, however the source writes them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, to_numpy
from oag.etl.kernels.columns import null_unless, regex_mask
from oag.graph.schema.tables import LONG

_CORRUPTED = r"(?i)^(?:\d+-)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:-\d+)?$|\dE\+\d|^[^(]*\)$"
"""A value that a spreadsheet turned into a date or a float, or the end of a bracket that began in another cell."""
_NUMBER = r"^(?:\d[Ss]|\D)*?0*(?P<number>[1-9]\d{0,8})(?:[^\dSs]|[Ss]\D|[Ss]?$)"
"""The first number in a value. In `2S37`, which is page 37 of the second supplement, it finds 37."""
_SUPPLEMENT = r"(?i)supp|abstr|^S\d+$"
_SUPPLEMENT_PAGE = r"^(?:(?:\d?[Ss]|A|[ivx]{1,4})-?\d+|\d+[SsAa])\b"
"""A page such as `S41`, `A128`, `ii23` or `41S`."""


def parse_numbering(records: pa.RecordBatch) -> dict[str, pa.Array]:
    """Return `volume`, `issue`, `first_page`, `last_page`, `has_page_letter` (as in `e2611`) and `is_supplement`."""
    volume, issue, first, last = (records[name] for name in ("volume", "issue", "first_page", "last_page"))
    has_pages = ~regex_mask(first, _CORRUPTED) & ~regex_mask(last, _CORRUPTED)
    first_page, last_page = (_parse_number(null_unless(has_pages, page)) for page in (first, last))
    numbers = {
        "volume": _parse_number(null_unless(~regex_mask(volume, _CORRUPTED), volume)),
        "issue": _parse_number(null_unless(~regex_mask(issue, rf"{_CORRUPTED}|^\W*supp"), issue)),
        "first_page": first_page,
        "last_page": np.where(first_page > 0, _expand_last_page(first_page, last_page), 0),
    }
    in_supplement_issue = regex_mask(volume, _SUPPLEMENT) | regex_mask(issue, _SUPPLEMENT)
    return {
        **{name: pa.array(values, mask=values == 0) for name, values in numbers.items()},
        "has_page_letter": pa.array(regex_mask(first, r"^[A-Za-z]{1,4}\d|\d[A-Za-z]$")),
        "is_supplement": pa.array(in_supplement_issue | regex_mask(first, _SUPPLEMENT_PAGE)),
    }


def _parse_number(values: pa.Array) -> Array:
    """Return the number in each value, or 0 if it has none."""
    return to_numpy(pc.struct_field(pc.extract_regex(values, _NUMBER), "number").cast(LONG), 0)


def _expand_last_page(first: Array, last: Array) -> Array:
    """Expand an abbreviated last page, so that `4143-7` ends at 4147. Return 0 if it still comes before the first."""
    scale = 10 ** (np.log10(np.maximum(last, 1)).astype(int) + 1)
    expanded = np.where((last > 0) & (last < first), first // scale * scale + last, last)
    return np.where(expanded >= first, expanded, 0)
