"""A record's volume, issue and pages as numbers, however they are printed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, filled
from oag.etl.kernels.columns import matches, only
from oag.graph.schema.tables import LONG

_SPOILT = r"(?i)^(?:\d+-)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:-\d+)?$|\dE\+\d|^[^(]*\)$"
"""What a spreadsheet made a date or a float of, and the end of a bracket that began in another cell."""
_NUMBER = r"^(?:\d[Ss]|\D)*?0*(?P<number>[1-9]\d{0,8})(?:[^\dSs]|[Ss]\D|[Ss]?$)"
"""The first number. In `2S37`, which is page 37 of the second supplement, the second."""
_SUPPLEMENT = r"(?i)supp|abstr|^S\d+$"
_SUPPLEMENT_PAGE = r"^(?:(?:\d?[Ss]|A|[ivx]{1,4})-?\d+|\d+[SsAa])\b"


def read_numbering(records: pa.RecordBatch) -> dict[str, pa.Array]:
    """`volume`, `issue`, `first_page`, `last_page`, `has_page_letter`, as in `e2611`, and `is_supplement`."""
    volume, issue, first, last = (records[name] for name in ("volume", "issue", "first_page", "last_page"))
    has_pages = ~matches(first, _SPOILT) & ~matches(last, _SPOILT)
    start, end = (_number(only(has_pages, page)) for page in (first, last))
    numbers = {
        "volume": _number(only(~matches(volume, _SPOILT), volume)),
        "issue": _number(only(~matches(issue, rf"{_SPOILT}|^\W*supp"), issue)),
        "first_page": start,
        "last_page": np.where(start > 0, _in_full(start, end), 0),
    }
    is_supplement = matches(volume, _SUPPLEMENT) | matches(issue, _SUPPLEMENT) | matches(first, _SUPPLEMENT_PAGE)
    return {
        **{name: pa.array(values, mask=values == 0) for name, values in numbers.items()},
        "has_page_letter": pa.array(matches(first, r"^[A-Za-z]{1,4}\d|\d[A-Za-z]$")),
        "is_supplement": pa.array(is_supplement),
    }


def _number(printed: pa.Array) -> Array:
    """0 where there is none."""
    return filled(pc.struct_field(pc.extract_regex(printed, _NUMBER), "number").cast(LONG), 0)


def _in_full(first: Array, last: Array) -> Array:
    """The last page of `4143-7` is 4147. One that still comes before the first is not a page."""
    scale = 10 ** (np.log10(np.maximum(last, 1)).astype(int) + 1)
    whole = np.where((last > 0) & (last < first), first // scale * scale + last, last)
    return np.where(whole >= first, whole, 0)
