"""Take the links of unchanged blocks from the parent snapshot, and do not score their pairs again."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from etl.corrections import Correction
from etl.link.text import key
from graph.lake import MANIFEST, Json, read_manifest
from graph.locations import Location
from graph.spark import count_rows, keep, pattern

BLOCKS = "blocks"


@dataclass(frozen=True)
class Reuse:
    earlier: Location | None
    """The parent snapshot's evidence of this kind."""
    code: str
    """A digest of the linker and its model."""

    def split(
        self, placed: DataFrame, folder: Location, corrections: Sequence[Correction]
    ) -> tuple[DataFrame, DataFrame | None, Json]:
        """The rows (block, id) of the blocks that are new, the links that were found in the others, and the counts.

        A block's name covers all that is compared of its items, and the version all else that its links depend on.
        """
        forced = sorted(f"{line.left} {line.right}" for line in corrections if line.action == "same")
        names = keep(placed.select("block").distinct(), folder / BLOCKS)
        counts = {"version": key(self.code, *forced), "blocks": count_rows(folder / BLOCKS), "blocks_reused": 0}
        if not self.earlier or (read_manifest(self.earlier / MANIFEST) or {}).get("version") != counts["version"]:
            return placed, None, counts
        known, links = (placed.sparkSession.read.parquet(pattern(self.earlier / name)) for name in (BLOCKS, "links"))
        same = placed.join(known, "block", "semi")
        left, right = (same.withColumnRenamed("id", side) for side in ("left", "right"))
        inside = links.join(left, "left").join(right, ["block", "right"])
        counts["blocks_reused"] = names.join(known, "block", "semi").count()
        return placed.join(known, "block", "anti"), inside.select(links.columns), counts
