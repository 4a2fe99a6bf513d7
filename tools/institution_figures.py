"""The figures of institutions that `tools.measure` gives."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from oag.etl.normalize.folding import fold
from oag.graph.duckdb.file import open_database
from oag.graph.lake.layout import Json
from tools import affiliations, datasets
from tools.datasets import fetch
from tools.scores import Score

_USED = """
    (SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships)
    JOIN affiliations USING (affiliation_id)
"""
RORS = f"SELECT source_id, list(ror) FROM {_USED} JOIN paper_sources USING (paper_id) WHERE ror IS NOT NULL GROUP BY 1"
SIZES = f"SELECT name, country, count(*) FROM {_USED} GROUP BY affiliation_id, name, country ORDER BY 3 DESC, 1"


def clustering(data: Path, work: Path) -> Json:
    """Two test strings belong together where they share a ROR id, and are joined where they share an institution."""
    strings = datasets.affiliation_dump(data, work / "dumps" / "s2aff")
    snapshot = datasets.build(work / "s2aff", work / "dumps" / "s2aff", "publish")
    found = fetch(snapshot, "SELECT source_id, affiliation_ids FROM paper_sources JOIN authorships USING (paper_id)")
    test = [(rors, set(found[key] or ())) for key, split, rors in strings if split == "test" and rors]
    pairs = [(bool(a[0] & b[0]), bool(a[1] & b[1])) for at, a in enumerate(test) for b in test[:at]]
    score = Score.of(pairs.count((True, True)), sum(made for _, made in pairs), sum(due for due, _ in pairs))
    return {
        **score._asdict(),
        "strings": len(test),
        "with_an_institution": sum(bool(ids) for _, ids in test) / len(test),
    }


def resolution(name: str, data: Path, work: Path) -> Json:
    """Pairs of a string and a ROR id. Some labels name an organisation whose successor oag gives instead."""
    strings, dumps = affiliations.labelled_strings(data, name), work / "dumps" / name
    datasets.write_affiliations(dumps, [printed for printed, _ in strings])
    snapshot = datasets.build(work / name, dumps, "publish", ror=affiliations.ror_dump(data))
    found, registry = fetch(snapshot, RORS), affiliations.registry(data)

    def score(labels: list[set[str]]) -> Score:
        given = [set(found.get(str(number), ())) for number in range(len(labels))]
        right = sum(len(a & b) for a, b in zip(given, labels, strict=True))
        return Score.of(right, sum(map(len, given)), sum(map(len, labels)))

    current = [{registry.current(registry.organizations[one]).key for one in ids} for _, ids in strings]
    as_labelled = score([ids for _, ids in strings])
    return {**as_labelled._asdict(), "strings": len(strings), "f1_with_successors": score(current).f1}


def coverage(name: str, data: Path, work: Path) -> Json:
    """Of the authorships that have an institution, the shares with a ROR id and with a country."""
    snapshot = datasets.build(work / f"{name}-ror", data / "dumps" / name, "publish", ror=affiliations.ror_dump(data))
    filled = (snapshot.manifest or {})["check"]["profile"]["institutions"]["filled"]
    return {column: filled[column] / filled["institution"] for column in ("ror", "country")}


def without_registry(name: str, data: Path, work: Path) -> Json:
    """Wrong countries, and how many of the 100 largest institutions share their name with another.

    A country is checked where ROR has the name in one country only. Companies have branches, so they are left out.
    """
    with open_database(datasets.build(work / name, data / "dumps" / name, "publish")) as db:
        rows = db.execute(SIZES).fetchall()
    homes: dict[str, set[str | None]] = defaultdict(set)
    for one in affiliations.registry(data).organizations.values():
        for listed in (one.name, *one.labels, *one.aliases):
            homes[_bare(listed)] |= {site.country for site in one.sites} | ({None} if one.kind == "company" else set())
    for listed, country, is_company in affiliations.earlier_names(data):
        homes[_bare(listed)] |= {country, None} if is_company else {country}
    placed = [(homes[_bare(own)], country, uses) for own, country, uses in rows if country]
    checked = [(uses, country not in home) for home, country, uses in placed if len(home) == 1]
    names, bare_names = (Counter(form(own) for own, _, _ in rows) for form in (fold, _bare))
    total = sum(uses for uses, _ in checked)
    return {
        "checkable": total,
        "wrong_country": sum(uses for uses, is_wrong in checked if is_wrong) / total,
        "twins": sum(names[fold(own)] > 1 for own, _, _ in rows[:100]),
        "with_namesakes_abroad": sum(bare_names[_bare(own)] > 1 for own, _, _ in rows[:100]),
        "with_a_country": sum(uses for _, _, uses in placed) / sum(uses for _, _, uses in rows),
    }


def _bare(name: str) -> str:
    """Without the country in brackets that tells namesakes apart."""
    return fold(re.sub(r" \([^()]*\)$", "", name))
