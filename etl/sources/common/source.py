"""What each source supplies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import Format
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import Listing
from oag.etl.sources.common.settings import IngestSettings
from oag.graph.flows.flow import Flow


@dataclass(frozen=True)
class Parsed:
    """What a reader makes of a source's files."""

    papers: Flow
    """Entries with the columns of `PLACE` and `PAPER`."""
    others: Sequence[Flow] = ()
    """Entries of the files that hold no papers, with the columns of `PLACE` and their final outcome."""
    fields: Flow | None = None
    """As `SOURCE_FIELDS`, without `source`."""
    listings: Sequence[Listing] = ()
    """The organisations and venues, where the source is a registry."""
    joins: Sequence[Flow] = ()
    """Counts of the rows that a join left without their match, as `etl.sources.joins` describes."""


@dataclass(frozen=True)
class Source:
    title: str
    expected: str
    """The files that it reads, in words."""
    role_of: Callable[[DumpFile], str | None]
    read: Callable[[Parser, Sequence[DumpFile]], Parsed]
    papers: dict[str, Format]
    """The format of each role that holds papers."""
    has_lists: bool = False
    """Whether each file is a list from another place, whose traits the linker measures separately."""
    chosen: Callable[[Sequence[DumpFile], IngestSettings], Sequence[DumpFile]] | None = None
    """The files with their final roles, where these depend on the settings or on the other files."""
