"""Numbered parts of a dump, such as `aminer_papers_2.txt`, and the gaps in their numbering."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from oag.etl.ingest.file_names import SUFFIX
from oag.etl.io.files import DumpFile
from oag.graph.lake.locations import Location

_NUMBERED = re.compile(
    rf"(?P<prefix>.*?)(?<![0-9])(?P<number>[0-9]{{1,6}})(?:[-_]of[-_](?P<total>[0-9]{{1,6}}))?(?P<suffix>(?:{SUFFIX})*)",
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
_LIKELY_PART = re.compile(
    r"(?:|.*\.(?:txt|jsonl?)\.|.*(?:page|batch|split|file|data|dump|items|records|works|papers?|publications?|authors|"
    r"affiliations|references|index|study|aminer|mag|dblp|openalex|crossref|pubmed|arxiv)[-_. ]?)#.*"
)
"""The number may still be an id or an offset."""
_VERSION_OR_DAY = re.compile(
    r"(?:.*[^a-z])?(?:v|version|release)[-_.]?|.*\d\.|.*(?:19|20)\d\d[-_.]?(?:\d\d[-_.]|[-_.qw])"
)
"""What comes before a number that is a version, or the end of a date."""
_DATE = re.compile(r"(?:1[89]|20)\d\d|[1-9]\d{5}")
"""Such as 2019, 202401 or 240131."""
LONG_SERIES = 1_000
"""In a series with such numbers, 2019 is a part too."""
SPARSEST = 4
"""Of the numbers of parts under an unknown name, at least one in so many is there."""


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
    if first is None and (total or _PART.fullmatch(pattern)):
        first = 1
    if first is None and (source == "csv" or _VERSION_OR_DAY.fullmatch(found["prefix"].lower())):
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
    read = [members for members in map(_without_dates, series.values()) if any(one.file.role for one in members)]
    if sum(bool(file.role) for file in files) == 1:  # One file alone is a sample, and shows no gap.
        read = [members for members in read if len(members) > 1 or members[0].part.total]
    is_release = any(_shows_release(one) for members in series.values() for one in members)
    return list(dict.fromkeys(gap for members in read if _are_parts(members) for gap in _missing(members, is_release)))


def _without_dates(members: list[Member]) -> list[Member]:
    others = [one for one in members if one.part.total or not _DATE.fullmatch(f"{one.part.number:0{one.part.digits}}")]
    return members if any(one.part.number >= LONG_SERIES for one in others) else others


def _shows_release(member: Member) -> bool:
    """Whether this is a file of a release that counts from 0. A series that is made by hand may count from 1."""
    part = member.part
    return part.first == 0 and (part.number == 0 or "=" in member.folder.name or part.series == "dblp-ref-")


def _are_parts(members: list[Member]) -> bool:
    if any(one.part.first is not None for one in members):
        return True
    numbers = {one.part.number for one in members}
    part = min((one.part for one in members), key=lambda part: part.number)
    is_likely = len(numbers) > 2 or bool(_LIKELY_PART.fullmatch(f"{part.series}#"))
    is_padded = len(numbers) > 1 and part.digits >= 3  # Two digits may be a month's or a year's.
    begins_as_parts = part.number == 0 or is_padded or (part.number == 1 and is_likely)
    return begins_as_parts and max(numbers) <= SPARSEST * len(numbers)


def _missing(members: list[Member], is_release: bool) -> Iterator[str]:
    lowest = min(members, key=lambda one: (one.part.number, one.file.name))
    part, numbers = lowest.part, sorted({one.part.number for one in members})
    first = min(part.number, 0 if is_release and part.first == 0 else 1)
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
