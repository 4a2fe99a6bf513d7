"""Compute the accuracy figures for institutions that `tools.measure` reports.

Each function builds a snapshot in the folder `work` from the public data in the folder `data`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

from oag.etl.normalize.folding import fold
from oag.graph.duckdb.file import open_database
from oag.graph.lake.layout import Json
from tools import affiliations, datasets
from tools.scores import Score

_USES = """(SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships)
    JOIN affiliations USING (affiliation_id)"""
ROR_IDS_QUERY = f"""SELECT source_id, list(ror) FROM {_USES} JOIN paper_sources USING (paper_id)
    WHERE ror IS NOT NULL GROUP BY 1"""
SIZES_QUERY = f"SELECT name, country, count(*) FROM {_USES} GROUP BY affiliation_id, name, country ORDER BY 3 DESC, 1"


def clustering_figures(data: Path, work: Path) -> Json:
    """Score pairs of S2AFF's test strings. A pair that shares a ROR id should share an institution in the graph."""
    strings = datasets.write_s2aff_dump(data, work / "dumps" / "s2aff")
    snapshot = datasets.build(work / "s2aff", work / "dumps" / "s2aff", "publish")
    query = "SELECT source_id, affiliation_ids FROM paper_sources JOIN authorships USING (paper_id)"
    linked = datasets.fetch_dict(snapshot, query)
    test = [(rors, set(linked[key] or ())) for key, split, rors in strings if split == "test" and rors]
    pairs = [(bool(rors_a & rors_b), bool(ids_a & ids_b)) for (rors_a, ids_a), (rors_b, ids_b) in combinations(test, 2)]
    n_same, n_joined = sum(same for same, _ in pairs), sum(joined for _, joined in pairs)
    score = Score.from_counts(pairs.count((True, True)), n_joined, n_same)
    share_linked = sum(bool(ids) for _, ids in test) / len(test)
    return {**score._asdict(), "strings": len(test), "with_an_institution": share_linked}


def resolution_figures(name: str, data: Path, work: Path) -> Json:
    """Score the ROR ids that a labelled set's strings resolve to.

    Some labels name an organisation for which oag gives the successor. `f1_with_successors` counts that as right.
    """
    strings, dumps = affiliations.labelled_strings(data, name), work / "dumps" / name
    datasets.write_affiliations(dumps, [text for text, _ in strings])
    snapshot = datasets.build(work / name, dumps, "publish", ror=affiliations.ror_dump(data))
    rors, registry = datasets.fetch_dict(snapshot, ROR_IDS_QUERY), affiliations.load_registry(data)
    predicted = [set(rors.get(str(number), ())) for number in range(len(strings))]

    def score(labels: list[set[str]]) -> Score:
        n_right = sum(len(a & b) for a, b in zip(predicted, labels, strict=True))
        return Score.from_counts(n_right, sum(map(len, predicted)), sum(map(len, labels)))

    current = [{registry.current(registry.organizations[ror]).key for ror in ids} for _, ids in strings]
    as_labelled = score([ids for _, ids in strings])
    return {**as_labelled._asdict(), "strings": len(strings), "f1_with_successors": score(current).f1}


def coverage_figures(name: str, data: Path, work: Path) -> Json:
    """Of the authorships that have an institution, return the shares that have a ROR id and a country."""
    snapshot = datasets.build(work / f"{name}-ror", data / "dumps" / name, "publish", ror=affiliations.ror_dump(data))
    filled = (snapshot.manifest or {})["check"]["profile"]["institutions"]["filled"]
    return {column: filled[column] / filled["institution"] for column in ("ror", "country")}


def figures_without_registry(name: str, data: Path, work: Path) -> Json:
    """Measure wrong countries, and how many of the 100 largest institutions share their name with another.

    A country is checked only if ROR lists the name in a single country. Companies have branches, so they are left out.
    `twins` counts the institutions whose exact name recurs, and `with_namesakes_abroad` those whose name recurs once
    the country in brackets is dropped.
    """
    with open_database(datasets.build(work / name, data / "dumps" / name, "publish")) as db:
        rows = db.execute(SIZES_QUERY).fetchall()
    countries: dict[str, set[str | None]] = defaultdict(set)  # A company gets an extra None, so it never has just one.
    for org in affiliations.load_registry(data).organizations.values():
        sites = {site.country for site in org.sites}
        for listed in (org.name, *org.labels, *org.aliases):
            countries[_bare_name(listed)] |= sites | {None} if org.kind == "company" else sites
    for listed, country, is_company in affiliations.names_of_2021(data):
        countries[_bare_name(listed)] |= {country, None} if is_company else {country}
    located = [(countries[_bare_name(label)], country, uses) for label, country, uses in rows if country]
    checked = [(uses, country not in expected) for expected, country, uses in located if len(expected) == 1]
    names, bare_names = (Counter(normalize(label) for label, _, _ in rows) for normalize in (fold, _bare_name))
    total = sum(uses for uses, _ in checked)
    return {
        "checkable": total,
        "wrong_country": sum(uses for uses, is_wrong in checked if is_wrong) / total,
        "twins": sum(names[fold(label)] > 1 for label, _, _ in rows[:100]),
        "with_namesakes_abroad": sum(bare_names[_bare_name(label)] > 1 for label, _, _ in rows[:100]),
        "with_a_country": sum(uses for _, _, uses in located) / sum(uses for _, _, uses in rows),
    }


def _bare_name(name: str) -> str:
    """Fold a name, without the country in brackets that distinguishes it from others of that name."""
    return fold(re.sub(r" \([^()]*\)$", "", name))


FIGURES: dict[str, Callable[[Path, Path], Json]] = {
    "affiliations": clustering_figures,
    **{f"ror-{name}": partial(resolution_figures, name) for name in affiliations.TEST_SETS},
    **{f"institutions-{name}-ror": partial(coverage_figures, name) for name in ("cs", "science")},
    **{f"institutions-{name}": partial(figures_without_registry, name) for name in ("cs", "science")},
}
