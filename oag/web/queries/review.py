"""The review queue: the linker's doubtful decisions that no curator has settled, as questions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oag.curation.decisions import Decision
from oag.etl.kernels.arrays import component_labels
from oag.labelling.questions import Line, Option, Panel, Question
from oag.web.index.reading import Index
from oag.web.models import Entity, Kind, Summary
from oag.web.queries.profiles import read_neighbours
from oag.web.queries.sources import read_records
from oag.web.queries.summaries import find_by_key, find_entity, list_papers, summaries
from oag.web.wording import NOUNS, PLURALS, column_label

LINES_SHOWN = 8
NEIGHBOURS_SHOWN = 4
REASONS = {
    "weak link": "Only a weak link joins these two parts.",
    "tie": "They were kept apart because another candidate fitted just as well.",
    "same name": "They were kept apart, though they have the same name and no identifier tells them apart.",
}


@dataclass(frozen=True)
class Case:
    """A doubtful decision: a weak link within the entity `first_id`, or else two entities that were kept apart."""

    key: str
    kind: Kind
    reason: str
    first_id: int
    second_id: int | None
    n_papers: int
    """The number of papers that would change if the decision is wrong."""
    left_member: str | None
    right_member: str | None


def open_cases(index: Index, decisions: Sequence[Decision], kind: Kind | None = None) -> list[Case]:
    """Return the cases that no decision has settled, the most important first."""
    standing = [decision for decision in decisions if decision.status in ("pending", "applied")]
    group_of = _merged_groups(standing)
    pairs = (decision.entity_ids for decision in standing if decision.action == "keep_apart")
    kept_apart = {frozenset(group_of.get(number, number) for number in pair) for pair in pairs}
    # The index knows nothing of a pending decision, so the evidence about what it changes is out of date.
    pending = [decision for decision in standing if decision.status == "pending"]
    relinked = {decision.entity_ids[0] for decision in pending if decision.action in ("confirm", "split")}
    removed = {decision.entity_ids[0] for decision in pending if decision.action == "take_down"}
    divided = {decision.entity_ids[0] for decision in standing if decision.action in ("split", "move")}
    query = """
        SELECT concat_ws('-', first_id, second_id) AS key, kind, reason, first_id, second_id, n_papers, left_member,
            right_member
        FROM review_cases WHERE $1::VARCHAR IS NULL OR kind = $1
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY reason) = 1 ORDER BY priority DESC, first_id, second_id"""

    def is_open(case: Case) -> bool:
        ids = {case.first_id, case.second_id or case.first_id}
        if case.reason == "same name" and ids & divided:  # The namesake may be the part that a curator split off.
            return False
        groups = frozenset(group_of.get(number, number) for number in ids)
        is_settled = len(groups) == 1 or groups in kept_apart if case.second_id else case.first_id in relinked
        return not is_settled and not ids & removed

    return list(filter(is_open, (Case(*row) for row in index.tuples(query, kind))))


def _merged_groups(decisions: Sequence[Decision]) -> dict[int, int]:
    """Map each id in a merge to a negative number, which it shares with all that a chain of merges joins it to."""
    merges = np.array([decision.entity_ids for decision in decisions if decision.action == "merge"], np.int64)
    ids, ends = np.unique(merges.ravel(), return_inverse=True)
    labels = component_labels(len(ids), ends[::2], ends[1::2]) if len(ids) else ids
    return dict(zip(ids.tolist(), (-1 - labels).tolist(), strict=True))


def smaller_side(index: Index, case: Case) -> list[str]:
    """Return the members that leave an entity if its weak link is cut."""
    query = f"SELECT smaller_side FROM review_cases WHERE first_id = {case.first_id:d} AND second_id IS NULL"
    return list(index.tuples(query)[0][0])


def ask_about(index: Index, case: Case) -> Question:
    """Return the question that settles a case."""
    first = find_entity(index, case.first_id, case.kind)
    if case.second_id:
        panels = [_entity_panel(index, first), _entity_panel(index, find_entity(index, case.second_id, case.kind))]
    else:
        panels = _side_panels(index, first, set(smaller_side(index, case)))
    options = [Option("same", Line(f"The same {NOUNS[case.kind]}")), Option("different", Line("Different"))]
    return Question(case.key, f"Is this one {NOUNS[case.kind]}, or two {PLURALS[case.kind]}?", "one", panels, options)


def _paper_line(paper: Summary) -> Line:
    detail = " · ".join(str(part) for part in (paper.detail, paper.venue, paper.year) if part)
    return Line(paper.name or "Untitled", detail, paper.id)


def _entity_panel(index: Index, entity: Entity) -> Panel:
    """Describe a whole entity, by its values, its closest neighbours and its most cited papers."""
    if entity.kind == "paper":
        facts = {"Authors": summaries(index, [entity.id])[entity.id].detail}
        facts |= {column_label(name): entity.values[name] for name in ("year", "venue", "doi")}
        facts["Records"] = ", ".join(record.heading for record in read_records(index, entity))
        return Panel(entity.name or "Untitled", entity.id, {label: str(text) for label, text in facts.items() if text})
    values, neighbours = entity.values, read_neighbours(index, entity.id)
    facts = {"Papers": f"{values['n_papers']:,}"}
    if values["first_year"]:
        facts["Years"] = f"{values['first_year']}–{values['last_year']}"
    columns = ("orcid", "ror", "issn", "kind", "city", "country")
    facts |= {column_label(name): values[name] for name in columns if values.get(name)}
    for kind in ("affiliation", "author", "venue"):
        if names := [neighbour.name or "" for neighbour in neighbours.get(kind, [])[:NEIGHBOURS_SHOWN]]:
            facts[PLURALS[kind].capitalize()] = "; ".join(names)
    papers = list_papers(index, entity, "papers", size=LINES_SHOWN).items
    return Panel(entity.name or "Unnamed", entity.id, facts, list(map(_paper_line, papers)))


def _side_panels(index: Index, entity: Entity, smaller: set[str]) -> list[Panel]:
    """Describe the two parts that an entity would fall into if its weakest link were cut."""
    query = f"SELECT member, label, uses FROM members WHERE owner_id = {entity.id:d} ORDER BY uses DESC, hash(member)"
    members, panels = index.tuples(query), []
    records = {one.heading: one.values for one in read_records(index, entity)} if entity.kind == "paper" else {}
    for side in ([row for row in members if (row[0] in smaller) == is_smaller] for is_smaller in (False, True)):
        if entity.kind == "paper":
            values = records.get(side[0][0], {})
            facts = {
                "Records": ", ".join(member for member, _, _ in side),
                "Authors": ", ".join(values.get("authors", ())),
            }
            facts |= {column_label(name): str(values.get(name, "")) for name in ("year", "venue", "doi", "kind")}
            panels.append(Panel(values.get("title", side[0][1]), entity.id, {k: v for k, v in facts.items() if v}))
        elif entity.kind == "author":
            papers = _papers_of_mentions(index, [member for member, _, _ in side[:LINES_SHOWN]])
            panels.append(Panel(side[0][1].partition(", on ")[0], entity.id, {"Papers": f"{len(side):,}"}, papers))
        else:
            names = [Line(label, f"used {uses:,} times") for _, label, uses in side[:LINES_SHOWN]]
            facts = {"Names": f"{len(side):,}", "Uses": f"{sum(uses for _, _, uses in side):,}"}
            panels.append(Panel(side[0][1], entity.id, facts, names))
    return panels


def _papers_of_mentions(index: Index, mentions: Sequence[str]) -> list[Line]:
    """Return a line for the paper of each mention, such as `mag:1234#2`."""
    records = (mention.rpartition("#")[0].split(":", 1) for mention in mentions)
    ids = [number for source, key in records for scheme, number in find_by_key(index, key) if scheme == source]
    return [_paper_line(found) for found in summaries(index, ids).values() if found.kind == "paper"]
