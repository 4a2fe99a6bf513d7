"""Explain two entities or records: the features for and against a link, and why they were or were not joined."""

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
from oag.etl.link.linker import Linker, PairComparison
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.rows import Row
from oag.etl.link.scoring import Model
from oag.etl.link.venues.linker import VenueLinker
from oag.graph.lake.layout import MANIFEST, read_manifest
from oag.graph.schema.entities import LINKED_KINDS
from oag.query.explain.evidence import EvidenceReader, Subject
from oag.query.explain.links import describe_link
from oag.query.explain.ties import describe_decision, mark_conflict

MAX_ITEMS_COMPARED = 50
"""The most items of each entity that are scored, to find the closest pair."""
MIN_CONTRIBUTION = 0.05
"""A feature that changes the score by less than this is not listed."""
FEATURE_LABELS = {
    "both_otherwise_unmatched": "neither has another match in its venue and year",
    "log_namesakes": "how rare the name is",
    "name_with_slip": "names differ by a typing error",
    "log_rivals": "number of other profiles with the name",
    "log_rivals_under_initials": "number of other profiles with the initials",
    "log_share_of_name": "share of the papers with the name",
    "log_smaller_size": "papers in the smaller profile",
    "log_larger_size": "papers in the larger profile",
    "log_size_under_common_name": "large profile with a common name",
    "log_size_under_initials": "large profile with only initials",
    "subject_under_initials": "subject similarity, with only initials",
    "log_coauthors": "shared coauthors",
    "log_common_coauthors": "shared coauthors with common names",
    "log_strangers": "many coauthors, none shared",
    "dblp_names_differ_only_in_print": "dblp names differ only in spelling",
    "one_before": "one author in the parent snapshot",
    "two_before": "two authors in the parent snapshot",
    "same_but_for_packaging": "same name apart from boilerplate",
    "log_uses": "how often the name occurs",
}
"""What to print for the features whose names would be unclear to a user. The models store the names."""


def explain_pair(evidence: EvidenceReader, first: Subject, second: Subject) -> Iterator[str]:
    """Yield the lines of `oag explain ID ID`: the features for and against a link, and why it was or was not made."""
    kind, are_joined = first.kind, first.id == second.id
    if kind != second.kind or kind not in LINKED_KINDS:
        kinds = ", ".join(LINKED_KINDS)
        raise InputError(f"cannot compare {kind} with {second.kind}: give two ids of one of these kinds: {kinds}")
    # Compare the exact items that the user named, except that two different people are compared as wholes.
    sides = [
        evidence.items(kind, "id = ?", subject.item)
        if subject.item is not None and (are_joined or kind != "author")
        else evidence.items(kind, "cluster = ?", subject.cluster)
        for subject in (first, second)
    ]
    linker, comparison = _snapshot_linker(evidence, kind), None
    a, b = (side.slice(0, 1).to_pylist()[0] for side in sides)
    if _has_same_features(linker.model, Model.load(f"{kind}s")):
        if kind == "author":
            comparison = _compare_people(evidence, linker, sides, a, b)
        else:
            comparison, (a, b) = _compare_closest_items(linker, sides)
    for subject, item in ((first, a), (second, b)):
        yield f"{kind} {subject.id}  {item['members'][0]}  {item['label']}"
    no_features = "\nThe features cannot be shown, because an earlier release of oag linked this snapshot."
    yield from _list_contributions(linker, comparison) if comparison else [no_features]
    if are_joined:
        yield "Joined:" if a["id"] != b["id"] else "Joined: both ids refer to the same item."
        yield from _list_chain(evidence, first, a["id"], b["id"])
    else:
        yield f"Not joined: {_why_not_joined(evidence, first, second, linker.model, comparison)}."


def _has_same_features(stored: Model, current: Model) -> bool:
    """Whether the snapshot's linking model is of the current type, and has a weight for every current feature.

    If not, as in release 8b17508, the snapshot's evidence may lack the columns that those features need.
    """
    return bool(stored.trees) == bool(current.trees) and stored.weights.keys() >= current.weights.keys()


def _list_contributions(linker: Linker, comparison: PairComparison) -> Iterator[str]:
    """Yield what each feature adds to or takes from the score, largest first, and then the score."""
    base, contributions = linker.model.contributions(comparison.features)
    terms = defaultdict[str, float](float)
    for feature, term in contributions.items():
        terms[linker.feature_groups.get(feature) or FEATURE_LABELS.get(feature, feature)] += term
    ranked = sorted(terms, key=lambda name: -abs(terms[name]))
    for title, sign in (("For", 1), ("Against", -1)):
        yield f"\n{title}"
        names = [name for name in ranked if sign * terms[name] >= MIN_CONTRIBUTION]
        lines = [f"  {terms[name]:+5.1f}  {name.removeprefix('log_').replace('_', ' ')}" for name in names]
        yield from lines or ["  nothing"]
    score = base + sum(terms.values())
    yield f"\nScore {score:+.1f} (base score {base:+.1f}), probability {expit(score):.3f}. A link needs 0 or more."


