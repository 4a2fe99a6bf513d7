"""Gather the items that are worth comparing into blocks of bounded size."""

from functools import partial

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import connected, pairs_within
from oag.etl.kernels.columns import begins, hashed, places
from oag.etl.link.linker import Linker
from oag.etl.link.rows import map_groups, within_groups
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import in_order
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

PLACED = pa.schema([("block", LONG), ("id", LONG), ("oversized", LONG)])
"""An item in a block. If that is too large, `block` is its key and `oversized` its size."""


def blocks(linker: Linker, items: Flow, scratch: Location) -> tuple[Stored, Json]:
    """Rows of (block, id), and the count of what is left uncompared.

    Items that share a key form a block. One larger than the linker's cap is sorted by `order` and cut into windows
    that overlap by half, so work grows with its size and not with the square. A block is named by the sum of its
    items' `content`, so the same items make one block, however many keys they share.
    """
    narrow = ["id", "content", *linker.screened]
    kernel = partial(place, linker)
    keyed = items.select(*narrow, "keys").sql("SELECT * EXCLUDE (keys), unnest(keys) AS key FROM piece")
    by_key = map_groups(keyed, "key", "id", partial(kernel, "key"), PLACED)
    placed = keep(by_key.sql("SELECT DISTINCT * FROM piece"), scratch / "blocks")
    oversized = placed.sql("SELECT block AS key, id, oversized FROM piece WHERE oversized IS NOT NULL")
    left_out = _left_out(oversized, linker.window // 2)
    found = placed.where("oversized IS NULL")
    if left_out["capped_blocks"]:
        whole = oversized.joined(items.select(*narrow, "order"), "id").by("key")
        windows = whole.map(partial(_windows, linker.window // 2))
        found += within_groups(windows, "part", "id", partial(kernel, "part"), PLACED)
    distinct = found.select("block", "id").by("id").sql("SELECT DISTINCT * FROM piece")
    return keep(distinct, scratch / "placed"), left_out


def place(linker: Linker, by: str, rows: pa.Table) -> pa.Table:
    """As `PLACED`, from rows sorted by `by` and `id`. A block falls into the parts that the screen leaves."""
    group, ids = rows[by].to_numpy(), rows["id"].to_numpy()
    is_new = begins(group) | begins(ids)
    number = np.cumsum(begins(group)) - 1
    size = np.bincount(number, is_new).astype(int)[number]
    large = is_new & (size > linker.block_cap)
    within = np.flatnonzero(is_new & (size > 1) & ~large)
    part = number[within]
    if linker.screened:
        left, right = pairs_within(part)
        worth = linker.screen(rows, within[left], within[right])
        part = connected(len(within), left[worth], right[worth])
    names = np.zeros(len(rows), np.int64)
    np.add.at(names, part, hashed(rows["content"].to_numpy()[within]))
    has_company = np.bincount(part, minlength=1)[part] > 1
    small = [names[part[has_company]], ids[within[has_company]], pa.nulls(has_company.sum(), LONG)]
    return pa.concat_tables([pa.table(small, PLACED), pa.table([group[large], ids[large], size[large]], PLACED)])


def _windows(step: int, oversized: pa.Table) -> pa.Table:
    """From all the rows of some keys, each once for each `part` of its key's block that it lies in."""
    rows = in_order(oversized, "key", "order", "id").drop_columns("order")
    key = rows["key"].to_numpy()
    strip, last = places(key) // step, np.maximum((rows["oversized"].to_numpy() - 1) // step - 1, 0)
    before, own = np.maximum(strip - 1, 0), np.minimum(strip, last)
    in_two = np.flatnonzero(before != own)
    taken = np.append(np.arange(len(rows)), in_two)
    return rows.take(taken).append_column("part", [hashed(key[taken], np.append(before, own[in_two]))])


def _left_out(oversized: Flow, step: int) -> Json:
    """What cutting blocks into windows leaves uncompared. A pair is counted once for each key that it shares."""
    # A key's rows were made together, but may be read apart.
    keys = oversized.sql("SELECT DISTINCT key, oversized FROM piece").by("key")
    sizes = keys.sql("SELECT oversized, count(DISTINCT key) AS n FROM piece GROUP BY ALL").totals("oversized")

    def unmet(size: int) -> int:
        """An item meets the earlier ones of its own strip and of the strip before."""
        strips, rest = divmod(size, step)
        return step * step * (strips - 1) * (strips - 2) // 2 + rest * step * (strips - 1)

    return {
        "capped_blocks": sum(count for _, count in sizes),
        "largest_block": max((size for size, _ in sizes), default=0),
        "uncompared_pairs": sum(unmet(size) * count for size, count in sizes),
    }
