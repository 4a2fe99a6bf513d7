"""Paper influence: which papers of one venue and year will stand the test of time?

A row is a *group*: the candidate papers of one venue and year. Its *winners* received an award, or were cited most.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.logs import PAPER_HEADINGS, LogFormat
from oag.benchmarks.files import InputFiles, RejectCounter, as_json
from oag.benchmarks.reading import Flag, Id, Number, Row, read_json
from oag.benchmarks.sampling import hash_shuffle
from oag.benchmarks.sets import UNSPLIT, BenchmarkSet, Splits, all_rows, keep_listed_papers
from oag.benchmarks.task import TEXTS, Metrics, Problems, Task, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common import forecasts
from oag.benchmarks.tasks.common.papers import PAPERS, as_official_record
from oag.errors import InputError
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import average_precision, mean

CITATION_YEARS = 10
"""In a group with an award, a method sees at most this many years of citations, and none from the award's year on."""
GROUP_YEARS = 5
"""Without awards, the groups come from this many years up to the cut-off."""
MIN_GROUP_SIZE, MAX_GROUP_SIZE = 5, 500
AWARDS = LogFormat({"paper": PAPER_HEADINGS, "award_year?": "awarded award_date"}, time_columns=("award_year",))

# Three choices of the step `@eligible`: all works with a venue, those whose venue and year have an award, and the
# previous choice with all of a year's venues taken as one.
_ALL_WORKS = "SELECT work, venue, year, is_held_out FROM @work_venues JOIN @works USING (work)"
_WORKS_IN_AWARD_GROUPS = f"""
    WITH w AS ({_ALL_WORKS})
    SELECT * FROM w SEMI JOIN (SELECT * FROM w SEMI JOIN @awards ON work = paper_work) USING (venue, year)"""
_AS_ONE_VENUE = "SELECT work, '' AS venue, year, is_held_out FROM @eligible"

# Two choices of the step `@candidates`: the winners are a group's most cited tenth after the cut-off, or have awards.
_GROUP = "venue, year, is_held_out"
_GROUP_ID = f"concat({sql.opaque_id('venue')}, '_', year) AS id"
_BY_CITATIONS = f"""
    WITH later AS (SELECT cited AS work, count(*) AS later FROM @cites WHERE year > @cutoff AND year <= @end GROUP BY 1)
    SELECT work, year, is_held_out, {_GROUP_ID}, @cutoff AS cutoff,
        later > 0 AND rank() OVER (PARTITION BY {_GROUP} ORDER BY later DESC)
            <= ceil(count(*) OVER (PARTITION BY {_GROUP}) / 10) AS wins
    FROM ({sql.top_rows("@eligible", _GROUP, sql.random_key("work"), MAX_GROUP_SIZE)}) LEFT JOIN later USING (work)
    WHERE year <= @cutoff AND year > @cutoff - {GROUP_YEARS}"""
_BY_AWARDS = f"""
    WITH winners AS (
        SELECT paper_work AS work, true AS wins, year(timestamp_seconds(min(award_year))) AS award
        FROM @awards GROUP BY 1
    ), labelled AS (SELECT * FROM @eligible LEFT JOIN winners USING (work))
    SELECT work, year, is_held_out, wins, {_GROUP_ID},
        greatest(year, least(year + {CITATION_YEARS - 1}, min(award) OVER (PARTITION BY venue, year) - 1)) AS cutoff
    FROM ({sql.top_rows("labelled", _GROUP, f"wins DESC, {sql.random_key('work')}", MAX_GROUP_SIZE)})
    WHERE year IS NOT NULL"""

