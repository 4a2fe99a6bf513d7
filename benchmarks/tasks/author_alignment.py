"""Author alignment: are two authors from different sources the same person?

Each side of a pair is a name and some papers. The right side is a DBLP person, and the left is from another source.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Id, Row, read_json
from oag.benchmarks.sampling import hashed_id, seeded_hash
from oag.benchmarks.sets import UNSPLIT, BenchmarkSet, Splits, all_rows, keep_listed_papers, listed_papers
from oag.benchmarks.task import TEXTS, TaskData, TextFiles
from oag.benchmarks.tasks.alignment import Alignment
from oag.benchmarks.tasks.common.negatives import Match, pairs_with_negatives
from oag.benchmarks.tasks.common.papers import PAPERS, format_papers_json, make_paper, read_papers_json
from oag.etl.normalize.folding import fold
from oag.graph.schema.tables import HOMONYM_NUMBER

MAX_AUTHORS_PER_KEY = 10
_PAPER_COLUMNS = ("left_papers", "right_papers")
_PROFILE_FILES = {"left": "aminer_ego_author_attr_dict.json", "right": "dblp_ego_author_attr_dict.json"}
_PAPER_MAP_FILE = "aminer_to_dblp_paper_map.json"

# Shared papers prove a match, and so would reveal it. The two sides therefore get disjoint random halves of all works.
_IS_LEFT = f"pmod({sql.random_key('work', repr('side'))}, 2) = 0"
# Each author of a work gets a copy of it with its own id, in which that author (`hidden_index`) is hidden.
_PAPER = f"struct({sql.opaque_id('work', 'author_index')} AS paper_id, work, author_index AS hidden_index)"
_MATCHES = """
    SELECT id, person, key, left, right, is_held_out,
        left_papers.paper_id AS left_papers, right_papers.paper_id AS right_papers FROM @sides"""


def _sides_query(pool: str, key: str = "concat(surname, '_', left(name_key, 1))") -> str:
    """Return a query that pairs other sources' author ids (left) with their DBLP people (right), each with papers.

    `pool` is the SQL condition on the papers that are listed, but all papers count as proof of a match. Negatives will
    be made among the people who share a `key`, by default the surname and initial, so only keys with several people are
    kept.
    """
    return f"""
        WITH keyed AS (
            SELECT *, {key} AS key FROM @mentions JOIN (SELECT work, {pool} AS in_pool FROM @works) USING (work)
            WHERE person IS NOT NULL AND main_source = 'dblp'
        ), lefts AS (
            SELECT o.id, min(person) AS person, mode(o.name, true) AS left, slice(
                {sql.sorted_set(_PAPER, f"in_pool AND {_IS_LEFT}")}, 1, {sql.MAX_PAPERS_PER_PERSON}) AS left_papers
            FROM keyed LATERAL VIEW explode(other_ids) AS o
            GROUP BY 1 HAVING count(DISTINCT person) = 1 AND bool_or(o.by_doi) AND size(left_papers) > 0
        ), rights AS (
            SELECT person, min(key) AS key, mode(name, true) AS right, slice(
                {sql.sorted_set(_PAPER, f"in_pool AND NOT {_IS_LEFT}")}, 1, {sql.MAX_PAPERS_PER_PERSON}) AS right_papers
            FROM keyed GROUP BY 1 HAVING size(right_papers) > 0
        ), matches AS (SELECT * FROM lefts JOIN rights USING (person)), sampled AS (
            SELECT * FROM matches SEMI JOIN (
                SELECT key FROM matches GROUP BY 1 HAVING count(DISTINCT person) > 1
                ORDER BY {sql.random_key("key")} LIMIT @rows_div20
            ) USING (key)
        )
        {sql.top_rows("sampled", "key", sql.random_key("id"), MAX_AUTHORS_PER_KEY)}"""


class Profile(BaseModel):
    """An author in one of the official profile files."""

    name: str | None = None
    pubs: list[Id] = []


class Authorship(BaseModel):
    """A row of VisPubData's `authorships.tsv`: one author of one paper, according to both IEEE and DBLP."""

    doi: Id
    year: int | None = None
    ieee_id: Id
    ieee_name: str
    dblp_name: str


