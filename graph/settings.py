"""Settings of the Spark session and of what is cut from the graph."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class SparkSettings:
    master: str = "local[*]"
    """Where Spark runs. The default is embedded, on all cores."""
    memory: str = "4g"
    """Heap of the driver, which in embedded Spark does all the work, and of each executor."""
    partitions: int = 0
    """Shuffle partitions. 0 follows the size of the input."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"local(-cluster)?(\[.+\])?|yarn|(spark|k8s)://.+", self.master):
            raise ValueError("master must be local[*], local[N], spark://HOST:PORT, yarn or k8s://URL")
        if self.partitions < 0:
            raise ValueError("partitions must not be negative")
        object.__setattr__(self, "memory", self.memory.replace(" ", "").lower().removesuffix("b"))
        if not re.fullmatch(r"[1-9]\d*[gt]|([5-9]\d\d|[1-9]\d{3,})m", self.memory):
            raise ValueError("memory must be a whole size of 500m or more, such as 8g")


@dataclass(frozen=True)
class PublishSettings:
    copy_below_mb: int = 2_000
    """Up to this size of Parquet, `oag.duckdb` holds a copy of the tables. Above it, it holds views."""

    def __post_init__(self) -> None:
        if self.copy_below_mb < 0:
            raise ValueError("copy_below_mb must not be negative")


@dataclass(frozen=True)
class ShardSettings:
    min_papers: int = 3
    """Authors with fewer paper families than this are left out."""
    rows: int = 50_000
    """Papers in one file, at most on average."""
    fulltext: str = ""
    """A file or folder of JATS, TEI and PDF files, for the first stage of pre-training."""

    def __post_init__(self) -> None:
        if self.min_papers < 1 or self.rows < 1:
            raise ValueError("min_papers and rows must be at least 1")


@dataclass(frozen=True)
class BenchmarkSettings:
    topics: int = 9
    """Classes of the paper topic set: this many of the largest venues."""
    min_papers: int = 20
    """A venue with fewer papers is no class."""

    def __post_init__(self) -> None:
        if self.topics < 2 or self.min_papers < 1:
            raise ValueError("topics must be at least 2, and min_papers at least 1")