# The citations of the candidates, and a sample of the citations of their citers. None is later than its cut-off.
_CITATIONS = f"""
    WITH candidates AS (SELECT w.work, cutoff FROM @groups LATERAL VIEW explode(works) AS w), direct AS (
        SELECT citing, cited, year, cutoff FROM @cites JOIN candidates ON cited = work WHERE year <= cutoff
    ), citers AS (
        SELECT citing AS work, max(cutoff) AS cutoff FROM direct ANTI JOIN candidates ON citing = work GROUP BY 1
    )
    SELECT {sql.opaque_id("citing")} AS citing_id, {sql.opaque_id("cited")} AS cited_id, year FROM (
        SELECT citing, cited, year FROM direct UNION ALL (
            SELECT citing, cited, year FROM @cites JOIN citers ON cited = work WHERE year <= cutoff
            ORDER BY {sql.random_key("citing", "cited")} LIMIT 10 * @rows_x10
        )
    )"""


def _groups_query(pool: str) -> str:
    """Return a query for a sample of venue-years, each with its papers and its winners (awarded or most cited).

    A venue-year needs `MIN_GROUP_SIZE` papers that meet the SQL condition `pool`, of which some but at most half win.
    """
    return f"""
        SELECT id, year, cutoff, {sql.WORK_LIST} AS works, {sql.sorted_set(sql.PAPER_ID, "wins")} AS winners
        FROM @candidates WHERE {pool} GROUP BY id, year, cutoff
        HAVING count(*) >= {MIN_GROUP_SIZE} AND size(winners) BETWEEN 1 AND count(*) / 2
        ORDER BY {sql.random_key("id")} LIMIT @rows_div20"""


class Award(BaseModel):
    """A record of an official list of test-of-time awards."""

    mag_id: Id
    award_year: int


