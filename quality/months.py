"""A snapshot and its parent, as the gates see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oag.graph.lake.layout import Json
from oag.quality.comparison import Comparison


@dataclass(frozen=True)
class Month:
    """A snapshot's profile, and the results of its ingest, link and merge stages."""

    profile: Json
    ingest: Json
    link: Json
    merge: Json
    retained: Mapping[str, float] = field(default_factory=dict)
    """For each gate at which it fell short of the highest accepted level, the share that it kept."""

    @property
    def sources(self) -> Json:
        return dict(self.profile["sources"])

    @property
    def records(self) -> int:
        return sum(one["records"] for one in self.sources.values())

    @property
    def organizations(self) -> int | None:
        """How many its registries listed. None for a snapshot of the first release, which could read none."""
        count: int | None = self.link["kinds"]["affiliation"].get("organizations")
        return count

    def removed(self, source: str, what: str) -> int:
        """The source's `records` or `mentions` that takedowns keep out of it."""
        if "removed" not in self.link and what == "records" and source in self.sources:
            return int(self.ingest["sources"][source]["records"] - self.sources[source]["records"])
        return int(self.link.get("removed", {}).get(source, {}).get(what, 0))


@dataclass(frozen=True)
class Change:
    old: Month
    new: Month
    moves: Json
    """What became of each source's records."""
    rows: Comparison

    @property
    def common(self) -> list[str]:
        return sorted(self.old.sources.keys() & self.new.sources.keys())

    @property
    def is_upgrade(self) -> bool:
        return self.old.organizations is None

    def is_only_purged(self, source: str) -> bool:
        """Whether its dump is the parent's, and `oag gc` has since purged takedowns from the parsed records."""
        old, new = (one.ingest["sources"][source] for one in (self.old, self.new))
        return old.get("purged") != new.get("purged") and old["inputs"] == new["inputs"]

    def taken_down(self, source: str, what: str) -> int:
        """The source's `records` or `mentions` that this build's new takedowns took."""
        return max(0, self.new.removed(source, what) - self.old.removed(source, what))

    def excused(self, source: str) -> int:
        """The source's records that are gone but not lost: taken down, or merged by the source itself."""
        return self.taken_down(source, "records") + self.rows.absorbed.get(source, 0)

    def lost(self, source: str) -> int:
        """Of the records that the parent was published with. Takedowns may have been purged from its tables since."""
        kept = self.moves[source]["after"] - self.moves[source]["added"]
        return max(0, int(self.old.sources[source]["records"] - kept) - self.excused(source))
