"""The stored results of a build and of its parent, in the form that the gates read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oag.graph.lake.layout import Json
from oag.quality.comparison import Comparison


@dataclass(frozen=True)
class BuildSummary:
    """A snapshot's statistics (`profile`), and the results of its ingest, link and merge stages, for the gates."""

    profile: Json
    ingest: Json
    link: Json
    merge: Json
    retained: Mapping[str, float] = field(default_factory=dict)
    """For each gate that was below its reference level, the share of the level that it retained."""

    @property
    def sources(self) -> Json:
        """The statistics, such as the number of records, of each source that has papers in the snapshot."""
        return dict(self.profile["sources"])

    @property
    def records(self) -> int:
        """The number of records in the snapshot, from all sources."""
        return sum(source["records"] for source in self.sources.values())

    @property
    def organizations(self) -> int | None:
        """The number of organisations in registries such as ROR. None for release 8b17508, which read no registry."""
        count: int | None = self.link["kinds"]["affiliation"].get("organizations")
        return count

    @property
    def comparable_audit(self) -> Json | None:
        """The estimated precision and recall of the paper links, among only those sources that the parent had too."""
        audit: Json | None = self.link.get("earlier_audit", self.link["audit"])
        return audit

    def removed(self, source: str, unit: str) -> int:
        """Count the source's `records` or `mentions` that takedowns keep out of the snapshot."""
        if "removed" not in self.link and unit == "records" and source in self.sources:  # Built by release 8b17508.
            return int(self.ingest["sources"][source]["records"] - self.sources[source]["records"])
        return int(self.link.get("removed", {}).get(source, {}).get(unit, 0))


@dataclass(frozen=True)
class Change:
    """The differences between a parent snapshot (`old`) and the snapshot that is being checked (`new`)."""

    old: BuildSummary
    new: BuildSummary
    record_counts: Json
    """For each source, its records `before` and `after`, and how many were `added` or `moved` to another paper."""
    rows: Comparison

    @property
    def common_sources(self) -> list[str]:
        """The names of the sources that have papers in both snapshots, sorted."""
        return sorted(self.old.sources.keys() & self.new.sources.keys())

    @property
    def is_upgrade(self) -> bool:
        """Whether the parent was built by release 8b17508, the first release of oag."""
        return self.old.organizations is None

    def is_only_purged(self, source: str) -> bool:
        """Whether the source's dump is unchanged, except that `oag gc` has purged takedowns from its parsed records."""
        old, new = self.old.ingest["sources"][source], self.new.ingest["sources"][source]
        return old.get("purged") != new.get("purged") and old["inputs"] == new["inputs"]

    def taken_down(self, source: str, unit: str) -> int:
        """Count the source's `records` or `mentions` that were taken down since the parent."""
        return max(0, self.new.removed(source, unit) - self.old.removed(source, unit))

    def excused_records(self, source: str) -> int:
        """Count the records that are gone for a good reason: a takedown, or a merge by the source itself."""
        return self.taken_down(source, "records") + self.rows.absorbed.get(source, 0)

    def lost_records(self, source: str) -> int:
        """Count the source's records that are gone since the parent, except by a takedown or the source's own merging.

        The parent's count comes from its profile, because takedowns may have been purged from its tables since.
        """
        kept = self.record_counts[source]["after"] - self.record_counts[source]["added"]
        return max(0, int(self.old.sources[source]["records"] - kept) - self.excused_records(source))
