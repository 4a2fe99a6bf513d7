"""Build the rows of a record's `funding`."""

import re
from collections.abc import Iterable

from oag.etl.normalize.cleaning import clean_text
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.json_values import distinct

_NO_AWARD = re.compile(r"(?i)\W*(?:n\.?/?a|nil|none|no|unknown|not (?:applicable|available)|no (?:number|grant)|0*)\W*")
"""What publishers enter when a form requires an award number and there is none."""


def funding_rows(funder: Entry, awards: Iterable[object] = ()) -> list[Entry]:
    """Return a `FUNDING` row for each of a funder's awards, or one row if it has none.

    A funder with neither a name nor an identifier gives no row.
    """
    if not any(funder.get(key) for key in ("source_id", "name", "doi", "ror")):
        return []
    numbers = [award for award in distinct(map(clean_text, awards)) if not _NO_AWARD.fullmatch(award)]
    return [funder | {"award": award} for award in numbers] or [funder]
