"""Reuse the parent snapshot's results where their inputs have not changed, such as the links within a block."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.graph.lake.layout import MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location
from oag.graph.spark.files import count_rows, read_parquet, write_parquet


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

    def read_table(self, spark: SparkSession, name: str) -> DataFrame | None:
        """Return the table in the parent's folder `name`, or None if there is no such folder."""
        return read_parquet(spark, self.folder / name) if self.folder and (self.folder / name).is_dir() else None

    def split_blocks(
        self, blocks: DataFrame, out: Location, lines: Sequence[Correction]
    ) -> tuple[DataFrame, list[DataFrame], Json]:
        """Skip the blocks that the parent snapshot scored. Return (rows of the new blocks, reused links, counts).

        The blocks' ids are also written under `out`, for the next build. A block's id is a hash of its items' compared
        columns, and the `version` in the counts is a hash of everything else that its links depend on: the code and the
        `same` and `split` lines of the corrections. The list of links is empty if the parent has another version.
        """
        linking = (line for line in lines if (line.origin or line).action in ("same", "split"))
        must_links = sorted(f"{line.action} {line.left} {line.right}" for line in linking)
        ids = write_parquet(blocks.select("block").distinct(), out / "blocks")
        version = stable_hash(self.code_version, *must_links)
        counts = {"version": version, "blocks": count_rows(out / "blocks"), "blocks_reused": 0}
        if not self.folder or (read_manifest(self.folder / MANIFEST) or {}).get("version") != version:
            return blocks, [], counts
        old_blocks, links = (read_parquet(blocks.sparkSession, self.folder / name) for name in ("blocks", "links"))
        counts["blocks_reused"] = ids.join(old_blocks, "block", "left_semi").count()
        # Keep the links whose two ends are in the same unchanged block.
        unchanged = blocks.join(old_blocks, "block", "left_semi")
        with_block = links.join(unchanged.withColumnRenamed("id", "left"), "left")
        reused = with_block.join(unchanged.withColumnRenamed("id", "right"), ["block", "right"], "left_semi")
        return blocks.join(old_blocks, "block", "left_anti"), [reused.drop("block")], counts
