"""The settings of the ingest stage, which are set as `ingest.NAME`."""

from dataclasses import dataclass

MIN_ENTRIES_FOR_SHARE = 200
"""The share of rejects is computed over at least this many entries, so that one bad row does not stop a small dump."""


@dataclass(frozen=True)
class IngestSettings:
    """How much bad input the ingest stage tolerates, and which records it leaves out."""

    max_reject_share: float = 0.05
    """The run stops if more than this share of the entries of one format or table is rejected."""
    max_unmatched_share: float = 0.05
    """A dump is incomplete if more than this share of a table's rows have no match in the table that they refer to."""
    include_xpac: bool = False
    """Also read the works that OpenAlex marks `is_xpac`. Otherwise they count as `excluded`."""

    def __post_init__(self) -> None:
        for name in ("max_reject_share", "max_unmatched_share"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, such as 0.05")
