"""Measure venue linking on lists of journals and their abbreviations: `python -m tools.journals --data DATA`.

Each title and each abbreviation is an item, and all are blocked, scored and clustered together in one process.
"""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import component_labels
from oag.etl.link.clustering import cluster_components
from oag.etl.link.linker import LINK, Linker
from oag.etl.link.rows import Row
from oag.etl.link.venues.items import ITEM, build_item
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.normalize.folding import fold
from oag.graph.arrow_sql import collect_list, left_join, query
from oag.graph.lake.layout import Json
from tools import local
from tools.affiliations import read_gzipped_csv

HALVES = ("development", "test")


def cluster_items(linker: Linker, items: pa.Table) -> dict[int, int]:
    """Run blocking, scoring and clustering without Spark. Return the cluster for each item id."""
    proposed = [linker.find_links(table, table["block"].to_numpy()) for table in local.local_blocks(linker, items)]
    links = query(
        """SELECT DISTINCT greatest("left", "right") AS id, least("left", "right") AS "right", score
        FROM links WHERE veto IS NULL""",
        links=pa.concat_tables([LINK.empty_table(), *proposed]),
    )
    items = items.sort_by("id")
    ends = (np.searchsorted(items["id"].to_numpy(), links[end].to_numpy()) for end in ("id", "right"))
    items = items.append_column("component", [component_labels(len(items), *ends)])
    items = left_join(items, collect_list(links, "id", "links", "right", "score"), "id")
    items = items.sort_by([("component", "ascending"), ("id", "ascending")]).combine_chunks()
    resolved = cluster_components(linker, items)
    return dict(zip(resolved["id"].to_pylist(), resolved["cluster"].to_pylist(), strict=True))


def link_journals(journals: Sequence[Row]) -> list[tuple[int, int]]:
    """Return, for each journal, the cluster of its `title` (with its `issns`) and of its `abbreviation` (without)."""
    blank = {"source_id": None, "kind": "journal", "peers": None, "uses": 1}
    rows = [
        build_item(blank | {"item": 2 * number + side, "source": column, "name": journal[column], "issns": issns})
        for number, journal in enumerate(journals)
        for side, (column, issns) in enumerate((("title", journal.get("issns")), ("abbreviation", None)))
    ]
    clusters = cluster_items(VenueLinker(), pa.Table.from_pylist(rows, ITEM))
    return [(clusters[2 * number], clusters[2 * number + 1]) for number in range(len(journals))]


def score_journals(journals: Sequence[Row], are_distinct: bool) -> Json:
    """Measure the share of abbreviations that join their title and, if no journal is listed twice, the false merges."""
    linked = link_journals(journals)
    result = {"journals": len(journals), "recall": round(sum(a == b for a, b in linked) / len(linked), 4)}
    if are_distinct:
        titles = Counter(title for title, _ in linked)
        result["titles_merged"] = round(sum(titles[title] > 1 for title, _ in linked) / len(linked), 4)
        result["abbreviations_misplaced"] = round(sum(a != b and b in titles for a, b in linked) / len(linked), 4)
    return result


def read_half(data: Path, name: str, half: str) -> list[Row]:
    """Read one half of a list. It is split by a hash of each title's first words, to keep similar titles together."""
    rows = read_gzipped_csv(data / "registries" / "journals" / f"{name}.csv.gz")
    return [row for row in rows if HALVES[crc32(" ".join(fold(row["title"]).split()[:3]).encode()) % 2] == half]


def nlm_journals(data: Path, half: str) -> list[Row]:
    """Return the journals of NLM's catalogue that have an abbreviation."""
    journals = []
    for row in read_half(data, "nlm", half):
        issns = [issn for issn in (row["issn_print"], row["issn_online"]) if issn]
        if fold(row["med_abbr"]):
            journals.append({"title": row["title"], "abbreviation": row["med_abbr"], "issns": issns})
    return journals


def jabref_journals(data: Path, half: str) -> list[Row]:
    """Return each title of JabRef's lists once, with the first of its abbreviations that differs from it."""
    journals: dict[str, Row] = {}
    for row in read_half(data, "jabref", half):
        if (title := fold(row["title"])) and fold(row["abbreviation"]) not in ("", title):
            journals.setdefault(title, row)
    return list(journals.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.journals", description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="the folder of public data")
    parser.add_argument("--half", choices=HALVES, default="test", help="the half of each list to measure")
    args = parser.parse_args()
    nlm = nlm_journals(args.data, args.half)
    figures = {
        "nlm": score_journals(nlm, are_distinct=True),
        "nlm-without-issns": score_journals([journal | {"issns": None} for journal in nlm], are_distinct=True),
        "jabref": score_journals(jabref_journals(args.data, args.half), are_distinct=False),
    }
    print(json.dumps(figures, indent=2))
