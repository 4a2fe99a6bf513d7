"""Ranks the recorded results of a set, together with the scores that others have published on the same test data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from oag.benchmarks.published import PUBLISHED, Published
from oag.benchmarks.sets import RESULTS_FOLDER, BenchmarkSet
from oag.graph.lake.layout import Json, read_manifest
from oag.graph.lake.locations import sorted_glob
from oag.metrics import LOWER_IS_BETTER
from oag.progress import format_duration

_PAGE_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>OAG-Bench results</title>
<style>
  body { font: 15px/1.45 system-ui, sans-serif; color: #1d2430;
    background: #fff; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
  h2 { font-size: 1.1rem; margin: 2rem 0 0; } p { color: #5b6472; margin: .2rem 0; }
  table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; }
  th, td { border-bottom: 1px solid #e4e7ec; padding: .2rem .6rem; text-align: left; white-space: nowrap; }
  td:first-child { white-space: normal; overflow-wrap: anywhere; width: 35%; }
  svg { width: 14rem; height: 12px; overflow: visible; } line { stroke: #2563b0; stroke-width: 2; }
  circle { fill: #2563b0; } circle.published { fill: none; stroke: #b25e00; stroke-width: 2; }
</style>
<h1>OAG-Bench results</h1>
<p>A dot is a score and its line the 95% bootstrap interval. A ring is a figure published on the same test data.</p>
"""


class Entry(NamedTuple):
    """One method's line of a leaderboard, with `low` and `high` for the 95% interval of its score.

    The field names are columns of `oag bench report`.
    """

    method: str
    score: float | None = None
    low: float | None = None
    high: float | None = None
    seconds: float | None = None
    published: float | None = None

    @property
    def cells(self) -> list[str]:
        """The texts of this leaderboard line: method, score, interval, running time and published score."""
        values = (self.score, self.low, self.high, self.published)
        score, low, high, published = ("" if v is None else f"{v:,.{4 if v < 10 else 1}f}" for v in values)
        time = "" if self.seconds is None else format_duration(self.seconds)
        return [self.method, score, low and f"{low} to {high}", time, published]

    @property
    def ranked_score(self) -> float:
        """Our score if the method was run, or else the published one."""
        return (self.published if self.score is None else self.score) or 0


@dataclass(frozen=True)
class Leaderboard:
    """The results on one split of one set, with the best first."""

    name: str
    task: str
    split: str
    rows: int
    labels: str
    metric: str
    entries: list[Entry]

    @property
    def heading(self) -> str:
        return f"{self.name}: {self.task}, {self.rows:,} {self.split} rows"

    @property
    def columns(self) -> list[str]:
        """The table's column headings."""
        metric = f"{self.metric} (lower is better)" if self.metric in LOWER_IS_BETTER else self.metric
        return ["method", metric, "95%", "time", "published"]


def _make_entry(result: Json, metric: str, published: Published) -> Entry:
    """Convert a recorded result to a leaderboard line, labelled with the method's name, options and any seed."""
    options = result["options"] | ({"seed": result["seed"]} if result["seed"] else {})
    label = " ".join([result["method"], *(f"{key}={value}" for key, value in options.items())])
    low, high = result["intervals"][metric]
    return Entry(label, result["metrics"][metric], low, high, result["seconds"], published.scores.get(result["method"]))


def read_leaderboards(benchmark: BenchmarkSet) -> Iterator[Leaderboard]:
    """Yield a leaderboard for each split of a set that has recorded results."""
    by_split = defaultdict(list)
    for file in sorted_glob(benchmark.folder / RESULTS_FOLDER, "[!.]*.json"):
        if (result := read_manifest(file)) and result["metrics"]:
            by_split[result["split"]].append(result)
    for split, results in sorted(by_split.items()):
        metric, rows = next(iter(results[0]["metrics"])), results[0]["rows"]  # The main metric comes first.
        published = PUBLISHED.get(benchmark.fingerprint(split), Published("", {}))
        entries = [_make_entry(result, metric, published) for result in results]
        not_run = published.scores.keys() - {result["method"] for result in results}
        entries += [Entry(name, published=published.scores[name]) for name in not_run]
        sign = 1 if metric in LOWER_IS_BETTER else -1
        entries.sort(key=lambda entry: (sign * entry.ranked_score, entry.method))
        labels = f"{benchmark.labels}; published: {published.source}" if published.source else benchmark.labels
        if split == "valid":
            labels += "; methods make their choices on this split"
        yield Leaderboard(str(benchmark.folder), benchmark.manifest["task"], split, rows, labels, metric, entries)


def _plot_entry(entry: Entry, axis_end: float) -> str:
    """Return an SVG with a dot for the score, a line for its interval and a ring for the published score."""
    values = (entry.score, entry.low, entry.high, entry.published)
    score, low, high, published = (value and f"{100 * value / axis_end:.1f}%" for value in values)
    dot = f'<line x1="{low}" x2="{high}" y1="6" y2="6"/><circle cx="{score}" cy="6" r="4"/>' * (score is not None)
    ring = f'<circle class="published" cx="{published}" cy="6" r="5"/>' * (published is not None)
    return f"<svg>{dot}{ring}</svg>"


def render_html(boards: Sequence[Leaderboard]) -> str:
    """Return leaderboards as one self-contained HTML page, which runs no script and loads nothing."""

    def elements(tag: str, texts: Sequence[str]) -> str:
        """Escape each text and wrap it in the HTML tag, and join the results."""
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    html = [_PAGE_HEAD]
    for board in boards:
        axis_end = max(max(entry.high or 0, entry.published or 0) for entry in board.entries) or 1
        html += [elements("h2", [board.heading]), elements("p", [f"Labels: {board.labels}"])]
        html.append(f"<table><tr>{elements('th', [*board.columns, ''])}</tr>")
        for entry in board.entries:
            html.append(f"<tr>{elements('td', entry.cells)}<td>{_plot_entry(entry, axis_end)}</td></tr>")
        html.append("</table>")
    return "\n".join([*html, "</html>\n"])
