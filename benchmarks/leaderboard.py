"""The recorded results of a set, the best first, with what others published on the same data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from oag.benchmarks.published import PUBLISHED, Published
from oag.benchmarks.sets import RESULTS, Set
from oag.graph.lake.layout import Json, read_manifest
from oag.graph.lake.locations import matching
from oag.metrics import LOWER_IS_BETTER
from oag.progress import duration

_HEAD = """<!DOCTYPE html>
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
    method: str
    score: float | None = None
    low: float | None = None
    high: float | None = None
    seconds: float | None = None
    published: float | None = None

    @property
    def cells(self) -> list[str]:
        score, low, high, published = (
            "" if one is None else f"{one:,.{4 if one < 10 else 1}f}" for one in (*self[1:4], self.published)
        )
        return [
            self.method,
            score,
            low and f"{low} to {high}",
            "" if self.seconds is None else duration(self.seconds),
            published,
        ]


@dataclass(frozen=True)
class Board:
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
        return [
            "method",
            self.metric + " (lower is better)" * (self.metric in LOWER_IS_BETTER),
            "95%",
            "time",
            "published",
        ]


def _label(result: Json) -> str:
    options = result["options"] | ({"seed": result["seed"]} if result["seed"] else {})
    return " ".join([result["method"], *(f"{key}={value}" for key, value in options.items())])


def _entry(result: Json, metric: str, known: Published) -> Entry:
    (low, high), published = result["intervals"][metric], known.scores.get(result["method"])
    return Entry(_label(result), result["metrics"][metric], low, high, result["seconds"], published)


def boards(exam: Set) -> Iterator[Board]:
    by_split = defaultdict(list)
    for file in matching(exam.folder / RESULTS, "[!.]*.json"):
        if (result := read_manifest(file)) and result["metrics"]:
            by_split[result["split"]].append(result)
    for split, results in sorted(by_split.items()):
        metric = next(iter(results[0]["metrics"]))
        known = PUBLISHED.get(exam.fingerprint(split), Published("", {}))
        entries = [_entry(one, metric, known) for one in results]
        others = known.scores.keys() - {one["method"] for one in results}
        entries += [Entry(name, published=known.scores[name]) for name in others]
        sign = 1 if metric in LOWER_IS_BETTER else -1
        entries.sort(key=lambda one: (sign * ((one.published if one.score is None else one.score) or 0), one.method))
        labels = exam.labels + f"; published: {known.source}" * bool(known.source)
        labels += "; methods make their choices on this split" * (split == "valid")
        yield Board(str(exam.folder), exam.card["task"], split, results[0]["rows"], labels, metric, entries)


def _plot(entry: Entry, most: float) -> str:
    score, low, high, published = (one and f"{100 * one / most:.1f}%" for one in (*entry[1:4], entry.published))
    ours = f'<line x1="{low}" x2="{high}" y1="6" y2="6"/><circle cx="{score}" cy="6" r="4"/>' * (score is not None)
    return (
        "<svg>"
        + ours
        + f'<circle class="published" cx="{published}" cy="6" r="5"/>' * (published is not None)
        + "</svg>"
    )


def page(found: Sequence[Board]) -> str:
    """One file, with no script, that asks for nothing from anywhere."""

    def cells(tag: str, texts: Sequence[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    parts = [_HEAD]
    for board in found:
        most = max(max(one.high or 0, one.published or 0) for one in board.entries) or 1
        parts += [cells("h2", [board.heading]), cells("p", [f"Labels: {board.labels}"])]
        parts.append(f"<table><tr>{cells('th', [*board.columns, ''])}</tr>")
        parts += [f"<tr>{cells('td', one.cells)}<td>{_plot(one, most)}</td></tr>" for one in board.entries]
        parts.append("</table>")
    return "\n".join([*parts, "</html>\n"])
