"""The registry: what one snapshot leaves for the next, so that ids and splits last."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from etl.merge.files import write_sorted
from etl.merge.outputs import CLAIMS, REGISTRY_FORMAT, RETIRED
from graph.errors import InputError, refuse_newer
from graph.lake import MANIFEST, read_manifest, write_manifest
from graph.locations import Location
from graph.spark import count_rows, no_rows, read, together


@dataclass(frozen=True)
class Registry:
    claims: DataFrame
    retired: DataFrame
    next_id: int

    @classmethod
    def empty(cls, spark: SparkSession) -> "Registry":
        return cls(no_rows(spark, CLAIMS.arrow), no_rows(spark, RETIRED.arrow), 1)

    @classmethod
    def load(cls, spark: SparkSession, folder: Location) -> "Registry":
        """A registry with rows missing is refused: building on it would quietly give old entities new ids."""
        manifest = read_manifest(folder / MANIFEST)
        if manifest is None:
            raise InputError(f"{folder} is missing or unfinished, so the snapshot's ids cannot be kept")
        refuse_newer(folder, manifest["registry_format"], REGISTRY_FORMAT)
        for name, rows in manifest["rows"].items():
            if not (folder / name).is_dir() or count_rows(folder / name) != rows:
                raise InputError(f"{folder / name} should hold {rows:,} rows: restore it, or the ids cannot be kept")
        claims, retired = (read(spark, table, folder / table.name) for table in (CLAIMS, RETIRED))
        return cls(claims, retired, manifest["next_id"])

    def save(self, folder: Location) -> None:
        (folder / MANIFEST).unlink(missing_ok=True)
        claims, retired = together(
            lambda: write_sorted(self.claims, CLAIMS, folder / CLAIMS.name),
            lambda: write_sorted(self.retired, RETIRED, folder / RETIRED.name),
        )
        rows = {CLAIMS.name: claims, RETIRED.name: retired}
        write_manifest(folder / MANIFEST, {"registry_format": REGISTRY_FORMAT, "next_id": self.next_id, "rows": rows})
