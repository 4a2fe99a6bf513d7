"""Settings of the gates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckSettings:
    max_loss: float = 0.02
    """The share of records, papers, mentions or citations that may be gone since their highest accepted level."""
    min_fill: float = 1.0
    """Scales the least fill rates (title 90%, year 50%). 0 accepts dumps that have, say, no years at all."""
    max_fill_fall: float = 0.05
    """The share of a column's values that may be gone, likewise."""
    max_link_fall: float = 0.05
    """The share of a source's links to the others that may be gone, likewise."""
    max_id_change: float = 0.05
    """The share of ids that may change, beyond the share by which the dumps grew or shrank."""
    max_cluster_growth: float = 2.0
    """How many times larger than the parent's largest a paper's or an author's cluster may be."""
    max_audit_fall: float = 0.02
    """How far the audit's precision or recall may fall below its best."""
    min_audit: float = 0.8
    """The least precision and recall of a first audit, or of one with a new source. 0 accepts any."""
    min_links: float = 0.5
    """Of a new source's records that have an evident copy in another source, the least share that is linked to it."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "max_cluster_growth" and not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1")
        if not 1 <= self.max_cluster_growth <= 1e9:
            raise ValueError("max_cluster_growth must be between 1 and 1e9")