class AuthorAlignment(Alignment):
    """Are two authors, each given by a name and some papers, the same person?"""

    name, kind = "author-alignment", "author"
    inputs = pa.schema([*Alignment.inputs, ("left_papers", TEXTS), ("right_papers", TEXTS)])
    tables = {"papers": PAPERS}
    expected_files = (
        "author_alignment_{train,test}_pairs.json with both sides' profiles, or VisPubData's authorships.tsv"
    )
    side_keys = ("aminer", "dblp")

    def official_sides(self, row: Row) -> tuple[str, str]:
        """Return the keys under which an export stores the row's two profiles."""
        return row["id"], row["id"]

    def read_official(self, files: InputFiles) -> TaskData | None:
        if file := files.find(r"authorships\.tsv"):
            return _read_authorships(files, files.read_rows(file, Authorship))
        if not (splits := self.read_pair_files(files)):
            return None
        profiles = {side: read_json(files.require(name), dict[str, Profile]) for side, name in _PROFILE_FILES.items()}
        dblp_key = read_json(file, dict[str, Id]) if (file := files.find_companion(re.escape(_PAPER_MAP_FILE))) else {}
        for row in all_rows(splits):
            for side in profiles:
                files.count("sides without a profile", row[side] not in profiles[side])
                profile = profiles[side].get(row[side], Profile())
                row[f"{side}_papers"] = sorted({dblp_key.get(paper, paper) for paper in profile.pubs})
                row[side] = profile.name or _strip_homonym_number(row[side])
        wanted = listed_papers(all_rows(splits), _PAPER_COLUMNS)
        papers = read_papers_json(files, [file], wanted) if (file := files.find_companion(r"papers\.json")) else {}
        # The official files give only a paper's DBLP key, which begins with its venue.
        stubs = (make_paper(key, {"venue": key.rpartition("/")[0]}) for key in wanted - papers.keys())
        return TaskData(splits, tables={"papers": [*papers.values(), *stubs]})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        yield from super().export(benchmark, splits)
        rows = all_rows(splits)
        for side, name in _PROFILE_FILES.items():
            yield name, as_json({row["id"]: {"name": row[side], "pubs": row[f"{side}_papers"]} for row in rows})
        yield _PAPER_MAP_FILE, as_json({paper["paper_id"]: paper["paper_id"] for paper in benchmark.table("papers")})
        yield "papers.json", format_papers_json(benchmark)

    def build(self, context: BuildContext) -> TaskData:
        labels = "derived: an author id matches the DBLP person at its position on papers with the same DOI"
        context.step("sides", sql.in_both_pools(_sides_query))
        if not context.has_enough_held_out("sides", "key"):
            labels += "; a negative need share only the surname"
            context.step("sides", sql.in_both_pools(partial(_sides_query, key="surname")))
        context.require_rows("sides", "no DOI connects another source's author id to a DBLP person with a common name")
        matches, seed = context.rows(_MATCHES), context.seed
        pools = ([match for match in matches if match["is_held_out"] == flag] for flag in (True, False))
        splits = self.split_pools([row for pool in pools for row in _make_pairs(pool, seed)], seed)
        # The author lists are DBLP's, so the author's own entry would reveal the right side's spelling. It is hidden.
        selection = "SELECT inline(concat(left_papers, right_papers)) FROM @sides"
        papers = context.table(sql.papers(selection, author_filter="author_index <> hidden_index"))
        return TaskData(splits, labels, {"papers": keep_listed_papers(papers, splits, _PAPER_COLUMNS)})

    def group_key(self, row: Row) -> object:
        return _surname(row["right"])


def _strip_homonym_number(name: str) -> str:
    """Remove the number that DBLP adds to a shared name: `Wei Wang 0001` gives `Wei Wang`."""
    return re.sub(HOMONYM_NUMBER, "", name)


def _surname(name: str) -> str:
    """Return the last word of a name, normalised and without DBLP's number: `Wei Wang 0001` gives `wang`."""
    return fold(_strip_homonym_number(name)).rpartition(" ")[2]


def _make_pairs(matches: Iterable[Row], seed: int) -> Iterator[Row]:
    """Yield labelled rows of two authors: true matches, and false pairs made by swapping their right-hand authors.

    Only matches with the same `key`, such as a surname, are swapped.
    """
    by_key = defaultdict(list)
    for match in sorted(matches, key=lambda match: seeded_hash(seed, match["id"])):
        by_key[match["key"]].append(match)
    for group in by_key.values():
        for a, b, label in pairs_with_negatives([Match(m["left"], m["right"], [m["person"]]) for m in group]):
            right = {column: group[b][column] for column in ("right", "right_papers")}
            yield group[a] | right | {"id": hashed_id(seed, group[a]["id"], group[b]["id"]), "match": label}


def _read_authorships(files: InputFiles, authorships: Iterable[Authorship]) -> TaskData:
    """Derive pairs from VisPubData. Each paper goes at random to the IEEE side (left) or to the DBLP side (right)."""
    bylines, ieee_names, dblp_names = defaultdict(list), {}, defaultdict(set)
    for author in authorships:
        bylines[author.doi].append(author)
        ieee_names[author.ieee_id] = author.ieee_name
        dblp_names[author.ieee_id].add(author.dblp_name)
    papers = []
    left, right = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)  # Each side's papers by author.
    for doi, byline in bylines.items():
        is_left = seeded_hash(files.seed, doi)[0] % 2 == 0
        names = [author.ieee_name if is_left else _strip_homonym_number(author.dblp_name) for author in byline]
        for i, author in enumerate(byline):  # Each author gets a copy of the paper that lists only the co-authors.
            paper_id = hashed_id(files.seed, doi, i)
            papers.append(make_paper(paper_id, {"year": author.year, "authors": names[:i] + names[i + 1 :]}))
            (left[author.ieee_id] if is_left else right[author.dblp_name]).append(paper_id)
    matches = [
        {"id": ieee_id, "left": ieee_names[ieee_id], "left_papers": sorted(left[ieee_id]), "key": _surname(name)}
        | {"person": name, "right": _strip_homonym_number(name), "right_papers": sorted(right[name])}
        for ieee_id, (name, *other_names) in dblp_names.items()
        if not other_names and ieee_id in left and name in right
    ]
    rows = list(_make_pairs(matches, files.seed))
    files.count("author ids that lack one name, a rival, or a paper on each side", len(dblp_names) - len(rows) // 2)
    used = listed_papers(rows, _PAPER_COLUMNS)
    labels = "derived: an IEEE author id matches the DBLP name at its position on a paper with the same DOI"
    return TaskData({UNSPLIT: rows}, labels, {"papers": [paper for paper in papers if paper["paper_id"] in used]})
