"""Find the linker's doubtful decisions, and rank them for the review queue.

A case's priority is the number of papers that would change if the decision were wrong, times the probability that it
is. For a link that the linker made, that probability follows from the link's score. For two entities that it kept
apart without evidence either way, it is taken as `UNDECIDED`.
"""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from oag.etl.kernels.arrays import component_labels
from oag.etl.link.greedy import JOINED, TIE
from oag.graph.duckdb.connection import fetch_dicts
from oag.graph.duckdb.text import alphanumeric
from oag.graph.lake.layout import Json
from oag.graph.schema.tables import LONG, TEXT

MAX_CASES = 200
"""The number of cases of each kind of entity and each reason."""
MAX_DOUBTFUL_SCORE = 3.0
"""A link with a higher score has a probability of over 95%, and is not reviewed."""
UNDECIDED = 0.25
MAX_NAMESAKES = 20
"""Where more entities than this have one name, the name is no evidence that two of them are the same."""

CASES = pa.schema([
    ("priority", pa.float64()), ("kind", TEXT), ("reason", TEXT), ("first_id", LONG), ("second_id", LONG),
    ("n_papers", LONG), ("score", pa.float64()), ("left_member", TEXT), ("right_member", TEXT),
    ("smaller_side", pa.list_(TEXT)),
])  # fmt: skip
"""A case. One about a weak link has no `second_id`, and lists the members that would leave if the link were cut."""

# A change to a paper also changes the references of the papers that cite it.
_SIZES = "(SELECT id, n_papers FROM web.entities UNION ALL SELECT paper_id, 1 + n_citations FROM web.papers)"
_WEAK_LINKS = f"""
    SELECT owner_id, kind, score, n_papers
    FROM (
        SELECT owner_id, kind, min(score) AS score FROM web.links
        WHERE is_weakest AND decision = '{JOINED}' AND score < {MAX_DOUBTFUL_SCORE} GROUP BY 1, 2
    ) JOIN {_SIZES} ON id = owner_id
    QUALIFY row_number() OVER (PARTITION BY kind ORDER BY n_papers / (1 + exp(score)) DESC, id) <= {MAX_CASES}"""
_TIES = f"SELECT DISTINCT kind, owner_id, other_id FROM web.links WHERE decision = '{TIE}' AND owner_id < other_id"
# Entities with one name, and no identifier, country or shared paper that tells them apart. Two people must also have
# the same main institution.
_NAMESAKES = f"""
    WITH named AS (
        SELECT id, kind, {alphanumeric("name")} AS name, main_institution, values_json ->> 'country' AS country,
            coalesce(values_json ->> 'orcid', values_json ->> 'ror', values_json ->> 'issn') AS identifier
        FROM web.entities LEFT JOIN (
            SELECT owner_id AS id, arg_max(id, (n_papers, id)) AS main_institution FROM web.neighbours
            WHERE relation = 'affiliation' AND owner_id IN (SELECT author_id FROM authors) GROUP BY 1
        ) USING (id)
        WHERE kind IN ('venue', 'affiliation') OR main_institution IS NOT NULL
    ), few AS (FROM named QUALIFY count(*) OVER (PARTITION BY kind, name, main_institution) <= {MAX_NAMESAKES})
    SELECT a.kind, a.id, b.id FROM few a JOIN few b USING (kind, name)
    WHERE a.id < b.id AND a.main_institution IS NOT DISTINCT FROM b.main_institution
        AND (a.identifier != b.identifier OR a.country != b.country) IS NOT TRUE
        AND (a.id, b.id) NOT IN (SELECT (owner_id, id) FROM web.neighbours WHERE relation = 'author')
        AND (a.id, b.id) NOT IN (SELECT (owner_id, other_id) FROM web.links WHERE owner_id != other_id)"""


def find_review_cases(db: DuckDBPyConnection) -> pa.Table:
    """Return the cases to review, as `CASES`, from the index's other tables."""
    cases = [_weak_link_case(db, row) for row in list(fetch_dicts(db.execute(_WEAK_LINKS)))]
    for reason, pairs in (("tie", _TIES), ("same name", _NAMESAKES)):
        query = f"""
            SELECT kind, first_id, second_id, least(a.n_papers, b.n_papers) AS n_papers
            FROM ({pairs}) t(kind, first_id, second_id)
                JOIN {_SIZES} a ON a.id = first_id JOIN {_SIZES} b ON b.id = second_id
            QUALIFY row_number() OVER (
                PARTITION BY kind ORDER BY least(a.n_papers, b.n_papers) DESC, first_id, second_id
            ) <= {MAX_CASES}"""
        rows = fetch_dicts(db.execute(query))
        cases += [row | {"reason": reason, "priority": UNDECIDED * row["n_papers"]} for row in rows]
    return pa.Table.from_pylist([case for case in cases if case and case["n_papers"]], CASES)


def _weak_link_case(db: DuckDBPyConnection, entity: Json) -> Json | None:
    """Cut an entity's weakest links, and describe the largest part that comes away from the rest."""
    entity_id = entity["owner_id"]
    members = f"SELECT member, sum(uses) FROM web.members WHERE owner_id = {entity_id} GROUP BY 1 ORDER BY 1"
    uses = dict(db.execute(members).fetchall())
    links = db.execute(f"""
        WITH own AS (SELECT item, member FROM web.members WHERE owner_id = {entity_id})
        SELECT x.member, y.member, score FROM web.links JOIN own x ON x.item = a JOIN own y ON y.item = b
        WHERE owner_id = {entity_id} AND decision = '{JOINED}' ORDER BY score DESC, 1, 2""").fetchall()
    row_of = {member: row for row, member in enumerate(uses)}
    strong = np.array([(row_of[a], row_of[b]) for a, b, score in links if score > entity["score"] + 0.001], np.int32)
    part_of = component_labels(len(uses), *strong.reshape(-1, 2).T)
    sizes = np.bincount(part_of, list(uses.values()))
    if len(sizes) < 2:
        return None
    part = np.argsort(-sizes, kind="stable")[1]
    side = {member for member, row in row_of.items() if part_of[row] == part}
    if not (link := next(((a, b) for a, b, _ in links if (a in side) != (b in side)), None)):
        return None
    n_papers = entity["n_papers"]
    if entity["kind"] != "paper":
        n_papers = round(n_papers * sizes[part] / max(sizes.sum(), 1))
    case = {"kind": entity["kind"], "reason": "weak link", "first_id": entity_id, "n_papers": n_papers}
    evidence = {"score": entity["score"], "left_member": link[0], "right_member": link[1], "smaller_side": sorted(side)}
    return case | evidence | {"priority": n_papers / (1 + np.exp(entity["score"]))}
