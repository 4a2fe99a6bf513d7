"""Numbered parts of a dump, such as `aminer_papers_2.txt`, and the gaps in their numbering."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from etl.sources.files import DumpFile
from graph.locations import Location

_SUFFIXES = r"(?:\.(?:txt|[ct]sv|(?:nd)?jsonl?|xml|parquet|snappy|ris|n?bib|xlsx|t?[gx]z|bz2|zst|lz4|zip|tar|7z|rar))*"
_NUMBERED = re.compile(
    rf"(?P<prefix>.*?)(?<![0-9])(?P<number>[0-9]{{1,6}})(?:[-_]of[-_](?P<total>[0-9]{{1,6}}))?(?P<suffix>{_SUFFIXES})",
    re.IGNORECASE,
)
_FIRST_NUMBERS = {
    "aminer": {r"(?:aminer|mag)_(?:papers|authors)_#.*|dblp-ref-#.*": 0, r".*oag_[a-z]+_#.*": 1},
    "mag": {r"mag_(?:papers|authors)_#.*": 0, r"[a-z]+\.txt\.#.*": 1},
    "openalex": {r"part_#.*": 0},
    "crossref": {r"#\.jsonl?\.gz": 0},
    "pubmed": {r"(?:pubmed|medline)\d\dn#.*": 1},
}
"""How each source names its parts, with `#` for the number, and the number of the first."""
_PART = re.compile(r"(?:.*[^a-z])?(?:part|chunk|shard)[-_. ]?#.*")
_POSSIBLE_PART = re.compile(
    r"(?:|.*\.(?:txt|jsonl?)\.|.*(?:page|batch|split|file|data|dump|items|records|works|papers?|publications?|authors|"
    r"affiliations|references|index|study|aminer|mag|dblp|openalex|crossref|pubmed|arxiv)[-_. ]?)#.*"
)
"""The number may instead be a year, an id or an offset."""
SPARSEST = 4
"""Such numbers are those of parts if they begin at 0 or 1, and at least one in so many is there."""


@dataclass(frozen=True)
class Part:
    prefix: str
    number: int
    digits: int
    suffix: str
    total: int | None
    """As in `papers-2-of-8`."""
    first: int | None
    """The series begins at this number at the latest. None where the name may not be a part's."""

    @property
    def series(self) -> str:
        return self.prefix.lower()

    def sibling(self, number: int) -> str:
        total = f"-of-{self.total:0{self.digits}}" if self.total else ""
        return f"{self.prefix}{number:0{self.digits}}{total}{self.suffix}"


def part_named(name: str, source: str) -> Part | None:
    """A user's own list is a part only if its name says so."""
    if not (found := _NUMBERED.fullmatch(name)):
        return None
    pattern, total = f"{found['prefix']}#{found['suffix']}".lower(), int(found["total"] or 0) or None
    first = next((first for form, first in _FIRST_NUMBERS.get(source, {}).items() if re.fullmatch(form, pattern)), None)
    is_year = re.fullmatch(r"(?:19|20)\d\d", found["number"])
    if first is None and (total or (_PART.fullmatch(pattern) and not is_year)):
        first = 1
    if first is None and (source == "csv" or not _POSSIBLE_PART.fullmatch(pattern)):
        return None
    return Part(found["prefix"], int(found["number"]), len(found["number"]), found["suffix"], total, first)


class Member(NamedTuple):
    """A file of a series."""

    file: DumpFile
    part: Part
    folder: Location
    """Of the file or the archive that bears the number."""


def missing_parts(source: str, files: Sequence[DumpFile]) -> list[str]:
    """Each absent part or run of parts, of the series that are read. `files` includes those that are ignored."""
    series = defaultdict[tuple[str, str], list[Member]](list)
    for file in files:
        for place in (file.path, file.holder.path) if file.holder and file.role else (file.path,):
            if part := part_named(place.name, source):
                # Numbers begin again in each partition, as `updated_date=…`. Others may go on in the next folder.
                partition = str(place.parent) if "=" in place.parent.name else ""
                series[partition, part.series].append(Member(file, part, place.parent))
                break
    read = [members for members in series.values() if any(one.file.role for one in members)]
    if sum(bool(file.role) for file in files) == 1:  # One file alone is a sample, and shows no gap.
        read = [members for members in read if len(members) > 1 or members[0].part.total]
    return list(dict.fromkeys(name for members in read if _are_parts(members) for name in _missing(members)))


def _are_parts(members: list[Member]) -> bool:
    numbers = {one.part.number for one in members}
    is_dense = min(numbers) <= 1 and max(numbers) <= SPARSEST * len(numbers)
    return is_dense or any(one.part.first is not None for one in members)


def _missing(members: list[Member]) -> Iterator[str]:
    lowest = min(members, key=lambda one: (one.part.number, one.file.name))
    part, numbers = lowest.part, sorted({one.part.number for one in members})
    first = min(part.number, 1 if part.first is None else part.first)
    yield from _gaps(lowest, [first - 1, *numbers, max(numbers[-1] + 1, first + (part.total or 0))])
    folders = defaultdict[Location, dict[int, Member]](dict)
    for one in members:
        folders[one.folder][one.part.number] = one
    if sum(map(len, folders.values())) > len(numbers):  # Deliveries side by side must not fill each other's gaps.
        for own in folders.values():
            yield from _gaps(own[min(own)], sorted(own))
    yield from _without_records(members)


def _gaps(example: Member, numbers: list[int]) -> Iterator[str]:
    file, part = example.file, example.part
    folder = "" if file.holder else file.name.removesuffix(file.path.name)
    for before, after in pairwise(numbers):
        if after - before > 1:
            yield f"{folder}{part.sibling(before + 1)}" + f" to {part.sibling(after - 1)}" * (after - before > 2)


def _without_records(members: list[Member]) -> Iterator[str]:
    """A failed download leaves an empty file, or a server's message. A program's own parts may well have no records."""
    held = {one.part.number for one in members if one.file.is_unopened or (one.file.role and one.file.stored_size)}
    for file, part, _ in (one for one in members if one.part.number not in held and one.part.series != "part-"):
        if not file.stored_size:
            yield f"{file.name} (it is empty)"
        elif part.first is not None and not part.series.startswith("part"):
            yield f"{file.name} (it holds no records)"
