"""Scholar interests: predict three tags for a scholar from their papers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any
from unicodedata import normalize

import pyarrow as pa
from pydantic import AfterValidator, BaseModel

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles
from oag.benchmarks.reading import Id, Row, open_text, read_lines, validate_as
from oag.benchmarks.sampling import seeded_hash
from oag.benchmarks.sets import BLIND, UNSPLIT, BenchmarkSet, Splits, all_rows, keep_listed_papers
from oag.benchmarks.task import TEXTS, Metrics, Problems, Submission, Task, TaskData, TextFiles, check_list
from oag.benchmarks.tasks.common.papers import PAPERS, format_tagged_paper, make_paper, read_tagged_papers
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import mean

TAG_COUNT = 3


def _clean_text(text: str) -> str:
    """Return a name or a tag with composed accents and single spaces, so that equal texts compare equal."""
    return " ".join(normalize("NFC", text).split())


Tag = Annotated[str, AfterValidator(lambda tag: _clean_text(tag.lower()))]

# A work's tags are its keywords and its fields of study. Commas are removed, because the official files split on them.
_WORK_TAGS = r"""
    SELECT DISTINCT work, trim(regexp_replace(lower(tag), r'[\s,]+', ' ')) AS tag FROM (
        SELECT work, explode(keywords) AS tag FROM @works
        UNION ALL SELECT paper_id, name FROM @paper_fields JOIN @fields USING (field_id)
    )"""
_WORKS = "SELECT DISTINCT inline(works) FROM @scholars"
_CITATIONS = f"""
    SELECT paper_id AS citing_id, {sql.opaque_id("cited")} AS cited_id FROM ({_WORKS}) JOIN @cites ON citing = work
    ORDER BY {sql.random_key("citing", "cited")} LIMIT 10 * @rows_x10"""


def _scholars_query(pool: str) -> str:
    """Return a query for a sample of scholars, each with their papers and the three commonest tags of those.

    `pool` is the SQL condition on the papers that are used. A tag must occur on at least two papers.
    """
    in_pool = f"(SELECT * FROM @person_works WHERE {pool})"
    return f"""
        WITH authored AS ({sql.top_rows(in_pool, "person", sql.random_key("work"), sql.MAX_PAPERS_PER_PERSON)}),
        tag_counts AS (
            SELECT person, tag, count(*) AS uses
            FROM authored JOIN @work_tags USING (work) GROUP BY 1, 2 HAVING uses > 1
        ), sampled AS (
            SELECT person, {sql.sorted_set("tag")} AS tags
            FROM ({sql.top_rows("tag_counts", "person", f"uses DESC, {sql.random_key('tag')}", TAG_COUNT)})
            GROUP BY 1 HAVING count(*) = {TAG_COUNT} ORDER BY {sql.random_key("person")} LIMIT @rows_div4
        )
        SELECT {sql.opaque_id("person")} AS name, tags, {sql.WORK_LIST} AS works
        FROM sampled JOIN authored USING (person) GROUP BY person, tags"""


class Scholar(BaseModel):
    """A line of `scholars.jsonl`."""

    name: Annotated[Id, AfterValidator(_clean_text)]
    interests: list[Tag]
    papers: list[Id]


class Interests(Task):
    """Rank tags for a scholar. Only the first three are scored."""

    name, family, metric, row_noun = "interests", "Entity tagging", "hits_of_3", "name"
    inputs = pa.schema({"name": TEXT, "papers": TEXTS})
    answers = pa.schema({"tags": TEXTS})
    tables = {"papers": PAPERS, "citations": pa.schema({"citing_id": TEXT, "cited_id": TEXT})}
    prediction_type = list[Tag]
    expected_files = (
        "training.txt, papers.txt and scholar_final.txt or task2_test_final.txt; or scholars.jsonl and papers.jsonl"
    )
    keeps_order = True

    def read_official(self, files: InputFiles) -> TaskData | None:
        if file := files.find(r"scholars\.jsonl"):
            return _read_scholars(files, file)
        if not (tags := self._read_contest_tags(files)):
            return None
        names = {name for split in tags for name in tags[split]}
        papers, papers_by_name = [], defaultdict(list)
        for paper in read_tagged_papers(files, files.require("papers.txt")):
            if scholars := names & {author["name"] for author in paper["authors"]}:
                papers.append(paper)
            for name in scholars:
                papers_by_name[name].append(paper["paper_id"])
        splits = {
            split: [{"name": name, "papers": papers_by_name[name], "tags": tags_of[name]} for name in tags_of]
            for split, tags_of in tags.items()
        }
        citations = [{"citing_id": p["paper_id"], "cited_id": cited} for p in papers for cited in p["references"]]
        return TaskData(splits, tables={"papers": papers, "citations": citations})

    def _read_contest_tags(self, files: InputFiles) -> dict[str, dict[str, list[str]]]:
        """Return, for each split that has a file, the tags of each scholar's name."""
        tags = {"train": dict(_read_training_file(file))} if (file := files.find(r"training\.txt")) else {}
        for split, stem in (("valid", "scholar_valid"), ("test", "scholar_final")):
            if file := files.find(rf"{stem}\.txt"):
                tags[split] = {name: _clean_tags(raw_tags) for name, raw_tags in self.read_submission(file, [])}
        if "test" not in tags and (file := files.find(r"task2_test_final\.txt")):
            tags[BLIND + "test"] = {_clean_text(name): [] for _, name in read_lines(file)}
        return tags

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            if split == "train":
                yield "training.txt", "".join(f"{row['name']}\n{','.join(row['tags'])}\n\n" for row in rows)
            elif "tags" in rows[0]:
                tags = [row["tags"] for row in rows]
                yield f"scholar_{split.replace('test', 'final')}.txt", self.format_submission(rows, tags)
            if split == "test":
                yield "task2_test_final.txt", "".join(f"{row['name']}\n" for row in rows)
        yield "papers.txt", "".join(map(format_tagged_paper, _papers_to_export(benchmark, all_rows(splits))))

    def build(self, context: BuildContext) -> TaskData:
        context.step("work_tags", _WORK_TAGS)
        context.step("scholars", sql.in_both_pools(_scholars_query))
        context.require_rows("scholars", "no author with a source's id has three keywords or fields that recur")
        splits = self.split_pools(context.rows("SELECT *, works.paper_id AS papers FROM @scholars"), context.seed)
        queries = {"papers": sql.papers(_WORKS, keywords="NULL::array<string>"), "citations": _CITATIONS}
        labels = (
            "derived: a scholar's tags are the three commonest keywords and fields of their papers, which are hidden"
        )
        tables = {name: keep_listed_papers(context.table(query), splits) for name, query in queries.items()}
        return TaskData(splits, labels, tables)

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Yield (name, tags) from each line of a submitted file.

        This was task 2 of its contest, so other tasks' blocks, such as `<task1>`, are skipped.
        """
        in_task2 = True
        for _, line in read_lines(file):
            if marker := re.fullmatch(r"\s*<(/?task\d)>\s*", line):
                in_task2 = marker[1] == "task2"
            elif in_task2 and line.strip():
                name, *tags = map(_clean_text, line.split("\t"))
                tags = tags[0].split(",") if len(tags) == 1 else tags
                if name.lower() != "authorname":  # This is the header line.
                    yield name, [tag for tag in tags if tag.strip()]

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        body = "".join("\t".join([row["name"], *tags]) + "\n" for row, tags in zip(rows, predictions, strict=True))
        return f"<task2>\n{body}</task2>\n"

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        """Report each tag that a prediction repeats. Any tag is allowed."""
        return ((kind, f"{tag} of {row['name']}") for kind, tag in check_list("tag", prediction, prediction))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Score how many of each scholar's first three predicted tags are true.

        The official code divides the hits by 3, and the OAG-Bench paper by the number of true tags.
        """
        hits = [len(set(row["tags"]) & set(tags[:TAG_COUNT])) for row, tags in zip(rows, predictions, strict=True)]
        recalls = [count / max(1, len(row["tags"])) for row, count in zip(rows, hits, strict=True)]
        return {"hits_of_3": mean([count / TAG_COUNT for count in hits]), "hits_of_true": mean(recalls)}


