"""Take from the parent snapshot what has not changed, such as the links of a block, and do not work it out again."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.normalize.folding import key
from oag.graph.flows.files import Stored, keep, scan
from oag.graph.flows.flow import Flow, meet
from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location

BLOCKS = "blocks"


@dataclass(frozen=True)
class Reuse:
    earlier: Location | None
    """The parent snapshot's evidence of this kind."""
    code: str
    """A digest of the linker and its model."""

    def name(self, what: str, *settings: str) -> str:
        """Of a folder in the evidence that holds as long as the code and these `settings` do."""
        return f"{what}-{key(self.code, *settings) % 2**64:016x}"

    def stored(self, spark: SparkSession, name: str) -> Stored | None:
        return scan(spark, None, self.earlier / name) if self.earlier and (self.earlier / name).is_dir() else None

    def split(self, placed: Flow, folder: Location, corrections: Sequence[Correction]) -> tuple[Flow, list[Flow], Json]:
        """The rows (block, id) of the blocks that are new, the links that were found in the others, and the counts.

        A block's name covers all that is compared of its items, and the version all else that its links depend on.
        """
        forced = sorted(f"{line.left} {line.right}" for line in corrections if line.action == "same")
        names = keep(placed.select("block").by("block").sql("SELECT DISTINCT block FROM piece"), folder / BLOCKS)
        counts = {"version": key(self.code, *forced), "blocks": names.rows, "blocks_reused": 0}
        if not self.earlier or (read_manifest(self.earlier / MANIFEST) or {}).get("version") != counts["version"]:
            return placed, [], counts
        known, links = (scan(placed.spark, None, self.earlier / name) for name in (BLOCKS, "links"))
        met = meet("block", placed=placed, known=known)
        same = met.sql("FROM placed SEMI JOIN known USING (block)")
        [(counts["blocks_reused"],)] = same.sql("SELECT count(DISTINCT block) AS n FROM piece").totals()
        lefts = meet("left", links=links, same=same.sql('SELECT block, id AS "left" FROM piece'))
        inside = meet(
            ("block", "right"),
            links=lefts.sql('FROM links JOIN same USING ("left")'),
            same=same.sql('SELECT block, id AS "right" FROM piece'),
        ).sql('FROM links SEMI JOIN same USING (block, "right")')
        return met.sql("FROM placed ANTI JOIN known USING (block)"), [inside], counts
