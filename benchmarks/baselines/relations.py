"""What ties the papers of one name together, and which profiles a name may mean."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.baselines.texts import papers_of, terms, text_of, tf_idf
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.common.whoiswho import place_of
from oag.etl.normalize.names import UNLIKE, Name, agreement, parse_name
from oag.metrics import Array

Mention = tuple[str, str]
"""A name and a paper's id."""
KINDS = ("coauthors", "coauthors by initial", "own affiliation", "all affiliations", "venue", "text")


class Relations:
    """The TF-IDF cosine of two mentions, for each of `KINDS`."""

    def __init__(self, exam: Exam, mentions: Iterable[Mention]) -> None:
        self.papers = papers_of(exam)
        self.place = {one: at for at, one in enumerate(dict.fromkeys(mentions))}
        bags = [_bags(name, self.papers[paper]) for name, paper in self.place]
        self.matrices = [tf_idf(own[kind] for own in bags) for kind in range(len(KINDS))]

    def between(self, left: Sequence[Mention], right: Sequence[Mention]) -> Array:
        """[kinds, left, right]."""
        rows, columns = ([self.place[one] for one in side] for side in (left, right))
        return np.stack([(matrix[rows] @ matrix[columns].T).toarray() for matrix in self.matrices])


def _bags(name: str, paper: Row) -> list[list[str]]:
    own, people = place_of(name, paper), paper["authors"]
    others = [
        one for at, person in enumerate(people[:100]) if at != own and (one := parse_name(person["name"])).surname
    ]
    return [
        ["".join(sorted(("".join(one.given), one.surname))) for one in others],
        [f"{''.join(one.given)[:1]} {one.surname}" for one in others],
        terms(people[own]["org"]) if own is not None else [],
        sorted({word for person in people[:100] for word in terms(person["org"])}),
        terms(paper["venue"]),
        terms(text_of(paper)),
    ]


def mentions_of(rows: Iterable[Row]) -> list[Mention]:
    """Of rows that have a `name` and `papers`."""
    return [(row["name"], paper) for row in rows for paper in row["papers"]]


class Candidates:
    def __init__(self, profiles: Iterable[Row]) -> None:
        self.by_surname: dict[str, list[tuple[Name, Row]]] = defaultdict(list)
        for profile in filter(lambda one: one["papers"], profiles):
            name = parse_name(profile["name"].replace("_", " "))
            self.by_surname[name.surname].append((name, profile))

    def __call__(self, printed: str) -> list[Row]:
        """The profiles whose names agree with it, in either order. If some have this very name, only those."""
        name = parse_name(printed.replace("_", " "))
        near = (
            one for surname in dict.fromkeys((name.surname, name.turned.surname)) for one in self.by_surname[surname]
        )
        found = [
            profile for other, profile in near if min(agreement(name, other), agreement(name.turned, other)) < UNLIKE
        ]
        return [profile for profile in found if profile["name"] == printed] or found
