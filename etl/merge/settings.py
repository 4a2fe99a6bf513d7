"""The settings of the merge stage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MergeSettings:
    valid: float = 0.05
    """The share of new families (a paper with its versions) that go to the `valid` split. Old ones keep their split."""
    holdout: float = 0.10
    """The share of new families that go to the `holdout` split, for benchmarks."""
    precedence: tuple[str, ...] = ("dblp", "mag", "aminer")
    """The sources whose values win a tie, in order. Sources that are not listed come last."""

    def __post_init__(self) -> None:
        if not (self.valid >= 0 and self.holdout >= 0 and self.valid + self.holdout < 1):
            raise ValueError("valid and holdout must not be negative, and must add up to less than 1")
        sources = tuple(source.strip().lower() for source in self.precedence)
        if isinstance(self.precedence, str) or len(set(sources)) != len(sources):
            raise ValueError("precedence must be a list that names no source twice")
        object.__setattr__(self, "precedence", sources)
