"""A dump's own lists of its files: OpenAlex's manifests, and checksum files such as PubMed's."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from oag.etl.ingest.file_names import data_suffixes, is_named_as_data, stem, unpacked_name
from oag.etl.ingest.numbered_parts import part_named
from oag.etl.io.files import DumpFile, naming
from oag.etl.io.limits import LONGEST_RECORD
from oag.etl.sources.mag.tables import TABLES

_SIDECAR = re.compile(r"(.+\.\w+)\.(?:md5|sha\d+)(?:sum)?", re.IGNORECASE)
_CHECKSUM_LIST = re.compile(r"(?:md5|sha\d*|check)sums?(?:\.\w+)?|[^.]+\.(?:md5|sha\d+)", re.IGNORECASE)
_CHECKSUM_LINE = re.compile(r"^(?:[0-9a-f]{32,128} [ *]?(\S.*?)|\w+ ?\((.+)\) ?= ?[0-9a-f]{32,128})\s*$", re.MULTILINE)
"""As `md5sum` writes it, or `openssl` and BSD's tools."""


class Listed(NamedTuple):
    name: str
    """From the entity's folder down."""
    size: int
    records: int


def faults_by_manifests(
    source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile], counts: Mapping[DumpFile, int] | None = None
) -> Iterator[str]:
    """The listed files that are absent or short. `counts` has the entries of each file, once it has been parsed.

    An entity of which nothing is read is not judged, since a copy without `authors` or `funders` lacks nothing.
    """
    if source != "openalex":
        return
    present = {unpacked_name(str(file.path)): file for file in (*ignored, *files)}
    records = [file.path for file in files if not file.role.endswith(" ids")]
    read = {folder for path in records for folder in (path.parent, path.parent.parent)}
    has_works = any(folder.name == "works" for folder in read)
    for manifest in (file for file in ignored if file.plain_name in ("manifest", "manifest.json")):
        try:
            entities, is_combined = _entities(manifest)
        except (ValueError, TypeError, LookupError, AttributeError):
            if '"url"' in manifest.head():
                yield f"{manifest.name} is cut short or damaged"
            continue
        for entity, listed in entities.items():
            folder = manifest.path.parent
            if is_combined or folder / entity in read:
                folder /= entity
            if folder not in read and (entity != "works" or is_combined or has_works):
                continue
            for one in listed:
                file = present.get(unpacked_name(str(folder / one.name)))
                if lack := _lack(one, file, (counts or {}).get(file) if file else None):
                    yield f"{entity}/{one.name}, which {manifest.path.name} lists, {lack}"


def _entities(manifest: DumpFile) -> tuple[dict[str, list[Listed]], bool]:
    """The files of each entity, and whether it is the manifest of all entities, which stands above their folders."""
    content = json.loads(_text(manifest))
    entities = defaultdict[str, list[Listed]](list)
    for section in content.get("entities") or [content]:
        for entry in section.get("files") or section.get("entries") or ():
            *folders, name = entry["url"].split("/")
            if folders and "=" in folders[-1]:  # A partition, such as `updated_date=2026-06-24`.
                name = f"{folders.pop()}/{name}"
            meta: dict[str, Any] = entry.get("meta") or {}
            size, records = (int(meta.get(key) or 0) for key in ("content_length", "record_count"))
            entities[folders[-1] if folders else "works"].append(Listed(name, size, records))
    return entities, bool(content.get("entities"))


def _lack(listed: Listed, file: DumpFile | None, records: int | None) -> str | None:
    if file is None:
        return "is missing"
    if listed.name.endswith(file.path.name) and file.stored_size < listed.size:
        return f"has {file.stored_size:,} of its {listed.size:,} bytes"
    if records is not None and records < listed.records:
        return f"has {records:,} of its {listed.records:,} records"
    return None


def missing_by_checksums(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[str]:
    """The absent files that have a checksum, and would have been read. One that was unpacked or moved is not absent."""
    if not (listings := {file: paths for file in ignored if (paths := _checked_files(file))}):
        return
    places = {file.path for file in (*files, *ignored) if file not in listings}
    places |= {file.holder.path for file in files if file.holder} | {file.path.parent for file in files}
    present = Counter(stem(place.name) for place in places)
    named = {stem(path.name) for paths in listings.values() for path in paths}
    # Checksums that name no file here may be those of files that were renamed.
    suffixes = set() if named.isdisjoint(present) else data_suffixes(files)
    series = {part.series for file in files if (part := part_named(file.path.name, source))}
    tables = {f"{table}.txt" for table in TABLES if source == "mag"}

    def is_due(name: str) -> bool:
        part = part_named(name, source)
        is_part = part is not None and part.series in series
        return is_part or unpacked_name(name) in tables or is_named_as_data(name, source, suffixes)

    for listing, paths in listings.items():
        folders = defaultdict[str, dict[PurePosixPath, str]](dict)  # Files in different folders may share a name.
        for path in paths:
            if is_due(path.name):
                folders[stem(path.name)][path.parent] = path.name
        for key, names in folders.items():
            if len(names) > present[key]:
                where = f" from {len(names) - present[key]} of {len(names)} folders" * (len(names) > 1)
                yield f"{min(names.values())}, which {listing.path.name} lists, is missing{where}"


def _checked_files(file: DumpFile) -> list[PurePosixPath]:
    if sidecar := _SIDECAR.fullmatch(file.path.name):
        return [PurePosixPath(sidecar[1])]
    lines = _CHECKSUM_LINE.findall(_text(file)) if _CHECKSUM_LIST.fullmatch(file.path.name) else ()
    return [PurePosixPath("".join(names)) for names in lines]


def _text(file: DumpFile) -> str:
    with naming(file.path), file.text() as stream:
        return stream.read(LONGEST_RECORD)
