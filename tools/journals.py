"""Measure venue linking on lists of journals with their abbreviations: `python -m tools.journals --data DATA`.

Each title and each abbreviation is an item, and all are blocked, scored and clustered together in one process.
"""

import argparse
import csv
import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import connected
from oag.etl.link.clustering import resolve
from oag.etl.link.linker import LINK, Linker
from oag.etl.link.rows import Row
from oag.etl.link.venues.describe import ITEM, describe
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.normalize.folding import fold
from oag.graph.flows.sql import attached, listed, query
from oag.graph.lake.layout import Json
from tools import local

HALVES = ("development", "test")


def clusters(linker: Linker, items: pa.Table) -> dict[int, int]:
    """The cluster of each item, by their ids."""
    proposed = [linker.propose(table, table["block"].to_numpy()) for table in local.blocks(linker, items)]
    links = query(
        """SELECT DISTINCT greatest("left", "right") AS id, least("left", "right") AS "right", score
        FROM links WHERE veto IS NULL""",
        links=pa.concat_tables([LINK.empty_table(), *proposed]),
    )
    items = items.sort_by("id")
    ends = (np.searchsorted(items["id"].to_numpy(), links[end].to_numpy()) for end in ("id", "right"))
    items = items.append_column("component", [connected(len(items), *ends)])
    items = attached(items, listed(links, "id", "links", "right", "score"), "id", outer=True)
    resolved = resolve(linker, items.sort_by([("component", "ascending"), ("id", "ascending")]).combine_chunks())
    return dict(zip(resolved["id"].to_pylist(), resolved["cluster"].to_pylist(), strict=True))


def link_list(journals: Sequence[Row]) -> list[tuple[int, int]]:
    """For each journal, the clusters of its `title`, which bears its `issns`, and of its bare `abbreviation`."""
    blank = {"source_id": None, "kind": "journal", "peers": None, "uses": 1}
    rows = [
        describe(blank | {"item": 2 * number + side, "source": column, "name": journal[column], "issns": issns})
        for number, journal in enumerate(journals)
        for side, (column, issns) in enumerate((("title", journal.get("issns")), ("abbreviation", None)))
    ]
    found = clusters(VenueLinker(), pa.Table.from_pylist(rows, ITEM))
    return [(found[2 * number], found[2 * number + 1]) for number in range(len(journals))]


def score(journals: Sequence[Row], are_distinct: bool) -> Json:
    """The share of abbreviations that join their title and, where all journals differ, of titles that join another."""
    linked = link_list(journals)
    result = {"journals": len(journals), "recall": round(sum(a == b for a, b in linked) / len(linked), 4)}
    if are_distinct:
        titles = Counter(title for title, _ in linked)
        result["titles_merged"] = round(sum(titles[title] > 1 for title, _ in linked) / len(linked), 4)
        result["abbreviations_misplaced"] = round(sum(a != b and b in titles for a, b in linked) / len(linked), 4)
    return result


def read_list(file: Path, half: str) -> list[Row]:
    """One half of a list, by the checksum of the title's first three words, so that similar titles stay together."""
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    return [row for row in rows if HALVES[crc32(" ".join(fold(row["title"]).split()[:3]).encode()) % 2] == half]


def nlm_journals(data: Path, half: str) -> list[Row]:
    return [
        {
            "title": row["title"],
            "abbreviation": row["med_abbr"],
            "issns": [*filter(None, (row["issn_print"], row["issn_online"]))],
        }
        for row in read_list(data / "registries" / "journals" / "nlm.csv.gz", half)
        if fold(row["med_abbr"])
    ]


def jabref_journals(data: Path, half: str) -> list[Row]:
    """Each title once, with the first of its abbreviations that differs from it."""
    abbreviations = defaultdict(list)
    for row in read_list(data / "registries" / "journals" / "jabref.csv.gz", half):
        if fold(row["abbreviation"]) not in ("", fold(row["title"])):
            abbreviations[fold(row["title"])].append(row)
    return [rows[0] for title, rows in abbreviations.items() if title]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.journals", description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="the folder of public data")
    parser.add_argument("--half", choices=HALVES, default="test")
    args = parser.parse_args()
    nlm = nlm_journals(args.data, args.half)
    figures = {
        "nlm": score(nlm, are_distinct=True),
        "nlm-without-issns": score([journal | {"issns": None} for journal in nlm], are_distinct=True),
        "jabref": score(jabref_journals(args.data, args.half), are_distinct=False),
    }
    print(json.dumps(figures, indent=2))
