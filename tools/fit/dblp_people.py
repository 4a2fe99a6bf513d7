"""DBLP's papers as labelled examples for the author model, with the names corrupted as other sources print them.

The sets of namesakes hold only names that were chosen for being ambiguous. These papers show how often a name of any
commonness is one person's. The label of a mention is its DBLP name, with the homonym number.
"""

import re
from collections import Counter
from pathlib import Path
from random import Random
from zlib import crc32

from oag.etl.ingest.dumps import find_dump
from oag.etl.normalize.names import parse_name
from oag.etl.normalize.nicknames import FULL_NAMES
from oag.etl.normalize.surnames import COMMON, EAST_ASIAN
from oag.etl.sources.dblp import source
from oag.graph.lake.layout import Json
from tools import datasets

VENUES = ("aistats", "cikm", "cvpr", "iccv", "icde", "icml", "ijcai", "kdd", "nips", "sigir", "sigmod", "www")
"""Those of the `cs` dump that are neither in the ACL Anthology nor in `vis`."""
_MADE_UP_KEY = re.compile(r"/X[0-9a-f]{8}$")
"""The dump's later records have such keys, and no homonym numbers."""
COPIES = ("some-initials", "variants", "all-initials", "searched")
"""Each labels its own sample of the blocks, a block being an initial and a surname.

some-initials: the labelled names keep one initial, and their co-authors' stay whole.
variants: some bylines are cut to initials, and in the others a name may lose its middle or get a variant.
all-initials: every given name is cut to its initial.
searched: as `some-initials`, with only the papers of the most crowded blocks, as a search by author finds them.
"""


def _printed(kind: str, byline: list[str], blocks: set[str], random: Random) -> list[str]:
    if kind == "all-initials" or (kind == "variants" and random.random() < 0.05):
        return [" ".join([*(f"{word[0]}." for word in name.split()[:-1]), name.split()[-1]]) for name in byline]
    if kind == "variants":
        return [_variant(name, random) for name in byline]
    return [f"{name[0]}. {name.split()[-1]}" if block_of(name) in blocks else name for name in byline]


def _variant(name: str, random: Random) -> str:
    words, draw, own = name.split(), random.random(), Random(name)
    if len(words) < 2:
        return name
    first, surname = words[0], words[-1]
    if draw < 0.25:
        return f"{first} {surname}" if len(first) > 2 else name
    if own.random() > 0.15 or draw < 0.75:  # Few people have a variant, and those use it often.
        return name
    nicknames = sorted(form for form, names in FULL_NAMES.items() if first.lower() in names and form != first.lower())
    forms = [" ".join([surname, *words[:-1]]), f"{first} {own.choice('ABDJLMS')}. {surname}"]
    if not parse_name(name).is_pinyin:
        at = own.randrange(len(surname))
        forms += [f"{name}-{own.choice(['Berg', 'Ortega', 'Novak'])}", f"{first} {surname[:at]}{surname[at + 1 :]}"]
        forms += [f"{one.title()} {surname}" for one in nicknames[:2]]
    return own.choice(forms)


def block_of(name: str) -> str:
    """The first initial and the surname."""
    given, surname = parse_name(name)
    return f"{''.join(given)[:1]}{surname}"


def read_records(data: Path) -> list[Json]:
    files = find_dump("dblp", [data / "dumps" / "cs" / "dblp"]).files
    records = (record for file in files for record in source.FORMATS[file.role].parse(file) if record.get("authors"))
    return [
        one for one in records if one["source_id"].split("/")[1] in VENUES and not _MADE_UP_KEY.search(one["source_id"])
    ]


def _crowded_blocks(records: list[Json], scored_blocks: set[str]) -> set[str]:
    """The blocks with the most people, among East Asian surnames and among the others."""
    people = {one["source_id"]: one["name"] for record in records for one in record["authors"]}
    sizes = Counter(block_of(name) for name in sorted(people.values()))
    ranked = [block for block, _ in sizes.most_common() if block not in scored_blocks]
    east_asian, others = ([block for block in ranked if (block[1:] in EAST_ASIAN) == kind] for kind in (True, False))
    return {*east_asian[:60:5], *others[:100]}


def write_dump(records: list[Json], kind: str, scored_blocks: set[str], folder: Path) -> dict[str, str]:
    """Write one of the `COPIES`, and label its mentions, except in `scored_blocks` and those DBLP leaves unsorted."""
    random = Random(0)
    numbered = {one["name"] for record in records for one in record["authors"] if one["source_id"] != one["name"]}
    every = {block_of(one["name"]) for record in records for one in record["authors"]} - scored_blocks
    sampled = {block for block in every if crc32(block.encode()) % 4 == COPIES.index(kind)}
    blocks = _crowded_blocks(records, scored_blocks) if kind == "searched" else sampled
    papers, labels = [], {}
    for number, record in enumerate(records):
        byline = [one["name"] for one in record["authors"]]
        if kind == "searched" and blocks.isdisjoint(map(block_of, byline)):
            continue
        known = {"id": str(number), "title": record["title"], "year": record["year"], "venue": record["venue"]["name"]}
        papers.append(known | {"authors": [{"name": name} for name in _printed(kind, byline, blocks, random)]})
        for position, one in enumerate(record["authors"], 1):
            name, block = parse_name(one["name"]), block_of(one["name"])
            is_crowded = one["name"] in numbered or (name.surname in COMMON and len("".join(name.given)) < 5)
            if block in blocks and name.is_spelt_out and (one["source_id"] != one["name"] or not is_crowded):
                labels[f"aminer:{number}#{position}"] = one["source_id"]
    datasets.write_aminer(folder, papers)
    return labels
