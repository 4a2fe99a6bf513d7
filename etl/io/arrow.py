"""Dicts as an Arrow array. Arrow asks every dict for every field, so it is told only of the fields that some have."""

from itertools import chain, repeat
from typing import Any

import pyarrow as pa


def array_of(found: list[Any], kind: pa.DataType) -> pa.Array:
    """Equal to `pa.array(found, kind)`, where each struct is a dict."""
    return _widened(pa.array(found, _used(found, kind)), kind)


def _has_structs(kind: pa.DataType) -> bool:
    return _has_structs(kind.value_type) if pa.types.is_list(kind) else bool(pa.types.is_struct(kind))


def _used(found: list[Any], kind: pa.DataType) -> pa.DataType:
    found = list(filter(None, found))
    if pa.types.is_list(kind):
        return pa.list_(_used(list(chain.from_iterable(found)), kind.value_type))
    keys = set().union(*found)
    fields = [
        one.with_type(_used(list(map(dict.get, found, repeat(one.name))), one.type)) if _has_structs(one.type) else one
        for one in kind
        if one.name in keys
    ]
    return pa.struct(fields) if fields else kind


def _widened(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    nulls = array.is_null() if array.null_count else None
    if pa.types.is_list(kind):
        return pa.ListArray.from_arrays(array.offsets, _widened(array.values, kind.value_type), kind, mask=nulls)
    given = {one.name: array.field(one.name) for one in array.type}
    fields = [
        _widened(given[one.name], one.type) if one.name in given else pa.nulls(len(array), one.type) for one in kind
    ]
    return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
