"""Papers with their references, among which the labeller finds the sources, for `source-tracing`."""

from oag.benchmarks.sampling import hashed_id, seeded_hash
from oag.graph.duckdb.text import alphanumeric
from oag.graph.lake.layout import Json
from oag.labelling.agreement import Answers
from oag.labelling.items import Item, Quotes
from oag.labelling.papers import PaperReader, Wanted, by_year, paper_facts, paper_line
from oag.labelling.questions import Panel, Question
from oag.labelling.sampler import Sampler
from oag.labelling.strategies.base import Drawn, Export, Exportable, MultipleChoice, majority_ticks, paper_options

MIN_REFERENCES, MAX_REFERENCES = 5, 80


class SourcePapers(MultipleChoice, Exportable):
    """A random sample of the papers that cite enough papers of the graph. Those with an abstract come first."""

    name, title, task = "source-papers", "Source papers", "source-tracing"
    description = (
        "Tick the references that gave a paper its main idea or its main method: those without which it would not "
        "exist. Only the references that are in the graph are listed, so there may be none to tick."
    )
    sampling = f"papers with {MIN_REFERENCES} to {MAX_REFERENCES} references in the graph, which alone are listed"
    requirement = f"a paper that cites {MIN_REFERENCES} to {MAX_REFERENCES} other papers of the graph"

    def draw(self, sampler: Sampler) -> Drawn:
        rows = sampler.rows(_papers_query(sampler))
        reader = PaperReader(sampler, (Wanted(paper) for row in rows for paper in (row["paper_id"], *row["cited"])))
        for row in rows:
            quotes = Quotes()
            references = by_year(reader.quote(Wanted(paper), quotes, with_abstract=False) for paper in row["cited"])
            yield {"paper": reader.quote(Wanted(row["paper_id"]), quotes), "papers": references}, quotes

    def question(self, item: Item) -> Question:
        paper = item.data["paper"]
        panel = Panel(paper["title"], paper["paper_id"], paper_facts(paper))
        options = paper_options(paper_line(reference, is_linked=True) for reference in item.data["papers"])
        return Question(item.key, "Which references are the sources of this paper?", "many", [panel], options)

    def make_row(self, item: Item, answers: Answers, export: Export) -> Json | None:
        ticks = majority_ticks(item, answers, export)
        ticks.sort(key=lambda tick: seeded_hash(export.seed, item.key, tick[0]["paper_id"]))
        if not (sources := [index for index, (_, is_ticked) in enumerate(ticks) if is_ticked]):
            export.left_out["papers without a source"] += 1  # The task cannot score such a paper.
            return None
        row = {"paper_id": hashed_id(export.seed, item.key), "title": item.data["paper"]["title"], "sources": sources}
        return row | {"references": [{"title": paper["title"], "contexts": []} for paper, _ in ticks]}


def _papers_query(sampler: Sampler) -> str:
    """Return a query for the sampled papers, each with one version of each work that it cites.

    No two papers are versions of one work or have the same title, so none can be in two splits.
    """
    return f"""
        WITH titled AS (SELECT paper_id, family_id FROM papers WHERE title IS NOT NULL), cites AS (
            SELECT citing_id AS paper_id, min(cited_id) AS cited_id
            FROM citations JOIN titled a ON a.paper_id = citing_id JOIN titled b ON b.paper_id = cited_id
            WHERE a.family_id <> b.family_id GROUP BY citing_id, b.family_id
        ), eligible AS (
            SELECT paper_id, family_id, title, abstract IS NULL AS is_bare,
                {sampler.random_key("paper_id")} AS random_key
            FROM papers SEMI JOIN (
                SELECT paper_id FROM cites GROUP BY ALL HAVING count(*) BETWEEN {MIN_REFERENCES} AND {MAX_REFERENCES}
            ) USING (paper_id) ORDER BY is_bare, random_key LIMIT {2 * sampler.size}
        ), sampled AS (
            FROM eligible QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY is_bare, random_key) = 1
                AND row_number() OVER (PARTITION BY {alphanumeric("title")} ORDER BY is_bare, random_key) = 1
            ORDER BY is_bare, random_key LIMIT {sampler.size}
        )
        SELECT paper_id, list(cited_id ORDER BY cited_id) AS cited FROM sampled JOIN cites USING (paper_id)
        GROUP BY paper_id, is_bare, random_key ORDER BY is_bare, random_key"""
