"""Settings of the Spark session and of what is cut from the graph."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SparkSettings:
    master: str = "local[*]"
    """Where Spark runs. The default is embedded, on all cores."""
    memory: str = "4g"
    """Heap of the driver, which in embedded Spark does all the work."""
    partitions: int = 0
    """Shuffle partitions. 0 follows the size of the input."""

    def __post_init__(self) -> None:
        if self.partitions < 0:
            raise ValueError("partitions must not be negative")
