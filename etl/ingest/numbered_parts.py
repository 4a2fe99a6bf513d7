"""Find gaps among the numbered parts of a dump, such as a missing `aminer_papers_2.txt`.

A *series* is the set of files whose names differ only in their number. The patterns here match a file name in lower
case, with `#` in place of the number.
"""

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
"""A name that ends in a number, an optional `-of-N`, and suffixes: `papers-2-of-8.json.gz`."""
_FIRST_NUMBERS = {
    "aminer": {r"(?:aminer|mag)_(?:papers|authors)_#.*|dblp-ref-#.*": 0, r".*oag_[a-z]+_#.*": 1},
    "mag": {r"mag_(?:papers|authors)_#.*": 0, r"[a-z]+\.txt\.#.*": 1},
    "openalex": {r"part_#.*": 0},
    "crossref": {r"#\.jsonl?\.gz": 0},
    "pubmed": {r"(?:pubmed|medline)\d\dn#.*": 1},
}
"""For each source, the names that it gives to its parts, and the number of the first part."""
_PART = re.compile(r"(?:.*[^a-z])?(?:part|chunk|shard)[-_. ]?#.*")
"""A name that says that the file is a part."""
_LIKELY_PART = re.compile(
    r"(?:|.*\.(?:txt|jsonl?)\.|.*(?:page|batch|split|file|data|dump|items|records|works|papers?|publications?|authors|"
    r"affiliations|references|index|study|aminer|mag|dblp|openalex|crossref|pubmed|arxiv)[-_. ]?)#.*"
)
"""A name that is probably a part's, although its number could also be an id or an offset."""
_VERSION_OR_DAY = re.compile(
    r"(?:.*[^a-z])?(?:v|version|release)[-_.]?|.*\d\.|.*(?:19|20)\d\d[-_.]?(?:\d\d[-_.]|[-_.qw])"
)
"""The text before a number that is a version or the end of a date: `dblp_v`, `3.` or `2024-01-`."""
_DATE = re.compile(r"(?:1[89]|20)\d\d|[1-9]\d{5}")
"""A number that looks like a date, such as 2019, 202401 or 240131."""
LONG_SERIES = 1_000
"""In a series with other numbers this high, 2019 is a part number and not a year."""
MAX_SPARSENESS = 4
"""Files with an unfamiliar name count as parts only if at least one in this many of the numbers is present."""


@dataclass(frozen=True)
class Part:
    """The name of a numbered file, taken apart. `digits` is the number as written, with any leading zeros."""

    prefix: str
    number: int
    digits: str
    suffix: str
    total: int | None
    """The 8 in `papers-2-of-8`."""
    first: int | None
    """The number of the first part, 0 or 1, although 0 is always allowed. None if the file may not be a part at all."""

    @property
    def series(self) -> str:
        """The lower-case text before the number, which all the numbered parts of one set of files share."""
        return self.prefix.lower()

    def sibling(self, number: int) -> str:
        """Return the file name that the part with this number would have, such as `papers_3.txt` for 3."""
        total = f"-of-{self.total:0{len(self.digits)}}" if self.total else ""
        return f"{self.prefix}{number:0{len(self.digits)}}{total}{self.suffix}"


def parse_part(name: str, source: str) -> Part | None:
    """Take apart a numbered file name such as `papers_2.txt`, or return None if it is not the name of a part.

    A user's own list is a part only if its name says so.
    """
    if not (match := _NUMBERED.fullmatch(name)):
        return None
    template = f"{match['prefix']}#{match['suffix']}".lower()
    total = int(match["total"] or 0) or None
    known_names = _FIRST_NUMBERS.get(source, {})
    first = next((number for known, number in known_names.items() if re.fullmatch(known, template)), None)
    if first is None and (total or _PART.fullmatch(template)):
        first = 1
    if first is None and (source == "csv" or _VERSION_OR_DAY.fullmatch(match["prefix"].lower())):
        return None
    return Part(match["prefix"], int(match["number"]), match["number"], match["suffix"], total, first)


class Member(NamedTuple):
    """One of a series of numbered files, such as `papers_2.txt`, with its name taken apart."""

    file: DumpFile
    part: Part
    folder: Location
    """The folder of the file, or of its archive if the number is in the archive's name."""


