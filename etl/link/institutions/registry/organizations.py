"""Combine the organisations of all the registries that a run was given into one lookup table."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from oag.etl.io.caching import infrequent_gc
from oag.graph.lake.locations import Location, open_input, sorted_glob


class Site(NamedTuple):
    """One location of an organisation."""

    city: str | None
    region: str | None
    country: str | None
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True, slots=True, eq=False)
class Organization:
    """One entry of a registry."""

    key: str
    """Its ROR id, or else its id in the registry that lists it."""
    ror: str | None
    name: str
    labels: tuple[str, ...]
    """Its official names in other languages."""
    aliases: tuple[str, ...]
    acronyms: tuple[str, ...]
    kind: str | None
    status: str
    sites: tuple[Site, ...]
    parents: tuple[str, ...]
    successors: tuple[str, ...]
    n_links: int
    """The number of its relationships, external ids and web pages, which serves as a measure of its prominence."""

    @property
    def site(self) -> Site:
        """Its main site, with all values null if it has none."""
        return self.sites[0] if self.sites else Site(None, None, None, None, None)


class Registry:
    """Organisations by id, with their successors and parents."""

    def __init__(self, rows: Iterable[dict[str, Any]]) -> None:
        """Index rows of `ORGANIZATIONS`. Where several registries list one ROR id, ROR's own record is used."""
        self.organizations: dict[str, Organization] = {}
        self._keys: dict[str, str] = {}
        for row in sorted(rows, key=lambda row: (row["source"] != "ror", row["source_id"])):
            key = row["ror"] or row["source_id"]
            self.organizations.setdefault(key, _to_organization(key, row))
            for other_id in filter(None, (key, row["grid"], f"{row['source']}:{row['source_id']}")):
                self._keys.setdefault(other_id, key)

    def find(self, *ids: str | None) -> Organization | None:
        """Return the current organisation for the first known id: a ROR id, a GRID id, or `source:source_id`."""
        key = next((self._keys[any_id] for any_id in ids if any_id in self._keys), None)
        return self.current(self.organizations[key]) if key else None

    def current(self, organization: Organization) -> Organization:
        """Follow an organisation's successors to the last. One that was split among several is not replaced."""
        seen = {organization.key}
        while organization.status != "active" and len(organization.successors) == 1:
            successor = self.organizations.get(organization.successors[0])
            if successor is None or successor.key in seen:
                break
            organization = successor
            seen.add(successor.key)
        return organization

    def parents(self, organization: Organization) -> list[Organization]:
        """Return the direct parents, except any that is also a descendant, so that the hierarchy has no cycle."""
        return [parent for parent in self._listed_parents(organization) if organization not in self.ancestors(parent)]

    def ancestors(self, organization: Organization) -> list[Organization]:
        """Return the listed parents, their parents and so on. In a cycle, that includes the organisation itself."""
        ancestors, pending = {}, [organization]
        while pending:
            for parent in self._listed_parents(pending.pop()):
                if parent.key not in ancestors:
                    ancestors[parent.key] = parent
                    pending.append(parent)
        return list(ancestors.values())

    def _listed_parents(self, organization: Organization) -> list[Organization]:
        """Return the current organisations for the parent ids in the registry's entry, without checking for cycles."""
        parents = dict.fromkeys(map(self.find, organization.parents))
        return [parent for parent in parents if parent and parent is not organization]


def _to_organization(key: str, row: dict[str, Any]) -> Organization:
    """Convert a row of `ORGANIZATIONS` to an `Organization`."""
    values = {name: row[name] for name in ("ror", "name", "kind", "status", "n_links")}
    values |= {name: tuple(row[name] or ()) for name in ("labels", "aliases", "acronyms", "parents", "successors")}
    return Organization(key, sites=tuple(Site(**site) for site in row["locations"] or ()), **values)


@dataclass(frozen=True)
class RegistryFiles:
    """The location of a run's registries. Spark tasks receive this, and each worker process loads the files once."""

    folders: tuple[Location, ...] = ()
    digest: str = ""
    """A digest of the registries' content."""

    def load(self) -> Registry:
        """Read the files into a `Registry`, which is cached in each process."""
        return _load(self)


@lru_cache(maxsize=1)
@infrequent_gc()
def _load(files: RegistryFiles) -> Registry:
    """Read all the registries' Parquet files into one `Registry`."""
    rows = []
    for file in (file for folder in files.folders for file in sorted_glob(folder, "*.parquet")):
        with open_input(file) as content:
            rows += pq.read_table(content, use_threads=False).to_pylist()
    return Registry(rows)
