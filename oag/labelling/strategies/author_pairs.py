"""Pairs of two sources' author profiles that may be one person, for `author-alignment`."""

from itertools import chain, islice, zip_longest

from oag.benchmarks.sampling import hash_shuffle, hashed_id, seeded_hash
from oag.graph.duckdb.text import single_spaced
from oag.graph.lake.layout import Json
from oag.labelling.agreement import Answers
from oag.labelling.items import Item, Quotes
from oag.labelling.papers import PaperReader, benchmark_paper, paper_line
from oag.labelling.questions import Panel, Question
from oag.labelling.sampler import Sampler, take_disjoint
from oag.labelling.strategies import source_profiles
from oag.labelling.strategies.base import SAME_OR_DIFFERENT, Drawn, Export, Exportable, SingleChoice, majority_match
from oag.labelling.strategies.source_profiles import ENTRY, REFERENCE_SOURCE, families_of

MIN_PAPERS, MAX_PAPERS_SHOWN = 2, 12
NAMES_PER_ITEM, MAX_PROFILES_PER_NAME = 10, 40


class AuthorPairs(SingleChoice, Exportable):
    """Half of the pairs share a paper, and so are mostly one person. The others share only a name."""

    name, title, task = "author-pairs", "Author pairs", "author-alignment"
    description = (
        "Decide whether the profiles from two sources are the same person, by their coauthors, topics and "
        "affiliations. If a profile mixes several people, go by the person who wrote most of it."
    )
    sampling = "pairs of two sources' author profiles with the same name, about half of which share a paper"
    requirement = f"two sources with author ids for the same name, each with at least {MIN_PAPERS} papers"

    def draw(self, sampler: Sampler) -> Drawn:
        source_profiles.add_profile_papers(sampler)
        _add_profiles(sampler)
        candidates, used = sampler.rows(_pairs_query(sampler)), set[object]()
        groups = ([pair for pair in candidates if pair["overlaps"] == flag] for flag in (False, True))
        streams = [take_disjoint(group, lambda pair: families_of(*pair["sides"]), used) for group in groups]
        pairs = list(islice(filter(None, chain.from_iterable(zip_longest(*streams))), sampler.size))
        profiles = (profile for pair in pairs for profile in pair["sides"])
        reader = PaperReader(sampler, chain.from_iterable(map(source_profiles.wanted_papers, profiles)))
        for pair in sorted(pairs, key=lambda pair: seeded_hash(sampler.seed, *families_of(*pair["sides"]))):
            quotes = Quotes()
            yield {"sides": [source_profiles.quote_profile(side, reader, quotes) for side in pair["sides"]]}, quotes

    def question(self, item: Item) -> Question:
        panels = [
            Panel(side["name"], None, source_profiles.profile_facts(side), list(map(paper_line, side["papers"])))
            for side in item.data["sides"]
        ]
        return Question(item.key, "Are these two profiles the same person?", "one", panels, SAME_OR_DIFFERENT)

    def make_row(self, item: Item, answers: Answers, export: Export) -> Json | None:
        """Return the pair without the two signs that would reveal its label, as a built set does.

        A paper of both profiles goes to only one of them, and the author's own entry is hidden in each author list.
        """
        if (match := majority_match(answers, export)) is None:
            return None
        sides = dict(zip(("left", "right"), item.data["sides"], strict=True))
        shared = hash_shuffle(set(families_of(sides["left"])) & set(families_of(sides["right"])), export.seed)
        row = {"id": hashed_id(export.seed, item.key), "match": match}
        for parity, (name, side) in enumerate(sides.items()):
            kept = (paper for paper in side["papers"] if paper["family_id"] not in shared[parity::2])
            papers = [benchmark_paper(p, hashed_id(export.seed, "paper", p["family_id"]), hide_own=True) for p in kept]
            export.tables["papers"] += papers
            row |= {name: side["name"], f"{name}_papers": sorted(paper["paper_id"] for paper in papers)}
        return row


def _add_profiles(sampler: Sampler) -> None:
    """Add `profiles`: those of a sample of the names that several sources have, with some papers of each.

    A name is its first and last word, without hyphens. Names with three or more profiles come first, since only they
    offer both kinds of pair, and otherwise a common name would reveal a label.
    """
    sampler.step(
        "candidates",
        f"""
        WITH named AS (
            SELECT source, profile, replace(min(name), '-', '') AS name, count(DISTINCT family_id) AS n_papers
            FROM profile_papers GROUP BY ALL HAVING n_papers >= {MIN_PAPERS}
        ), keyed AS MATERIALIZED (
            SELECT source, profile, n_papers, words[1] || ' ' || words[-1] AS name_key
            FROM (SELECT *, string_split({single_spaced("name")}, ' ') AS words FROM named)
        )
        FROM keyed SEMI JOIN (
            SELECT name_key FROM keyed GROUP BY name_key HAVING min(source) <> max(source)
            ORDER BY count(*) < 3, {sampler.random_key("name_key")} LIMIT {NAMES_PER_ITEM * sampler.size}
        ) USING (name_key)
        QUALIFY row_number() OVER (
            PARTITION BY name_key ORDER BY {sampler.random_key("source", "profile")}) <= {MAX_PROFILES_PER_NAME}""",
    )
    sampler.step(
        "profiles",
        f"""
        SELECT source, profile, name_key, n_papers, list(family_id) AS families,
            min_by({ENTRY}, {sampler.random_key("family_id")}, {MAX_PAPERS_SHOWN}) AS papers
        FROM (
            FROM profile_papers JOIN candidates USING (source, profile)
            QUALIFY row_number() OVER (PARTITION BY source, profile, family_id ORDER BY paper_id, author_id) = 1
        ) GROUP BY ALL""",
    )


def _pairs_query(sampler: Sampler) -> str:
    """Return a query for two pairs of each name, if it has them: one that shares a paper, and one that does not."""
    left, right = (
        f"{{'source': {t}.source, 'profile': {t}.profile, 'n_papers': {t}.n_papers, 'papers': {t}.papers}}"
        for t in "ab"
    )
    return f"""
        WITH pairs AS (
            SELECT name_key, [{left}, {right}] AS sides, list_has_any(a.families, b.families) AS "overlaps",
                {sampler.random_key("a.source", "a.profile", "b.source", "b.profile")} AS random_key
            FROM profiles a JOIN profiles b USING (name_key)
            WHERE (a.source = '{REFERENCE_SOURCE}', a.source) < (b.source = '{REFERENCE_SOURCE}', b.source)
        ), best AS (FROM pairs QUALIFY row_number() OVER (PARTITION BY name_key, "overlaps" ORDER BY random_key) = 1)
        SELECT sides, "overlaps" FROM best ORDER BY count(*) OVER (PARTITION BY name_key) DESC, random_key"""
