"""The settings of Spark, and of the stages `publish`, `shards` and `benchmarks`.

The string below each field is its description in the manual.
"""

import re
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class SparkSettings:
    """Where Spark runs, and with what resources."""

    master: str = ""
    """Where Spark runs: `local[N]`, `spark://HOST:PORT`, `yarn`, `k8s://URL`, or `sc://HOST:PORT` for Spark Connect.
    By default, where `spark-submit` or `spark-defaults.conf` says, or else on this machine, on as many cores as its
    memory allows. The flag `--master` sets this too."""
    memory: str = ""
    """The JVM heap of the driver and of each executor, such as `8g`. By default, Spark's own settings apply, or else a
    size that fits this machine, or `4g` on a cluster. Python needs about 1 GiB more for each core."""
    partitions: int = 0
    """The minimum number of shuffle partitions, before Spark merges small ones. With 0, it is Spark's own setting or
    else follows the data's size. It does not affect results."""
    single_task_edges: int = 10_000_000
    """Connected components and PageRank run in one task, which is faster, for a graph of up to this many edges."""
    single_machine_mb: int = 20_000
    """A snapshot whose tables are no larger is checked, compared, indexed and hashed without Spark. 0 forces Spark."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"|local(-cluster)?(\[.+\])?|yarn|(spark|k8s|sc)://.+", self.master):
            raise ValueError("master must be local[*], local[N], spark://HOST:PORT, sc://HOST:PORT, yarn or k8s://URL")
        for name in ("partitions", "single_task_edges", "single_machine_mb"):
            if getattr(self, name) < 0:
                raise ValueError(f"{name} must not be negative")
        object.__setattr__(self, "memory", self.memory.replace(" ", "").lower().removesuffix("b"))
        if not re.fullmatch(r"|[1-9]\d*[gt]|([5-9]\d\d|[1-9]\d{3,})m", self.memory):
            raise ValueError("memory must be a whole size of 500m or more, such as 8g")


@dataclass(frozen=True)
class PublishSettings:
    """How `oag.duckdb` is written."""

    copy_below_mb: int = 2_000
    """`oag.duckdb` contains a copy of the tables if they are smaller than this, and otherwise views of them."""

    def __post_init__(self) -> None:
        if self.copy_below_mb < 0:
            raise ValueError("copy_below_mb must not be negative")


@dataclass(frozen=True)
class ShardSettings:
    """What goes into the training shards."""

    min_papers: int = 3
    """Authors with fewer papers than this are left out. A preprint and its published version count as one."""
    rows: int = 50_000
    """The target number of papers in one shard file. The average file has no more than this."""
    fulltext: str = ""
    """A file or folder of full texts (JATS, TEI or PDF), for the first stage of pre-training."""

    def __post_init__(self) -> None:
        if self.min_papers < 1 or self.rows < 1:
            raise ValueError("min_papers and rows must be at least 1")


@dataclass(frozen=True)
class BenchmarkSettings:
    """Which benchmark sets are built from a snapshot, and how."""

    FILES: ClassVar = ("clicks", "reviews", "questions", "sources", "tei", "awards")
    """The settings whose values are paths."""

    tasks: tuple[str, ...] = ()
    """The tasks to build sets for. By default, all of them."""
    seed: int = 0
    """The random seed, which decides the items of each set, their ids and their order."""
    rows: int = 20_000
    """Limits the size of each set, in rows. Some tasks use a fixed fraction or multiple of this number."""
    topics: int = 9
    """The number of classes in `paper-topics`. The classes are the largest venues."""
    min_papers: int = 20
    """A venue needs at least this many papers to be a class."""
    cutoff: int = 0
    """The last year of data that a forecasting task shows. 0 means `horizon` years before the graph's last year."""
    horizon: int = 5
    """How many years ahead a forecasting task looks."""
    run_methods: bool = True
    """Whether to score the trivial baseline (`floor`) and the snapshot's model (`encoder`) on the sets."""
    clicks: str = ""
    """For `paper-rec`: a file with the columns `user`, `paper` and optionally `time`."""
    reviews: str = ""
    """For `reviewer-rec`: a file with the columns `reviewer` and `paper`."""
    questions: str = ""
    """For `qa`: a file with the columns `question`, `paper` and optionally `topic` and `body`."""
    sources: str = ""
    """For `source-tracing`: a file with the columns `paper` and `source`."""
    tei: str = ""
    """For `source-tracing`: a folder with the TEI files of the papers in `benchmarks.sources`."""
    awards: str = ""
    """For `paper-influence`: a file with the column `paper` and optionally `award_year`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tasks", tuple(filter(None, self.tasks)))
        if self.topics < 2 or self.min_papers < 1:
            raise ValueError("topics must be at least 2, and min_papers at least 1")
        if not (1 <= self.rows <= 1_000_000 and 0 <= self.seed < 2**31):
            raise ValueError(f"rows must be from 1 to 1,000,000, and seed from 0 to {2**31 - 1}")
        if not (1 <= self.horizon <= 100 and (not self.cutoff or 1000 <= self.cutoff <= 2100)):
            raise ValueError("horizon must be from 1 to 100, and cutoff a year")
