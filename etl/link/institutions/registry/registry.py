"""The organisations of all the registries that a run was given, as one lookup table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from oag.etl.io.caching import seldom_collected
from oag.graph.lake.locations import Location, matching, reader


class Site(NamedTuple):
    city: str | None
    region: str | None
    country: str | None
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True, slots=True, eq=False)
class Organization:
    key: str
    """Its ROR id, or else its id in the registry that lists it."""
    ror: str | None
    name: str
    labels: tuple[str, ...]
    aliases: tuple[str, ...]
    acronyms: tuple[str, ...]
    kind: str | None
    status: str
    sites: tuple[Site, ...]
    parents: tuple[str, ...]
    successors: tuple[str, ...]
    n_links: int

    @property
    def site(self) -> Site:
        return self.sites[0] if self.sites else Site(None, None, None, None, None)


class Registry:
    def __init__(self, rows: Iterable[dict[str, Any]]) -> None:
        """From rows of `ORGANIZATIONS`. Where several registries list one ROR id, ROR's own record is used."""
        self.organizations: dict[str, Organization] = {}
        self._keys: dict[str, str] = {}
        for row in sorted(rows, key=lambda row: (row["source"] != "ror", row["source_id"])):
            key = row["ror"] or row["source_id"]
            self.organizations.setdefault(key, _organization(key, row))
            for other_id in filter(None, (key, row["grid"], f"{row['source']}:{row['source_id']}")):
                self._keys.setdefault(other_id, key)

    def find(self, *ids: str | None) -> Organization | None:
        """The current organisation for the first known id: a ROR id, a GRID id, or `source:source_id`."""
        key = next((self._keys[one] for one in ids if one in self._keys), None)
        return self.current(self.organizations[key]) if key else None

    def current(self, organization: Organization) -> Organization:
        """Follow successors to the end. An organisation that was split among several stays itself."""
        seen = {organization.key}
        while organization.status != "active" and len(organization.successors) == 1:
            successor = self.organizations.get(organization.successors[0])
            if successor is None or successor.key in seen:
                break
            organization = successor
            seen.add(successor.key)
        return organization

    def parents(self, organization: Organization) -> list[Organization]:
        """Without any that is also below it, so that the hierarchy has no cycle."""
        return [one for one in self._listed_parents(organization) if organization not in self.ancestors(one)]

    def ancestors(self, organization: Organization) -> list[Organization]:
        found, waiting = {}, [organization]
        while waiting:
            for parent in self._listed_parents(waiting.pop()):
                if parent.key not in found:
                    found[parent.key] = parent
                    waiting.append(parent)
        return list(found.values())

    def _listed_parents(self, organization: Organization) -> Iterator[Organization]:
        found = {parent.key: parent for key in organization.parents if (parent := self.find(key))}
        return (parent for key, parent in found.items() if key != organization.key)


def _organization(key: str, row: dict[str, Any]) -> Organization:
    lists = {name: tuple(row[name] or ()) for name in ("labels", "aliases", "acronyms", "parents", "successors")}
    sites = tuple(Site(**one) for one in row["locations"] or ())
    return Organization(
        key,
        row["ror"],
        row["name"],
        kind=row["kind"],
        status=row["status"],
        sites=sites,
        n_links=row["n_links"],
        **lists,
    )


@dataclass(frozen=True)
class RegistryFiles:
    """Names a run's registries to its tasks. Each worker process reads them once."""

    folders: tuple[Location, ...] = ()
    digest: str = ""
    """Of their content."""

    def load(self) -> Registry:
        return _load(self)


@lru_cache(maxsize=1)
@seldom_collected()
def _load(files: RegistryFiles) -> Registry:
    rows = []
    for file in (file for folder in files.folders for file in matching(folder, "*.parquet")):
        with reader(file) as content:
            rows += pq.read_table(content, use_threads=False).to_pylist()
    return Registry(rows)