class PaperInfluence(Task):
    """The task of ranking the papers of one venue and year by future influence, from citations up to a cut-off year."""

    name, family, metric, row_noun = "paper-influence", forecasts.FAMILY, "map", "venue and year"
    inputs = pa.schema({"id": TEXT, "year": INT, "cutoff": INT, "papers": TEXTS})
    answers = pa.schema({"winners": TEXTS})
    tables = {"papers": PAPERS, "citations": pa.schema({"citing_id": TEXT, "cited_id": TEXT, "year": INT})}
    prediction_type = dict[Id, Number]
    expected_files = "venue_year_to_candidates_{train,test}.json, with dpv12_last.json or papers.jsonl"

    def read_official(self, files: InputFiles) -> TaskData | None:
        unsplit = files.find_for_split(UNSPLIT, r"venue_year_to_candidates\.json")
        if not (paths := files.find_splits(r"venue_year_to_candidates_{}\.json") or unsplit):
            return None
        award_files = files.find_all(r"tot_papers.*\.json", is_companion=True)
        award_year = {a.mag_id: a.award_year for file in award_files for a in files.read_records(file, Award)}

        def make_row(group: str, labels: dict[str, bool]) -> Row:
            """Return the row of one `VENUE_YEAR`: its shuffled papers, its winners and its cut-off year."""
            if not (match := re.fullmatch(r".*_(\d{4})", group)):
                raise InputError(f"{files.folder}: the group {group!r} is not named VENUE_YEAR")
            year, winners = int(match[1]), sorted(paper for paper, wins in labels.items() if wins)
            end = min([year + CITATION_YEARS, *(award_year[paper] for paper in winners if paper in award_year)])
            papers = hash_shuffle(labels, files.seed)
            return {"id": group, "year": year, "cutoff": max(year, end - 1), "papers": papers, "winners": winners}

        splits = {
            split: [make_row(*group) for group in read_json(file, dict[str, dict[str, Flag]]).items()]
            for split, file in paths.items()
        }
        cutoffs = {paper: row["cutoff"] for row in all_rows(splits) for paper in row["papers"]}
        graph = files.require("dpv12_last.json or papers.jsonl", r"dpv12_last\.json|papers\.jsonl")
        papers, direct, citers = _scan_citations(cutoffs, forecasts.read_citation_graph(files, graph))
        _, indirect, _ = _scan_citations(citers, forecasts.read_citation_graph(RejectCounter(), graph))
        return TaskData(splits, tables={"papers": papers, "citations": direct + indirect})

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            labels = [{paper: int(paper in row["winners"]) for paper in row["papers"]} for row in rows]
            yield f"venue_year_to_candidates_{split}.json", self.format_submission(rows, labels)
            awards = [{"mag_id": paper, "award_year": row["cutoff"] + 1} for row in rows for paper in row["winners"]]
            yield f"tot_papers_{split}.json", as_json(awards)
        records = defaultdict[str, Row](dict, {p["paper_id"]: as_official_record(p) for p in benchmark.table("papers")})
        for edge in benchmark.table("citations"):
            records[edge["citing_id"]] |= {"id": edge["citing_id"], "year": edge["year"]}
            records[edge["citing_id"]].setdefault("references", []).append(edge["cited_id"])
        yield "dpv12_last.json", as_json(list(records.values()))

    def build(self, context: BuildContext) -> TaskData:
        if context.settings.awards:
            context.load_log("awards", context.settings.awards, AWARDS)
            eligible, candidates, labels = _WORKS_IN_AWARD_GROUPS, _BY_AWARDS, "the user's list of awards"
        else:
            cutoff, end = forecasts.set_forecast_years(context)
            eligible, candidates = _ALL_WORKS, _BY_CITATIONS
            labels = f"derived: the winners are the 10% of papers most cited from {cutoff + 1} to {end}"

        def make_groups(works: str) -> None:
            """Group the papers of the query `works` by venue and year, with their winners, and save as `@groups`."""
            context.step("eligible", works)
            context.step("candidates", candidates)
            context.step("groups", sql.in_both_pools(_groups_query))

        make_groups(eligible)
        if not context.has_enough_held_out("groups", "id"):
            labels += "; a year's venues are taken together"
            make_groups(_AS_ONE_VENUE)
        context.require_rows("groups", f"no venue and year has {MIN_GROUP_SIZE} papers and a winner")
        splits = self.split_pools(context.rows("SELECT *, works.paper_id AS papers FROM @groups"), context.seed)
        papers = keep_listed_papers(context.table(sql.papers("SELECT inline(works) FROM @groups")), splits)
        return TaskData(splits, labels, {"papers": papers, "citations": context.table(_CITATIONS)})

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        return check_list("paper", list(prediction), set(row["papers"]), require_all=True)

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the mean average precision with which the winning papers of each venue and year are ranked.

        The official code averages over venue-years (`map`), and the OAG-Bench paper over venues (`map_over_venues`).
        """
        by_venue = defaultdict(list)
        for row, score_of in zip(rows, predictions, strict=True):
            if row["winners"]:
                precision = average_precision(list(score_of.values()), [paper in row["winners"] for paper in score_of])
                by_venue[row["id"].rpartition("_")[0]].append(precision)
        return {
            "map": mean([precision for precisions in by_venue.values() for precision in precisions]),
            "map_over_venues": mean([sum(precisions) / len(precisions) for precisions in by_venue.values()]),
        }


def _scan_citations(cutoffs: dict[str, int], graph: Iterable[Row]) -> tuple[list[Row], list[Row], dict[str, int]]:
    """Collect the citations of the papers in `cutoffs`, each up to its cut-off year, in one pass over the graph.

    Return those papers, the citations, and the latest such cut-off of each other citing paper.
    """
    papers, edges, citers = [], [], dict[str, int]()
    for paper in graph:
        paper_id, year = paper["paper_id"], paper["year"]
        if paper_id in cutoffs:
            papers.append(paper)
        for cited in set(paper["references"]) & cutoffs.keys():
            if year and year <= cutoffs[cited]:
                edges.append({"citing_id": paper_id, "cited_id": cited, "year": year})
                citers[paper_id] = max(citers.get(paper_id, 0), cutoffs[cited])
    return papers, edges, {citer: cutoff for citer, cutoff in citers.items() if citer not in cutoffs}
