"""What a file's name says of its content."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from oag.etl.io.files import COMPRESSIONS, DumpFile
from oag.etl.sources.mag.tables import TABLES

SUFFIX = r"\.(?:txt|[ct]sv|(?:nd)?jsonl?|xml|parquet|snappy|ris|n?bib|xlsx|t?[gx]z|bz2|zst|lz4|zip|tar|7z|rar)"
_SUFFIXES = re.compile(rf"(?:{SUFFIX}|\.(?:gzip|lzma|lzo?|s?z|br|zipx|tbz2?|tzst))(?:\.(?!v?\d+\b)\w+)*$")
_NOTES = re.compile(r"_|(?:readme|licen[cs]e|changelog|notice|robots|notes?|todo|logs?|errors?|done|success)(?![a-z])")
_OTHER_HALF = {"aminer": "mag_", "mag": "aminer_"}


def stem(name: str) -> str:
    """In lower case, without the suffixes of its format and its packing. A part's number or a version stays."""
    return _SUFFIXES.sub("", name.lower())


def unpacked_name(name: str) -> str:
    before, dot, suffix = name.rpartition(".")
    return before if dot + suffix in COMPRESSIONS else name


def data_suffixes(files: Iterable[DumpFile]) -> set[str]:
    """Those of the files that are read and of their archives. MAG's tables are known by their whole names instead."""
    read = [file for file in files if file.role and file.role not in TABLES]
    places = [*(file.path for file in read), *(file.holder.path for file in read if file.holder)]
    return {_suffix(place.name) for place in places} - {""}


def is_named_as_data(name: str, source: str, suffixes: set[str]) -> bool:
    """Whether a file whose content cannot be seen would have been read, going by the dump's `data_suffixes`."""
    is_of_other_half = source in _OTHER_HALF and name.lower().startswith(_OTHER_HALF[source])
    return _suffix(name) in suffixes and not _NOTES.match(name.lower()) and not is_of_other_half


def _suffix(name: str) -> str:
    return PurePosixPath(unpacked_name(name.lower())).suffix
