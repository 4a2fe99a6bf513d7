"""The settings of the check stage: the limits of the gates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckSettings:
    max_loss: float = 0.02
    """The share of records, papers, mentions or citations that may be lost, measured from the reference level."""
    min_fill: float = 1.0
    """Multiplies the minimum shares of papers with a title (90%) and with a year (50%). 0 removes both minimums."""
    max_fill_fall: float = 0.05
    """The share of a column's values that may be lost, measured from the reference level."""
    max_link_fall: float = 0.05
    """The share of a source's links to other sources that may be lost, measured from the reference level."""
    max_id_change: float = 0.05
    """The share of ids that may change, in addition to the share by which the dumps grew or shrank."""
    max_cluster_growth: float = 2.0
    """The factor by which the largest paper or author cluster may grow from one snapshot to the next."""
    max_audit_fall: float = 0.02
    """How far the audit's precision or recall may fall below its reference level."""
    min_audit: float = 0.8
    """The minimum precision and recall of a first audit, or of one with a new source. 0 accepts any."""
    min_links: float = 0.5
    """Of a new source's records that have an obvious copy in another source, the share that must be linked to it."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "max_cluster_growth" and not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1")
        if not 1 <= self.max_cluster_growth <= 1e9:
            raise ValueError("max_cluster_growth must be between 1 and 1e9")
