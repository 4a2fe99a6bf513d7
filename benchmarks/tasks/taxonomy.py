"""Taxonomy completion: where a new concept goes, under which parents or between which parent and child."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from oag.benchmarks.files import Files
from oag.benchmarks.reading import Id, Row, cells_of, lines, shaped
from oag.benchmarks.sets import SPLITS, Set
from oag.benchmarks.sql import opaque
from oag.benchmarks.task import TEXTS, Data, Fault, Parts, Task, Unsupported, Written, listing_faults
from oag.benchmarks.tasks.common.rankings import as_lines, read_rankings
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, ranks_of, ratio

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

OFFICIAL_SEED, MOST_HELD, MOST_EDGES = 47, 1_000, 5_000_000
BETWEEN = ">"
Edges = Sequence[tuple[str, str]]
"""Each is a parent and a child."""


def _nearest(start: str, neighbours: Mapping[str, list[str]], held: Mapping[str, str]) -> list[str]:
    """The neighbours that stay, looking through those that are held out."""
    seen, waiting = {start}, [start]
    while waiting:
        new = set(neighbours.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new & held.keys()
    return sorted(seen - held.keys() - {start})


class Parents(Task):
    name, title, metric, unit = "taxonomy", "Taxonomy completion", "hit@10", "concept"
    inputs = pa.schema([("concept_id", TEXT), ("name", TEXT)])
    answers = pa.schema([("parents", TEXTS), ("children", TEXTS)])
    prediction = list[Id]
    files = "NAME.terms and NAME.taxo"

    def pool(self, names: Iterable[str], edges: Edges) -> list[str]:
        """The concepts that may be held out: here the leaves."""
        leaves = {child for _, child in edges} - {parent for parent, _ in edges}
        return [one for one in names if one in leaves]

    def true(self, row: Row) -> list[str]:
        return list(row["parents"])

    def drawn(self, names: Mapping[str, str], edges: Edges, seed: int) -> dict[str, str]:
        """As officially: a tenth of the pool, up to a thousand, for each of validation and test."""
        pool = self.pool(names, edges)
        Random(seed).shuffle(pool)
        size = min(MOST_HELD, len(pool) // 10)
        return dict.fromkeys(pool[:size], "valid") | dict.fromkeys(pool[size : 2 * size], "test")

    def parted(self, names: Mapping[str, str], edges: Edges, held: Mapping[str, str]) -> dict[str, list[Row]]:
        """`train` is the taxonomy that remains, with its gaps bridged."""
        up, down = defaultdict(list), defaultdict(list)
        for parent, child in edges:
            up[child].append(parent)
            down[parent].append(child)
        splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
        for key, name in names.items():
            around = {"parents": _nearest(key, up, held), "children": _nearest(key, down, held)}
            splits[held.get(key, "train")].append({"concept_id": key, "name": name, **around})
        return splits

    def read(self, files: Files) -> Data | None:
        def pairs(file: Location) -> list[tuple[str, str]]:
            return list(files.each(file, lines(file), lambda line: shaped(cells_of(line), tuple[Id, Id])))

        if (file := files.find(r".*\.terms")) is None:
            return None
        names, given = dict(pairs(file)), pairs(files.needed("its .taxo file", r".*\.taxo"))
        edges = [(a, b) for a, b in dict.fromkeys(given) if a in names and b in names and a != b]
        files.count("edges that repeat, loop or name no concept", len(given) - len(edges))
        parts = {
            split: files.beside(rf".*\.terms\.{end}") for split, end in (("valid", "validation"), ("test", "test"))
        }
        held = {line.split()[0]: split for split, file in parts.items() if file for _, line in lines(file)}
        if unknown := held.keys() - names.keys():
            raise InputError(f"{files.folder}: {min(unknown)!r} is held out, and is not an id in {file.name}")
        if "valid" not in held.values():
            drawn = self.drawn(names, edges, OFFICIAL_SEED + files.seed)
            held = {key: split for key, split in drawn.items() if split not in held.values()} | held
        return Data(self.parted(names, edges, held))

    def divide(self, rows: list[Row], shares: Mapping[str, int], seed: int) -> dict[str, list[Row]]:
        """Rows name each other, so only `parted` can divide them."""
        raise InputError("the taxonomy has too few concepts to hold a tenth out")

    def export(self, exam: Set, parts: Parts) -> Written:
        every = [row for rows in parts.values() for row in rows]
        edges = {(parent, row["concept_id"]) for row in every for parent in row["parents"]}
        edges |= {(row["concept_id"], child) for row in every for child in row["children"]}
        yield "taxonomy.terms", "".join(f"{row['concept_id']}\t{row['name']}\n" for row in every)
        yield "taxonomy.taxo", "".join(f"{parent}\t{child}\n" for parent, child in sorted(edges))
        for split, end in (("valid", "validation"), ("test", "test")):
            yield f"taxonomy.terms.{end}", "".join(f"{row['concept_id']}\n" for row in parts.get(split, ()))

    def build(self, shop: "Workshop") -> Data:
        """A vocabulary of fields is small at any size of graph, so the importer's rule divides it here."""
        shop.need("field_parents", "no source gives a hierarchy of fields")
        found = shop.table(f"""
            SELECT {opaque("e.parent_id")} AS parent, {opaque("e.field_id")} AS child, p.name AS above, c.name AS below
            FROM @field_parents e JOIN @fields c USING (field_id) JOIN @fields p ON p.field_id = e.parent_id
            LIMIT {MOST_EDGES + 1}""")
        if len(found) > MOST_EDGES:
            raise Unsupported(f"the hierarchy is past the limit of {MOST_EDGES:,} edges")
        parents, children, above, below = (column.to_pylist() for column in found.columns)
        names, edges = (
            dict(sorted(zip(parents + children, above + below, strict=True))),
            sorted(zip(parents, children, strict=True)),
        )
        splits = self.parted(names, edges, self.drawn(names, edges, shop.settings.seed))
        return Data(splits, "derived: the hierarchy of fields that the sources give")

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        return read_rankings(file)

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_lines((row["concept_id"] for row in rows), predictions)

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        return listing_faults("parent", prediction, exam.ids("train"))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """Over all pairs of a concept and a true answer. The code's MRR counts ranks in tens."""
        ranks = [ranks_of(ranking, self.true(row)) for row, ranking in zip(rows, predictions, strict=True)]
        sizes = list(map(len, ranks))
        return {
            "hit@10": ratio([(own <= 10).sum() for own in ranks], sizes),
            "mrr_scaled_10": ratio([(1 / np.ceil(own / 10)).sum() for own in ranks], sizes),
            "hit@1": ratio([(own <= 1).sum() for own in ranks], sizes),
            "mrr": ratio([(1 / own).sum() for own in ranks], sizes),
        }


class Positions(Parents):
    """A position is `PARENT>CHILD`, or `PARENT>` for a leaf."""

    name = "taxonomy-positions"

    def pool(self, names: Iterable[str], edges: Edges) -> list[str]:
        children = {child for _, child in edges}
        return [one for one in names if one in children]

    def true(self, row: Row) -> list[str]:
        return [f"{parent}{BETWEEN}{child}" for parent in row["parents"] for child in row["children"] or [""]]

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        known, ends = exam.ids("train"), ((one, *one.partition(BETWEEN)) for one in prediction)
        real = {one for one, parent, mark, child in ends if mark and parent in known and (not child or child in known)}
        return listing_faults("position", prediction, real)
