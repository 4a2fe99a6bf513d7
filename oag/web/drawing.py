"""Compute the geometry of the plots and networks, which the templates draw as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oag.web.models import Neighbour, Network

MIN_YEARS, MAX_YEARS = 10, 60
"""A plot spans at least the first number of years. Years before the last 60 are added to its first bar."""
NETWORK_WIDTH, NETWORK_HEIGHT = 720, 380
RADIUS_X, RADIUS_Y = 140, 172
LABEL_LENGTH = 24


@dataclass(frozen=True)
class Bar:
    """One year of a plot. Its position and size are percentages of the plot's."""

    label: str
    count: int
    left: float
    width: float
    height: float


@dataclass(frozen=True)
class Node:
    """A neighbour's place in a drawing, and that of its label."""

    neighbour: Neighbour
    x: float
    y: float
    radius: float
    label: str
    is_on_left: bool


def year_bars(counts: Mapping[int, int], years: Sequence[int] = ()) -> list[Bar]:
    """Return a bar for each year from the first to the last, including those without a count.

    The plot also spans the `years`, so that it can share its axis with another.
    """
    last = max([*counts, *years])
    first = max(min(*counts, *years, last - MIN_YEARS + 1), last - MAX_YEARS + 1)
    totals = {str(year): counts.get(year, 0) for year in range(first + 1, last + 1)}
    earliest = sum(count for year, count in counts.items() if year <= first)
    totals = {f"to {first}" if min(counts) < first else str(first): earliest} | totals
    step, highest = 100 / len(totals), max(*totals.values(), 1)
    return [
        Bar(label, count, step * (place + 0.1), step * 0.8, 100 * count / highest)
        for place, (label, count) in enumerate(totals.items())
    ]


def place_nodes(network: Network) -> dict[int, Node]:
    """Place the nodes down the right and up the left of an ellipse, at even heights so that no labels overlap."""
    nodes, placed = network.nodes, {}
    on_right = math.ceil(len(nodes) / 2)
    most_papers = max((node.n_papers or 1 for node in nodes), default=1)
    for place, node in enumerate(nodes):
        is_on_left = place >= on_right
        row, rows = (len(nodes) - 1 - place, len(nodes) - on_right) if is_on_left else (place, on_right)
        height = 2 * (row + 0.5) / rows - 1
        x = NETWORK_WIDTH / 2 + (-1 if is_on_left else 1) * RADIUS_X * math.sqrt(1 - height**2)
        radius = 4 + 7 * math.sqrt(node.n_papers / most_papers) if node.n_papers else 7
        name = " ".join((node.name or "Unnamed").split())
        label = name if len(name) <= LABEL_LENGTH else f"{name[: LABEL_LENGTH - 1].rstrip()}…"
        placed[node.id] = Node(node, x, NETWORK_HEIGHT / 2 + RADIUS_Y * height, radius, label, is_on_left)
    return placed
