"""Reviewer expertise: order some papers by how well one researcher could review them. From Stelmakh et al., 2023.

A reviewer's *profile* is a sample of their own papers. The release has several such samples, which it calls *draws*.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Id, Number, Row, read_json, read_table_rows, validate_as
from oag.benchmarks.sampling import hash_shuffle
from oag.benchmarks.sets import BenchmarkSet, Splits, all_rows, listed_papers
from oag.benchmarks.task import TEXTS, Metrics, Problems, Task, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common.papers import PAPERS, parse_papers
from oag.errors import InputError
from oag.graph.schema.tables import TEXT
from oag.metrics import ratio

MAX_RATINGS = 10
_NUMBERS = range(1, MAX_RATINGS + 1)
_RATING_COLUMNS = [f"{prefix}{number}" for prefix in ("Paper", "Expertise") for number in _NUMBERS]
_PAPER_FILES = {"submissions.json": "papers", "profile_papers.json": "profile"}
"""Each official file of papers, with the column that lists its papers."""


class ReviewerExpertise(Task):
    """Score each paper that a reviewer rated, so that the scores are in the order of the reviewer's own ratings."""

    name, family, metric, row_noun = "reviewer-expertise", "Reviewer recommendation", "loss", "reviewer"
    inputs = pa.schema({"reviewer": TEXT, "profile": TEXTS, "papers": TEXTS})
    answers = pa.schema({"ratings": pa.list_(pa.float64())})
    tables = {"papers": PAPERS}
    prediction_type = dict[Id, Number]
    expected_files = "evaluations.csv, submissions.json, profile_papers.json and reviewer_profiles.json"
    options = ("draw",)

    def read_official(self, files: InputFiles) -> TaskData | None:
        if (file := files.find(r"evaluations\.[ct]sv")) is None:
            return None
        draws = read_json(files.require("reviewer_profiles.json"), dict[str, dict[str, list[Id]]])
        draw = files.options.get("draw", "1")  # Either a whole name, such as d_20_1, or its last number.
        if not (profiles := next((draws[name] for name in draws if draw in (name, name.rpartition("_")[2])), None)):
            raise InputError(f"there is no draw {draw} of the reviewers' profiles: there are {', '.join(draws)}")

        def parse_row(cells: Row) -> Row:
            """Convert one reviewer's line to a row of their own papers, the papers they rated, and the ratings."""
            filled = {cells[f"Paper{n}"]: cells[f"Expertise{n}"] for n in _NUMBERS if cells[f"Paper{n}"]}
            rating_of, reviewer = validate_as(filled, dict[Id, Number]), validate_as(cells["ParticipantID"], Id)
            if reviewer not in profiles:
                raise ValueError(f"reviewer {reviewer} has no profile")
            rated = hash_shuffle(rating_of, 0)  # The file lists the highest-rated papers first.
            ratings = [rating_of[paper] for paper in rated]
            return {"reviewer": reviewer, "profile": profiles[reviewer], "papers": rated, "ratings": ratings}

        headings = {"ParticipantID": ""} | {f"{name}?": "" for name in _RATING_COLUMNS}
        rows = list(files.parse_each(file, read_table_rows(file, headings), parse_row))
        papers: dict[str, Row] = {}
        for file in map(files.require, _PAPER_FILES):
            records = read_json(file, dict[str, Row])
            papers |= parse_papers(files, file, ((key, record.get("content")) for key, record in records.items()))
        return TaskData({"test": rows}, "the researchers' own ratings", {"papers": papers.values()}, {"draw": draw})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        def pad(values: list[Any]) -> list[Any]:
            """Pad the list with empty cells, or truncate it, to `MAX_RATINGS` values."""
            return [*values, *[""] * MAX_RATINGS][:MAX_RATINGS]

        rows, header = all_rows(splits), ["ParticipantID", *_RATING_COLUMNS]
        body = ([row["reviewer"], *pad(row["papers"]), *pad(row["ratings"])] for row in rows)
        yield "evaluations.csv", "".join("\t".join(map(str, cells)) + "\n" for cells in (header, *body))
        yield "reviewer_profiles.json", as_json({"d_20_1": {row["reviewer"]: row["profile"] for row in rows}})
        texts = {p["paper_id"]: {"title": p["title"], "abstract": p["abstract"]} for p in benchmark.table("papers")}
        for name, column in _PAPER_FILES.items():
            wanted = listed_papers(rows, [column])
            yield name, as_json({key: {"id": key, "content": text} for key, text in texts.items() if key in wanted})

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        """Yield a (problem, paper) pair for each scored paper that is unknown, and each rated paper without a score.

        Unrated papers of the set may be scored too, as they are in the predictions that Stelmakh et al. released.
        """
        yield from check_list("paper", list(prediction), benchmark.ids("papers"))
        yield from (("missing paper", f"{p} of {row['reviewer']}") for p in row["papers"] if p not in prediction)

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the `loss` of the predicted order of each reviewer's papers, from 0 (right) to 1 (reversed).

        A pair of papers in the wrong order costs the gap between their ratings, and a tie costs half of that.
        """
        costs, worst_costs = [], []
        for row, score_of in zip(rows, predictions, strict=True):
            scores = [score_of[paper] for paper in row["papers"]]
            gaps, score_gaps = (np.subtract.outer(values, values) for values in (row["ratings"], scores))
            costs.append((np.abs(gaps) * (1 - np.sign(gaps) * np.sign(score_gaps)) / 2).sum())
            worst_costs.append(np.abs(gaps).sum())
        return {"loss": ratio(costs, worst_costs)}
