"""Read the labelled sets that `oag model evaluate` takes from a folder: graded similar papers, and ambiguous names."""

from hashlib import md5
from typing import Any

from pydantic import BaseModel, ConfigDict

from oag.benchmarks.reading import Row, read_json, read_json_records
from oag.errors import InputError
from oag.graph.lake.locations import Location, locate, sorted_glob
from oag.training.evaluation.datasets import Namesakes
from oag.training.evaluation.similarity import GradedPool, SimilaritySet
from oag.training.model.papers import Paper


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Text(_Record):
    id: str | None = None
    paper_id: str | None = None
    title: str | None = None
    abstract: str | list[str] | None = None


class _Query(_Record):
    query: str
    grades: dict[str, float]


class _OfficialPool(_Record):
    cands: list[str]
    relevance_adju: list[float]


class _Publication(_Record):
    title: str | None = None
    venue: str | None = None
    keywords: list[str] | None = None


def _find(folder: Location, *patterns: str) -> list[Location]:
    """Return the folder's files that match the first of the patterns that any matches, or refuse the folder."""
    for pattern in patterns:
        if files := sorted_glob(folder, pattern):
            return files
    raise InputError(
        f"{folder} has no file named {' or '.join(patterns)}" if folder.is_dir() else f"{folder}: no such folder"
    )


def read_similarity_set(path: str) -> SimilaritySet:
    """Read CSFCube's official files, or `papers.jsonl` with `queries.jsonl`. Any of them may be compressed."""
    folder, papers = locate(path), {}
    for file in _find(folder, "papers.json*", "abstracts-*.jsonl*"):
        for line, paper in read_json_records(file, _Text):
            if (key := paper.id or paper.paper_id) is None:
                raise InputError(f"{file}, line {line}: it needs an `id` or a `paper_id`")
            abstract = " ".join(paper.abstract) if isinstance(paper.abstract, list) else paper.abstract
            papers[key] = Paper.from_row({"title": paper.title, "abstract": abstract})
    numbers, pools = dict[str, int](), []
    for file in _find(folder, "queries.json*", "test-pid2anns-*.json*"):
        for query, grades in _read_pools(file):
            grades.pop(query, None)  # Some official pools contain their own query.
            if unknown := [key for key in (query, *grades) if key not in papers]:
                raise InputError(f"{file} names the paper {unknown[0]}, whose text is not in the folder")
            if len(grades) < 2 or min(grades.values()) < 0:
                raise InputError(f"{file}: query {query} needs at least two papers, with grades from 0 up")
            first, *others = (numbers.setdefault(key, len(numbers)) for key in (query, *grades))
            pools.append(GradedPool(first, others, list(grades.values())))
    if not pools:
        raise InputError(f"{folder} has no queries")
    return SimilaritySet(folder.resolve().name, [papers[key] for key in numbers], pools)


def _read_pools(file: Location) -> list[tuple[str, dict[str, float]]]:
    """Return each query's id, with its candidates' grades by id."""
    if file.name.startswith("queries"):
        return [(record.query, record.grades) for _, record in read_json_records(file, _Query)]
    pools = read_json(file, dict[str, _OfficialPool])
    if uneven := [query for query, pool in pools.items() if len(pool.cands) != len(pool.relevance_adju)]:
        raise InputError(f"{file}: query {uneven[0]} does not have one grade for each candidate")
    return [(query, dict(zip(pool.cands, pool.relevance_adju, strict=True))) for query, pool in pools.items()]


def read_labelled_names(path: str) -> tuple[list[Namesakes], list[Namesakes]]:
    """Read names in WhoIsWho's format, and divide them into (validation names, test names).

    A name is left out unless it has two people, and two papers by one person. Otherwise it has nothing to separate or
    nothing to join.
    """
    folder = locate(path)
    people_file = _find(folder, "author.json*", "train_author.json*")[0]
    papers: dict[str, Any] = read_json(_find(folder, "pub.json*", "train_pub.json*")[0], dict[str, _Publication])
    names, blocks = read_json(people_file, dict[str, dict[str, list[str]]]), []
    for name in sorted(names, key=lambda name: md5(name.encode()).digest()):
        listed = {key: person for person, keys in enumerate(names[name].values()) for key in keys}
        if unknown := listed.keys() - papers.keys():
            raise InputError(f"{people_file} names the paper {min(unknown)}, which is not in the folder")
        if 1 < len(set(listed.values())) < len(listed):
            blocks.append(Namesakes([_to_row(papers[key]) for key in listed], list(listed.values())))
    if len(blocks) < 2:
        raise InputError(f"{people_file} has {len(blocks)} names that several people share, and 2 are needed")
    return blocks[::2], blocks[1::2]


def _to_row(paper: _Publication) -> Row:
    return {"title": paper.title, "venue": paper.venue, "fields": paper.keywords}
