"""Load and save the id registry, from which the next build takes the ids and the splits."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from oag.errors import InputError, check_format_version
from oag.etl.merge.outputs import CLAIMS, REGISTRY_FORMAT, RETIRED
from oag.graph.lake.layout import MANIFEST, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import FOR_SCANS, count_rows, read_table, write_sorted, write_table
from oag.graph.spark.schemas import empty_frame

FIRST_ID = 1


@dataclass(frozen=True)
class Registry:
    """The id registry: which ids each record, mention and name has had, the redirects, and the lowest unused id."""

    claims: DataFrame
    retired: DataFrame
    next_id: int

    @property
    def is_empty(self) -> bool:
        """Whether no id was ever given out, so that there are no claims and no redirects."""
        return self.next_id == FIRST_ID

    @classmethod
    def empty(cls, spark: SparkSession) -> "Registry":
        """Return the registry with which a first build starts."""
        return cls(empty_frame(spark, CLAIMS.arrow), empty_frame(spark, RETIRED.arrow), FIRST_ID)

    @classmethod
    def load(cls, spark: SparkSession, folder: Location) -> "Registry":
        """Read a registry. One that lacks rows is refused, because old entities would silently get new ids."""
        manifest = read_manifest(folder / MANIFEST)
        if manifest is None:
            raise InputError(f"{folder} is missing or unfinished, so the snapshot's ids cannot be kept")
        check_format_version(folder, manifest["registry_format"], REGISTRY_FORMAT)
        for name, rows in manifest["rows"].items():
            if not (folder / name).is_dir() or count_rows(folder / name) != rows:
                raise InputError(f"{folder / name} should have {rows:,} rows: restore it, or the ids cannot be kept")
        claims, retired = (read_table(spark, table, folder / table.name) for table in (CLAIMS, RETIRED))
        return cls(claims, retired, manifest["next_id"])

    def save(self, folder: Location) -> None:
        """Write the registry. Its manifest is written last, so an interrupted write cannot be loaded."""
        (folder / MANIFEST).unlink(missing_ok=True)
        run_concurrently(
            lambda: write_table(self.claims, CLAIMS, folder / CLAIMS.name, FOR_SCANS),
            lambda: write_sorted(self.retired, RETIRED, folder / RETIRED.name),
        )
        rows = {table.name: count_rows(folder / table.name) for table in (CLAIMS, RETIRED)}
        write_manifest(folder / MANIFEST, {"registry_format": REGISTRY_FORMAT, "next_id": self.next_id, "rows": rows})
