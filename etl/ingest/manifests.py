"""Check a dump against its own lists of files: OpenAlex's manifests, and checksum files such as PubMed's."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from oag.etl.ingest.file_names import data_suffixes, is_named_as_data, stem, unpacked_name
from oag.etl.ingest.numbered_parts import parse_part
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.limits import MAX_RECORD_BYTES
from oag.etl.sources.mag.tables import TABLES

_SIDECAR = re.compile(r"(.+\.\w+)\.(?:md5|sha\d+)(?:sum)?", re.IGNORECASE)
"""The name of a checksum file for one data file, such as `a.xml.gz.md5`. The group is the data file's name."""
_CHECKSUM_LIST = re.compile(r"(?:md5|sha\d*|check)sums?(?:\.\w+)?|[^.]+\.(?:md5|sha\d+)", re.IGNORECASE)
"""The name of a file with many checksums, such as `MD5SUMS`."""
_CHECKSUM_LINE = re.compile(r"^(?:[0-9a-f]{32,128} [ *]?(\S.*?)|\w+ ?\((.+)\) ?= ?[0-9a-f]{32,128})\s*$", re.MULTILINE)
"""`HASH  name`, as `md5sum` writes it, or `MD5 (name) = HASH`, as `openssl` and the BSD tools do."""


class ListedFile(NamedTuple):
    """A data file as an OpenAlex manifest describes it. A size or a count of 0 means that none is given."""

    name: str
    """The path below the entity's folder, such as `updated_date=2026-06-24/part_0000.gz`."""
    size: int
    records: int


def manifest_faults(
    source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile], n_entries: Mapping[DumpFile, int] | None = None
) -> Iterator[str]:
    """Describe each file that an OpenAlex manifest lists, but that is missing or too short.

    `n_entries` is the number of entries in each file, which is known only after parsing. An *entity* is one of
    OpenAlex's folders, such as `works`. It is not checked if it has no files, since a user may not need `authors`.
    """
    if source != "openalex":
        return
    present = {unpacked_name(str(file.path)): file for file in (*ignored, *files)}
    # A role that ends in ` ids` is a list of merged or deleted ids, which belongs to no entity.
    data_paths = [file.path for file in files if not file.role.endswith(" ids")]
    read_folders = {folder for path in data_paths for folder in (path.parent, path.parent.parent)}
    has_works = any(folder.name == "works" for folder in read_folders)
    for manifest in (file for file in ignored if file.plain_name in ("manifest", "manifest.json")):
        try:
            entities, is_combined = _read_manifest(manifest)
        except (ValueError, TypeError, LookupError, AttributeError):
            if '"url"' in manifest.head():
                yield f"{manifest.name} is cut short or damaged"
            continue
        for entity, listed in entities.items():
            folder = manifest.path.parent
            if is_combined or folder / entity in read_folders:
                folder /= entity
            # A manifest for works alone is checked even if no works are there, since then all of them are missing.
            if folder not in read_folders and (entity != "works" or is_combined or has_works):
                continue
            for expected in listed:
                file = present.get(unpacked_name(str(folder / expected.name)))
                if shortfall := _shortfall(expected, file, (n_entries or {}).get(file) if file else None):
                    yield f"{entity}/{expected.name}, which {manifest.path.name} lists, {shortfall}"


def _read_manifest(manifest: DumpFile) -> tuple[dict[str, list[ListedFile]], bool]:
    """Return `(listed files by folder, such as works; whether this one manifest covers all of OpenAlex's folders)`."""
    content = json.loads(_read_text(manifest))
    entities = defaultdict[str, list[ListedFile]](list)
    for section in content.get("entities") or [content]:
        for entry in section.get("files") or section.get("entries") or ():
            *folders, name = entry["url"].split("/")
            if folders and "=" in folders[-1]:  # A partition, such as `updated_date=2026-06-24`.
                name = f"{folders.pop()}/{name}"
            meta: dict[str, Any] = entry.get("meta") or {}
            size, records = (int(meta.get(key) or 0) for key in ("content_length", "record_count"))
            entities[folders[-1] if folders else "works"].append(ListedFile(name, size, records))
    return entities, bool(content.get("entities"))


def _shortfall(listed: ListedFile, file: DumpFile | None, records: int | None) -> str | None:
    """Describe how `file` falls short of its entry in the manifest, or return None if it does not."""
    if file is None:
        return "is missing"
    if listed.name.endswith(file.path.name) and file.stored_size < listed.size:
        return f"has {file.stored_size:,} of its {listed.size:,} bytes"
    if records is not None and records < listed.records:
        return f"has {records:,} of its {listed.records:,} records"
    return None


def without_empty_exports(ignored: Sequence[DumpFile]) -> list[DumpFile]:
    """Drop the files that are meant to be empty: those for which the manifest of `oag export` lists no lines."""
    empty = set()
    for manifest in (file for file in ignored if file.path.name == "manifest.json" and '"export"' in file.head()):
        with suppress(ValueError, TypeError, LookupError, AttributeError):  # It is some other program's manifest.
            content = json.loads(_read_text(manifest))
            if content["export"] == "oag":
                empty |= {manifest.path.parent / name for name, lines in content["files"].items() if not lines}
    return [file for file in ignored if file.path not in empty]


def checksum_faults(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[str]:
    """Describe each data file that has a checksum but is missing. A file that was unpacked or moved is not missing."""
    if not (listings := {file: paths for file in ignored if (paths := _checksummed_paths(file))}):
        return
    present_paths = {file.path for file in (*files, *ignored) if file not in listings}
    present_paths |= {file.storage.path for file in files if file.storage} | {file.path.parent for file in files}
    present = Counter(stem(path.name) for path in present_paths)
    listed = {stem(path.name) for paths in listings.values() for path in paths}
    # If the checksums name none of the files here, the files may have been renamed, so suffixes prove nothing.
    suffixes = set() if listed.isdisjoint(present) else data_suffixes(files)
    series = {part.series for file in files if (part := parse_part(file.path.name, source))}
    tables = {f"{table}.txt" for table in TABLES if source == "mag"}

    def is_expected(name: str) -> bool:
        """Return whether a listed file belongs to this dump, as a numbered part, a table or another data file."""
        part = parse_part(name, source)
        is_part = part is not None and part.series in series
        return is_part or unpacked_name(name) in tables or is_named_as_data(name, source, suffixes)

    for listing, paths in listings.items():
        folders = defaultdict[str, dict[PurePosixPath, str]](dict)  # Files in different folders may share a name.
        for path in paths:
            if is_expected(path.name):
                folders[stem(path.name)][path.parent] = path.name
        for key, names in folders.items():
            if len(names) > present[key]:
                detail = f" from {len(names) - present[key]} of {len(names)} folders" if len(names) > 1 else ""
                yield f"{min(names.values())}, which {listing.path.name} lists, is missing{detail}"


def _checksummed_paths(file: DumpFile) -> list[PurePosixPath]:
    """Return the paths that a checksum file names, or nothing for any other file."""
    if sidecar := _SIDECAR.fullmatch(file.path.name):
        return [PurePosixPath(sidecar[1])]
    lines = _CHECKSUM_LINE.findall(_read_text(file)) if _CHECKSUM_LIST.fullmatch(file.path.name) else ()
    return [PurePosixPath("".join(names)) for names in lines]


def _read_text(file: DumpFile) -> str:
    """Return a file's text, up to `MAX_RECORD_BYTES` characters."""
    with report_unreadable(file.path), file.text() as stream:
        return stream.read(MAX_RECORD_BYTES)
