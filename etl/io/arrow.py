"""Convert Python dicts to an Arrow array quickly, when most of the schema's fields are unused.

Arrow looks up every field in every dict. So the conversion uses only the fields that some dict has, and the others are
added afterwards as nulls.
"""

from itertools import chain, repeat
from typing import Any

import pyarrow as pa


def dicts_to_array(items: list[Any], data_type: pa.DataType) -> pa.Array:
    """Return the same array as `pa.array(items, data_type)`, for items in which every struct is a dict."""
    return _widen(pa.array(items, _used_type(items, data_type)), data_type)


def _has_structs(data_type: pa.DataType) -> bool:
    """Return whether the type is a struct, or a list of structs at any depth."""
    return _has_structs(data_type.value_type) if pa.types.is_list(data_type) else bool(pa.types.is_struct(data_type))


def _used_type(items: list[Any], data_type: pa.DataType) -> pa.DataType:
    """Return `data_type` without the struct fields, at any depth, that none of the items has."""
    items = list(filter(None, items))
    if pa.types.is_list(data_type):
        return pa.list_(_used_type(list(chain.from_iterable(items)), data_type.value_type))
    keys = set().union(*items)
    fields = [field for field in data_type if field.name in keys]
    for index, field in enumerate(fields):
        if _has_structs(field.type):
            fields[index] = field.with_type(_used_type(list(map(dict.get, items, repeat(field.name))), field.type))
    return pa.struct(fields) if fields else data_type


def _widen(array: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Convert an array to `data_type` by adding the missing struct fields as nulls."""
    if array.type == data_type:
        return array
    nulls = array.is_null() if array.null_count else None
    if pa.types.is_list(data_type):
        values = _widen(array.values, data_type.value_type)
        return pa.ListArray.from_arrays(array.offsets, values, data_type, mask=nulls)
    used = {field.name: _widen(array.field(field.name), data_type.field(field.name).type) for field in array.type}
    children = [used[field.name] if field.name in used else pa.nulls(len(array), field.type) for field in data_type]
    return pa.StructArray.from_arrays(children, fields=list(data_type), mask=nulls)
