"""Measure the linker through `oag run`, with its default settings: `python -m tools.measure --data DIR --work DIR`."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np

from etl.link.venues.linker import VenueLinker
from etl.match.matching import matches
from etl.match.references import of_cells
from graph.furniture.file import open_database
from graph.lake import Json
from oag.runs import BUILD_CODE, code_version
from tools import datasets, institution_figures
from tools.affiliations import TEST_SETS
from tools.datasets import fetch
from tools.fit.pairs import venues_joined
from tools.scores import Score, mean_over_names, pairwise

PAPERS = "SELECT source || ':' || source_id, paper_id FROM paper_sources"
MENTIONS = "SELECT source || ':' || source_id || '#' || position, author_id FROM mentions"


def _by_half(labels: dict[str, str], found: dict[str, int]) -> Json:
    """Mistakes were studied on the labels with an even checksum only, so the odd half is the stricter test."""
    unseen = {member: label for member, label in labels.items() if crc32(label.encode()) % 2}
    return {**pairwise(labels, found)._asdict(), "f1_unseen_half": pairwise(unseen, found).f1}


def papers(name: str, data: Path, work: Path) -> Json:
    snapshot = datasets.build(work / name, data / "dumps" / name, "publish")
    return _by_half(datasets.truth(data / "dumps" / name / "truth" / "papers.csv"), fetch(snapshot, PAPERS))


def vis_authors(lake: str, sources: tuple[str, ...], data: Path, work: Path) -> Json:
    snapshot = datasets.build(work / lake, data / "dumps" / "vis", "publish", sources)
    return pairwise(
        datasets.truth(data / "dumps" / "vis" / "truth" / "authors.csv"), fetch(snapshot, MENTIONS)
    )._asdict()


def namesakes(data: Path, work: Path) -> Json:
    dumps = work / "dumps" / "arnetminer-109"
    labels = datasets.namesake_dump(data, "arnetminer-109", dumps)
    unfitted = {mention: label for mention, label in labels.items() if not datasets.is_fitted_name(label[0])}
    found = fetch(datasets.build(work / "arnetminer-109", dumps, "publish"), MENTIONS)
    names = len({name for name, _ in unfitted.values()})
    return {
        **mean_over_names(unfitted, found)._asdict(),
        "names": names,
        "f1_all_names": mean_over_names(labels, found).f1,
    }


def audit(data: Path, work: Path) -> Json:
    result: Json = (datasets.build(work / "cs", data / "dumps" / "cs", "publish").manifest or {})["link"]["audit"]
    return result


def venues(data: Path, work: Path) -> Json:
    """The set gives pairs of bare names, so this scores the model and its vetoes, without blocking or papers."""
    pairs = datasets.venue_pairs(data, "test")
    joined = venues_joined(pairs, VenueLinker())
    same = np.array([pair["label"] == 1 for pair in pairs])
    return Score.of(int((joined & same).sum()), int(joined.sum()), int(same.sum()))._asdict()


def matching(data: Path, work: Path) -> Json:
    """Look ACM's records up in a snapshot of DBLP's: as a table, as whole references, and as bare titles."""
    dumps = data / "dumps" / "dblp-acm"
    snapshot = datasets.build(work / "dblp-alone", dumps, "publish", ["dblp"])
    labels, ids = datasets.truth(dumps / "truth" / "papers.csv"), fetch(snapshot, PAPERS)
    papers, records = {labels[key]: paper for key, paper in ids.items()}, datasets.acm_records(dumps)
    due = [papers.get(labels[f"aminer:{one['id']}"]) for one in records]
    forms = {
        "table": records,
        "references": [{"text": "{authors}. {title}. {venue}, {year}.".format_map(one)} for one in records],
        "titles": [{"title": one["title"]} for one in records],
    }
    result: Json = {"rows": len(due), "with_a_paper": sum(map(bool, due))}
    with open_database(snapshot) as db:
        for form, rows in forms.items():
            found = [one.paper_id for one in matches(db, map(of_cells, rows), 0.5)]
            right = sum(bool(a) and a == b for a, b in zip(found, due, strict=True))
            result[form] = Score.of(right, sum(map(bool, found)), result["with_a_paper"])._asdict()
    return result


def stability(name: str, data: Path, work: Path) -> Json:
    """Build from all but one in 20 of the records, then from all, and follow the first month's ids."""
    lake = work / f"{name}-months"
    if not lake.exists():
        datasets.write_earlier_month(data / "dumps" / name, work / "dumps" / f"{name}-earlier")
    before = datasets.build(lake, work / "dumps" / f"{name}-earlier", "publish", name="before")
    after = datasets.build(lake, data / "dumps" / name, "publish", name="after")
    redirects = fetch(after, "SELECT old_id, new_id FROM redirects")
    result: Json = {"growth": len(fetch(after, PAPERS)) / len(fetch(before, PAPERS)) - 1}
    for kind, query in (("papers", PAPERS), ("authors", MENTIONS)):
        old, live = set(fetch(before, query).values()), set(fetch(after, query).values())
        result[f"{kind}_kept"] = len(old & live) / len(old)
        result[f"{kind}_unresolved"] = sum(redirects.get(one) not in live for one in old - live)
    return result


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    **{f"papers-{name}": partial(papers, name) for name in ("vis", "vis-without-dois", "dblp-acm")},
    "authors-vis": partial(vis_authors, "vis", datasets.SOURCES),
    "authors-vis-without-dblp": partial(vis_authors, "vis-without-dblp", ("mag", "aminer")),
    "authors-arnetminer": namesakes,
    "venues": venues,
    "affiliations": institution_figures.clustering,
    **{f"ror-{name}": partial(institution_figures.resolution, name) for name in TEST_SETS},
    **{f"institutions-{name}-ror": partial(institution_figures.coverage, name) for name in ("cs", "science")},
    **{f"institutions-{name}": partial(institution_figures.without_registry, name) for name in ("cs", "science")},
    "matching": matching,
    "ids-vis": partial(stability, "vis"),
    "ids-science": partial(stability, "science"),
    "audit-cs": audit,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.measure")
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=f"any of {', '.join(FIGURES)}; by default all")
    parser.add_argument("--data", required=True, type=Path, help="the folder of public data")
    parser.add_argument("--work", required=True, type=Path, help="for the lakes, which last until the code changes")
    args = parser.parse_args()
    work = args.work.resolve() / code_version(*BUILD_CODE)
    for figure in args.figures or FIGURES:
        print(figure, json.dumps(FIGURES[figure](args.data.resolve(), work)), flush=True)
