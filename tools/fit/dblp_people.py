"""Make training data for the author model from DBLP's papers, with the names corrupted as other sources give them.

The published sets for name disambiguation contain only names that were chosen for being ambiguous. These papers show
how often any name, rare or common, belongs to one person. A mention's label is its DBLP name with any homonym number.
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
"""The venues of the `cs` dump that are in neither the ACL Anthology nor `vis`, which are test sets."""
_SYNTHETIC_KEY = re.compile(r"/X[0-9a-f]{8}$")
"""The keys of the dump's later records, which are skipped because they have no homonym numbers."""
COPIES = ("some-initials", "variants", "all-initials", "searched")
"""The corrupted copies of the papers. Each labels its own sample of the blocks, a block being an initial and a surname.

some-initials: the labelled names keep one initial, and their co-authors' names stay whole.
variants: some author lists are cut to initials. In the others, a name may lose its middle name or become a variant.
all-initials: every given name is cut to its initial.
searched: like `some-initials`, but with only the papers of the most crowded blocks, as a search by author finds them.
"""


def _corrupt_byline(kind: str, byline: list[str], labelled_blocks: set[str], random: Random) -> list[str]:
    """Return an author list as it appears in the copy `kind`."""
    if kind == "all-initials" or (kind == "variants" and random.random() < 0.05):
        return [" ".join([*(f"{word[0]}." for word in name.split()[:-1]), name.split()[-1]]) for name in byline]
    if kind == "variants":
        return [_random_variant(name, random) for name in byline]
    return [f"{name[0]}. {name.split()[-1]}" if block_of(name) in labelled_blocks else name for name in byline]


def _random_variant(name: str, random: Random) -> str:
    """Return the name as it is, without its middle names, or as a variant that is always the same for one name."""
    words, draw, name_random = name.split(), random.random(), Random(name)
    if len(words) < 2:
        return name
    first, surname = words[0], words[-1]
    if draw < 0.25:
        return f"{first} {surname}" if len(first) > 2 else name
    if name_random.random() > 0.15 or draw < 0.75:  # Few people have a variant, but those who do use it often.
        return name
    nicknames = sorted(form for form, names in FULL_NAMES.items() if first.lower() in names and form != first.lower())
    forms = [" ".join([surname, *words[:-1]]), f"{first} {name_random.choice('ABDJLMS')}. {surname}"]
    if not parse_name(name).is_pinyin:
        typo, second_surname = name_random.randrange(len(surname)), name_random.choice(["Berg", "Ortega", "Novak"])
        forms += [f"{name}-{second_surname}", f"{first} {surname[:typo]}{surname[typo + 1 :]}"]
        forms += [f"{nickname.title()} {surname}" for nickname in nicknames[:2]]
    return name_random.choice(forms)


def block_of(name: str) -> str:
    """Return a name's first initial and surname, such as `wwang`."""
    given, surname = parse_name(name)
    return f"{''.join(given)[:1]}{surname}"


def read_records(data: Path) -> list[Json]:
    """Return the DBLP records of `VENUES` in the `cs` dump that have authors and a real key."""
    files = find_dump("dblp", [data / "dumps" / "cs" / "dblp"]).files
    records = (record for file in files for record in source.FORMATS[file.role].parse(file) if record.get("authors"))
    of_venues = (record for record in records if record["source_id"].split("/")[1] in VENUES)
    return [record for record in of_venues if not _SYNTHETIC_KEY.search(record["source_id"])]


def _crowded_blocks(authors: list[Json], test_blocks: set[str]) -> set[str]:
    """Return some of the blocks with the most people: 12 with East Asian surnames, and 100 with others."""
    people = {author["source_id"]: author["name"] for author in authors}
    sizes = Counter(block_of(name) for name in sorted(people.values()))
    ranked = [block for block, _ in sizes.most_common() if block not in test_blocks]
    east_asian, others = ([block for block in ranked if (block[1:] in EAST_ASIAN) == flag] for flag in (True, False))
    return {*east_asian[:60:5], *others[:100]}


def write_dump(records: list[Json], kind: str, test_blocks: set[str], folder: Path) -> dict[str, str]:
    """Write one of the `COPIES` as an AMiner dump, and return the labels of its mentions.

    Mentions in `test_blocks` get no label. Nor does a common name without a number, which may be several people's.
    """
    random, authors = Random(0), [author for record in records for author in record["authors"]]
    numbered_names = {author["name"] for author in authors if author["source_id"] != author["name"]}
    all_blocks = {block_of(author["name"]) for author in authors} - test_blocks
    sampled = {block for block in all_blocks if crc32(block.encode()) % 4 == COPIES.index(kind)}
    blocks = _crowded_blocks(authors, test_blocks) if kind == "searched" else sampled
    papers, labels = [], {}
    for number, record in enumerate(records):
        byline = [author["name"] for author in record["authors"]]
        if kind == "searched" and blocks.isdisjoint(map(block_of, byline)):
            continue
        paper = {"id": str(number), "title": record["title"], "year": record["year"], "venue": record["venue"]["name"]}
        papers.append(paper | {"authors": [{"name": name} for name in _corrupt_byline(kind, byline, blocks, random)]})
        for position, author in enumerate(record["authors"], 1):
            name, has_number = parse_name(author["name"]), author["source_id"] != author["name"]
            is_common = author["name"] in numbered_names or (name.surname in COMMON and len("".join(name.given)) < 5)
            if block_of(author["name"]) in blocks and name.has_full_given_name and (has_number or not is_common):
                labels[f"aminer:{number}#{position}"] = author["source_id"]
    datasets.write_aminer(folder, papers)
    return labels
