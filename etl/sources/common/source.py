"""The interface that every source implements. The docstring of `oag.etl.sources` says how to add one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import FileFormat
from oag.etl.sources.common.entries import ENTRY_NAMES
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import RegistryEntries
from oag.etl.sources.common.settings import IngestSettings


@dataclass(frozen=True)
class ParsedDump:
    """The result of a source's `read` function."""

    papers: DataFrame
    """The entries of the paper files, with `ENTRY_COLUMNS` and `PAPER_COLUMNS`. An id may have several versions."""
    other_entries: Sequence[DataFrame] = ()
    """The entries of the other files, with `ENTRY_COLUMNS` and their final outcome. They are only counted."""
    fields: DataFrame | None = None
    """The source's hierarchy of fields of study, with the columns of `SOURCE_FIELDS` except `source`."""
    registries: Sequence[RegistryEntries] = ()
    """The organisations and venues, if the source is a registry of them."""
    join_counts: Sequence[DataFrame] = ()
    """The counts of rows that have no match in another table of the dump, which shows that a table is incomplete.

    Each count is a row of `claim, unmatched, total`. The claim completes a sentence such as "30 of 60 …". It is also a
    key in the manifest, so its text must not change.
    """
    unjoined_papers: DataFrame | None = None
    """The same entries as `papers` before any costly joins, which do not change `source_id` or `ENTRY_COLUMNS`.

    Those columns are read from here, so that the joins run only once. It is None if `papers` is cheap to read.
    """

    @property
    def paper_keys(self) -> DataFrame:
        """The `source_id` and `ENTRY_COLUMNS` of `papers`, which are cheap to read."""
        return (self.papers if self.unjoined_papers is None else self.unjoined_papers).select("source_id", *ENTRY_NAMES)


@dataclass(frozen=True)
class Source:
    """A provider of data, with the functions that recognise and read its files."""

    title: str
    """The name that messages use, such as `OpenAlex`."""
    expected: str
    """A description of its files, which completes the message "expected …"."""
    role_of: Callable[[DumpFile], str | None]
    """Returns the name of a file's format or table, or None if the file is not this source's."""
    read: Callable[[Parser, Sequence[DumpFile]], ParsedDump]
    """Parses all the files that have a role, and joins their entries where necessary."""
    paper_formats: dict[str, FileFormat]
    """The format of each role that contains papers."""
    has_lists: bool = False
    """Whether each file is a user's own list. Its records get a `list_name`, so that the linker can rate each list."""
    assign_roles: Callable[[Sequence[DumpFile], IngestSettings], Sequence[DumpFile]] | None = None
    """Returns the files with their final roles, for a source whose roles depend on the settings or on other files."""
