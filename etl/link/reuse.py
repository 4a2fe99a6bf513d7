"""Reuse the parent snapshot's results where their inputs have not changed, such as the links within a block."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.graph.flows.files import Stored, checkpoint, scan
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location


@dataclass(frozen=True)
class ParentResults:
    """The intermediate results that the parent snapshot stored for one kind of entity."""

    folder: Location | None
    """The parent's folder for this kind under `evidence`, or None in a first build."""
    code_version: str
    """A digest of the current linker and its model."""

    def folder_name(self, prefix: str, *settings: str) -> str:
        """Return the name of a folder of results that stay valid while the code and these `settings` are the same."""
        return f"{prefix}-{stable_hash(self.code_version, *settings) % 2**64:016x}"

    def read_table(self, spark: SparkSession, name: str) -> Stored | None:
        """Return the table in the parent's folder `name`, or None if there is no such folder."""
        return scan(spark, None, self.folder / name) if self.folder and (self.folder / name).is_dir() else None

    def split_blocks(self, blocks: Flow, out: Location, lines: Sequence[Correction]) -> tuple[Flow, list[Flow], Json]:
        """Skip the blocks that the parent snapshot scored. Return (rows of the new blocks, reused links, counts).

        The blocks' ids are also written under `out`, for the next build. A block's id is a hash of its items' compared
        columns, and the `version` in the counts is a hash of everything else that its links depend on: the code and the
        `same` lines of the corrections. The list of links is empty if the parent has another version.
        """
        must_links = sorted(f"{line.left} {line.right}" for line in lines if line.action == "same")
        distinct = blocks.select("block").repartition("block").sql("SELECT DISTINCT block FROM piece")
        ids = checkpoint(distinct, out / "blocks")
        counts = {"version": stable_hash(self.code_version, *must_links), "blocks": ids.rows, "blocks_reused": 0}
        if not self.folder or (read_manifest(self.folder / MANIFEST) or {}).get("version") != counts["version"]:
            return blocks, [], counts
        old_blocks, links = (scan(blocks.spark, None, self.folder / name) for name in ("blocks", "links"))
        by_block = cogroup("block", blocks=blocks, old_blocks=old_blocks)
        unchanged = by_block.sql("FROM blocks SEMI JOIN old_blocks USING (block)")
        [(counts["blocks_reused"],)] = unchanged.sql("SELECT count(DISTINCT block) AS n FROM piece").totals()
        # Keep the links whose two ends are in the same unchanged block.
        by_left = cogroup("left", links=links, members=unchanged.sql('SELECT block, id AS "left" FROM piece'))
        with_block = by_left.sql('FROM links JOIN members USING ("left")')
        right_members = unchanged.sql('SELECT block, id AS "right" FROM piece')
        by_right = cogroup(("block", "right"), links=with_block, members=right_members)
        reused = by_right.sql('FROM links SEMI JOIN members USING (block, "right")')
        return by_block.sql("FROM blocks ANTI JOIN old_blocks USING (block)"), [reused], counts
