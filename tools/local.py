"""The linking mechanism in one process, for data that fits in memory: the reference that Spark's result must equal."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from etl.link.arrays import Array, whole_groups
from etl.link.linker import LINK, Linker
from etl.link.resolve import resolve


def blocks(linker: Linker, items: pa.Table) -> list[pa.Table]:
    """Tables of whole blocks, each item with its `block` and its `row` in `items`."""
    ids, orders = items["id"].to_pylist(), items["order"].to_pylist()
    by_key = defaultdict(set)
    for row, keys in enumerate(items["keys"].to_pylist()):
        for key in keys:
            by_key[key].add(row)
    found, step = set(), linker.window // 2
    for rows in (sorted(rows, key=lambda row: (orders[row], ids[row])) for rows in by_key.values() if len(rows) > 1):
        starts = range(0, len(rows) - step, step)
        windows = [rows] if len(rows) <= linker.block_cap else [rows[start : start + 2 * step] for start in starts]
        found |= {tuple(sorted(window, key=ids.__getitem__)) for window in windows}
    placed = [(block, row) for block, rows in enumerate(sorted(found)) for row in rows]
    numbers, taken = np.array(placed, np.int64).reshape(-1, 2).T
    table = items.drop_columns(["keys", "members"]).take(taken)
    table = table.append_column("block", [numbers]).append_column("row", [taken])
    return list(whole_groups(table.to_batches(), "block"))


def links(linker: Linker, items: pa.Table, rules: pa.Table | None = None) -> dict[tuple[int, int], tuple[float, str]]:
    """The score and the veto, or '', of each pair of ids that scores as one thing, the higher id first."""
    tables = [linker.propose(table, table["block"].to_numpy()) for table in blocks(linker, items)]
    best: dict[tuple[int, int], tuple[float, str]] = {}
    for link in pa.concat_tables([*tables, rules or LINK.empty_table()]).to_pylist():
        pair, value = (
            (max(link["left"], link["right"]), min(link["left"], link["right"])),
            (link["score"], link["veto"] or ""),
        )
        if pair[0] != pair[1]:
            best[pair] = max(value, best.get(pair, value))
    return best


def clusters(linker: Linker, items: pa.Table, rules: pa.Table | None = None) -> Array:
    """The cluster of each item."""
    ids = items["id"].to_pylist()
    row_of = {id_: row for row, id_ in enumerate(ids)}
    edges = sorted((*pair, score) for pair, (score, veto) in links(linker, items, rules).items() if not veto)
    outgoing: list[list[dict[str, float]]] = [[] for _ in ids]
    for left, right, score in edges:
        outgoing[row_of[left]].append({"right": right, "score": score})
    ends = np.array([(row_of[left], row_of[right]) for left, right, _ in edges], np.int64).reshape(-1, 2).T
    component = connected_components(sparse.coo_array((np.ones(len(edges)), ends), (len(ids),) * 2), directed=False)[1]
    link_type = pa.list_(pa.struct([("right", pa.int64()), ("score", pa.float64())]))
    table = items.append_column("component", [component]).append_column("links", pa.array(outgoing, link_type))
    result = np.array(ids, np.int64)
    for part in whole_groups(
        table.sort_by([("component", "ascending"), ("id", "ascending")]).to_batches(), "component"
    ):
        resolved = resolve(linker, part)
        result[[row_of[id_] for id_ in resolved["id"].to_pylist()]] = resolved["cluster"].to_numpy()
    return result
