"""Convert a batch of MAG's rows to Arrow columns, with the same results as the scalar functions in `normalize`.

For speed, cells that are already clean stay in Arrow. Each distinct other cell is converted in Python once.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize import cleaning, identifiers, numeric
from oag.etl.normalize.emails import MAY_SPELL_AT
from oag.etl.normalize.types import BadRecord
from oag.graph.schema.tables import LONG, TEXT

_MAY_NEED_CLEANING = r"""[^ A-Za-z0-9.,:;()/'?!+=*"-]|^[^A-Za-z]|[,; ]$|  |\(\)|^.{0,4}$|""" + MAY_SPELL_AT
"""Matches any text that cleaning might change: unusual characters, odd spacing or ends, or a very short value."""
_BARE_DOI = f"^{identifiers.BARE_DOI}$"
_Converter = Callable[[str], object]
_NO_TEXT = pa.scalar(None, TEXT)


class Cells:
    """A batch of rows, with methods that return one column as clean values and record why rows are rejected."""

    def __init__(self, rows: pa.ListArray, names: Sequence[str]) -> None:
        """Wrap `rows`, each of which must have one cell for each of the column `names`."""
        self.rows, self.names = rows, names
        self.reasons = pa.nulls(len(rows), TEXT)
        """For each row, the first reason found to reject it, or null."""

    def __getitem__(self, column: str) -> pa.Array:
        """Return the raw cells of a column, or nulls if this release of MAG lacks the column."""
        if column not in self.names:
            return pa.nulls(len(self.rows), TEXT)
        return self.rows.flatten().take(np.arange(len(self.rows)) * len(self.names) + self.names.index(column))

    def reject(self, where: pa.Array, reason: str) -> None:
        """Reject the rows for which `where` is true, unless they already have a reason."""
        if where.true_count:
            self.reasons = pc.coalesce(self.reasons, pc.if_else(where, reason, _NO_TEXT))

    def convert(self, cells: pa.Array, read: _Converter, data_type: pa.DataType = TEXT) -> pa.Array:
        """Call `read` once for each distinct cell, and reject the rows for which it raises `BadRecord`."""
        encoded = cells.dictionary_encode()
        results, reasons = [], []
        for cell in encoded.dictionary.to_pylist():
            try:
                result, reason = read(cell), None
            except BadRecord as error:
                result, reason = None, str(error)
            results.append(result)
            reasons.append(reason)
        if any(reasons):
            self.reasons = pc.coalesce(self.reasons, pa.array(reasons, TEXT).take(encoded.indices))
        return pa.array(results, data_type).take(encoded.indices)

    def id(self, column: str, required: bool = True) -> pa.Array:
        """Return a column of ids as integers. Reject the rows with a bad id, or without a `required` one."""
        cells = self[column]
        is_bare = pc.and_(pc.ascii_is_decimal(cells), pc.less_equal(pc.binary_length(cells), 18))
        ids = self._parse(is_bare, cells, _parse_id, LONG)
        if required:
            self.reject(ids.is_null(), "missing_id")
        return ids

    def text(self, *columns: str, read: Callable[[str], str | None] = cleaning.clean_text) -> pa.Array:
        """Return, for each row, the clean text of the first of `columns` that has any."""
        texts = pa.nulls(len(self.rows), TEXT)
        for column in columns:
            if not texts.null_count:
                break
            cells = pc.if_else(texts.is_null(), self[column], _NO_TEXT)
            is_clean = pc.invert(pc.match_substring_regex(cells, _MAY_NEED_CLEANING))
            texts = pc.coalesce(texts, self._parse(is_clean, cells, read, TEXT))
        return texts

    def name(self, *columns: str) -> pa.Array:
        """Return, for each row, the first of `columns` that has a person's or institution's name, cleaned."""
        return self.text(*columns, read=cleaning.clean_name)

    def doi(self, column: str) -> pa.Array:
        """Return a column of DOIs, bare and in lower case."""
        cells = self[column]
        is_bare = pc.match_substring_regex(cells, _BARE_DOI)
        return pc.ascii_lower(self._parse(is_bare, cells, identifiers.parse_doi, TEXT))

    def score(self, column: str) -> pa.Array:
        """Return a column of numbers from 0 to 1."""
        cells = self[column]
        return self._parse(pc.match_substring_regex(cells, r"^0\.[0-9]+$"), cells, numeric.parse_score, pa.float64())

    def _parse(self, is_clean: pa.Array, cells: pa.Array, read: _Converter, data_type: pa.DataType) -> pa.Array:
        """Cast the clean cells to `data_type` in Arrow, and pass the others through `read`."""
        if not is_clean.false_count:
            return cells.cast(data_type)
        clean = pc.if_else(is_clean, cells, _NO_TEXT).cast(data_type)
        return pc.coalesce(clean, self.convert(pc.if_else(is_clean, _NO_TEXT, cells), read, data_type))


def _parse_id(cell: str) -> int | None:
    """Parse an id, which a spreadsheet tool may have saved with `.0` at the end."""
    raw = cleaning.clean_scalar(cell)
    if raw is not None and not re.fullmatch(r"[0-9]{1,18}(\.0)?", raw):
        raise BadRecord("bad_id")
    return None if raw is None else int(raw.removesuffix(".0"))
