"""Numbered parts of a dump, such as `aminer_papers_2.txt`, and the gaps in their numbering."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from etl.sources.files import DumpFile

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


def missing_parts(source: str, files: Sequence[DumpFile]) -> list[str]:
    """Each absent part or run of parts, of the series that are read. `files` includes those that are ignored."""
    series = defaultdict[tuple[str, str], list[tuple[DumpFile, Part]]](list)
    for file in files:
        archive = file.holder.path.name if file.holder else ""
        if part := part_named(file.path.name, source) or part_named(archive, source):
            # `part_000` begins again in each folder. Other series may go on in the next, as PubMed's updates do.
            is_local = part.series.startswith("part")
            series[str(file.path.parent) if is_local else "", part.series].append((file, part))
    read = [members for members in series.values() if any(file.role for file, _ in members)]
    if sum(bool(file.role) for file in files) == 1:  # One file alone is a sample, and shows no gap.
        read = [members for members in read if len(members) > 1 or members[0][1].total]
    return list(dict.fromkeys(gap for members in read for gap in _gaps(members)))


def _gaps(members: list[tuple[DumpFile, Part]]) -> Iterator[str]:
    file, part = min(members, key=lambda member: (member[1].number, member[0].name))
    numbers = {one.number for _, one in members}
    if part.first is None and (part.number > 1 or max(numbers) > SPARSEST * len(numbers)):
        return
    first = min(part.number, 1 if part.first is None else part.first)
    end = max(max(numbers) + 1, first + (part.total or 0))
    folders = defaultdict[str, set[int]](set)
    for member, one in members:
        folders[str(member.path.parent)].add(one.number)
    runs = [(file, [first - 1, *sorted(numbers), end])]
    if sum(map(len, folders.values())) > len(numbers):  # Deliveries side by side must not fill each other's gaps.
        examples = {str(member.path.parent): member for member, _ in members}
        runs += [(examples[folder], sorted(some)) for folder, some in folders.items()]
    for example, present in runs:
        folder = "" if example.holder else example.name.removesuffix(example.path.name)
        for before, after in pairwise(present):
            if after - before > 1:
                last = f" to {part.sibling(after - 1)}" * (after - before > 2)
                yield f"{folder}{part.sibling(before + 1)}{last}"
    # Hadoop and Spark write an empty `part-00001` for an empty partition.
    yield from (f"{one.name} (it is empty)" for one, _ in members if not one.stored_size and part.series != "part-")