def _snapshot_linker(evidence: EvidenceReader, kind: str) -> Linker:
    """Return the linker for a kind, with the model that the snapshot was built with."""
    folder = evidence.snapshot.evidence / kind
    model = Model(**(read_manifest(folder / MANIFEST) or {})["model"])
    if kind == "author":
        return AuthorLinker(Frequencies.load(folder), model)
    return {linker.kind: linker for linker in (PaperLinker, VenueLinker, AffiliationLinker)}[kind](model)


def _compare_closest_items(linker: Linker, sides: list[pa.Table]) -> tuple[PairComparison, list[Row]]:
    """Score the records or names of one entity against those of another. Return the best pair's features and rows."""
    a, b = (_without_registry_items(side).slice(0, MAX_ITEMS_COMPARED) for side in sides)
    items = pa.concat_tables([a, b]).combine_chunks()
    left, right = np.divmod(np.arange(len(a) * len(b)), len(b))
    best = [int(np.argmax(linker.model.score(linker.compare(items, left, right + len(a)).features)))]
    left, right = left[best], right[best] + len(a)
    return linker.compare(items, left, right), items.take([*left, *right]).to_pylist()


def _without_registry_items(items: pa.Table) -> pa.Table:
    """Drop the institution names that only a registry has, which the linker never compares, unless none is left."""
    used = items.filter(pc.field("uses") > 0) if "listed_as" in items.column_names else items
    return used if len(used) else items


def _compare_people(evidence: EvidenceReader, linker: Linker, sides: list[pa.Table], a: Row, b: Row) -> PairComparison:
    """Compute the linker's features for two people, from all their mentions and those of others with that name.

    `sides` has the linker's rows for each person, and `a` and `b` are the first row of each.
    """
    same_name = "list_has_any(keys, ?) AND cluster NOT IN (?, ?)"
    others = evidence.items("author", same_name, a["keys"][:1], a["cluster"], b["cluster"])
    items = pa.concat_tables([*sides, others]).combine_chunks()
    return linker.compare(items, np.arange(len(sides[0])), len(sides[0]) + np.arange(len(sides[1])))


def _list_chain(evidence: EvidenceReader, subject: Subject, start: int, goal: int) -> Iterator[str]:
    """Yield a line for each link on the shortest path between two records, mentions or names of one entity."""
    kind = subject.kind
    query = f"SELECT id, members[1] AS name FROM {kind}_items WHERE cluster = ?"
    names = {row["id"]: row["name"] for row in evidence.rows(query, subject.cluster)}
    neighbours = defaultdict(list)
    query = f"FROM {kind}_links WHERE decision = '{JOINED}' AND a IN (SELECT id FROM {kind}_items WHERE cluster = ?)"
    for link in evidence.rows(f"{query} ORDER BY score DESC, a, b", subject.cluster):
        neighbours[link["a"]].append((link["b"], link["score"]))
        neighbours[link["b"]].append((link["a"], link["score"]))
    # Search breadth-first from the goal, so that each item knows its next step towards it.
    towards_goal, queue = {goal: (goal, 0.0)}, deque([goal])
    while queue:
        for other, score in neighbours[item := queue.popleft()]:
            if other not in towards_goal:
                towards_goal[other] = item, score
                queue.append(other)
    while start != goal:
        following, score = towards_goal[start]
        yield f"  {names[start]} = {names[following]}  ({describe_link(kind, score)})"
        start = following


def _why_not_joined(
    evidence: EvidenceReader, first: Subject, second: Subject, model: Model, comparison: PairComparison | None
) -> str:
    """Say why two entities were not merged.

    The first reason that applies is given: conflicting values such as ORCIDs, a refused link, a veto, a low score, or
    blocking.
    """
    kind, clusters = first.kind, (first.cluster, second.cluster)
    query = f"""
        SELECT decision, a, b FROM {kind}_links JOIN {kind}_items x ON x.id = a JOIN {kind}_items y ON y.id = b
        WHERE (x.cluster, y.cluster) IN (($1, $2), ($2, $1)) ORDER BY score DESC, 1, 2, 3 LIMIT 1
    """
    reasons = [mark_conflict(evidence, kind, *clusters)]
    reasons += [describe_decision(evidence, kind, link) for link in evidence.rows(query, *clusters)]
    reasons += [reason for reason, applies in (comparison.vetoes if comparison else {}).items() if applies[0]]
    if reason := next(filter(None, reasons), None):
        return reason
    if comparison is None:
        return "no link between them was found"
    if model.score(comparison.features)[0] < 0:
        return "the score is below 0"
    sides = (evidence.items(kind, "cluster = ?", cluster) for cluster in clusters)
    keys_a, keys_b = (set(pc.list_flatten(side["keys"]).to_pylist()) for side in sides)
    if keys_a.isdisjoint(keys_b) or kind != "author":
        return "they were never compared, because they share no blocking key or their block was too large"
    return "the score was below 0 in the round that compared them, or their block was too large to compare in full"
