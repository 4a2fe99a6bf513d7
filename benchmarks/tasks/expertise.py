"""Reviewer expertise: order some papers by how well one researcher could review them. From Stelmakh et al., 2023."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Number, Row, document, shaped, table
from oag.benchmarks.sets import Set, lot
from oag.benchmarks.task import TEXTS, Data, Fault, Parts, Task, Written, listing_faults
from oag.benchmarks.tasks.common.papers import PAPERS, paper_of
from oag.errors import InputError
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, ratio

SLOTS = range(1, 11)
_COLUMNS = [f"{kind}{slot}" for kind in ("Paper", "Expertise") for slot in SLOTS]


class Expertise(Task):
    name, title, metric, unit = "reviewer-expertise", "Reviewer recommendation", "loss", "reviewer"
    inputs = pa.schema([("reviewer", TEXT), ("profile", TEXTS), ("papers", TEXTS)])
    answers = pa.schema([("ratings", pa.list_(pa.float64()))])
    tables = {"papers": PAPERS}
    prediction = dict[Id, Number]
    files = "evaluations.csv, submissions.json, profile_papers.json and reviewer_profiles.json"
    options = ("draw",)

    def read(self, files: Files) -> Data | None:
        if (file := files.find(r"evaluations\.[ct]sv")) is None:
            return None
        draws = document(files.needed("reviewer_profiles.json"), dict[str, dict[str, list[Id]]])
        draw = files.options.get("draw", "1")
        if not (
            profiles := next((one for name, one in draws.items() if draw in (name, name.rpartition("_")[2])), None)
        ):
            raise InputError(f"there is no draw {draw} of the reviewers' profiles: there are {', '.join(draws)}")

        def row(cells: Row) -> Row:
            given = {cells[f"Paper{slot}"]: cells[f"Expertise{slot}"] for slot in SLOTS if cells[f"Paper{slot}"]}
            rated, reviewer = shaped(given, dict[Id, Number]), shaped(cells["ParticipantID"], Id)
            if reviewer not in profiles:
                raise ValueError(f"reviewer {reviewer} has no profile")
            papers = sorted(rated, key=lambda paper: lot(0, paper))  # People listed their best papers first.
            return {
                "reviewer": reviewer,
                "profile": profiles[reviewer],
                "papers": papers,
                "ratings": [rated[p] for p in papers],
            }

        rows = list(files.each(file, table(file, {"ParticipantID": ""} | {f"{name}?": "" for name in _COLUMNS}), row))
        papers: dict[str, Row] = {}
        for file in map(files.needed, ("submissions.json", "profile_papers.json")):
            given = ((key, (key, one.get("content"))) for key, one in document(file, dict[str, Row]).items())
            papers |= {one["paper_id"]: one for one in files.each(file, given, lambda pair: paper_of(*pair))}
        return Data({"test": rows}, "the researchers' own ratings", {"papers": papers.values()}, {"draw": draw})

    def export(self, exam: Set, parts: Parts) -> Written:
        rows = [row for some in parts.values() for row in some]
        cells = (
            [row["reviewer"], *(cell for own in (row["papers"], row["ratings"]) for cell in [*own, *[""] * 10][:10])]
            for row in rows
        )
        yield (
            "evaluations.csv",
            "".join("\t".join(map(str, line)) + "\n" for line in (["ParticipantID", *_COLUMNS], *cells)),
        )
        yield "reviewer_profiles.json", as_json({"d_20_1": {row["reviewer"]: row["profile"] for row in rows}})
        for name, column in (("submissions.json", "papers"), ("profile_papers.json", "profile")):
            wanted = {paper for row in rows for paper in row[column]}
            chosen = (one for one in exam.table("papers") if one["paper_id"] in wanted)
            yield (
                name,
                as_json(
                    {
                        o["paper_id"]: {
                            "id": o["paper_id"],
                            "content": {"title": o["title"], "abstract": o["abstract"]},
                        }
                        for o in chosen
                    }
                ),
            )

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        """The authors' own files score every submission, so more papers of the set than the rated ones may be given."""
        yield from listing_faults("paper", list(prediction), exam.ids("papers"))
        yield from (("missing paper", f"{p} of {row['reviewer']}") for p in row["papers"] if p not in prediction)

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """A pair in the wrong order costs the gap between its ratings, and a tie half of that."""
        costs, weights = [], []
        for row, given in zip(rows, predictions, strict=True):
            gaps, guesses = (np.subtract.outer(own, own) for own in (row["ratings"], [given[p] for p in row["papers"]]))
            costs.append((np.abs(gaps) * (1 - np.sign(gaps) * np.sign(guesses)) / 2).sum())
            weights.append(np.abs(gaps).sum())
        return {"loss": ratio(costs, weights)}
