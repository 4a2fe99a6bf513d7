"""Taxonomy completion: under which parents does a new concept go, or between which parent and child?

The `train` split is the taxonomy itself. The concepts of `valid` and `test` are *held out* of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.errors import Unsupported
from oag.benchmarks.files import InputFiles
from oag.benchmarks.reading import Id, Row, read_lines, split_cells, validate_as
from oag.benchmarks.sets import SPLITS, BenchmarkSet, Splits, all_rows
from oag.benchmarks.task import TEXTS, Metrics, Problems, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common.rankings import RankingTask
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import ratio, relevant_ranks

OFFICIAL_SEED, MAX_HELD_OUT, MAX_EDGES = 47, 1_000, 5_000_000
POSITION_SEPARATOR = ">"
Edges = Sequence[tuple[str, str]]
"""Pairs of a parent and a child."""
_HELD_OUT_SUFFIXES = {"valid": "validation", "test": "test"}
_EDGES = f"""
    SELECT {sql.opaque_id("e.parent_id")} AS parent, {sql.opaque_id("e.field_id")} AS child, p.name AS parent_name,
        c.name AS child_name
    FROM @field_parents e JOIN @fields c USING (field_id) JOIN @fields p ON p.field_id = e.parent_id
    LIMIT {MAX_EDGES + 1}"""


class Taxonomy(RankingTask):
    """Rank the known concepts as parents of a held-out leaf."""

    name, family, metric, row_noun = "taxonomy", "Taxonomy completion", "hit@10", "concept"
    inputs = pa.schema({"concept_id": TEXT, "name": TEXT})
    answers = pa.schema({"parents": TEXTS, "children": TEXTS})
    prediction_type = list[Id]
    expected_files = "NAME.terms and NAME.taxo"

    def eligible_concepts(self, concepts: Iterable[str], edges: Edges) -> list[str]:
        """Return the concepts that may be held out, which in this task are the leaves."""
        leaves = {child for _, child in edges} - {parent for parent, _ in edges}
        return [concept for concept in concepts if concept in leaves]

    def true_answers(self, row: Row) -> list[str]:
        """Return the correct answers for a held-out concept: its parents' ids or, in the subclass, its positions."""
        return list(row["parents"])

    def draw_held_out(self, concepts: Iterable[str], edges: Edges, seed: int) -> dict[str, str]:
        """Choose random concepts to remove from the taxonomy, and map each to `valid` or `test`.

        As in the official code, each split gets a tenth of the eligible concepts, up to 1,000.
        """
        eligible = self.eligible_concepts(concepts, edges)
        Random(seed).shuffle(eligible)
        size = min(MAX_HELD_OUT, len(eligible) // 10)
        return dict.fromkeys(eligible[:size], "valid") | dict.fromkeys(eligible[size : 2 * size], "test")

    def read_official(self, files: InputFiles) -> TaskData | None:
        def read_pairs(file: Location) -> list[tuple[str, str]]:
            """Read a file with two tab-separated values on each line: an id and a name, or a parent and a child."""
            return files.parse_lines(file, lambda line: validate_as(split_cells(line), tuple[Id, Id]))

        if (file := files.find(r".*\.terms")) is None:
            return None
        names, raw_edges = dict(read_pairs(file)), read_pairs(files.require("its .taxo file", r".*\.taxo"))
        edges = [(a, b) for a, b in dict.fromkeys(raw_edges) if a in names and b in names and a != b]
        files.count("edges that repeat, loop or name no concept", len(raw_edges) - len(edges))
        paths = {split: files.find_companion(rf".*\.terms\.{suffix}") for split, suffix in _HELD_OUT_SUFFIXES.items()}
        held_out = {line.split()[0]: split for split, path in paths.items() if path for _, line in read_lines(path)}
        if unknown := held_out.keys() - names.keys():
            raise InputError(f"{files.folder}: {min(unknown)!r} is held out, and is not an id in {file.name}")
        if "valid" not in held_out.values():  # Draw the splits that the files do not list.
            drawn = self.draw_held_out(names, edges, OFFICIAL_SEED + files.seed)
            held_out = {key: split for key, split in drawn.items() if split not in held_out.values()} | held_out
        return TaskData(_split_taxonomy(names, edges, held_out))

    def split_rows(self, rows: list[Row], shares: Mapping[str, int], seed: int) -> dict[str, list[Row]]:
        """Always raise `InputError`: concepts refer to each other, so they cannot be split at random.

        This is called only if the taxonomy was too small for `read_official` to hold any concept out.
        """
        raise InputError("the taxonomy has too few concepts to hold a tenth out")

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        rows = all_rows(splits)
        edges = {(parent, row["concept_id"]) for row in rows for parent in row["parents"]}
        edges |= {(row["concept_id"], child) for row in rows for child in row["children"]}
        yield "taxonomy.terms", "".join(f"{row['concept_id']}\t{row['name']}\n" for row in rows)
        yield "taxonomy.taxo", "".join(f"{parent}\t{child}\n" for parent, child in sorted(edges))
        for split, suffix in _HELD_OUT_SUFFIXES.items():
            yield f"taxonomy.terms.{suffix}", "".join(f"{row['concept_id']}\n" for row in splits.get(split, ()))

    def build(self, context: BuildContext) -> TaskData:
        """Turn the snapshot's hierarchy of fields into a taxonomy, with random concepts held out for scoring.

        The hierarchy of fields is small whatever the graph's size, so it is collected and split as on import.
        """
        context.require_rows("field_parents", "no source gives a hierarchy of fields")
        if len(hierarchy := context.table(_EDGES)) > MAX_EDGES:
            raise Unsupported(f"the hierarchy has more than the limit of {MAX_EDGES:,} edges")
        parents, children, parent_names, child_names = (column.to_pylist() for column in hierarchy.columns)
        names = dict(sorted(zip(parents + children, parent_names + child_names, strict=True)))
        edges = sorted(zip(parents, children, strict=True))
        splits = _split_taxonomy(names, edges, self.draw_held_out(names, edges, context.seed))
        return TaskData(splits, "derived: the hierarchy of fields that the sources give")

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        return check_list("parent", prediction, benchmark.ids("train"))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the hit rates and MRR of the true parents or positions, averaged over (concept, true answer) pairs.

        `mrr_scaled_10` is the official code's MRR, in which ranks 1 to 10 count as 1, 11 to 20 as 2, and so on.
        """
        answers = map(self.true_answers, rows)
        all_ranks = [relevant_ranks(ranking, true) for true, ranking in zip(answers, predictions, strict=True)]
        sizes = list(map(len, all_ranks))
        return {
            "hit@10": ratio([(ranks <= 10).sum() for ranks in all_ranks], sizes),
            "mrr_scaled_10": ratio([(1 / np.ceil(ranks / 10)).sum() for ranks in all_ranks], sizes),
            "hit@1": ratio([(ranks <= 1).sum() for ranks in all_ranks], sizes),
            "mrr": ratio([(1 / ranks).sum() for ranks in all_ranks], sizes),
        }


class TaxonomyPositions(Taxonomy):
    """Rank positions for a held-out concept, leaf or not. A position is `PARENT>CHILD`, or `PARENT>` for a leaf."""

    name = "taxonomy-positions"

    def eligible_concepts(self, concepts: Iterable[str], edges: Edges) -> list[str]:
        """Return the concepts that may be held out, which in this task are all that have a parent."""
        children = {child for _, child in edges}
        return [concept for concept in concepts if concept in children]

    def true_answers(self, row: Row) -> list[str]:
        """Return a concept's correct positions: each `PARENT>CHILD`, or each `PARENT>` if it has no child."""
        return [parent + POSITION_SEPARATOR + child for parent in row["parents"] for child in row["children"] or [""]]

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        def is_valid(position: str) -> bool:
            """Return whether a text is `PARENT>CHILD` or `PARENT>`, with ids of training concepts."""
            parent, separator, child = position.partition(POSITION_SEPARATOR)
            return bool(separator) and parent in known and (not child or child in known)

        known = benchmark.ids("train")
        return check_list("position", prediction, set(filter(is_valid, prediction)))


def _split_taxonomy(names: Mapping[str, str], edges: Edges, held_out: Mapping[str, str]) -> dict[str, list[Row]]:
    """Return each split's concepts, as rows with their nearest ancestors and descendants that are in `train`.

    `held_out` maps concepts to `valid` or `test`. All others go to `train`.
    """
    parents, children = defaultdict(list), defaultdict(list)
    for parent, child in edges:
        parents[child].append(parent)
        children[parent].append(child)
    splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
    for concept, name in names.items():
        row = {"concept_id": concept, "name": name, "parents": _nearest_known(concept, parents, held_out)}
        splits[held_out.get(concept, "train")].append(row | {"children": _nearest_known(concept, children, held_out)})
    return splits


def _nearest_known(start: str, neighbours: Mapping[str, list[str]], held_out: Mapping[str, str]) -> list[str]:
    """Return a concept's neighbours, with each held-out one replaced by its own nearest known neighbours."""
    seen, stack = {start}, [start]
    while stack:
        unseen = set(neighbours.get(stack.pop(), ())) - seen
        seen |= unseen
        stack += unseen & held_out.keys()
    return sorted(seen - held_out.keys() - {start})
