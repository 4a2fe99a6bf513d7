"""Settings of the ingest stage."""

from dataclasses import dataclass

FEWEST_JUDGED = 200
"""A share of fewer entries says little, so a smaller dump may hold as many rejects as one of this size."""


@dataclass(frozen=True)
class IngestSettings:
    max_reject_share: float = 0.05
    """The run stops where more than this share of a format's or a table's entries is rejected."""
    max_unmatched_share: float = 0.05
    """A dump is incomplete where more than this share of a table's rows lack their match in another of its tables."""

    def __post_init__(self) -> None:
        for name, share in vars(self).items():
            if not 0 <= share <= 1:
                raise ValueError(f"{name} must be from 0 to 1, such as 0.05")
