"""Author alignment: are two sources' authors one person? Each side is a name and some papers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Row, document
from oag.benchmarks.sets import Set, lot
from oag.benchmarks.task import TEXTS, WHOLE, Data, Parts, Written, of_listed_papers
from oag.benchmarks.tasks.alignment import Alignment
from oag.benchmarks.tasks.common.negatives import Match, swaps
from oag.benchmarks.tasks.common.papers import PAPERS, as_record, paper_of, papers_by_id
from oag.etl.normalize.folding import fold
from oag.graph.schema.tables import HOMONYM_NUMBER

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

NAMESAKES = 10
"""So many authors of one surname and initial are taken."""
_HOMONYM = re.compile(HOMONYM_NUMBER)
_PROFILES = {"left": "aminer_ego_author_attr_dict.json", "right": "dblp_ego_author_attr_dict.json"}
_MAP = "aminer_to_dblp_paper_map.json"

# Shared papers prove the match, so they would give it away: the sides get different halves of all papers.
_IS_LEFT = f"pmod({sql.lot('work', repr('side'))}, 2) = 0"
_PAPER = f"struct({sql.opaque('work', 'place')} AS paper_id, work, place AS hidden)"
_MATCHES = """
    SELECT id, person, key, left, right, is_held_out,
        left_papers.paper_id AS left_papers, right_papers.paper_id AS right_papers
    FROM @sides"""


def _sides(pool: str, key: str = "concat(surname, '_', left(block, 1))") -> str:
    """A query for author ids and their DBLP people, each side with papers of one pool. All papers prove the match."""
    return f"""
        WITH keyed AS (
            SELECT *, {key} AS key
            FROM @slots JOIN (SELECT work, {pool} AS is_shown FROM @works) USING (work)
            WHERE person IS NOT NULL AND main = 'dblp'
        ), lefts AS (
            SELECT o.id, min(person) AS person, mode(o.name, true) AS left,
                slice({sql.listed(_PAPER, f"is_shown AND {_IS_LEFT}")}, 1, {sql.MOST_PAPERS}) AS left_papers
            FROM keyed LATERAL VIEW explode(others) AS o
            GROUP BY 1 HAVING count(DISTINCT person) = 1 AND bool_or(o.by_doi) AND size(left_papers) > 0
        ), rights AS (
            SELECT person, min(key) AS key, mode(name, true) AS right,
                slice({sql.listed(_PAPER, f"is_shown AND NOT {_IS_LEFT}")}, 1, {sql.MOST_PAPERS}) AS right_papers
            FROM keyed GROUP BY 1 HAVING size(right_papers) > 0
        ), matches AS (SELECT * FROM lefts JOIN rights USING (person)), keys AS (
            SELECT key FROM matches GROUP BY 1 HAVING count(DISTINCT person) > 1 ORDER BY {sql.lot("key")} LIMIT @few
        )
        {sql.first("(SELECT * FROM matches SEMI JOIN keys USING (key))", "key", sql.lot("id"), NAMESAKES)}"""


class Profile(BaseModel):
    name: str | None = None
    pubs: list[Id] = []


class Authorship(BaseModel):
    doi: Id
    year: int | None = None
    ieee_id: Id
    ieee_name: str
    dblp_name: str


class Authors(Alignment):
    name, kind = "author-alignment", "author"
    inputs = pa.schema([*Alignment.inputs, ("left_papers", TEXTS), ("right_papers", TEXTS)])
    tables = {"papers": PAPERS}
    files = "author_alignment_{train,test}_pairs.json with both sides' profiles, or VisPubData's authorships.tsv"
    sides = ("aminer", "dblp")

    def read(self, files: Files) -> Data | None:
        if file := files.find(r"authorships\.tsv"):
            return _of_authorships(
                files, list(files.rows(file, dict.fromkeys(Authorship.model_fields, ""), Authorship))
            )
        if not (splits := self.official(files)):
            return None
        known = {side: document(files.needed(name), dict[str, Profile]) for side, name in _PROFILES.items()}
        same = document(file, dict[str, Id]) if (file := files.beside(re.escape(_MAP))) else {}
        rows = [row for some in splits.values() for row in some]
        for row in rows:
            for side, profiles in known.items():
                files.count("sides without a profile", row[side] not in profiles)
                profile = profiles.get(row[side], Profile())
                row[f"{side}_papers"] = sorted({same.get(paper, paper) for paper in profile.pubs})
                row[side] = profile.name or _HOMONYM.sub("", row[side])
        wanted = {paper for row in rows for side in known for paper in row[f"{side}_papers"]}
        papers = papers_by_id(files, [file], wanted) if (file := files.beside(r"papers\.json")) else {}
        # The official files know a paper by its DBLP key alone, which begins with its venue.
        bare = (paper_of(key, {"venue": key.rpartition("/")[0]}) for key in wanted - papers.keys())
        return Data(splits, tables={"papers": [*papers.values(), *bare]})

    def export(self, exam: Set, parts: Parts) -> Written:
        yield from super().export(exam, parts)
        for side, name in _PROFILES.items():
            rows = (row for some in parts.values() for row in some)
            yield name, as_json({row["id"]: {"name": row[side], "pubs": row[f"{side}_papers"]} for row in rows})
        yield _MAP, as_json({paper["paper_id"]: paper["paper_id"] for paper in exam.table("papers")})
        yield "papers.json", as_json({paper["paper_id"]: as_record(paper) for paper in exam.table("papers")})

    def build(self, shop: "Workshop") -> Data:
        labels = "derived: an author id is the DBLP person who stands in its place on papers with the same DOI"
        shop.step("sides", sql.in_both_pools(_sides))
        if not shop.has_enough_held_out("sides", "key"):
            labels += "; a negative need share only the surname"
            shop.step("sides", sql.in_both_pools(partial(_sides, key="surname")))
        shop.need("sides", "no DOI ties another source's author id to a DBLP person who has a near namesake")
        matches, seed = shop.table(_MATCHES).to_pylist(), shop.settings.seed
        pools = ([one for one in matches if one["is_held_out"] == pool] for pool in (True, False))
        splits = self.divide_pools([row for pool in pools for row in _pairs(pool, seed)], seed)
        # A byline is DBLP's, so the author's own name in it would be the right side's spelling.
        papers = sql.papers("SELECT inline(concat(left_papers, right_papers)) FROM @sides", shown="place <> hidden")
        shown = of_listed_papers(shop.table(papers), splits, ("left_papers", "right_papers"))
        return Data(splits, labels, {"papers": shown})

    def written(self, row: Row) -> tuple[str, str]:
        return row["id"], row["id"]

    def group(self, row: Row) -> object:
        return _surname(row["right"])


def _surname(name: str) -> str:
    return fold(_HOMONYM.sub("", name)).rpartition(" ")[2]


def _pairs(matches: Iterable[Row], seed: int) -> Iterator[Row]:
    """From each author `id` with its `person`. Sides are swapped only among those of one `key`."""
    by_key = defaultdict(list)
    for one in sorted(matches, key=lambda one: lot(seed, one["id"])):
        by_key[one["key"]].append(one)
    for some in by_key.values():
        for a, b, is_one in swaps([Match(one["left"], one["right"], [one["person"]]) for one in some]):
            right = {name: some[b][name] for name in ("right", "right_papers")}
            yield some[a] | right | {"id": lot(seed, some[a]["id"], some[b]["id"]).hex()[:16], "match": is_one}


def _of_authorships(files: Files, signed: list[Authorship]) -> Data:
    bylines, names, linked = defaultdict(list), {}, defaultdict(set)
    for one in signed:
        bylines[one.doi].append(one)
        names[one.ieee_id] = one.ieee_name
        linked[one.ieee_id].add(one.dblp_name)
    papers, held = [], defaultdict(list)
    for doi, byline in bylines.items():
        is_left = lot(files.seed, doi)[0] % 2 == 0
        for at, one in enumerate(byline):
            others = [o.ieee_name if is_left else _HOMONYM.sub("", o.dblp_name) for o in byline if o is not one]
            papers.append(paper_of(key := lot(files.seed, doi, at).hex()[:16], {"year": one.year, "authors": others}))
            held[is_left, one.ieee_id if is_left else one.dblp_name].append(key)
    matches = [
        {"id": author, "person": name, "key": _surname(name), "left": names[author], "right": _HOMONYM.sub("", name)}
        | {"left_papers": sorted(held[True, author]), "right_papers": sorted(held[False, name])}
        for author, (name, *more) in linked.items()
        if not more and {(True, author), (False, name)} <= held.keys()
    ]
    rows = list(_pairs(matches, files.seed))
    files.count("author ids that lack one name, a rival, or a paper on each side", len(linked) - len(rows) // 2)
    used = {key for row in rows for key in (*row["left_papers"], *row["right_papers"])}
    labels = "derived: an IEEE author id is the DBLP name in its place on a paper with the same DOI"
    return Data({WHOLE: rows}, labels, {"papers": [paper for paper in papers if paper["paper_id"] in used]})
