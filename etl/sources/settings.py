"""Settings of the ingest stage."""

from dataclasses import dataclass

FEWEST_JUDGED = 200
"""A share of fewer entries says little, so a smaller dump may hold as many rejects as one of this size."""


@dataclass(frozen=True)
class IngestSettings:
    max_reject_share: float = 0.05
    """The run stops where more than this share of a format's or a table's entries is rejected."""

    def __post_init__(self) -> None:
        if not 0 <= self.max_reject_share <= 1:
            raise ValueError("max_reject_share must be from 0 to 1, such as 0.05")
