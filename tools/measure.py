"""Measure the linker through `oag run`, with its default settings: `python -m tools.measure --data DIR --work DIR`."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from oag.etl.link.venues.linker import VenueLinker
from oag.graph.duckdb.file import open_database
from oag.graph.lake.layout import Json
from oag.pipeline.versions import BUILD_CODE, code_version
from oag.query.match.matching import match_references
from oag.query.match.references import reference_from_cells
from tools import datasets, institution_figures, paper_figures, people_figures
from tools.datasets import fetch_dict
from tools.fit.pairs import predict_venue_matches
from tools.paper_figures import PAPER_IDS_QUERY
from tools.people_figures import AUTHOR_IDS_QUERY
from tools.scores import Score, calibration_error


def read_audit(data: Path, work: Path) -> Json:
    """Return the linker's estimate of its own accuracy on the `cs` dumps."""
    result: Json = (datasets.build(work / "cs", data / "dumps" / "cs", "publish").manifest or {})["link"]["audit"]
    return result


def score_venues(data: Path, work: Path) -> Json:
    """Score the venue model and its vetoes on labelled pairs of names, without blocking or papers."""
    pairs = datasets.venue_pairs(data, "test")
    joined = predict_venue_matches(pairs, VenueLinker())
    same = np.array([pair["label"] == 1 for pair in pairs])
    return Score.from_counts(int((joined & same).sum()), int(joined.sum()), int(same.sum()))._asdict()


def score_matching(data: Path, work: Path) -> Json:
    """Look ACM's records up in a snapshot of DBLP's: as a table, as whole references, and as bare titles."""
    dumps = data / "dumps" / "dblp-acm"
    snapshot = datasets.build(work / "dblp-alone", dumps, "publish", ["dblp"])
    labels, ids = datasets.read_labels(dumps / "truth" / "papers.csv"), fetch_dict(snapshot, PAPER_IDS_QUERY)
    papers, records = {labels[key]: paper for key, paper in ids.items()}, datasets.acm_records(dumps)
    expected = [papers.get(labels[f"aminer:{row['id']}"]) for row in records]
    forms = {
        "table": records,
        "references": [{"text": "{authors}. {title}. {venue}, {year}.".format_map(row)} for row in records],
        "titles": [{"title": row["title"]} for row in records],
    }
    result: Json = {"rows": len(expected), "with_a_paper": sum(map(bool, expected))}
    with open_database(snapshot) as db:
        for form, rows in forms.items():
            best = zip(match_references(db, map(reference_from_cells, rows), 0), expected, strict=True)
            matched = [(hit.confidence, hit.paper_id == paper) for hit, paper in best if hit.confidence]
            confident = [is_right for confidence, is_right in matched if confidence >= 0.5]
            result[form] = Score.from_counts(sum(confident), len(confident), result["with_a_paper"])._asdict()
            result[form]["calibration_error"] = calibration_error(*zip(*matched, strict=True))
    return result


def measure_id_stability(name: str, data: Path, work: Path) -> Json:
    """Build from all but one in 20 of the records, then from all, and count the ids that are kept or lost."""
    lake = work / f"{name}-months"
    if not lake.exists():
        datasets.write_earlier_month(data / "dumps" / name, work / "dumps" / f"{name}-earlier")
    before = datasets.build(lake, work / "dumps" / f"{name}-earlier", "publish", name="before")
    after = datasets.build(lake, data / "dumps" / name, "publish", name="after")
    redirects = fetch_dict(after, "SELECT old_id, new_id FROM redirects")
    result: Json = {"growth": len(fetch_dict(after, PAPER_IDS_QUERY)) / len(fetch_dict(before, PAPER_IDS_QUERY)) - 1}
    for kind, query in (("papers", PAPER_IDS_QUERY), ("authors", AUTHOR_IDS_QUERY)):
        old, live = set(fetch_dict(before, query).values()), set(fetch_dict(after, query).values())
        result[f"{kind}_kept"] = len(old & live) / len(old)
        result[f"{kind}_unresolved"] = sum(redirects.get(old_id) not in live for old_id in old - live)
    return result


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    **paper_figures.FIGURES,
    **people_figures.FIGURES,
    "venues": score_venues,
    **institution_figures.FIGURES,
    "matching": score_matching,
    "ids-vis": partial(measure_id_stability, "vis"),
    "ids-science": partial(measure_id_stability, "science"),
    "audit-cs": read_audit,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.measure")
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=f"any of {', '.join(FIGURES)}; by default all")
    parser.add_argument("--data", required=True, type=Path, help="the folder of public data")
    parser.add_argument("--work", required=True, type=Path, help="a folder for lakes, reused until the code changes")
    args = parser.parse_args()
    work = args.work.resolve() / code_version(*BUILD_CODE)
    for figure in args.figures or FIGURES:
        print(figure, json.dumps(FIGURES[figure](args.data.resolve(), work)), flush=True)
