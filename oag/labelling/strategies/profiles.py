"""Author profiles on whose papers the sources disagree, for `ind`. OAG-Bench calls this cross-checking."""

from itertools import chain, islice

from oag.benchmarks.sampling import hashed_id
from oag.etl.normalize.folding import fold
from oag.graph.lake.layout import Json
from oag.labelling.agreement import Answers
from oag.labelling.items import Item, Quotes
from oag.labelling.papers import PaperReader, benchmark_paper, paper_line
from oag.labelling.questions import Panel, Question
from oag.labelling.sampler import Sampler, take_disjoint
from oag.labelling.strategies import source_profiles
from oag.labelling.strategies.base import Drawn, Export, Exportable, MultipleChoice, majority_ticks, paper_options
from oag.labelling.strategies.source_profiles import ENTRY, REFERENCE_SOURCE

MIN_PAPERS, MAX_PAPERS_SHOWN, MAX_DISPUTED_SHOWN = 4, 30, 10
CANDIDATES_PER_ITEM = 20


class Profiles(MultipleChoice, Exportable):
    """A source's profile is drawn if another source gives most of its papers to one person, and some to others.

    Those others' papers are *disputed*. The labeller is not told which they are.
    """

    name, title, task = "profiles", "Author profiles", "ind"
    description = (
        "A source lists these papers under one author, and another source disagrees. "
        "Tick the papers that are not by the person who wrote most of them, if there are any."
    )
    sampling = "a source's author profiles whose papers another source divides among several people"
    requirement = f"an author profile of at least {MIN_PAPERS} papers that another source divides among several people"

    def draw(self, sampler: Sampler) -> Drawn:
        source_profiles.add_profile_papers(sampler)
        _add_disputed_profiles(sampler)
        candidates = sampler.rows(_papers_query(sampler))
        profiles = list(islice(take_disjoint(candidates, source_profiles.families_of, set()), sampler.size))
        reader = PaperReader(sampler, chain.from_iterable(map(source_profiles.wanted_papers, profiles)))
        for profile in profiles:
            quotes = Quotes()
            yield source_profiles.quote_profile(profile, reader, quotes), quotes

    def question(self, item: Item) -> Question:
        panel = Panel(item.data["name"], None, source_profiles.profile_facts(item.data))
        options = paper_options(map(paper_line, item.data["papers"]))
        return Question(item.key, "Which of these papers are by someone else?", "many", [panel], options)

    def make_row(self, item: Item, answers: Answers, export: Export) -> Json | None:
        ticks = majority_ticks(item, answers, export)
        papers = [benchmark_paper(paper, hashed_id(export.seed, "paper", paper["family_id"])) for paper, _ in ticks]
        outliers = [paper["paper_id"] for paper, (_, is_ticked) in zip(papers, ticks, strict=True) if is_ticked]
        if not 0 < len(outliers) < len(papers):  # The task cannot score such a profile.
            export.left_out[f"profiles without a {'right' if outliers else 'wrong'} paper"] += 1
            return None
        export.tables["papers"] += papers
        row = {"author_id": hashed_id(export.seed, item.key), "name": fold(item.data["name"]).replace(" ", "_")}
        return row | {"papers": sorted(paper["paper_id"] for paper in papers), "outliers": sorted(outliers)}


def _add_disputed_profiles(sampler: Sampler) -> None:
    """Add `disputed`: a sample of profiles, each with the source that disputes it and its main person there.

    A source that splits one person into several ids raises false alarms, so the reference source's disputes come first.
    """
    sampler.db.execute("""
        CREATE VIEW compared AS
        SELECT a.source, a.profile, paper_id, a.family_id, b.source AS checker, b.profile AS person
        FROM profile_papers a JOIN profile_papers b USING (paper_id, author_id) WHERE a.source <> b.source""")
    sampler.step(
        "disputed",
        f"""
        WITH votes AS (
            SELECT source, profile, checker, person, count(DISTINCT family_id) AS n FROM compared GROUP BY ALL
        ), divided AS (
            SELECT source, profile, checker, max_by(person, n) AS owner FROM votes GROUP BY ALL
            HAVING count(*) > 1 AND 2 * max(n) > sum(n)
        ), sized AS (
            SELECT source, profile, checker, owner, count(DISTINCT family_id) AS n_papers,
                struct_pack(is_other := checker <> '{REFERENCE_SOURCE}',
                    random_key := {sampler.random_key("source", "profile")}, checker := checker) AS priority
            FROM divided JOIN profile_papers USING (source, profile)
            GROUP BY source, profile, checker, owner HAVING n_papers >= {MIN_PAPERS}
        )
        FROM sized QUALIFY row_number() OVER (PARTITION BY source, profile ORDER BY priority) = 1
        ORDER BY priority LIMIT {CANDIDATES_PER_ITEM * sampler.size}""",
    )


def _papers_query(sampler: Sampler) -> str:
    """Return a query for each disputed profile with the papers to show: some disputed ones, and then others.

    Most disputes come from a source that lists one person under two spellings, and then the two share coauthors. So
    profiles with a *stranger*, another person who shares no coauthor with the main one, come first.
    """
    return f"""
        WITH checked AS MATERIALIZED (
            SELECT *, person = owner AS is_owner FROM compared JOIN disputed USING (source, profile, checker)
        ), coauthors AS (
            SELECT c.source, c.profile, person,
                bool_or(is_owner) OVER (PARTITION BY c.source, c.profile, p.profile) AS knows_owner
            FROM checked c JOIN profile_papers p USING (paper_id) WHERE p.source = checker AND p.profile <> person
        ), with_strangers AS (
            SELECT DISTINCT source, profile, true AS has_stranger
            FROM coauthors GROUP BY source, profile, person HAVING NOT bool_or(knows_owner)
        ), works AS (
            SELECT *, {sampler.random_key("family_id")} AS random_key
            FROM profile_papers JOIN disputed USING (source, profile) LEFT JOIN (
                SELECT DISTINCT source, profile, family_id, true AS is_disputed FROM checked WHERE NOT is_owner
            ) USING (source, profile, family_id)
            QUALIFY row_number() OVER (PARTITION BY source, profile, family_id ORDER BY paper_id, author_id) = 1
        ), limited AS (
            FROM works QUALIFY is_disputed IS NULL
                OR row_number() OVER (PARTITION BY source, profile, is_disputed ORDER BY random_key)
                    <= {MAX_DISPUTED_SHOWN}
        )
        SELECT source, profile, n_papers,
            list({ENTRY} ORDER BY is_disputed NULLS LAST, random_key)[:{MAX_PAPERS_SHOWN}] AS papers
        FROM limited LEFT JOIN with_strangers USING (source, profile)
        GROUP BY source, profile, n_papers, has_stranger, priority
        ORDER BY priority.is_other, has_stranger NULLS LAST, priority"""
