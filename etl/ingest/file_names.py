"""Infer what a file contains from its name, for files that are missing or empty."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from oag.etl.io.files import COMPRESSIONS, DumpFile
from oag.etl.sources.mag.tables import TABLES

SUFFIX = r"\.(?:txt|[ct]sv|(?:nd)?jsonl?|xml|parquet|snappy|ris|n?bib|xlsx|t?[gx]z|bz2|zst|lz4|zip|tar|7z|rar)"
"""A pattern for one suffix of a data format, a compression or an archive."""
_SUFFIXES = re.compile(rf"(?:{SUFFIX}|\.(?:gzip|lzma|lzo?|s?z|br|zipx|tbz2?|tzst))(?:\.(?!v?\d+\b)\w+)*$")
"""Such a suffix and all that follow it, as in `.json.gz.part`, unless one is a number or a version such as `.v2`."""
_NOTES = re.compile(r"_|(?:readme|licen[cs]e|changelog|notice|robots|notes?|todo|logs?|errors?|done|success)(?![a-z])")
"""Matches the start of a name that is not data, such as `README.txt` or `_SUCCESS`."""
_OTHER_HALF_PREFIX = {"aminer": "mag_", "mag": "aminer_"}
"""For each half of OAG, how the names of the other half's files begin."""


def stem(name: str) -> str:
    """Return the name in lower case, without its format and packing suffixes. A part number or a version is kept."""
    return _SUFFIXES.sub("", name.lower())


def unpacked_name(name: str) -> str:
    """Return the name without its compression suffix, if it has one."""
    base, dot, suffix = name.rpartition(".")
    return base if dot + suffix in COMPRESSIONS else name


def data_suffixes(files: Iterable[DumpFile]) -> set[str]:
    """Return the suffixes of the files that are parsed, and of their archives.

    MAG's tables are left out, because they are recognised by their whole names.
    """
    parsed = [file for file in files if file.role and file.role not in TABLES]
    paths = [*(file.path for file in parsed), *(file.storage.path for file in parsed if file.storage)]
    return {_suffix(path.name) for path in paths} - {""}


def is_named_as_data(name: str, source: str, suffixes: set[str]) -> bool:
    """Return whether the name suggests a data file of this dump, whose `data_suffixes` are `suffixes`."""
    is_of_other_half = source in _OTHER_HALF_PREFIX and name.lower().startswith(_OTHER_HALF_PREFIX[source])
    return _suffix(name) in suffixes and not _NOTES.match(name.lower()) and not is_of_other_half


def _suffix(name: str) -> str:
    """Return a file name's lower-case suffix, ignoring compression: `a.JSON.gz` gives `.json`."""
    return PurePosixPath(unpacked_name(name.lower())).suffix
