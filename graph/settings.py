"""Settings of the Spark session and of what is cut from the graph."""

import re
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class SparkSettings:
    master: str = "local[*]"
    """Where Spark runs. The default is embedded, on all cores. `--master` is short for it."""
    memory: str = "4g"
    """Heap of the driver and of each executor. Python takes about 1.5 GiB more for each core."""
    partitions: int = 0
    """Shuffle partitions, unless the data needs more. 0 follows its size. The tables do not depend on it."""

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
    FILES: ClassVar = ("clicks", "reviews", "questions", "sources", "tei", "awards")

    tasks: tuple[str, ...] = ()
    """The tasks to build. By default all."""
    seed: int = 0
    """Decides what is drawn into each set, its ids and its order."""
    rows: int = 20_000
    """Bounds the size of every set."""
    topics: int = 9
    """Classes of the paper topic set: this many of the largest venues."""
    min_papers: int = 20
    """A venue with fewer papers is no class."""
    cutoff: int = 0
    """The last year that a forecast sees. 0 is `horizon` years before the graph ends."""
    horizon: int = 5
    """Years that a forecast looks ahead."""
    run_methods: bool = True
    """Whether the quick methods then sit the exams, with the snapshot's model."""
    clicks: str = ""
    """A log of `user, paper` and perhaps `time`, for `paper-rec`."""
    reviews: str = ""
    """A log of `reviewer, paper`, for `reviewer-rec`."""
    questions: str = ""
    """A list of `question, paper` and perhaps `topic` and `body`, for `qa`."""
    sources: str = ""
    """A list of `paper, source`, for `source-tracing`."""
    tei: str = ""
    """A folder of those papers' TEI files."""
    awards: str = ""
    """A list of `paper` and perhaps `award_year`, for `paper-influence`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tasks", tuple(filter(None, self.tasks)))
        if self.topics < 2 or self.min_papers < 1:
            raise ValueError("topics must be at least 2, and min_papers at least 1")
        if not (1 <= self.rows <= 1_000_000 and 0 <= self.seed < 2**31):
            raise ValueError(f"rows must be from 1 to 1,000,000, and seed from 0 to {2**31 - 1}")
        if not (1 <= self.horizon <= 100 and (not self.cutoff or 1000 <= self.cutoff <= 2100)):
            raise ValueError("horizon must be from 1 to 100, and cutoff a year")
