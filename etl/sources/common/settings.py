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
    include_xpac: bool = False
    """Also read the works that OpenAlex marks `is_xpac`. Otherwise they count as `excluded`."""

    def __post_init__(self) -> None:
        for name in ("max_reject_share", "max_unmatched_share"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, such as 0.05")