def missing_parts(source: str, files: Sequence[DumpFile]) -> list[str]:
    """Describe the gaps among a dump's numbered files, such as a missing `papers_2.txt`, and the empty parts.

    A series of numbered files is checked only if at least one of them is in a known format.
    `files` must include the ignored files, because an empty part has no known format.
    """
    series = defaultdict[tuple[str, str], list[Member]](list)
    for file in files:
        for path in (file.path, file.storage.path) if file.storage and file.role else (file.path,):
            if part := parse_part(path.name, source):
                # Numbers restart in each partition folder (`updated_date=…`). Other series may span folders.
                partition = str(path.parent) if "=" in path.parent.name else ""
                series[partition, part.series].append(Member(file, part, path.parent))
                break
    parsed = [group for group in map(_without_dates, series.values()) if any(member.file.role for member in group)]
    if sum(bool(file.role) for file in files) == 1:  # A single file is taken to be a sample, without gaps.
        parsed = [members for members in parsed if len(members) > 1 or members[0].part.total]
    from_zero = any(_counts_from_zero(member) for members in series.values() for member in members)
    return list(dict.fromkeys(gap for group in parsed if _are_parts(group) for gap in _series_gaps(group, from_zero)))


def _without_dates(members: list[Member]) -> list[Member]:
    """Drop the files whose number looks like a date, unless their series is long enough to reach such numbers."""
    others = [member for member in members if member.part.total or not _DATE.fullmatch(member.part.digits)]
    return members if any(member.part.number >= LONG_SERIES for member in others) else others


def _counts_from_zero(member: Member) -> bool:
    """Return whether the file shows that its release numbers parts from 0. A hand-made series may start at 1."""
    part = member.part
    return part.first == 0 and (part.number == 0 or "=" in member.folder.name or part.series == "dblp-ref-")


def _are_parts(members: list[Member]) -> bool:
    """Return whether the numbers in a series of file names are part numbers, and not ids, years or offsets."""
    if any(member.part.first is not None for member in members):
        return True
    numbers = {member.part.number for member in members}
    part = min((member.part for member in members), key=lambda part: part.number)
    is_likely = len(numbers) > 2 or bool(_LIKELY_PART.fullmatch(f"{part.series}#"))
    is_padded = len(numbers) > 1 and len(part.digits) >= 3  # Two digits may be a month's or a year's.
    begins_as_parts = part.number == 0 or is_padded or (part.number == 1 and is_likely)
    return begins_as_parts and max(numbers) <= MAX_SPARSENESS * len(numbers)


def _series_gaps(members: list[Member], from_zero: bool) -> Iterator[str]:
    """Describe the files that are missing from one numbered series, or that contain no records.

    `from_zero` means that some file of the dump shows its parts to be numbered from 0.
    """
    lowest = min(members, key=lambda member: (member.part.number, member.file.name))
    part, numbers = lowest.part, sorted({member.part.number for member in members})
    first = min(part.number, 0 if from_zero and part.first == 0 else 1)
    # One number is added at each end, so that missing first parts, and last parts up to `total`, show as gaps.
    yield from _gaps(lowest, [first - 1, *numbers, max(numbers[-1] + 1, first + (part.total or 0))])
    folders = defaultdict[Location, dict[int, Member]](dict)
    for member in members:
        folders[member.folder][member.part.number] = member
    if sum(map(len, folders.values())) > len(numbers):  # Numbers repeat, so each folder is a delivery of its own.
        for by_number in folders.values():
            yield from _gaps(by_number[min(by_number)], sorted(by_number))
    yield from _empty_parts(members)


def _gaps(example: Member, numbers: list[int]) -> Iterator[str]:
    """Name the missing file or range of files in each gap of the sorted `numbers`, modelled on `example`'s name."""
    file, part = example.file, example.part
    folder = "" if file.storage else file.name.removesuffix(file.path.name)
    for lower, upper in pairwise(numbers):
        if upper - lower > 1:
            range_end = f" to {part.sibling(upper - 1)}" if upper - lower > 2 else ""
            yield f"{folder}{part.sibling(lower + 1)}{range_end}"


def _empty_parts(members: list[Member]) -> Iterator[str]:
    """Describe the parts that are empty or contain only a server's message, as after a failed download.

    Parts that a program such as Spark wrote may rightly have no records.
    """
    filled = {part.number for file, part, _ in members if file.is_unsupported or (file.role and file.stored_size)}
    for file, part, _ in members:
        if part.number in filled or part.series == "part-":
            continue
        if not file.stored_size:
            yield f"{file.name} (it is empty)"
        elif part.first is not None and not part.series.startswith("part"):
            yield f"{file.name} (it holds no records)"
