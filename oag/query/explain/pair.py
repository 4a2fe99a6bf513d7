"""Two entities or records: the evidence for and against, and why they were or were not joined."""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from oag.errors import InputError
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.linker import AuthorLinker
from oag.etl.link.greedy import JOINED
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.linker import Evidence as Facts
from oag.etl.link.linker import Linker
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.scoring import Model
from oag.etl.link.venues.linker import VenueLinker
from oag.graph.lake.layout import MANIFEST, read_manifest
from oag.query.explain.entity import strength
from oag.query.explain.evidence import Evidence, Subject
from oag.query.explain.ties import conflict, with_rival

ITEMS_COMPARED = 50


def compare(evidence: Evidence, first: Subject, second: Subject) -> Iterator[str]:
    kind, together = first.kind, first.id == second.id
    if kind != second.kind or kind in ("family", "field"):
        raise InputError(
            f"a {kind} and a {second.kind} cannot be compared: give two papers, authors, venues or affiliations"
        )
    sides = [
        evidence.items(kind, "id = ?", one.item)
        if one.item is not None and (together or kind != "author")
        else evidence.items(kind, "cluster = ?", one.cluster)
        for one in (first, second)
    ]
    linker = _linker(evidence, kind)
    facts: Facts | None = None
    if not _has_features(linker.model, Model.load(f"{kind}s")):
        a, b = (side.slice(0, 1).to_pylist()[0] for side in sides)  # The items lack what today's features need.
    else:
        facts, (a, b) = _as_people(evidence, linker, sides) if kind == "author" else _closest(linker, sides)
    for subject, item in ((first, a), (second, b)):
        yield f"{kind} {subject.id}  {item['members'][0]}  {item['label']}"
    yield from _weighed(linker, facts) if facts else ["\nAn earlier release weighed the evidence."]
    if together:
        yield "Joined:" if a["id"] != b["id"] else "Joined: they are one and the same entry."
        yield from _path(evidence, first, a["id"], b["id"])
    else:
        yield f"Not joined: {_obstacle(evidence, first, second, linker.model, facts)}."


def _has_features(stored: Model, current: Model) -> bool:
    return bool(stored.trees) == bool(current.trees) and stored.weights.keys() >= current.weights.keys()


def _weighed(linker: Linker, facts: Facts) -> Iterator[str]:
    start, contributions = linker.model.contributions(facts.features)
    terms = defaultdict[str, float](float)
    for feature, term in contributions.items():
        terms[linker.explained_as.get(feature, feature)] += term
    for title, sign in (("For", 1), ("Against", -1)):
        yield f"\n{title}"
        chosen = sorted(
            ((term, name) for name, term in terms.items() if sign * term >= 0.05), key=lambda one: -abs(one[0])
        )
        yield from [f"  {term:+5.1f}  {name.removeprefix('log_').replace('_', ' ')}" for term, name in chosen] or [
            "  nothing"
        ]
    score = start + sum(terms.values())
    yield f"\nScore {score:+.1f}, from a start of {start:+.1f}; 0 or more joins. Probability {expit(score):.3f}."


def _linker(evidence: Evidence, kind: str) -> Linker:
    """With the weights that the snapshot was built with."""
    folder = evidence.snapshot.evidence / kind
    model = Model(**(read_manifest(folder / MANIFEST) or {})["model"])
    if kind == "author":
        return AuthorLinker(Frequencies.load(folder), model)
    linkers: dict[str, type[PaperLinker | VenueLinker | AffiliationLinker]]
    linkers = {"paper": PaperLinker, "venue": VenueLinker, "affiliation": AffiliationLinker}
    return linkers[kind](model)


def _closest(linker: Linker, sides: list[pa.Table]) -> tuple[Facts, list[dict]]:
    a, b = (_as_printed(side).slice(0, ITEMS_COMPARED) for side in sides)
    items = pa.concat_tables([a, b]).combine_chunks()
    left, right = np.divmod(np.arange(len(a) * len(b)), len(b))
    best = [int(np.argmax(linker.model.score(linker.evidence(items, left, right + len(a)).features)))]
    left, right = left[best], right[best] + len(a)
    return linker.evidence(items, left, right), items.take([*left, *right]).to_pylist()


def _as_printed(items: pa.Table) -> pa.Table:
    """Without a registry's item, which is never compared, unless there is no other."""
    printed = items.filter(pc.field("uses") > 0) if "listed_as" in items.column_names else items
    return printed if len(printed) else items


def _as_people(evidence: Evidence, linker: Linker, sides: list[pa.Table]) -> tuple[Facts, list[dict]]:
    """People are judged as whole profiles, among the others who bear the name."""
    ends = [side.slice(0, 1).to_pylist()[0] for side in sides]
    clusters = [end["cluster"] for end in ends]
    rivals = evidence.items("author", "list_has_any(keys, ?) AND cluster NOT IN (?, ?)", ends[0]["keys"][:1], *clusters)
    items = pa.concat_tables([*sides, rivals]).combine_chunks()
    return linker.evidence(items, np.arange(len(sides[0])), len(sides[0]) + np.arange(len(sides[1]))), ends


def _path(evidence: Evidence, subject: Subject, start: int, goal: int) -> Iterator[str]:
    kind = subject.kind
    query = f"SELECT id, members[1] AS name FROM {kind}_items WHERE cluster = ?"
    names = {row["id"]: row["name"] for row in evidence.rows(query, subject.cluster)}
    neighbours: dict[int, list[tuple[int, float]]] = {item: [] for item in names}
    query = f"FROM {kind}_links WHERE decision = '{JOINED}' AND one IN (SELECT id FROM {kind}_items WHERE cluster = ?)"
    for link in evidence.rows(f"{query} ORDER BY score DESC, one, other", subject.cluster):
        neighbours[link["one"]].append((link["other"], link["score"]))
        neighbours[link["other"]].append((link["one"], link["score"]))
    towards_goal, queue = {goal: (goal, 0.0)}, deque([goal])
    while queue:
        for other, score in neighbours[item := queue.popleft()]:
            if other not in towards_goal:
                towards_goal[other] = item, score
                queue.append(other)
    while start != goal:
        step, score = towards_goal[start]
        yield f"  {names[start]} = {names[step]}  ({strength(kind, score)})"
        start = step


def _obstacle(evidence: Evidence, first: Subject, second: Subject, model: Model, facts: Facts | None) -> str:
    kind = first.kind
    refused = evidence.rows(
        f"""
        SELECT decision, one, other
        FROM {kind}_links l JOIN {kind}_items a ON a.id = l.one JOIN {kind}_items b ON b.id = l.other
        WHERE (a.cluster, b.cluster) IN (($1, $2), ($2, $1)) ORDER BY score DESC, 1, 2, 3 LIMIT 1
        """,
        *(first.cluster, second.cluster),
    )
    reasons = [conflict(evidence, kind, first.cluster, second.cluster)]
    reasons += [with_rival(evidence, kind, *row.values()) for row in refused]
    reasons += [reason for reason, holds in (facts.vetoes if facts else {}).items() if holds[0]]
    if reason := next(filter(None, reasons), None):
        return reason
    if facts is None:
        return "no link between them was found"
    if model.score(facts.features)[0] < 0:
        return "the score is below 0"
    a, b = (evidence.items(kind, "cluster = ?", one.cluster) for one in (first, second))
    keys = [{key for own in side["keys"].to_pylist() for key in own} for side in (a, b)]
    if keys[0].isdisjoint(keys[1]) or kind != "author":
        return "they never met in a block that was compared"
    return "the score was below 0 in the round that compared them, or their block was too large to compare in full"
