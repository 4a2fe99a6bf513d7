"""Settings of the merge."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MergeSettings:
    valid: float = 0.05
    """Share of new families drawn for validation. A family that has a split keeps it."""
    holdout: float = 0.10
    """Share of new families held out for benchmarks."""
    precedence: tuple[str, ...] = ("dblp", "mag", "aminer")
    """Whose value survives when the sources are otherwise tied. Sources left out come last."""

    def __post_init__(self) -> None:
        if not (self.valid >= 0 and self.holdout >= 0 and self.valid + self.holdout < 1):
            raise ValueError("valid and holdout must not be negative, and must add up to less than 1")
        sources = tuple(source.strip().lower() for source in self.precedence)
        if isinstance(self.precedence, str) or len(set(sources)) != len(sources):
            raise ValueError("precedence must be a list that names no source twice")
        object.__setattr__(self, "precedence", sources)
