"""A batch of MAG's rows as Arrow columns, read by the rules of `values`.

Cells that those rules would leave as they are never reach Python, and each distinct other cell does so once.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize import values
from oag.etl.normalize.emails import MAY_SPELL_AT
from oag.etl.normalize.values import BadRecord
from oag.graph.schema.tables import LONG, TEXT

_MAY_NEED_CLEANING = r"""[^ A-Za-z0-9.,:;()/'?!+=*"-]|^[^A-Za-z]|[,; ]$|  |\(\)|^.{0,4}$|""" + MAY_SPELL_AT
_BARE_DOI = f"^{values.BARE_DOI}$"
_NO_TEXT = pa.scalar(None, TEXT)


class Cells:
    def __init__(self, rows: pa.ListArray, names: Sequence[str]) -> None:
        """Each row has one cell for each name."""
        self.rows, self.names = rows, names
        self.reasons = pa.nulls(len(rows), TEXT)
        """Why each row is set aside: the first fault that was found in it."""

    def __getitem__(self, column: str) -> pa.Array:
        """All null where the release lacks the column."""
        if column not in self.names:
            return pa.nulls(len(self.rows), TEXT)
        return self.rows.flatten().take(np.arange(len(self.rows)) * len(self.names) + self.names.index(column))

    def refuse(self, where: pa.Array, reason: str) -> None:
        if where.true_count:
            self.reasons = pc.coalesce(self.reasons, pc.if_else(where, reason, _NO_TEXT))

    def each(self, cells: pa.Array, read: Callable[[str], object], kind: pa.DataType = TEXT) -> pa.Array:
        encoded = cells.dictionary_encode()
        results, faults = [], []
        for cell in encoded.dictionary.to_pylist():
            try:
                result, fault = read(cell), None
            except BadRecord as reason:
                result, fault = None, str(reason)
            results.append(result)
            faults.append(fault)
        if any(faults):
            self.reasons = pc.coalesce(self.reasons, pa.array(faults, TEXT).take(encoded.indices))
        return pa.array(results, kind).take(encoded.indices)

    def id(self, column: str, required: bool = True) -> pa.Array:
        cells = self[column]
        is_bare = pc.and_(pc.ascii_is_decimal(cells), pc.less_equal(pc.binary_length(cells), 18))
        found = self._unless(is_bare, cells, _id, LONG)
        if required:
            self.refuse(found.is_null(), "missing_id")
        return found

    def text(self, *columns: str, read: Callable[[str], str | None] = values.text) -> pa.Array:
        """The first of the columns that has any."""
        found = pa.nulls(len(self.rows), TEXT)
        for column in columns:
            if not found.null_count:
                break
            cells = pc.if_else(found.is_null(), self[column], _NO_TEXT)
            is_clean = pc.invert(pc.match_substring_regex(cells, _MAY_NEED_CLEANING))
            found = pc.coalesce(found, self._unless(is_clean, cells, read, TEXT))
        return found

    def name(self, *columns: str) -> pa.Array:
        return self.text(*columns, read=values.name)

    def doi(self, column: str) -> pa.Array:
        cells = self[column]
        return pc.ascii_lower(self._unless(pc.match_substring_regex(cells, _BARE_DOI), cells, values.doi, TEXT))

    def score(self, column: str) -> pa.Array:
        cells = self[column]
        return self._unless(pc.match_substring_regex(cells, r"^0\.[0-9]+$"), cells, values.score, pa.float64())

    def _unless(
        self, is_ready: pa.Array, cells: pa.Array, read: Callable[[str], object], kind: pa.DataType
    ) -> pa.Array:
        if not is_ready.false_count:
            return cells.cast(kind)
        ready = pc.if_else(is_ready, cells, _NO_TEXT).cast(kind)
        return pc.coalesce(ready, self.each(pc.if_else(is_ready, _NO_TEXT, cells), read, kind))


def _id(cell: str) -> int | None:
    written = values.plain(cell)
    if written is not None and not re.fullmatch(r"[0-9]{1,18}(\.0)?", written):
        raise BadRecord("bad_id")
    return None if written is None else int(written.removesuffix(".0"))