def _clean_tags(tags: list[str]) -> list[str]:
    """Return the distinct non-empty tags, sorted, in lower case and with single spaces."""
    return sorted(set(validate_as(tags, list[Tag])) - {""})


def _read_scholars(files: InputFiles, file: Location) -> TaskData:
    """Read `scholars.jsonl` and `papers.jsonl`. This task keeps the order of its rows, so they are shuffled here."""
    scholars = sorted(files.read_records(file, Scholar), key=lambda scholar: seeded_hash(files.seed, scholar.name))
    papers = files.parse_objects(files.require("papers.jsonl"), lambda record: make_paper(record.get("id"), record))
    rows = [{"name": s.name, "papers": s.papers, "tags": _clean_tags(s.interests)} for s in scholars]
    return TaskData({UNSPLIT: rows}, tables={"papers": list(papers)})


def _read_training_file(file: Location) -> Iterator[tuple[str, list[str]]]:
    """Yield each scholar's name and tags. A scholar has three lines: the name, the tags, and a separator."""
    with open_text(file) as text:
        texts = [_clean_text(line) for line in text.read().strip().split("\n")] + ["", ""]
    for start in range(0, len(texts) - 2, 3):
        name, tags, separator = texts[start : start + 3]
        if not name or any(map(str.isalnum, separator)):
            raise InputError(f"{file}: the three lines of scholar {start // 3 + 1} are not a name, tags and a blank")
        yield name, _clean_tags(tags.split(","))


def _papers_to_export(benchmark: BenchmarkSet, rows: list[Row]) -> Iterator[Row]:
    """Yield the set's papers with their references, and with each scholar among the authors of exactly their papers.

    The official layout connects a scholar to a paper only through the name in its author list.
    """
    names = {row["name"] for row in rows}
    scholars_of, references = defaultdict(list), defaultdict(list)
    for row in rows:
        for paper_id in row["papers"]:
            scholars_of[paper_id].append({"name": row["name"]})
    for edge in benchmark.table("citations"):
        references[edge["citing_id"]].append(edge["cited_id"])
    for paper in benchmark.table("papers"):
        authors = scholars_of[paper["paper_id"]] + [a for a in paper["authors"] if a["name"] not in names]
        yield paper | {"authors": authors, "references": references[paper["paper_id"]]}
