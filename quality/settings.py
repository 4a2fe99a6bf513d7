"""Settings of the gates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckSettings:
    max_loss: float = 0.1
    """The share of the parent snapshot's source records that may be gone. 1 accepts any loss."""
    min_fill: float = 1.0
    """Scales every declared fill rate. 0 accepts dumps that have, say, no years at all."""

    def __post_init__(self) -> None:
        if not (0 <= self.max_loss <= 1 and 0 <= self.min_fill <= 1):
            raise ValueError("max_loss and min_fill must be between 0 and 1")
