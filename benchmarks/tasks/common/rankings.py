"""The submission format of the tasks in which each prediction is a ranked list."""

from typing import Any

from oag.benchmarks.reading import Row, is_json, read_json, read_lines, split_ids
from oag.benchmarks.task import Submission, Task
from oag.graph.lake.locations import Location


class RankingTask(Task):
    """A task whose submission is lines of `key item item ...` with the best item first, or a JSON object of lists."""

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        if is_json(file):
            return read_json(file, Row).items()
        return [(ids[0], ids[1:]) for _, line in read_lines(file) if (ids := split_ids(line))]

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return "".join(" ".join([row[self.key], *items]) + "\n" for row, items in zip(rows, predictions, strict=True))
